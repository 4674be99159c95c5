//! The random masks that an inpainter trains on.

use rand::RngExt;

use super::masked::repeat_channels;
use crate::{Generator, Matrix, Noise, choice, matrix};

choice! {
    /// The distribution of the training masks.
    Masks {
        /// Up to three rectangles of any size, or scattered pixels at any rate.
        Varied,
        /// `Block` or `Pixels`, with equal probability.
        Published,
        /// A block of half the height and half the width.
        Block,
        /// A quarter of the pixels.
        Pixels,
    }
}

/// 1 for each value that is kept, in an image of this shape for each row of `noise`.
pub fn draw_masks(kind: Masks, [height, width, channels]: [usize; 3], noise: &mut Noise) -> Matrix {
    let masks = noise.generators().iter_mut().flat_map(|generator| mask(kind, [height, width], generator));
    repeat_channels(matrix(masks.collect(), height * width), channels)
}

fn mask(kind: Masks, size: [usize; 2], generator: &mut Generator) -> Vec<f32> {
    let mut keep = vec![1.0; size[0] * size[1]];
    let (blocks, probability) = match kind {
        Masks::Block => (1, 0.0),
        Masks::Pixels => (0, 0.25),
        Masks::Published if generator.random() => (1, 0.0),
        Masks::Published => (0, 0.25),
        Masks::Varied if generator.random_bool(0.2) => (0, generator.random_range(0.05..0.9)),
        Masks::Varied => (generator.random_range(1..=3), 0.0),
    };
    for _ in 0..blocks {
        let [down, across] = size.map(|side| {
            // Varied blocks run from scratches to most of the image.
            let fraction = if kind == Masks::Varied { generator.random_range(0.0..0.75) } else { 0.5 };
            let length = ((fraction * side as f32) as usize).max(1);
            let first = generator.random_range(0..=side - length);
            first..first + length
        });
        down.for_each(|row| keep[row * size[1]..][across.clone()].fill(0.0));
    }
    if probability > 0.0 {
        keep.fill_with(|| f32::from(!generator.random_bool(probability)));
    }
    keep
}
