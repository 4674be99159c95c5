//! What bears on a result reaches the terminal, and `--report` gives the rest.

use crate::support::*;

const BRIEF: &str = "--steps 30 --set hidden=8";

#[test]
fn quiet_hides_no_warning_and_a_sound_job_has_none() {
    let scratch = Scratch::with_toys();
    let table = String::from_utf8(scratch.bytes("table.csv")).unwrap();
    scratch.write("coded.csv", table + &"-999,low,1,1,7\n".repeat(3));
    assert!(
        scratch.run(&format!("impute coded.csv --out out.csv --quiet {BRIEF}")).1.contains("-999 looks like a code")
    );
    let stuck = "--set step_size=50 --set burn_in=0";
    assert!(scratch.run(&format!("score table.csv --out out.csv --quiet {BRIEF} {stuck}")).1.contains("are stuck"));
    assert_eq!(scratch.run(&format!("impute table.csv --out out.csv --save run --quiet {QUICK}")).1, "");
    // Its imputations run no chains, unlike those of the next one.
    assert_eq!(scratch.run(&format!("impute table.csv --model run --out out.csv --quiet {stuck}")).1, "");
    scratch.run(&format!("train table.csv --out run --force --set residual=independent {BRIEF}"));
    assert!(
        scratch.run(&format!("impute table.csv --model run --out out.csv --quiet {stuck}")).1.contains("are stuck")
    );

    scratch.save("old.npy", &[200, 4], linear_gaussian(0, 200, 0.0));
    let shifted =
        linear_gaussian(1, 200, 0.0).into_iter().enumerate().map(|(at, it)| if at % 4 == 0 { it + 2.0 } else { it });
    scratch.save("new.npy", &[200, 4], Vec::from_iter(shifted));
    let line = "regress old.npy --target 1 --steps 500 --out y.csv --quiet --report y.html --predict";
    assert!(scratch.run(&format!("{line} new.npy")).1.contains("intervals hold only"));
    assert!(String::from_utf8(scratch.bytes("y.html")).unwrap().contains("intervals hold only"));
    assert_eq!(scratch.run(&format!("{line} old.npy")).1, "");
}

#[test]
fn a_report_needs_no_run_folder_and_changes_no_result() {
    let scratch = Scratch::with_toys();
    for job in ["impute", "score"] {
        scratch.run(&format!("{job} table.csv --out plain.csv --save {job} {BRIEF}"));
        for model in [BRIEF, &format!("--model {job}")] {
            scratch.run(&format!("{job} table.csv --out out.csv --report {job}.html {model}"));
            assert!(scratch.bytes("out.csv") == scratch.bytes("plain.csv"));
            assert!(
                scratch.bytes(&format!("{job}.html")) == scratch.bytes(&format!("{job}/report.html")),
                "{job} {model}"
            );
        }
    }
}

#[test]
fn gaps_in_a_column_of_too_many_categories_get_one_true_message() {
    let scratch = Scratch::new();
    let line =
        |row: usize| format!("{},{}.5\n", if row < 7 { String::new() } else { format!("w{}", row % 280) }, row % 13);
    scratch.write("many.csv", "ward,x\n".to_owned() + &String::from_iter((0..900).map(line)));
    let said = scratch.run("impute many.csv --out out.csv --quiet").1;
    assert_eq!(said, "not filled: 7 in \"ward\" (past the limit of 256 categories)\n");
}
