//! Files that earlier releases wrote, with the results that those releases gave. The fixtures must never change.

use std::path::Path;

use evia::run::Fitted;

use crate::support::*;

fn released(version: u32) -> Scratch {
    let scratch = Scratch::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{version}"));
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        scratch.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    scratch
}

#[test]
fn models_of_every_format_give_their_results() {
    [1, 2, 4].into_iter().for_each(tables_give_their_results);
}

fn tables_give_their_results(version: u32) {
    let scratch = released(version);
    assert_eq!(scratch.json("info --model table.safetensors")["format_version"], version);
    // With one more row they are not the training data, so all refits judge them, as they did then.
    let rows = String::from_utf8(scratch.bytes("rows.csv")).unwrap();
    scratch.write("more.csv", format!("{rows}{}\n", rows.lines().last().unwrap()));
    scratch.run("score more.csv --model table.safetensors --out new-scores.csv");
    scratch.run("regress --model regression.safetensors --predict rows.csv --out new-predictions.csv");
    for (file, column) in
        [("scores", "log_evidence"), ("scores", "p_value"), ("predictions", "mean"), ("predictions", "sd")]
    {
        let [old, new] = ["", "new-"].map(|prefix| scratch.column(&format!("{prefix}{file}.csv"), column));
        // Another instruction set rounds otherwise, and can turn a chain. That row then moves by its Monte Carlo error.
        let typical = evia::stats::median(old.iter().zip(&new).map(|(old, new)| (old - new).abs()).collect());
        let most = if evia::instruction_set() == "avx2" { 0.01 } else { 0.1 };
        assert!(typical < 0.005 && distance(&old, &new[..old.len()]) < most, "{column}: {typical}");
    }
    assert!(scratch.run("score rows.csv --model table.safetensors --out own.csv").1.contains("the training data"));
}

fn resumed(version: u32) -> Scratch {
    let scratch = released(version);
    std::fs::create_dir(scratch.path("run")).unwrap();
    scratch.write("run/checkpoint.safetensors", scratch.bytes("checkpoint.safetensors"));
    assert!(scratch.run("train images.npy --out run --resume").1.contains("at step 2990"));
    scratch
}

#[test]
fn models_of_images_and_their_checkpoints_give_their_results() {
    let (sample, inpaint) = (("sample -n 4", "samples.npy"), ("inpaint images.npy --mask block:4", "mended.npy"));
    // Version 3 brought the fitted prior, and 4 the widened noise.
    let cases =
        [(1, None, sample), (2, Some("inpainter"), inpaint), (3, Some("images"), sample), (4, Some("images"), inpaint)];
    for (version, model, (job, result)) in cases {
        let scratch = resumed(version);
        for model in model.map(|name| format!("{name}.safetensors")).into_iter().chain(["run".into()]) {
            scratch.run(&format!("{job} --model {model} --out new.npy"));
            assert!(squared_error(&scratch.load("new.npy").1, &scratch.load(result).1) < 0.05, "{model} of {version}");
        }
    }
}

#[test]
fn an_earlier_regression_draws_the_inputs_that_its_training_always_had() {
    let scratch = released(4);
    scratch.run("regress --model complete-regression.safetensors --predict incomplete.csv --out new.csv");
    for column in ["mean", "sd"] {
        let [old, new] = ["incomplete-predictions.csv", "new.csv"].map(|file| scratch.column(file, column));
        assert!(distance(&old, &new) < 1e-3, "{old:?} and {new:?}");
    }
}

#[test]
fn an_earlier_config_file_trains_the_same_model() {
    let scratch = released(4);
    scratch.run("train rows.csv --config config.toml --set residual=independent --out run");
    scratch.run("sample --model run -n 5 --out new.csv");
    let [old, new] = ["config-samples.csv", "new.csv"].map(|file| scratch.column(file, "width"));
    assert!(distance(&old, &new) < 0.02, "{old:?} and {new:?}");
}

#[test]
fn a_saved_model_keeps_its_split_whatever_its_seed_would_give() {
    let scratch = Scratch::with_toys();
    scratch.run("train table.csv --out run --steps 2 --set hidden=4");
    let mut fitted = Fitted::load(&scratch.path("run")).unwrap();
    let first = fitted.config.split.random(70, 0);
    fitted.config.seed = 1;
    let reopened = Fitted::from_bytes(fitted.to_bytes().unwrap()).unwrap();
    assert_ne!(first.weights, fitted.config.split.random(70, 1).weights);
    assert_eq!(reopened.split_by_position(70).folds()[3].training, first.folds()[3].training);
}
