//! Values that stay in their file, and are read by the system as they are touched.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use super::read::{Problem, damaged};
use super::{Array, Values};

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

/// How a file stores one number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Encoding {
    size: usize,
    decode: fn(&[u8]) -> Values,
}

/// The [`Encoding`] whose numbers this function makes from arrays of this many bytes.
macro_rules! encoding {
    ($size:literal, $from_bytes:expr) => {
        Encoding {
            size: $size,
            decode: |bytes| Vec::from_iter(bytes.as_chunks().0.iter().copied().map($from_bytes)).into(),
        }
    };
}

impl Encoding {
    /// From NumPy's name for it, such as `<f4`.
    pub fn named(name: &str) -> Option<Self> {
        macro_rules! by_name {
            ($($code:literal $size:literal $type:ty),*) => {
                match name.split_at_checked(1)? {
                    (_, "b1") => Some(encoding!(1, |[flag]: [u8; 1]| u8::from(flag != 0))),
                    (">", "f2") => Some(encoding!(2, |bytes| half::f16::from_be_bytes(bytes).to_f32())),
                    (_, "f2") => Some(encoding!(2, |bytes| half::f16::from_le_bytes(bytes).to_f32())),
                    $((">", $code) => Some(encoding!($size, <$type>::from_be_bytes)),
                    (_, $code) => Some(encoding!($size, <$type>::from_le_bytes)),)*
                    _ => None,
                }
            };
        }
        by_name!(
            "u1" 1 u8, "i1" 1 i8, "u2" 2 u16, "i2" 2 i16, "u4" 4 u32, "i4" 4 i32, "u8" 8 u64, "i8" 8 i64,
            "f4" 4 f32, "f8" 8 f64
        )
    }

    pub fn size(self) -> usize {
        self.size
    }

    pub fn decode(self, bytes: &[u8]) -> Values {
        (self.decode)(bytes)
    }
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
        match shape.iter().try_fold(encoding.size, |len, &axis| len.checked_mul(axis)) {
            Some(promised) if promised > stored => Err(damaged(io::ErrorKind::UnexpectedEof.into())),
            Some(promised) if promised == stored => {
                let bytes = map(file, start, stored)
                    .map_err(|error| format!("it cannot be mapped: {error}. Use a part of it"))?;
                Ok(Some(Array { shape, values: Values::Mapped(Self { bytes: bytes.into(), encoding }) }))
            }
            _ => Ok(None),
        }
    }

    /// Some of the values, in memory.
    pub fn load(&self, range: Range<usize>) -> Values {
        self.encoding.decode(&self.bytes[range.start * self.encoding.size..range.end * self.encoding.size])
    }

    /// All of them.
    pub fn load_all(&self) -> Values {
        self.encoding.decode(&self.bytes)
    }

    /// All of them, a megabyte at a time.
    pub fn pieces(&self) -> impl Iterator<Item = Values> {
        self.bytes.chunks(1 << 20).map(|piece| self.encoding.decode(piece))
    }
}
