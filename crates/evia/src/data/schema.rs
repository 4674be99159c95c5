//! What a model remembers of its data's form.

use serde::{Deserialize, Serialize};

use super::images::{ImageRows, Pixels};
use super::table::{Fields, TableRows};
use super::{Data, Reading};
use crate::config::{Config, Layout, LikelihoodName, Overrides, Profile};
use crate::density::{Observed, Support};
use crate::tensor::values;
use crate::train::{Rows, Split};
use crate::{Error, Result};

/// The map between a file's values and the model's units.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Schema {
    /// Images.
    Images(Pixels),
    /// A table.
    Table(Fields),
}

impl Schema {
    /// The schema and the settings for some data. No scaler sees the rows that validate its model.
    pub fn plan(data: &Data, reading: &Reading, overrides: &Overrides) -> Result<(Self, Config)> {
        let rows = data.count();
        let settle = |layout, likelihood| overrides.settle_for(&Profile { rows, layout, likelihood });
        let (schema, config) = match data {
            Data::Images(images) => {
                let splits = Split::all(rows, &settle(Layout::Image([8, 8, 1]), LikelihoodName::Gaussian)?);
                // In the file's order, since it may be on a disk.
                let mut training = splits[0].training.clone();
                training.sort_unstable();
                let pixels = Pixels::fit(images, &training)?;
                let likelihood = pixels.likelihood(&images.array, &training);
                let config = settle(Layout::Image(pixels.shape()), likelihood)?;
                (Self::Images(pixels), config)
            }
            Data::Table(table) => {
                let mut fields = Fields::of(table, reading)?;
                let config = settle(Layout::Table(fields.slots()), LikelihoodName::Columns)?;
                fields.fit_scalers(table, &Split::all(rows, &config));
                (Self::Table(fields), config)
            }
        };
        schema.check(&config)?;
        Ok((schema, config))
    }

    /// The schema of images, if it is one.
    pub fn pixels(&self) -> Option<&Pixels> {
        if let Self::Images(pixels) = self { Some(pixels) } else { None }
    }

    /// The schema of a table, if it is one.
    pub fn fields(&self) -> Option<&Fields> {
        if let Self::Table(fields) = self { Some(fields) } else { None }
    }

    /// The shape of a datum.
    pub fn layout(&self) -> Layout {
        match self {
            Self::Images(pixels) => Layout::Image(pixels.shape()),
            Self::Table(fields) => Layout::Table(fields.slots()),
        }
    }

    /// Refuses a shape past the limits, and settings that do not suit the data.
    pub fn check(&self, config: &Config) -> Result<()> {
        let pixels = match self {
            Self::Table(fields) => return fields.check(config),
            Self::Images(pixels) => pixels,
        };
        pixels.check()?;
        let [low, high] = pixels.span;
        if config.likelihood.recipe().support != Support::Real && (low < 0.0 || high > 1.0) {
            return Err(Error::Setting(format!(
                "that likelihood needs images with values from 0 to 1, and these run from {low} to {high}. Rescale \
                 the data, or add --set likelihood=gaussian"
            )));
        }
        Ok(())
    }

    /// The [`Data::fingerprint`] that `data` would have with its columns in the order of training.
    pub(crate) fn fingerprint(&self, data: &Data) -> u64 {
        let ordered = self
            .fields()
            .zip(data.table().ok())
            .and_then(|(fields, table)| Some(table.fingerprint(fields.places(table).ok()?.into_iter())));
        ordered.unwrap_or_else(|| data.fingerprint())
    }

    /// Refuses a table for a model of images, and images for a model of a table.
    pub fn require_kind(&self, data: &Data) -> Result<()> {
        match (self, data) {
            (Self::Images(_), Data::Images(_)) => Ok(()),
            _ => self.dataset(data).map(drop),
        }
    }

    /// `data` as rows for a model with this schema. It must have been read for that model, or have trained it.
    pub fn dataset<'a>(&'a self, data: &'a Data) -> Result<Dataset<'a>> {
        match (self, data) {
            (Self::Images(pixels), Data::Images(images)) => pixels.rows(&images.array).map(Dataset::Images),
            (Self::Table(fields), Data::Table(table)) => fields.rows(table).map(Dataset::Table),
            (Self::Images(_), _) => Err(Error::Data(
                "the data is a table, but the model was trained on images. Give it [N, H, W] or a folder".into(),
            )),
            (Self::Table(_), _) => {
                Err(Error::Data("the data holds images, but the model was trained on a table. Give it one".into()))
            }
        }
    }
}

/// Data seen through a schema.
pub enum Dataset<'a> {
    /// Images.
    Images(ImageRows<'a>),
    /// A table.
    Table(TableRows<'a>),
}

impl Dataset<'_> {
    /// Rows in a refit's units with nothing clipped, and for each what turns its log density into the file's units.
    pub fn exact(&self, likelihood: LikelihoodName, refit: usize, rows: &[usize]) -> (Observed, Vec<f64>) {
        if let Self::Table(table) = self {
            let (cells, shifts) = table.measure(refit, rows);
            return (Observed::with_gaps(cells, table.cells.len()), shifts);
        }
        let shifts = rows.iter().map(|&row| self.known_cells(row) as f64 * self.log_slope(likelihood, refit, 0, 0.0));
        (self.batch(refit, rows), shifts.collect())
    }

    /// What a cell with this value in a refit's units adds to a log density in the file's.
    pub fn log_slope(&self, likelihood: LikelihoodName, refit: usize, cell: usize, value: f32) -> f64 {
        match self {
            Self::Table(table) => table.cells[cell].0.log_slope(refit, value),
            Self::Images(images) if likelihood.recipe().support == Support::Real => {
                let [low, high] = images.pixels.stored_span();
                -(high - low).ln()
            }
            // The chance of a level has no units.
            Self::Images(_) => 0.0,
        }
    }

    /// The number of a row's cells that have a value.
    pub fn known_cells(&self, row: usize) -> usize {
        match self {
            Self::Table(table) => (0..table.cells.len()).filter(|&cell| !table.value(row, cell).is_nan()).count(),
            Self::Images(images) => values(images.batch(0, &[row]).known()).iter().filter(|&&it| it > 0.0).count(),
        }
    }

    fn rows(&self) -> &dyn Rows {
        match self {
            Self::Images(images) => images,
            Self::Table(table) => table,
        }
    }
}

impl Rows for Dataset<'_> {
    fn count(&self) -> usize {
        self.rows().count()
    }

    fn batch(&self, refit: usize, rows: &[usize]) -> Observed {
        self.rows().batch(refit, rows)
    }
}
