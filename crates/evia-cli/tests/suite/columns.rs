//! New rows whose columns are not those of training, under every command that takes a model.

use crate::support::*;

/// Writes these columns of `table.csv`, with each cell changed by `change`, which is given its line too.
fn rewrite(scratch: &Scratch, name: &str, order: &[usize], change: impl Fn(usize, &str) -> String) {
    let line = |(at, row): (usize, &Vec<String>)| {
        Vec::from_iter(order.iter().map(|&column| change(at, &row[column]))).join(",") + "\n"
    };
    scratch.write(name, String::from_iter(scratch.rows("table.csv").iter().enumerate().map(line)));
}

fn trained() -> Scratch {
    let scratch = Scratch::with_toys();
    for (run, method) in [("run", "evia"), ("other", "vae")] {
        scratch.run(&format!("train table.csv --out {run} --method {method} --set hidden=8 --steps 60"));
    }
    scratch.run("regress table.csv --target a --out out.csv --save regression --steps 60");
    scratch
}

/// What every command makes of a file.
fn results(scratch: &Scratch, file: &str) -> Vec<String> {
    let jobs = [
        ("impute", "run", "b"),
        ("reconstruct", "run", "c"),
        ("score", "run", "p_value"),
        ("regress", "regression", "sd"),
    ];
    let mut found = Vec::from_iter(jobs.map(|(job, run, column)| {
        scratch.run(&format!("{job} {file} --model {run} --out out.csv"));
        format!("{:?}", scratch.column("out.csv", column))
    }));
    scratch.run(&format!("encode {file} --model run --out z.npy"));
    scratch.run(&format!("report --data {file} --model run --out page.html"));
    let page = String::from_utf8(scratch.bytes("page.html")).unwrap().replace(file, "");
    found.extend([
        format!("{:?}", scratch.load("z.npy")),
        page,
        scratch.run(&format!("compare run other --data {file}")).0,
    ]);
    found
}

#[test]
fn their_order_and_case_change_nothing_and_a_new_category_stays() {
    let scratch = trained();
    let shout = |line: usize, cell: &str| if line == 0 { cell.to_uppercase() } else { cell.into() };
    // It is still known for the training data.
    rewrite(&scratch, "turned.csv", &[4, 2, 1, 0, 3], |_, cell| cell.into());
    assert!(results(&scratch, "turned.csv") == results(&scratch, "table.csv"));

    let novel = |line: usize, cell: &str| {
        if line == 3 && ["low", "high"].contains(&cell) { "mid".into() } else { cell.to_owned() }
    };
    rewrite(&scratch, "novel.csv", &[0, 1, 2, 3, 4], novel);
    rewrite(&scratch, "both.csv", &[1, 4, 3, 2, 0], novel);
    let found = results(&scratch, "novel.csv");
    assert!(found == results(&scratch, "both.csv") && !found[..5].concat().contains("NaN"));
    rewrite(&scratch, "loud.csv", &[1, 4, 3, 2, 0], |line, cell| shout(line, &novel(line, cell)));
    scratch.run("impute loud.csv --model run --out out.csv");
    assert_eq!(
        (&*scratch.rows("out.csv")[3][0], format!("{:?}", scratch.column("out.csv", "B"))),
        ("mid", found[0].clone())
    );
}

#[test]
fn a_renamed_column_is_not_taken_for_an_absent_one() {
    let scratch = trained();
    let rename =
        |from: &'static str, to: &'static str| move |_, cell: &str| if cell == from { to } else { cell }.into();
    rewrite(&scratch, "same-place.csv", &[0, 1, 2, 3, 4], rename("b", "breadth"));
    rewrite(&scratch, "like-name.csv", &[1, 0, 2, 3, 4], rename("side", "side of road"));
    for (file, column) in [("same-place.csv", "`b`"), ("like-name.csv", "`side`")] {
        for job in ["impute", "score", "encode", "reconstruct"] {
            scratch.refuse(&format!("{job} {file} --model run --out out.csv"), 1, column);
        }
        scratch.refuse(&format!("regress {file} --model regression --out out.csv"), 1, column);
        scratch.refuse(&format!("compare run other --data {file}"), 1, column);
    }
    scratch.run("impute same-place.csv --model run --out out.csv --ignore breadth");
    // These values could not be those of `b`.
    scratch.write("other.csv", "a,side,e,c\n0.1,low,1e5,\n0.3,high,2e5,0.2\n");
    assert!(scratch.run("impute other.csv --model run --out out.csv").1.contains("count as unknown"));
}
