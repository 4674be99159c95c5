//! The run folder, and the files of models and checkpoints.

mod checkpoint;
mod fitted;
mod folder;
pub(crate) mod format;
mod metrics;
mod migrate;
mod provenance;
mod summary;

pub(crate) use checkpoint::{Checkpoint, Source};
pub use evia_latent::train::History;
pub use folder::{RunFile, RunFolder};
pub use format::FORMAT_VERSION;
pub(crate) use metrics::read_metrics;
pub(crate) use provenance::Provenance;
pub use summary::{Bins, ColumnCheck, ColumnView, LatentView, Png, Summary, TableView};

pub use crate::model::{Ensemble, Fitted, Model};
pub use crate::regression::{Design, Regressor};

/// The content of a model file.
pub enum Saved {
    /// A model of a table or of images.
    Fitted(Box<Fitted>),
    /// A regression model.
    Regression(Box<Regressor>),
}

/// Opens a run folder or a model file of any kind. Also returns the version of its format.
pub fn open(path: &std::path::Path) -> crate::Result<(Saved, u32)> {
    let stored = &format::Stored::model_at(path)?;
    let saved = match stored.envelope.kind == Regressor::KIND {
        true => Saved::Regression(Regressor::decode(stored)?.into()),
        false => Saved::Fitted(Fitted::decode(stored)?.into()),
    };
    Ok((saved, stored.envelope.format_version))
}
