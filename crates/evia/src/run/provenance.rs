//! What a saved model knows of the data that it was trained on.

use std::path::{Path, PathBuf};

use evia_data::{Reading, Schema, extension};

use super::format::Stored;
use super::{Checkpoint, RunFile, Saved};

/// How to recognise a model's training data.
#[derive(Debug)]
pub struct Provenance {
    /// Where it was, if the run has a checkpoint.
    pub path: Option<PathBuf>,
    schema: Schema,
    fingerprint: Option<u64>,
}

impl Provenance {
    /// That of a run folder or a model file, if it opens.
    pub fn of(model: &Path) -> Option<Self> {
        let (schema, fingerprint) = match super::open(model).ok()?.0 {
            Saved::Fitted(fitted) => (fitted.schema(), fitted.training_data),
            Saved::Regression(it) => (Schema::Table(it.design.fields), it.training_data),
        };
        let folder = if model.is_dir() { model } else { model.parent()? };
        let stored = Stored::read(&RunFile::Checkpoint.within(folder));
        let checkpoint = stored.and_then(|stored| stored.header::<Checkpoint>("checkpoint"));
        Some(Self { path: checkpoint.ok().map(|it| it.source.path), schema, fingerprint })
    }

    /// Whether a file has the training data's values, wherever it is now.
    pub fn matches(&self, file: &Path) -> bool {
        let read = || evia_data::read(file, &Reading::default(), Some(&self.schema));
        file.is_file()
            && !["png", "html", "htm"].contains(&extension(file).as_str())
            && self.fingerprint.is_some_and(|own| read().is_ok_and(|data| self.schema.fingerprint(&data) == own))
    }
}
