//! Resizing and cropping images to one size.

use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageBuffer, Luma};
use serde::{Deserialize, Serialize};

use super::pixels::{MAX_PIXELS, Pixels, full_scale};
use crate::{Array, Problem, Reading, Values};

/// One channel, from 0 to 1.
pub(super) type Plane = ImageBuffer<Luma<f32>, Vec<f32>>;

/// No weight of this filter is negative, so a resized mask shows every pixel that a hole touches.
const FILTER: FilterType = FilterType::Triangle;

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

    pub(super) fn apply(&self, image: DynamicImage) -> DynamicImage {
        let [left, top, width, height] = self.window(image.width(), image.height());
        image.crop_imm(left, top, width, height).resize_exact(self.size[1] as u32, self.size[0] as u32, FILTER)
    }

    pub(super) fn apply_to_plane(&self, plane: &Plane) -> Plane {
        let [left, top, width, height] = self.window(plane.width(), plane.height());
        let kept = imageops::crop_imm(plane, left, top, width, height).to_image();
        imageops::resize(&kept, self.size[1] as u32, self.size[0] as u32, FILTER)
    }

    pub(super) fn apply_to_array(&self, array: &Array) -> Problem<Array> {
        let [black, white] = full_scale(array);
        let ([low, high], channels) = (array.extent(0..array.rows()), array.shape.get(3).copied().unwrap_or(1));
        if low < black || high > white || array.shape.len() > 4 {
            return Err("only images [N, H, W, C] with values from 0 to 1 can be resized. Rescale them first".into());
        }
        let shape = [&[array.rows()], &self.size[..], &array.shape[3..]].concat();
        Array::checked_len(&shape)?;
        let (height, width, mut values) = (array.shape[1], array.shape[2], Values::empty(array.values.dtype()));
        for row in 0..array.rows() {
            let plane = |channel: usize| {
                self.apply_to_plane(&Plane::from_fn(width as u32, height as u32, |x, y| {
                    let index = ((row * height + y as usize) * width + x as usize) * channels + channel;
                    Luma([((array.values.get(index) - black) / (white - black)) as f32])
                }))
            };
            let planes: Vec<Vec<f32>> = (0..channels).map(|channel| plane(channel).into_raw()).collect();
            let cells = (0..planes[0].len()).flat_map(|pixel| planes.iter().map(move |plane| plane[pixel]));
            values.extend(cells.map(|value| black + f64::from(value) * (white - black)));
        }
        Ok(Array { shape, values })
    }
}
