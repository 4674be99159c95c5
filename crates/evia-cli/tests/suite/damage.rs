//! Seeded fuzzing of every reader, and headers that lie about their size. `EVIA_FUZZ=N` runs N times as many cases.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use evia::config::Overrides;
use evia::data::images::Mask;
use evia::data::{self, Data, Reading};
use evia::inverse::ProblemReader;
use evia::random::{Generator, Key};
use evia::run::{Fitted, Regressor};
use evia::task::{self, NewRows, Run, TrainRequest, Watcher};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::support::*;

const SPLICES: [&[u8]; 16] = [
    b"\0",
    b"\xff\xff\xff\x7f",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\n",
    b"\r",
    b"\"",
    b",",
    b";",
    b"\t",
    b" ",
    b"-",
    b"1e308",
    b"99999999999",
    b"nan",
    "é".as_bytes(),
];

/// A few cuts, flips, copies and splices, mostly near the start where the headers are.
fn scramble(bytes: &[u8], generator: &mut Generator) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..generator.random_range(1..5) {
        let at = (generator.random::<f64>().powi(3) * bytes.len() as f64) as usize;
        let end = bytes.len().min(at + generator.random_range(1..9));
        match generator.random_range(0..12) {
            0 => bytes.truncate(at),
            1..3 => drop(bytes.drain(at..end)),
            3 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            4..8 => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << generator.random_range(0..8)),
            8..10 => drop(bytes.splice(at..at, SPLICES.choose(generator).unwrap().to_vec())),
            _ => bytes[at..].iter_mut().zip(*SPLICES.choose(generator).unwrap()).for_each(|(old, new)| *old = *new),
        }
    }
    bytes
}

/// Replaces one value of some JSON, or shortens or lengthens one list.
fn twist(value: &mut Value, generator: &mut Generator) {
    let (place, goes_deeper) = (generator.random::<u32>() as usize, generator.random_bool(0.9));
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            let place = place % entries.len();
            twist(entries.values_mut().nth(place).unwrap(), generator);
        }
        Value::Array(items) if !items.is_empty() => match (place % items.len(), goes_deeper) {
            (place, true) => twist(&mut items[place], generator),
            (place, _) if generator.random() => items.truncate(place),
            (place, _) => items.push(items[place].clone()),
        },
        Value::Bool(flag) => *flag = !*flag,
        _ => {
            let odd = json!([
                0,
                1,
                2,
                3,
                7,
                -1,
                0.5,
                1e-300,
                1e30,
                -1e300,
                1u64 << 40,
                u64::MAX,
                null,
                [],
                "",
                "real",
                "category"
            ]);
            *value = odd.as_array().unwrap().choose(generator).unwrap().clone();
        }
    }
}

/// A safetensors file with a change to evia's header.
fn with_header(file: &[u8], change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let (header, arrays) = file[8..].split_at(u64::from_le_bytes(*file.first_chunk().unwrap()) as usize);
    let mut header: Value = serde_json::from_slice(header).unwrap();
    let mut own: Value = serde_json::from_str(header["__metadata__"]["evia"].as_str().unwrap()).unwrap();
    change(&mut own["content"]);
    header["__metadata__"]["evia"] = own.to_string().into();
    let header = header.to_string();
    resealed([&(header.len() as u64).to_le_bytes(), header.as_bytes(), arrays].concat())
}

/// A model with the checksum that the manual describes, so that the checks behind that one are reached.
fn resealed(mut file: Vec<u8>) -> Vec<u8> {
    let key = br#"\"checksum\":\""#;
    let start = file.windows(key.len()).position(|it| it == key).map_or(file.len(), |at| at + key.len());
    if let Some(place) = file.get_mut(start..start + 16) {
        place.fill(b'0');
        let hash = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&file));
        file[start..start + 16].copy_from_slice(hash.as_bytes());
    }
    file
}

#[test]
fn any_flipped_bit_of_a_model_is_refused() {
    let scratch = Scratch::with_toys();
    scratch.run(&format!("train table.csv --out run --set hidden=4 {BRIEF}"));
    let model = scratch.bytes("run/model.safetensors");
    assert!(resealed(model.clone()) == model);
    for bit in (0..8 * model.len()).step_by(37).chain(0..8 * 120) {
        let mut flipped = model.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(Fitted::from_bytes(flipped).is_err(), "{bit}");
    }
}

/// `open` may refuse each damaged version of a file, but must take the sound one, and never panic.
fn fuzz(
    scratch: &Scratch,
    (name, cases): (&str, usize),
    damage: impl Fn(&[u8], &mut Generator) -> Vec<u8>,
    open: impl Fn(&Path) -> evia::Result<()>,
) {
    let (sound, path) = (scratch.bytes(name), scratch.path(name));
    open(&path).unwrap();
    let panics = |&case: &usize| {
        scratch.write(name, damage(&sound, &mut Key::new(0).with(name).at(case).generator()));
        catch_unwind(AssertUnwindSafe(|| open(&path))).is_err()
    };
    let cases = cases * std::env::var("EVIA_FUZZ").map_or(1, |times| times.parse().unwrap());
    let panicked = Vec::from_iter((0..cases).filter(panics));
    scratch.write(name, sound);
    assert!(panicked.is_empty(), "{name} in the cases {panicked:?}");
}

fn read(path: &Path) -> evia::Result<()> {
    let data = data::read(path, &Reading::default(), None)?;
    let plan = task::Plan::new(&data, &Reading::default(), &Overrides::default())?;
    plan.rows(&data).map(drop)
}

#[test]
fn damaged_data_never_panics() {
    let scratch = Scratch::with_toys();
    let table = "Sales\n\nid;day;price;kind;note\n";
    let rows = (0..30)
        .map(|row| format!("{row};0{}.02.2020;{row},5 €;{};\"a\n{row}\"\n", row % 9 + 1, ["x", "y", ""][row % 3]));
    scratch.write("sales.csv", table.to_owned() + &rows.collect::<String>() + "Total;;9;;\n");
    scratch.write("blanks.txt", "1 2.5 ?\n3 -999 a\n4 1e3 b\n5 6 a\n");
    scratch
        .write("images.idx", [&[0, 0, 8, 3, 0, 0, 0, 4, 0, 0, 0, 3, 0, 0, 0, 2][..], &[1, 2, 200].repeat(8)].concat());
    scratch.write("test_batch.bin", [3, 0, 9].repeat(3073));
    scratch.save("table.npy", &[20, 4], linear_gaussian(0, 20, 0.1));
    scratch.save("pixels.npy", &[3, 4, 5, 3], Vec::from_iter(0..180u8));
    scratch.run("impute table.csv --out table.xlsx --steps 2");
    scratch.run("impute table.npy --out table.npz --steps 2");
    scratch.run("impute table.csv --out table.parquet --draws 1 --draws-out table.arrow --steps 2");
    let picture = image::RgbImage::from_fn(9, 7, |x, y| [20 * x as u8, 30 * y as u8, 90].into());
    for name in ["a.tif", "a.jpg", "a.png", "a.webp", "a.ppm"] {
        picture.save(scratch.path(name)).unwrap();
        fuzz(&scratch, (name, 400), scramble, read);
    }
    let names = [
        "sales.csv",
        "blanks.txt",
        "images.idx",
        "test_batch.bin",
        "table.npy",
        "pixels.npy",
        "table.xlsx",
        "table.npz",
        "table.parquet",
        "table.arrow",
    ];
    names.into_iter().for_each(|name| fuzz(&scratch, (name, 400), scramble, read));

    scratch.save("mask.npy", &[4, 5], [0u8, 1].repeat(10));
    let Ok(Data::Images(images)) = data::read(&scratch.path("pixels.npy"), &Reading::default(), None) else { panic!() };
    fuzz(&scratch, ("mask.npy", 400), scramble, |path| Mask::parse(path, 0)?.holes(&images, false).map(drop));

    let network = Path::new(env!("CARGO_MANIFEST_DIR")).join("../evia/tests/fixtures/onnx/residual-traced.onnx");
    scratch.write("network.onnx", std::fs::read(&network).unwrap());
    fuzz(&scratch, ("network.onnx", 400), scramble, |path| ProblemReader::default().operator(path).map(drop));
    let operator = ProblemReader::default().operator(&network).unwrap();
    scratch.write("prior.toml", "[[component]]\nweight = 1\nmean = [2, 0]\nsd = 0.5\n[[component]]\nweight = 2\nmean = [0, 1]\ncov = [[1, 0], [0, 2]]");
    fuzz(&scratch, ("prior.toml", 400), scramble, |path| ProblemReader::default().prior(path, &*operator).map(drop));
}

const BRIEF: &str =
    "--steps 4 --set refits=2 --set burn_in=1 --set kept_steps=1 --set evidence_draws=16 --set annealing_steps=0";

fn twisted(file: &[u8], generator: &mut Generator) -> Vec<u8> {
    with_header(file, |header| twist(header, generator))
}

/// Has training stop at once.
struct Halt;

impl Watcher for Halt {
    fn wants_stop(&self) -> bool {
        true
    }
}

#[test]
fn a_damaged_run_is_refused_or_works() {
    let scratch = Scratch::with_toys();
    scratch.write("few.csv", "a,side,b,c,d\n1,low,,7,7\n,high,3,0,\n");
    scratch.save("few.npy", &[2, 8, 8], [0.4, 0.6].repeat(64));
    scratch.run(&format!("train table.csv --out table --set hidden=4 {BRIEF}"));
    scratch.run(&format!("train images.npy --out images {TOY} {BRIEF}"));
    for (run, rows) in [("table", "few.csv"), ("images", "few.npy")] {
        let work = |path: &Path| {
            let fitted = &Fitted::load(path)?;
            let data = data::read(&scratch.path(rows), &Reading::default(), Some(&fitted.schema()))?;
            match &data {
                Data::Table(table) => {
                    task::impute(fitted, table, 0, &mut ()).and(task::sample_table(fitted, 2, 0)).map(drop)
                }
                Data::Images(_) => task::sample_images(fitted, 2, 0).map(drop),
            }?;
            task::score(fitted, &data, false, 0, &mut ()).map(drop)
        };
        let [model, checkpoint, summary, metrics] =
            ["model.safetensors", "checkpoint.safetensors", "summary.json", "metrics.csv"]
                .map(|it| format!("{run}/{it}"));
        fuzz(&scratch, (&model, 100), |file, generator| resealed(scramble(file, generator)), work);
        fuzz(&scratch, (&model, 150), twisted, work);
        let report = |path: &Path| Run::load(path.parent().unwrap())?.report(&mut ()).map(drop);
        let edited = |json: &[u8], generator: &mut Generator| {
            let mut json = serde_json::from_slice(json).unwrap();
            twist(&mut json, generator);
            json.to_string().into_bytes()
        };
        fuzz(&scratch, (&summary, 40), edited, report);
        fuzz(&scratch, (&metrics, 20), scramble, report);
        let resume = |path: &Path| task::resume(&TrainRequest::default(), path.parent().unwrap(), &mut Halt).map(drop);
        fuzz(&scratch, (&checkpoint, 20), twisted, resume);
    }
    scratch
        .run("regress table.csv --target a --predict few.csv --out y.csv --save regression --steps 4 --set hidden=4");
    fuzz(&scratch, ("regression/model.safetensors", 150), twisted, |path| {
        let regressor = Regressor::load(path)?;
        let new = NewRows::read(&scratch.path("few.csv"), &Reading::default(), &regressor.design)?;
        task::predict(&regressor, &new, 0, &mut ()).map(drop)
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_huge_claim_is_refused_under_a_memory_cap() {
    let scratch = Scratch::with_toys();
    // The limit on processor time is there for a hang.
    let refuse = |line: &str, words| {
        scratch.refuse(&format!("prlimit --data=150000000 --cpu=60 -- {line} --threads 1"), 1, words);
    };
    let npy =
        |header: &str| [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    let names: String = (0..9000).map(|column| format!("c{column},")).collect();
    let files = [
        (npy("{'descr': '<f8', 'fortran_order': False, 'shape': (40000, 300, 300)}"), "truncated"),
        (npy(&format!("{{'descr': {}{}}}", "[".repeat(60), "]".repeat(60))), "header"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "header"),
        (vec![0, 0, 0x0E, 3, 0, 0, 0x9c, 0x40, 0, 0, 1, 0, 0, 0, 1, 0], "truncated"),
        ((names + "\n" + &"1,2\n".repeat(200_000)).into_bytes(), "end long before"),
        ("\u{feff}\u{feff}".into(), "no "),
    ];
    for (bytes, words) in files {
        scratch.write("claim", bytes);
        refuse("info claim", words);
    }

    let runs = [
        (format!("train images.npy {TOY} --out"), "hidden", "sample --out x.npy --model run"),
        (format!("train images.npy {TOY} --preset inpainter --out"), "channels", "info --model run"),
        (
            "regress table.csv --target a --predict table.csv --out y.csv --method vae --save".into(),
            "hidden",
            "regress --predict table.csv --out x.csv --model run",
        ),
    ];
    for (train, key, open) in runs {
        scratch.run(&format!("{train} run --steps 2 --force"));
        let widths = if key == "hidden" { json!([7000, 7000]) } else { json!([1000, 1000]) };
        let swell = |file: &str| {
            scratch.write(file, with_header(&scratch.bytes(file), |header| header["config"][key] = widths.clone()));
        };
        swell("run/model.safetensors");
        refuse(open, "too short");
        if train.starts_with("train") {
            swell("run/checkpoint.safetensors");
            refuse("train --out run --resume", "too short");
        }
    }
}
