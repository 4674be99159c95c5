//! Kills at any moment, a full disk, and two runs on one folder.

use std::time::{Duration, Instant};

use evia::random::Key;
use evia::run::Fitted;
use rand::RngExt;

use crate::support::*;

/// Every file in a folder with its bytes, but for the lock.
fn contents(scratch: &Scratch, folder: &str) -> Vec<(String, Vec<u8>)> {
    let names =
        std::fs::read_dir(scratch.path(folder)).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| name != ".lock"));
    names.sort();
    names.into_iter().map(|name| (name.clone(), scratch.bytes(&format!("{folder}/{name}")))).collect()
}

#[test]
fn fifty_kills_lose_no_finished_work_and_leave_every_file_whole() {
    let scratch = Scratch::with_toys();
    // With a checkpoint at every step, many kills fall while a file is being written.
    let job = format!("train images.npy {TOY} --steps 60 --set checkpoint_every=1 --resume --out");
    let began = Instant::now();
    scratch.run(&format!("{job} whole"));
    let (whole, mut longest) = (contents(&scratch, "whole"), began.elapsed() / 4);
    let (mut generator, mut kills, mut reached) = (Key::new(0).generator(), 0, 0);
    while kills < 50 {
        let mut child = scratch.spawn(&format!("{job} run"));
        std::thread::sleep(Duration::from_millis(2) + longest.mul_f64(generator.random()));
        child.kill().unwrap();
        if let Some(code) = child.wait().unwrap().code() {
            assert!(code == 0 && contents(&scratch, "run") == whole);
            std::fs::remove_dir_all(scratch.path("run")).unwrap();
            (reached, longest) = (0, longest.mul_f64(0.8));
            continue;
        }
        kills += 1;
        if reached > 0 || scratch.path("run/model.safetensors").exists() {
            let step = Fitted::load(&scratch.path("run")).unwrap().step;
            assert!(step >= reached);
            reached = step;
        }
        for (name, last) in whole.iter().filter(|(name, _)| scratch.path(&format!("run/{name}")).exists()) {
            let bytes = scratch.bytes(&format!("run/{name}"));
            match name.rsplit('.').next().unwrap() {
                "safetensors" => drop(safetensors::SafeTensors::deserialize(&bytes).unwrap()),
                "csv" => assert!(bytes.ends_with(b"\n") || bytes.is_empty()),
                _ => assert!(bytes == *last, "{name}"),
            }
        }
    }
    scratch.run(&format!("{job} run"));
    assert!(contents(&scratch, "run") == whole);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_what_was_there() {
    let scratch = Scratch::with_toys();
    let job = format!("train images.npy {TOY} --steps 30 --set checkpoint_every=10 --out");
    scratch.run(&format!("{job} run"));
    scratch.run("train table.csv --out table --set hidden=8 --steps 5");
    scratch.run("regress table.csv --target a --predict table.csv --out y.csv --steps 5 --save regression");
    std::fs::create_dir(scratch.path("out")).unwrap();
    ["out/old.csv", "out/old.npy", "out/old.png", "out/old.xlsx", "out/old.html"]
        .iter()
        .for_each(|it| scratch.write(it, "old"));
    let folders = || ["run", "regression", "out"].map(|folder| contents(&scratch, folder));
    let before = folders();

    // Writes past this size fail as they do on a full disk.
    let refuse = |bytes: usize, line: &str| {
        scratch.refuse(&format!("env --ignore-signal=XFSZ prlimit --fsize={bytes} -- {line}"), 1, "Free some space");
    };
    for line in [
        &format!("{job} run --force --seed 1"),
        "train --out run --resume",
        "regress table.csv --target b --predict table.csv --out y.csv --steps 5 --save regression --force",
        "regress --model regression --predict table.csv --out out/old.csv",
        "impute table.csv --model table --out out/old.csv",
        "impute table.csv --model table --out out/old.xlsx",
        "score table.csv --model table --out out/old.csv",
        "sample --model run --out out/old.png",
        "reconstruct images.npy --model run --out out/old.npy",
        "report --model run --out out/old.html",
    ] {
        refuse(400, line);
        assert!(folders() == before, "{line}");
    }
    // The checkpoints fit, and the report does not.
    refuse(scratch.bytes("run/report.html").len() - 1, &format!("{job} late"));
    scratch.run("train --out late --resume");
    assert!(contents(&scratch, "late") == before[0]);
}

#[test]
fn of_two_runs_on_one_folder_one_finishes_and_one_is_refused() {
    let scratch = Scratch::with_toys();
    let job = |seed: usize, out: &str| format!("train images.npy {TOY} --steps 20 --seed {seed} --out {out}");
    let alone = [0, 1].map(|seed| {
        scratch.run(&job(seed, &format!("alone{seed}")));
        contents(&scratch, &format!("alone{seed}"))
    });
    for round in 0..10 {
        let out = &format!("run{round}");
        let codes = [0, 1].map(|seed| scratch.spawn(&job(seed, out))).map(|mut it| it.wait().unwrap().code());
        let winner = codes.iter().position(|&code| code == Some(0)).unwrap();
        assert!(codes[1 - winner] == Some(1) && contents(&scratch, out) == alone[winner], "{codes:?}");
    }
}
