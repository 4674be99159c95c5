//! What the `image` crate leaves out for JPEG. It paints the lost part of a file grey, and reads no resolution.

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::metadata::{Metadata, Resolution};
use super::{TRUNCATED, damaged};
use crate::Problem;
use crate::images::raster::Layout;

const APP0: u8 = 0xe0;
const PROGRESSIVE_FRAME: u8 = 0xc2;
const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;

/// Follows the markers to the end of the image. Segments are skipped whole, since a thumbnail has an end of its own.
pub fn inspect(mut bytes: &[u8]) -> Problem<Metadata> {
    let mut metadata = Metadata { is_jpeg: true, ..Metadata::default() };
    // The coefficients of a progressive file that no scan has yet given to their last bit.
    let mut unfinished = 0usize;
    loop {
        // Stuffed bytes, padding, restarts and the start of the image have no segment.
        let is_marker = |pair: &[u8]| pair[0] == 0xff && !matches!(pair[1], 0 | 1 | 0xd0..=0xd8 | 0xff);
        let (marker, length, rest) = match bytes[bytes.windows(2).position(is_marker).ok_or(TRUNCATED)?..] {
            [_, END_OF_IMAGE, ..] if unfinished == 0 => return Ok(metadata),
            [_, marker, high, low, ref rest @ ..] if marker != END_OF_IMAGE => {
                (marker, u16::from_be_bytes([high, low]), rest)
            }
            _ => return Err(TRUNCATED.into()),
        };
        let (segment, rest) = rest.split_at_checked(length.saturating_sub(2).into()).ok_or(TRUNCATED)?;
        match (marker, segment) {
            (APP0, &[b'J', b'F', b'I', b'F', 0, _, _, unit, a, b, c, d, ..]) => {
                let [across, down] = [[a, b], [c, d]].map(|it| Some([u16::from_be_bytes(it).into(), 1]));
                metadata.resolution = Resolution::from_tags(across, down, Some(u32::from(unit) + 1));
            }
            (PROGRESSIVE_FRAME, &[_, _, _, _, _, components, ..]) => unfinished = 64 * usize::from(components),
            (START_OF_SCAN, &[components, .., first, last, bits]) if bits & 0xf == 0 => {
                unfinished = unfinished.saturating_sub(usize::from(components) * (first..=last).count());
            }
            _ => {}
        }
        bytes = rest;
    }
}

/// The pixels, or `None` if the file breaks only some harmless rule, as many cameras' do.
pub fn decode_strictly(bytes: &[u8], layout: &Layout) -> Problem<Option<Vec<u8>>> {
    let colours = if layout.channels == 1 { ColorSpace::Luma } else { ColorSpace::RGB };
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let options = options.set_strict_mode(true).jpeg_set_out_colorspace(colours);
    // The decoder has no types for these.
    let loses_pixels = |error: &str| ["Premature", "Bad Huffman", "past the end"].iter().any(|it| error.contains(it));
    match JpegDecoder::new_with_options(ZCursor::new(bytes), options).decode() {
        Ok(pixels) => Ok(Some(pixels).filter(|it| it.len() == layout.size[0] * layout.size[1] * layout.channels)),
        Err(error) if error.is_recoverable_eof() => Err(TRUNCATED.into()),
        Err(error) if loses_pixels(&error.to_string()) => Err(damaged(error)),
        Err(_) => Ok(None),
    }
}
