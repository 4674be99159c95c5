//! Training on arrays, and what the other commands make of the model.

use evia::run::Fitted;

use crate::support::*;

#[test]
fn a_model_file_alone_samples_encodes_and_reconstructs() {
    let scratch = Scratch::with_clothes();
    scratch.run(&format!("train clothes.npy --out run --steps 500 --set learning_rate=0.01 {TINY}"));
    std::fs::rename(scratch.path("run/model.safetensors"), scratch.path("model")).unwrap();
    let (_, images) = scratch.load("clothes.npy");

    let report = scratch.json("reconstruct clothes.npy --model model --out rebuilt.npy");
    let (shape, rebuilt) = scratch.load("rebuilt.npy");
    assert_eq!(shape, [200, 28, 28]);
    // The mean image scores 0.087.
    assert!(squared_error(&rebuilt, &images) / 255f64.powi(2) < 0.035);
    assert!((0.4..0.75).contains(&report["sampler"]["acceptance"].as_f64().unwrap()));

    scratch.run("sample --model model -n 300 --out samples.npz");
    let (shape, samples) = scratch.load("samples.npz");
    assert_eq!(shape, [300, 28, 28]);
    assert!(squared_error(&samples[784..], &samples[..299 * 784]) / 255f64.powi(2) > 0.04, "samples should vary");

    scratch.run("encode clothes.npy --model model --draws 3 --out draws.npy");
    assert_eq!(scratch.load("draws.npy").0, [200, 3, 6]);

    // The last image alone and twice over: its mean is the same wherever it stands.
    scratch.run("encode clothes.npy --model model --out means.npy");
    scratch.save(
        "last.npy",
        &[2, 28, 28],
        images[199 * 784..].repeat(2).iter().map(|&it| it as u8).collect::<Vec<_>>(),
    );
    scratch.run("encode last.npy --model model --out last-mean.npy");
    assert!(squared_error(&scratch.load("last-mean.npy").1, &scratch.load("means.npy").1[199 * 6..].repeat(2)) < 1e-8);
    scratch.run("encode last.npy --model model --draws 1 --out last-draws.npy");
    let (_, draws) = scratch.load("last-draws.npy");
    assert_ne!(draws[..6], draws[6..]);
}

#[test]
fn any_shape_and_scale_comes_back_in_its_own_units() {
    let cases =
        [(vec![27, 31], 0.0, 1.0), (vec![1, 64], -1.0, 1.0), (vec![5, 9, 3], 1e6, 1e6 + 50.0), (vec![2, 2], 0.0, 0.01)];
    for (axes, low, high) in cases {
        let scratch = Scratch::new();
        let (cells, shape) = (axes.iter().product::<usize>(), [vec![60], axes].concat());
        let brightness = |row: usize, cell: usize| (row as f64 / 59.0 + (cell % 2) as f64) / 2.0;
        let values: Vec<f64> =
            (0..60 * cells).map(|it| low + (high - low) * brightness(it / cells, it % cells)).collect();
        scratch.save("data.npy", &shape, values.clone());
        scratch.run("train data.npy --out run --steps 500 --batch-size 32 --set hidden=32");
        scratch.run("reconstruct data.npy --model run --out rebuilt.npy");
        let (found, rebuilt) = scratch.load("rebuilt.npy");
        assert_eq!(found, shape);
        // Each cell's variance is 0.02 of the squared range.
        assert!(squared_error(&rebuilt, &values) < 0.004 * (high - low).powi(2), "{shape:?}");
    }
}

#[test]
fn the_likelihood_follows_the_values() {
    let scratch = Scratch::new();
    scratch.save("binary.npy", &[4, 2, 2], [0u8, 1, 1, 0].repeat(4));
    scratch.save("grey.npy", &[4, 2, 2], [0i64, 100, 255, 3].repeat(4));
    scratch.save("signed.npy", &[4, 2, 2], [-1f32, 0.5, 1.0, 0.0].repeat(4));
    for (name, likelihood) in [("binary", "bernoulli"), ("grey", "levels"), ("signed", "gaussian")] {
        scratch.run(&format!("train {name}.npy --out {name} --steps 2"));
        assert_eq!(scratch.json(&format!("info --model {name}"))["config"]["likelihood"], likelihood);
    }
    scratch.refuse("train signed.npy --out run --set likelihood=bernoulli", 2, "likelihood=gaussian");
}

#[test]
fn a_fitted_prior_brings_samples_to_the_data_when_the_latents_miss_the_normal_one() {
    let scratch = Scratch::with_clothes();
    // The mean and the spread of each pixel.
    let moments = |file: &str| {
        let (_, pixels) = scratch.load(file);
        let power = |cell: usize, power: i32| mean(pixels[cell..].iter().step_by(784).map(|it| it.powi(power)));
        Vec::from_iter((0..784).flat_map(|cell| [power(cell, 1), (power(cell, 2) - power(cell, 1).powi(2)).sqrt()]))
    };
    let [normal, fitted] = ["normal", "fitted"].map(|prior| {
        let free = format!("--method wae-mmd --set divergence_weight=0 --set prior={prior} --steps 300 {TINY}");
        scratch.run(&format!("train clothes.npy --out {prior} {free}"));
        scratch.run(&format!("sample --model {prior} -n 2000 --out drawn.npy"));
        squared_error(&moments("drawn.npy"), &moments("clothes.npy"))
    });
    assert!(fitted < normal / 2.0, "{fitted} and {normal}");
    assert!(scratch.bytes("normal/metrics.csv") == scratch.bytes("fitted/metrics.csv"));
}

#[test]
fn the_same_numbers_in_another_type_are_the_same_images() {
    let scratch = Scratch::with_toys();
    let levels = Vec::from_iter(scratch.load("images.npy").1.iter().map(|it| (255.0 * it) as u8));
    scratch.save("u8.npy", &[60, 8, 8], levels.clone());
    scratch.save("i16.npy", &[60, 8, 8], Vec::from_iter(levels.iter().map(|&it| i16::from(it))));
    scratch.save("i64.npy", &[60, 8, 8], Vec::from_iter(levels.iter().map(|&it| i64::from(it))));
    scratch.save("f32.npy", &[60, 8, 8], Vec::from_iter(levels.iter().map(|&it| f32::from(it))));
    scratch.save("deep.npy", &[60, 8, 8], Vec::from_iter(levels.iter().map(|&it| 257 * u16::from(it))));
    let latents = |file: &str, run: &str| {
        scratch.run(&format!("encode {file}.npy --model {run} --out z.npy"));
        scratch.load("z.npy").1
    };
    for run in ["u8", "f32"] {
        scratch.run(&format!("train {run}.npy --out {run} --steps 20 {TOY}"));
        assert!(["u8", "i16", "i64", "f32"].iter().all(|file| latents(file, run) == latents(run, run)), "{run}");
    }
    assert!(distance(&latents("deep", "u8"), &latents("u8", "u8")) < 0.3);
    let hot = levels.iter().enumerate().map(|(at, &it)| if at == 0 { 1000 } else { i16::from(it) });
    scratch.save("hot.npy", &[60, 8, 8], Vec::from_iter(hot));
    assert_eq!(latents("hot", "u8")[2..], latents("u8", "u8")[2..]);
    // Eight bits cannot hold a scan's twelve.
    scratch.save("scans.npy", &[60, 8, 8], Vec::from_iter(levels.iter().map(|&it| 16 * u16::from(it))));
    scratch.run(&format!("train scans.npy --out scans --steps 2 {TOY}"));
    scratch.refuse("encode u8.npy --model scans --out z.npy", 1, "Rescale");
}

#[test]
fn a_long_run_on_few_images_stops_by_itself_and_is_the_better_for_it() {
    let scratch = Scratch::with_few_clothes(100);
    let [(all, overfitted), (some, stopped)] = ["--set patience=0", ""].map(|flag| {
        let trained = scratch.json(&format!("train few.npy --out run --force --steps 2000 --batch-size 20 {flag}"));
        scratch.run("inpaint new.npy --model run --mask block:14 --out mended.npy");
        (trained["step"].as_u64().unwrap(), squared_error(&scratch.load("mended.npy").1, &scratch.load("new.npy").1))
    });
    assert!(all == 2000 && some < 1000, "{all} and {some}");
    assert!(stopped < overfitted, "{stopped} and {overfitted}");
}

#[test]
fn the_early_stop_follows_the_passes_however_the_steps_were_chosen() {
    let scratch = Scratch::with_toys();
    // With 60 images in batches of 15, 256 steps are 64 passes.
    for (flags, patience, averaging) in [
        ("--steps 256", 0, 0.0),
        ("--steps 257", 3, 0.1),
        ("--steps 257 --set patience=0", 0, 0.0),
        ("--set steps=1 --minutes 0.2", 3, 0.1),
    ] {
        scratch.run(&format!("train images.npy --out run --force {TOY} {flags}"));
        let config = &scratch.json("info run")["config"];
        assert!(config["patience"] == patience && config["averaging"] == averaging, "{flags}");
    }
}

#[test]
fn a_model_that_has_learned_its_few_images_by_heart_is_not_too_sure_of_new_ones() {
    let scratch = Scratch::with_few_clothes(40);
    let [plain, widened] = ["--set widen_noise=false", ""].map(|flag| {
        let long = "--steps 1500 --set patience=0 --set learning_rate=0.01";
        scratch.run(&format!("train few.npy --out run --force {long} {TINY} {flag}"));
        let found = scratch.json("score new.npy --model run --out scores.csv --set annealing_steps=0");
        found["mean_log_evidence"].as_f64().unwrap()
    });
    assert!(widened > plain + 500.0, "{plain} and {widened}");
}

#[test]
fn defaults_follow_the_settings_that_they_depend_on() {
    let scratch = Scratch::with_toys();
    scratch.run("train images.npy --out run --steps 1 --set latent=40 --set likelihood=gaussian");
    let config = &scratch.json("info --model run")["config"];
    assert!(config["burn_in"] == 76 && config["hole_weight"] == 1.0);
}

#[test]
fn noise_that_is_still_narrowing_is_widened_only_to_the_errors_on_new_images() {
    let scratch = Scratch::with_few_clothes(24);
    let trained = scratch.json("train few.npy --out run --steps 150 --set validation=0.5 --set likelihood=gaussian");
    let error = trained["metrics"]["validation_mse"].as_f64().unwrap();
    // The likeliest deviation of a Gaussian is the root of the mean squared error.
    let noise = Fitted::load(&scratch.path("run")).unwrap().ensemble().unwrap().members[0].decoder.log_scales[0].exp();
    assert!((f64::from(noise) / error.sqrt() - 1.0).abs() < 0.1, "{noise} and {}", error.sqrt());
}
