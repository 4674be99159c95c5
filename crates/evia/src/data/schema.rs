//! What a model remembers of its data's form.

use serde::{Deserialize, Serialize};

use super::{Array, Dtype, Pixels, Values};
use crate::config::{Config, Layout, LikelihoodName, Profile};
use crate::density::Observed;
use crate::tensor::matrix;
use crate::train::Rows;
use crate::{Error, Result};

/// The most columns in a table.
const MOST_COLUMNS: usize = 20_000;

/// The map between a file's values and the model's units.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Schema {
    /// Images.
    Images(Pixels),
    /// The mean and standard deviation of each column.
    Table(Vec<[f64; 2]>),
}

impl Schema {
    /// The schema of an array, fitted to the `training` rows alone.
    pub fn fit(array: &Array, training: &[usize]) -> Result<Self> {
        match array.shape[..] {
            [] | [_] => Err(Error::Data(format!(
                "the array has the shape {:?}, like a list of labels. Give a table [N, D] or images [N, H, W]",
                array.shape
            ))),
            [_, columns] if columns > MOST_COLUMNS => {
                Err(Error::Data(format!("the table has {columns} columns, and the limit is {MOST_COLUMNS}. Drop some")))
            }
            [_, columns] => Ok(Self::Table((0..columns).map(|column| moments(array, training, column)).collect())),
            _ => Pixels::fit(array, training).map(Self::Images),
        }
    }

    /// The shape of a datum.
    pub fn layout(&self) -> Layout {
        match self {
            Self::Images(pixels) => Layout::Image(pixels.shape()),
            Self::Table(columns) => Layout::Table(columns.len()),
        }
    }

    /// What the default settings depend on.
    pub fn profile(&self, array: &Array, training: &[usize]) -> Profile {
        let likelihood = match self {
            Self::Images(pixels) => pixels.likelihood(array, training),
            Self::Table(_) => LikelihoodName::Gaussian,
        };
        Profile { rows: array.rows(), layout: self.layout(), likelihood }
    }

    /// Refuses a shape past the limits, and a likelihood on 0 to 1 for data that is not.
    pub fn check(&self, config: &Config) -> Result<()> {
        if let Self::Images(pixels) = self {
            pixels.check()?;
        }
        let found = match self {
            _ if config.likelihood == LikelihoodName::Gaussian => return Ok(()),
            Self::Images(pixels) if pixels.span[0] >= 0.0 && pixels.span[1] <= 1.0 => return Ok(()),
            Self::Images(pixels) => format!("these run from {} to {}", pixels.span[0], pixels.span[1]),
            Self::Table(_) => "this is a table".into(),
        };
        Err(Error::Setting(format!(
            "that likelihood needs images with values from 0 to 1, and {found}. Rescale the data, or add \
             --set likelihood=gaussian"
        )))
    }

    /// `array` as rows for a model with this schema.
    pub fn dataset<'a>(&self, array: &'a Array) -> Result<Dataset<'a>> {
        let schema = match self {
            Self::Images(pixels) if array.shape.len() > 2 => Self::Images(pixels.for_array(array)?),
            Self::Table(columns) if array.shape[..] == [array.rows(), columns.len()] => self.clone(),
            _ => {
                let (found, expected) = (&array.shape, self.axes());
                return Err(Error::Data(format!(
                    "the data has the shape {found:?}, but the model was trained on rows of {expected:?}. Reshape it"
                )));
            }
        };
        Ok(Dataset { schema, array })
    }

    fn axes(&self) -> Vec<usize> {
        match self {
            Self::Images(pixels) => pixels.axes.clone(),
            Self::Table(columns) => vec![columns.len()],
        }
    }

    /// An array of no rows, for [`Self::decode`] to fill.
    pub fn empty_array(&self) -> Array {
        let dtype = if let Self::Images(pixels) = self { pixels.dtype } else { Dtype::F64 };
        Array { shape: [vec![0], self.axes()].concat(), values: Values::empty(dtype) }
    }

    /// Appends rows in the model's units to an array in the file's.
    pub fn decode(&self, values: &[f32], out: &mut Array) {
        out.shape[0] += values.len() / out.width();
        match self {
            Self::Images(pixels) => pixels.decode(values, &mut out.values),
            Self::Table(columns) => {
                let cells = values.iter().zip(columns.iter().cycle());
                out.values.extend(cells.map(|(&value, [mean, sd])| mean + f64::from(value) * sd));
            }
        }
    }
}

fn moments(array: &Array, rows: &[usize], column: usize) -> [f64; 2] {
    let mut cells = Vec::with_capacity(rows.len());
    for start in rows.iter().map(|row| row * array.width() + column) {
        array.values.each(start..start + 1, |value| cells.push(value));
    }
    let mean = cells.iter().sum::<f64>() / cells.len() as f64;
    let sd = (cells.iter().map(|cell| (cell - mean).powi(2)).sum::<f64>() / cells.len() as f64).sqrt();
    [mean, if sd > 0.0 { sd } else { 1.0 }]
}

/// An array seen through a schema.
pub struct Dataset<'a> {
    /// The model's schema, with this array's own type.
    pub schema: Schema,
    array: &'a Array,
}

impl Rows for Dataset<'_> {
    fn count(&self) -> usize {
        self.array.rows()
    }

    fn batch(&self, rows: &[usize]) -> Observed {
        let mut values = Vec::with_capacity(rows.len() * self.array.width());
        for &row in rows {
            match &self.schema {
                Schema::Images(pixels) => pixels.encode(self.array, row, &mut values),
                Schema::Table(columns) => self.array.each_in_row(row, |value| {
                    let [mean, sd] = columns[values.len() % columns.len()];
                    values.push(((value - mean) / sd) as f32);
                }),
            }
        }
        Observed::complete(matrix(values, self.array.width()))
    }
}
