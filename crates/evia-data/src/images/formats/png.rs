//! A PNG's chunks, and writing one.

use image::DynamicImage;
use png::chunk::ChunkType;
use png::{BitDepth, ColorType, Encoder, EncodingError, Info, PixelDimensions, Unit};
use tiff::tags::ResolutionUnit;

use super::metadata::{Metadata, Resolution};
use super::{ANIMATED, Page, SOFTWARE, TRUNCATED};
use crate::{Problem, Values};

/// The colour types, by their number of channels.
const COLOURS: [ColorType; 4] = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];

/// Follows the chunks to the end of the file, and keeps those on colour and resolution.
pub fn inspect(bytes: &[u8]) -> Problem<Metadata> {
    let (mut metadata, mut rest) = (Metadata::default(), bytes.get(8..).unwrap_or_default());
    loop {
        let (&length, after) = rest.split_first_chunk().ok_or(TRUNCATED)?;
        let (name, after) = after.split_first_chunk::<4>().ok_or(TRUNCATED)?;
        let (data, after) = after.split_at_checked(u32::from_be_bytes(length) as usize).ok_or(TRUNCATED)?;
        rest = after.get(4..).ok_or(TRUNCATED)?;
        match (name, data.as_chunks()) {
            (b"IEND", _) => return Ok(metadata),
            (b"acTL", (&[frames, ..], _)) if u32::from_be_bytes(frames) > 1 => return Err(ANIMATED.into()),
            (b"pHYs", (&[across, down], &[unit])) => {
                let (per, unit) = if unit == 1 { (100, ResolutionUnit::Centimeter) } else { (1, ResolutionUnit::None) };
                let [across, down] = [across, down].map(|it| Some([u32::from_be_bytes(it), per]));
                metadata.resolution = Resolution::from_tags(across, down, Some(unit.to_u16().into()));
            }
            (b"sRGB" | b"gAMA" | b"cHRM" | b"cICP" | b"mDCV" | b"cLLI", _) => {
                metadata.chunks.push((*name, data.into()))
            }
            _ => {}
        }
    }
}

fn pixel_dimensions(Resolution { pixels, unit }: Resolution) -> PixelDimensions {
    let (unit, factor) = match unit {
        ResolutionUnit::Inch => (Unit::Meter, 1.0 / 0.0254),
        ResolutionUnit::Centimeter => (Unit::Meter, 100.0),
        // Only the ratio counts, and PNG has no fractions.
        _ => (Unit::Unspecified, if pixels.iter().all(|[count, per]| count % per == 0) { 1.0 } else { 1000.0 }),
    };
    let [xppu, yppu] = pixels.map(|[count, per]| (factor * f64::from(count) / f64::from(per)).round().max(1.0) as u32);
    PixelDimensions { xppu, yppu, unit }
}

/// The file for a page whose layout fits a PNG.
pub fn encode(Page { raster, metadata }: Page) -> Result<Vec<u8>, EncodingError> {
    let layout = raster.layout;
    let (depth, data) = match raster.into_plain() {
        Values::U16(values) => (BitDepth::Sixteen, values.into_iter().flat_map(u16::to_be_bytes).collect()),
        values => (BitDepth::Eight, values.bytes().into_owned()),
    };
    let mut info = Info::with_size(layout.size[1] as u32, layout.size[0] as u32);

    (info.color_type, info.bit_depth) = (COLOURS[layout.channels - 1], depth);
    info.icc_profile = metadata.profile.map(Into::into);
    info.pixel_dims = metadata.resolution.map(pixel_dimensions);

    write(info, &metadata.chunks, &data)
}

/// The file for a figure of 8-bit pixels.
pub fn picture_as_png(picture: &DynamicImage) -> Vec<u8> {
    let mut info = Info::with_size(picture.width(), picture.height());
    info.color_type = COLOURS[usize::from(picture.color().channel_count()) - 1];
    write(info, &[], picture.as_bytes()).expect("an 8-bit image can be encoded in memory")
}

fn write(info: Info, chunks: &[([u8; 4], Vec<u8>)], data: &[u8]) -> Result<Vec<u8>, EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::with_info(&mut bytes, info)?;
    encoder.set_compression(png::Compression::Fast);
    encoder.add_text_chunk("Software".into(), SOFTWARE.into())?;
    let mut writer = encoder.write_header()?;
    chunks.iter().try_for_each(|(name, data)| writer.write_chunk(ChunkType(*name), data))?;
    writer.write_image_data(data)?;
    writer.finish()?;
    Ok(bytes)
}
