//! Writes pages as a TIFF, compressed without loss.

use crate::images::formats::SOFTWARE;
use std::io::{Cursor, Write};
use std::path::Path;

use flate2::write::ZlibEncoder;
use tiff::encoder::{Rational, TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{CompressionMethod, ExtraSamples, PhotometricInterpretation as Photometric, Tag, Type};
use tiff::{Directory, TiffResult};

use super::TYPES;
use crate::images::formats::Page;
use crate::images::formats::metadata::Resolution;
use crate::images::raster::Layout;
use crate::{Error, Result};

const STRIP_BYTES: usize = 1 << 20;

/// The file for `path`, of pages with these `layouts`.
pub fn encode(path: &Path, layouts: &[Layout], pages: impl Iterator<Item = Result<Page>>) -> Result<Vec<u8>> {
    fn encode_as<K: TiffKind>(path: &Path, pages: impl Iterator<Item = Result<Page>>) -> Result<Vec<u8>> {
        let failed = |error| Error::file(path, format!("it cannot be written as a TIFF ({error}). Ask for an array"));
        let mut bytes = Vec::new();
        let mut encoder = TiffEncoder::<_, K>::new_generic(Cursor::new(&mut bytes)).map_err(failed)?;
        for page in pages {
            append(&mut encoder, page?).map_err(failed)?;
        }
        Ok(bytes)
    }
    // Fewer programs open BigTIFF, so it is kept for files that may pass 4 GB.
    match layouts.iter().map(|it| it.size[0] * row_bytes(it)).sum::<usize>() < 4_000_000_000 {
        true => encode_as::<TiffKindStandard>(path, pages),
        false => encode_as::<TiffKindBig>(path, pages),
    }
}

/// The sample format and the bits.
fn sample_type(layout: &Layout) -> [u16; 2] {
    let (_, format, bits) = TYPES.into_iter().find(|it| it.0 == layout.dtype).expect("every type is listed");
    [format.to_u16(), bits]
}

fn row_bytes(layout: &Layout) -> usize {
    layout.size[1] * layout.channels * usize::from(sample_type(layout)[1] / 8)
}

fn append<K: TiffKind>(encoder: &mut TiffEncoder<Cursor<&mut Vec<u8>>, K>, page: Page) -> TiffResult<()> {
    let (layout, metadata, mut directory) = (page.raster.layout, page.metadata, encoder.image_directory()?);
    let rows = STRIP_BYTES.div_ceil(row_bytes(&layout)).min(layout.size[0]);
    let (mut offsets, mut lens) = (Vec::new(), Vec::new());
    let (pixels, planes) = (page.raster.count(), if metadata.is_planar { layout.channels } else { 1 });
    let by_plane = (0..pixels * planes).map(|at| at % pixels * planes + at / pixels);
    let values = if metadata.is_planar { page.raster.values.pick(by_plane) } else { page.raster.values };
    let (bytes, row_bytes) = (values.bytes(), row_bytes(&layout) / planes);
    for strip in bytes.chunks(layout.size[0] * row_bytes).flat_map(|plane| plane.chunks(rows * row_bytes)) {
        let mut zlib = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        zlib.write_all(strip)?;
        let compressed = zlib.finish()?;
        offsets.push(K::convert_offset(directory.write_data(&compressed[..])?)?);
        lens.push(K::convert_offset(compressed.len() as u64)?);
    }
    directory.write_tag(Tag::StripOffsets, K::convert_slice(&offsets))?;
    directory.write_tag(Tag::StripByteCounts, K::convert_slice(&lens))?;
    directory.write_tag(Tag::RowsPerStrip, rows as u32)?;
    directory.write_tag(Tag::PlanarConfiguration, 1 + u16::from(metadata.is_planar))?;
    directory.write_tag(Tag::Compression, CompressionMethod::Deflate)?;
    directory.write_tag(Tag::ImageLength, layout.size[0] as u32)?;
    directory.write_tag(Tag::ImageWidth, layout.size[1] as u32)?;
    directory.write_tag(Tag::SamplesPerPixel, layout.channels as u16)?;
    for (tag, value) in [Tag::SampleFormat, Tag::BitsPerSample].into_iter().zip(sample_type(&layout)) {
        directory.write_tag(tag, &vec![value; layout.channels][..])?;
    }

    // These are right for plain colours. Any others came from a TIFF, whose own tags replace them below.
    let photometric = if layout.channels < 3 { Photometric::BlackIsZero } else { Photometric::RGB };
    directory.write_tag(Tag::PhotometricInterpretation, photometric)?;
    if layout.fits_png() && layout.channels.is_multiple_of(2) {
        directory.write_tag(Tag::ExtraSamples, ExtraSamples::UnassociatedAlpha.to_u16())?;
    }
    metadata.tags.iter().try_for_each(|(tag, value)| directory.write_tag_buf(*tag, value))?;
    directory.write_tag(Tag::Software, SOFTWARE)?;
    if let Some(Resolution { pixels, unit }) = metadata.resolution {
        for (tag, [n, d]) in [Tag::XResolution, Tag::YResolution].into_iter().zip(pixels) {
            directory.write_tag(tag, Rational { n, d })?;
        }
        directory.write_tag(Tag::ResolutionUnit, unit)?;
    }
    if let Some(profile) = metadata.profile {
        let mut entries = Directory::empty();
        entries.extend([(Tag::IccProfile, directory.write_entry_bytes(Type::UNDEFINED, &profile)?)]);
        directory.extend_from(&entries);
    }
    // A directory starts on a word boundary.
    if directory.write_data(0u8)? % 2 == 0 {
        directory.write_data(0u8)?;
    }
    directory.finish()
}
