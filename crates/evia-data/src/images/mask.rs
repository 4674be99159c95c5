//! Where the holes are.

use std::path::Path;

use evia_stats::random::Key;
use image::Luma;
use image::imageops::{self, FilterType};
use rand::RngExt;

use super::files::{Found, locate, open};
use super::frame::Plane;
use super::{Frame, Images};
use crate::{Array, Error, Result, extension, read_array};

/// The holes in some images.
#[derive(Debug)]
pub struct Mask(Holes);

#[derive(Debug)]
enum Holes {
    /// A central square with this side, in the model's pixels.
    Block(usize),
    /// Each of the model's pixels by this chance.
    Scattered(f64, Key),
    /// One stencil for all images, or one for each. A hole is 1.
    Drawn(Vec<Plane>),
}

impl Mask {
    /// No holes but the images' own gaps.
    pub fn none() -> Self {
        Self(Holes::Block(0))
    }

    /// `block:SIDE`, `pixels:SHARE`, or the path of an array, an image or a folder in which non-zero marks a hole.
    pub fn parse(text: &Path, seed: u64) -> Result<Self> {
        let wrong =
            || Error::Setting("⟨mask⟩ takes a file, a side as in block:16, or a share as in pixels:0.25".into());
        match text.to_string_lossy().to_lowercase().split_once(':') {
            Some(("block", side)) => side.parse().ok().filter(|&side| side > 0).map(Holes::Block).ok_or_else(wrong),
            Some(("pixels", share)) => {
                let share = share.parse().ok().filter(|&share| share > 0.0 && share <= 1.0).ok_or_else(wrong)?;
                Ok(Holes::Scattered(share, Key::new(seed).with("mask")))
            }
            _ => match locate(text)? {
                Some(Found::Files { files, .. }) => {
                    files.iter().map(|file| drawn(file)).collect::<Result<_>>().map(Holes::Drawn)
                }
                _ => return Self::from_array(&read_array(text)?),
            },
        }
        .map(Self)
    }

    /// From `[H, W]`, `[N, H, W]` or `[N, H, W, C]`. A pixel is a hole if any of its channels is not zero.
    pub fn from_array(array: &Array) -> Result<Self> {
        let [count, height, width, channels] = match array.shape[..] {
            [height, width] => [1, height, width, 1],
            [height, width, channels @ (1 | 3)] if height > 4 && width > 4 => [1, height, width, channels],
            [count, height, width] => [count, height, width, 1],
            [count, height, width, channels] => [count, height, width, channels],
            _ => {
                return Err(Error::Data(format!("the mask has the shape {:?}. Give [H, W] or [N, H, W]", array.shape)));
            }
        };
        let stencil = |image: usize| {
            Plane::from_fn(width as u32, height as u32, |x, y| {
                let first = ((image * height + y as usize) * width + x as usize) * channels;
                Luma([f32::from((first..first + channels).any(|cell| array.values.get(cell) != 0.0))])
            })
        };
        Ok(Self(Holes::Drawn((0..count).map(stencil).collect())))
    }

    /// One image's stencil, of its stored size or of the model's.
    fn stencil(&self, images: &Images, index: usize) -> Result<Plane> {
        let size @ [height, width] = [images.array.shape[1], images.array.shape[2]];
        let blank = |hole: &mut dyn FnMut(usize, usize) -> bool| {
            Plane::from_fn(width as u32, height as u32, |x, y| Luma([f32::from(hole(x as usize, y as usize))]))
        };
        match &self.0 {
            &Holes::Block(side) if side > height.max(width) => {
                Err(Error::Setting(format!("a block of {side} does not fit the model's {height}x{width}. Shrink it")))
            }
            &Holes::Block(side) => {
                let inside =
                    |at: usize, length: usize| (0..side).contains(&at.wrapping_sub(length.saturating_sub(side) / 2));
                Ok(blank(&mut |x, y| inside(x, width) && inside(y, height)))
            }
            Holes::Scattered(share, key) => {
                let mut generator = key.at(index).generator();
                Ok(blank(&mut |_, _| generator.random_bool(*share)))
            }
            Holes::Drawn(all) if all.len() != 1 && all.len() != images.sizes.len() => Err(Error::Data(format!(
                "there are {} masks for {} images. Give one mask, or one for each",
                all.len(),
                images.sizes.len()
            ))),
            Holes::Drawn(all) => {
                let (stencil, stored) = (&all[index % all.len()], images.sizes[index]);
                match size_of(stencil) {
                    own if own == size || own == stored => Ok(stencil.clone()),
                    [own_height, own_width] => Err(Error::Data(format!(
                        "the mask is {own_height}x{own_width}, and image {} is {} high by {} wide when upright. Give it that size",
                        index + 1,
                        stored[0],
                        stored[1]
                    ))),
                }
            }
        }
    }

    /// One image's stencil at its stored size. It fails if the model cannot see all of the holes.
    pub(super) fn stored(&self, images: &Images, index: usize, frame: Frame) -> Result<Plane> {
        let (stencil, [height, width]) = (self.stencil(images, index)?, images.sizes[index].map(|side| side as u32));
        let [left, top, across, down] = frame.window(width, height);
        let kept = match size_of(&stencil) == images.sizes[index] {
            true => imageops::crop_imm(&stencil, left, top, across, down).to_image(),
            false => imageops::resize(&stencil, across, down, FilterType::Nearest),
        };
        let mut whole = Plane::new(width, height);
        imageops::replace(&mut whole, &kept, left.into(), top.into());
        if size_of(&stencil) == images.sizes[index] && whole != stencil {
            let problem = "has a hole outside the centre that the model sees. Crop it, or train without ⟨crop⟩";
            return Err(Error::Data(format!("image {} {problem}", index + 1)));
        }
        Ok(whole)
    }

    /// Whether each pixel of each image is a hole, at the model's size.
    ///
    /// A pixel is one if anything under the mask went into it. With `as_stored`, a mask of the model's size counts as
    /// covering the stored pixels beneath it.
    pub fn holes(&self, images: &Images, as_stored: bool) -> Result<Vec<bool>> {
        let mut holes = Vec::new();
        for index in 0..images.sizes.len() {
            let mut stencil = self.stencil(images, index)?;
            if let Some(frame) = images.frame.filter(|frame| as_stored || frame.size != size_of(&stencil)) {
                stencil = frame.apply_to_plane(&if as_stored { self.stored(images, index, frame)? } else { stencil });
            }
            holes.extend(stencil.iter().map(|&cover| cover > 0.0));
        }
        Ok(holes)
    }
}

fn size_of(plane: &Plane) -> [usize; 2] {
    [plane.height() as usize, plane.width() as usize]
}

fn drawn(file: &Path) -> Result<Plane> {
    let image = open(file)?.into_rgba16();
    // JPEG leaves faint ripples around every edge.
    let faint = if extension(file).starts_with('j') { u16::MAX / 2 } else { 0 };
    let is_lit = |pixel: &image::Rgba<u16>| pixel.0[..3].iter().any(|&sample| sample > faint);
    // Black strokes on a clear layer are holes too.
    let by_alpha = !image.pixels().any(|pixel| is_lit(pixel) && pixel[3] > 0) && image.pixels().any(|it| it[3] == 0);
    let is_hole = |pixel: &image::Rgba<u16>| pixel[3] > 0 && (by_alpha || is_lit(pixel));
    Ok(Plane::from_fn(image.width(), image.height(), |x, y| Luma([f32::from(is_hole(image.get_pixel(x, y)))])))
}
