//! What all of evia's crates share: the error type, the processes of a distributed job, and named arrays.

pub mod distributed;
mod error;
mod remedy;

pub use error::{Error, Result};
pub use remedy::{OPTIONS, reword};

/// A callback for each of a model's arrays, with its name and shape. Saving reads the values; loading sets them.
pub type Visitor<'a> = dyn FnMut(&str, &[usize], &mut [f32]) + 'a;

/// The number of values in an array of this shape, or `usize::MAX` if there are more.
pub fn len_of(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}
