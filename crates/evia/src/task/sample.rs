//! New data: from the prior, or from between two images.

use super::{check_size, chunk_rows, needs};
use crate::Result;
use crate::data::Array;
use crate::data::table::Table;
use crate::posterior::generate;
use crate::random::{Key, Noise};
use crate::run::Fitted;
use crate::tensor::{matrix, values};
use crate::train::Rows;

fn noise(seed: u64, rows: &[usize]) -> Noise {
    Noise::new(rows.iter().map(|&row| Key::new(seed).with("sample").at(row)), 1)
}

/// Draws `count` images, without their noise.
pub fn sample_images(fitted: &Fitted, count: usize, seed: u64) -> Result<Array> {
    let (pixels, model) = (fitted.schema.pixels().ok_or_else(|| needs("images"))?, fitted.model()?);
    let cells = fitted.schema.layout().cells();
    check_size(&[count, cells], "Draw fewer")?;
    let mut array = pixels.empty_array();
    for rows in Vec::from_iter(0..count).chunks(chunk_rows(cells)) {
        pixels.decode(&values(model.decoder.mean(generate(model, &fitted.config, &mut noise(seed, rows)))), &mut array);
    }
    Ok(array)
}

/// For each pair of images, `count` that lie evenly on the line between their latents.
pub fn interpolate_images(fitted: &Fitted, array: &Array, pairs: &[[usize; 2]], count: usize) -> Result<Array> {
    let (data, model) = (fitted.schema.pixels().ok_or_else(|| needs("images"))?.rows(array)?, fitted.model()?);
    let shares = (0..count).map(|step| step as f32 / (count - 1).max(1) as f32);
    let shares = matrix(shares.flat_map(|share| [1.0 - share, share]).collect(), 2);
    let mut images = data.pixels.empty_array();
    for pair in pairs {
        let ends = model.encoder.guess(&data.batch(0, pair)).mean;
        data.pixels.decode(&values(model.decoder.mean(shares.clone().matmul(ends))), &mut images);
    }
    Ok(images)
}

/// Draws `count` rows of the modelled columns, with their noise. The refits take turns.
pub fn sample_table(fitted: &Fitted, count: usize, seed: u64) -> Result<Table> {
    let fields = fitted.schema.fields().ok_or_else(|| needs("a table"))?;
    let cells = fields.slots().len();
    check_size(&[count, cells], "Draw fewer")?;
    let mut columns = vec![vec![0.0; count]; cells];
    for (refit, model) in fitted.models.iter().enumerate() {
        for rows in Vec::from_iter((refit..count).step_by(fitted.models.len())).chunks(chunk_rows(cells)) {
            let noise = &mut noise(seed, rows);
            let drawn = values(model.decoder.draw(generate(model, &fitted.config, noise), noise));
            for (&row, drawn) in rows.iter().zip(drawn.chunks(cells)) {
                for ((column, field), &cell) in columns.iter_mut().zip(fields.modelled()).zip(drawn) {
                    column[row] = field.decode(refit, cell);
                }
            }
        }
    }
    Ok(fields.table(columns))
}
