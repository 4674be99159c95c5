//! Teams of MPI ranks on loopback, against one process.

use std::process::Command;
use std::time::Duration;

use crate::support::*;

fn on(ranks: usize, line: &str) -> String {
    let network = "--mca btl tcp,self --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo";
    format!("mpirun --allow-run-as-root --oversubscribe --timeout 300 {network} -n {ranks} -- {line} --threads 1")
}

#[test]
fn ten_steps_match_one_process_to_rounding() {
    let scratch = Scratch::with_toys();
    let methods = ["evia", "vae", "iwae", "glbo", "glbo --set phi=saturating", "avb", "aae", "wae-gan"];
    let images = methods.map(|method| format!("images.npy {TOY} --method {method}"));
    let others = [
        "table.csv --set hidden=8 --batch-size 15".into(),
        format!("images.npy {TOY} --preset inpainter --set warmup=0.2"),
    ];
    for (index, job) in images.iter().chain(&others).enumerate() {
        scratch.run(&format!("train {job} --steps 10 --out one --force"));
        scratch.run(&on(2 + index % 2, &format!("train {job} --steps 10 --out team --force")));
        scratch.run(&format!("train {job} --steps 1 --out start --force"));
        let moved = distance(&scratch.weights("start"), &scratch.weights("team"));
        let gap = distance(&scratch.weights("one"), &scratch.weights("team"));
        assert!(gap < 1e-5 && moved > 5e-4, "{job}: {gap} apart, after moving {moved}");
        let [one, team] = ["one", "team"].map(|run| scratch.column(&format!("{run}/metrics.csv"), "cost"));
        assert!(distance(&one, &team) < 1e-4 * one[0].abs(), "{job}: {one:?} and {team:?}");
    }
}

#[test]
fn methods_that_couple_a_batch_s_rows_stay_near_one_process() {
    let scratch = Scratch::with_toys();
    // The error of a model that has learned only the mean brightness.
    let variance = mean(scratch.load("images.npy").1.iter().map(|it| (it - 0.5).powi(2)));
    let enough = "--set channels=8 --set hidden=32 --set learning_rate=0.01 --set patience=0 --steps 600";
    for coupling in ["--method wae-mmd", "--method sinkhorn", "--method vae --set batch_norm=true"] {
        let job = format!("train images.npy {TOY} {coupling} {enough} --set validation=0.3 --force --out");
        let losses = [format!("{job} one"), on(2, &format!("{job} team"))];
        let [one, team] = losses.map(|line| scratch.json(&line)["metrics"]["validation_mse"].as_f64().unwrap());
        assert!(team < 2.0 * one && team < variance / 2.0, "{coupling}: {one} and {team}, against {variance}");
    }
}

#[test]
fn shared_rows_get_the_results_of_one_process() {
    let scratch = Scratch::with_toys();
    scratch.run("train table.csv --out table --set hidden=8 --steps 50");
    scratch.run(&format!("train images.npy --out images {TOY} --steps 50"));
    // Enough rows for several ranks to have some.
    let table = String::from_utf8(scratch.bytes("table.csv")).unwrap();
    scratch.write("table.csv", table.clone() + &table.split_once('\n').unwrap().1.repeat(7));
    for name in ["images.npy", "holed.npy"] {
        scratch.save(name, &[300, 8, 8], scratch.load(name).1.repeat(5));
    }
    let jobs = [
        ("impute table.csv --model table --draws 2 --draws-out draws.csv --out out.csv", &["out.csv", "draws.csv"][..]),
        ("impute holed.npy --model images --draws 2 --draws-out draws.npy --out out.npy", &["out.npy", "draws.npy"]),
        ("score table.csv --model table --out out.csv", &["out.csv"]),
        ("score holed.npy --model images --out out.csv", &["out.csv"]),
        ("encode images.npy --model images --draws 2 --out out.npy", &["out.npy"]),
    ];
    for (job, files) in jobs {
        let [one, team] = [job.into(), on(3, job)].map(|line| {
            let rows = scratch.json(&line)["rows"].clone();
            let written = Vec::from_iter(files.iter().map(|file| scratch.bytes(file)));
            files.iter().for_each(|file| std::fs::remove_file(scratch.path(file)).unwrap());
            (rows, written)
        });
        assert!(one == team, "{job}");
    }
    scratch.run(&on(2, "score table.csv --set hidden=8 --minutes 0.1 --save timed --out out.csv"));
    assert_eq!(scratch.column("out.csv", "p_value").iter().filter(|&&it| it > 0.0).count(), 560);
}

#[test]
fn a_killed_rank_ends_the_job_and_any_team_resumes_it() {
    let scratch = Scratch::with_toys();
    let job =
        format!("train images.npy {TOY} --steps 1500 --set checkpoint_every=10 --set learning_rate=1e-4 --quiet --out");
    let mut launcher = scratch.spawn(&on(2, &format!("{job} run")));
    while !scratch.path("run/metrics.csv").exists() {
        assert!(launcher.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(
        Command::new("pkill")
            .args(["-KILL", "--newest", "--parent", &launcher.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert!(!launcher.wait().unwrap().success() && !scratch.path("run/report.html").exists());

    scratch.run(&format!("{job} whole"));
    for ranks in [1, 3] {
        std::fs::create_dir(scratch.path(&format!("on{ranks}"))).unwrap();
        scratch.write(&format!("on{ranks}/checkpoint.safetensors"), scratch.bytes("run/checkpoint.safetensors"));
        assert!(scratch.run(&on(ranks, &format!("train --out on{ranks} --resume"))).1.contains("resuming at step"));
        let gap = distance(&scratch.weights("whole"), &scratch.weights(&format!("on{ranks}")));
        assert!(gap < 2e-3, "{gap}");
    }
}

#[test]
fn what_a_team_cannot_do_is_refused_without_a_hang() {
    let scratch = Scratch::with_toys();
    scratch.refuse(&on(2, "info table.csv"), 2, "Run this one alone");
    scratch.refuse(&on(2, "train table.csv --out run --batch-size 3"), 2, "fewer ranks");
    scratch.run(&format!("train images.npy --out run {TOY} --steps 2"));
    scratch.refuse(&on(2, "train images.npy --out run"), 1, "--force");

    std::fs::create_dir(scratch.path("other")).unwrap();
    scratch.write("other/images.npy", scratch.bytes("holed.npy"));
    let job = "train images.npy --out new --steps 2";
    let elsewhere = format!(": -n 1 --wdir other {} {job} --threads 1", env!("CARGO_BIN_EXE_evia"));
    scratch.refuse(&format!("{} {elsewhere}", on(1, job)), 1, "do not have the same data");
}
