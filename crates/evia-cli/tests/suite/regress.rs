//! Regression on a table whose true function and noise are known.

use crate::support::*;

/// A table of houses, and each one's expected price. The noise has a deviation of 20.
fn houses(seed: u64, rows: usize) -> (Vec<[String; 5]>, Vec<f64>) {
    let house = |(row, z): (usize, Vec<f64>)| {
        let (town, premium) = [("Ayr", 0.0), ("Bath", 150.0), ("Cork", -60.0)][row % 3];
        // An age that is not on record says something too.
        let (age, wear) =
            if row % 7 == 0 { ("NA".into(), 90.0) } else { (format!("{:.2}", 30.0 + 8.0 * z[1]), 50.0 * z[1].abs()) };
        let price = 1e6 + 100.0 * z[0] + premium - wear;
        (
            [
                format!("h{row}"),
                format!("{:.2}", 90.0 + 20.0 * z[0]),
                town.into(),
                age,
                format!("{:.1}", price + 20.0 * z[2]),
            ],
            price,
        )
    };
    normals(seed, rows, 3).into_iter().enumerate().map(house).unzip()
}

fn csv(rows: &[[String; 5]], columns: &[usize]) -> String {
    let header = ["id", "area", "town", "age", "price"].map(String::from);
    [&header]
        .into_iter()
        .chain(rows)
        .map(|row| columns.iter().map(|&it| row[it].as_str()).collect::<Vec<_>>().join(",") + "\n")
        .collect()
}

#[test]
fn every_bound_predicts_the_truth_with_honest_intervals() {
    let (scratch, (mut old, _), (new, truth)) = (Scratch::new(), houses(0, 800), houses(1, 1000));
    old[3][4].clear();
    scratch.write("old.csv", csv(&old, &[0, 1, 2, 3, 4]));
    scratch.write("new.csv", csv(&new, &[4, 3, 2, 1]));
    for method in ["vae", "iwae", "renyi", "glbo"] {
        let found =
            scratch.json(&format!("regress old.csv --target price --predict new.csv --out p.csv --method {method}"));
        assert_eq!(scratch.rows("p.csv")[0], ["mean", "sd", "q05", "q95", "log_density"]);
        let error = squared_error(&scratch.column("p.csv", "mean"), &truth).sqrt();
        let [coverage, density] = ["coverage", "log_density"].map(|it| found["accuracy"][it].as_f64().unwrap());
        // The truth's own log density is -4.41 on average.
        assert!(
            error < 9.0 && (0.86..0.95).contains(&coverage) && (-4.55..-4.35).contains(&density),
            "{method}: {error}, {found}"
        );
    }
}

#[test]
fn a_saved_regression_predicts_the_same_and_widens_for_what_it_cannot_know() {
    let (scratch, (old, _)) = (Scratch::new(), houses(0, 400));
    scratch.write("old.csv", csv(&old, &[0, 1, 2, 3, 4]));
    scratch.write("new.csv", "town,area,age\nAyr,90,30\nAyr,,30\nDerry,90,30\nAyr,90,30\n");
    scratch.run("regress old.csv --target Price --predict new.csv --out first.csv --save run --threads 2");
    scratch.run("regress new.csv --model run/model.safetensors --out second.csv --threads 1");
    let (rows, sd) = (scratch.rows("second.csv"), scratch.column("second.csv", "sd"));
    assert!(rows == scratch.rows("first.csv") && rows[0].len() == 4 && rows[1] == rows[4]);
    assert!(sd[0] < 30.0 && (80.0..125.0).contains(&sd[1]) && (65.0..125.0).contains(&sd[2]), "{sd:?}");
    scratch
        .run("regress old.csv --target price --predict new.csv --out third.csv --config run/config.toml --threads 1");
    assert_eq!(rows, scratch.rows("third.csv"));
    assert!(scratch.run("info --model run").0.contains("A regression of \"price\""));

    scratch.refuse("regress old.csv --target town --out p.csv", 1, "evia impute");
    scratch.refuse("regress old.csv --target cost --out p.csv", 1, "no column `cost`");
    scratch.refuse("regress old.csv --target price --out p.csv --method avb", 2, "iwae");
    scratch.refuse("regress old.csv --target price --out p.csv --set latent=3", 2, "no `latent`");
    scratch.refuse("regress old.csv --target price --predict new.csv --out new.csv", 1, "--force");
    scratch.refuse("regress new.csv --model run --target area --out p.csv", 2, "predicts `price`");
    scratch.refuse("sample --model run -n 1 --out p.csv", 1, "an evia regression");
}

#[test]
fn a_file_without_names_that_is_a_column_short_lacks_the_target() {
    let (scratch, rows) = (Scratch::new(), normals(0, 200, 2));
    let line =
        |(row, z): (usize, &Vec<f64>)| format!("{},{:.3},{:.3}\n", 5000 + 7 * row, z[0], 3.0 * z[0] + 0.1 * z[1]);
    scratch.write("old.csv", rows.iter().enumerate().map(line).collect::<String>());
    scratch.write("new.csv", "9001,1.0\n9002,-0.5\n");
    scratch.run("regress old.csv --target 3 --predict new.csv --out p.csv");
    assert!(squared_error(&scratch.column("p.csv", "mean"), &[3.0, -1.5]) < 0.02);
}

#[test]
fn an_array_may_leave_out_its_target_and_noise_is_not_learned() {
    let (scratch, rows) = (Scratch::new(), normals(0, 560, 9));
    scratch.save("old.npy", &[60, 9], rows[..60].concat());
    scratch.save("new.npy", &[500, 8], rows[60..].iter().flat_map(|row| &row[1..]).copied().collect::<Vec<_>>());
    scratch.run("regress old.npy --target 1 --predict new.npy --out p.npy");
    let (shape, found) = scratch.load("p.npy");
    let held = found.chunks(4).zip(&rows[60..]).map(|(it, row)| f64::from((it[2]..it[3]).contains(&row[0])));
    assert!(shape == [500, 4] && mean(found.chunks(4).map(|it| it[0] * it[0])) < 0.15 && mean(held) > 0.82);
}
