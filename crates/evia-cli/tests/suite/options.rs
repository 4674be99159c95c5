//! The options that the manual and the library's messages name, against those that exist.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::*;

fn repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn the_manual_lists_exactly_the_settings_of_a_run() {
    let manual = std::fs::read_to_string(repository("docs/settings.md")).unwrap();
    let cells = manual.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    let mut listed = BTreeSet::from_iter(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    // This one is described with inverse problems.
    listed.insert("relaxation");

    let scratch = Scratch::with_toys();
    scratch.run("train table.csv --out run --steps 1 --set hidden=4");
    let written = String::from_utf8(scratch.bytes("run/config.toml")).unwrap();
    assert_eq!(listed, written.lines().map(|line| line.split_once(" = ").unwrap().0).collect());
}

#[test]
fn the_library_names_no_flag_and_only_options_that_the_command_has() {
    let scratch = Scratch::new();
    let help = ["", "inpaint", "regress", "solve", "train"]
        .map(|command| scratch.run(&format!("{command} --help")).0)
        .concat();
    for name in evia::OPTIONS.split(' ') {
        let flag = evia_cli::flag(name, "");
        let words = flag.trim_matches('`').split(' ').filter(|word| word.starts_with(|it: char| !it.is_uppercase()));
        assert!(words.clone().all(|word| help.contains(&format!(" {word} "))), "{flag}");
    }

    let crates = ["evia", "evia-core", "evia-data", "evia-latent", "evia-stats"];
    let files = crates.into_iter().flat_map(|name| walkdir::WalkDir::new(repository(&format!("crates/{name}/src"))));
    for file in files.map(Result::unwrap).filter(|file| file.path().extension().is_some_and(|it| it == "rs")) {
        let source = std::fs::read_to_string(file.path()).unwrap();
        for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
            let has_flag = line.split("--").skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
            let is_unknown = evia::reword(line, |_, _| String::new()).contains('⟨') && file.file_name() != "remedy.rs";
            assert!(!has_flag && !is_unknown && !line.contains("`evia "), "{}: {line}", file.path().display());
        }
    }
}

#[test]
fn a_users_own_angle_brackets_stay_as_they_are() {
    assert_eq!(evia::reword("`⟨x⟩` ⟨ is odd. Add ⟨na -9⟩", evia_cli::flag), "`⟨x⟩` ⟨ is odd. Add --na=-9");
}
