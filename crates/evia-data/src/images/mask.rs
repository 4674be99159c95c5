//! Inpainting masks.

use std::path::Path;

use evia_stats::random::Key;
use image::Luma;
use image::imageops::{self, FilterType};
use rand::RngExt;

use super::files::{Found, locate};
use super::frame::Plane;
use super::{Frame, Images, formats, holes};
use crate::{Array, Error, Result, read_array};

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
                    let each = files.iter().map(|file| read_bitmaps(file)).collect::<Result<Vec<_>>>()?;
                    Ok(Holes::Bitmaps(each.into_iter().flatten().collect()))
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
        if array.shape.contains(&0) {
            return Err(Error::Data(format!("the mask has the shape {:?}. Give it some values", array.shape)));
        }
        let bitmap = |image: usize| {
            let level = |pixel: usize| holes::level((0..channels).map(|it| array.values.get(pixel * channels + it)));
            let levels =
                Vec::from_iter((image * height * width..(image + 1) * height * width).map(|it| level(it) as f32));
            holes::from_levels(&levels, width).map(|holes| plane_of(&holes, width)).map_err(Error::Data)
        };
        (0..count).map(bitmap).collect::<Result<_>>().map(|all| Self(Holes::Bitmaps(all)))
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
    /// covering the stored pixels beneath it. It fails if a model of grey would leave a grey patch among colours.
    pub fn holes(&self, images: &Images, as_stored: bool) -> Result<Vec<bool>> {
        let mut holes = Vec::new();
        for index in 0..images.sizes.len() {
            let bitmap = self.bitmap(images, index)?;
            let covers = match images.frame.filter(|frame| as_stored || frame.size != size_of(&bitmap)) {
                Some(frame) if as_stored => frame.apply_to_plane(&self.stored(images, index, frame)?),
                Some(frame) => frame.apply_to_plane(&bitmap),
                None => bitmap.into_raw(),
            };
            // Colour under the mask, such as a pen's, is no part of the picture.
            let coloured = images.coloured.iter().skip(holes.len()).zip(&covers);
            if 1000 * coloured.filter(|&(&coloured, &cover)| coloured && cover == 0.0).count() > covers.len() {
                let problem = "in colour, and the model knows only grey. Train on colour images, or make it grey";
                return Err(match images.files.get(index) {
                    Some(file) => Error::file(file, format!("it is {problem}")),
                    None => Error::Data(format!("image {} is {problem}", index + 1)),
                });
            }
            holes.extend(covers.iter().map(|&cover| cover > 0.0));
        }
        Ok(holes)
    }
}

fn size_of(plane: &Plane) -> [usize; 2] {
    [plane.height() as usize, plane.width() as usize]
}

fn plane_of(holes: &[bool], width: usize) -> Plane {
    let is_hole = |x: u32, y: u32| holes[y as usize * width + x as usize];
    Plane::from_fn(width as u32, (holes.len() / width) as u32, |x, y| Luma([f32::from(is_hole(x, y))]))
}

/// A bitmap for each of a file's pages.
fn read_bitmaps(file: &Path) -> Result<Vec<Plane>> {
    let bitmap = |page: formats::Page| {
        let holes = holes::from_page(&page).map_err(|problem| Error::file(file, problem))?;
        Ok(plane_of(&holes, page.raster.layout.size[1]))
    };
    formats::pages(file)?.map(|page| bitmap(page?)).collect()
}
