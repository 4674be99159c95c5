//! New data: from the prior, from given latents, or from between two images.

use super::forecast::Forecast;
use super::{check_size, chunk_rows, needs};
use crate::data::Array;
use crate::data::table::Table;
use crate::posterior::generate;
use crate::random::{Key, Noise};
use crate::run::Fitted;
use crate::tensor::{Matrix, matrix, values};
use crate::train::Rows;
use crate::{Error, Result};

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
    let mut images = data.pixels.empty_array();
    for pair in pairs {
        let ends = model.encoder.guess(&data.batch(0, pair)).mean;
        data.pixels.decode(&values(model.decoder.mean(between(ends, count))), &mut images);
    }
    Ok(images)
}

/// `count` points that lie evenly on the line from one of two `ends` to the other.
pub(super) fn between(ends: Matrix, count: usize) -> Matrix {
    let shares = (0..count).map(|step| step as f32 / (count - 1).max(1) as f32);
    matrix(shares.flat_map(|share| [1.0 - share, share]).collect(), 2).matmul(ends)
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

/// The image that the first refit expects for each of `[N, d]` latents.
pub fn decode_images(fitted: &Fitted, latents: &Array) -> Result<Array> {
    let (pixels, model) = (fitted.schema.pixels().ok_or_else(|| needs("images"))?, fitted.model()?);
    let mut array = pixels.empty_array();
    latent_chunks(fitted, latents)?.for_each(|z| pixels.decode(&values(model.decoder.mean(z)), &mut array));
    Ok(array)
}

/// The same for a table: each modelled column's mean, or for a category its mode.
pub fn decode_table(fitted: &Fitted, latents: &Array) -> Result<Table> {
    let fields = fitted.schema.fields().ok_or_else(|| needs("a table"))?;
    let mut columns = vec![Vec::new(); fields.slots().len()];
    for z in latent_chunks(fitted, latents)? {
        let (rows, forecast) = (z.dims()[0], Forecast::at(fitted, 0, 1, vec![z]));
        for (cell, (column, field)) in columns.iter_mut().zip(fields.modelled()).enumerate() {
            column.extend((0..rows).map(|row| forecast.fill(row, cell, field)));
        }
    }
    Ok(fields.table(columns))
}

fn latent_chunks(fitted: &Fitted, latents: &Array) -> Result<impl Iterator<Item = Matrix>> {
    let (rows, width, cells) = (latents.rows(), fitted.config.latent, fitted.schema.layout().cells());
    if latents.shape != [rows, width] || rows == 0 {
        return Err(Error::Data(format!("the latents have the shape {:?}. Give [N, {width}]", latents.shape)));
    }
    if let Some((row, _)) = latents.find(|value| value.is_nan() || value.abs() > 1e6) {
        return Err(Error::Data(format!("row {} of the latents is NaN or beyond 1e6. Correct it", row + 1)));
    }
    check_size(&[rows, cells], "Decode fewer")?;
    let size = chunk_rows(cells);
    Ok((0..rows).step_by(size).map(move |first| {
        let own = first * width..(first + size).min(rows) * width;
        matrix(own.map(|at| latents.values.get(at) as f32).collect(), width)
    }))
}
