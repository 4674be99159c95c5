//! One image as its file stores it, and the meaning of its numbers.

use crate::{Dtype, Values};

/// What a pixel's stored numbers stand for. With an even number of plain channels, the last is alpha.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Colours {
    /// Grey, or red, green and blue.
    Plain,
    /// Grey in which zero is white.
    Inverted,
    /// Grey or colour that has been multiplied by its alpha.
    Premultiplied,
    /// Four inks, and perhaps alpha.
    Cmyk,
    /// Measurements, none of which is alpha.
    Bands,
}

/// The form of an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Layout {
    /// Height and width.
    pub size: [usize; 2],
    pub channels: usize,
    pub dtype: Dtype,
    pub colours: Colours,
}

/// The stored number for white, and for an opaque pixel.
pub(super) fn white(dtype: Dtype) -> f64 {
    if dtype.is_float() { 1.0 } else { dtype.limits()[1] }
}

impl Layout {
    /// The number of channels that [`Self::to_plain`] leaves.
    pub fn plain_channels(&self) -> usize {
        self.channels - usize::from(self.colours == Colours::Cmyk)
    }

    pub fn fits_png(&self) -> bool {
        matches!(self.dtype, Dtype::U8 | Dtype::U16) && !matches!(self.colours, Colours::Cmyk | Colours::Bands)
    }

    /// Converts a stored pixel to grey or RGB, with any alpha unassociated.
    pub fn to_plain(self, pixel: &mut Vec<f64>) {
        let white = white(self.dtype);
        match (self.colours, &mut pixel[..]) {
            (Colours::Inverted, [grey, ..]) => *grey = white - *grey,
            (Colours::Premultiplied, [colour @ .., alpha]) if *alpha > 0.0 => {
                colour.iter_mut().for_each(|value| *value *= white / *alpha);
            }
            (Colours::Cmyk, _) => {
                let light = 1.0 - pixel.remove(3) / white;
                pixel[..3].iter_mut().for_each(|ink| *ink = (white - *ink) * light);
            }
            _ => {}
        }
    }

    /// The inverse of [`Self::to_plain`].
    pub fn to_stored(self, pixel: &mut Vec<f64>) {
        let white = white(self.dtype);
        match (self.colours, &mut pixel[..]) {
            (Colours::Inverted, [grey, ..]) => *grey = white - *grey,
            (Colours::Premultiplied, [colour @ .., alpha]) => {
                colour.iter_mut().for_each(|value| *value *= *alpha / white);
            }
            (Colours::Cmyk, _) => {
                let light = pixel[..3].iter().copied().fold(f64::MIN_POSITIVE, f64::max);
                pixel[..3].iter_mut().for_each(|value| *value = white * (1.0 - *value / light));
                pixel.insert(3, white - light);
            }
            _ => {}
        }
    }

    /// The layout once an EXIF orientation has been applied.
    pub fn upright(self, orientation: u8) -> Self {
        let [height, width] = self.size;
        Self { size: if orientation > 4 { [width, height] } else { [height, width] }, ..self }
    }
}

/// Converts a plain pixel among grey, grey and alpha, colour, and colour and alpha. New alpha is `opaque`.
pub(super) fn set_channels(pixel: &mut Vec<f64>, channels: usize, opaque: f64) {
    if pixel.len() == channels {
        return;
    }
    let alpha = if pixel.len().is_multiple_of(2) { pixel.pop() } else { None };
    if let (&[red, green, blue], ..3) = (&pixel[..], channels) {
        // The luma of Rec. 709.
        pixel[0] = green + 0.2126 * (red - green) + 0.0722 * (blue - green);
    }
    pixel.resize(if channels < 3 { 1 } else { 3 }, pixel[0]);
    pixel.extend(channels.is_multiple_of(2).then(|| alpha.unwrap_or(opaque)));
}

/// Whether a plain pixel has more colour than compression or a scanner gives to grey.
pub(super) fn is_coloured(pixel: &[f64], dtype: Dtype) -> bool {
    let &[red, green, blue, ..] = pixel else { return false };
    let (low, high) = (red.min(green).min(blue), red.max(green).max(blue));
    high - low > (0.04 * high.abs()).max(if dtype.is_float() { 0.0 } else { 6.0 })
}

/// An image's stored numbers, as `[H, W, C]`.
pub(super) struct Raster {
    pub layout: Layout,
    pub values: Values,
}

impl Raster {
    pub fn count(&self) -> usize {
        self.layout.size[0] * self.layout.size[1]
    }

    /// Sets `pixel` to the plain form of the pixel at `index`.
    pub fn read_plain(&self, index: usize, pixel: &mut Vec<f64>) {
        let channels = self.layout.channels;
        pixel.clear();
        self.values.each(index * channels..(index + 1) * channels, |value| pixel.push(value));
        self.layout.to_plain(pixel);
    }

    /// The values of every pixel's plain form.
    pub fn into_plain(self) -> Values {
        if matches!(self.layout.colours, Colours::Plain | Colours::Bands) {
            return self.values;
        }
        let (mut values, mut pixel) = (Values::empty(self.layout.dtype), Vec::new());
        for index in 0..self.count() {
            self.read_plain(index, &mut pixel);
            values.extend(pixel.iter().copied());
        }
        values
    }

    /// Applies an EXIF orientation, from 1 to 8.
    pub fn upright(self, orientation: u8) -> Self {
        if orientation == 1 {
            return self;
        }
        let (Layout { size: [height, width], channels, .. }, layout) = (self.layout, self.layout.upright(orientation));
        let stored = |index: usize| {
            let (y, x) = (index / layout.size[1], index % layout.size[1]);
            let (y, x) = if orientation > 4 { (x, y) } else { (y, x) };
            let x = if matches!(orientation, 2 | 3 | 7 | 8) { width - 1 - x } else { x };
            let y = if matches!(orientation, 3 | 4 | 6 | 7) { height - 1 - y } else { y };
            (y * width + x) * channels..(y * width + x + 1) * channels
        };
        Self { layout, values: self.values.pick((0..self.count()).flat_map(stored)) }
    }
}
