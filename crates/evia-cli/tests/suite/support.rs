use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use evia::config::MethodName;
use evia::data::{self, Array, Output, Values};
use evia::random::{Key, Noise};
use evia::run::Fitted;
pub use evia::stats::average as mean;
use evia::tensor::values;
use tempfile::TempDir;

/// Settings under which a step takes a few milliseconds.
pub const TINY: &str = "--set channels=4,8 --set hidden=32 --set latent=6 --batch-size 40";

/// Every registered method, so that a new one meets the same tests.
pub fn methods() -> impl Iterator<Item = &'static str> {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(MethodName::names);
    NAMES.iter().map(String::as_str)
}

/// A folder to run the program in.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with the first 200 example images as `clothes.npy`.
    pub fn with_clothes() -> Self {
        let scratch = Self::new();
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../data/fashion-2000-idx3-ubyte.gz");
        let Values::U8(pixels) = data::read_array(&example).unwrap().values else { panic!("the example is 8-bit") };
        scratch.save("clothes.npy", &[200, 28, 28], pixels[..200 * 784].to_vec());
        scratch
    }

    /// The same, with the first `count` of them as `few.npy`, and 20 others as `new.npy`.
    pub fn with_few_clothes(count: usize) -> Self {
        let scratch = Self::with_clothes();
        let pixels = Vec::from_iter(scratch.load("clothes.npy").1.iter().map(|&it| it as u8));
        scratch.save("few.npy", &[count, 28, 28], pixels[..count * 784].to_vec());
        scratch.save("new.npy", &[20, 28, 28], pixels[180 * 784..].to_vec());
        scratch
    }

    /// A folder with 60 noisy 8x8 gradients as `images.npy`, the same with gaps as `holed.npy`, and a `table.csv` with
    /// gaps.
    pub fn with_toys() -> Self {
        let scratch = Self::new();
        let pixel = |z: &[f64], at: usize| {
            0.5 + 0.03 * (z[64] * ((at / 8) as f64 - 3.5) + z[65] * ((at % 8) as f64 - 3.5) + z[at])
        };
        let images = normals(0, 60, 66).into_iter().flat_map(|z| (0..64).map(move |at| pixel(&z, at).clamp(0.0, 1.0)));
        let images: Vec<f64> = images.collect();
        let holed = images.iter().enumerate().map(|(at, &value)| if at % 7 == 0 { f64::NAN } else { value });
        scratch.save("holed.npy", &[60, 8, 8], holed.collect::<Vec<_>>());
        scratch.save("images.npy", &[60, 8, 8], images);
        let line = |row: &[f64]| {
            format!(
                "{:.3},{},{:.3},{:.3},{:.3}\n",
                row[0],
                ["low", "high"][usize::from(row[0] > 0.0)],
                row[1],
                row[2],
                row[3]
            )
        };
        scratch.write(
            "table.csv",
            "a,side,b,c,d\n".to_owned() + &linear_gaussian(1, 70, 0.1).chunks(4).map(line).collect::<String>(),
        );
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn save(&self, name: &str, shape: &[usize], values: impl Into<Values>) {
        let array = Array { shape: shape.to_vec(), values: values.into() };
        Output::new(&self.path(name), &["npy"]).unwrap().write_array(&array).unwrap();
    }

    /// An array's shape and numbers.
    pub fn load(&self, name: &str) -> (Vec<usize>, Vec<f64>) {
        let array = data::read_array(&self.path(name)).unwrap();
        let mut numbers = Vec::new();
        (0..array.rows()).for_each(|row| array.each_in_row(row, |value| numbers.push(value)));
        (array.shape, numbers)
    }

    /// A CSV file's lines, the header among them.
    pub fn rows(&self, name: &str) -> Vec<Vec<String>> {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_path(self.path(name)).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }

    /// One column of a CSV file, as numbers.
    pub fn column(&self, name: &str, column: &str) -> Vec<f64> {
        let rows = self.rows(name);
        let place = rows[0].iter().position(|it| it == column).unwrap();
        rows[1..].iter().map(|row| row[place].parse().unwrap_or(f64::NAN)).collect()
    }

    /// Every weight of a run's models.
    pub fn weights(&self, run: &str) -> Vec<f64> {
        let (mut fitted, mut all) = (Fitted::load(&self.path(run)).unwrap(), Vec::new());
        let mut collect = |_: &str, _: &[usize], values: &mut [f32]| all.extend(values.iter().map(|&it| f64::from(it)));
        fitted.model.visit(&mut collect);
        all
    }

    /// A line gives the program's arguments, after any command that launches it and a `--`.
    pub fn spawn(&self, line: &str) -> Child {
        let (launcher, line) = line.split_once(" -- ").unwrap_or(("", line));
        let mut words = launcher.split_whitespace().chain([env!("CARGO_BIN_EXE_evia")]).chain(line.split_whitespace());
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.0.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output and error.
    #[track_caller]
    pub fn run(&self, line: &str) -> (String, String) {
        self.expect(line, 0)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).0).unwrap()
    }

    /// Runs a command that must exit with `code` and say `words`.
    #[track_caller]
    pub fn refuse(&self, line: &str, code: i32, words: &str) {
        let (_, message) = self.expect(line, code);
        assert!(message.contains(words), "`{line}` said: {message}");
    }

    #[track_caller]
    fn expect(&self, line: &str, code: i32) -> (String, String) {
        let output = self.spawn(line).wait_with_output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "`{line}` said: {error}");
        (out, error)
    }
}

pub fn squared_error(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / found.len() as f64
}

/// Settings under which a table trains in a second or two.
pub const QUICK: &str = "--set hidden=32,32 --steps 400";

/// Settings for the images of [`Scratch::with_toys`].
pub const TOY: &str =
    "--set channels=4 --set hidden=8 --set latent=2 --set critic_hidden=8 --set prior=normal --batch-size 15";

/// The root mean square of the differences.
pub fn distance(found: &[f64], expected: &[f64]) -> f64 {
    squared_error(found, expected).sqrt()
}

pub fn normals(seed: u64, rows: usize, width: usize) -> Vec<Vec<f64>> {
    let draws = values(Noise::new([Key::new(seed)], rows).normal(width));
    draws.chunks(width).map(|row| row.iter().map(|&it| it.into()).collect()).collect()
}

/// Rows of four values from two latents, in unlike units. `share` of the cells are NaN.
pub fn linear_gaussian(seed: u64, rows: usize, share: f64) -> Vec<f64> {
    let row = |z: Vec<f64>| {
        let cells =
            [z[0] + 0.5 * z[2], 100.0 * (z[0] + 0.5 * z[3]), z[1] + 0.5 * z[4], 7.0 - 0.1 * (z[1] + 0.5 * z[5])];
        // The angle of a pair of normal draws is uniform.
        let is_gap = move |at: usize| z[6 + at].atan2(z[10 + at]).abs() < share * std::f64::consts::PI;
        (0..4).map(move |at| if is_gap(at) { f64::NAN } else { cells[at] })
    };
    normals(seed, rows, 14).into_iter().flat_map(row).collect()
}
