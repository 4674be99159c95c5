//! Inpainting masks.

use std::path::Path;

use evia_stats::random::Key;
use image::Luma;
use image::imageops::{self, FilterType};
use rand::RngExt;

use super::files::{Found, locate, open};
use super::frame::Plane;
use super::{Frame, Images};
use crate::{Array, Error, Result, extension, read_array};

/// An inpainting mask: which pixels of some images are holes.
#[derive(Debug)]
pub struct Mask(Holes);

#[derive(Debug)]
enum Holes {
    /// A central square with this side, in the model's pixels.
    Block(usize),
    /// Each of the model's pixels independently, with this probability.
    Random(f64, Key),
    /// One bitmap for all images, or one for each. A hole is 1.
    Bitmaps(Vec<Plane>),
}

impl Mask {
    /// The empty mask, which leaves only the images' own missing values.
    pub fn none() -> Self {
        Self(Holes::Block(0))
    }

    /// Parses `block:SIDE`, `pixels:SHARE`, or the path of an array, image or folder in which non-zero marks a hole.
    pub fn parse(text: &Path, seed: u64) -> Result<Self> {
        let wrong =
            || Error::Setting("⟨mask⟩ takes a file, a side as in block:16, or a share as in pixels:0.25".into());
        match text.to_string_lossy().to_lowercase().split_once(':') {
            Some(("block", side)) => side.parse().ok().filter(|&side| side > 0).map(Holes::Block).ok_or_else(wrong),
            Some(("pixels", number)) => {
                let probability = number.parse().ok().filter(|&p| p > 0.0 && p <= 1.0).ok_or_else(wrong)?;
                Ok(Holes::Random(probability, Key::new(seed).with("mask")))
            }
            _ => match locate(text)? {
                Some(Found::Files { files, .. }) => {
                    files.iter().map(|file| read_bitmap(file)).collect::<Result<_>>().map(Holes::Bitmaps)
                }
                _ => return Self::from_array(&read_array(text)?),
            },
        }
        .map(Self)
    }

    /// The mask in an array `[H, W]`, `[N, H, W]` or `[N, H, W, C]`. A pixel is a hole if any channel is not zero.
    pub fn from_array(array: &Array) -> Result<Self> {
        let [count, height, width, channels] = match array.shape[..] {
            [height, width] => [1, height, width, 1],
            [height, width, channels @ (1 | 3)] if height > 4 && width > 4 => [1, height, width, channels],
            [count, height, width] => [count, height, width, 1],
            [count, height, width, channels] => [count, height, width, channels],
            ref shape => {
                return Err(Error::Data(format!("the mask has the shape {shape:?}. Give [H, W] or [N, H, W]")));
            }
        };
        let bitmap = |image: usize| {
            Plane::from_fn(width as u32, height as u32, |x, y| {
                let first = ((image * height + y as usize) * width + x as usize) * channels;
                Luma([f32::from((first..first + channels).any(|cell| array.values.get(cell) != 0.0))])
            })
        };
        Ok(Self(Holes::Bitmaps((0..count).map(bitmap).collect())))
    }

    /// One image's bitmap, of its stored size or of the model's.
    fn bitmap(&self, images: &Images, index: usize) -> Result<Plane> {
        let size @ [height, width] = [images.array.shape[1], images.array.shape[2]];
        let bitmap_of = |hole: &mut dyn FnMut(usize, usize) -> bool| {
            Plane::from_fn(width as u32, height as u32, |x, y| Luma([f32::from(hole(x as usize, y as usize))]))
        };
        match &self.0 {
            &Holes::Block(side) if side > height.max(width) => {
                Err(Error::Setting(format!("a block of {side} does not fit the model's {height}x{width}. Shrink it")))
            }
            &Holes::Block(side) => {
                let margin = |length: usize| length.saturating_sub(side) / 2;
                let inside = |at: usize, length: usize| at.wrapping_sub(margin(length)) < side;
                Ok(bitmap_of(&mut |x, y| inside(x, width) && inside(y, height)))
            }
            Holes::Random(probability, key) => {
                let mut generator = key.at(index).generator();
                Ok(bitmap_of(&mut |_, _| generator.random_bool(*probability)))
            }
            Holes::Bitmaps(all) => {
                let (masks, count) = (all.len(), images.sizes.len());
                if masks != 1 && masks != count {
                    let problem = format!("there are {masks} masks for {count} images. Give one mask, or one for each");
                    return Err(Error::Data(problem));
                }
                let stored @ [stored_height, stored_width] = images.sizes[index];
                match size_of(&all[index % masks]) {
                    own if own == size || own == stored => Ok(all[index % masks].clone()),
                    [own_height, own_width] => Err(Error::Data(format!(
                        "the mask is {own_height}x{own_width}, and image {} is {stored_height} high by {stored_width} \
                         wide when upright. Give it that size",
                        index + 1
                    ))),
                }
            }
        }
    }

    /// One image's bitmap at its stored size. It fails if the model cannot see all of the holes.
    pub(super) fn stored(&self, images: &Images, index: usize, frame: Frame) -> Result<Plane> {
        let (bitmap, [height, width]) = (self.bitmap(images, index)?, images.sizes[index].map(|side| side as u32));
        let [left, top, across, down] = frame.window(width, height);
        let kept = match size_of(&bitmap) == images.sizes[index] {
            true => imageops::crop_imm(&bitmap, left, top, across, down).to_image(),
            false => imageops::resize(&bitmap, across, down, FilterType::Nearest),
        };
        let mut whole = Plane::new(width, height);
        imageops::replace(&mut whole, &kept, left.into(), top.into());
        if size_of(&bitmap) == images.sizes[index] && whole != bitmap {
            let problem = "has a hole outside the centre that the model sees. Crop it, or train without ⟨crop⟩";
            return Err(Error::Data(format!("image {} {problem}", index + 1)));
        }
        Ok(whole)
    }

    /// Whether each pixel of each image is a hole, at the model's size.
    ///
    /// A pixel is a hole if any masked pixel went into it. With `as_stored`, a mask of the model's size counts as
    /// covering the stored pixels beneath it.
    pub fn holes(&self, images: &Images, as_stored: bool) -> Result<Vec<bool>> {
        let mut holes = Vec::new();
        for index in 0..images.sizes.len() {
            let mut bitmap = self.bitmap(images, index)?;
            if let Some(frame) = images.frame.filter(|frame| as_stored || frame.size != size_of(&bitmap)) {
                bitmap = frame.apply_to_plane(&if as_stored { self.stored(images, index, frame)? } else { bitmap });
            }
            holes.extend(bitmap.iter().map(|&cover| cover > 0.0));
        }
        Ok(holes)
    }
}

fn size_of(plane: &Plane) -> [usize; 2] {
    [plane.height() as usize, plane.width() as usize]
}

fn read_bitmap(file: &Path) -> Result<Plane> {
    let image = open(file)?.into_rgba16();
    // JPEG leaves faint ripples around every edge.
    let faint = if extension(file).starts_with('j') { u16::MAX / 2 } else { 0 };
    let is_lit = |pixel: &image::Rgba<u16>| pixel.0[..3].iter().any(|&sample| sample > faint);
    // Black strokes on a clear layer are holes too.
    let by_alpha = !image.pixels().any(|pixel| is_lit(pixel) && pixel[3] > 0) && image.pixels().any(|it| it[3] == 0);
    let is_hole = |pixel: &image::Rgba<u16>| pixel[3] > 0 && (by_alpha || is_lit(pixel));
    Ok(Plane::from_fn(image.width(), image.height(), |x, y| Luma([f32::from(is_hole(image.get_pixel(x, y)))])))
}
