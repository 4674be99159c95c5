//! Images from arrays, files and CIFAR's records, and the masks that put holes in them.

mod cifar;
mod files;
mod frame;
mod mask;
mod pixels;
mod restore;

use std::path::PathBuf;

pub(super) use files::{Found, files_in, load, locate};
pub use frame::Frame;
pub use mask::Mask;
pub use pixels::Pixels;
pub use restore::{restore, restored_array, restored_paths};

use crate::{Array, Problem, Reading};

/// Images of one size.
#[derive(Debug)]
pub struct Images {
    /// The pixels, as `[N, H, W]` or `[N, H, W, C]`. NaN marks a missing value.
    pub array: Array,
    /// How images of other sizes are resized to this one, or `None` if they are refused.
    pub frame: Option<Frame>,
    /// Each image's original height and width, after its EXIF rotation.
    pub sizes: Vec<[usize; 2]>,
    /// Each image's file, if they came from files.
    pub files: Vec<PathBuf>,
    /// Notes for the user on what was resized or skipped.
    pub notes: Vec<String>,
}

pub(super) fn from_array(array: Array, reading: &Reading, model: Option<&Pixels>) -> Problem<Images> {
    let size = [array.shape[1], array.shape[2]];
    let frame = Frame::asked(reading, model)?;
    let resize = frame.filter(|frame| frame.size != size);
    let notes = Vec::from_iter(resize.map(|frame| frame.describe(array.rows())));
    let array = if let Some(frame) = resize { frame.apply_to_array(&array)? } else { array };
    let sizes = vec![size; array.rows()];
    Ok(Images { array, frame, sizes, files: Vec::new(), notes })
}
