//! Images from arrays, files and CIFAR's records, and the masks that put holes in them.

mod cifar;
mod files;
mod formats;
mod frame;
mod holes;
mod mask;
mod pixels;
mod raster;
mod resample;
mod restore;

use std::path::PathBuf;

pub(super) use files::{Found, load, locate};
pub use formats::{is_foreign, picture_as_png};
pub use frame::Frame;
pub use mask::Mask;
pub use pixels::Pixels;
pub use restore::{require_restorable, restore, restored_arrays, restored_paths};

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
    /// Each image's file, if they came from files. The pages of a TIFF all have its path.
    pub files: Vec<PathBuf>,
    /// Notes for the user on what was resized or skipped.
    pub notes: Vec<String>,
    sources: Vec<files::Source>,
    /// Whether each pixel had colour, if the model knows only grey. Otherwise it is empty.
    coloured: Vec<bool>,
    /// Whether the array that was given had no axis to count images.
    is_single: bool,
}

impl Images {
    /// The number of files that the images came from.
    pub fn file_count(&self) -> usize {
        self.sources.len()
    }

    /// Drops the first axis of a result if the input was one image without that axis.
    pub fn shaped_as_given(&self, mut result: Array) -> Array {
        result.shape.drain(..usize::from(self.is_single));
        result
    }
}

pub(super) fn from_array(mut array: Array, reading: &Reading, model: Option<&Pixels>) -> Problem<Images> {
    let is_single = model.is_some_and(|model| model.is_one_image(&array.shape));
    if is_single {
        array.shape.insert(0, 1);
    }
    let size = [array.shape[1], array.shape[2]];
    let frame = Frame::asked(reading, model)?;
    let resize = frame.filter(|frame| frame.size != size);
    let notes = Vec::from_iter(resize.map(|frame| frame.describe(array.rows())));
    let array = if let Some(frame) = resize { frame.apply_to_array(&array)? } else { array };
    let (sizes, mut coloured) = (vec![size; array.rows()], Vec::new());
    if let (&[rows, _, _, channels @ (3 | 4)], true) = (&array.shape[..], model.is_some_and(|it| it.has_equal_channels))
    {
        for row in 0..rows {
            let (mut image, dtype) = (Vec::new(), array.values.dtype());
            array.each_in_row(row, |value| image.push(value));
            coloured.extend(image.chunks(channels).map(|pixel| raster::is_coloured(pixel, dtype)));
        }
    }
    Ok(Images { array, frame, sizes, files: Vec::new(), notes, sources: Vec::new(), coloured, is_single })
}
