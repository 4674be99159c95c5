//! Opens an input, which may be a file, a pipe or standard input.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::{Error, Result};

/// The name that stands for standard input, or for standard output.
pub const STANDARD_STREAM: &str = "-";
const MAX_PIPED_BYTES: u64 = 1 << 31;

/// Standard input can be read only once, and some jobs read their data twice.
static STDIN: Mutex<Option<File>> = Mutex::new(None);

/// A file at its start. A pipe is first copied to a temporary file, since most formats need to seek.
pub(super) fn open(path: &Path) -> Result<File> {
    let attempt = || {
        if path != Path::new(STANDARD_STREAM) && path != Path::new("/dev/stdin") {
            let file = File::open(path)?;
            return if file.metadata()?.is_file() { Ok(file) } else { spool(file) };
        }
        let mut kept = STDIN.lock().unwrap_or_else(PoisonError::into_inner);
        let file = kept.take().map_or_else(|| spool(io::stdin().lock()), Ok)?;
        let mut file = kept.insert(file).try_clone()?;
        file.rewind().map(|()| file)
    };
    attempt().map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => Error::file(path, "it is past the limit of 2 GB for a pipe. Save it to a file"),
        _ => Error::io("read", path)(error),
    })
}

fn spool(pipe: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    if io::copy(&mut pipe.take(MAX_PIPED_BYTES), &mut file)? == MAX_PIPED_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    file.rewind().map(|()| file)
}
