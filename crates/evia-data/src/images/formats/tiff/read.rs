//! Reads a TIFF's pages. The `tiff` crate decompresses their samples, which are given their meaning here.

use std::fs::File;
use std::io::{BufReader, ErrorKind};

use tiff::decoder::ifd::Value;
use tiff::decoder::{ChunkType, Decoder, DecodingResult, Limits};
use tiff::tags::{
    ByteOrder, CompressionMethod, PhotometricInterpretation as Photometric, SampleFormat, Tag, Type, ValueBuffer,
};
use tiff::{TiffError, TiffResult};

use super::TYPES;
use super::overlay::Overlay;
use crate::images::formats::metadata::{Metadata, Resolution};
use crate::images::formats::{Page, TRUNCATED, check_size, damaged, unsupported};
use crate::images::pixels::MAX_CHANNELS;
use crate::images::raster::{Colours, Layout, Raster};
use crate::{Dtype, Problem, Values};

const MAX_PAGE_BYTES: usize = 1 << 31;
/// The bits of `NewSubfileType` for a thumbnail or an overview, and for another page's transparency.
const AUXILIARY: u32 = 0b101;
/// Names, dates, rights, XMP and georeferencing. Other tags may hold offsets, which would be wrong in a new file.
const DESCRIPTIVE_TAGS: [u16; 19] =
    [269, 271, 272, 285, 297, 305, 306, 315, 316, 700, 33432, 33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113];
/// These are true only of samples that stay as they are stored. A description often gives their shape.
const SAMPLE_TAGS: [Tag; 3] = [Tag::PhotometricInterpretation, Tag::ExtraSamples, Tag::ImageDescription];

fn problem(error: TiffError) -> String {
    match error {
        TiffError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => TRUNCATED.into(),
        TiffError::UnsupportedError(what) => unsupported(what),
        TiffError::LimitsExceeded => "it is damaged, or a page is past the limit of 2 GB. Shrink it".into(),
        other => damaged(other),
    }
}

/// A page's directory.
struct Header {
    /// Its place among the file's directories.
    index: usize,
    /// The layout once any palette is looked up, and before the orientation is applied.
    layout: Layout,
    orientation: u8,
    photometric: Photometric,
    bits: u16,
    is_planar: bool,
}

/// An open TIFF file.
pub struct Stack {
    decoder: Decoder<Overlay>,
    file_len: u64,
    headers: Vec<Header>,
}

impl Stack {
    pub fn open(file: BufReader<File>) -> Problem<Self> {
        let file_len = file.get_ref().metadata().map_err(damaged)?.len();
        let mut limits = Limits::default();
        (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (MAX_PAGE_BYTES, MAX_PAGE_BYTES);
        limits.ifd_value_size = file_len as usize;
        let decoder = Decoder::new(Overlay::new(file).map_err(damaged)?).map_err(problem)?.with_limits(limits);
        let mut stack = Self { decoder, file_len, headers: Vec::new() };
        let description = stack.raw_tag(Tag::ImageDescription).ok().flatten();
        for index in 0.. {
            let is_last = !stack.decoder.more_images();
            if stack.number(Tag::NewSubfileType, 0)? & AUXILIARY == 0 || is_last && stack.headers.is_empty() {
                let header = stack.header(index)?;
                stack.headers.push(header);
            }
            if is_last {
                break;
            }
            stack.decoder.next_image().map_err(problem)?;
        }
        // ImageJ gives a large stack only its first directory, and so does tifffile on request.
        let text = description.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned()).unwrap_or_default();
        let claimed = text.lines().find_map(|line| line.strip_prefix("images=")?.parse::<u64>().ok()).unwrap_or(1);
        let Header { layout: Layout { size: [height, width], .. }, bits, .. } = stack.headers[0];
        let has_room = 8 * file_len / (height * width * usize::from(bits)) as u64 >= claimed;
        if stack.headers.len() == 1 && (claimed > 1 && has_room || text.contains("\"truncated\": true")) {
            return Err(unsupported("a stack that lists only its first page"));
        }
        Ok(stack)
    }

    pub fn layouts(&self) -> Vec<Layout> {
        self.headers.iter().map(|it| it.layout.upright(it.orientation)).collect()
    }

    pub fn into_pages(mut self) -> impl Iterator<Item = Problem<Page>> {
        std::mem::take(&mut self.headers).into_iter().map(move |header| {
            self.decoder.seek_to_image(header.index).map_err(problem)?;
            let metadata = self.metadata(&header).map_err(problem)?;
            let raster = Raster { layout: header.layout, values: self.values(&header)? };
            Ok(Page { raster, metadata }.upright(header.orientation))
        })
    }

    fn numbers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Problem<Vec<T>> {
        Ok(self.decoder.find_tag_unsigned_vec(tag).map_err(problem)?.unwrap_or_default())
    }

    /// A tag's first value.
    fn number(&mut self, tag: Tag, default: u32) -> Problem<u32> {
        Ok(self.numbers(tag)?.first().copied().unwrap_or(default))
    }

    fn raw_tag(&mut self, tag: Tag) -> TiffResult<Option<ValueBuffer>> {
        let mut value = ValueBuffer::empty(Type::BYTE);
        let found = self.decoder.image_ifd().find_tag_buf(tag, &mut value)?;
        value.set_byte_order(ByteOrder::native());
        Ok(found.map(|_| value))
    }

    fn header(&mut self, index: usize) -> Problem<Header> {
        let (width, height) = self.decoder.dimensions().map_err(problem)?;
        let size = [height as usize, width as usize];
        check_size(size)?;
        let (samples, bits) = (self.number(Tag::SamplesPerPixel, 1)?, self.number(Tag::BitsPerSample, 1)? as u16);
        let format = SampleFormat::from_u16_exhaustive(self.number(Tag::SampleFormat, 1)? as u16);
        let dtype = match (format, bits) {
            (SampleFormat::Uint, 1 | 2 | 4) if samples == 1 => Some(Dtype::U8),
            (SampleFormat::IEEEFP, 16) => Some(Dtype::F32),
            _ => TYPES.iter().find(|it| (it.1, it.2) == (format, bits)).map(|it| it.0),
        };
        let dtype = dtype.ok_or_else(|| unsupported(format!("{bits}-bit samples of the format {format:?}")))?;
        if self.number(Tag::FillOrder, 1)? == 2 {
            return Err(unsupported("the bits of each byte are reversed"));
        }

        let photometric = Photometric::from_u16(self.number(Tag::PhotometricInterpretation, 1)? as u16);
        let photometric = photometric.unwrap_or(Photometric::BlackIsZero);
        let compression = CompressionMethod::from_u16_exhaustive(self.number(Tag::Compression, 1)? as u16);
        let is_unsigned = format == SampleFormat::Uint;
        let plain = Layout { size, channels: samples as usize, dtype, colours: Colours::Plain };
        let with = |colours| Layout { colours, ..plain };
        // An extra sample is 0 for data, 1 for associated alpha, or 2 for unassociated alpha.
        let layout = match (photometric, samples, &self.numbers::<u16>(Tag::ExtraSamples)?[..]) {
            (Photometric::RGBPalette, 1, _) if is_unsigned && bits <= 16 => {
                Layout { channels: 3, dtype: self.palette(bits)?.dtype(), ..plain }
            }
            (Photometric::YCbCr, 3, _) if compression == CompressionMethod::ModernJPEG && dtype == Dtype::U8 => plain,
            (Photometric::CMYK, 4, []) | (Photometric::CMYK, 5, [2]) => with(Colours::Cmyk),
            (Photometric::WhiteIsZero, 1, _) | (Photometric::WhiteIsZero, 2, [2]) if is_unsigned => {
                with(Colours::Inverted)
            }
            (Photometric::BlackIsZero, 2, [1]) | (Photometric::RGB, 4, [1]) => with(Colours::Premultiplied),
            (Photometric::BlackIsZero | Photometric::WhiteIsZero, 1, _)
            | (Photometric::BlackIsZero, 2, [2])
            | (Photometric::RGB, 3, _)
            | (Photometric::RGB, 4, [] | [2]) => plain,
            (Photometric::BlackIsZero | Photometric::RGB, ..) if plain.channels <= MAX_CHANNELS => with(Colours::Bands),
            _ => return Err(unsupported(format!("{samples} channels of the kind {photometric:?}"))),
        };
        self.check_chunks(compression)?;
        let orientation = self.number(Tag::Orientation, 1).ok().filter(|it| (1..=8).contains(it)).unwrap_or(1) as u8;
        let is_planar = samples > 1 && self.number(Tag::PlanarConfiguration, 1)? == 2;
        Ok(Header { index, layout, orientation, photometric, bits, is_planar })
    }

    /// Refuses strips or tiles that are not all there. Some codecs would make up the rest.
    fn check_chunks(&mut self, compression: CompressionMethod) -> Problem<()> {
        let tags = if self.decoder.get_chunk_type() == ChunkType::Tile {
            let (width, height) = self.decoder.chunk_dimensions();
            check_size([height as usize, width as usize])?;
            [Tag::TileOffsets, Tag::TileByteCounts]
        } else {
            [Tag::StripOffsets, Tag::StripByteCounts]
        };
        for (offset, len) in self.numbers::<u64>(tags[0])?.into_iter().zip(self.numbers(tags[1])?) {
            if offset == 0 {
                return Err(unsupported("parts of it were never written"));
            }
            // Some writers miscount plain samples, whose lack the decoder notices itself.
            if offset.saturating_add(if compression == CompressionMethod::None { 1 } else { len }) > self.file_len {
                return Err(TRUNCATED.into());
            }
        }
        Ok(())
    }

    /// All of the reds, then the greens, then the blues. They have 8 bits if that loses nothing.
    fn palette(&mut self, bits: u16) -> Problem<Values> {
        let map: Vec<u16> = self.numbers(Tag::ColorMap)?;
        let narrowed = |shift: u16| Vec::from_iter(map.iter().map(|level| (level >> shift) as u8)).into();
        match () {
            _ if map.len() < 3 << bits => Err(damaged("its palette is too short")),
            // Old writers did not scale their 8 bits to 16.
            _ if map.iter().all(|&level| level < 256) => Ok(narrowed(0)),
            _ if map.iter().all(|level| level % 256 == 0 || level % 257 == 0) => Ok(narrowed(8)),
            _ => Ok(map.into()),
        }
    }

    fn metadata(&mut self, header: &Header) -> TiffResult<Metadata> {
        let [across, down] = [Tag::XResolution, Tag::YResolution].map(|tag| match self.decoder.find_tag(tag) {
            Ok(Some(Value::Rational(count, per))) => Some([count, per]),
            _ => None,
        });
        let unit = self.decoder.find_tag_unsigned(Tag::ResolutionUnit).ok().flatten();
        let is_converted = matches!(header.photometric, Photometric::RGBPalette | Photometric::YCbCr);
        let sample_tags = SAMPLE_TAGS.into_iter().filter(|_| !is_converted);
        let mut tags = Vec::new();
        for tag in DESCRIPTIVE_TAGS.map(Tag::from_u16_exhaustive).into_iter().chain(sample_tags) {
            tags.extend(self.raw_tag(tag)?.map(|value| (tag, value)));
        }
        let profile = self.raw_tag(Tag::IccProfile)?.map(|it| it.as_bytes().to_vec());
        let resolution = Resolution::from_tags(across, down, unit);
        Ok(Metadata { profile, resolution, tags, is_planar: header.is_planar, ..Metadata::default() })
    }

    /// The current page's samples as they are stored, interleaved.
    fn samples(&mut self, header: &Header) -> Problem<Values> {
        let (Layout { size: [height, width], channels, .. }, directory) = (header.layout, self.decoder.ifd_pointer());
        // The decoder refuses palettes and drops extra samples, but hands over whatever is called grey.
        let mut changes = vec![(Tag::PhotometricInterpretation, Photometric::BlackIsZero.to_u16().into())];
        let mut plane_height = height;
        if header.is_planar && self.decoder.get_chunk_type() == ChunkType::Tile {
            // It trims the last tiles only of the first plane, so it is told that they need no trimming.
            plane_height = height.next_multiple_of(self.decoder.chunk_dimensions().1 as usize);
            changes.push((Tag::ImageLength, plane_height as u32));
        }
        self.decoder.inner().set(directory.ok_or(TRUNCATED)?, &changes).map_err(damaged)?;
        self.decoder.seek_to_image(header.index).map_err(problem)?;
        if self.decoder.image_buffer_layout().map_err(problem)?.complete_len > MAX_PAGE_BYTES {
            return Err(problem(TiffError::LimitsExceeded));
        }
        let mut decoded = DecodingResult::U8(Vec::new());
        self.decoder.read_image_to_buffer(&mut decoded).map_err(problem)?;
        macro_rules! values {
            ($($variant:ident)*) => {
                match decoded {
                    $(DecodingResult::$variant(values) => Values::from(values),)*
                    DecodingResult::F16(values) => Vec::from_iter(values.into_iter().map(f32::from)).into(),
                }
            };
        }
        let values = values!(U8 U16 U32 U64 I8 I16 I32 I64 F32 F64);
        let interleaved = (0..height * width * channels).map(|at| at % channels * plane_height * width + at / channels);
        Ok(if header.is_planar { values.pick(interleaved) } else { values })
    }

    /// The current page's values in its header's layout.
    fn values(&mut self, header: &Header) -> Problem<Values> {
        let (mut values, bits) = (self.samples(header)?, usize::from(header.bits));
        let [height, width] = header.layout.size;
        if let (Values::U8(packed), ..8) = (&values, bits) {
            let greatest = (1 << bits) - 1;
            let gain = if header.photometric == Photometric::RGBPalette { 1 } else { u8::MAX / greatest };
            let level = move |row: &[u8], x: usize| gain * (row[x * bits / 8] >> (8 - bits - x * bits % 8) & greatest);
            let rows = packed.chunks((width * bits).div_ceil(8)).take(height);
            values = Vec::from_iter(rows.flat_map(|row| (0..width).map(move |x| level(row, x)))).into();
        }
        let pixels = 0..height * width;
        Ok(match header.photometric {
            Photometric::RGBPalette => {
                let entries = |pixel| [0, 1, 2].map(|channel| (channel << bits) + values.get(pixel) as usize);
                self.palette(header.bits)?.pick(pixels.flat_map(entries))
            }
            Photometric::YCbCr => {
                let mut colours = Values::empty(Dtype::U8);
                colours.extend(pixels.flat_map(|pixel| {
                    let [luma, blue, red] = [0, 1, 2].map(|channel| values.get(3 * pixel + channel));
                    let (blue, red) = (blue - 128.0, red - 128.0);
                    [luma + 1.402 * red, luma - 0.344_136 * blue - 0.714_136 * red, luma + 1.772 * blue]
                }));
                colours
            }
            _ => values,
        })
    }
}
