//! The folder that one training run owns.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use evia_data::{LOCK, PARTIAL_PREFIX, write_file};

use crate::{Error, Result, distributed};

/// The folder in which a run waits while another is trained to replace it.
const PREVIOUS: &str = ".evia-previous";

/// The files of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunFile {
    /// What was asked for, kept only until the first checkpoint so that a run killed before then can resume.
    Request,
    /// The optimisers, particles and step.
    Checkpoint,
    /// The weights and the schema.
    Model,
    /// Every resolved setting.
    Config,
    /// The metrics at each validation.
    Metrics,
    /// A grid of samples.
    Samples,
    /// Held-out images above their reconstructions.
    Reconstructions,
    /// The imputation accuracy on a table's known cells that were hidden.
    SelfCheck,
    /// What the report draws.
    Summary,
    /// The report.
    Report,
    /// Which of Python's estimators saved the model, and the types of its frame.
    Estimator,
}

impl RunFile {
    /// What a run leaves.
    const RESULTS: [Self; 10] = {
        use RunFile::*;
        [Checkpoint, Model, Config, Metrics, Samples, Reconstructions, SelfCheck, Summary, Report, Estimator]
    };

    /// The file of a run that has the name of `path`, if there is one.
    pub fn at(path: &Path) -> Option<Self> {
        Self::RESULTS.into_iter().chain([Self::Request]).find(|file| path.ends_with(file.within(Path::new(""))))
    }

    /// Whether a folder holds a run, finished or not.
    pub fn is_run(folder: &Path) -> bool {
        folder.join(LOCK).exists() || Self::Model.within(folder).is_file()
    }

    /// The file's path in a run folder.
    pub fn within(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Request => "request.toml",
            Self::Checkpoint => "checkpoint.safetensors",
            Self::Model => "model.safetensors",
            Self::Config => "config.toml",
            Self::Metrics => "metrics.csv",
            Self::Samples => "samples.png",
            Self::Reconstructions => "reconstructions.png",
            Self::SelfCheck => "selfcheck.csv",
            Self::Summary => "summary.json",
            Self::Report => "report.html",
            Self::Estimator => "estimator.json",
        })
    }
}

/// A run folder, locked against other processes while this lives. In a distributed job only the root rank writes to it.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    _lock: Option<File>,
}

impl RunFolder {
    /// Opens the folder, creating it if need be, and sweeps up any file that a killed run left half written.
    pub fn lock(path: &Path) -> Result<Self> {
        if !distributed::is_root() {
            return Ok(Self { path: path.to_owned(), _lock: None });
        }
        fs::create_dir_all(path).map_err(Error::io("create the folder", path))?;
        let lock = File::create(path.join(LOCK)).map_err(Error::io("write in", path))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let problem = "another evia is training into it. Wait for that one, or choose another folder";
            return Err(Error::file(path, problem));
        }
        for entry in fs::read_dir(path).map_err(Error::io("read", path))?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PARTIAL_PREFIX) {
                remove(&entry.path())?;
            }
        }
        Ok(Self { path: path.to_owned(), _lock: Some(lock) })
    }

    /// Locks the folder for a new run. Replacing a run that is there takes `force`.
    pub fn for_new_run(path: &Path, force: bool) -> Result<Self> {
        let folder = Self::lock(path)?;
        if !force && distributed::is_root() {
            folder.require_vacant()?;
        }
        Ok(folder)
    }

    /// The path of one of the run's files.
    pub fn file(&self, file: RunFile) -> PathBuf {
        file.within(&self.path)
    }

    /// Refuses a folder in which a new run would replace something.
    pub(crate) fn require_vacant(&self) -> Result<()> {
        let taken = RunFile::RESULTS.map(|file| self.file(file)).into_iter().find(|path| path.exists());
        let problem = "it exists. Replace that run with ⟨force⟩, choose another folder, or if it was stopped finish it \
                       with ⟨resume⟩";
        taken.map_or(Ok(()), |path| Err(Error::file(&path, problem)))
    }

    /// Runs `train`, which writes a new run here. If it fails, a model that was here comes back with all its files.
    ///
    /// That run waits in a hidden folder meanwhile, and stays there if the process is killed. Unless `train` `is_new`,
    /// it resumes the run that replaced that one.
    pub(crate) fn replacing<T>(&self, is_new: bool, train: impl FnOnce() -> Result<T>) -> Result<T> {
        if !distributed::is_root() {
            return train();
        }
        let previous = self.path.join(PREVIOUS);
        let carry = |from: &Path, to: &Path| {
            let mut files = RunFile::RESULTS.into_iter().filter(|file| file.within(from).exists());
            files.try_for_each(|file| fs::rename(file.within(from), file.within(to))).map_err(Error::io("write in", to))
        };
        if is_new && !previous.exists() && self.file(RunFile::Model).exists() {
            fs::create_dir(&previous).map_err(Error::io("create the folder", &previous))?;
            carry(&self.path, &previous)?;
        }
        let outcome = train();
        if previous.exists() {
            if outcome.is_err() {
                RunFile::RESULTS.into_iter().try_for_each(|file| self.remove(file))?;
                carry(&previous, &self.path)?;
            }
            fs::remove_dir_all(&previous).map_err(Error::io("remove", &previous))?;
        }
        outcome
    }

    /// Removes an earlier run's files and no others, except `kept`, which the new run has replaced already.
    pub fn clear_except(&self, kept: RunFile) -> Result<()> {
        // While the request is there, resuming starts afresh, so no files of two runs are ever taken for one.
        let files = RunFile::RESULTS.into_iter().chain([RunFile::Request]);
        files.filter(|&file| file != kept).try_for_each(|file| self.remove(file))
    }

    /// Removes one file, if it is there.
    pub fn remove(&self, file: RunFile) -> Result<()> {
        remove(&self.file(file))
    }

    /// Replaces one file with text.
    pub fn write_text(&self, file: RunFile, text: &str) -> Result<()> {
        write_file(&self.file(file), text)
    }
}

impl Drop for RunFolder {
    /// A run that never began leaves no folder behind.
    fn drop(&mut self) {
        if distributed::is_root() && fs::read_dir(&self.path).is_ok_and(|entries| entries.count() == 1) {
            let _ = fs::remove_file(self.path.join(LOCK)).and_then(|()| fs::remove_dir(&self.path));
        }
    }
}

fn remove(path: &Path) -> Result<()> {
    match if distributed::is_root() { fs::remove_file(path) } else { Ok(()) } {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", path)(error)),
        _ => Ok(()),
    }
}
