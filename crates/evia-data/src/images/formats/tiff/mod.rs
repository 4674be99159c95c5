//! TIFF, in every type of number and with any number of pages.

mod overlay;
mod read;
mod write;

pub use read::Stack;
use tiff::tags::SampleFormat::{self, IEEEFP, Int, Uint};
pub use write::encode;

use crate::Dtype;

/// Each type's sample format and bits.
const TYPES: [(Dtype, SampleFormat, u16); 10] = [
    (Dtype::U8, Uint, 8),
    (Dtype::U16, Uint, 16),
    (Dtype::U32, Uint, 32),
    (Dtype::U64, Uint, 64),
    (Dtype::I8, Int, 8),
    (Dtype::I16, Int, 16),
    (Dtype::I32, Int, 32),
    (Dtype::I64, Int, 64),
    (Dtype::F32, IEEEFP, 32),
    (Dtype::F64, IEEEFP, 64),
];
