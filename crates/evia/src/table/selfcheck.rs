//! The self-check: known cells are hidden, and imputed out-of-fold by the members that never saw their rows.

use evia_data::table::Field;
use evia_latent::{Key, Observed, Rows};
use evia_stats::{Split, average, value_counts};
use serde::{Deserialize, Serialize};

use super::TableRows;
use super::masking::{Case, cases};
use super::predictive::{CellPosterior, CellPredictive, chunk_size};
use crate::run::ColumnCheck;
use crate::{Ensemble, Watcher, in_shared_chunks};

/// The draws of a hidden cell's noise at each particle.
const NOISE_DRAWS: usize = 4;

/// The imputation of one hidden cell.
#[derive(Deserialize, Serialize)]
struct Outcome {
    row: usize,
    donor: Option<usize>,
    fill: f64,
    covered: bool,
}

pub fn run(ensemble: Ensemble, data: &TableRows, split: &Split, watcher: &mut dyn Watcher) -> Vec<ColumnCheck> {
    let held_out = split.held_out();
    let key = Key::new(ensemble.config.seed).with("self-check");
    let cases = cases(data, &Vec::from_iter((0..data.count()).filter(|&row| held_out[row] != 0)), key);
    let mut outcomes: Vec<Vec<Outcome>> = data.cells.iter().map(|_| Vec::new()).collect();
    let work = |cases: &[Case]| impute(ensemble, data, cases, &held_out, key);
    let size = chunk_size(ensemble, ensemble.config);
    in_shared_chunks(&cases, size, watcher, "checking on hidden cells", work, |chunk| {
        chunk.into_iter().for_each(|(cell, outcome)| outcomes[cell].push(outcome));
    });
    let tested = outcomes.iter().enumerate().filter(|(_, outcomes)| !outcomes.is_empty());
    tested.map(|(cell, outcomes)| summarise(data, cell, outcomes)).collect()
}

fn impute(ensemble: Ensemble, data: &TableRows, cases: &[Case], held_out: &[u64], key: Key) -> Vec<(usize, Outcome)> {
    let width = data.cells.len();
    let empty = (CellPosterior::default(), Vec::new());
    let mut sums: Vec<_> = cases.iter().map(|case| vec![empty.clone(); case.hidden.len()]).collect();
    for member in 0..ensemble.members.len() {
        let own = Vec::from_iter(cases.iter().zip(&mut sums).filter(|(case, _)| held_out[case.row] >> member & 1 == 1));
        if own.is_empty() {
            continue;
        }
        let rows: Vec<usize> = own.iter().map(|(case, _)| case.row).collect();
        let mut cells = data.encode(member, &rows);
        for (row, (case, _)) in cells.chunks_mut(width).zip(&own) {
            case.hidden.iter().for_each(|&cell| row[cell] = f32::NAN);
        }
        let keys: Vec<Key> = rows.iter().map(|&row| key.at(member).at(row)).collect();
        let observed = Observed::with_gaps(cells, width);
        let predictive = CellPredictive::new(ensemble, member, ensemble.config, &observed, &keys);
        for (index, (case, sums)) in own.into_iter().enumerate() {
            let generator = &mut keys[index].with("noise").generator();
            for (&cell, (posterior, draws)) in case.hidden.iter().zip(sums) {
                predictive.add_to(posterior, index, cell, data.field(cell));
                draws.extend((0..NOISE_DRAWS).flat_map(|_| predictive.draws(index, cell, data.field(cell), generator)));
            }
        }
    }
    let mut outcomes = Vec::new();
    for (&Case { row, ref hidden, donor }, sums) in cases.iter().zip(sums) {
        for (&cell, (posterior, draws)) in hidden.iter().zip(sums) {
            let covered = covers(data.field(cell), draws, data.value(row, cell));
            outcomes.push((cell, Outcome { row, donor, fill: posterior.fill(data.field(cell)), covered }));
        }
    }
    outcomes
}

/// Whether `truth` is in the central 90% of the `draws`, or among the likeliest categories that make up 90%.
fn covers(field: &Field, draws: Vec<f64>, truth: f64) -> bool {
    let count = |test: &dyn Fn(f64) -> bool| draws.iter().filter(|&&draw| test(draw)).count();
    if field.kind.is_quantity() {
        let truth = field.round(truth);
        return 20 * count(&|draw| draw <= truth).min(count(&|draw| draw >= truth)) > draws.len();
    }
    let own = count(&|draw| draw == truth);
    let likelier: usize = value_counts(draws.iter().copied()).iter().map(|it| it.1).filter(|&count| count > own).sum();
    10 * likelier < 9 * draws.len()
}

fn summarise(data: &TableRows, cell: usize, outcomes: &[Outcome]) -> ColumnCheck {
    let (field, value) = (data.field(cell), |row: usize| data.value(row, cell));
    let known: Vec<usize> = (0..data.count()).filter(|&row| !value(row).is_nan()).collect();
    let mean = |of: &dyn Fn(&Outcome) -> f64| average(outcomes.iter().map(of));
    let error = |estimate: &dyn Fn(&Outcome) -> f64| {
        if !field.kind.is_quantity() {
            return mean(&|it| f64::from(estimate(it) != value(it.row)));
        }
        // Squares would overflow long before the values do.
        outcomes.iter().map(|it| estimate(it) - value(it.row)).fold(0.0, f64::hypot) / (outcomes.len() as f64).sqrt()
    };
    let values = known.iter().map(|&row| value(row));
    let baseline = match field.kind.is_quantity() {
        true => average(values),
        false => value_counts(values).into_iter().max_by_key(|it| it.1).unwrap_or_default().0,
    };
    let along_rows = |it: &Outcome| interpolate(&known, value, it.row, it.donor).unwrap_or(baseline);
    ColumnCheck {
        column: field.name.clone(),
        kind: field.kind,
        hidden: outcomes.len(),
        error: error(&|it| it.fill),
        baseline: error(&|_| baseline),
        interpolation: field.kind.is_quantity().then(|| error(&along_rows)),
        coverage: mean(&|it| f64::from(it.covered)),
    }
}

/// Linear interpolation at `row`, across a run of missing values as long as the one around `donor`.
/// `known` has the rows in which the column is known, in order.
fn interpolate(known: &[usize], value: impl Fn(usize) -> f64, row: usize, donor: Option<usize>) -> Option<f64> {
    let before = |row: usize| known[..known.partition_point(|&it| it < row)].last().copied();
    let after = |row: usize| known[known.partition_point(|&it| it <= row)..].first().copied();
    let (up, down) = donor.map_or((0, 0), |donor| {
        (before(donor).map_or(donor, |it| donor - it - 1), after(donor).map_or(known.len(), |it| it - donor - 1))
    });
    match (before(row.saturating_sub(up)), after(row + down)) {
        (Some(a), Some(b)) => Some(value(a) + (value(b) - value(a)) * (row - a) as f64 / (b - a) as f64),
        (one, other) => one.or(other).map(value),
    }
}
