//! Memory-mapped arrays, whose values stay in their file until they are used.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use super::encoding::Encoding;
use super::read::damaged;
use crate::{Array, Problem, Values, len_of};

/// A smaller file is loaded, and may then change or go away during the job.
pub(super) const MIN_BYTES: u64 = 1 << 26;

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
    /// to the ordinary readers, which report what is wrong with it.
    pub(super) fn array(file: &File, start: u64, shape: Vec<usize>, encoding: Encoding) -> Problem<Option<Array>> {
        let stored = file.metadata().map_err(damaged)?.len().saturating_sub(start) as usize;
        let promised = len_of(&shape).saturating_mul(encoding.size);
        if promised > stored {
            return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
        } else if promised < stored {
            return Ok(None);
        }
        let bytes = map(file, start, stored).map_err(|why| format!("it cannot be mapped: {why}. Use a part of it"))?;
        Ok(Some(Array { shape, values: Values::Mapped(Self { bytes: bytes.into(), encoding }) }))
    }

    /// Loads a range of the values into memory.
    pub fn load(&self, range: Range<usize>) -> Values {
        self.encoding.decode(&self.bytes[range.start * self.encoding.size..range.end * self.encoding.size])
    }

    pub(super) fn load_all(&self) -> Values {
        self.encoding.decode(&self.bytes)
    }

    /// All the values, a megabyte at a time.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Values> {
        self.bytes.chunks(1 << 20).map(|piece| self.encoding.decode(piece))
    }
}
