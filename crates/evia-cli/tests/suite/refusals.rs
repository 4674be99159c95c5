//! Bad input and bad usage.

use crate::support::*;

#[test]
fn bad_settings_and_data_are_named_and_leave_no_folder() {
    let scratch = Scratch::with_clothes();
    scratch.write("cut.npy", &scratch.bytes("clothes.npy")[..5000]);
    scratch.write("bad.toml", "latnet = 3");
    scratch.save("infinite.npy", &[1, 1, 2], vec![0.0, f32::INFINITY]);
    scratch.save("channels-first.npy", &[2, 3, 8, 8], vec![0u8; 384]);
    let cases = [
        ("missing.npy", 1, "Check the path"),
        ("cut.npy", 1, "truncated"),
        ("infinite.npy", 1, "value 2 of image 1"),
        ("channels-first.npy", 1, "transpose"),
        ("clothes.npy --set partciles=3", 2, "`particles`"),
        ("clothes.npy --config bad.toml", 2, "`latent`"),
        ("clothes.npy --set latent=many", 2, "`latent` cannot be"),
        ("clothes.npy --set temperature=0", 2, "positive"),
        ("clothes.npy --set learning_rate=nan", 2, "positive"),
        ("clothes.npy --set hidden=16384,16384", 2, "limits"),
        ("clothes.npy --method gan", 2, "`vae`"),
        ("clothes.npy --preset nope", 2, "paper-mnist"),
        ("clothes.npy --preset paper-mnist --method vae", 2, "gaussian or flow"),
        ("clothes.npy --set sampler=gibbs", 2, "`evia solve` with a binary prior"),
        ("clothes.npy --method sinkhorn --batch-size 5000", 2, "4,096"),
        ("clothes.npy --steps 0", 2, "`steps`"),
        ("clothes.npy --minutes 0.000001", 2, "--minutes"),
        ("clothes.npy --device gpu", 2, "no GPU"),
        ("--resume", 1, "no checkpoint"),
    ];
    for (arguments, code, words) in cases {
        scratch.refuse(&format!("train {arguments} --out run"), code, words);
        assert!(!scratch.path("run").exists(), "{arguments}");
    }
}

#[test]
fn nothing_is_replaced_without_force_and_damaged_models_are_named() {
    let scratch = Scratch::with_clothes();
    let train = format!("train clothes.npy --out run --steps 2 {TINY}");
    scratch.run(&train);
    let model = scratch.bytes("run/model.safetensors");
    scratch.refuse(&train, 1, "--force");
    scratch.refuse("train missing.npy --out run --force", 1, "missing.npy");
    scratch.run("train --out run --resume");
    assert!(model == scratch.bytes("run/model.safetensors"));
    scratch.run(&format!("{train} --force --seed 1"));
    assert!(model != scratch.bytes("run/model.safetensors"));

    scratch.refuse("reconstruct clothes.npy --model run --out ./clothes.npy", 1, "--force");
    scratch.refuse("sample --model run --out samples.gif", 1, ".png");
    scratch.refuse("sample --model run --out nowhere/samples.png", 1, "folder");
    scratch.refuse("sample --model run -n 99999999999 --out samples.npy", 1, "limit");
    scratch.refuse("encode clothes.npy --model run --set latent=3 --out z.npy", 2, "fixed by training");
    scratch.save("small.npy", &[1, 8, 8], vec![0u8; 64]);
    scratch.refuse("encode small.npy --model run --out z.npy", 1, "28x28x1");
    scratch.save("unscaled.npy", &[1, 28, 28], vec![2000f32; 784]);
    scratch.refuse("encode unscaled.npy --model run --out z.npy", 1, "Rescale");

    let edited = |from: &str, to: &str| {
        let at = model.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&model[..at], to.as_bytes(), &model[at + from.len()..]].concat()
    };
    let cases = [
        (model[..model.len() - 1].to_vec(), "truncated"),
        (model[..100].to_vec(), "truncated"),
        (edited(r#"format_version\":5"#, r#"format_version\":9"#), "newer"),
        (edited(r#"latent\":6"#, r#"latent\":7"#), "damaged"),
        (scratch.bytes("clothes.npy"), "another kind"),
        (scratch.bytes("run/checkpoint.safetensors"), "another kind"),
    ];
    for (bytes, words) in cases {
        scratch.write("suspect", bytes);
        scratch.refuse("info --model suspect", 1, words);
    }
}

#[test]
fn a_run_is_not_taken_for_data() {
    let scratch = Scratch::with_clothes();
    scratch.run(&format!("train clothes.npy --out run --steps 2 {TINY}"));
    for run in ["run", "run/model.safetensors"] {
        assert_eq!(scratch.json(&format!("info {run}")), scratch.json("info --model run"));
    }
    scratch.refuse("encode run/model.safetensors --model run --out z.npy", 1, "a model's weights");
}
