//! Values that stay in their file, and are read by the system as they are touched.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use super::encoding::Encoding;
use super::read::damaged;
use crate::{Array, Problem, Values, len_of};

/// A smaller file is loaded, and may then change or go away during the job.
pub(super) const LEAST_BYTES: u64 = 1 << 26;

/// Maps some of a file's bytes.
#[expect(unsafe_code)]
pub(super) fn map(file: &File, start: u64, len: usize) -> io::Result<Mmap> {
    // SAFETY: the mapping is read-only, and every bit pattern is a valid number. It is sound while nobody writes to
    // these bytes. For an input, evia replaces files by renaming, which leaves a mapping as it was, and the manual
    // tells users not to change or shorten a large one while a job runs. A spill has no name by which others could
    // reach it, and each of its columns has bytes of its own, which are mapped after their last write.
    unsafe { MmapOptions::new().offset(start).len(len).map(file) }
}

/// The values of a large npy or IDX file.
#[derive(Clone, Debug)]
pub struct Mapped {
    bytes: Arc<Mmap>,
    encoding: Encoding,
}

impl PartialEq for Mapped {
    fn eq(&self, other: &Self) -> bool {
        self.pieces().eq(other.pieces())
    }
}

impl Mapped {
    /// The array whose values run in row-major order from `start` to the file's end, if they do. Any other file is left
    /// to the readers, which know what to say of it.
    pub(super) fn array(file: &File, start: u64, shape: Vec<usize>, encoding: Encoding) -> Problem<Option<Array>> {
        let stored = file.metadata().map_err(damaged)?.len().saturating_sub(start) as usize;
        match len_of(&shape).saturating_mul(encoding.size()) {
            promised if promised > stored => Err(damaged(io::ErrorKind::UnexpectedEof.into())),
            promised if promised == stored => {
                let bytes = map(file, start, stored)
                    .map_err(|error| format!("it cannot be mapped: {error}. Use a part of it"))?;
                Ok(Some(Array { shape, values: Values::Mapped(Self { bytes: bytes.into(), encoding }) }))
            }
            _ => Ok(None),
        }
    }

    /// Some of the values, in memory.
    pub fn load(&self, range: Range<usize>) -> Values {
        let size = self.encoding.size();
        self.encoding.decode(&self.bytes[range.start * size..range.end * size])
    }

    /// All of them.
    pub(super) fn load_all(&self) -> Values {
        self.encoding.decode(&self.bytes)
    }

    /// All of them, a megabyte at a time.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Values> {
        self.bytes.chunks(1 << 20).map(|piece| self.encoding.decode(piece))
    }
}
