//! Filling tables, against data whose conditional distributions are known.

use crate::support::*;

/// A survey in which every fifth cell of the last four columns is a gap.
fn survey(rows: usize) -> String {
    let line = |(row, z): (usize, &Vec<f64>)| {
        let cells = [
            format!("{:.2}", (z[0] + 0.2 * z[1]).exp()),
            format!("{}", (3.0 + z[0] + 0.3 * z[2]).round().max(0.0)),
            (if z[0] > 0.5 {
                "\"high, very\""
            } else if z[0] > -0.5 {
                "middle"
            } else {
                "low"
            })
            .to_owned(),
            format!("{}", u8::from(z[0] > 0.0)),
        ];
        let cells =
            cells.into_iter().enumerate().map(|(at, cell)| if (row + at) % 5 == 0 { "NA".into() } else { cell });
        format!("p{row},{:.3},{}\n", z[0], cells.collect::<Vec<String>>().join(","))
    };
    "id,x,income,visits,band,owner\n".to_owned() + &normals(0, rows, 3).iter().enumerate().map(line).collect::<String>()
}

#[test]
fn fills_and_draws_match_a_gaussian_conditional() {
    // Given x, y is normal about 10 + 2x with a deviation of 1. Its gaps are likelier where x is high.
    let (scratch, rows) = (Scratch::new(), normals(1, 1500, 3));
    let cells =
        rows.iter().flat_map(|z| [z[0], if z[2] + 0.5 * z[0] > 0.5 { f64::NAN } else { 10.0 + 2.0 * z[0] + z[1] }]);
    scratch.save("data.npy", &[1500, 2], cells.collect::<Vec<_>>());
    let report = scratch.json(&format!("impute data.npy --out filled.npy --draws 24 --draws-out draws.npy {QUICK}"));
    let [given, filled, draws] = ["data.npy", "filled.npy", "draws.npy"].map(|name| scratch.load(name).1);
    assert!(given.iter().zip(&filled).all(|(given, filled)| given == filled || given.is_nan()));

    let gaps = || (0..1500).filter(|row| given[2 * row + 1].is_nan());
    let expected: Vec<f64> = gaps().map(|row| 10.0 + 2.0 * rows[row][0]).collect();
    assert!(squared_error(&gaps().map(|row| filled[2 * row + 1]).collect::<Vec<_>>(), &expected) < 0.06);
    let drawn: Vec<f64> = draws.chunks(4 * 1500).flat_map(|table| gaps().map(|row| table[4 * row + 3])).collect();
    assert!((0.85..1.25).contains(&squared_error(&drawn, &expected.repeat(24))));
    assert_eq!(draws[draws.len() - 4..][..3], [24.0, 1500.0, rows[1499][0]]);

    let [check] = &report["self_check"].as_array().unwrap()[..] else { panic!("only y has gaps") };
    let figure = |name: &str| check[name].as_f64().unwrap();
    assert!((0.9..1.12).contains(&figure("error")) && figure("baseline") > 2.0, "{check}");
    assert!((0.86..0.94).contains(&figure("coverage")), "{check}");
}

#[test]
fn a_survey_is_filled_with_valid_values_and_its_model_serves_new_rows() {
    let scratch = Scratch::new();
    scratch.write("survey.csv", survey(400));
    let (_, said) =
        scratch.run(&format!("impute survey.csv --out filled.csv --save run --draws 3 --draws-out draws.csv {QUICK}"));
    assert!(said.contains("identifier") && said.contains("90% held"), "{said}");
    let (given, filled, draws) = (scratch.rows("survey.csv"), scratch.rows("filled.csv"), scratch.rows("draws.csv"));
    assert_eq!(
        (draws.len(), &draws[0][..3], &draws[1200][..3]),
        (1201, &[".imp", ".id", "id"].map(String::from)[..], &["3", "400", "p399"].map(String::from)[..])
    );
    for (given, row) in
        given[1..].iter().cycle().zip(filled[1..].iter().map(|it| &it[..]).chain(draws[1..].iter().map(|it| &it[2..])))
    {
        assert!(given.iter().zip(row).all(|(given, cell)| given == cell || given == "NA"));
        assert!(row[2].parse::<f64>().unwrap() > 0.0 && row[3].parse::<u8>().is_ok(), "{row:?}");
        assert!(["high, very", "middle", "low"].contains(&&*row[4]) && ["0", "1"].contains(&&*row[5]), "{row:?}");
    }
    let wrong = filled[1..].iter().filter(|row| row[1].starts_with('-') != (row[5] == "0")).count();
    assert!(wrong <= 8, "{wrong} of 80 owners are wrong");
    assert_eq!(scratch.rows("run/selfcheck.csv").len(), 5);
    assert!(!String::from_utf8_lossy(&scratch.bytes("run/model.safetensors")).contains("p399"));

    // One row, with its columns in another order and case and one more among them, gets the same fill.
    let row = &given[6];
    scratch.write(
        "new.csv",
        format!("Owner;band;extra;visits;income;X\n{};{};;{};NA;{}\n", row[5], row[4], row[3], row[1]),
    );
    let (_, said) = scratch.run("impute new.csv --model run --out new-filled.csv");
    assert!(said.contains("not filled") && said.contains("extra"), "{said}");
    let fill: f64 = scratch.rows("new-filled.csv")[1][0].split(';').nth(4).unwrap().parse().unwrap();
    assert_eq!(fill, filled[6][2].parse::<f64>().unwrap());

    scratch.write("new.csv", "x,income,band,owner\n1.5,,unheard of,1\n");
    let (_, said) = scratch.run("impute new.csv --model run --out new-filled.csv");
    assert!(said.contains("`unheard of`") && said.contains("`visits`"), "{said}");
    let new = &scratch.rows("new-filled.csv")[1];
    assert!(new[2] == "unheard of" && (2.5..7.0).contains(&new[1].parse::<f64>().unwrap()), "{new:?}");

    scratch.run("sample --model run -n 500 --out drawn.csv");
    let drawn = scratch.rows("drawn.csv");
    assert_eq!(drawn[0], given[0][1..]);
    assert!(drawn[1..].iter().filter(|row| row[0].starts_with('-') == (row[4] == "0")).count() > 400);
    scratch.run("reconstruct survey.csv --model run --out rebuilt.xlsx");
    assert_eq!(scratch.json("encode rebuilt.xlsx --model run --out z.npy")["shape"][0], 400);
}

#[test]
fn a_table_resumes_to_the_same_bytes_on_any_threads() {
    let scratch = Scratch::new();
    scratch.write("survey.csv", survey(60));
    let train = |out: &str| format!("train survey.csv --out {out} --na 3 --set checkpoint_every=33 {QUICK}");
    scratch.run(&format!("{} --threads 1", train("whole")));
    let mut child = scratch.spawn(&train("broken"));
    while !scratch.path("broken/model.safetensors").exists() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    scratch.run("train --out broken --resume --threads 3");
    for file in ["model.safetensors", "checkpoint.safetensors", "metrics.csv", "selfcheck.csv"] {
        assert!(scratch.bytes(&format!("whole/{file}")) == scratch.bytes(&format!("broken/{file}")), "{file}");
    }
    let draw = |threads: usize| {
        scratch
            .run(&format!("impute survey.csv --model whole -o a.csv --draws 2 --draws-out b.csv --threads {threads}"));
        [scratch.bytes("a.csv"), scratch.bytes("b.csv")]
    };
    assert!(draw(1) == draw(2));
}

#[test]
fn noise_stops_training_early_and_is_not_learned() {
    let (scratch, rows) = (Scratch::new(), normals(2, 80, 6));
    let cells = rows.concat().into_iter().enumerate().map(|(at, value)| if at % 5 == 0 { f64::NAN } else { value });
    scratch.save("noise.npy", &[80, 6], cells.collect::<Vec<_>>());
    assert!(scratch.json("impute noise.npy --out filled.npy --steps 20000")["step"].as_u64().unwrap() < 1500);
    let fills: Vec<f64> = scratch.load("filled.npy").1.into_iter().step_by(5).collect();
    assert!(squared_error(&fills, &vec![0.0; fills.len()]) < 0.15);
}

#[test]
fn constant_wild_and_offset_columns_do_not_flatten_the_others() {
    let (scratch, rows) = (Scratch::new(), normals(3, 400, 2));
    let truth: Vec<f64> = rows.iter().flat_map(|z| [7.0, z[0], 1e9 + 1e-3 * z[0], z[0] + 0.1 * z[1]]).collect();
    let mut cells: Vec<f64> =
        truth.iter().enumerate().map(|(at, &it)| if at % 7 == 0 { f64::NAN } else { it }).collect();
    cells[5] = 1e12;
    scratch.save("data.npy", &[400, 4], cells);
    scratch.run(&format!("impute data.npy --out filled.npy {QUICK}"));
    let filled = scratch.load("filled.npy").1;
    for (column, allowed) in [0.0, 0.05, 0.05e-6, 0.06].into_iter().enumerate() {
        let gaps =
            |all: &[f64]| (0..1600).step_by(7).filter(|at| at % 4 == column).map(|at| all[at]).collect::<Vec<_>>();
        assert!(squared_error(&gaps(&filled), &gaps(&truth)) <= allowed, "column {column}");
    }
}

#[test]
fn the_self_check_says_when_the_order_of_the_rows_knows_more() {
    let scratch = Scratch::new();
    let line = |(row, z): (usize, &Vec<f64>)| match row % 40 {
        10..13 => format!("{:.3},\n", z[0]),
        _ => format!("{:.3},{:.3}\n", z[0], (row as f64 / 30.0).sin()),
    };
    scratch.write(
        "series.csv",
        "noise,wave\n".to_owned() + &normals(4, 400, 1).iter().enumerate().map(line).collect::<String>(),
    );
    let (_, said) = scratch.run(&format!("impute series.csv --out filled.csv {QUICK}"));
    assert!(said.contains("Interpolating along the rows fills `wave` better"), "{said}");
}

#[test]
fn tiny_and_complete_tables_work_and_inputs_are_protected() {
    let scratch = Scratch::new();
    for text in ["a,b\n1.5,\n2.5,x\n3,x\n", "a,b\n1.5,NA\nNA,2\n", "a\n1.5\nNA\n"] {
        scratch.write("tiny.csv", text);
        scratch.run(&format!("impute tiny.csv --out filled.csv {QUICK}"));
        assert!(scratch.rows("filled.csv").concat().iter().all(|cell| !cell.is_empty() && cell != "NA"), "{text}");
    }
    scratch.write("whole.csv", "a,b\n1.5,2\n2.5,3\n");
    assert!(scratch.run("impute whole.csv --out same.csv").1.contains("--na"));
    assert_eq!(scratch.bytes("same.csv"), scratch.bytes("whole.csv"));

    scratch.write("survey.csv", survey(40));
    scratch.refuse("impute survey.csv --out survey.csv", 1, "--force");
    scratch.refuse("impute survey.csv --out a.csv --draws 2 --draws-out ./a.csv", 1, "two results");
    scratch.refuse("impute survey.csv --out a.csv --draws 2", 2, "--draws-out");
    scratch.refuse("impute survey.csv --out a.npy", 1, "`band`");
    scratch.refuse("impute survey.csv --out a.csv --kind x=colour", 2, "category");
    scratch.refuse("impute survey.csv --out a.csv --set likelihood=bernoulli", 2, "kinds");
    scratch.refuse("train survey.csv --out run --ignore x,income,visits,5,6", 1, "no column of numbers");
    assert!(!scratch.path("a.csv").exists());
}

#[test]
fn draws_are_refused_where_only_a_code_marks_the_gaps() {
    let scratch = Scratch::new();
    let line = |row: usize| format!("{},{}.5\n", if row % 9 == 4 { -200 } else { 20 + row as i32 % 17 }, row % 23);
    scratch.write("coded.csv", "heat,wind\n".to_owned() + &String::from_iter((0..60).map(line)));
    scratch.refuse("impute coded.csv --out out.csv --draws 2 --draws-out draws.csv", 1, "--na=-200");
    assert!(!scratch.path("out.csv").exists());
}
