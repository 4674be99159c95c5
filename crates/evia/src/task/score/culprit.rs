//! The cell of a row that the others explain worst, and what they would have it be.

use serde::{Deserialize, Serialize};

use super::weigh::{Panel, Weighed};
use crate::data::table::TableRows;
use crate::data::{Dataset, Entry};
use crate::density::{Columns, Observed, Slot};
use crate::posterior::Importance;
use crate::random::{Key, Noise};
use crate::task::forecast::{Belief, Forecast, columns};
use crate::task::infer::Keyed;
use crate::tensor::{matrix, values};

/// The most cells of a row that are hidden in turn.
const SUSPECTS: usize = 32;
/// The importance draws with each hidden.
const DRAWS: usize = 16;

/// A row's most surprising cell.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Culprit {
    /// Its column's name, or a pixel's place as `y=3 x=5`, counted from 1.
    pub column: String,
    /// Its value.
    pub observed: Entry,
    /// The value expected.
    pub expected: Entry,
}

/// The culprit of each row that has a cell.
pub fn find(panel: &Panel, rows: &[usize], weighed: &[Weighed]) -> Vec<Option<Culprit>> {
    let Dataset::Table(data) = panel.data else {
        return rows.iter().zip(weighed).map(|(&row, weighed)| pixel(panel, row, weighed)).collect();
    };
    let mut cells = vec![None; rows.len()];
    let mut beliefs = vec![Belief::default(); rows.len()];
    // A row's first judge names the cell, and all of them say what it should be.
    for refit in 0..panel.fitted.models.len() {
        let first: Vec<usize> = (0..rows.len()).filter(|&at| weighed[at].parts[0].0 == refit).collect();
        if !first.is_empty() {
            let own: Vec<_> = first.iter().map(|&at| (rows[at], &weighed[at])).collect();
            first.iter().zip(worst_cells(panel, data, refit, &own)).for_each(|(&at, cell)| cells[at] = cell);
        }
        let judged = (0..rows.len()).filter(|&at| panel.judges(rows[at]).any(|it| it == refit));
        let (judged, hidden): (Vec<usize>, Vec<usize>) = judged.filter_map(|at| Some((at, cells[at]?))).unzip();
        if !judged.is_empty() {
            let own: Vec<usize> = judged.iter().map(|&at| rows[at]).collect();
            let observed = hide(data.encode(refit, &own), hidden.iter().copied());
            let keys = Keyed::ByContent(panel.key.with("expected").at(refit)).keys(&own, &observed);
            let forecast = Forecast::new(panel.fitted, refit, &panel.fitted.config, &observed, &keys);
            for (place, (at, cell)) in judged.into_iter().zip(hidden).enumerate() {
                forecast.add_to(&mut beliefs[at], place, cell, data.cells[cell].0);
            }
        }
    }
    let culprit = |at: usize| {
        let cell: usize = cells[at]?;
        let (field, column) = (data.cells[cell].0, &data.table.columns[data.cells[cell].1?]);
        let [observed, expected] = [data.value(rows[at], cell), beliefs[at].fill(field)].map(|it| column.entry(it));
        Some(Culprit { column: column.name.clone(), observed, expected })
    };
    (0..rows.len()).map(culprit).collect()
}

/// Rows with one more cell of each unknown.
fn hide(mut cells: Vec<f32>, hidden: impl ExactSizeIterator<Item = usize>) -> Observed {
    let width = cells.len() / hidden.len();
    cells.chunks_mut(width).zip(hidden).for_each(|(row, cell)| row[cell] = f32::NAN);
    Observed::with_gaps(cells, width)
}

fn worst_cells(panel: &Panel, data: &TableRows, refit: usize, rows: &[(usize, &Weighed)]) -> Vec<Option<usize>> {
    let (model, width) = (&panel.fitted.models[refit], data.cells.len());
    let (columns, numbers) = (columns(model), rows.iter().map(|it| it.0).collect::<Vec<_>>());
    let (cells, shifts) = data.measure(refit, &numbers);
    let keys = Keyed::ByContent(panel.key.with("culprit")).keys(&numbers, &Observed::with_gaps(cells.clone(), width));
    let centres = matrix(rows.iter().flat_map(|it| it.1.centre.clone()).collect(), model.prior.dimensions());
    let outputs = values(model.decoder.network.forward(centres));
    let slot = |cell: usize| data.cells[cell].0.slot();
    let shortlist = |(row, output): (&[f32], &[f32])| {
        // The latents may have bent to fit an odd cell, so one that is far out on its own is a suspect too.
        let alone = |cell: usize| if slot(cell) == Some(Slot::Number) { 0.5 * row[cell] * row[cell] } else { 0.0 };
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
        let drawn = Importance::draw(&model.encoder.guess(&observed), &model.prior, DRAWS, noise);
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
fn misfit(columns: &Columns, slot: Option<Slot>, cell: usize, value: f32, outputs: &[f32], shares: &[f32]) -> [f32; 2] {
    let mean = |of: &dyn Fn(&[f32]) -> f32| {
        outputs.chunks(columns.outputs()).zip(shares).map(|(output, share)| share * of(output)).sum::<f32>()
    };
    if slot != Some(Slot::Number) {
        return [
            -mean(&|output| columns.chances(output, cell).nth(value as usize).unwrap_or(0.0)).max(1e-30).ln(),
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

/// One pixel hardly moves the posterior, so there is no need to hide it.
fn pixel(panel: &Panel, row: usize, weighed: &Weighed) -> Option<Culprit> {
    let Dataset::Images(images) = panel.data else { return None };
    let (decoder, z) =
        (&panel.fitted.models[weighed.parts[0].0].decoder, matrix(weighed.centre.clone(), weighed.centre.len()));
    let observed = panel.exact(0, &[row]).0;
    let (densities, known) = (values(decoder.cell_densities(z.clone(), observed.values())), values(observed.known()));
    let cell = (0..known.len()).filter(|&it| known[it] > 0.0).min_by(|&a, &b| densities[a].total_cmp(&densities[b]))?;
    let [observed, expected] = [observed.values(), decoder.mean(z)].map(|image| {
        let mut stored = images.pixels.empty_array();
        images.pixels.decode(&values(image), &mut stored);
        Entry::estimate(stored.values.get(cell))
    });
    let [_, width, channels] = images.pixels.shape();
    let channel = if channels > 1 { format!(" channel={}", cell % channels + 1) } else { String::new() };
    let column = format!("y={} x={}{channel}", cell / channels / width + 1, cell / channels % width + 1);
    Some(Culprit { column, observed, expected })
}
