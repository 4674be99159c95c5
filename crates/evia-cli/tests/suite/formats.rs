//! Files that earlier releases wrote, with the results that those releases gave. The fixtures must never change.

use std::path::Path;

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
    (1..=2).for_each(tables_give_their_results);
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
        let typical = evia::tensor::median(old.iter().zip(&new).map(|(old, new)| (old - new).abs()).collect());
        assert!(typical < 0.005 && distance(&old, &new[..old.len()]) < 0.1, "{column}: {typical}");
    }
}

fn resumed(version: u32) -> Scratch {
    let scratch = released(version);
    std::fs::create_dir(scratch.path("run")).unwrap();
    scratch.write("run/checkpoint.safetensors", scratch.bytes("checkpoint.safetensors"));
    assert!(scratch.run("train images.npy --out run --resume").1.contains("at step 2990"));
    scratch
}

#[test]
fn an_inpainter_of_format_2_and_its_checkpoint_give_their_result() {
    let scratch = resumed(2);
    for model in ["inpainter.safetensors", "run"] {
        scratch.run(&format!("inpaint images.npy --model {model} --mask block:4 --out new.npy"));
        assert!(squared_error(&scratch.load("new.npy").1, &scratch.load("mended.npy").1) < 0.05, "{model}");
    }
}

#[test]
fn a_fitted_prior_of_format_3_and_its_checkpoint_give_their_samples() {
    let scratch = resumed(3);
    for model in ["images.safetensors", "run"] {
        scratch.run(&format!("sample --model {model} -n 4 --out new.npy"));
        assert!(squared_error(&scratch.load("new.npy").1, &scratch.load("samples.npy").1) < 0.05, "{model}");
    }
}

#[test]
fn a_checkpoint_of_format_1_ends_where_it_would_have() {
    let scratch = resumed(1);
    scratch.run("sample --model run -n 4 --out new.npy");
    assert!(squared_error(&scratch.load("new.npy").1, &scratch.load("samples.npy").1) < 0.05);
}
