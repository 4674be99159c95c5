//! Whole jobs, as the command line runs them.

mod budget;
mod infer;
mod pictures;
mod sample;
mod train;

pub use infer::{encode, reconstruct};
pub use sample::sample;
pub use train::{TrainRequest, Trained, resume, train};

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

/// How many rows to take at once, when each becomes `values_per_row` values.
fn chunk_rows(values_per_row: usize) -> usize {
    ((1 << 19) / values_per_row).clamp(8, 256)
}
