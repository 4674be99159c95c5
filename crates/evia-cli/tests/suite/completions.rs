use crate::support::*;

#[test]
fn bash_completes_commands_and_flags() {
    let scratch = Scratch::new();
    scratch.write("evia.bash", scratch.run("completions bash").0);
    let script =
        r#"source evia.bash; COMP_WORDS=(evia "$@"); COMP_CWORD=$#; _evia evia "${!#}" ""; echo "${COMPREPLY[@]}""#;
    for (words, expected) in [(&["rep"][..], "report reproduce\n"), (&["impute", "--draws-"], "--draws-out\n")] {
        let mut bash = std::process::Command::new("bash");
        let output = bash.args(["-c", script, "bash"]).args(words).current_dir(scratch.path("")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    }
}
