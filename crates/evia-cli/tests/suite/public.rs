//! Public data sets as they were published. These run with `--ignored`, on the folder that `EVIA_DATA` names.

use serde_json::Value;

use crate::support::*;

fn data(name: &str) -> String {
    format!("{}/{name}", std::env::var("EVIA_DATA").expect("EVIA_DATA names the data's folder by its absolute path"))
}

/// The first letter of each column's kind, in capitals if it is carried through.
fn kinds(info: &Value) -> String {
    let letter = |column: &Value| match column["kind"].as_str().unwrap() {
        kind @ ("identifier" | "date" | "text" | "empty") => kind[..1].to_uppercase(),
        kind => kind[..1].to_owned(),
    };
    info["columns"].as_array().unwrap().iter().map(letter).collect()
}

#[test]
#[ignore = "needs the public data"]
fn every_table_has_its_kinds_and_keeps_its_observed_cells() {
    let wdbc = format!("Ib{}", "p".repeat(30));
    let cases = [
        ("penguins.csv", 344, "ccppiibi", 19),
        ("penguins_raw.csv", 344, "ciccccIbDppiibprT", 46),
        ("titanic.csv", 891, "IbiTbpiiIpTc", 179),
        ("wdbc.data", 569, &wdbc, 0),
        ("winequality-red.csv", 1599, "pppppppppppi", 0),
        ("winequality-white.csv", 4898, "pppppppppppi", 0),
        ("auto-mpg.data", 398, "pipiipiiT", 6),
        ("AirQualityUCI.csv", 9357, "DDpiipiiiiiirppEE", 16_701),
    ];
    for (name, rows, expected, gaps) in cases {
        let (scratch, path, out) = (Scratch::new(), data(&format!("tables/{name}")), name.to_lowercase());
        let info = scratch.json(&format!("info {path}"));
        assert_eq!((&info["rows"], kinds(&info)), (&rows.into(), expected.to_owned()), "{name}");
        let report = scratch.json(&format!("impute {path} --out {out} --na -200 --steps 100 --save run"));
        assert_eq!(report["filled"], gaps, "{name}");

        let cells = |bytes: Vec<u8>| {
            String::from_utf8(bytes)
                .unwrap()
                .split([if name.ends_with("UCI.csv") { ';' } else { ',' }, ' ', '\n'])
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let (before, after) = (cells(std::fs::read(&path).unwrap()), cells(scratch.bytes(&out)));
        assert_eq!(before.len(), after.len(), "{name}");
        assert_eq!(before.iter().zip(&after).filter(|(before, after)| before != after).count(), gaps, "{name}");
    }
    let info = Scratch::new().json(&format!("info {}", data("tables/AirQualityUCI.csv")));
    assert!(info["columns"].as_array().unwrap()[2..15].iter().all(|column| column["codes"][0] == -200.0));
}

#[test]
#[ignore = "needs the public data"]
fn every_folder_of_images_trains_and_is_inpainted() {
    let cases = [
        ("pngsuite", "[161,32,32,4]"),
        ("exif_orientation", "[8,105,157,3]"),
        ("orl_faces", "[400,112,92]"),
        ("cifar100", "[5000,32,32,3]"),
        ("cifar10/test_batch.bin", "[2000,32,32,3]"),
    ];
    for (name, shape) in cases {
        let (scratch, path) = (Scratch::new(), data(name));
        assert_eq!(scratch.json(&format!("info {path}"))["shape"].to_string(), shape);
        scratch.run(&format!("train {path} --out run --size 16 --steps 20"));
        if !name.starts_with("cifar") {
            scratch.run(&format!("inpaint {path} --model run --mask block:4 --out mended --set chains=2"));
            let [before, after] = [&path, "mended"].map(|it| scratch.json(&format!("info {it}"))["shape"].clone());
            assert_eq!(before, after);
        }
    }
}

#[test]
#[ignore = "needs the public data"]
fn all_eight_orientations_are_one_picture() {
    let reading = evia::data::Reading { size: Some([20, 30]), ..Default::default() };
    let Ok(evia::data::Data::Images(images)) = evia::data::read(data("exif_orientation").as_ref(), &reading, None)
    else {
        panic!("the folder holds images")
    };
    let all: Vec<f64> = (0..8 * 1800).map(|cell| images.array.values.get(cell) / 255.0).collect();
    assert!(all.chunks(1800).all(|image| squared_error(image, &all[..1800]) < 0.002));
}

#[test]
#[ignore = "needs the public data"]
fn a_tenfold_value_among_the_penguins_ranks_first() {
    let (scratch, text) = (Scratch::new(), std::fs::read_to_string(data("tables/penguins.csv")).unwrap());
    for (row, column, name) in [(20, 5, "body_mass_g"), (200, 3, "bill_depth_mm"), (300, 7, "year")] {
        let mut cells: Vec<Vec<String>> =
            text.lines().map(|line| line.split(',').map(str::to_owned).collect()).collect();
        let truth: f64 = cells[row][column].parse().unwrap();
        cells[row][column] = (10.0 * truth).to_string();
        scratch.write("slip.csv", cells.iter().map(|line| line.join(",") + "\n").collect::<String>());
        scratch.run("score slip.csv --out scores.csv");
        for figure in ["p_value", "log_evidence"] {
            let all = scratch.column("scores.csv", figure);
            assert_eq!(all.iter().filter(|&&other| other <= all[row - 1]).count(), 1, "{name} by {figure}");
        }
        assert_eq!(scratch.rows("scores.csv")[row][8], name);
        assert!((scratch.column("scores.csv", "expected")[row - 1] / truth - 1.0).abs() < 0.2);
    }
}
