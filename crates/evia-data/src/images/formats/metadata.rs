//! What a file says of its pixels, and an inpainted copy must say too.

use tiff::tags::{ResolutionUnit, Tag, ValueBuffer};

#[derive(Default)]
pub struct Metadata {
    /// The ICC profile.
    pub(super) profile: Option<Vec<u8>>,
    pub(super) resolution: Option<Resolution>,
    /// Chunks that pass unchanged from a PNG to a PNG.
    pub(super) chunks: Vec<([u8; 4], Vec<u8>)>,
    /// Tags that pass unchanged from a TIFF to a TIFF.
    pub(super) tags: Vec<(Tag, ValueBuffer)>,
    /// Whether a TIFF stores its channels one after another, which gives its array another shape.
    pub(super) is_planar: bool,
    /// Whether JPEG has left ripples around every edge.
    pub is_jpeg: bool,
}

impl Metadata {
    pub(super) fn upright(mut self, orientation: u8) -> Self {
        self.resolution.iter_mut().filter(|_| orientation > 4).for_each(|it| it.pixels.reverse());
        self
    }
}

#[derive(Clone, Copy)]
pub(super) struct Resolution {
    /// The pixels to a unit across and down, each as a numerator and a denominator.
    pub pixels: [[u32; 2]; 2],
    pub unit: ResolutionUnit,
}

impl Resolution {
    /// From the tags of TIFF and EXIF, whose default unit is the inch.
    pub fn from_tags(across: Option<[u32; 2]>, down: Option<[u32; 2]>, unit: Option<u32>) -> Option<Self> {
        let pixels = [across?, down.or(across)?];
        let unit = ResolutionUnit::from_u16(unit.unwrap_or(2).try_into().ok()?)?;
        (!pixels.as_flattened().contains(&0)).then_some(Self { pixels, unit })
    }

    pub fn from_exif(block: Vec<u8>) -> Option<Self> {
        let mut reader = exif::Reader::new();
        let block = block.strip_prefix(b"Exif\0\0").map(<[u8]>::to_vec).unwrap_or(block);
        let fields = reader.continue_on_error(true).read_raw(block);
        let fields = fields.or_else(|error| error.distill_partial_result(drop)).ok()?;
        let value = |tag| fields.get_field(tag, exif::In::PRIMARY).map(|field| &field.value);
        let fraction = |tag| match value(tag)? {
            exif::Value::Rational(all) => all.first().map(|it| [it.num, it.denom]),
            _ => None,
        };
        let unit = value(exif::Tag::ResolutionUnit).and_then(|unit| unit.get_uint(0));
        Self::from_tags(fraction(exif::Tag::XResolution), fraction(exif::Tag::YResolution), unit)
    }
}
