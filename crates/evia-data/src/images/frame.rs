//! Resizing and cropping images to one size.

use image::{ImageBuffer, Luma};
use serde::{Deserialize, Serialize};

use super::pixels::{MAX_PIXELS, Pixels, full_scale};
use super::raster::{Layout, Raster};
use super::resample::{Filter, Resampler};
use crate::{Array, Problem, Reading, Values};

/// One channel, from 0 to 1.
pub(super) type Plane = ImageBuffer<Luma<f32>, Vec<f32>>;

/// The image size that a model takes, and how other sizes are resized to it.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Frame {
    /// Height and width.
    pub size: [usize; 2],
    /// Whether an image of another shape is cropped about its centre, and not stretched.
    pub crop: bool,
}

impl Frame {
    /// The frame that the user asks for, or else the model's.
    pub(super) fn asked(reading: &Reading, model: Option<&Pixels>) -> Problem<Option<Self>> {
        if reading.size.is_some_and(|[height, width]| !(1..=MAX_PIXELS).contains(&height.saturating_mul(width))) {
            return Err(format!("⟨size⟩ is past the limit of {MAX_PIXELS} pixels, or 512 by 512. Lower it"));
        }
        let asked = reading.size.map(|size| Self { size, crop: reading.crop });
        Ok(asked.or(model.and_then(|model| model.frame)).map(|it| Self { crop: it.crop || reading.crop, ..it }))
    }

    pub(super) fn describe(&self, count: usize) -> String {
        let [height, width] = self.size;
        format!("images {}resized to {height}x{width}: {count}", if self.crop { "cropped and " } else { "" })
    }

    /// The left, top, width and height of the part of an image that is kept.
    pub(super) fn window(&self, width: u32, height: u32) -> [u32; 4] {
        if !self.crop {
            return [0, 0, width, height];
        }
        let aspect = self.size[1] as f64 / self.size[0] as f64;
        let kept_width = ((f64::from(height) * aspect).round() as u32).clamp(1, width);
        let kept_height = ((f64::from(width) / aspect).round() as u32).clamp(1, height);
        [(width - kept_width) / 2, (height - kept_height) / 2, kept_width, kept_height]
    }

    /// Crops and resizes an image of this height and width, whose values `source` gives by their index.
    fn resample(&self, [height, width]: [usize; 2], channels: usize, source: impl Fn(usize) -> f32) -> Vec<f32> {
        let [left, top, across, down] = self.window(width as u32, height as u32).map(|it| it as usize);
        let resampler = Resampler::new([down, across], self.size, channels, Filter::Triangle);
        let kept = |y: usize, place: usize| source(((top + y) * width + left) * channels + place);
        (0..self.size[0]).flat_map(|y| resampler.row(y, kept)).collect()
    }

    pub(super) fn apply(&self, raster: Raster) -> Raster {
        let Layout { size, channels, dtype, .. } = raster.layout;
        if size == self.size {
            return raster;
        }
        let mut values = Values::empty(dtype);
        values.extend(self.resample(size, channels, |at| raster.values.get(at) as f32).into_iter().map(f64::from));
        Raster { layout: Layout { size: self.size, ..raster.layout }, values }
    }

    pub(super) fn apply_to_plane(&self, plane: &Plane) -> Vec<f32> {
        self.resample([plane.height(), plane.width()].map(|side| side as usize), 1, |at| plane.as_raw()[at])
    }

    pub(super) fn apply_to_array(&self, array: &Array) -> Problem<Array> {
        if array.shape.len() > 4 {
            return Err("only images [N, H, W] or [N, H, W, C] can be resized. Reshape them first".into());
        }
        let shape = [&[array.rows()], &self.size[..], &array.shape[3..]].concat();
        Array::checked_len(&shape)?;
        let ([black, white], channels) = (full_scale(array), array.shape.get(3).copied().unwrap_or(1));
        let (mut values, mut image) = (Values::empty(array.values.dtype()), Vec::new());
        for row in 0..array.rows() {
            image.clear();
            array.each_in_row(row, |value| image.push(((value - black) / (white - black)) as f32));
            let resized = self.resample([array.shape[1], array.shape[2]], channels, |at| image[at]);
            values.extend(resized.into_iter().map(|value| black + f64::from(value) * (white - black)));
        }
        Ok(Array { shape, values })
    }
}
