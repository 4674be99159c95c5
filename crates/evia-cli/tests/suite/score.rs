//! Scores against data whose density is known.

use std::f64::consts::TAU;

use crate::support::*;

/// The log density of a row of [`linear_gaussian`], whose pairs of cells are independent of each other.
fn truth(row: &[f64]) -> f64 {
    let log_normal = |value: f64, variance: f64| -0.5 * (value * value / variance + (TAU * variance).ln());
    let pair = |first: f64, second: f64, unit: f64| match (first.is_nan(), second.is_nan()) {
        (true, true) => 0.0,
        (false, true) => log_normal(first, 1.25),
        (true, false) => log_normal(second, 1.25) - unit.ln(),
        (false, false) => log_normal(first, 1.25) + log_normal(second - 0.8 * first, 0.45) - unit.ln(),
    };
    pair(row[0], row[1] / 100.0, 100.0) + pair(row[2], (7.0 - row[3]) / 0.1, 0.1)
}

/// Kolmogorov's distance from the uniform distribution.
fn distance_from_uniform(mut values: Vec<f64>) -> f64 {
    // The greatest of some distances would pass over a NaN.
    assert!(!values.is_empty() && values.iter().all(|value| (0.0..=1.0).contains(value)));
    values.sort_by(f64::total_cmp);
    (1..).zip(&values).map(|(rank, value)| (f64::from(rank) / values.len() as f64 - value).abs()).fold(0.0, f64::max)
}

#[test]
fn new_rows_get_their_true_evidence_and_uniform_p_values_with_gaps_or_without() {
    let scratch = Scratch::new();
    scratch.save("old.npy", &[5000, 4], linear_gaussian(0, 5000, 0.0));
    scratch.run(&format!("train old.npy --out run {QUICK}"));
    for share in [0.0, 0.4] {
        let rows = linear_gaussian(1, 1000, share);
        scratch.save("new.npy", &[1000, 4], rows.clone());
        assert!(
            scratch.run("score new.npy --model run --out all.csv").1.contains("smallest possible p-value is 5.00e-4")
        );
        let [found, counts, p, q] =
            ["log_evidence", "n_observed", "p_value", "q_value"].map(|it| scratch.column("all.csv", it));
        let errors = || found.iter().zip(rows.chunks(4)).map(|(found, row)| found - truth(row));
        assert!(mean(errors()).abs() < 0.05 && mean(errors().map(f64::abs)) < 0.2, "{}", mean(errors()));
        for cells in [Some(3.0..5.0), (share > 0.0).then_some(1.0..3.0)].into_iter().flatten() {
            let own: Vec<f64> =
                p.iter().zip(&counts).filter(|(_, count)| cells.contains(*count)).map(|it| *it.0).collect();
            // The 0.1% point for two samples.
            let allowed = 1.95 * (1.0 / own.len() as f64 + 1.0 / 2000.0).sqrt();
            assert!(distance_from_uniform(own) < allowed, "{cells:?} cells at {share}");
        }
        assert!(q.iter().zip(&p).all(|(q, p)| q >= p && *q > 0.1));

        scratch.save("few.npy", &[7, 4], rows[40..68].to_vec());
        scratch.run("score few.npy --model run --out few.csv --threads 1");
        assert!(squared_error(&scratch.column("few.csv", "log_evidence"), &found[10..17]) < 1e-8);
        assert_eq!(scratch.column("few.csv", "p_value"), p[10..17]);
    }
    let own = scratch.run("score old.npy --model run --out own.csv --set evidence_draws=16 --set annealing_steps=0");
    assert!(own.1.contains("never saw it"));
}

fn people(change: impl Fn(usize, &mut [String; 5])) -> String {
    let line = |(row, z): (usize, &Vec<f64>)| {
        let (height, weight) = (170.0 + 10.0 * z[0], 70.0 + 12.0 * z[0] + 2.0 * z[1]);
        let team = if z[2] > 0.0 { "red" } else { "blue" };
        let mut cells = [
            format!("=p{row}"),
            format!("{height:.1}"),
            format!("{weight:.1}"),
            team.into(),
            (1 + row % 3).to_string(),
        ];
        change(row, &mut cells);
        cells.join(",") + "\n"
    };
    "id,height,weight,team,floor\n".to_owned() + &normals(0, 300, 3).iter().enumerate().map(line).collect::<String>()
}

#[test]
fn a_files_own_odd_rows_come_first_with_their_cause() {
    let scratch = Scratch::new();
    let planted = people(|row, cells| match row {
        10 => (cells[1], cells[2]) = ("175.0".into(), "760.0".into()),
        // Each value is ordinary, but not the two together.
        20 => (cells[1], cells[2]) = ("185.0".into(), "52.0".into()),
        30 => cells[4] = "30".into(),
        40 => cells[1..].fill(String::new()),
        50 => cells[1] = "1e12".into(),
        _ => {}
    });
    scratch.write("people.csv", planted);
    scratch.run(&format!("score people.csv --out scores.csv --save run {QUICK}"));
    let (rows, p) = (scratch.rows("scores.csv"), scratch.column("scores.csv", "p_value"));
    assert_eq!(
        rows[0].join(","),
        "row,id,log_evidence,stderr,upper,ess,n_observed,p_value,q_value,top_column,observed,expected"
    );
    scratch.run("score people.csv --model run --out again.csv");
    assert!(scratch.bytes("again.csv") == scratch.bytes("scores.csv"), "a saved model knows its training data");
    // One ordinary row may be as odd by chance.
    let (planted, evidence) = ([10, 20, 30, 50], scratch.column("scores.csv", "log_evidence"));
    assert!(planted.iter().all(|&row| p[row] < 5.5 / 299.0) && p.iter().filter(|&&it| it < 5.5 / 299.0).count() <= 5);
    let highest = planted.map(|row| evidence[row]).into_iter().fold(f64::MIN, f64::max);
    assert!(evidence.iter().filter(|&&it| it <= highest).count() <= 5 && highest < -15.0, "{highest}");
    assert_eq!(
        [&rows[11][..2], &rows[11][9..11], &rows[31][9..11]].concat(),
        ["11", "'=p10", "weight", "760", "floor", "30"]
    );
    assert!((scratch.column("scores.csv", "expected")[10] - 76.0).abs() < 4.0);
    assert_eq!([2, 6, 7, 9].map(|column| &rows[41][column]), ["0", "0", "1", ""]);

    scratch.write("new.csv", "team,weight,height,floor\nred,70,170,2\ngreen,70,170,2\n");
    scratch.run("score new.csv --model run --out new.csv --force");
    let (rows, found) = (scratch.rows("new.csv"), scratch.column("new.csv", "log_evidence"));
    assert!(found[1] < found[0] - 4.0 && rows[2][8..10] == ["team", "green"], "{rows:?}");
    scratch.refuse("score people.csv --out no.csv --set refits=1", 2, "`refits`");
}

#[test]
fn images_are_scored_unless_their_likelihood_is_no_density() {
    let scratch = Scratch::with_clothes();
    let mut pixels = scratch.load("clothes.npy").1[..60 * 784].to_vec();
    pixels[5 * 784..6 * 784].iter_mut().for_each(|pixel| *pixel = 255.0 - *pixel);
    scratch.save("some.npy", &[60, 28, 28], pixels.iter().map(|&it| it as u8).collect::<Vec<_>>());
    scratch.run(&format!("score some.npy --out scores.csv --steps 150 --method vae {TINY}"));
    assert!(scratch.column("scores.csv", "p_value")[5] < 0.02);
    assert!(scratch.rows("scores.csv")[6][8].starts_with("y="));
    for likelihood in ["hybrid", "bernoulli"] {
        let train = format!("--steps 2 --set likelihood={likelihood} {TINY}");
        scratch.refuse(&format!("score some.npy --out no.csv {train}"), 1, "not a density");
        scratch.run(&format!("train some.npy --out {likelihood} {train}"));
        scratch.refuse(&format!("score some.npy --model {likelihood} --out no.csv"), 1, "not a density");
    }
}

#[test]
fn a_gaussian_density_of_images_is_in_their_own_units() {
    let scratch = Scratch::new();
    let values: Vec<f64> = normals(0, 1200, 4).concat().into_iter().map(|it| 50.0 * it).collect();
    scratch.save("old.npy", &[1000, 2, 2], values[..4000].to_vec());
    scratch.save("new.npy", &[200, 2, 2], values[4000..].to_vec());
    scratch.run(&format!("train old.npy --out run --method iwae {QUICK}"));
    let found = scratch.json("score new.npy --model run --out scores.tsv")["mean_log_evidence"].as_f64().unwrap();
    let truth = 4.0 * mean(values[4000..].iter().map(|it| -0.5 * (it * it / 2500.0 + (TAU * 2500.0).ln())));
    assert!((found - truth).abs() < 0.1, "{found}, not {truth}");
}
