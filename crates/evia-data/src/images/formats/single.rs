//! The formats that hold one image: PNG, JPEG, WebP and PNM.

use std::io::{BufRead, Cursor, ErrorKind, Read, Seek};

use image::codecs::webp::WebPDecoder;
use image::{ImageDecoder, ImageError, ImageFormat, ImageReader};
use tiff::tags::ResolutionUnit;

use super::metadata::{Metadata, Resolution};
use super::{ANIMATED, Page, TRUNCATED, check_size, damaged, jpeg, png, unsupported};
use crate::images::raster::{Colours, Layout, Raster};
use crate::{Dtype, Problem, Values};

fn problem(error: ImageError) -> String {
    match error {
        ImageError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => TRUNCATED.into(),
        ImageError::Unsupported(what) => unsupported(what),
        other => damaged(other),
    }
}

/// A decoder, the layout as stored, and the EXIF orientation.
fn read_header<'a>(
    file: impl BufRead + Seek + 'a,
    format: ImageFormat,
) -> Problem<(impl ImageDecoder + 'a, Layout, u8)> {
    let mut decoder = ImageReader::with_format(file, format).into_decoder().map_err(problem)?;
    let ((width, height), colour) = (decoder.dimensions(), decoder.color_type());
    let (size, channels) = ([height as usize, width as usize], colour.channel_count());
    check_size(size)?;
    let dtype = if colour.bytes_per_pixel() > channels { Dtype::U16 } else { Dtype::U8 };
    let orientation = decoder.orientation().map_err(problem)?.to_exif();
    Ok((decoder, Layout { size, channels: channels.into(), dtype, colours: Colours::Plain }, orientation))
}

pub fn layout(file: impl BufRead + Seek, format: ImageFormat) -> Problem<Layout> {
    read_header(file, format).map(|(_, layout, orientation)| layout.upright(orientation))
}

pub fn decode(mut file: impl Read, format: ImageFormat) -> Problem<Page> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(damaged)?;
    let mut metadata = match format {
        ImageFormat::Png => png::inspect(&bytes)?,
        ImageFormat::Jpeg => jpeg::inspect(&bytes)?,
        ImageFormat::WebP => inspect_webp(&bytes)?,
        _ => Metadata::default(),
    };
    let mut cursor = Cursor::new(&bytes[..]);
    let (mut decoder, layout, orientation) = read_header(&mut cursor, format)?;
    // A JPEG of inks is decoded to RGB, which their profile does not describe.
    metadata.profile = decoder.icc_profile().ok().flatten().filter(|it| it.get(16..20) != Some(b"CMYK"));
    if metadata.resolution.is_none_or(|it| it.unit == ResolutionUnit::None) {
        let exif = decoder.exif_metadata().ok().flatten();
        metadata.resolution = exif.and_then(Resolution::from_exif).or(metadata.resolution);
    }
    let strict = if format == ImageFormat::Jpeg { jpeg::decode_strictly(&bytes, &layout)? } else { None };
    let values = read_values(decoder, &layout, strict)?;
    if format == ImageFormat::Pnm
        && let [b'P', b'1'..=b'7', ..] = bytes[cursor.position() as usize..].trim_ascii_start()
    {
        return Err(ANIMATED.into());
    }
    Ok(Page { raster: Raster { layout, values }, metadata }.upright(orientation))
}

fn read_values(decoder: impl ImageDecoder, layout: &Layout, decoded: Option<Vec<u8>>) -> Problem<Values> {
    fn read<T: bytemuck::Pod>(decoder: impl ImageDecoder) -> Problem<Vec<T>> {
        let mut values = vec![T::zeroed(); decoder.total_bytes() as usize / size_of::<T>()];
        decoder.read_image(bytemuck::cast_slice_mut(&mut values)).map_err(problem)?;
        Ok(values)
    }
    match (decoded, layout.dtype) {
        (Some(values), _) => Ok(values.into()),
        (_, Dtype::U8) => read::<u8>(decoder).map(Values::from),
        _ => read::<u16>(decoder).map(Values::from),
    }
}

fn inspect_webp(bytes: &[u8]) -> Problem<Metadata> {
    // The container states its length, less its first eight bytes.
    let claimed = bytes.get(4..).and_then(<[u8]>::first_chunk).map(|&it| u32::from_le_bytes(it) as usize);
    if claimed.is_none_or(|length| bytes.len() - 8 < length) {
        return Err(TRUNCATED.into());
    }
    match WebPDecoder::new(Cursor::new(bytes)).map_err(problem)?.has_animation() {
        true => Err(ANIMATED.into()),
        false => Ok(Metadata::default()),
    }
}
