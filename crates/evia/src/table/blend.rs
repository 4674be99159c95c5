//! How much weight the autoencoders' posterior gets beside the residual: what it gains on hidden cells of held-out
//! rows.

use evia_data::table::Kind;
use evia_latent::Key;
use evia_stats::conditional::{CellDistribution, Members};
use evia_stats::{Split, average};

use super::complete::{Completer, Sources};
use super::masking::{Case, cases};
use super::predictive::{Posteriors, chunk_size};
use super::{Residual, TableRows, variables};
use crate::chains::Keyed;
use crate::{Ensemble, Watcher, in_shared_chunks};

const MAX_CASES: usize = 400;
/// A column with fewer hidden cells gives the posterior no weight.
const MIN_CELLS: usize = 20;
/// The fraction of the squared error that the posterior must remove, to be worth its chains.
const MIN_GAIN: f64 = 0.005;

/// The products of two differences from the residual's mean, of the truth and of the posterior's mean: each with
/// itself, and last the two together.
type Products = [f64; 3];

/// Each cell's weight. It is two standard errors below the best by least squares, so that chance gives none.
pub fn weights(
    ensemble: Ensemble,
    residual: &Residual,
    data: &TableRows,
    split: &Split,
    watcher: &mut dyn Watcher,
) -> Vec<f32> {
    let key = Key::new(ensemble.config.seed).with("blend");
    let (cases, mut found) = (cases(data, split, MAX_CASES, key), vec![Vec::new(); data.cells.len()]);
    let work = |cases: &[Case]| compare(ensemble, residual, data, cases, key);
    in_shared_chunks(&cases, chunk_size(ensemble, ensemble.config), watcher, "weighing the posterior", work, |chunk| {
        chunk.into_iter().for_each(|(cell, products)| found[cell].push(products));
    });
    // A wide table has few hidden cells in each column, and most need of the latents, so its columns share a weight.
    let shared = (!residual.conditionals.is_joint()).then(|| weigh(&found.concat()));
    let (weights, gains): (Vec<_>, Vec<_>) = found.iter().map(|own| shared.unwrap_or_else(|| weigh(own))).unzip();
    if average(gains) >= MIN_GAIN { weights } else { vec![0.0; weights.len()] }
}

/// A cell's weight, and the fraction of its squared error that it removes.
fn weigh(all: &[Products]) -> (f32, f64) {
    let [errors, steps, shared] = [0, 1, 2].map(|part| all.iter().map(|it| it[part]).sum::<f64>());
    let best = shared / steps;
    let std_error = all.iter().map(|[_, step, shared]| shared - best * step).fold(0.0, f64::hypot) / steps;
    let weight = (best - 2.0 * std_error).min(1.0);
    match weight > 0.0 && all.len() >= MIN_CELLS && std_error.is_finite() {
        true => (weight as f32, weight * (2.0 * shared - weight * steps) / errors),
        false => (0.0, 0.0),
    }
}

fn compare(
    ensemble: Ensemble,
    residual: &Residual,
    data: &TableRows,
    cases: &[Case],
    key: Key,
) -> Vec<(usize, Products)> {
    let rows = Vec::from_iter(cases.iter().map(|case| case.row.clone()));
    let keyed = |member: usize| Keyed::ByNumber(key.at(member));
    let (posteriors, _) =
        Posteriors { ensemble, config: ensemble.config, fields: data.fields, keyed: &keyed, draws: 0 }.run(&rows);
    let (mut completer, mut found) = (Completer::new(data.fields, Some(residual), Members::Among(0)), Vec::new());
    for (Case { row, hidden, .. }, posteriors) in cases.iter().zip(&posteriors) {
        let mut inspector = |cell: usize, distribution: &CellDistribution| {
            let field = data.field(cell);
            let truth = variables::encode(field, data.value(row.number, cell)).next().unwrap_or(f64::NAN);
            // The autoencoders know nothing of angles, codes or censored values.
            let is_plain = field.kind != Kind::Angle && data.column(cell).is_some_and(|it| it.intervals.is_empty());
            if !hidden.contains(&cell) || !is_plain || truth.is_nan() {
                return;
            }
            let other = posteriors[row.place(cell).expect("it is wanted")].means(field);
            let pairs = match field.kind.is_quantity() || field.kind == Kind::Ordinal {
                true => vec![(
                    distribution.expect(|value| value) / field.span(),
                    truth / field.span(),
                    other[0] / field.span(),
                )],
                false => (0..)
                    .zip(distribution.probabilities())
                    .zip(other)
                    .map(|((level, &own), other)| (own.into(), f64::from(f64::from(level) == truth), other))
                    .collect(),
            };
            let sum =
                |of: fn(f64, f64) -> f64| pairs.iter().map(|(own, truth, other)| of(truth - own, other - own)).sum();
            found.push((
                cell,
                [sum(|error, _| error * error), sum(|_, step| step * step), sum(|error, step| error * step)],
            ));
        };
        completer.ask(Members::Among(row.members));
        completer.complete(&mut row.clone(), Sources { inspector: Some(&mut inspector), ..Sources::default() });
    }
    found
}
