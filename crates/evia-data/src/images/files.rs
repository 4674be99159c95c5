//! PNG, JPEG, TIFF, PGM and WebP files, alone or in a folder.

use std::path::{Path, PathBuf};

use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::{Frame, Images, Pixels, cifar};
use crate::output::is_run_folder;
use crate::table::{commonest, list_first_few};
use crate::{Array, Dtype, Error, Reading, Result, Values, extension};

/// Unless the user gives a size, larger photographs are shrunk to about this many pixels.
const DEFAULT_PIXELS: f64 = 128.0 * 128.0;
const MAX_FILE_PIXELS: usize = 100_000_000;

pub enum Found {
    Files { files: Vec<PathBuf>, skipped: Vec<PathBuf> },
    Cifar(Array),
}

fn is_image(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// The image files in a folder, and the others.
pub fn files_in(path: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    // A run kept beside the images holds pictures that are not data.
    let is_wanted = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.') && !is_run_folder(entry.path())
    };
    let mut all = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(|error| Error::file(path, format!("{error}. Remove or repair that entry")))?;
        all.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(all.into_iter().partition(|file| is_image(file)))
}

/// The images at a path, in the order of their names, unless it is some other kind of file.
pub fn locate(path: &Path) -> Result<Option<Found>> {
    if !path.is_dir() {
        return Ok(match extension(path).as_str() {
            "bin" => Some(Found::Cifar(cifar::read(&[path.to_owned()])?)),
            _ => is_image(path).then(|| Found::Files { files: vec![path.to_owned()], skipped: Vec::new() }),
        });
    }
    let (files, mut skipped) = files_in(path)?;
    if !files.is_empty() {
        return Ok(Some(Found::Files { files, skipped }));
    }
    skipped.retain(|file| cifar::is_training_file(file));
    if skipped.is_empty() {
        let problem = "it holds no PNG, JPEG, TIFF, PGM or WebP images. Name a file, or another folder";
        return Err(Error::file(path, problem));
    }
    cifar::read(&skipped).map(|array| Some(Found::Cifar(array)))
}

fn unreadable(path: &Path) -> impl Fn(image::ImageError) -> Error {
    move |error| Error::file(path, format!("it cannot be read as an image ({error}). Save it again, or remove it"))
}

/// A file's decoder, its orientation and its upright height and width.
fn read_header(path: &Path) -> Result<(impl ImageDecoder, Orientation, [usize; 2])> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format).map_err(Error::io("read", path))?;
    let mut decoder = reader.into_decoder().map_err(unreadable(path))?;
    let (orientation, (width, height)) = (decoder.orientation().map_err(unreadable(path))?, decoder.dimensions());
    if !(1..=MAX_FILE_PIXELS).contains(&(width as usize * height as usize)) {
        return Err(Error::file(path, format!("it is {height}x{width}, past the limit of 100 megapixels. Shrink it")));
    }
    let is_transposed = orientation.to_exif() > 4;
    Ok((decoder, orientation, if is_transposed { [width, height] } else { [height, width] }.map(|side| side as usize)))
}

/// A file's image, upright and at its full depth.
pub(super) fn open(path: &Path) -> Result<DynamicImage> {
    let (decoder, orientation, _) = read_header(path)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(unreadable(path))?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// The samples of an image as grey, grey and alpha, colour, or colour and alpha.
pub(super) fn samples(image: DynamicImage, channels: usize) -> Vec<u16> {
    match channels {
        1 => image.into_luma16().into_raw(),
        2 => image.into_luma_alpha16().into_raw(),
        3 => image.into_rgb16().into_raw(),
        _ => image.into_rgba16().into_raw(),
    }
}

/// The number of channels that can hold all of these colour types.
pub(super) fn channels_for(types: &[ColorType]) -> usize {
    1 + 2 * usize::from(types.iter().any(|it| it.has_color())) + usize::from(types.iter().any(|it| it.has_alpha()))
}

pub(super) fn is_deep(colour: ColorType) -> bool {
    colour.bytes_per_pixel() > colour.channel_count()
}

/// The commonest of the sizes, shrunk if it is large.
fn default_size(sizes: &[[usize; 2]]) -> [usize; 2] {
    let size = commonest(sizes.iter().copied()).map_or([1; 2], |(size, _)| size);
    let factor = (DEFAULT_PIXELS / (size[0] * size[1]) as f64).sqrt().min(1.0);
    size.map(|side| ((side as f64 * factor).round() as usize).max(1))
}

pub fn load(files: Vec<PathBuf>, skipped: &[PathBuf], reading: &Reading, model: Option<&Pixels>) -> Result<Images> {
    let headers = files.iter().map(|file| read_header(file).map(|(decoder, _, size)| (decoder.color_type(), size)));
    let (types, sizes): (Vec<_>, Vec<_>) = headers.collect::<Result<_>>()?;
    let [height, width] = default_size(&sizes);
    let [height, width, channels] = model.map_or([height, width, channels_for(&types)], Pixels::shape);
    let frame = Frame::asked(reading, model).map_err(Error::Setting)?;
    let frame = frame.unwrap_or(Frame { size: [height, width], crop: reading.crop });
    let shape = Vec::from_iter([files.len()].into_iter().chain(frame.size).chain((channels > 1).then_some(channels)));
    Array::checked_len(&shape).map_err(|_| Error::Data("the images hold over 2^32 values. Lower ⟨size⟩".into()))?;
    if channels > 4 {
        return Err(Error::Data(format!("the model takes {channels} channels, and no image file has them. Give npy")));
    }

    let (dtype, unit) = if types.iter().any(|&it| is_deep(it)) { (Dtype::U16, 1.0) } else { (Dtype::U8, 257.0) };
    let mut values = Values::empty(dtype);
    for batch in files.chunks(64) {
        let decode = |file: &PathBuf| Ok(samples(frame.apply(open(file)?), channels));
        for image in batch.par_iter().map(decode).collect::<Vec<Result<_>>>() {
            values.extend(image?.into_iter().map(|sample| f64::from(sample) / unit));
        }
    }

    let mut notes = Vec::new();
    if !skipped.is_empty() {
        let names = skipped.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy());
        notes.push(format!("skipped what is not a PNG, JPEG, TIFF, PGM or WebP image: {}", list_first_few(names)));
    }
    if channels < 3 && types.iter().any(|it| it.has_color()) {
        notes.push("the model knows only grey, so it sees no colour and fills holes with grey".into());
    }
    let resized = sizes.iter().filter(|&&size| size != frame.size).count();
    notes.extend((resized > 0).then(|| frame.describe(resized)));
    Ok(Images { array: Array { shape, values }, frame: Some(frame), sizes, files, notes })
}
