//! A model, its report and its samples hold nothing that belongs to one person.

use crate::support::*;

/// 90 people, of whom one has a rare illness, two a rare job, and one a huge salary.
fn salaries() -> Vec<f64> {
    let salary =
        |(row, z): (usize, Vec<f64>)| if row == 5 { 2_718_281.83 } else { (4e6 * (0.4 * z[0]).exp()).round() / 100.0 };
    normals(4, 90, 1).into_iter().enumerate().map(salary).collect()
}

fn people() -> String {
    let line = |(row, salary): (usize, f64)| {
        let illness = if row == 7 { "porphyria" } else { ["gout", "mumps", ""][row % 3] };
        let job = if row < 2 { "falconer" } else { ["clerk", "smith"][row % 2] };
        format!("{illness},{job},{},{salary:.2},{}\n", if row == 9 { 4711 } else { 100 * (1 + row % 3) }, 30 + row % 37)
    };
    "illness,job,ward,salary,age\n".to_owned() + &String::from_iter(salaries().into_iter().enumerate().map(line))
}

fn numbers_in(text: &str) -> impl Iterator<Item = f64> {
    text.split(|letter: char| !letter.is_ascii_digit() && letter != '.').filter_map(|word| word.parse().ok())
}

#[test]
fn rare_labels_and_exact_numbers_stay_in_the_users_own_file() {
    let scratch = Scratch::new();
    scratch.write("people.csv", people());
    scratch.run("impute people.csv --kind ward=category --out filled.csv --save run --steps 60 --set hidden=8");
    scratch.run(
        "regress people.csv --kind ward=category --target salary --out y.csv --save line --report y.html --steps 60",
    );
    scratch.run("sample --model run -n 3000 --out drawn.csv");
    assert!(String::from_utf8(scratch.bytes("filled.csv")).unwrap().contains("porphyria"));

    let folders = ["run", "line"].into_iter().flat_map(|run| std::fs::read_dir(scratch.path(run)).unwrap());
    for path in folders.map(|entry| entry.unwrap().path()).chain([scratch.path("y.html")]) {
        let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        assert!(!text.contains("porphyria") && !text.contains("falconer"), "{path:?}");
        // Halves and doubles would be as telling.
        let is_personal =
            |it: f64| salaries().iter().any(|own| [0.5, 1.0, 2.0].iter().any(|k| (k * own - it).abs() < 0.011));
        let leaked = Vec::from_iter(numbers_in(&text).filter(|&it| it == 4711.0 || it > 5000.0 && is_personal(it)));
        assert!(leaked.is_empty(), "{path:?}: {leaked:?}");
    }
    let drawn = scratch.rows("drawn.csv");
    assert!(drawn.iter().all(|row| row[0] != "porphyria" && row[1] != "falconer" && row[2] != "4711"));
}

#[test]
fn a_model_for_scoring_treats_its_rows_as_new_without_a_record_of_them() {
    let scratch = Scratch::new();
    let rows = linear_gaussian(0, 300, 0.05);
    scratch.save("all.npy", &[300, 4], rows.clone());
    scratch.save("some.npy", &[200, 4], Vec::from_iter(rows[400..].iter().map(|&it| it as f32)));
    scratch.run(&format!("score all.npy --out all.csv --save run {QUICK}"));
    scratch.run("score some.npy --model run --out some.csv");
    let [all, some] = ["all.csv", "some.csv"].map(|file| scratch.column(file, "p_value"));
    assert!(distance(&all[100..], &some) < 0.02, "{}", distance(&all[100..], &some));
    let model = scratch.bytes("run/model.safetensors");
    assert!(safetensors::SafeTensors::deserialize(&model).unwrap().tensor("split.weights").is_err());
}

#[test]
fn a_column_of_only_rare_labels_is_filled_from_the_file_at_hand() {
    let scratch = Scratch::new();
    scratch.write("few.csv", "illness,age\nrabies,31\nscurvy,47\nscurvy,52\n,40\n");
    scratch.run("impute few.csv --out filled.csv --save run --steps 5");
    scratch.run("impute few.csv --out again.csv --model run");
    assert!(scratch.rows("filled.csv")[4][0] == "scurvy" && scratch.bytes("again.csv") == scratch.bytes("filled.csv"));
    assert!(!String::from_utf8_lossy(&scratch.bytes("run/model.safetensors")).contains("scurvy"));
}
