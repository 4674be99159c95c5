//! New rows of a table: from the prior, or from given latents.

use evia_data::Array;
use evia_data::table::Table;
use evia_latent::posterior::generate;
use evia_latent::values;

use super::predictive::CellPredictive;
use crate::chains::{latent_chunks, sample_noise};
use crate::{Fitted, Result, check_size, chunk_rows};

/// Draws `count` rows of the modelled columns, with their noise. The ensemble members take turns.
pub fn sample_table(fitted: &Fitted, count: usize, seed: u64) -> Result<Table> {
    let (fields, ensemble) = (fitted.fields()?, fitted.ensemble()?);
    let cells = fields.width();
    check_size(&[count, cells], "Draw fewer")?;
    let mut columns = vec![vec![0.0; count]; cells];
    for (member, model) in ensemble.members.iter().enumerate() {
        for rows in Vec::from_iter((member..count).step_by(ensemble.members.len())).chunks(chunk_rows(cells)) {
            let noise = &mut sample_noise(seed, rows);
            let drawn = values(model.decoder.draw(generate(model, &fitted.config.posterior, noise), noise));
            for (&row, drawn) in rows.iter().zip(drawn.chunks(cells)) {
                for ((column, field), &cell) in columns.iter_mut().zip(fields.modelled()).zip(drawn) {
                    column[row] = field.decode(member, cell);
                }
            }
        }
    }
    Ok(fields.table(columns))
}

/// Decodes `[N, d]` latents with the first member: each modelled column's mean, or for a category its mode.
pub fn decode_table(fitted: &Fitted, latents: &Array) -> Result<Table> {
    let (fields, ensemble) = (fitted.fields()?, fitted.ensemble()?);
    let mut columns = vec![Vec::new(); fields.width()];
    for z in latent_chunks(latents, ensemble.members[0].encoder.latent, fields.width())? {
        let (rows, predictive) = (z.dims()[0], CellPredictive::at(ensemble, 0, 1, vec![z]));
        for (cell, (column, field)) in columns.iter_mut().zip(fields.modelled()).enumerate() {
            column.extend((0..rows).map(|row| predictive.fill(row, cell, field)));
        }
    }
    Ok(fields.table(columns))
}
