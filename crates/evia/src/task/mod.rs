//! Whole jobs, as the command line runs them.

mod budget;
mod forecast;
mod hide;
mod impute;
mod infer;
mod inpaint;
mod pictures;
mod sample;
mod selfcheck;
mod session;
mod train;

pub use impute::{imputations, impute, reconstruct_table};
pub use infer::{encode, reconstruct_images};
pub use inpaint::{Inpainted, inpaint};
pub use sample::{sample_images, sample_table};
pub use selfcheck::ColumnCheck;
pub use session::Trained;
pub use train::{TrainRequest, resume, train, train_to_fill};

use crate::{Error, Result};

/// Hears from a long job, and may stop it. `()` hears nothing.
pub trait Watcher {
    /// Something that the user should know.
    fn note(&mut self, _text: &str) {}

    /// The share of the present stage that is done, and a few words on it.
    fn progress(&mut self, _share: f64, _status: &str) {}

    /// Whether training should save its state and stop.
    fn wants_stop(&self) -> bool {
        false
    }
}

impl Watcher for () {}

/// The most values in a result.
const MOST_VALUES: usize = 1 << 30;

/// Refuses a result of this shape if it would not fit in memory.
fn check_size(shape: &[usize], remedy: &str) -> Result<()> {
    match shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis)) {
        Some(..=MOST_VALUES) => Ok(()),
        _ => Err(Error::Data(format!("a result of shape {shape:?} is past the limit of 2^30 values. {remedy}"))),
    }
}

/// How many rows to take at once, when each becomes `values_per_row` values.
fn chunk_rows(values_per_row: usize) -> usize {
    ((1 << 19) / values_per_row).clamp(4, 256)
}

fn needs(kind: &str) -> Error {
    Error::Data(format!("this takes a model that was trained on {kind}"))
}
