//! What an output may replace, and outputs that are not plain files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::process::Command;

use crate::support::*;

const BRIEF: &str = "--steps 10 --set hidden=8 --set refits=2";

/// Runs a line of the shell, in which `evia` is the program. Returns its exit code and its standard output.
fn shell(scratch: &Scratch, line: &str) -> (i32, Vec<u8>) {
    let script = format!("evia() {{ '{}' \"$@\"; }}; {line}", env!("CARGO_BIN_EXE_evia"));
    let done = Command::new("sh").args(["-c", &script]).current_dir(scratch.path("")).output().unwrap();
    (done.status.code().unwrap(), done.stdout)
}

#[test]
fn only_a_result_is_replaced_without_force() {
    let scratch = Scratch::with_toys();
    scratch.run(&format!("train table.csv --out run {BRIEF}"));
    scratch.run("regress table.csv --target a --out y.csv --save line --steps 10");
    for copy in ["moved.csv", "new.csv", "locked.csv"] {
        scratch.write(copy, &scratch.bytes("table.csv")[..]);
    }
    scratch.write("new.csv", "a,side,b,c,d\n1,low,,7,7\n");
    fs::set_permissions(scratch.path("locked.csv"), Permissions::from_mode(0o444)).unwrap();
    symlink("table.csv", scratch.path("link.csv")).unwrap();
    let refusals = [
        ("sample --model run --out", "table.csv", "trained on"),
        ("sample --model run --out", "link.csv", "trained on"),
        ("sample --model run/model.safetensors --out", "moved.csv", "trained on"),
        ("regress new.csv --model line --out", "table.csv", "trained on"),
        ("impute new.csv --model run --out", "locked.csv", "read-only"),
        ("score table.csv --out", "run/metrics.csv", "of a run"),
        ("impute table.csv --out", "link.csv", "an input"),
        ("impute table.csv --out", "run/../table.csv", "an input"),
    ];
    for (command, file, why) in refusals {
        let before = scratch.bytes(file);
        scratch.refuse(&format!("{command} {file}"), 1, why);
        assert!(scratch.bytes(file) == before);
    }
    scratch.refuse("impute table.csv --save next --out next/metrics.csv", 1, "");
    for line in ["--out drawn.csv", "--out drawn.csv", "--out run/drawn.csv", "--out locked.csv --force"] {
        scratch.run(&format!("sample --model run -n 3 {line}"));
    }
    assert!(scratch.bytes("locked.csv") == scratch.bytes("drawn.csv"));
}

#[test]
fn a_photograph_is_not_replaced_and_an_inpainted_copy_is() {
    let scratch = Scratch::with_toys();
    for (folder, level) in [("in", 90), ("album", 200)] {
        fs::create_dir(scratch.path(folder)).unwrap();
        for name in ["a.png", "b.png"] {
            let image = image::GrayImage::from_fn(8, 8, |x, _| [level + x as u8].into());
            image.save(scratch.path(folder).join(name)).unwrap();
        }
    }
    scratch.run(&format!("train in --out run {TOY} --steps 5"));
    let (before, inpaint) = (scratch.bytes("album/a.png"), "inpaint in --model run --mask block:3 --out");
    for line in
        [&format!("{inpaint} album"), "sample --model run --out album/a.png", "sample --model run --out in/b.png"]
    {
        scratch.refuse(line, 1, "did not write");
    }
    assert!(scratch.bytes("album/a.png") == before);
    for line in [&format!("{inpaint} mended"), "sample --model run --out grid.png"].repeat(2) {
        scratch.run(line);
    }
}

#[test]
fn links_pipes_and_standard_streams_are_read_and_written_through() {
    let scratch = Scratch::with_toys();
    scratch.run(&format!("impute table.csv --out filled.csv --save run {BRIEF}"));
    scratch.run("impute table.csv --model run --out filled.xlsx");
    let filled = scratch.bytes("filled.csv");
    symlink("target.csv", scratch.path("link.csv")).unwrap();
    let lines = [
        "evia impute table.csv --model run --out link.csv && cat target.csv",
        "mkfifo fifo && (evia impute table.csv --model run --out fifo & cat fifo)",
        "evia impute table.csv --model run --out /dev/stdout",
        "cat table.csv | evia impute - --model run --out -",
        "gzip <table.csv | evia impute - --model run --out -",
    ];
    for line in lines {
        assert!(shell(&scratch, line) == (0, filled.clone()), "{line}");
    }
    assert!(scratch.path("link.csv").is_symlink() && !scratch.path("-").exists());
    assert!(scratch.path("fifo").metadata().unwrap().file_type().is_fifo());
    let counted =
        ["evia info - --json <filled.xlsx", "cat filled.xlsx | evia info - --json"].map(|it| shell(&scratch, it));
    assert!(counted.iter().all(|(_, json)| String::from_utf8_lossy(json).contains("\"rows\":70")));
    let (_, predictions) = shell(&scratch, "cat table.csv | evia regress - --target a --steps 5 --out -");
    assert_eq!(String::from_utf8(predictions).unwrap().lines().count(), 71);
    scratch.refuse("impute table.csv --model run --out - --json", 1, "two results");
    for line in ["evia info table.csv --json", "evia impute table.csv --model run --out -"] {
        assert_eq!(shell(&scratch, &format!("{line} >/dev/full")).0, 1);
    }
}

#[test]
fn a_folder_that_takes_no_file_is_found_before_training() {
    let scratch = Scratch::with_toys();
    // Not even root can make a file there.
    let done = scratch.spawn("impute table.csv --out /sys/filled.csv").wait_with_output().unwrap();
    let said = String::from_utf8(done.stderr).unwrap();
    assert!(said.contains("cannot write in /sys") && !said.contains("steps"), "{said}");
}

#[test]
fn a_forced_run_that_diverges_leaves_the_old_one() {
    let scratch = Scratch::with_toys();
    scratch.run(&format!("train images.npy --out run {TOY} --steps 10"));
    let files = || {
        let paths = fs::read_dir(scratch.path("run")).unwrap().map(|entry| entry.unwrap().path());
        std::collections::BTreeMap::from_iter(paths.map(|path| (path.clone(), fs::read(path).unwrap())))
    };
    let before = files();
    let wild = "--steps 200 --set learning_rate=1e12 --set gradient_clip=0 --set checkpoint_every=1";
    scratch.refuse(&format!("train images.npy --out run --force {TOY} {wild}"), 1, "diverged");
    assert!(files() == before);
    scratch.run(&format!("train images.npy --out run --force {TOY} --steps 11"));
    assert!(files().len() == before.len() && files() != before);
}

#[test]
fn gzipped_text_past_the_limit_is_refused_in_little_memory() {
    let scratch = Scratch::new();
    let pack = "yes 1,2 | head -c 16000000 | gzip >part; for _ in $(seq 135); do cat part; done >big.csv.gz";
    assert_eq!(shell(&scratch, pack).0, 0);
    scratch.refuse("prlimit --data=300000000 -- info big.csv.gz --threads 1", 1, "limit of 2 GB");
}
