//! PNG, JPEG, TIFF, PGM and WebP files, alone or in a folder.

use std::path::{Path, PathBuf};

use image::ImageFormat;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::formats::Page;
use super::raster::{Layout, is_coloured, set_channels, white};
use super::{Frame, Images, Pixels, cifar, formats};
use crate::output::is_run_folder;
use crate::table::{commonest, list_first_few};
use crate::{Array, Dtype, Error, Reading, Result, Values, extension};

/// Unless the user gives a size, larger photographs are shrunk to about this many pixels.
const DEFAULT_PIXELS: f64 = 128.0 * 128.0;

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

/// An image file, with the layout of each of its pages.
#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    pub layouts: Vec<Layout>,
}

impl Source {
    pub fn fits_png(&self) -> bool {
        matches!(&self.layouts[..], [only] if only.fits_png())
    }

    /// Decodes the pages, which must still be those of the headers.
    pub fn pages(&self) -> Result<impl Iterator<Item = Result<Page>>> {
        let mut pages = formats::pages(&self.path)?;
        Ok(self.layouts.iter().map(move |layout| {
            let page = pages.next().transpose()?.filter(|page| page.raster.layout == *layout);
            page.ok_or_else(|| Error::file(&self.path, "it changed while it was in use. Try again"))
        }))
    }
}

/// The number of channels that every page is converted to.
fn common_channels(pages: &[(&Path, Layout)], model: Option<&Pixels>) -> Result<usize> {
    let counts = || pages.iter().map(|(_, layout)| layout.plain_channels());
    let channels = match (model, counts().max().unwrap_or(1)) {
        (Some(model), _) => model.shape()[2],
        (_, most @ 5..) => most,
        (_, most) => 1 + 2 * usize::from(most > 2) + usize::from(counts().any(|count| count % 2 == 0)),
    };
    // Only grey, colour and alpha can be made from one another.
    let Some((place, own)) = counts().enumerate().find(|&(_, own)| own != channels && own.max(channels) > 4) else {
        return Ok(channels);
    };
    let other = if model.is_some() { "the model" } else { "another image" };
    let problem = format!("its number of channels is {own}, and {other} has {channels}. Give images that agree");
    Err(Error::file(pages[place].0, problem))
}

fn mixed_types(path: &Path, own: Dtype, other: Dtype) -> Error {
    let (own, other) = (own.name(), other.name());
    Error::file(path, format!("it holds {own}, on another scale than the {other} of other images. Save all alike"))
}

/// The type that every page is converted to. Only some types have an agreed black and white.
fn common_dtype(pages: &[(&Path, Layout)]) -> Result<Dtype> {
    let rank = |dtype| [Dtype::U8, Dtype::U16, Dtype::F32, Dtype::F64].iter().position(|&it| it == dtype);
    pages.iter().try_fold(pages[0].1.dtype, |common, &(path, Layout { dtype, .. })| match (rank(common), rank(dtype)) {
        (Some(old), Some(new)) => Ok(if new > old { dtype } else { common }),
        _ if dtype == common => Ok(common),
        _ => Err(mixed_types(path, dtype, common)),
    })
}

/// The commonest of the sizes, shrunk if it is large.
fn default_size(sizes: &[[usize; 2]]) -> [usize; 2] {
    let size = commonest(sizes.iter().copied()).map_or([1; 2], |(size, _)| size);
    let factor = (DEFAULT_PIXELS / (size[0] * size[1]) as f64).sqrt().min(1.0);
    size.map(|side| ((side as f64 * factor).round() as usize).max(1))
}

/// What every page is converted to.
struct Target {
    frame: Frame,
    channels: usize,
    dtype: Dtype,
    /// Whether to note which pixels have colour.
    is_grey_model: bool,
    /// The type of any images of integers.
    integers: Option<Dtype>,
}

impl Target {
    /// The values of a file's pages, and what [`Images::coloured`] has for them.
    fn read(&self, source: &Source) -> Result<(Values, Vec<bool>)> {
        let (mut values, mut coloured, mut pixel) = (Values::empty(self.dtype), Vec::new(), Vec::new());
        for page in source.pages()? {
            let raster = self.frame.apply(page?.raster);
            let (own, mut outside) = (raster.layout.dtype, 0);
            let gain = white(self.dtype) / white(own);
            for index in 0..raster.count() {
                raster.read_plain(index, &mut pixel);
                coloured.extend(self.is_grey_model.then(|| is_coloured(&pixel, own)));
                outside += usize::from(pixel.iter().any(|value| *value < -0.25 || *value > 2.0));
                set_channels(&mut pixel, self.channels, white(own));
                values.extend(pixel.iter().map(|value| gain * value));
            }
            // Beside integers, floats must run from 0 to 1.
            if let Some(other) = self.integers.filter(|_| own.is_float() && 100 * outside > raster.count()) {
                return Err(mixed_types(&source.path, own, other));
            }
        }
        Ok((values, coloured))
    }
}

pub fn load(files: Vec<PathBuf>, skipped: &[PathBuf], reading: &Reading, model: Option<&Pixels>) -> Result<Images> {
    let source = |path: PathBuf| formats::layouts(&path).map(|layouts| Source { path, layouts });
    let sources: Vec<Source> = files.into_iter().map(source).collect::<Result<_>>()?;
    let pages = Vec::from_iter(sources.iter().flat_map(|it| it.layouts.iter().map(|&layout| (&*it.path, layout))));
    let sizes = Vec::from_iter(pages.iter().map(|(_, layout)| layout.size));
    let (channels, dtype) = (common_channels(&pages, model)?, common_dtype(&pages)?);
    let size = model.map_or_else(|| default_size(&sizes), |model| [model.axes[0], model.axes[1]]);
    let frame = Frame::asked(reading, model).map_err(Error::Setting)?.unwrap_or(Frame { size, crop: reading.crop });
    let shape = Vec::from_iter([pages.len()].into_iter().chain(frame.size).chain((channels > 1).then_some(channels)));
    let too_many = |_| Error::Data("the images hold over 2^32 values. Lower ⟨size⟩".into());
    let len = Array::checked_len(&shape).map_err(too_many)?;

    let has_colour = pages.iter().any(|(_, layout)| layout.channels > 2);
    let is_grey_model = has_colour && model.is_some_and(Pixels::is_grey);
    let integers = pages.iter().map(|(_, layout)| layout.dtype).find(|dtype| !dtype.is_float());
    let target = Target { frame, channels, dtype, is_grey_model, integers };
    let (mut values, mut coloured) = (Values::empty(dtype), Vec::new());
    for batch in sources.chunks(64) {
        for file in batch.par_iter().map(|source| target.read(source)).collect::<Vec<_>>() {
            let (own, own_coloured) = file?;
            values.append(own, len);
            coloured.extend(own_coloured);
        }
    }

    let mut notes = Vec::new();
    if !skipped.is_empty() {
        let names = skipped.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy());
        notes.push(format!("skipped what is not a PNG, JPEG, TIFF, PGM or WebP image: {}", list_first_few(names)));
    }
    if channels < 3 && coloured.contains(&true) {
        notes.push("the model knows only grey, so it sees no colour".into());
    }
    let resized = sizes.iter().filter(|&&size| size != frame.size).count();
    notes.extend((resized > 0).then(|| frame.describe(resized)));
    let (array, files) = (Array { shape, values }, pages.iter().map(|(path, _)| path.to_path_buf()).collect());
    Ok(Images { array, frame: Some(frame), sizes, files, notes, sources, coloured, is_single: false })
}
