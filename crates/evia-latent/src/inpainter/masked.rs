//! Images with holes, as the inpainter's networks see them.

use crate::{Matrix, Observed, matrix, values};

/// A batch of masked images. The true values in their holes are not kept.
pub struct MaskedImages {
    /// x_mask: from -1 to 1, with 0 in the holes.
    pub masked: Matrix,
    /// k: 1 for a pixel whose channels are all known.
    pub keep: Matrix,
    /// 1 for each value of the other pixels.
    pub holes: Matrix,
}

impl MaskedImages {
    /// Masks images of this shape, whose values run from 0 to 1.
    pub fn new(observed: &Observed, [height, width, channels]: [usize; 3]) -> Self {
        let keep: Vec<f32> = values(observed.known()).chunks(channels).map(|pixel| pixel.iter().product()).collect();
        let keep = matrix(keep, height * width);
        let known = repeat_channels(keep.clone(), channels);
        Self { masked: (observed.values() * 2.0 - 1.0) * known.clone(), holes: 1.0 - known, keep }
    }

    /// Concatenates images along their channels.
    pub(super) fn stack(&self, parts: Vec<Matrix>) -> Matrix {
        let [rows, pixels] = self.keep.dims();
        let by_pixel = |part: Matrix| part.reshape([(rows * pixels) as i64, -1]);
        Matrix::cat(parts.into_iter().map(by_pixel).collect(), 1).reshape([rows as i64, -1])
    }

    /// An image with the mask k as its last channel.
    pub(super) fn with_mask(&self, image: Matrix) -> Matrix {
        self.stack(vec![image, self.keep.clone()])
    }
}

/// Repeats each pixel's value in each of `channels` channels.
pub(super) fn repeat_channels(plane: Matrix, channels: usize) -> Matrix {
    let width = plane.dims()[1] * channels;
    matrix(values(plane).into_iter().flat_map(|it| std::iter::repeat_n(it, channels)).collect(), width)
}
