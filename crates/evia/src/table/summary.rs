//! The report's view of a table: each column's real, generated and imputed values.

use evia_data::Entry;
use evia_data::table::{Domain, Field};
use evia_latent::{Key, Matrix, Noise};
use evia_stats::{average, median, quantile, roundest};
use rayon::prelude::*;

use super::TableRows;
use super::impute::Job;
use super::predictive::CellPredictive;
use super::sample::{affordable_rows, sample_table};
use crate::chains::between;
use crate::run::{Bins, ColumnView, TableView};
use crate::{Fitted, Result};

const MAX_COLUMNS: usize = 60;
const MAX_REAL_ROWS: usize = 20_000;
/// The most rows that are completed, over this many multiple imputations.
const MAX_IMPUTED_ROWS: usize = 2000;
const IMPUTATIONS: usize = 8;
const MAX_NUMBER_BINS: usize = 24;
const MAX_CATEGORY_BINS: usize = 12;
/// The rows of samples, and of the interpolation.
const LINES: usize = 7;

/// The columns of a model's table. `seen` has the data's rows in the order shown, and the chains on the first of them.
pub fn view(fitted: &Fitted, seen: Option<(&TableRows, &[usize], &[Matrix])>) -> Result<TableView> {
    let (fields, ensemble, config) = (fitted.fields()?, fitted.ensemble()?, &fitted.config);
    let width = fields.width();
    let drawn = sample_table(fitted, affordable_rows(width), config.seed)?;
    // The interpolation's ends are drawn too, since a page that is passed around must not hold a real row.
    let ends = ensemble.members[0].prior.draw(&mut Noise::new([Key::new(config.seed).with("ends")], 2));
    let line = CellPredictive::at(ensemble, 0, 1, vec![between(ends, LINES)]);
    let imputed = seen.map(|(data, rows, _)| imputed(fitted, data, rows)).transpose()?.unwrap_or_default();
    let seen = seen.map(|(data, rows, kept)| {
        let (chains, rebuilt) = (config.posterior.chains, &rows[..kept[0].dims()[0] / config.posterior.chains]);
        (data, rows, rebuilt, CellPredictive::at(ensemble, 0, chains, kept.to_vec()))
    });

    let column = |(cell, field): (usize, &Field)| {
        let samples = &drawn.columns[cell].values;
        let real = seen.iter().flat_map(|(data, rows, ..)| rows.iter().map(|&row| data.value_or_code(row, cell)));
        let all =
            [real.take(MAX_REAL_ROWS).collect(), samples.to_vec(), imputed.get(cell).cloned().unwrap_or_default()];
        let all = all.map(|values| Vec::from_iter(values.into_iter().filter(|value| !value.is_nan())));
        let (bins, [real, generated, imputed]) = marginals(field, all.each_ref().map(Vec::as_slice));
        ColumnView {
            name: field.name.clone(),
            samples: samples.iter().take(LINES).map(|&value| format_cell(field, value)).collect(),
            interpolation: (0..LINES).map(|row| format_cell(field, line.fill(row, cell, field))).collect(),
            bins,
            real,
            generated,
            imputed,
            kept: seen.as_ref().and_then(|(data, _, rows, predictive)| explained(data, rows, predictive, cell)),
            is_quantity: field.kind.is_quantity(),
        }
    };
    let columns = fields.modelled().enumerate().take(MAX_COLUMNS).map(column).collect();
    Ok(TableView { columns, left_out: width.saturating_sub(MAX_COLUMNS) })
}

/// For each cell, draws of its missing values in the first of some `rows`.
fn imputed(fitted: &Fitted, data: &TableRows, rows: &[usize]) -> Result<Vec<Vec<f64>>> {
    let job = Job::new(fitted, data.table, fitted.config.seed)?;
    let count = MAX_IMPUTED_ROWS.min(200_000 / data.cells.len());
    let gapped = Vec::from_iter(rows.iter().filter(|&&row| data.has_gap(row)).take(count));
    let imputation = |number: usize| {
        let own = gapped.iter().cycle().skip(number * count / IMPUTATIONS).take(gapped.len().min(count / IMPUTATIONS));
        let mut rows = Vec::from_iter(own.map(|&&row| job.row(row)));
        job.complete(&mut rows, Some(number));
        rows
    };
    let mut values = vec![Vec::new(); data.cells.len()];
    for row in (0..IMPUTATIONS).into_par_iter().flat_map_iter(imputation).collect::<Vec<_>>() {
        row.wanted.iter().for_each(|&cell| values[cell].push(row.values[cell]));
    }
    Ok(values)
}

fn format_cell(field: &Field, value: f64) -> String {
    match &field.domain {
        _ if value.is_nan() => String::new(),
        Domain::Labels(labels) => labels[value as usize].clone(),
        _ => Entry::Number(value).to_string(),
    }
}

/// A column's bins, and the histograms of its real, generated and imputed values as fractions.
fn marginals(field: &Field, all: [&[f64]; 3]) -> (Bins, [Vec<f64>; 3]) {
    let histograms = |bins: usize, bin: &dyn Fn(f64) -> usize| {
        all.map(|values| {
            let mut fractions = vec![0.0; if values.is_empty() { 0 } else { bins }];
            values.iter().for_each(|&value| fractions[bin(value).min(bins - 1)] += 1.0 / values.len() as f64);
            fractions
        })
    };
    let mut levels = match &field.domain {
        Domain::Labels(labels) => (0..labels.len()).map(|place| place as f64).collect(),
        Domain::Steps(steps) => steps.clone(),
        _ => {
            let (low, width, bins) = even_bins(field, all);
            return (Bins::Even([low, low + width * bins as f64]), histograms(bins, &|x| ((x - low) / width) as usize));
        }
    };
    if !field.kind.is_quantity() {
        let counted = all[usize::from(all[0].is_empty())];
        levels.sort_by_cached_key(|level| std::cmp::Reverse(counted.iter().filter(|&it| it == level).count()));
    }
    levels.truncate(MAX_CATEGORY_BINS);
    let mut names: Vec<String> = levels.iter().map(|&level| format_cell(field, level)).collect();
    names.extend(all.concat().iter().any(|value| !levels.contains(value)).then(|| "(the others)".to_owned()));
    let fractions = histograms(names.len(), &|x| levels.iter().position(|&level| level == x).unwrap_or(usize::MAX));
    (Bins::Named(names), fractions)
}

/// The start, width and number of bins. Each holds equally many of the column's rounded values, or they would ripple.
fn even_bins(field: &Field, all: [&[f64]; 3]) -> (f64, f64, usize) {
    let ends = |level: f32| all.map(|values| quantile(values.to_vec(), level).clamp(field.bounds[0], field.bounds[1]));
    let (lows, highs) = (ends(0.005), ends(0.995));
    let (low, high, unit) = (
        lows.into_iter().fold(field.bounds[1], f64::min),
        highs.into_iter().fold(field.bounds[0], f64::max),
        10f64.powi(-field.decimals),
    );
    let low = low.min(high);
    // A quantile is some row's own value.
    let margin = 0.1 * high - 0.1 * low;
    let [low, high] = [(low, -margin), (high, margin)].map(|(end, margin)| field.round(roundest(end, end + margin)));
    let span = high - low + unit;
    let width = (span / MAX_NUMBER_BINS as f64 / unit).ceil().max(1.0) * unit;
    (low - unit / 2.0, width, ((span / width).ceil() as usize).clamp(1, MAX_NUMBER_BINS))
}

/// The fraction of a column's mean absolute deviation that reconstructions explain, or their accuracy for a category.
fn explained(data: &TableRows, rows: &[usize], predictive: &CellPredictive, cell: usize) -> Option<f64> {
    let field = data.field(cell);
    let pairs = rows.iter().enumerate().map(|(at, &row)| [data.value(row, cell), predictive.fill(at, cell, field)]);
    let pairs: Vec<[f64; 2]> = pairs.filter(|[real, _]| !real.is_nan() && !field.is_outlier(*real)).collect();
    let mean = |of: &dyn Fn(&[f64; 2]) -> f64| average(pairs.iter().map(of));
    // Squared errors would let a few rows in a long tail speak for the whole column.
    let fraction = match median(pairs.iter().map(|[real, _]| *real).collect()) {
        _ if !field.kind.is_quantity() => mean(&|[real, rebuilt]| f64::from(real == rebuilt)),
        centre => 1.0 - mean(&|[real, rebuilt]| (real - rebuilt).abs()) / mean(&|[real, _]| (real - centre).abs()),
    };
    fraction.is_finite().then_some(fraction.max(0.0))
}
