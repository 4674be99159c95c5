//! The two grids in the run folder of an image model.

use super::infer::reconstruct_rows;
use super::sample_images;
use crate::Result;
use crate::data::images::ImageRows;
use crate::density::Observed;
use crate::paint::draw_masks;
use crate::random::{Key, Noise};
use crate::report::write_grid;
use crate::run::{Fitted, RunFile, RunFolder};
use crate::tensor::values;
use crate::train::{Rows, Split};

pub(super) fn draw(folder: &RunFolder, fitted: &Fitted, data: &ImageRows, split: &Split) -> Result<()> {
    let (pixels, seed) = (&data.pixels, fitted.config.seed);
    let columns = (480 / pixels.shape()[1]).clamp(2, 16);
    if fitted.painter.is_none() {
        let samples = sample_images(fitted, columns * columns.div_ceil(2), seed)?;
        write_grid(&folder.file(RunFile::Samples), &samples, pixels, Some(columns))?;
    }

    // Lines of originals and of their reconstructions alternate. An inpainter's originals have holes.
    let rows = if split.validation.is_empty() { &split.training } else { &split.validation };
    let columns = columns.min(rows.len());
    let mut pairs = pixels.empty_array();
    for line in rows.chunks_exact(columns).take(2) {
        let whole = data.batch(0, line);
        let Some(painter) = &fitted.painter else {
            pixels.decode(&values(whole.values()), &mut pairs);
            reconstruct_rows(fitted, data, line, seed, &mut (), &mut pairs);
            continue;
        };
        let keys = Vec::from_iter(line.iter().map(|&row| Key::new(seed).at(row)));
        let kept = draw_masks(fitted.config.masks, painter.shape, &mut Noise::new(keys.iter().copied(), 1));
        let holed = Observed::masked(whole.values(), kept * whole.known());
        pixels.decode(&values(holed.values()), &mut pairs);
        pixels.decode(&values(painter.complete(&fitted.config, &holed, &keys, 1)), &mut pairs);
    }
    write_grid(&folder.file(RunFile::Reconstructions), &pairs, pixels, Some(columns))
}
