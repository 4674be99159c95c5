//! The files of an inverse problem: its observations, its operator and its prior.

use std::path::{Path, PathBuf};

use evia_data::table::{Plain, find_names};
use evia_data::{Array, Reading, extension, read_numbers};
use evia_latent::inverse::onnx::{self, MAX_ENTRIES, MAX_LATENTS};

use super::mixture;
use super::names::{Pairing, pair};
use crate::inverse::{Affine, LatentPrior, Operator};
use crate::{Error, Result};

/// One input of an inverse problem: its operator, its observations or its prior.
#[derive(Debug)]
pub enum Given<'a> {
    /// A file, or the name of a built-in prior.
    Path(&'a Path),
    /// Numbers in memory, with the name by which messages call them.
    Array(&'a str, Array),
    /// The same with names for its columns and its rows, as a data frame has. Either list may be empty.
    Named(&'a str, Array, [Vec<String>; 2]),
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
            Self::Array(name, _) | Self::Named(name, ..) => Path::new(name),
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
    /// Each of the operator's columns of labels, any of which may name its sensors.
    sensors: Vec<Vec<String>>,
    /// Whether the observations' columns had to be put in the operator's order.
    is_reordered: bool,
}

impl ProblemReader {
    /// A reader that uses `reading` for any table among the files.
    pub fn new(reading: Reading) -> Self {
        Self { reading, ..Self::default() }
    }

    fn numbers(&mut self, given: Given) -> Result<Plain> {
        let path = given.name();
        let plain = match given {
            Given::Path(_) => read_numbers(path, &self.reading)?,
            Given::Array(_, array) | Given::Named(_, array, _) if array.shape.contains(&0) => {
                return Err(Error::file(path, "it is empty. Give it values"));
            }
            Given::Array(_, array) => array.into(),
            Given::Named(_, array, [names, rows]) => Plain { names, labels: vec![rows], ..array.into() },
        };
        self.notes.extend(plain.notes.iter().map(|note| format!("{}: {note}", path.display())));
        Ok(plain)
    }

    /// For each of the operator's names, its place among `names`, unless they are taken in their own order.
    fn order(&mut self, path: &Path, names: &[String], labellings: &[Vec<String>]) -> Result<Option<Vec<usize>>> {
        let pairing = pair(names, labellings).map_err(|problem| Error::file(path, problem))?;
        if matches!(pairing, Pairing::Unrelated) {
            self.notes.push(format!("{}: it has none of the operator's names, so it goes by position", path.display()));
        }
        Ok(if let Pairing::Moved(order) = pairing { Some(order) } else { None })
    }

    /// Reads the operator: an ONNX network, or a `[D, d]` matrix.
    pub fn operator<'a>(&mut self, given: impl Into<Given<'a>>) -> Result<Box<dyn Operator>> {
        let given = given.into();
        let path = given.name();
        if extension(path) == "onnx" {
            return onnx::read(path);
        }
        let array;
        Plain { array, names: self.latents, labels: self.sensors, .. } = self.numbers(given)?;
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
    /// The columns are put in the order of one of the operator's `labellings`. Also returns whether that moved any.
    fn rows(
        &mut self,
        given: Given,
        width: usize,
        labellings: &[Vec<String>],
        wanted: &str,
    ) -> Result<(Vec<f64>, bool)> {
        let (path, Plain { array, names, .. }) = (given.name(), self.numbers(given)?);
        let is_single = array.shape.len() < 2 && array.rows() == width;
        if array.width() != width && !is_single {
            let own = if array.shape.len() < 2 { array.rows() } else { array.width() };
            return Err(Error::file(path, format!("its rows have {own} values, but the operator {wanted}")));
        }
        if let Some((row, _)) = array.find(f64::is_infinite) {
            return Err(Error::file(path, format!("row {} is not finite. Drop it", row + 1)));
        }
        let values = doubles(&array);
        Ok(match self.order(path, &names, labellings)? {
            Some(order) => (values.chunks(width).flat_map(|row| order.iter().map(|&at| row[at])).collect(), true),
            None => (values, false),
        })
    }

    /// Reads the observations in row-major order, with NaN for missing values.
    pub fn observations<'a>(&mut self, given: impl Into<Given<'a>>, operator: &dyn Operator) -> Result<Vec<f64>> {
        let [cells, latents] = operator.shape();
        let wanted = format!(
            "gives {cells} from {latents} latents. Give [N, D] observations, and transpose a matrix that is not [D, d]"
        );
        let values;
        (values, self.is_reordered) = self.rows(given.into(), cells, &self.sensors.clone(), &wanted)?;
        Ok(values)
    }

    /// The noise's standard deviations, in the order of the operator's rows. `names` are their sensors, or empty.
    ///
    /// Call it after reading the observations.
    pub fn noise(&mut self, sds: &[f64], names: &[String]) -> Result<Vec<f64>> {
        let names = if names.len() == sds.len() { names } else { &[] };
        if let Some(order) = self.order(Path::new("the noise"), names, &self.sensors.clone())? {
            return Ok(order.into_iter().map(|at| sds[at]).collect());
        }
        let is_named =
            self.sensors.iter().any(|it| find_names(it, names).iter().all(Option::is_some) && !it.is_empty());
        if self.is_reordered && !is_named && sds.iter().any(|sd| *sd != sds[0]) {
            return Err(Error::Data(
                "the observations and the operator have their sensors in different orders, and ⟨noise⟩ could follow \
                 either. Put all three in one order"
                    .into(),
            ));
        }
        Ok(sds.to_vec())
    }

    /// Reads the prior: `normal`, `binary`, `binary:PROBABILITY`, or the path of a TOML mixture or of examples.
    pub fn prior<'a>(&mut self, given: impl Into<Given<'a>>, operator: &dyn Operator) -> Result<LatentPrior> {
        let given = given.into();
        let (name, is_word) = (given.name(), matches!(given, Given::Path(path) if !path.exists()));
        let (word, [_, latents]) = (name.to_string_lossy().to_lowercase(), operator.shape());
        let labellings = [self.latents.clone()];
        match word.split_once(':').unwrap_or((&word, "0.5")) {
            _ if word == "normal" => Ok(LatentPrior::Normal),
            ("binary", probability) => Ok(LatentPrior::Binary(probability.parse().unwrap_or(f64::NAN))),
            _ if extension(name).is_empty() && is_word => Err(Error::Setting(format!(
                "there is no prior `{word}`. Give normal, binary, a .toml mixture or a file of examples"
            ))),
            _ if extension(name) == "toml" => mixture::read(name).map(LatentPrior::Mixture),
            _ => self
                .rows(given, latents, &labellings, &format!("takes {latents}. Give one example to a row"))
                .map(|(examples, _)| LatentPrior::Examples(examples)),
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
