//! The grids of an image model.

use super::Shown;
use crate::Result;
use crate::data::images::{ImageRows, Pixels};
use crate::data::{Array, Dataset};
use crate::random::{Key, Noise};
use crate::report::grid_png;
use crate::run::{Fitted, Summary};
use crate::task::infer::reconstruct_rows;
use crate::task::sample::{between, sample_images};
use crate::tensor::values;
use crate::train::Rows;

/// The lines of interpolations.
const PAIRS: usize = 4;

pub(super) fn draw(fitted: &Fitted, pixels: &Pixels, shown: Option<&Shown>, summary: &mut Summary) -> Result<()> {
    let (seed, columns) = (fitted.config.seed, (480 / pixels.shape()[1]).clamp(2, 16));
    if let Some(Shown { data: Dataset::Images(data), rows }) = shown {
        let columns = columns.min(rows.len());
        let mut pairs = data.pixels.empty_array();
        rows.chunks_exact(columns).take(2).for_each(|line| reconstruct(fitted, data, line, &mut pairs));
        summary.reconstructions = Some(grid_png(&pairs, &data.pixels, columns)?);
    }
    let Some(model) = fitted.models.first() else { return Ok(()) };
    summary.samples = Some(grid_png(&sample_images(fitted, columns * columns.div_ceil(2), seed)?, pixels, columns)?);

    let (mut lines, steps) = (pixels.empty_array(), columns.max(5));
    for pair in 0..PAIRS.min(columns / 2) {
        let ends = match shown.and_then(|it| Some((it.data, it.rows.get(2 * pair..2 * pair + 2)?))) {
            Some((data, rows)) => model.encoder.guess(&data.batch(0, rows)).mean,
            None => model.prior.draw(&mut Noise::new([Key::new(seed).with("ends").at(pair)], 2)),
        };
        pixels.decode(&values(model.decoder.mean(between(ends, steps))), &mut lines);
    }
    summary.interpolations = Some(grid_png(&lines, pixels, steps)?);
    Ok(())
}

/// Appends a line of originals, and then their reconstructions. An inpainter's originals have holes.
fn reconstruct(fitted: &Fitted, data: &ImageRows, line: &[usize], pairs: &mut Array) {
    let (whole, pixels, seed) = (data.batch(0, line), &data.pixels, fitted.config.seed);
    let Some(painter) = &fitted.painter else {
        pixels.decode(&values(whole.values()), pairs);
        reconstruct_rows(fitted, data, line, seed, &mut (), pairs);
        return;
    };
    let keys = Vec::from_iter(line.iter().map(|&row| Key::new(seed).at(row)));
    let holed = painter.holed(&fitted.config, &whole, &mut Noise::new(keys.iter().copied(), 1));
    pixels.decode(&values(holed.values()), pairs);
    pixels.decode(&values(painter.complete(&fitted.config, &holed, &keys, 1)), pairs);
}
