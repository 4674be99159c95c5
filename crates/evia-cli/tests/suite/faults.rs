//! Faults that users of similar tools have met, under every method and command that they can touch.

use evia::data::Reading;
use evia::run::Fitted;

use crate::support::*;

const BRIEF: &str = "--set burn_in=2 --set kept_steps=2 --set annealing_steps=0 --set evidence_draws=16";

fn csv(names: &str, rows: impl Iterator<Item = Vec<f64>>) -> String {
    let line = |row: Vec<f64>| Vec::from_iter(row.iter().map(f64::to_string)).join(",") + "\n";
    format!("{names}\n") + &rows.map(line).collect::<String>()
}

fn is_finite(values: &[f64]) -> bool {
    !values.is_empty() && values.iter().all(|it| it.is_finite())
}

#[test]
fn a_learning_rate_of_one_recovers_or_stops_with_the_cause() {
    let scratch = Scratch::with_toys();
    let data = [format!("images.npy {TOY}"), "table.csv --set hidden=8 --set refits=2".into()];
    let jobs = methods().flat_map(|method| data.iter().map(move |data| format!("{data} --method {method}")));
    for job in jobs.chain([format!("images.npy {TOY} --preset inpainter")]) {
        let line = format!(
            "train {job} {BRIEF} --steps 150 --set learning_rate=1 --set checkpoint_every=10 --force --out run"
        );
        let output = scratch.spawn(&line).wait_with_output().unwrap();
        assert!(output.status.success() || String::from_utf8_lossy(&output.stderr).contains("diverged"), "{job}");
        assert!(!scratch.path("run/model.safetensors").exists() || is_finite(&scratch.weights("run")), "{job}");
    }
    for (method, rate) in ["vae", "iwae", "renyi", "glbo"].into_iter().flat_map(|it| [(it, 1), (it, 1000)]) {
        let line =
            format!("regress table.csv --target a --predict table.csv --out y.csv --steps 300 --method {method}");
        let output = scratch.spawn(&format!("{line} --set learning_rate={rate} --json")).wait_with_output().unwrap();
        if !String::from_utf8_lossy(&output.stderr).contains("diverged") {
            assert!(
                output.status.success() && scratch.column("y.csv", "mean").iter().all(|it| it.abs() < 20.0),
                "{method}"
            );
        }
    }
}

#[test]
fn awkward_columns_flatten_nothing() {
    let scratch = Scratch::new();
    let rows = normals(0, 129, 3);
    let table = |hidden: bool| {
        let row = |(at, z): (usize, &Vec<f64>)| {
            let twin = if hidden && at % 8 == 0 { f64::NAN } else { 1e9 + 0.01 * (z[0] + 0.1 * z[1]) };
            vec![5.0, if at == 1 { 1e12 } else { z[0] }, twin, 1e6 + z[2]]
        };
        csv("constant,wild,narrow,large", rows.iter().enumerate().map(row))
    };
    scratch.write("whole.csv", table(false));
    scratch.write("holed.csv", table(true));
    let truth = scratch.column("whole.csv", "narrow");
    for method in methods() {
        let small = "--set refits=2 --set hidden=32 --set annealing_steps=0";
        let train = format!("--method {method} --batch-size 128 --steps 600 {small}");
        scratch.run(&format!("impute holed.csv --out out.csv --save {method} {train}"));
        // The column's mean would be out by 0.01 in an eighth of the rows.
        assert!(distance(&scratch.column("out.csv", "narrow"), &truth) < 0.6 * 0.01 / 8f64.sqrt(), "{method}");
        for (job, column) in
            [("score whole.csv", "log_evidence"), ("reconstruct holed.csv", "wild"), ("sample -n 9", "large")]
        {
            scratch.run(&format!("{job} --model {method} --out out.csv {BRIEF}"));
            assert!(is_finite(&scratch.column("out.csv", column)), "{job} by {method}");
        }
        scratch.run(&format!("encode holed.csv --model {method} --out z.npy"));
        assert!(is_finite(&scratch.load("z.npy").1), "{method}");
    }
    scratch.run(&format!("compare evia vae --data whole.csv {BRIEF}"));
    scratch.run("regress holed.csv --target narrow --predict whole.csv --out out.csv");
    assert!(distance(&scratch.column("out.csv", "mean")[2..], &truth[2..]) < 0.003);
}

#[test]
fn one_wild_pixel_flattens_no_image() {
    let scratch = Scratch::with_toys();
    let (_, clean) = scratch.load("images.npy");
    let blank = distance(&clean, &vec![0.5; clean.len()]);
    scratch.run(&format!("train images.npy --out run {TOY} --steps 1"));
    let split = &Fitted::load(&scratch.path("run")).unwrap().split_by_position(60).folds()[0];
    for image in [split.training[0], split.validation[0]] {
        let mut images = clean.clone();
        images[64 * image + 9] = 1e12;
        scratch.save("wild.npy", &[60, 8, 8], images);
        scratch.run(&format!("train wild.npy --out run --force {TOY} --steps 1000"));
        scratch.run("reconstruct images.npy --model run --out out.npy");
        assert!(distance(&scratch.load("out.npy").1, &clean) < 0.6 * blank, "image {image}");
    }
}

#[test]
fn every_method_takes_odd_shapes_of_large_values_on_any_threads() {
    let scratch = Scratch::new();
    for (method, [height, width]) in methods().flat_map(|it| [(it, [27, 31]), (it, [1, 64])]) {
        let values = Vec::from_iter(normals(0, 5, height * width).concat().into_iter().map(|it| 1e6 + it));
        scratch.save("odd.npy", &[5, height, width], values);
        let results = [1, 2].map(|threads| {
            scratch.run(&format!(
                "train odd.npy --method {method} --steps 5 --out run --force --threads {threads} {BRIEF}"
            ));
            ["sample -n 5", "reconstruct odd.npy", "inpaint odd.npy --mask pixels:0.3"].map(|job| {
                scratch.run(&format!("{job} --model run --out out.npy --threads {threads}"));
                scratch.load("out.npy")
            })
        });
        assert!(results[0] == results[1], "{method}");
        for (shape, values) in &results[0] {
            assert!(*shape == [5, height, width] && values.iter().all(|it| (it - 1e6).abs() < 30.0), "{method}");
        }
    }
}

#[test]
fn the_defaults_suit_five_columns_and_five_thousand() {
    let scratch = Scratch::new();
    for (columns, steps) in [(5, ""), (5000, "--steps 60")] {
        let (loadings, rows) = (normals(1, 1, columns).concat(), normals(2, 100, columns + 1));
        let cell = |z: &[f64], at: usize| z[columns] * loadings[at].signum() + 0.3 * z[at];
        let truth = Vec::from_iter(rows.iter().flat_map(|z| (0..columns).map(|at| cell(z, at))));
        let holed = truth.iter().enumerate().map(|(at, &value)| if at % 11 == 0 { f64::NAN } else { value });
        scratch.save("holed.npy", &[100, columns], Vec::from_iter(holed));
        scratch.run(&format!("impute holed.npy --out out.npy {steps}"));
        // The noise is 0.09, and a collapsed model would be out by 1.09.
        let error = 11.0 * squared_error(&scratch.load("out.npy").1, &truth);
        assert!(error < 0.25, "{columns} columns: {error}");
    }
}

#[test]
fn held_out_rows_never_fit_a_scaler() {
    let scratch = Scratch::with_toys();
    scratch.save("table.npy", &[100, 4], linear_gaussian(0, 100, 0.0));
    let mut overrides = evia::config::Overrides::default();
    overrides.assign("refits=1").and(overrides.assign("validation=0.3")).unwrap();
    for name in ["table.npy", "images.npy"] {
        let (shape, values) = scratch.load(name);
        let width = values.len() / shape[0];
        // Only what one row becomes is compared, since a schema also records each column's range.
        let seen = |changed: Option<usize>| {
            let mut values = Vec::from_iter(values.iter().map(|it| 3.0 * it));
            changed.into_iter().for_each(|row| values[row * width] += 5.0);
            scratch.save("changed.npy", &shape, values);
            let data = evia::data::read(&scratch.path("changed.npy"), &Reading::default(), None).unwrap();
            let plan = evia::task::Plan::new(&data, &Reading::default(), &overrides).unwrap();
            let split = plan.split.folds().remove(0);
            let row = plan.rows(&data).unwrap().batch(0, &split.training[1..2]);
            (evia::tensor::values(row.values()), split)
        };
        let (usual, split) = seen(None);
        assert!(seen(Some(split.validation[0])).0 == usual && seen(Some(split.training[0])).0 != usual, "{name}");
    }
}

#[test]
fn a_lone_999_is_an_odd_cell_and_no_code() {
    let scratch = Scratch::new();
    let people = |odd: usize| {
        let row =
            move |(at, z): (usize, Vec<f64>)| vec![if at == odd { 999.0 } else { 40.0 + 9.0 * z[0] }, z[0] + z[1]];
        csv("age,pulse", normals(odd as u64, 100, 2).into_iter().enumerate().map(row))
    };
    scratch.write("odd.csv", people(7));
    scratch.write("ordinary.csv", people(100));
    assert!(scratch.run("impute odd.csv --out filled.csv --quiet").1.contains("not filled: 1 in \"age\""));
    scratch.run(&format!("train ordinary.csv --out run {QUICK}"));
    for model in [QUICK, "--model run"] {
        scratch.run(&format!("score odd.csv --out scores.csv {model}"));
        assert!(
            scratch.column("scores.csv", "p_value")[7] < 0.011 && scratch.column("scores.csv", "observed")[7] == 999.0
        );
    }
}

#[test]
fn no_result_replaces_one_of_a_folder_s_images() {
    let scratch = Scratch::with_toys();
    scratch.run(&format!("train images.npy --out run {TOY} --steps 2"));
    std::fs::create_dir(scratch.path("photos")).unwrap();
    for name in ["photos/a.png", "photos/b.png"] {
        image::GrayImage::from_fn(8, 8, |x, _| [20 * x as u8].into()).save(scratch.path(name)).unwrap();
    }
    let inpaint = "inpaint photos --mask block:2 --out out.npy";
    for job in ["reconstruct photos --out", &format!("{inpaint} --sd-out"), &format!("{inpaint} --draws 2 --draws-out")]
    {
        scratch.refuse(&format!("{job} photos/a.png --model run"), 1, "--force");
    }
}

#[test]
fn every_method_trains_on_three_rows_and_on_identical_ones() {
    let scratch = Scratch::new();
    scratch.write("three.csv", "a,b\n1.5,2.5\n2.5,\n3.5,6.5\n");
    scratch.save("same.npy", &[20, 4, 4], Vec::from_iter((0..320).map(|at| 15 * (at % 16) as u8)));
    let inpainter = "evia --preset inpainter";
    for method in methods() {
        scratch.run(&format!("impute three.csv --out out.csv --method {method} --steps 20 {BRIEF}"));
        assert!(scratch.column("out.csv", "b").iter().all(|it| (0.5..=8.5).contains(it)), "{method}");
    }
    for method in methods().chain([inpainter]) {
        scratch.run(&format!(
            "train same.npy --out run --force --method {method} --steps 20 --set sinkhorn_blur=1e-4 {BRIEF}"
        ));
        assert!(is_finite(&scratch.weights("run")), "{method}");
    }
}

#[test]
fn a_likelihood_for_0_to_1_refuses_other_values_under_every_command() {
    let scratch = Scratch::new();
    scratch.save("signed.npy", &[4, 8, 8], [-1f32, 0.5, 1.0, f32::NAN].repeat(64));
    for job in ["train signed.npy --out run", "impute signed.npy --out out.npy", "score signed.npy --out out.csv"] {
        for choice in ["--set likelihood=bernoulli", "--set likelihood=hybrid", "--preset paper-mnist"] {
            scratch.refuse(&format!("{job} {choice}"), 2, "likelihood=gaussian");
        }
    }
}

#[test]
fn the_odd_zeros_of_a_skewed_column_are_not_rebuilt_as_huge() {
    let scratch = Scratch::new();
    let row = |(at, z): (usize, Vec<f64>)| {
        vec![z[0], if at % 60 == 0 { 0.0 } else { (3.0 + z[0] + 0.1 * z[1]).exp() }, z[0] + z[2]]
    };
    scratch.write("fares.csv", csv("class,fare,age", normals(0, 600, 3).into_iter().enumerate().map(row)));
    scratch.run(&format!("train fares.csv --out run {QUICK}"));
    scratch.run("reconstruct fares.csv --model run --out out.csv");
    // The column's mean is 33.
    let rebuilt = mean(scratch.column("out.csv", "fare").into_iter().step_by(60));
    assert!(rebuilt < 33.0, "{rebuilt}");
}
