//! Decides which pixels of a drawn mask are holes, when it is not simply zero and one other value.

use std::collections::HashSet;

use super::formats::Page;
use super::raster::{Colours, white};
use crate::Problem;

/// A level up to this share of the brightest is faint.
const FAINT: f32 = 1.0 / 16.0;
/// A drawing has no more colours than this.
const MAX_INKS: usize = 16;
const REMEDY: &str = "Paint the holes pure white on opaque, pure black";

fn count<T: Copy>(all: &[T], is_wanted: impl Fn(T) -> bool) -> usize {
    all.iter().filter(|&&it| is_wanted(it)).count()
}

fn brightest(levels: &[f32]) -> f32 {
    levels.iter().copied().filter(|level| level.is_finite()).fold(0.0, f32::max)
}

/// The places around one, in an image of this many pixels and this width.
pub fn neighbours(place: usize, len: usize, width: usize) -> impl Iterator<Item = usize> {
    let around = |at: usize, length: usize| at.saturating_sub(1)..(at + 2).min(length);
    around(place / width, len / width).flat_map(move |y| around(place % width, width).map(move |x| y * width + x))
}

/// Whether all levels up to `faint`, zero aside, fade away from a brighter stroke, as a soft brush's edge does.
fn is_soft_edge(levels: &[f32], width: usize, faint: f32) -> bool {
    let mut is_left = Vec::from_iter(levels.iter().map(|&level| level > 0.0 && level <= faint));
    let mut pending = Vec::from_iter((0..levels.len()).filter(|&place| levels[place] > faint));
    while let Some(place) = pending.pop() {
        for next in neighbours(place, levels.len(), width).filter(|&next| levels[next] <= levels[place]) {
            pending.extend(std::mem::take(&mut is_left[next]).then_some(next));
        }
    }
    !is_left.contains(&true)
}

/// The holes among levels that are not negative: all but zero, unless the background is only nearly zero.
pub fn from_levels(levels: &[f32], width: usize) -> Problem<Vec<bool>> {
    let top = brightest(levels);
    let is_faint = |level: f32| level > 0.0 && level <= FAINT * top;
    let (zeros, faint) = (count(levels, |level| level == 0.0), count(levels, is_faint));
    let middling = count(levels, |level| level > top / 4.0 && level < top * 0.75);
    let bright = count(levels, |level| level >= top * 0.75);
    // Numbered regions, or a picture's own values, spread over the whole range.
    let is_graded = 2 * middling > bright;
    let is_flat = |place: usize| neighbours(place, levels.len(), width).all(|next| levels[next] == levels[place]);
    let is_patchy = || 2 * (0..levels.len()).filter(|&it| is_faint(levels[it]) && is_flat(it)).count() > faint;
    let threshold = if faint == 0
        || faint < zeros && (is_graded && 4 * faint < middling + bright || is_soft_edge(levels, width, FAINT * top))
    {
        0.0
    } else if is_graded || faint < zeros && is_patchy() {
        return Err(format!("the mask has nearly black parts, which may or may not be holes. {REMEDY}"));
    } else {
        top / 4.0
    };
    let holes = Vec::from_iter(levels.iter().map(|&level| level > threshold || level.is_nan()));
    if !holes.contains(&false) && levels.iter().any(|&level| level < top) {
        return Err(format!("the mask has no black, so every pixel would be replaced. {REMEDY}"));
    }
    Ok(holes)
}

/// The holes in a mask's file: its light parts, the strokes on a clear layer, or what was erased from a picture.
pub fn from_page(Page { raster, metadata }: &Page) -> Problem<Vec<bool>> {
    let (layout, white, mut pixel) = (raster.layout, white(raster.layout.dtype), Vec::new());
    let has_alpha = layout.colours != Colours::Bands && layout.plain_channels().is_multiple_of(2);
    let (mut levels, mut alphas, mut inks) = (Vec::new(), Vec::new(), HashSet::new());
    for index in 0..raster.count() {
        raster.read_plain(index, &mut pixel);
        let alpha = if has_alpha { pixel.pop().map(|alpha| (alpha / white).max(0.0) as f32) } else { None };
        if alpha.is_some_and(|alpha| alpha > 0.5) && inks.len() <= MAX_INKS {
            inks.insert([0, pixel.len() / 2, pixel.len() - 1].map(|channel| pixel[channel].to_bits()));
        }
        levels.push((level(pixel.iter().copied()) / white) as f32 * alpha.unwrap_or(1.0));
        alphas.extend(alpha);
    }
    let (width, len, opaque, top) = (layout.size[1], levels.len(), brightest(&alphas), brightest(&levels));
    if metadata.is_jpeg {
        return Ok(levels.iter().map(|&level| level > 0.5).collect());
    }
    if alphas.iter().all(|&alpha| alpha >= opaque * (1.0 - FAINT)) {
        let holes = from_levels(&levels, width)?;
        return match layout.fits_png() && top <= FAINT && !holes.contains(&false) {
            true => Err(format!("the mask is nearly black all over, so every pixel would be replaced. {REMEDY}")),
            false => Ok(holes),
        };
    }

    let solid = Vec::from_iter(levels.iter().zip(&alphas).filter(|it| *it.1 > 0.9 * opaque).map(|it| *it.0));
    let midtones = count(&solid, |level| level > FAINT * top && level < 0.85 * top);
    let is_picture = inks.len() > MAX_INKS && top > FAINT && 4 * midtones > solid.len();
    let holes = match () {
        _ if is_picture => from_levels(&Vec::from_iter(alphas.iter().map(|alpha| opaque - alpha)), width)?,
        _ if top > FAINT * opaque => from_levels(&levels, width)?,
        _ => from_levels(&alphas, width)?,
    };
    // Programs disagree on which of the two is the hole, so only the smaller part is believed.
    match 2 * count(&holes, |hole| hole) > len {
        true => Err(format!("either the transparent or the opaque part of the mask may be the hole. {REMEDY}")),
        false => Ok(holes),
    }
}

/// A pixel's greatest magnitude, where NaN is greater than any number.
pub fn level(pixel: impl Iterator<Item = f64>) -> f64 {
    pixel.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
