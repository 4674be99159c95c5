//! The correlated residual of a table's model, which is fitted once the autoencoders have been trained.

use evia_data::table::{Enforcer, Fields, Kind};
use evia_latent::config::{LikelihoodName, ResidualKind};
use evia_latent::{Config, Key, Rows};
use evia_stats::conditional::{Column, Conditionals, MAX_COMPONENTS, Sample, is_joint};
use evia_stats::{Scaler, Split, average};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::predictive::{Posteriors, one_draw};
use super::row::Row;
use super::variables::{self, Variables};
use super::{TableRows, blend};
use crate::chains::Keyed;
use crate::{Ensemble, Watcher};

/// Fewer rows say nothing of a covariance, and their mean would all but give them away.
const MIN_ROWS: usize = 10;
/// A long table lends more rows, if a column would otherwise be known in fewer than this.
const MIN_KNOWN: usize = 1000;

/// The distribution of each cell, given any others of its row.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Residual {
    pub conditionals: Conditionals,
    /// For each cell, the weight of the autoencoders' posterior mean in its location.
    pub posterior_weights: Vec<f32>,
}

impl Residual {
    /// Whether a model with these settings and this many `rows` gets a residual.
    pub fn suits(config: &Config, rows: usize) -> bool {
        let is_table = config.model.likelihood.name == LikelihoodName::Columns;
        is_table && config.residual.residual == ResidualKind::Correlated && rows >= MIN_ROWS
    }

    /// Whether it would model all these `fields` together, and so impute well with little help from the autoencoders.
    pub fn is_joint(fields: &Fields) -> bool {
        is_joint(&Variables::new(fields).supports())
    }

    /// The residual of an `ensemble` that was trained on this `split` of some `data`.
    pub fn fit(ensemble: Ensemble, data: &TableRows, split: &Split, watcher: &mut dyn Watcher) -> Self {
        let (settings, key) = (&ensemble.config.residual, Key::new(ensemble.config.seed).with("residual"));
        let (variables, rules) = (Variables::new(data.fields), Enforcer::new(data.fields));
        let numbers = choose_rows(data, settings.residual_rows, key);
        let weights = Vec::from_iter(split.weights.chunks(split.rows).map(|own| member_weights(own, &numbers)));
        watcher.progress(0.0, "fitting the residual");
        let rows = Vec::from_iter(numbers.iter().map(|&number| Row::of(data, &rules, number)));
        let centres = |(member, weights): (usize, &Vec<f32>)| {
            let own = rows.iter().zip(weights).filter(|(_, weight)| **weight > 0.0).map(|(row, _)| row);
            centres(ensemble, data.fields, member, own.take(MAX_COMPONENTS), key)
                .iter()
                .map(|row| variables.encode(row))
                .collect()
        };
        let centres = weights.par_iter().enumerate().map(centres).collect();
        let columns = (0..data.cells.len()).flat_map(|cell| columns(&variables, &rules, &rows, cell)).collect();
        drop(rows);
        let conditionals = Conditionals::fit(Sample { columns, weights, centres }, settings.trees, key);
        let alone = Self { conditionals, posterior_weights: vec![0.0; data.cells.len()] };
        Self { posterior_weights: blend::weights(ensemble, &alone, data, split, watcher), ..alone }
    }

    /// Whether any cell's distribution draws on the autoencoders' posterior, so that chains must be run for it.
    pub fn uses_posterior(&self) -> bool {
        self.posterior_weights.iter().any(|&weight| weight > 0.0)
    }

    /// Whether it suits these `fields` and this many `members`, as that of a damaged file may not.
    pub fn is_valid(&self, fields: &Fields, members: usize) -> bool {
        self.posterior_weights.len() == fields.width()
            && self.posterior_weights.iter().all(|weight| (0.0..=1.0).contains(weight))
            && self.conditionals.is_valid(&Variables::new(fields).supports(), members)
    }
}

/// About `count` rows in random order, and more for any column that few of them have.
fn choose_rows(data: &TableRows, count: usize, key: Key) -> Vec<usize> {
    let (generator, mut rows) = (&mut key.with("rows").generator(), Vec::from_iter(0..data.count()));
    rows.shuffle(generator);
    let mut rest = rows.split_off(count.min(rows.len()));
    let wanted = MIN_KNOWN.min(count / 4);
    for cell in 0..data.cells.len() {
        let is_known = |row: usize| !data.value(row, cell).is_nan();
        let lacking = wanted - rows.iter().filter(|&&row| is_known(row)).take(wanted).count();
        let room = (2 * count).saturating_sub(rows.len());
        rows.extend(rest.extract_if(.., |row| is_known(*row)).take(lacking.min(room)));
    }
    rows.shuffle(generator);
    rows
}

/// A member's weights on some `rows`, with a mean of 1. If it holds them all out, it takes them all.
fn member_weights(all: &[u8], rows: &[usize]) -> Vec<f32> {
    let mean = average(rows.iter().map(|&row| f64::from(all[row]))) as f32;
    rows.iter().map(|&row| if mean > 0.0 { f32::from(all[row]) / mean } else { 1.0 }).collect()
}

/// Where a member's components start: what its decoder makes of a posterior draw for each of some `rows`.
fn centres<'a>(
    ensemble: Ensemble,
    fields: &Fields,
    member: usize,
    rows: impl Iterator<Item = &'a Row>,
    key: Key,
) -> Vec<Vec<f64>> {
    let rows = Vec::from_iter(rows.map(|row| Row {
        wanted: (0..row.values.len()).collect(),
        members: 1 << member,
        ..row.clone()
    }));
    let keyed = |member: usize| Keyed::ByNumber(key.with("centres").at(member));
    let job = Posteriors { ensemble, config: &one_draw(ensemble.config), fields, keyed: &keyed, draws: 1 };
    job.run(&rows).0.iter().map(|cells| cells.iter().map(|cell| cell.draws[0]).collect()).collect()
}

/// A cell's variables in some `rows`.
fn columns(variables: &Variables, rules: &Enforcer, rows: &[Row], cell: usize) -> Vec<Column> {
    let field = variables.fields[cell];
    let interval = |(at, row): (usize, &Row)| Some((at, row.intervals.iter().find(|(own, _)| *own == cell)?.1));
    let column = |(part, support)| Column {
        support,
        codes: if field.kind.is_quantity() && field.kind != Kind::Angle {
            field.shared_codes.clone()
        } else {
            Vec::new()
        },
        values: rows.iter().filter_map(|row| variables::encode(field, row.values[cell]).nth(part)).collect(),
        censored: rows
            .iter()
            .enumerate()
            .filter_map(interval)
            .filter(|_| field.levels().is_none() && field.kind != Kind::Angle)
            .collect(),
        scaler: (field.kind == Kind::Angle).then(|| Scaler::linear([-0.7, 0.7])),
        group: cell,
        determinants: rules
            .determinants(cell)
            .map(|cells| cells.into_iter().map(|other| variables.of(other).start).collect())
            .collect(),
    };
    variables::supports(field).into_iter().enumerate().map(column).collect()
}
