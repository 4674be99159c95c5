//! The report's grids of images: samples, reconstructions and interpolations.

use evia_data::Array;
use evia_latent::{Key, Noise, Rows, values};

use super::ImageRows;
use super::sample::{reconstruct_rows, sample_images};
use crate::chains::between;
use crate::report::grid_png;
use crate::run::Summary;
use crate::{Fitted, Model, Result};

/// The most pairs of images that are interpolated.
const PAIRS: usize = 4;

/// Adds the grids to a `summary`. `shown` has any data, with its rows in the order in which to show them.
pub fn draw(fitted: &Fitted, shown: Option<(&ImageRows, &[usize])>, summary: &mut Summary) -> Result<()> {
    let pixels = fitted.pixels()?;
    let (seed, columns) = (fitted.config.seed, (480 / pixels.shape()[1]).clamp(2, 16));
    if let Some((data, rows)) = shown {
        let columns = columns.min(rows.len());
        let mut pairs = data.pixels.empty_array();
        rows.chunks_exact(columns).take(2).try_for_each(|line| reconstruct(fitted, data, line, &mut pairs))?;
        summary.reconstructions = Some(grid_png(&pairs, &data.pixels, columns)?);
    }
    let Model::Images(_, members) = &fitted.model else { return Ok(()) };
    summary.samples = Some(grid_png(&sample_images(fitted, columns * columns.div_ceil(2), seed)?, pixels, columns)?);

    let (model, mut lines, steps) = (&members[0], pixels.empty_array(), columns.max(5));
    for pair in 0..PAIRS.min(columns / 2) {
        let ends = match shown.and_then(|(data, rows)| Some((data, rows.get(2 * pair..2 * pair + 2)?))) {
            Some((data, rows)) => model.encoder.mean_field(&data.batch(0, rows)).mean,
            None => model.prior.draw(&mut Noise::new([Key::new(seed).with("ends").at(pair)], 2)),
        };
        pixels.decode(&values(model.decoder.mean(between(ends, steps))), &mut lines);
    }
    summary.interpolations = Some(grid_png(&lines, pixels, steps)?);
    Ok(())
}

/// Appends a line of originals, and then their reconstructions. An inpainter's originals have holes.
fn reconstruct(fitted: &Fitted, data: &ImageRows, line: &[usize], pairs: &mut Array) -> Result<()> {
    let (whole, pixels, seed) = (data.batch(0, line), &data.pixels, fitted.config.seed);
    let Model::Inpainter(_, inpainter) = &fitted.model else {
        pixels.decode(&values(whole.values()), pairs);
        reconstruct_rows(fitted.ensemble()?, data, line, seed, &mut (), pairs);
        return Ok(());
    };
    let keys = Vec::from_iter(line.iter().map(|&row| Key::new(seed).at(row)));
    let masked = inpainter.with_random_masks(&whole, &mut Noise::new(keys.iter().copied(), 1));
    pixels.decode(&values(masked.values()), pairs);
    pixels.decode(&values(inpainter.complete(fitted.config.for_step(), &masked, &keys, 1)), pairs);
    Ok(())
}
