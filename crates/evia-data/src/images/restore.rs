//! Pastes inpainted pixels back into the original image, at that file's own size and bit depth.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use image::imageops::FilterType;
use image::{DynamicImage, ImageBuffer, ImageFormat};

use super::files::{channels_for, is_deep, open, samples};
use super::{Images, Mask};
use crate::output::is_same;
use crate::{Array, Dtype, Error, Result, replace};

fn from_samples(samples: Vec<u16>, [height, width]: [usize; 2], channels: usize) -> DynamicImage {
    let (width, height) = (width as u32, height as u32);
    let image = match channels {
        1 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma16),
        2 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLumaA16),
        3 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb16),
        _ => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgba16),
    };
    image.expect("as many samples as the shape has")
}

/// A PNG's path in `folder` for each of the files, laid out as they are under the first of the `inputs`.
///
/// Unless `force`, the folder may not be one of the inputs, and no path one of the files.
pub fn restored_paths(images: &Images, inputs: &[&Path], folder: &Path, force: bool) -> Result<Vec<PathBuf>> {
    let root = if inputs[0].is_dir() { inputs[0] } else { inputs[0].parent().unwrap_or(inputs[0]) };
    let output = |file: &PathBuf| folder.join(file.strip_prefix(root).unwrap_or(file)).with_extension("png");
    let paths: Vec<PathBuf> = images.files.iter().map(output).collect();
    let mut seen = HashSet::new();
    if let Some(twice) = paths.iter().find(|path| !seen.insert(*path)) {
        return Err(Error::file(twice, "two images would be written there. Rename one of them"));
    }
    let read = images.files.iter().map(PathBuf::as_path).chain(inputs.iter().copied());
    let read: HashSet<PathBuf> = read.filter_map(|path| path.canonicalize().ok()).collect();
    let replaces = |path: &PathBuf| path.canonicalize().is_ok_and(|path| read.contains(&path));
    if !force && (inputs.iter().any(|input| is_same(input, folder)) || paths.iter().any(replaces)) {
        return Err(Error::file(folder, "it holds inputs. Choose another folder, or add ⟨force⟩ to replace them"));
    }
    Ok(paths)
}

/// Image number `index`, upright, with its holes taken from `filled` and all else as it was.
fn restored(images: &Images, mask: &Mask, filled: &Array, index: usize) -> Result<DynamicImage> {
    let (Some(file), Some(frame)) = (images.files.get(index), images.frame) else {
        return Err(Error::Data("only images that came from files have a size of their own. Ask for an array".into()));
    };
    let (original, bitmap) = (open(file)?, mask.stored(images, index, frame)?);
    let (colour, [left, top, across, down]) = (original.color(), frame.window(original.width(), original.height()));
    let channels = channels_for(&[colour]);

    let (mut small, unit) = (Vec::new(), if filled.values.dtype() == Dtype::U8 { 257.0 } else { 1.0 });
    filled.each_in_row(index, |value| small.push((value * unit) as u16));
    let small = from_samples(small, frame.size, filled.shape.get(3).copied().unwrap_or(1));
    let inpainted = samples(small.resize_exact(across, down, FilterType::CatmullRom), channels);

    let mut whole = samples(original, channels);
    for (x, y, _) in bitmap.enumerate_pixels().filter(|(.., cover)| cover[0] > 0.0) {
        let [from, to] = [(y - top) * across + x - left, y * bitmap.width() + x].map(|it| it as usize * channels);
        whole[to..to + channels].copy_from_slice(&inpainted[from..from + channels]);
    }
    let whole = from_samples(whole, images.sizes[index], channels);
    Ok(match channels {
        _ if is_deep(colour) => whole,
        1 => whole.into_luma8().into(),
        2 => whole.into_luma_alpha8().into(),
        3 => whole.into_rgb8().into(),
        _ => whole.into_rgba8().into(),
    })
}

/// Image number `index` at its original size, with its holes taken from `filled`, as `[H, W]` or `[H, W, C]`.
pub fn restored_array(images: &Images, mask: &Mask, filled: &Array, index: usize) -> Result<Array> {
    let image = restored(images, mask, filled, index)?;
    let channels = channels_for(&[image.color()]);
    let shape = images.sizes[index].into_iter().chain((channels > 1).then_some(channels)).collect();
    let values = if is_deep(image.color()) { samples(image, channels).into() } else { image.into_bytes().into() };
    Ok(Array { shape, values })
}

/// Writes image number `index` as a PNG at its original size, with its holes taken from `filled`.
pub fn restore(images: &Images, mask: &Mask, filled: &Array, index: usize, path: &Path) -> Result<()> {
    let (whole, folder) = (restored(images, mask, filled, index)?, path.parent().unwrap_or(path));
    std::fs::create_dir_all(folder).map_err(Error::io("create the folder", folder))?;
    replace(path, |file| whole.write_to(file, ImageFormat::Png).map_err(std::io::Error::other))
}
