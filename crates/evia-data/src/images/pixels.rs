//! The mapping between an array's numbers and brightness.

use evia_stats::{average, quantile};
use serde::{Deserialize, Serialize};

use super::{Frame, Images};
use crate::{Array, Dtype, Error, Result, Values};

pub const MAX_PIXELS: usize = 512 * 512;
pub const MAX_CHANNELS: usize = 16;
/// A value this many times the typical range beyond that range is an outlier, and does not widen the span.
const OUTLIER_RANGES: f64 = 100.0;
/// The model's inputs are clipped this many spans beyond 0 and 1.
const CLIP_SPANS: f64 = 4.0;

/// The schema of images.
///
/// A stored number becomes a brightness by its type's `full_scale`, and the model sees 0 to 1 across `span`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Pixels {
    /// The array's shape after its first axis: height and width, and channels if it has that axis.
    pub axes: Vec<usize>,
    /// The type of the stored numbers.
    pub dtype: Dtype,
    /// The stored numbers for black and white.
    pub full_scale: [f64; 2],
    /// The brightnesses that the model sees as 0 and 1.
    pub span: [f64; 2],
    /// How images of other sizes are brought to this one, if the training images were.
    pub frame: Option<Frame>,
    /// Whether the training images had red, green and blue, which were equal in every pixel.
    #[serde(default)]
    pub has_equal_channels: bool,
}

/// The stored numbers for black and white.
pub(super) fn full_scale(array: &Array) -> [f64; 2] {
    match array.values.dtype() {
        Dtype::F32 | Dtype::F64 => [0.0, 1.0],
        dtype @ (Dtype::U8 | Dtype::I8 | Dtype::U16 | Dtype::I16) => dtype.limits(),
        // No image fills 32 bits. These are 8-bit or 16-bit pixels in NumPy's default integer.
        _ => match array.extent(0..array.rows()) {
            [(0.0..), ..=255.0] => [0.0, 255.0],
            [(0.0..), ..=65_535.0] => [0.0, 65_535.0],
            _ => [0.0, 1.0],
        },
    }
}

/// The minimum and maximum of some images, ignoring extreme outliers.
fn robust_extent(array: &Array, rows: &[usize]) -> [f64; 2] {
    let extents = Vec::from_iter(rows.iter().map(|&row| array.extent([row])).filter(|[low, high]| low <= high));
    // All but a hundredth of the images, and at least one, reach no further.
    let level = (1.0 - 1.5 / extents.len() as f32).clamp(0.5, 0.99);
    let reach = |side: usize, sign: f64| sign * quantile(extents.iter().map(|it| sign * it[side]).collect(), level);
    let (low, high) = (reach(0, -1.0), reach(1, 1.0));
    let margin = if high > low { OUTLIER_RANGES * (high - low) } else { f64::INFINITY };
    let usual = extents.iter().flatten().filter(|&&value| value >= low - margin && value <= high + margin);
    usual.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], &value| [low.min(value), high.max(value)])
}

impl Pixels {
    /// The schema of an array of images, fitted to the `training` rows.
    pub fn fit(Images { array, frame, .. }: &Images, training: &[usize]) -> Result<Self> {
        let mut pixels = Self { frame: *frame, ..Self::of(array)? };
        let channels = pixels.shape()[2];
        let is_grey = |row: usize| {
            let mut image = Vec::new();
            array.each_in_row(row, |value| image.push(value));
            image.chunks(channels).all(|pixel| pixel[..3].iter().all(|&it| it == pixel[0] || (it + pixel[0]).is_nan()))
        };
        pixels.has_equal_channels = matches!(channels, 3 | 4) && training.iter().all(|&row| is_grey(row));
        let [black, white] = pixels.full_scale;
        let [low, high] = robust_extent(array, training).map(|value| (value - black) / (white - black));
        // Data outside 0 to 1, or crowded into a corner of it like 12-bit scans, is stretched to fill it.
        if high > low && (low < 0.0 || high > 1.0 || high - low < 0.25) {
            pixels.span = [low, high];
        } else if low < 0.0 || high > 1.0 {
            pixels.span = [low, low + low.abs()];
        }
        Ok(pixels)
    }

    fn of(array: &Array) -> Result<Self> {
        let pixels = Self::plain(array, full_scale(array));
        pixels.check()?;
        if let Some((row, place)) = pixels.dtype.is_float().then(|| array.find(f64::is_infinite)).flatten() {
            let problem = "is not finite. Write NaN for a gap, or drop it";
            return Err(Error::Data(format!("value {} of image {} {problem}", place + 1, row + 1)));
        }
        if pixels.dtype.is_float() && array.find(|value| !value.is_nan()).is_none() {
            return Err(Error::Data("every value is NaN. Save the images again with their pixels".into()));
        }
        Ok(pixels)
    }

    fn plain(array: &Array, full_scale: [f64; 2]) -> Self {
        let (axes, dtype) = (array.shape[1..].to_vec(), array.values.dtype());
        Self { axes, dtype, full_scale, span: [0.0, 1.0], frame: None, has_equal_channels: false }
    }

    /// A schema under which 0 is black and the array's greatest value is white, for showing it.
    pub fn spanning(array: &Array) -> Self {
        Self::plain(array, [0.0, array.extent(0..array.rows())[1].max(f64::MIN_POSITIVE)])
    }

    /// Refuses shapes that are not images, or are past the limits.
    pub fn check(&self) -> Result<()> {
        let axes = &self.axes;
        let problem = match axes[..] {
            _ if axes.contains(&0) || !(2..=3).contains(&axes.len()) => "Save them as [N, H, W] or [N, H, W, C]".into(),
            [first, _, last] if last > MAX_CHANNELS || (last > 4 && first <= 3) => {
                format!("Put the channels, at most {MAX_CHANNELS}, last: array.transpose(0, 2, 3, 1)")
            }
            [height, width, ..] if height.saturating_mul(width) > MAX_PIXELS => {
                format!("The limit is {MAX_PIXELS} pixels, or 512 by 512. Make them smaller with ⟨size⟩")
            }
            _ if self.frame.is_some_and(|frame| frame.size != axes[..2]) => "Their frame differs".into(),
            _ => return Ok(()),
        };
        Err(Error::Data(format!("the images have the shape {axes:?}. {problem}")))
    }

    /// Height, width and channels.
    pub fn shape(&self) -> [usize; 3] {
        [self.axes[0], self.axes[1], self.axes.get(2).copied().unwrap_or(1)]
    }

    /// Whether the model has never seen colour.
    pub(super) fn is_grey(&self) -> bool {
        self.shape()[2] < 3 || self.has_equal_channels
    }

    /// Whether an array of this shape is one image without the axis that counts images.
    pub(crate) fn is_one_image(&self, shape: &[usize]) -> bool {
        let [own_height, own_width, own_channels] = self.shape();
        match *shape {
            [height, width] => [height, width] == [own_height, own_width],
            [_, height, width] if [height, width, 1] == self.shape() => false,
            // Grey images a few pixels wide are less likely than one image in channels.
            [height, width, channels] => {
                channels == own_channels || matches!(channels, 1 | 3 | 4) && height.min(width) > 4 && own_width > 4
            }
            _ => false,
        }
    }

    /// This schema for other images, which may be stored in another type than the training images.
    pub fn adapted_to(&self, array: &Array) -> Result<Self> {
        let other = Self { span: self.span, ..Self::of(array)? };
        if other.shape() != self.shape() {
            let ([h, w, c], [own_h, own_w, own_c]) = (other.shape(), self.shape());
            let resize = if c == own_c { format!(", or add ⟨size {own_h}x{own_w}⟩") } else { String::new() };
            return Err(Error::Data(format!(
                "the images are {h}x{w}x{c}, but the model was trained on {own_h}x{own_w}x{own_c}. Give it that \
                 shape{resize}"
            )));
        }
        let is_alike = other.dtype == self.dtype || self.has_the_units_of(array, &other);
        let other = if is_alike { Self { full_scale: self.full_scale, ..other } } else { other };
        let [min, max] = array.extent(0..array.rows());
        let [low, high] = other.stored_span();
        let is_far = |value: f64| value < low - CLIP_SPANS * (high - low) || value > high + CLIP_SPANS * (high - low);
        let (cells, mut far) = (array.rows() * array.width(), 0);
        if is_far(min) || is_far(max) {
            array.values.each(0..cells, |value| far += usize::from(is_far(value)));
        }
        // A few are faults of a sensor. More are on another scale.
        if far > (cells / 1000).max(usize::from(cells > 100)) {
            let dtype = other.dtype.name();
            return Err(Error::Data(format!(
                "the values run from {min} to {max}, but the model expects {dtype} values from {low} to {high}. \
                 Rescale them"
            )));
        }
        Ok(other)
    }

    /// Whether an array of another type has the training data's numbers, and is not on that type's `own` scale.
    fn has_the_units_of(&self, array: &Array, own: &Self) -> bool {
        let ([low, high], [own_low, own_high]) = (self.stored_span(), own.stored_span());
        let [min, max] = own.dtype.limits();
        if [low, high] == [0.0, 1.0] || max - min < (high - low) / 2.0 {
            return false;
        }
        // Means, so that one hot pixel does not decide.
        let mean_of = |of: &dyn Fn(f64) -> f64| {
            let cells = (0..array.rows() * array.width()).map(|at| array.values.get(at));
            average(cells.filter(|value| !value.is_nan()).map(of))
        };
        let mean = mean_of(&|value| value);
        let is_crowded =
            || !own.dtype.is_float() && mean_of(&|value| (value - mean).abs()) < (own_high - own_low) / 256.0;
        (low..=high).contains(&mean) && (!(own_low..=own_high).contains(&mean) || is_crowded())
    }

    /// The stored numbers that the model sees as 0 and 1.
    pub fn stored_span(&self) -> [f64; 2] {
        let [black, white] = self.full_scale;
        self.span.map(|brightness| black + brightness * (white - black))
    }

    /// Appends one image in the model's units.
    pub fn encode(&self, array: &Array, row: usize, out: &mut Vec<f32>) {
        let [low, high] = self.stored_span();
        let gain = 1.0 / (high - low);
        array.each_in_row(row, |value| out.push(((value - low) * gain).clamp(-CLIP_SPANS, 1.0 + CLIP_SPANS) as f32));
    }

    /// An array of no images, for [`Self::decode`] to fill.
    pub fn empty_array(&self) -> Array {
        Array { shape: [&[0], &self.axes[..]].concat(), values: Values::empty(self.dtype) }
    }

    /// Appends images in the model's units as stored numbers.
    pub fn decode(&self, values: &[f32], out: &mut Array) {
        let [low, high] = self.stored_span();
        out.shape[0] += values.len() / out.width();
        out.values.extend(values.iter().map(|&value| low + f64::from(value) * (high - low)));
    }

    /// Whether these `rows` have only black and white.
    pub fn is_binary(&self, array: &Array, rows: &[usize]) -> bool {
        let [low, high] = self.stored_span();
        rows.iter().all(|&row| {
            let mut binary = true;
            array.each_in_row(row, |value| {
                binary &= value.is_nan() || (value - low).abs().min((value - high).abs()) < 1e-6 * (high - low)
            });
            binary
        })
    }
}
