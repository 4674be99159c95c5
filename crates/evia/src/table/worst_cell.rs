//! The cell of a row that the others explain worst, and what they would have it be.

use evia_latent::density::{Columns, Slot};
use evia_latent::posterior::Importance;
use evia_latent::{Key, Noise, Observed, matrix, values};

use super::TableRows;
use super::predictive::{CellPosterior, CellPredictive, columns};
use crate::chains::Keyed;
use crate::score::{RowEvidence, Scorer, WorstCell};

/// The most cells of a row that are hidden in turn.
const SUSPECTS: usize = 32;
/// The importance draws with each hidden.
const DRAWS: usize = 16;

/// The culprit of each row that has a cell.
pub fn find(scorer: &Scorer, data: &TableRows, rows: &[usize], weighed: &[RowEvidence]) -> Vec<Option<WorstCell>> {
    let mut cells = vec![None; rows.len()];
    let mut beliefs = vec![CellPosterior::default(); rows.len()];
    // A row's first judge names the cell, and all of them say what it should be.
    for member in 0..scorer.ensemble.members.len() {
        let first: Vec<usize> = (0..rows.len()).filter(|&at| weighed[at].parts[0].0 == member).collect();
        if !first.is_empty() {
            let own: Vec<_> = first.iter().map(|&at| (rows[at], &weighed[at])).collect();
            first.iter().zip(worst_cells(scorer, data, member, &own)).for_each(|(&at, cell)| cells[at] = cell);
        }
        let judged = (0..rows.len()).filter(|&at| scorer.judges(rows[at]).any(|it| it == member));
        let (judged, hidden): (Vec<usize>, Vec<usize>) = judged.filter_map(|at| Some((at, cells[at]?))).unzip();
        if !judged.is_empty() {
            let own: Vec<usize> = judged.iter().map(|&at| rows[at]).collect();
            let observed = hide(data.encode(member, &own), hidden.iter().copied());
            let keys = Keyed::ByContent(scorer.key.with("expected").at(member)).keys(&own, &observed);
            let predictive = CellPredictive::new(scorer.ensemble, member, scorer.ensemble.config, &observed, &keys);
            for (place, (at, cell)) in judged.into_iter().zip(hidden).enumerate() {
                predictive.add_to(&mut beliefs[at], place, cell, data.cells[cell].0);
            }
        }
    }
    let culprit = |at: usize| {
        let cell: usize = cells[at]?;
        let (field, column) = (data.cells[cell].0, &data.table.columns[data.cells[cell].1?]);
        let [observed, expected] = [data.value(rows[at], cell), beliefs[at].fill(field)].map(|it| column.entry(it));
        Some(WorstCell { column: column.name.clone(), observed, expected })
    };
    (0..rows.len()).map(culprit).collect()
}

/// Rows with one more cell of each unknown.
fn hide(mut cells: Vec<f32>, hidden: impl ExactSizeIterator<Item = usize>) -> Observed {
    let width = cells.len() / hidden.len();
    cells.chunks_mut(width).zip(hidden).for_each(|(row, cell)| row[cell] = f32::NAN);
    Observed::with_gaps(cells, width)
}

fn worst_cells(scorer: &Scorer, data: &TableRows, member: usize, rows: &[(usize, &RowEvidence)]) -> Vec<Option<usize>> {
    let (model, width) = (&scorer.ensemble.members[member], data.cells.len());
    let (columns, numbers) = (columns(model), rows.iter().map(|it| it.0).collect::<Vec<_>>());
    let (cells, shifts) = data.measure(member, &numbers);
    let keys = Keyed::ByContent(scorer.key.with("culprit")).keys(&numbers, &Observed::with_gaps(cells.clone(), width));
    let centres = matrix(rows.iter().flat_map(|it| it.1.centre.clone()).collect(), model.encoder.latent);
    let outputs = values(model.decoder.network.forward(centres));
    let slot = |cell: usize| data.cells[cell].0.levels().map_or(Slot::Number, Slot::Levels);
    let shortlist = |(row, output): (&[f32], &[f32])| {
        // The latents may have bent to fit an odd cell, so one that is far out on its own is a suspect too.
        let alone = |cell: usize| if slot(cell) == Slot::Number { 0.5 * row[cell] * row[cell] } else { 0.0 };
        let suspicion = |cell| misfit(columns, slot(cell), cell, row[cell], output, &[1.0])[0].max(alone(cell));
        let mut order: Vec<_> =
            (0..width).map(|cell| (if row[cell].is_nan() { -1.0 } else { suspicion(cell) }, cell)).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        order.into_iter().take(SUSPECTS).map(|it| it.1).collect::<Vec<_>>()
    };
    let suspects: Vec<Vec<usize>> = cells.chunks(width).zip(outputs.chunks(columns.outputs())).map(shortlist).collect();

    let novelties = |&row: &usize| (0..width).map(move |cell| data.cells[cell].0.novelty(data.value(row, cell)) as f32);
    let mut scores: Vec<f32> = numbers.iter().flat_map(novelties).collect();
    for turn in 0..width.min(SUSPECTS) {
        let observed = hide(cells.clone(), suspects.iter().map(|own| own[turn]));
        let noise = &mut Noise::new(keys.iter().map(|key: &Key| key.at(turn)), DRAWS);
        let drawn = Importance::draw(&model.encoder.mean_field(&observed), &model.prior, DRAWS, noise);
        let (bounds, shares) = drawn.weigh(model.decoder.given(&observed, DRAWS).log_likelihood(drawn.z.clone()));
        let (bounds, shares, outputs) =
            (values(bounds), values(shares), values(model.decoder.network.forward(drawn.z)));
        for (at, (outputs, shares)) in outputs.chunks(DRAWS * columns.outputs()).zip(shares.chunks(DRAWS)).enumerate() {
            let (cell, whole) = (suspects[at][turn], (rows[at].1.parts[0].1 - shifts[at]) as f32);
            let value = cells[at * width + cell];
            if !value.is_nan() {
                // Two estimates of one thing. While an odd cell stays in view the weights are poor, which makes the
                // first too high and the second too low.
                let [direct, log_width] = misfit(columns, slot(cell), cell, value, outputs, shares);
                scores[at * width + cell] +=
                    direct.min((bounds[at] - whole - log_width + 2.0).max(0.0) + 1e-3 * direct.ln_1p());
            }
        }
    }
    let worst = |(scores, &row): (&[f32], &usize)| {
        (0..width).filter(|&cell| !data.value(row, cell).is_nan()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
    };
    scores.chunks(width).zip(&numbers).map(worst).collect()
}

/// A cell's negative log density under weighted outputs, in two parts: its misfit, and what the width alone costs.
fn misfit(columns: &Columns, slot: Slot, cell: usize, value: f32, outputs: &[f32], shares: &[f32]) -> [f32; 2] {
    let mean = |of: &dyn Fn(&[f32]) -> f32| {
        outputs.chunks(columns.outputs()).zip(shares).map(|(output, share)| share * of(output)).sum::<f32>()
    };
    if slot != Slot::Number {
        return [
            -mean(&|output| columns.probabilities(output, cell).nth(value as usize).unwrap_or(0.0)).max(1e-30).ln(),
            0.0,
        ];
    }
    let centre = mean(&|output| columns.moments(output, cell)[0]);
    let variance = mean(&|output| {
        let [own, variance] = columns.moments(output, cell);
        variance.max(1e-6) + (own - centre).powi(2)
    });
    [0.5 * (value - centre).powi(2) / variance, 0.5 * (std::f32::consts::TAU * variance).ln()]
}
