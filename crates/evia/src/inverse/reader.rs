//! The files of an inverse problem: its observations, its operator and its prior.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use evia_data::table::Plain;
use evia_data::{Array, Reading, extension, read_numbers};
use evia_latent::inverse::onnx::{self, MAX_ENTRIES, MAX_LATENTS};

use super::mixture;
use crate::inverse::{Affine, LatentPrior, Operator};
use crate::{Error, Result};

/// One input of an inverse problem: its operator, its observations or its prior.
#[derive(Debug)]
pub enum Given<'a> {
    /// A file, or the name of a built-in prior.
    Path(&'a Path),
    /// Numbers in memory, with the name by which messages call them.
    Array(&'a str, Array),
}

impl<'a> From<&'a Path> for Given<'a> {
    fn from(path: &'a Path) -> Self {
        Self::Path(path)
    }
}

impl<'a> From<&'a PathBuf> for Given<'a> {
    fn from(path: &'a PathBuf) -> Self {
        Self::Path(path)
    }
}

impl<'a> Given<'a> {
    fn name(&self) -> &'a Path {
        match *self {
            Self::Path(path) => path,
            Self::Array(name, _) => Path::new(name),
        }
    }
}

/// Reads the files of one problem, and gathers what the user should know of how they were read.
#[derive(Debug, Default)]
pub struct ProblemReader {
    /// Notes on what was left out of the files.
    pub notes: Vec<String>,
    reading: Reading,
    /// The latents' names, if the operator is a table that gives them.
    latents: Vec<String>,
}

impl ProblemReader {
    /// A reader that uses `reading` for any table among the files.
    pub fn new(reading: Reading) -> Self {
        Self { reading, ..Self::default() }
    }

    fn numbers(&mut self, given: Given) -> Result<(Array, Vec<String>)> {
        let path = given.name();
        let Plain { array, names, notes } = match given {
            Given::Path(_) => read_numbers(path, &self.reading)?,
            Given::Array(_, array) if array.shape.contains(&0) => {
                return Err(Error::file(path, "it is empty. Give it values"));
            }
            Given::Array(_, array) => array.into(),
        };
        self.notes.extend(notes.iter().map(|note| format!("{}: {note}", path.display())));
        Ok((array, names))
    }

    /// Reads the operator: an ONNX network, or a `[D, d]` matrix.
    pub fn operator<'a>(&mut self, given: impl Into<Given<'a>>) -> Result<Box<dyn Operator>> {
        let given = given.into();
        let path = given.name();
        if extension(path) == "onnx" {
            return onnx::read(path);
        }
        let array;
        (array, self.latents) = self.numbers(given)?;
        let problem = match array.shape[..] {
            [cells, latents] if latents > MAX_LATENTS || cells * latents > MAX_ENTRIES => {
                format!("it is past the limits of {MAX_LATENTS} columns and 2^24 entries. Use fewer")
            }
            [_, latents] => match array.find(|value| !value.is_finite()) {
                None => return Ok(Box::new(Affine::matrix(&doubles(&array), latents))),
                Some((row, column)) => format!("row {} has no number in column {}. Give it one", row + 1, column + 1),
            },
            _ => format!("it has the shape {:?}. Give a matrix [D, d], or a network that ends in .onnx", array.shape),
        };
        Err(Error::file(path, problem))
    }

    /// Rows of `width` values, one after another. A row may have any shape, and a single row need not be in a list.
    ///
    /// Columns that have the names in `order` are put in that order.
    fn rows(&mut self, given: Given, width: usize, order: &[String], wanted: &str) -> Result<Vec<f64>> {
        let (path, (array, names)) = (given.name(), self.numbers(given)?);
        let is_single = array.shape.len() < 2 && array.rows() == width;
        if array.width() != width && !is_single {
            let own = if array.shape.len() < 2 { array.rows() } else { array.width() };
            return Err(Error::file(path, format!("its rows have {own} values, but the operator {wanted}")));
        }
        if let Some((row, _)) = array.find(f64::is_infinite) {
            return Err(Error::file(path, format!("row {} is not finite. Drop it", row + 1)));
        }
        let positions = Vec::from_iter(order.iter().filter_map(|name| names.iter().position(|own| own == name)));
        Ok(match BTreeSet::from_iter(&positions).len() == width {
            true => doubles(&array).chunks(width).flat_map(|row| positions.iter().map(|&at| row[at])).collect(),
            false => doubles(&array),
        })
    }

    /// Reads the observations in row-major order, with NaN for missing values.
    pub fn observations<'a>(&mut self, given: impl Into<Given<'a>>, operator: &dyn Operator) -> Result<Vec<f64>> {
        let [cells, latents] = operator.shape();
        let wanted = format!(
            "gives {cells} from {latents} latents. Give [N, D] observations, and transpose a matrix that is not [D, d]"
        );
        self.rows(given.into(), cells, &[], &wanted)
    }

    /// Reads the prior: `normal`, `binary`, `binary:PROBABILITY`, or the path of a TOML mixture or of examples.
    pub fn prior<'a>(&mut self, given: impl Into<Given<'a>>, operator: &dyn Operator) -> Result<LatentPrior> {
        let given = given.into();
        let (name, is_word) = (given.name(), matches!(given, Given::Path(path) if !path.exists()));
        let (word, [_, latents]) = (name.to_string_lossy().to_lowercase(), operator.shape());
        match word.split_once(':').unwrap_or((&word, "0.5")) {
            _ if word == "normal" => Ok(LatentPrior::Normal),
            ("binary", probability) => Ok(LatentPrior::Binary(probability.parse().unwrap_or(f64::NAN))),
            _ if extension(name).is_empty() && is_word => Err(Error::Setting(format!(
                "there is no prior `{word}`. Give normal, binary, a .toml mixture or a file of examples"
            ))),
            _ if extension(name) == "toml" => mixture::read(name).map(LatentPrior::Mixture),
            _ => self
                .rows(given, latents, &self.latents.clone(), &format!("takes {latents}. Give one example to a row"))
                .map(LatentPrior::Examples),
        }
    }

    /// A mixture whose Gaussians are listed in JSON, with the keys that they have in a TOML file.
    pub fn mixture(json: &str) -> Result<LatentPrior> {
        mixture::from_json(json).map(LatentPrior::Mixture)
    }
}

fn doubles(array: &Array) -> Vec<f64> {
    (0..array.rows() * array.width()).map(|at| array.values.get(at)).collect()
}
