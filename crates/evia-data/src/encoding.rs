//! Decodes numbers from the bytes of an npy or IDX file.

use std::io::Read;

use super::read::damaged;
use crate::{Problem, Values};

/// How a file stores one number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Encoding {
    pub size: usize,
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
    /// The encoding that NumPy calls `name`, such as `<f4`.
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

    pub fn decode(self, bytes: &[u8]) -> Values {
        (self.decode)(bytes)
    }

    /// Reads `len` values, a megabyte at a time so that their bytes are never all held beside them.
    pub fn read(self, reader: &mut impl Read, len: usize) -> Problem<Values> {
        let (mut values, mut buffer) = (self.decode(&[]), vec![0; (len * self.size).min(1 << 20)]);
        for done in (0..len * self.size).step_by(1 << 20) {
            buffer.truncate(len * self.size - done);
            reader.read_exact(&mut buffer).map_err(damaged)?;
            values.append(self.decode(&buffer), len);
        }
        Ok(values)
    }
}
