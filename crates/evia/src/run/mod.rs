//! The run folder, and the files of models and checkpoints.

mod checkpoint;
mod fitted;
mod folder;
mod format;

pub use checkpoint::{Checkpoint, Source};
pub use fitted::Fitted;
pub use folder::{RunFile, RunFolder};
pub use format::FORMAT_VERSION;
