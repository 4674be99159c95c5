//! What an output may replace. Every command asks here before it does any work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use evia_data::{Output, STANDARD_STREAM, images, is_stream, require_writable, resolve, split_name};

use crate::run::{Provenance, RunFile};
use crate::{Error, Result};

/// The outputs of one job.
///
/// An output may replace an earlier result. Without `force` it may not replace an input, the model's training data,
/// a read-only file, a file of a run, or a picture that evia did not write.
#[derive(Debug, Default)]
pub struct Outputs {
    force: bool,
    inputs: HashSet<PathBuf>,
    /// The model that the job uses, and the folder that it saves a new one in.
    model: Option<PathBuf>,
    new_run: Option<PathBuf>,
    claimed: HashSet<PathBuf>,
    /// Read when an output first turns out to exist, and not again for each file of a folder.
    provenance: OnceLock<Option<Provenance>>,
}

impl Outputs {
    /// The outputs of a job that has read nothing yet.
    pub fn new(force: bool) -> Self {
        Self { force, ..Self::default() }
    }

    /// Protects some files or folders that the job reads.
    pub fn reading(mut self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.inputs.extend(inputs.into_iter().map(|input| resolve(split_name(input.as_ref()).0)));
        self
    }

    /// Protects the model that the job uses, if any, and the data that it was trained on.
    pub fn using(self, model: Option<&Path>) -> Self {
        Self { model: model.map(Path::to_owned), provenance: OnceLock::new(), ..self.reading(model) }
    }

    /// Protects the files of the run that the job is about to save, if any.
    pub fn saving(self, run: Option<&Path>) -> Self {
        Self { new_run: run.map(resolve), ..self }
    }

    /// Reserves standard output for something other than a result's file.
    pub fn without_stdout(mut self) -> Self {
        self.claimed.insert(STANDARD_STREAM.into());
        self
    }

    /// The output at `path`, in one of these `formats`.
    pub fn claim(&mut self, path: &Path, formats: &[&str]) -> Result<Output> {
        let output = Output::new(path, formats)?;
        self.reserve(path).map(|()| output)
    }

    /// Checks `paths` that are to be written in a `folder`, which need not exist yet.
    pub fn claim_in(&mut self, folder: &Path, paths: &[PathBuf]) -> Result<()> {
        if !self.force && self.inputs.contains(&resolve(folder)) {
            return Err(Error::file(folder, "it holds inputs. Choose another folder, or add ⟨force⟩ to replace them"));
        }
        require_writable(folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new(".")))?;
        paths.iter().try_for_each(|path| self.reserve(path))
    }

    fn reserve(&mut self, path: &Path) -> Result<()> {
        let place = if is_stream(path) { path.to_owned() } else { resolve(path) };
        if path != Path::new("/dev/null") && !self.claimed.insert(place.clone()) {
            return Err(Error::file(path, "two results would be written there. Give each its own name"));
        }
        match (!self.force && !is_stream(path)).then(|| self.objection(&place)).flatten() {
            Some(why) => Err(Error::file(path, format!("{why}. Choose another name, or add ⟨force⟩ to replace it"))),
            None => Ok(()),
        }
    }

    /// Why the file at a resolved `place` must stay, if it must.
    fn objection(&self, place: &Path) -> Option<&'static str> {
        let folder = place.parent()?;
        let is_run = RunFile::is_run(folder) || self.new_run.as_deref() == Some(folder);
        // A report can always be drawn again.
        if is_run && RunFile::at(place).is_some_and(|file| file != RunFile::Report) {
            return Some("it is one of the files of a run");
        }
        let existing = place.metadata().ok()?;
        if self.inputs.contains(place) {
            Some("it is also an input")
        } else if existing.permissions().readonly() {
            Some("it is read-only")
        } else if images::is_foreign(place) {
            Some("it is a picture that evia did not write")
        } else {
            self.is_training_data(place).then_some("it is the data that the model was trained on")
        }
    }

    fn is_training_data(&self, place: &Path) -> bool {
        let provenance = self.provenance.get_or_init(|| self.model.as_deref().and_then(Provenance::of));
        let Some(provenance) = provenance else { return false };
        // A table without gaps is written as a copy of itself, which is a result like any other.
        provenance.path.as_ref().is_some_and(|path| resolve(split_name(path).0) == place)
            || provenance.matches(place) && !self.inputs.iter().any(|input| provenance.matches(input))
    }
}
