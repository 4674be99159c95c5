//! The run folder, and the files of models and checkpoints.

mod calibration;
mod checkpoint;
mod fitted;
mod folder;
mod format;
mod metrics;
mod regressor;
mod summary;

pub use calibration::{Calibration, Surprise};
pub(crate) use checkpoint::{Checkpoint, Source};
pub use fitted::Fitted;
pub use folder::{RunFile, RunFolder};
pub use format::{FORMAT_VERSION, identify};
pub(crate) use metrics::read_metrics;
pub use regressor::Regressor;
pub use summary::{Bins, ColumnCheck, ColumnView, LatentView, Png, Summary, TableView};
