//! Fills, draws and samples keep what a table's columns mean: its rules, limits, codes and angles.

use crate::support::*;

const DRAWS: &str = "--out filled.csv --draws 8 --draws-out draws.csv";

/// Writes `data.csv`. A line's cells are made from normal draws, and those at `gapped` are missing in a fifth of them.
fn write(scratch: &Scratch, header: &str, rows: usize, gapped: &[usize], cells: impl Fn(&[f64]) -> String) {
    let line = |z: &Vec<f64>| {
        let own = cells(z);
        let cell = |(at, cell)| if gapped.contains(&at) && z[6 + at] > 0.84 { "NA" } else { cell };
        Vec::from_iter(own.split(',').enumerate().map(cell)).join(",") + "\n"
    };
    scratch.write("data.csv", format!("{header}\n") + &String::from_iter(normals(5, rows, 16).iter().map(line)));
}

/// The rows of the fills, the draws and some samples, with these flags.
fn results(scratch: &Scratch, flags: &str) -> Vec<Vec<String>> {
    scratch.run(&format!("impute data.csv {DRAWS} --save run --force {flags}"));
    scratch.run("sample --model run -n 300 --out sample.csv");
    let rows =
        |(name, first): (&str, usize)| scratch.rows(name).into_iter().skip(1).map(move |row| row[first..].to_vec());
    [("filled.csv", 0), ("draws.csv", 2), ("sample.csv", 0)].into_iter().flat_map(rows).collect()
}

fn number(cell: &str) -> f64 {
    cell.parse().unwrap()
}

/// A column of a result, in the rows where `data.csv` has this `text`.
fn where_given(scratch: &Scratch, result: &str, column: &str, text: &str) -> Vec<f64> {
    let given = scratch.rows("data.csv");
    let place = given[0].iter().position(|name| name == column).unwrap();
    let pairs = scratch.column(result, column).into_iter().zip(given[1..].iter().cycle());
    pairs.filter(|(_, row)| row[place] == text).map(|(value, _)| value).collect()
}

#[test]
fn sums_indicators_and_keys_hold_in_every_result_under_either_residual() {
    let scratch = Scratch::new();
    write(&scratch, "total,a,b,left,middle,right,city,country", 400, &[0, 1, 2, 3, 4, 5, 6, 7], |z| {
        let [a, b] = [z[0], z[1]].map(|z| (20.0 + 4.0 * z).round());
        let [left, right] = [z[2] < -0.4, z[2] > 0.4].map(u8::from);
        let city = (100.0 * z[3].abs()) as usize % 6;
        format!("{},{a},{b},{left},{},{right},town {city},land {}", a + b, 1 - left - right, city / 2)
    });
    for flags in ["", "--set residual=independent --steps 100"] {
        for row in results(&scratch, flags) {
            assert_eq!(number(&row[0]), number(&row[1]) + number(&row[2]), "{row:?}");
            assert_eq!(row[3..6].iter().filter(|cell| *cell == "1").count(), 1, "{row:?}");
            assert_eq!((number(&row[6][5..]) / 2.0).floor(), number(&row[7][5..]), "{row:?}");
        }
    }
    assert!(scratch.run("info run").0.contains("b = total - a\n"));
    assert!(String::from_utf8_lossy(&scratch.bytes("run/report.html")).contains("city determines country"));
}

#[test]
fn dry_days_get_no_rain_and_zeros_keep_their_share() {
    let scratch = Scratch::new();
    write(&scratch, "humidity,wet,rain", 600, &[2], |z| {
        let rain = if z[0] + z[1] > 1.0 { 0.1 + z[2].exp() } else { 0.0 };
        format!("{:.1},{},{rain:.1}", 60.0 + 9.0 * z[0], if rain > 0.0 { "yes" } else { "no" })
    });
    assert!(results(&scratch, "").iter().all(|row| (row[1] == "no") == (number(&row[2]) == 0.0)));
    scratch.run(&format!("impute data.csv {DRAWS} --ignore wet"));
    let zeros = mean(where_given(&scratch, "draws.csv", "rain", "NA").iter().map(|&rain| f64::from(rain == 0.0)));
    assert!((zeros - 0.76).abs() < 0.08, "{zeros}");
}

#[test]
fn a_shared_code_is_never_averaged_with_measurements() {
    let scratch = Scratch::new();
    write(&scratch, "interest,days", 600, &[1], |z| {
        format!("{:.2},{}", z[0], if z[0] + 0.2 * z[1] > 1.0 { (8.0 + 3.0 * z[2]).round().max(0.0) } else { 999.0 })
    });
    for row in results(&scratch, "") {
        assert!(number(&row[1]) < 30.0 || row[1] == "999", "{row:?}");
    }
    let fills = scratch.column("filled.csv", "interest").into_iter().zip(scratch.column("filled.csv", "days"));
    assert!(
        fills
            .filter(|(interest, _)| (interest - 1.0).abs() > 0.6)
            .all(|(interest, days)| (interest < 1.0) == (days == 999.0))
    );
}

#[test]
fn cells_that_do_not_apply_stay_empty_unless_they_are_asked_for() {
    let scratch = Scratch::new();
    write(&scratch, "sex,age,births", 300, &[2], |z| match z[0] > 0.0 {
        true => format!("male,{:.0},NA", 40.0 + 7.0 * z[1]),
        false => format!("female,{:.0},{:.0}", 40.0 + 7.0 * z[1], (1.5 + z[1] + z[2]).abs()),
    });
    assert!(results(&scratch, "").iter().all(|row| (row[0] == "male") == row[2].parse::<u8>().is_err()));
    let (_, said) = scratch.run(&format!("impute data.csv {DRAWS} --model run --quiet"));
    assert_eq!(said.matches("--fill births").count(), 1, "{said}");
    let women = scratch.rows("data.csv").iter().filter(|row| row[0] == "female" && row[2] == "NA").count();
    assert_eq!(scratch.json("impute data.csv --out filled.csv --model run")["filled"], women);
    for flags in ["--model run", ""] {
        scratch.run(&format!("impute data.csv --out filled.csv --fill births {flags}"));
        assert!(scratch.column("filled.csv", "births").iter().all(|births| *births >= 0.0));
    }
}

#[test]
fn values_below_a_limit_are_learned_from_and_filled_below_it() {
    let (scratch, lead) = (Scratch::new(), |z: &[f64]| (z[0] + 0.3 * z[1]).exp());
    let cell = |z: &[f64], low: &str| if lead(z) < 0.6 { low.into() } else { format!("{:.2}", lead(z)) };
    let truth = mean(normals(5, 400, 16).iter().map(|z| lead(z)).filter(|&lead| lead < 0.6));
    for (low, flags) in [("<0.6", "--na <0.6"), ("NA", "--rule missing(lead)<0.6")] {
        write(&scratch, "zinc,lead", 400, &[], |z| format!("{:.2},{}", z[0], cell(z, low)));
        scratch.run(&format!("impute data.csv {DRAWS} {flags}"));
        for result in ["filled.csv", "draws.csv"] {
            let fills = where_given(&scratch, result, "lead", low);
            assert!(
                fills.iter().all(|lead| (0.0..0.6).contains(lead)) && (mean(fills) - truth).abs() < 0.06,
                "{flags}"
            );
        }
    }

    write(&scratch, "zinc,lead", 400, &[1], |z| format!("{:.2},{}", z[0], cell(z, "<0.6")));
    scratch.run("impute data.csv --out filled.csv");
    let rows = scratch.rows("data.csv").into_iter().zip(scratch.rows("filled.csv")).skip(1);
    for (given, filled) in rows.filter(|(given, _)| number(&given[0]) < -1.2) {
        assert!(if given[1] == "NA" { number(&filled[1]) < 0.45 } else { given == filled }, "{filled:?}");
    }
}

#[test]
fn angles_go_round_and_ordered_levels_get_their_median() {
    let scratch = Scratch::new();
    write(&scratch, "x,wind_direction,pain", 400, &[1, 2], |z| {
        // The extremes are the commonest, but the middle is the median.
        let pain = if z[2] < -0.37 {
            "mild"
        } else if z[2] > 0.37 {
            "severe"
        } else {
            "moderate"
        };
        format!("{:.2},{:.0},{pain}", z[0], (20.0 * z[1]).round().rem_euclid(360.0))
    });
    scratch.run(&format!("impute data.csv {DRAWS} --kind pain=ordinal"));
    let offsets = |result| {
        Vec::from_iter(
            where_given(&scratch, result, "wind_direction", "NA").iter().map(|it| (it + 180.0) % 360.0 - 180.0),
        )
    };
    assert!(offsets("filled.csv").iter().all(|offset| offset.abs() < 15.0));
    assert!((16.0..27.0).contains(&mean(offsets("draws.csv").iter().map(|it| it * it)).sqrt()));
    let rows = scratch.rows("data.csv").into_iter().zip(scratch.rows("filled.csv"));
    assert!(
        mean(rows.filter(|(given, _)| given[2] == "NA").map(|(_, filled)| f64::from(filled[2] == "moderate"))) > 0.8
    );
}

#[test]
fn stated_inequalities_hold_and_a_trained_model_takes_no_new_rule() {
    let scratch = Scratch::new();
    write(&scratch, "start,end", 200, &[0, 1], |z| format!("{:.1},{:.1}", 9.0 * z[0], 9.0 * z[0] + z[1].powi(2)));
    assert!(results(&scratch, "--rule start<=end").iter().all(|row| number(&row[0]) <= number(&row[1])));
    scratch.refuse("impute data.csv --out a.csv --rule start>end", 2, "break it");
    scratch.refuse("impute data.csv --out a.csv --model run --rule start<99", 1, "fixed by training");
    scratch.refuse("regress data.csv --target end --predict data.csv --out a.csv --rule start<=end", 1, "no rules");
}

#[test]
fn a_row_beyond_those_of_training_is_extrapolated_with_a_note() {
    let scratch = Scratch::new();
    write(&scratch, "rooms,area", 300, &[], |z| {
        let rooms = (2.5 + z[0]).round().clamp(1.0, 4.0);
        format!("{rooms},{:.1}", 25.0 * rooms + 2.0 * z[1])
    });
    scratch.run("train data.csv --out run --steps 40");
    scratch.write("new.csv", "rooms,area\n4,\n8,\n");
    assert!(scratch.run("impute new.csv --model run --out filled.csv").1.contains("extrapolated"));
    assert!(distance(&scratch.column("filled.csv", "area"), &[100.0, 200.0]) < 5.0);
}

#[test]
fn samples_come_with_an_auc_that_tells_a_good_model_from_a_poor_one() {
    let scratch = Scratch::new();
    write(&scratch, "x,y,z", 1200, &[2], |z| format!("{:.3},{:.3},{:.3}", z[0], z[0].abs() + 0.1 * z[1], z[0] + z[2]));
    let auc = |flags: &str| {
        scratch.run(&format!("train data.csv --out run --force --steps 5 {flags}"));
        scratch.json("sample --model run --out sample.csv")["auc"].as_f64().unwrap()
    };
    let [poor, good] = ["--set residual=independent", ""].map(auc);
    assert!(poor > 0.75 && good < 0.6, "{poor} and {good}");
    assert!(String::from_utf8_lossy(&scratch.bytes("run/report.html")).contains("Observed and imputed values"));
}

#[test]
fn the_original_comes_first_and_keeps_its_gaps() {
    let scratch = Scratch::new();
    write(&scratch, "x,y", 40, &[1], |z| format!("{:.2},{:.2}", z[0], z[0] + z[1]));
    scratch.run(&format!("impute data.csv {DRAWS} --with-original"));
    let (given, draws) = (scratch.rows("data.csv"), scratch.rows("draws.csv"));
    assert_eq!(draws.len(), 1 + 9 * 40);
    assert!(draws[1..=40].iter().zip(&given[1..]).all(|(drawn, given)| drawn[0] == "0" && drawn[2..] == given[..]));
}
