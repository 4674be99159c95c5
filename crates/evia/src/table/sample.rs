//! New rows of a table: drawn from the model, or decoded from given latents.

use evia_data::Array;
use evia_data::table::{Fields, Table};
use evia_latent::{Key, Noise, posterior, values};
use evia_stats::conditional::Members;
use rayon::prelude::*;

use super::Residual;
use super::complete::{Completer, Sources};
use super::predictive::{CellPosterior, CellPredictive};
use super::row::Row;
use crate::chains::latent_chunks;
use crate::{Ensemble, Fitted, Result, check_size, chunk_rows};

impl<'a> Ensemble<'a> {
    /// The residual, if it draws a table's new rows. One in blocks cannot, since only the latents tie those together.
    pub(crate) fn sampling_residual(&self) -> Option<&'a Residual> {
        self.residual.filter(|residual| residual.conditionals.is_joint())
    }
}

/// Draws `count` rows of the modelled columns, within the table's rules.
pub fn sample_table(fitted: &Fitted, count: usize, seed: u64) -> Result<Table> {
    let (fields, ensemble) = (fitted.fields()?, fitted.ensemble()?);
    check_size(&[count, fields.width()], "Draw fewer")?;
    let rows = generate(ensemble, fields, count, Key::new(seed).with("sample"), None);
    Ok(fields.table((0..fields.width()).map(|cell| rows.iter().map(|row| row[cell]).collect()).collect()))
}

/// How many rows of this `width` a report can afford to generate.
pub(super) fn affordable_rows(width: usize) -> usize {
    (200_000 / (width * width)).clamp(100, 2000)
}

/// `count` new rows. The members take turns, unless `only` those with a bit here are to draw them all.
pub(super) fn generate(
    ensemble: Ensemble,
    fields: &Fields,
    count: usize,
    key: Key,
    only: Option<u64>,
) -> Vec<Vec<f64>> {
    let turns = if only.is_some() { 1 } else { ensemble.members.len() };
    let mut all = vec![Vec::new(); count];
    for turn in 0..turns {
        let numbers = Vec::from_iter((turn..count).step_by(turns));
        let members = only.unwrap_or(1 << turn | 1 << ((turn + 1) % turns));
        let member = only.map_or(turn, |bits| bits.trailing_zeros() as usize);
        let chunk = |numbers: &[usize]| draw(ensemble, fields, (member, Members::Among(members)), numbers, key);
        let rows: Vec<Row> = numbers.par_chunks(chunk_rows(fields.width())).flat_map_iter(chunk).collect();
        rows.into_iter().for_each(|row| all[row.number] = row.values);
    }
    all
}

/// The rows with these `numbers`, from one member's autoencoder or from some members' residual.
fn draw(
    ensemble: Ensemble,
    fields: &Fields,
    (member, members): (usize, Members),
    numbers: &[usize],
    key: Key,
) -> Vec<Row> {
    let (residual, width) = (ensemble.sampling_residual(), fields.width());
    let mut posteriors = Vec::new();
    if residual.is_none() {
        let (model, noise) = (&ensemble.members[member], &mut Noise::new(numbers.iter().map(|&row| key.at(row)), 1));
        let drawn = values(model.decoder.draw(posterior::generate(model, &ensemble.config.posterior, noise), noise));
        let fields = Vec::from_iter(fields.modelled());
        posteriors.extend(
            drawn.into_iter().zip(fields.iter().cycle()).map(|(cell, field)| CellPosterior::drawn(field, member, cell)),
        );
    }
    let mut completer = Completer::new(fields, residual, members);
    let groups = completer.rules.groups();
    let row = |(at, &number): (usize, &usize)| {
        let (mut row, key) = (Row::generated(number, width), key.with("cells").at(number));
        let posteriors = posteriors.get(at * width..(at + 1) * width).unwrap_or_default();
        completer.complete(&mut row, Sources { posteriors, generator: Some(key.generator()), inspector: None });
        completer.blank(&mut row, |_| false);
        // A cell is best predicted from all the others, so one Gibbs sweep sharpens the first draws.
        for (turn, group) in groups.iter().enumerate().filter(|_| residual.is_some()) {
            row.wanted.clear();
            row.hide(group);
            completer.complete(&mut row, Sources { generator: Some(key.at(turn).generator()), ..Sources::default() });
            completer.blank(&mut row, |_| false);
        }
        row
    };
    numbers.iter().enumerate().map(row).collect()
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
