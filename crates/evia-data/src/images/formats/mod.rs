//! The formats of image files. Each file holds one or more pages, which are read upright.

mod jpeg;
mod metadata;
mod png;
mod single;
mod tiff;

use ::tiff::tags::Tag;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use image::{ImageFormat, ImageReader};

pub(super) use self::metadata::Metadata;
pub(super) use self::png::encode as encode_png;
pub use self::png::picture_as_png;
pub(super) use self::tiff::encode as encode_tiff;
use super::raster::{Layout, Raster};
use crate::{Error, Problem, Result};

/// The `Software` field of the files that evia writes, by which it knows that it may replace them.
const SOFTWARE: &str = "evia";
const MAX_PIXELS: usize = 100_000_000;
const TRUNCATED: &str = "it is truncated. Copy or download it again, or remove it";
const ANIMATED: &str = "it holds several frames. Save them as separate files, or as the pages of a TIFF";

/// One image of a file.
pub(super) struct Page {
    pub raster: Raster,
    pub metadata: Metadata,
}

impl Page {
    fn upright(self, orientation: u8) -> Self {
        Self { raster: self.raster.upright(orientation), metadata: self.metadata.upright(orientation) }
    }
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("it is truncated or damaged ({}). Save it again, or remove it", error.to_string().trim())
}

fn unsupported(what: impl std::fmt::Display) -> String {
    format!("it is a kind of image that evia cannot read ({what}). Save it as PNG or plain TIFF, or remove it")
}

fn check_size([height, width]: [usize; 2]) -> Problem<()> {
    match height.saturating_mul(width) {
        1..=MAX_PIXELS => Ok(()),
        0 => Err(damaged("it has no pixels")),
        _ => Err(format!("it is {height}x{width}, past the limit of 100 megapixels. Shrink it")),
    }
}

/// A file and its format, which its first bytes decide if they can.
fn open(path: &Path) -> Result<(BufReader<File>, ImageFormat)> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format).map_err(Error::io("read", path))?;
    let format = reader.format().ok_or_else(|| Error::file(path, unsupported("its format is unknown")))?;
    Ok((reader.into_inner(), format))
}

/// Whether a file is a picture that evia did not write.
pub fn is_foreign(path: &Path) -> bool {
    let Ok((file, format)) = open(path) else { return false };
    let software = match format {
        ImageFormat::Png => ::png::Decoder::new(file).read_info().ok().map(|reader| {
            let mut texts = reader.info().uncompressed_latin1_text.iter();
            texts.find(|it| it.keyword == "Software").map(|it| it.text.clone())
        }),
        ImageFormat::Tiff => {
            ::tiff::decoder::Decoder::new(file).ok().map(|mut it| it.get_tag_ascii_string(Tag::Software).ok())
        }
        ImageFormat::Jpeg | ImageFormat::WebP => Some(None),
        _ => None,
    };
    software.is_some_and(|software| software.as_deref() != Some(SOFTWARE))
}

/// The layout of each page, from the file's headers.
pub(super) fn layouts(path: &Path) -> Result<Vec<Layout>> {
    let layouts = match open(path)? {
        (file, ImageFormat::Tiff) => tiff::Stack::open(file).map(|stack| stack.layouts()),
        (file, format) => single::layout(file, format).map(|layout| vec![layout]),
    };
    layouts.map_err(|problem| Error::file(path, problem))
}

/// Decodes the pages one by one.
pub(super) fn pages(path: &Path) -> Result<impl Iterator<Item = Result<Page>>> {
    let named = move |problem| Error::file(path, problem);
    let pages: Box<dyn Iterator<Item = Problem<Page>>> = match open(path)? {
        (file, ImageFormat::Tiff) => Box::new(tiff::Stack::open(file).map_err(named)?.into_pages()),
        (file, format) => Box::new(std::iter::once(single::decode(file, format))),
    };
    Ok(pages.map(move |page| page.map_err(named)))
}
