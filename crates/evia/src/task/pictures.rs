//! The two grids in the run folder of an image model.

use super::infer::reconstruct_rows;
use super::sample;
use crate::Result;
use crate::data::{Dataset, Schema};
use crate::report::write_grid;
use crate::run::{Fitted, RunFile, RunFolder};
use crate::tensor::values;
use crate::train::{Rows, Split};

pub(super) fn draw(folder: &RunFolder, fitted: &Fitted, data: &Dataset, split: &Split) -> Result<()> {
    let (Schema::Images(pixels), seed) = (&fitted.schema, fitted.config.seed) else {
        return Ok(());
    };
    let columns = (480 / pixels.shape()[1]).clamp(2, 16);
    let samples = sample(fitted, columns * columns.div_ceil(2), seed)?;
    write_grid(&folder.file(RunFile::Samples), &samples, pixels, Some(columns))?;

    // Lines of originals and of their reconstructions alternate.
    let rows = if split.validation.is_empty() { &split.training } else { &split.validation };
    let columns = columns.min(rows.len());
    let mut pairs = fitted.schema.empty_array();
    for line in rows.chunks_exact(columns).take(2) {
        fitted.schema.decode(&values(data.batch(line).values()), &mut pairs);
        let (rebuilt, _) = reconstruct_rows(fitted, data, line, seed, &mut ());
        fitted
            .schema
            .decode(&values(fitted.schema.dataset(&rebuilt)?.batch(&Vec::from_iter(0..columns)).values()), &mut pairs);
    }
    write_grid(&folder.file(RunFile::Reconstructions), &pairs, pixels, Some(columns))
}
