//! The self-check: known cells are hidden, and imputed out-of-fold by the members that never saw their rows.

use evia_data::table::{Field, Kind};
use evia_latent::{Key, Rows};
use evia_stats::conditional::{CellDistribution, Members};
use evia_stats::{Split, average, value_counts};
use serde::{Deserialize, Serialize};

use super::complete::{Completer, Sources};
use super::masking::{Case, cases};
use super::predictive::{Posteriors, chunk_size};
use super::{TableRows, variables};
use crate::chains::Keyed;
use crate::run::ColumnCheck;
use crate::{Ensemble, Watcher, in_shared_chunks};

const MAX_CASES: usize = 2000;
/// The draws of a hidden cell's noise at each particle, in a model whose residual is independent.
const NOISE_DRAWS: usize = 4;

/// The imputation of one hidden cell.
#[derive(Deserialize, Serialize)]
struct Outcome {
    row: usize,
    donor: Option<usize>,
    fill: f64,
    /// Whether its interval held the truth. A cell that a rule determines has none.
    covered: Option<bool>,
}

pub fn run(ensemble: Ensemble, data: &TableRows, split: &Split, watcher: &mut dyn Watcher) -> Vec<ColumnCheck> {
    let key = Key::new(ensemble.config.seed).with("self-check");
    let mut outcomes: Vec<Vec<Outcome>> = data.cells.iter().map(|_| Vec::new()).collect();
    let work = |cases: &[Case]| impute(ensemble, data, cases, key);
    let size = chunk_size(ensemble, ensemble.config);
    in_shared_chunks(&cases(data, split, MAX_CASES, key), size, watcher, "checking on hidden cells", work, |chunk| {
        chunk.into_iter().for_each(|(cell, outcome)| outcomes[cell].push(outcome));
    });
    let tested = outcomes.iter().enumerate().filter(|(_, outcomes)| !outcomes.is_empty());
    tested.map(|(cell, outcomes)| summarise(data, cell, outcomes)).collect()
}

fn impute(ensemble: Ensemble, data: &TableRows, cases: &[Case], key: Key) -> Vec<(usize, Outcome)> {
    let rows = Vec::from_iter(cases.iter().map(|case| case.row.clone()));
    let (keyed, draws) =
        (&|member: usize| Keyed::ByNumber(key.at(member)), if ensemble.residual.is_some() { 0 } else { NOISE_DRAWS });
    let job = Posteriors { ensemble, config: ensemble.config, fields: data.fields, keyed, draws };
    let mut all = if ensemble.needs_posterior() { job.run(&rows).0 } else { vec![Vec::new(); rows.len()] };
    let (mut completer, mut outcomes) = (Completer::new(data.fields, ensemble.residual, Members::Among(0)), Vec::new());
    for ((mut row, Case { hidden, donor, .. }), posteriors) in rows.into_iter().zip(cases).zip(&mut all) {
        let (number, mut covered) = (row.number, vec![None; data.cells.len()]);
        for (&cell, posterior) in row.wanted.iter().zip(&mut *posteriors).filter(|_| draws > 0) {
            covered[cell] = Some(draws_cover(
                data.field(cell),
                std::mem::take(&mut posterior.draws),
                data.value_or_code(number, cell),
            ));
        }
        let mut inspector = |cell: usize, distribution: &CellDistribution| {
            // An angle's sine comes after its cosine, and both must be covered.
            let part = covered[cell].iter().count();
            let truth = variables::encode(data.field(cell), data.value_or_code(number, cell))
                .nth(part)
                .filter(|_| hidden.contains(&cell));
            covered[cell] =
                truth.map(|truth| covered[cell] != Some(false) && covers(data.field(cell), distribution, truth));
        };
        completer.ask(Members::Among(row.members));
        completer.complete(&mut row, Sources { posteriors, generator: None, inspector: Some(&mut inspector) });
        let outcome = |&cell: &usize| {
            (cell, Outcome { row: number, donor: *donor, fill: row.values[cell], covered: covered[cell] })
        };
        outcomes.extend(hidden.iter().map(outcome));
    }
    outcomes
}

/// Whether a variable's `truth` is in the central 90% of its distribution, or among the likeliest levels that make it
/// up.
fn covers(field: &Field, distribution: &CellDistribution, truth: f64) -> bool {
    let ends = |tail: f64| [tail, 1.0 - tail].map(|level| distribution.quantile(level));
    let [low, high] = match field.kind {
        Kind::Angle => ends(0.025),
        Kind::Ordinal => ends(0.05),
        kind if kind.is_quantity() => {
            let [low, high] = ends(0.05).map(|end| field.round(end));
            return (low..=high).contains(&field.round(truth));
        }
        _ => {
            let all = distribution.probabilities();
            return truth >= 0.0 && all.iter().filter(|&&other| other > all[truth as usize]).sum::<f32>() < 0.9;
        }
    };
    (low..=high).contains(&truth)
}

/// Whether `truth` is in the central 90% of the `draws`, or among the likeliest categories that make up 90%.
fn draws_cover(field: &Field, draws: Vec<f64>, truth: f64) -> bool {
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
    let (field, value) = (data.field(cell), |row: usize| data.value_or_code(row, cell));
    let known: Vec<usize> = (0..data.count()).filter(|&row| !value(row).is_nan()).collect();
    let mean = |of: &dyn Fn(&Outcome) -> f64| average(outcomes.iter().map(of));
    let difference =
        |a: f64, b: f64| if field.kind == Kind::Angle { (a - b + 180.0).rem_euclid(360.0) - 180.0 } else { a - b };
    let error = |estimate: &dyn Fn(&Outcome) -> f64| {
        if !field.kind.is_quantity() {
            return mean(&|it| f64::from(estimate(it) != value(it.row)));
        }
        // Squares would overflow long before the values do.
        outcomes.iter().map(|it| difference(estimate(it), value(it.row))).fold(0.0, f64::hypot)
            / (outcomes.len() as f64).sqrt()
    };
    let values = known.iter().map(|&row| value(row));
    let baseline = match field.kind.is_quantity() {
        true if field.kind == Kind::Angle => {
            let [cosine, sine] =
                [f64::cos, f64::sin].map(|part| average(values.clone().map(|it| part(it.to_radians()))));
            variables::angle(field, cosine, sine)
        }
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
        interpolation: (field.kind.is_quantity() && field.kind != Kind::Angle).then(|| error(&along_rows)),
        coverage: Some(average(outcomes.iter().filter_map(|it| it.covered.map(f64::from))))
            .filter(|it| !it.is_nan())
            .unwrap_or(1.0),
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
