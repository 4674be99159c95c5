//! Images from arrays, files and CIFAR's records, and the masks that put holes in them.

mod cifar;
mod files;
mod frame;
mod mask;
mod pixels;
mod restore;

use std::path::PathBuf;

pub(super) use files::{Found, files_in, from_files, locate};
pub use frame::Frame;
pub use mask::Mask;
pub(crate) use pixels::MOST_PIXELS;
pub use pixels::Pixels;
pub use restore::{restore, restored_array, restored_paths};

use crate::{Array, Problem, Reading};

/// Images of one size.
#[derive(Debug)]
pub struct Images {
    /// `[N, H, W]` or `[N, H, W, C]`. NaN marks a gap.
    pub array: Array,
    /// How images of other sizes are brought to that one, unless they are refused.
    pub frame: Option<Frame>,
    /// The height and width of each as it was stored, upright.
    pub sizes: Vec<[usize; 2]>,
    /// The file of each, if they came from files.
    pub files: Vec<PathBuf>,
    /// What was resized or skipped.
    pub notes: Vec<String>,
}

pub(super) fn from_array(array: Array, reading: &Reading, model: Option<&Pixels>) -> Problem<Images> {
    let size = [array.shape[1], array.shape[2]];
    let frame = Frame::asked(reading, model)?;
    let (sizes, mut notes) = (vec![size; array.rows()], Vec::new());
    let array = match frame.filter(|frame| frame.size != size) {
        Some(frame) => {
            notes.push(frame.describe(array.rows()));
            frame.apply_to_array(&array)?
        }
        None => array,
    };
    Ok(Images { array, frame, sizes, files: Vec::new(), notes })
}
