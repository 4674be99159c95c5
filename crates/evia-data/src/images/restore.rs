//! Pastes inpainted pixels back into the original image, at that file's own size and in its own type.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::files::Source;
use super::formats::{Page, encode_png, encode_tiff};
use super::holes::neighbours;
use super::raster::{Layout, Raster, set_channels, white};
use super::resample::{Filter, Resampler};
use super::{Images, Mask};

use crate::{Array, Dtype, Error, Result, extension, write_file};

fn is_tiff(path: &Path) -> bool {
    extension(path).starts_with("tif")
}

/// A path in `folder` for each of the files, laid out as they are under the `input`.
///
/// It is a PNG's, unless only a TIFF can hold the file's pixels.
pub fn restored_paths(images: &Images, input: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let root = if input.is_dir() { input } else { input.parent().unwrap_or(input) };
    let output = |source: &Source| match folder.join(source.path.strip_prefix(root).unwrap_or(&source.path)) {
        path if source.fits_png() => path.with_extension("png"),
        path if is_tiff(&path) => path,
        path => path.with_extension("tif"),
    };
    let paths: Vec<PathBuf> = images.sources.iter().map(output).collect();
    let mut seen = HashSet::new();
    match paths.iter().find(|path| !seen.insert(*path)) {
        Some(twice) => Err(Error::file(twice, "two images would be written there. Rename one of them")),
        None => Ok(paths),
    }
}

/// Refuses `paths`, one for each file, if the format of any cannot hold that file's pixels.
pub fn require_restorable(images: &Images, paths: &[PathBuf]) -> Result<()> {
    match images.sources.iter().zip(paths).find(|(source, path)| !source.fits_png() && !is_tiff(path)) {
        Some((_, path)) => Err(Error::file(path, "a PNG cannot hold this image's values. End the name in .tif")),
        None => Ok(()),
    }
}

/// Gives each hole the last channel of the nearest known pixel, or makes it opaque if there is none.
fn spread_alpha(raster: &mut Raster, holes: &[f32]) {
    let Layout { size: [_, width], channels, dtype, .. } = raster.layout;
    let (alpha, around) = (|pixel: usize| (pixel + 1) * channels - 1, |pixel| neighbours(pixel, holes.len(), width));
    let (mut is_left, mut pending) = (Vec::from_iter(holes.iter().map(|&cover| cover > 0.0)), VecDeque::new());
    for pixel in (0..holes.len()).filter(|&pixel| is_left[pixel]) {
        raster.values.set(alpha(pixel), white(dtype));
        pending.extend(around(pixel).find(|&next| !is_left[next]));
    }
    while let Some(pixel) = pending.pop_front() {
        for next in around(pixel).filter(|&next| std::mem::take(&mut is_left[next])) {
            raster.values.set(alpha(next), raster.values.get(alpha(pixel)));
            pending.push_back(next);
        }
    }
}

/// Takes the holes and the NaNs of image number `index` from `filled`, and leaves all else as it is.
fn paste(raster: &mut Raster, images: &Images, mask: &Mask, filled: &Array, index: usize) -> Result<()> {
    let frame = images.frame.expect("images from files have a frame");
    let (layout @ Layout { size: [height, width], channels, .. }, holes) =
        (raster.layout, mask.stored(images, index, frame)?);
    let [left, top, across, down] = frame.window(width as u32, height as u32).map(|it| it as usize);
    let (own_channels, own_dtype) = (filled.shape.get(3).copied().unwrap_or(1), filled.values.dtype());
    let lacks_alpha = layout.plain_channels().is_multiple_of(2) && !own_channels.is_multiple_of(2);
    if lacks_alpha {
        spread_alpha(raster, &holes);
    }

    // The filter overshoots at edges, and only some types have a black and a white to stop at.
    let [low, high] =
        if matches!(own_dtype, Dtype::U8 | Dtype::U16) { own_dtype.limits() } else { filled.extent([index]) };
    let small = |y: usize, place: usize| {
        (filled.values.get(index * filled.width() + y * frame.size[1] * own_channels + place) - low) as f32
    };
    let resampler = Resampler::new(frame.size, [down, across], own_channels, Filter::CatmullRom);
    let (gain, mut pixel) = (white(layout.dtype) / white(own_dtype), Vec::new());
    for y in 0..height {
        let mut line = None;
        for (x, &cover) in holes.as_raw()[y * width..][..width].iter().enumerate() {
            let cells = (y * width + x) * channels..(y * width + x + 1) * channels;
            if cover == 0.0 && !(layout.dtype.is_float() && cells.clone().any(|it| raster.values.get(it).is_nan())) {
                continue;
            }
            if !(top..top + down).contains(&y) || !(left..left + across).contains(&x) {
                let problem = "it has a NaN outside the centre that the model sees. Crop it, or train without ⟨crop⟩";
                return Err(Error::file(&images.files[index], problem));
            }
            let found = &line.get_or_insert_with(|| resampler.row(y - top, small))[(x - left) * own_channels..];
            pixel.clear();
            pixel.extend(found[..own_channels].iter().map(|&value| gain * (low + f64::from(value)).max(low).min(high)));
            let alpha = Some(raster.values.get(cells.end - 1)).filter(|alpha| !alpha.is_nan());
            set_channels(&mut pixel, layout.plain_channels(), alpha.unwrap_or(white(layout.dtype)));
            layout.to_stored(&mut pixel);
            for (cell, &value) in cells.zip(&pixel) {
                if cover > 0.0 || raster.values.get(cell).is_nan() {
                    raster.values.set(cell, value);
                }
            }
        }
    }
    Ok(())
}

/// Hands `consume` each file, with its pages inpainted from `filled`.
fn each_restored(
    images: &Images,
    mask: &Mask,
    filled: &Array,
    mut consume: impl FnMut(usize, &mut dyn Iterator<Item = Result<Page>>) -> Result<()>,
) -> Result<()> {
    if images.sources.is_empty() {
        return Err(Error::Data("only images that came from files have a size of their own. Ask for an array".into()));
    }
    let mut first = 0;
    for (number, source) in images.sources.iter().enumerate() {
        let mut pages = source.pages()?.zip(first..).map(|(page, index)| {
            let mut page = page?;
            paste(&mut page.raster, images, mask, filled, index).map(|()| page)
        });
        consume(number, &mut pages)?;
        first += source.layouts.len();
    }
    Ok(())
}

/// Each image upright and at its original size, with its holes taken from `filled`, as `[H, W]` or `[H, W, C]`.
pub fn restored_arrays(images: &Images, mask: &Mask, filled: &Array) -> Result<Vec<Array>> {
    let mut arrays = Vec::new();
    each_restored(images, mask, filled, |_, pages| {
        for page in pages {
            let raster = page?.raster;
            let channels = Some(raster.layout.plain_channels()).filter(|&channels| channels > 1);
            let shape = raster.layout.size.into_iter().chain(channels).collect();
            arrays.push(Array { shape, values: raster.into_plain() });
        }
        Ok(())
    })?;
    Ok(arrays)
}

/// Writes each file to its place among `paths`, as a PNG or a TIFF, with its holes taken from `filled`.
pub fn restore(images: &Images, mask: &Mask, filled: &Array, paths: &[PathBuf]) -> Result<()> {
    require_restorable(images, paths)?;
    each_restored(images, mask, filled, |number, pages| {
        let (path, layouts) = (&paths[number], &images.sources[number].layouts);
        let bytes = match is_tiff(path) {
            true => encode_tiff(path, layouts, pages)?,
            false => encode_png(pages.next().expect("a file has a page")?).map_err(|error| {
                Error::file(path, format!("it cannot be written as a PNG ({error}). Ask for a TIFF"))
            })?,
        };
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder).map_err(Error::io("create the folder", folder))?;
        write_file(path, bytes)
    })
}
