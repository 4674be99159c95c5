//! Many images in one PNG.

use std::path::Path;

use evia_data::images::Pixels;
use evia_data::{Array, write_file};
use image::{DynamicImage, Rgb, RgbImage, imageops};

use crate::run::Png;
use crate::{Error, Result};

const GAP: usize = 2;
const MAX_PIXELS: usize = 100_000_000;

/// Writes `images` in lines of `columns`, or as a square. Three or four channels are colour; others show the first.
pub fn write_grid(path: &Path, images: &Array, pixels: &Pixels, columns: Option<usize>) -> Result<()> {
    let columns = columns.unwrap_or_else(|| (images.rows() as f64).sqrt().ceil() as usize);
    let png = grid_png(images, pixels, columns).map_err(|problem| Error::file(path, problem))?;
    write_file(path, &png.0)
}

pub(crate) fn grid_png(images: &Array, pixels: &Pixels, columns: usize) -> Result<Png> {
    let [height, width, channels] = pixels.shape();
    let (across, down) = (columns * (width + GAP) + GAP, images.rows().div_ceil(columns) * (height + GAP) + GAP);
    if across * down > MAX_PIXELS {
        return Err(Error::Data(format!("a grid of {across} by {down} pixels is too large. Write npy instead")));
    }
    let is_colour = matches!(channels, 3 | 4);
    let mut grid = RgbImage::from_pixel(across as u32, down as u32, Rgb([96; 3]));
    for index in 0..images.rows() {
        let mut values = Vec::new();
        pixels.encode(images, index, &mut values);
        let image = RgbImage::from_fn(width as u32, height as u32, |x, y| {
            let pixel = &values[(y as usize * width + x as usize) * channels..];
            Rgb([0, 1, 2].map(|channel| (pixel[if is_colour { channel } else { 0 }] * 255.0).round() as u8))
        });
        let (left, top) = (GAP + index % columns * (width + GAP), GAP + index / columns * (height + GAP));
        imageops::replace(&mut grid, &image, left as i64, top as i64);
    }
    let grid = DynamicImage::from(grid);
    Ok(encode(if is_colour { grid } else { grid.to_luma8().into() }))
}

pub(super) fn encode(image: DynamicImage) -> Png {
    Png(evia_data::images::picture_as_png(&image))
}
