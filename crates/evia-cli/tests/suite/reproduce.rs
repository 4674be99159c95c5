//! The experiments, at a few steps on small data.

use crate::support::*;

#[test]
fn the_toys_bounds_enclose_the_truth() {
    let scratch = Scratch::new();
    let first = &scratch.json("reproduce bounds-toy --out toy")["draws"][0];
    for (name, exact) in
        [("ELBO", -1.83051), ("CLBO (T = 2)", -1.63903), ("log p(x)", -1.51551), ("chi-squared", -1.36399)]
    {
        assert!((first[name].as_f64().unwrap() - exact).abs() < 4e-3, "{first}");
    }
    assert!(String::from_utf8(scratch.bytes("toy/temperature.svg")).unwrap().contains("CLBO"));
    scratch.refuse("reproduce bounds-toy --out toy --seed 1", 1, "other flags");
    scratch.refuse("reproduce bounds-toy --out .", 1, "other files");
    scratch.refuse("reproduce uci --out uci", 2, "--data");
}

#[test]
fn uci_runs_in_parts_that_are_kept() {
    let scratch = Scratch::new();
    std::fs::create_dir_all(scratch.path("sets/yacht")).unwrap();
    let lines = normals(0, 200, 2).into_iter().map(|z| format!("{},{}\n", z[0], 30.0 * z[0] + 5.0 * z[1]));
    scratch.write("sets/yacht/data.csv", "x,target\n".to_owned() + &lines.collect::<String>());
    let split = |first: usize| (first..200).step_by(4).map(|row| format!("{row} ")).collect::<String>();
    scratch.write("sets/yacht/test_rows.txt", split(0) + "\n" + &split(1));
    let line = "reproduce uci --data sets --out uci --steps 500";
    let first = scratch.json(&format!("{line} --only yacht-iwae"))["table-sm2"].clone();
    assert!(
        (4.0..6.5).contains(&first[0]["rmse"].as_f64().unwrap()) && first[0]["matches"] == "no" && first[1].is_null()
    );
    let (_, notes) = scratch.run(line);
    assert!(notes.contains("yacht-glbo") && !notes.contains("yacht-iwae"));
    assert_eq!(scratch.rows("uci/table-sm2.csv").len(), 3);
}

#[test]
fn the_experiments_on_images_leave_their_tables_and_figures() {
    let scratch = Scratch::new();
    let pixels: Vec<u8> = normals(0, 40, 36).concat().into_iter().map(|it| (128.0 + 40.0 * it) as u8).collect();
    std::fs::create_dir(scratch.path("mnist")).unwrap();
    for part in ["train", "t10k"] {
        let header = [0, 0, 8, 3, 0, 0, 0, 40, 0, 0, 0, 6, 0, 0, 0, 6];
        scratch.write(&format!("mnist/{part}-images-idx3-ubyte.gz"), [&header[..], &pixels].concat());
    }
    let found = scratch.json("reproduce mnist-bounds --data mnist --out digits --steps 20");
    assert_eq!(["bounds", "temperature", "saturating"].map(|it| found[it].as_array().unwrap().len()), [8, 8, 3]);
    // The pixels are fair coins.
    assert!((found["convolutional"][0]["test nll"].as_f64().unwrap() - 36.0 * 2f64.ln()).abs() < 1.5);

    scratch.save("faces.npy", &[40, 6, 6], pixels);
    scratch.run("reproduce faces-bounds --data faces.npy --out faces --steps 2 --only glbo");
    for figure in ["digits/saturating.svg", "digits/avb-glbo-samples.png", "faces/glbo-interpolations.png"] {
        assert!(scratch.path(figure).exists(), "{figure}");
    }
}

#[test]
fn a_baseline_and_a_lone_critic_learn_the_two_modes() {
    let scratch = Scratch::new();
    let found = scratch.json("reproduce two-modes --out two --steps 200 --only bimodal-wae-mmd+noise,critic-gan");
    // Untrained, the encoder's KL is about 8, and a flat critic's is 1.72.
    assert!(found["bimodal"][0]["final"].as_f64().unwrap() < 0.6, "{found}");
    assert!(found["critic"][0]["KL"].as_f64().unwrap() < 1.4, "{found}");
    assert!(scratch.path("two/bimodal-draws.svg").exists());
}

#[test]
fn the_anchor_leaves_the_pits_unless_its_tether_is_tight() {
    let ends = &Scratch::new().json("reproduce landscape --out here")["ends"];
    let shares = [0, 2, 4].map(|line| ends[line]["% in the basin"].as_f64().unwrap());
    assert!(shares[0] < 5.0 && shares[1] > 90.0 && shares[2] < 5.0, "{ends}");
}

#[test]
fn training_draws_fresh_chains_onto_the_six_modes() {
    let modes = &Scratch::new().json("reproduce six-modes --out here --steps 300")["modes"];
    let kl = |line: usize| modes[line]["KL from the prior"].as_f64().unwrap();
    assert!([0, 2, 4].into_iter().all(|line| kl(line + 1) < kl(line)), "{modes}");
}

#[test]
fn the_contests_of_the_evia_paper_leave_their_tables_and_figures() {
    let scratch = Scratch::new();
    let pixels: Vec<u8> = normals(0, 40, 3072).concat().into_iter().map(|it| (128.0 + 40.0 * it) as u8).collect();
    for folder in ["mnist", "sets/cifar10", "sets/cifar100"] {
        std::fs::create_dir_all(scratch.path(folder)).unwrap();
    }
    for part in ["train", "t10k"] {
        let header = [0, 0, 8, 3, 0, 0, 0, 40, 0, 0, 0, 6, 0, 0, 0, 6];
        scratch.write(&format!("mnist/{part}-images-idx3-ubyte.gz"), [&header[..], &pixels[..40 * 36]].concat());
        scratch
            .write(&format!("mnist/{part}-labels-idx1-ubyte.gz"), [&[0, 0, 8, 1, 0, 0, 0, 40][..], &[3; 40]].concat());
    }
    let found = scratch.json("reproduce mnist --data mnist --out digits --steps 4 --only mnist-0");
    assert_eq!(["mnist-steps", "mnist-time"].map(|it| found[it].as_array().unwrap().len()), [8, 8]);

    scratch.save("faces.npy", &[40, 32, 32, 3], pixels);
    scratch.run("reproduce faces --data faces.npy --out faces --steps 2 --only faces-0-evia");
    for figure in ["digits/latents.svg", "digits/samples.png", "faces/samples.png"] {
        assert!(scratch.path(figure).exists(), "{figure}");
    }
}

#[test]
fn every_inpainter_of_the_cifar_experiment_learns_to_fill_flat_colours() {
    let scratch = Scratch::new();
    let colours = |seed: u64, count| normals(seed, count, 3).concat().into_iter().map(|it| (128.0 + 50.0 * it) as u8);
    for (set, labels, [training, test]) in [(10, 1, ["data_batch_1", "test_batch"]), (100, 2, ["train", "test"])] {
        std::fs::create_dir_all(scratch.path(&format!("sets/cifar{set}"))).unwrap();
        for (file, seed) in [(training, 0), (test, 1)] {
            let planes = Vec::from_iter(colours(seed, 16).flat_map(|level| [level; 1024]));
            let records = planes.chunks(3072).flat_map(|image| [&[1; 2][..labels], image].concat());
            scratch.write(&format!("sets/cifar{set}/{file}.bin"), Vec::from_iter(records));
        }
    }
    let found = scratch.json("reproduce cifar --data sets --out holes --steps 100 --only cifar100-0");
    // The l1 error of filling a quarter of the pixels with grey, as an untrained network nearly does.
    let grey = 768.0 * mean(colours(1, 16).map(|level| (f64::from(level) / 127.5 - 1.0).abs()));
    let errors =
        Vec::from_iter(found["cifar100-steps"].as_array().unwrap().iter().map(|it| it["pixels l1"].as_f64().unwrap()));
    assert!(errors.len() == 5 && errors.iter().all(|&error| error < grey / 2.0), "{errors:?} against {grey}");
    assert!(scratch.path("holes/cifar100-pixels.png").exists());
}
