//! The cell of a row that its other cells predict worst, and the value that they predict for it.

use evia_latent::density::{Columns, Slot};
use evia_latent::posterior::Importance;
use evia_latent::{Key, Noise, Observed, matrix, values};

use super::TableRows;
use super::predictive::{CellPosterior, CellPredictive, columns};
use crate::chains::Keyed;
use crate::score::{RowEvidence, Scorer, WorstCell};

/// The most cells of a row that are hidden in turn.
const MAX_CANDIDATES: usize = 32;
/// The importance draws for each hidden cell.
const DRAWS: usize = 16;

/// The most surprising cell of each row that has a known cell.
pub fn find(scorer: &Scorer, data: &TableRows, rows: &[usize], evidence: &[RowEvidence]) -> Vec<Option<WorstCell>> {
    let mut cells = vec![None; rows.len()];
    let mut posteriors = vec![CellPosterior::default(); rows.len()];
    // The first member that scores a row picks the cell, and all that score it predict the value.
    for member in 0..scorer.ensemble.members.len() {
        let first: Vec<usize> = (0..rows.len()).filter(|&at| evidence[at].first_member() == member).collect();
        if !first.is_empty() {
            let own: Vec<_> = first.iter().map(|&at| (rows[at], &evidence[at])).collect();
            first.iter().zip(worst_cells(scorer, data, member, &own)).for_each(|(&at, cell)| cells[at] = cell);
        }
        let scored = (0..rows.len()).filter(|&at| scorer.members_for(rows[at]).any(|it| it == member));
        let (scored, hidden): (Vec<usize>, Vec<usize>) = scored.filter_map(|at| Some((at, cells[at]?))).unzip();
        if !scored.is_empty() {
            let own: Vec<usize> = scored.iter().map(|&at| rows[at]).collect();
            let observed = hide(data.encode(member, &own), hidden.iter().copied());
            let keys = Keyed::ByContent(scorer.key.with("expected").at(member)).keys(&own, &observed);
            let predictive = CellPredictive::new(scorer.ensemble, member, scorer.ensemble.config, &observed, &keys);
            for (index, (at, cell)) in scored.into_iter().zip(hidden).enumerate() {
                predictive.add_to(&mut posteriors[at], index, cell, data.field(cell));
            }
        }
    }
    let worst_cell = |at: usize| {
        let cell: usize = cells[at]?;
        let (field, position) = data.cells[cell];
        let column = &data.table.columns[position?];
        let [observed, expected] = [data.value(rows[at], cell), posteriors[at].fill(field)].map(|it| column.entry(it));
        Some(WorstCell { column: column.name.clone(), observed, expected })
    };
    (0..rows.len()).map(worst_cell).collect()
}

/// Rows with one more cell of each unknown.
fn hide(mut cells: Vec<f32>, hidden: impl ExactSizeIterator<Item = usize>) -> Observed {
    let width = cells.len() / hidden.len();
    cells.chunks_mut(width).zip(hidden).for_each(|(row, cell)| row[cell] = f32::NAN);
    Observed::with_gaps(cells, width)
}

fn worst_cells(scorer: &Scorer, data: &TableRows, member: usize, rows: &[(usize, &RowEvidence)]) -> Vec<Option<usize>> {
    let (model, width) = (&scorer.ensemble.members[member], data.cells.len());
    let (columns, numbers) = (columns(model), Vec::from_iter(rows.iter().map(|&(row, _)| row)));
    let (cells, log_jacobians) = data.measure(member, &numbers);
    let keys = Keyed::ByContent(scorer.key.with("culprit")).keys(&numbers, &Observed::with_gaps(cells.clone(), width));
    let centres = matrix(rows.iter().flat_map(|(_, evidence)| evidence.centre.clone()).collect(), model.encoder.latent);
    let outputs = values(model.decoder.network.forward(centres));
    let slot = |cell: usize| data.field(cell).levels().map_or(Slot::Number, Slot::Levels);
    let shortlist = |(row, output): (&[f32], &[f32])| {
        // The latents may have moved to fit an anomalous cell, so a marginal outlier is a candidate too.
        let alone = |cell: usize| if slot(cell) == Slot::Number { 0.5 * row[cell] * row[cell] } else { 0.0 };
        let surprise = |cell| misfit(columns, slot(cell), cell, row[cell], output, &[1.0])[0].max(alone(cell));
        let priority = |cell: usize| if row[cell].is_nan() { -1.0 } else { surprise(cell) };
        let mut order = Vec::from_iter((0..width).map(|cell| (priority(cell), cell)));
        order.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        order.into_iter().take(MAX_CANDIDATES).map(|(_, cell)| cell).collect::<Vec<_>>()
    };
    let candidates = Vec::from_iter(cells.chunks(width).zip(outputs.chunks(columns.outputs())).map(shortlist));

    let novelties =
        |&row: &usize| (0..width).map(move |cell| data.field(cell).unseen_level_penalty(data.value(row, cell)) as f32);
    let mut scores: Vec<f32> = numbers.iter().flat_map(novelties).collect();
    for turn in 0..width.min(MAX_CANDIDATES) {
        let observed = hide(cells.clone(), candidates.iter().map(|own| own[turn]));
        let noise = &mut Noise::new(keys.iter().map(|key: &Key| key.at(turn)), DRAWS);
        let drawn = Importance::draw(&model.encoder.mean_field(&observed), &model.prior, DRAWS, noise);
        let (bounds, weights) = drawn.weigh(model.decoder.given(&observed, DRAWS).log_likelihood(drawn.z.clone()));
        let [bounds, weights, outputs] = [bounds, weights, model.decoder.network.forward(drawn.z)].map(values);
        let per_row = outputs.chunks(DRAWS * columns.outputs()).zip(weights.chunks(DRAWS));
        for (at, (outputs, weights)) in per_row.enumerate() {
            let (_, log_evidence) = rows[at].1.parts[0];
            let whole = (log_evidence - log_jacobians[at]) as f32;
            let cell = candidates[at][turn];
            let value = cells[at * width + cell];
            if !value.is_nan() {
                // Two estimates of the cell's surprise. While an anomalous cell stays in view the weights are poor,
                // which makes the first too high and the second too low.
                let [direct, log_normaliser] = misfit(columns, slot(cell), cell, value, outputs, weights);
                let indirect = (bounds[at] - whole - log_normaliser + 2.0).max(0.0);
                scores[at * width + cell] += direct.min(indirect + 1e-3 * direct.ln_1p());
            }
        }
    }
    let worst = |(scores, &row): (&[f32], &usize)| {
        (0..width).filter(|&cell| !data.value(row, cell).is_nan()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
    };
    scores.chunks(width).zip(&numbers).map(worst).collect()
}

/// A cell's negative log density under weighted outputs, in two parts: its misfit and its log normalising constant.
fn misfit(columns: &Columns, slot: Slot, cell: usize, value: f32, outputs: &[f32], weights: &[f32]) -> [f32; 2] {
    let mean = |of: &dyn Fn(&[f32]) -> f32| {
        outputs.chunks(columns.outputs()).zip(weights).map(|(output, weight)| weight * of(output)).sum::<f32>()
    };
    if slot != Slot::Number {
        let probability = mean(&|output| columns.probabilities(output, cell).nth(value as usize).unwrap_or(0.0));
        return [-probability.max(1e-30).ln(), 0.0];
    }
    let centre = mean(&|output| columns.moments(output, cell)[0]);
    let variance = mean(&|output| {
        let [own, variance] = columns.moments(output, cell);
        variance.max(1e-6) + (own - centre).powi(2)
    });
    [0.5 * (value - centre).powi(2) / variance, 0.5 * (std::f32::consts::TAU * variance).ln()]
}
