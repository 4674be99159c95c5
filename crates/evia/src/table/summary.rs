//! A table's columns, as the data has them and as the model makes them.

use evia_data::Entry;
use evia_data::table::{Domain, Field};
use evia_latent::{Key, Matrix, Noise};
use evia_stats::{average, median, quantile};

use super::TableRows;
use super::predictive::CellPredictive;
use super::sample::sample_table;
use crate::chains::between;
use crate::run::{Bins, ColumnView, TableView};
use crate::{Fitted, Result};

/// The most columns that are shown.
const SHOWN: usize = 60;
/// The most real rows that are counted, and the most generated ones.
const COUNTED: [usize; 2] = [20_000, 4000];
/// The rows of samples, and of the interpolation.
const LINES: usize = 7;
/// The most bins for numbers, and for categories.
const BINS: [usize; 2] = [24, 12];

/// The columns of a model's table. `seen` has the data's rows in the order shown, and the chains on the first of them.
pub fn view(fitted: &Fitted, seen: Option<(&TableRows, &[usize], &[Matrix])>) -> Result<TableView> {
    let (fields, ensemble, config) = (fitted.fields()?, fitted.ensemble()?, &fitted.config);
    let width = fields.width();
    let drawn = sample_table(fitted, COUNTED[1].min(4_000_000 / width), config.seed)?;
    // Its ends are drawn too, since a page that is passed around must not hold a real row.
    let ends = ensemble.members[0].prior.draw(&mut Noise::new([Key::new(config.seed).with("ends")], 2));
    let line = CellPredictive::at(ensemble, 0, 1, vec![between(ends, LINES)]);
    let seen = seen.map(|(data, rows, kept)| {
        let (chains, rebuilt) = (config.posterior.chains, &rows[..kept[0].dims()[0] / config.posterior.chains]);
        (data, rows, rebuilt, CellPredictive::at(ensemble, 0, chains, kept.to_vec()))
    });

    let column = |(cell, field): (usize, &Field)| {
        let generated = &drawn.columns[cell].values;
        let real = seen.iter().flat_map(|(data, rows, ..)| rows.iter().map(|&row| data.value(row, cell)));
        let real: Vec<f64> = real.take(COUNTED[0]).filter(|value| !value.is_nan()).collect();
        let (bins, [real, shares]) = marginals(field, [&real, generated]);
        ColumnView {
            name: field.name.clone(),
            samples: generated.iter().take(LINES).map(|&value| spell(field, value)).collect(),
            interpolation: (0..LINES).map(|row| spell(field, line.fill(row, cell, field))).collect(),
            bins,
            real,
            generated: shares,
            kept: seen.as_ref().and_then(|(data, _, rows, predictive)| kept(data, rows, predictive, cell)),
            is_quantity: field.kind.is_quantity(),
        }
    };
    let columns = fields.modelled().enumerate().take(SHOWN).map(column).collect();
    Ok(TableView { columns, left_out: width.saturating_sub(SHOWN) })
}

fn spell(field: &Field, value: f64) -> String {
    match &field.domain {
        Domain::Labels(labels) => labels[value as usize].clone(),
        _ => Entry::Number(value).to_string(),
    }
}

/// The bins for a column, and the shares in them of its real and its generated values.
fn marginals(field: &Field, both: [&[f64]; 2]) -> (Bins, [Vec<f64>; 2]) {
    let shares = |bins: usize, bin: &dyn Fn(f64) -> usize| {
        both.map(|values| {
            let mut shares = vec![0.0; if values.is_empty() { 0 } else { bins }];
            values.iter().for_each(|&value| shares[bin(value).min(bins - 1)] += 1.0 / values.len() as f64);
            shares
        })
    };
    let mut levels = match &field.domain {
        Domain::Labels(labels) => (0..labels.len()).map(|place| place as f64).collect(),
        Domain::Steps(steps) => steps.clone(),
        _ => {
            let (low, width, bins) = even_bins(field, both);
            return (Bins::Even([low, low + width * bins as f64]), shares(bins, &|it| ((it - low) / width) as usize));
        }
    };
    if !field.kind.is_quantity() {
        let counted = both[usize::from(both[0].is_empty())];
        levels.sort_by_cached_key(|level| std::cmp::Reverse(counted.iter().filter(|&it| it == level).count()));
    }
    levels.truncate(BINS[1]);
    let mut names: Vec<String> = levels.iter().map(|&level| spell(field, level)).collect();
    names.extend(both.concat().iter().any(|value| !levels.contains(value)).then(|| "(the others)".to_owned()));
    let found = shares(names.len(), &|value| levels.iter().position(|&level| level == value).unwrap_or(usize::MAX));
    (Bins::Named(names), found)
}

/// The start, width and number of bins. Each holds equally many of the column's rounded values, or they would ripple.
fn even_bins(field: &Field, both: [&[f64]; 2]) -> (f64, f64, usize) {
    let ends = |share: f32| both.map(|values| quantile(values.to_vec(), share).clamp(field.bounds[0], field.bounds[1]));
    let (lows, highs) = (ends(0.005), ends(0.995));
    let (low, high, unit) = (lows[0].min(lows[1]), highs[0].max(highs[1]), 10f64.powi(-field.decimals));
    let span = high - low + unit;
    let width = (span / BINS[0] as f64 / unit).ceil().max(1.0) * unit;
    (low - unit / 2.0, width, ((span / width).ceil() as usize).clamp(1, BINS[0]))
}

fn kept(data: &TableRows, rows: &[usize], predictive: &CellPredictive, cell: usize) -> Option<f64> {
    let field = data.cells[cell].0;
    let pairs =
        rows.iter().enumerate().map(|(place, &row)| [data.value(row, cell), predictive.fill(place, cell, field)]);
    let pairs: Vec<[f64; 2]> = pairs.filter(|[real, _]| !real.is_nan() && !field.is_wild(*real)).collect();
    let mean = |of: &dyn Fn(&[f64; 2]) -> f64| average(pairs.iter().map(of));
    // Squared errors would let a few rows in a long tail speak for the whole column.
    let share = match median(pairs.iter().map(|[real, _]| *real).collect()) {
        _ if !field.kind.is_quantity() => mean(&|[real, rebuilt]| f64::from(real == rebuilt)),
        centre => 1.0 - mean(&|[real, rebuilt]| (real - rebuilt).abs()) / mean(&|[real, _]| (real - centre).abs()),
    };
    share.is_finite().then_some(share.max(0.0))
}
