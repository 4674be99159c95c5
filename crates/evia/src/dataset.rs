//! Data as a model sees it. [`Dataset`] hides from scoring and training whether that is a table or images.

use std::ops::Deref;

use evia_data::{Data, Schema};
use evia_latent::density::Support;
use evia_latent::{Autoencoder, Config, Key, Layout, Observed, Rows, require};

use crate::images::ImageRows;
use crate::score::{RowEvidence, Scorer, WorstCell};
use crate::table::{KernelDensity, TableRows, slots};
use crate::{Error, Result};

/// What scoring needs of some rows, beyond batches of them.
pub trait Dataset: Rows {
    /// The number of values in a row.
    fn width(&self) -> usize;

    /// A row's values, which identify it whatever the order of its file's columns.
    fn values(&self, row: usize) -> Vec<f64>;

    /// A [`hash`] of what the model sees of a row.
    fn hash(&self, row: usize) -> u64;

    /// The number of a row's cells that have a value.
    fn known_cells(&self, row: usize) -> usize;

    /// Rows in a member's units with nothing clipped, and for each the log Jacobian back to the file's units.
    fn unclipped(&self, config: &Config, member: usize, rows: &[usize]) -> (Observed, Vec<f64>);

    /// One cell's term of the log Jacobian to the file's units, where it has this `value` in the member's units.
    fn log_jacobian(&self, config: &Config, member: usize, cell: usize, value: f32) -> f64;

    /// The most surprising cell of each of some `rows`, given their `evidence`.
    fn worst_cells(&self, scorer: &Scorer, rows: &[usize], evidence: &[RowEvidence]) -> Vec<Option<WorstCell>>;

    /// A kernel density estimate of the rows that a member generates, if distances between rows are meaningful.
    fn kernel_density(&self, model: &Autoencoder, member: usize, key: Key) -> Option<KernelDensity<'_>>;

    /// The sample sizes for scoring, in proportion to a training that saw this many rows.
    fn effort(&self, rows_seen: usize) -> Effort;
}

/// A hash of some values in single precision, so that a copy of the data in that precision has the same.
pub fn hash(values: impl Iterator<Item = f64>) -> u64 {
    let bits = values.map(|value| if value.is_nan() { u32::MAX } else { (value as f32 + 0.0).to_bits() });
    xxhash_rust::xxh3::xxh3_64(&Vec::from_iter(bits.flat_map(u32::to_le_bytes)))
}

/// The sample sizes used in scoring. A table's row is far cheaper than an image.
pub struct Effort {
    /// The held-out rows that calibrate the p-values.
    pub calibration_rows: usize,
    /// The rows drawn from the model to estimate the null distribution under a missingness pattern.
    pub reference_rows: usize,
    /// The importance draws for each reference row.
    pub reference_draws: usize,
    /// How many times the usual number of rows a chunk takes, since each member sees only some of them.
    pub chunk_factor: usize,
}

/// Data seen through a model's schema.
pub enum Prepared<'a> {
    Table(TableRows<'a>),
    Images(ImageRows<'a>),
}

impl<'a> Prepared<'a> {
    /// `data` must have been read for the model with this `schema`, or have trained it.
    pub fn new(schema: &'a Schema, data: &'a Data) -> Result<Self> {
        match (schema, data) {
            (Schema::Images(pixels), Data::Images(images)) => ImageRows::new(pixels, &images.array).map(Self::Images),
            (Schema::Table(fields), Data::Table(table)) => TableRows::new(fields, table).map(Self::Table),
            _ => Err(schema.require_kind(data).expect_err("the kinds differ")),
        }
    }
}

impl<'a> Deref for Prepared<'a> {
    type Target = dyn Dataset + 'a;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Table(rows) => rows,
            Self::Images(rows) => rows,
        }
    }
}

/// The shape of one row of data with this `schema`. It fails if that is too large, or does not suit the settings.
pub fn layout(schema: &Schema, config: &Config) -> Result<Layout> {
    match schema {
        Schema::Table(fields) if !fields.are_valid(config.split.refits) => {
            Err(Error::Data("the columns do not fit the settings".into()))
        }
        Schema::Table(fields) => {
            let problem = "a table has no pixels to convolve. Leave out `channels` and ⟨preset⟩";
            require(config.model.network.channels.is_empty(), problem).map(|()| Layout::Table(slots(fields)))
        }
        Schema::Images(pixels) => {
            pixels.check()?;
            let [low, high] = pixels.span;
            let is_unbounded = config.model.likelihood.name.recipe().support == Support::Real;
            let problem = format_args!(
                "that likelihood needs images with values from 0 to 1, and these run from {low} to {high}. Rescale the \
                 data, or add ⟨set likelihood=gaussian⟩"
            );
            require(is_unbounded || low >= 0.0 && high <= 1.0, problem).map(|()| Layout::Image(pixels.shape()))
        }
    }
}
