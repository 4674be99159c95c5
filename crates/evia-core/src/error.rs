//! The error type. Each message names the cause and the remedy.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// The result of anything that depends on a user's files or settings.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure that the user can put right.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operation on a file failed.
    #[error("cannot {action} {}: {source}. {}", path.display(), remedy(source))]
    Io {
        /// The operation, as a verb such as `read`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// A file's content cannot be used.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong, and what to do.
        problem: String,
    },
    /// The data does not suit the model or the task.
    #[error("{0}")]
    Data(String),
    /// A setting is unknown, out of range, or at odds with another.
    #[error("{0}")]
    Setting(String),
    /// Training diverged.
    #[error(
        "training diverged at step {step}: {cause}. No good model was overwritten. Start again with a lower \
         `learning_rate`, or a lower `step_size` if the sampler is `langevin`"
    )]
    Diverged {
        /// The step at which the divergence was detected.
        step: usize,
        /// The symptom, such as a gradient that is not finite.
        cause: String,
    },
}

fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => "Check its permissions",
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "Free some space and try again"
        }
        _ => "Check the path",
    }
}

impl Error {
    /// Reports divergence at step `index` (from 0) unless the optimiser `moved` this `part` of the model.
    pub fn diverged_unless(moved: bool, part: &str, index: usize) -> Result<()> {
        let cause = || format!("the {part}'s gradient is not finite");
        if moved { Ok(()) } else { Err(Self::Diverged { step: index + 1, cause: cause() }) }
    }

    /// A function for `map_err` that wraps the I/O error of an `action` on a file.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source }
    }

    /// A `problem` with a file's content, and its remedy.
    pub fn file(path: &Path, problem: impl Display) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}
