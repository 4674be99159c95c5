//! The run folder under kills, interrupts and divergence.

use std::process::Child;
use std::time::Duration;

use crate::support::*;

const FILES: [&str; 8] = [
    "model.safetensors",
    "checkpoint.safetensors",
    "config.toml",
    "metrics.csv",
    "samples.png",
    "reconstructions.png",
    "summary.json",
    "report.html",
];

fn train(out: &str) -> String {
    format!("train clothes.npy --out {out} --steps 160 --set checkpoint_every=7 {TINY}")
}

fn assert_same_run(scratch: &Scratch, one: &str, other: &str) {
    // An inpainter draws no samples.
    for file in FILES.into_iter().filter(|it| *it != "samples.png" || scratch.path(&format!("{one}/{it}")).exists()) {
        assert!(scratch.bytes(&format!("{one}/{file}")) == scratch.bytes(&format!("{other}/{file}")), "{file} differs");
    }
}

fn wait_for(scratch: &Scratch, child: &mut Child, files: &[&str]) {
    while !files.iter().any(|file| scratch.path(file).exists()) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before writing {files:?}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[test]
fn bytes_depend_on_the_seed_and_not_on_the_threads() {
    let scratch = Scratch::with_clothes();
    scratch.run(&format!("{} --threads 1", train("one")));
    scratch.run(&format!("{} --threads 2", train("two")));
    assert_same_run(&scratch, "one", "two");
    scratch.run("train clothes.npy --out again --config one/config.toml --threads 5");
    assert_same_run(&scratch, "one", "again");
    scratch.run(&format!("{} --seed 1", train("other")));
    assert!(scratch.bytes("one/metrics.csv") != scratch.bytes("other/metrics.csv"));

    scratch.run("encode clothes.npy --model one --out one.npy --threads 1");
    scratch.run("encode clothes.npy --model one --out two.npy --threads 2");
    assert!(scratch.bytes("one.npy") == scratch.bytes("two.npy"));
}

#[test]
fn a_run_killed_again_and_again_resumes_to_the_same_bytes() {
    let scratch = Scratch::with_clothes();
    scratch.run(&train("whole"));
    let mut child = scratch.spawn(&train("broken"));
    wait_for(&scratch, &mut child, &["broken/request.toml", "broken/checkpoint.safetensors"]);
    let mut kills = 0;
    while child.try_wait().unwrap().is_none_or(|status| !status.success()) {
        child.kill().unwrap();
        assert!(child.wait().unwrap().code().is_none_or(|code| code == 0), "a resumed run failed");
        kills += 1;
        child = scratch.spawn("train --out broken --resume");
        std::thread::sleep(Duration::from_millis(13 * kills));
    }
    assert!(kills > 2);
    assert_same_run(&scratch, "whole", "broken");
    assert_eq!(std::fs::read_dir(scratch.path("broken")).unwrap().count(), FILES.len() + 1, "only the lock is extra");
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_a_usable_model_and_a_second_run_is_locked_out() {
    let scratch = Scratch::with_clothes();
    let signal = |name: &str, child: &Child| {
        let line = format!("kill -{name} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
    };
    scratch.run(&train("whole"));
    let mut child = scratch.spawn(&train("stopped"));
    wait_for(&scratch, &mut child, &["stopped/model.safetensors"]);
    signal("STOP", &child);
    scratch.refuse("train --out stopped --resume", 1, "another evia");
    signal("INT", &child);
    signal("CONT", &child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!((7..160).contains(&scratch.json("info --model stopped")["step"].as_u64().unwrap()));
    scratch.run("sample --model stopped --out samples.png");

    scratch.refuse("score clothes.npy --model stopped --out scores.csv", 1, "these rows trained the model");

    scratch.refuse("train --out stopped --resume --steps 500", 2, "keeps its settings");
    scratch.save("other.npy", &[200, 28, 28], vec![0u8; 200 * 784]);
    scratch.refuse("train other.npy --out stopped --resume", 1, "not the data");
    scratch.run("train --out stopped --resume");
    assert_same_run(&scratch, "whole", "stopped");
}

#[test]
fn a_diverging_run_keeps_its_last_good_checkpoint() {
    let scratch = Scratch::with_clothes();
    // The rate ramps up over the first 2% of the steps, so the run is healthy for a while.
    let settings = "--steps 100000 --set learning_rate=3 --set gradient_clip=0 --set checkpoint_every=5";
    scratch.refuse(&format!("train clothes.npy --out run {settings} {TINY}"), 1, "diverged");
    scratch.run("reconstruct clothes.npy --model run --out rebuilt.npy");
    let (_, images) = scratch.load("clothes.npy");
    assert!(
        squared_error(&scratch.load("rebuilt.npy").1, &images) < squared_error(&vec![0.0; images.len()], &images) / 2.0
    );

    let saved = scratch.bytes("run/checkpoint.safetensors");
    scratch.refuse("train --out run --resume", 1, "diverged");
    assert!(saved == scratch.bytes("run/checkpoint.safetensors"));
}

#[test]
fn minutes_become_a_saved_number_of_steps() {
    let scratch = Scratch::with_clothes();
    let steps = scratch.json(&format!("train clothes.npy --out timed --minutes 0.05 {TINY}"))["steps"].clone();
    scratch.run(&format!("train clothes.npy --out counted --steps {steps} {TINY}"));
    assert_same_run(&scratch, "timed", "counted");
    scratch.write("settings.toml", "steps = 123456");
    scratch.run(&format!("train clothes.npy --out timed --config settings.toml --minutes 0.05 {TINY} --resume"));
    assert_same_run(&scratch, "timed", "counted");
}

#[test]
fn every_kind_of_state_survives_a_resume() {
    let recipes = [
        "--method glbo --set estimator=double-average --set phi=saturating --set encoder=flow --set flow_layers=2",
        "--method avb --set bound=glbo --set critic_hidden=16",
        "--method renyi --set network=strided --set batch_norm=true",
        "--method vae",
        "--method iwae",
        "--method aae",
        "--method wae-mmd",
        "--method sinkhorn",
        "--method wae-gan --set spectral_norm=true --set divergence=hinge",
        "--preset inpainter --set critic_hidden=4 --set residual_blocks=1",
    ];
    for recipe in recipes {
        let scratch = Scratch::with_clothes();
        scratch.run(&format!("{} {recipe} --threads 1", train("whole").replace("160", "80")));
        let mut child = scratch.spawn(&format!("{} {recipe}", train("broken").replace("160", "80")));
        wait_for(&scratch, &mut child, &["broken/metrics.csv"]);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(!scratch.run("train --out broken --resume").1.contains("at step 0 "));
        assert_same_run(&scratch, "whole", "broken");
    }
}

#[test]
fn a_run_killed_before_its_first_checkpoint_keeps_its_request() {
    let scratch = Scratch::with_toys();
    std::fs::create_dir(scratch.path("run")).unwrap();
    scratch.write(
        "run/request.toml",
        "data = 'moved.npy'\n[reading]\nna = []\nkinds = []\ncrop = false\n[overrides]\nsteps = 3",
    );
    scratch.refuse("train --out run --resume", 1, "moved.npy");
    scratch.refuse("train images.npy --out run --resume --steps 4", 2, "keeps its settings");
    assert_eq!(scratch.json("train images.npy --out run --resume")["steps"], 3);
    assert!(scratch.run("train --out run --resume").1.contains("has finished"));
}

#[test]
fn a_saved_configuration_repeats_the_fills_of_its_seed() {
    let scratch = Scratch::with_toys();
    scratch.run("impute table.csv --out one.csv --save run --seed 5 --steps 20 --set hidden=8");
    scratch.run("impute table.csv --out other.csv --config run/config.toml");
    assert!(scratch.bytes("one.csv") == scratch.bytes("other.csv"));
}
