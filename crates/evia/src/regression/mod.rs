//! Bayesian neural regression on a table.

mod design;
mod regressor;

use std::path::Path;
use std::time::{Duration, Instant};

pub use design::Design;
use evia_data::table::Table;
use evia_data::{Reading, Schema};
use evia_latent::config::Overrides;
use evia_latent::regression::{Examples, Learner, Predictive};
use evia_latent::{Key, matrix, values};
use evia_stats::average;
pub use regressor::Regressor;
use serde::Serialize;

use crate::table::TableRows;
use crate::{Result, Watcher, chunk_rows, in_chunks};

/// Half the draws of the network in a prediction.
const PAIRS: usize = 64;

/// A table made ready for a regression.
pub struct RegressionPlan {
    /// How the table's columns become inputs.
    pub design: Design,
    examples: Examples,
    fingerprint: u64,
}

impl RegressionPlan {
    /// The plan for predicting the column `target` from the others, on the rows that have it.
    pub fn new(table: &Table, reading: &Reading, target: &str) -> Result<Self> {
        Design::fit(table, reading, target).map(|(design, examples)| Self {
            design,
            examples,
            fingerprint: table.fingerprint(),
        })
    }

    /// Trains the network. A `deadline` takes the place of `steps`.
    pub fn fit(self, overrides: &Overrides, deadline: Option<Instant>, watcher: &mut dyn Watcher) -> Result<Regressor> {
        let Self { design, examples, fingerprint } = self;
        let rows = examples.targets.len();
        let mut config = overrides.for_regression(rows)?;
        if let Some(deadline) = deadline {
            let (mut trial, start, mut steps) = (Learner::new(&examples, &config)?, Instant::now(), 0);
            let left = || deadline.saturating_duration_since(Instant::now());
            while steps == 0 || start.elapsed() < (left() / 40).min(Duration::from_secs(2)) {
                trial.learn(0)?;
                steps += 1;
            }
            let affordable = 0.85 * f64::from(steps) * left().div_duration_f64(start.elapsed());
            config.optimiser.steps = (affordable as usize).clamp(1, 1_000_000_000);
        }
        let (name, inputs) = (&design.target().name, design.width());
        watcher.note(&format!("{rows} rows have a usable {name:?}; {inputs} inputs; {} steps", config.optimiser.steps));
        let mut learner = Learner::new(&examples, &config)?;
        for step in 0..config.optimiser.steps {
            learner.learn(step)?;
            if step % 100 == 0 {
                watcher.progress(step as f64 / config.optimiser.steps as f64, "fitting the network");
            }
        }
        learner.check()?;
        let inputs = examples.input_distribution();
        Ok(Regressor { network: learner.network, inputs, config, design, training_data: Some(fingerprint) })
    }
}

/// Rows to predict.
pub struct NewRows {
    /// The rows, read with the regression's schema.
    pub table: Table,
    /// Whether the rows have the target's column.
    pub has_target: bool,
}

impl NewRows {
    /// Reads a file, with or without the target.
    pub fn read(path: &Path, reading: &Reading, design: &Design) -> Result<Self> {
        Self::of(design, |schema| evia_data::read(path, reading, Some(schema))?.into_table())
    }

    /// Reads a table from any source, with or without the target. `read` reads it for a given schema.
    pub fn of(design: &Design, read: impl Fn(&Schema) -> Result<Table>) -> Result<Self> {
        let read = |fields| read(&Schema::Table(fields));
        let target = design.target_cell();
        let has_target = |table: &Table| TableRows::new(&design.fields, table).is_ok_and(|it| it.has_column(target));
        // Without names, a file that is a column short lacks the target, and not an identifier.
        let is_placed =
            |table: &Table| table.named && design.fields.named || table.columns.len() == design.fields.fields.len();
        match read(design.fields.clone()) {
            Ok(table) if has_target(&table) && is_placed(&table) => Ok(Self { table, has_target: true }),
            _ => Ok(Self { table: read(design.without_target())?, has_target: false }),
        }
    }
}

/// One row's prediction, in the target's units.
#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    /// The predictive mean.
    pub mean: f64,
    /// The predictive standard deviation.
    pub sd: f64,
    /// The 5% and 95% quantiles.
    pub interval: [f64; 2],
    /// The row's target, or NaN.
    pub target: f64,
    /// The log predictive density at the target, or NaN.
    pub log_density: f64,
}

impl Prediction {
    /// The column names of a table of predictions. The last is there only if the rows have the target.
    pub fn columns(has_target: bool) -> &'static [&'static str] {
        &["mean", "sd", "q05", "q95", "log_density"][..4 + usize::from(has_target)]
    }

    /// The values for [`Self::columns`].
    pub fn figures(&self) -> [f64; 5] {
        [self.mean, self.sd, self.interval[0], self.interval[1], self.log_density]
    }
}

/// The accuracy of predictions on the rows that have a target.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Accuracy {
    /// The number of rows that have a target.
    pub rows: usize,
    /// The root mean squared error.
    pub rmse: f64,
    /// The mean log density.
    pub log_density: f64,
    /// The fraction of targets within their 90% interval.
    pub coverage: f64,
}

/// The accuracy of some predictions, if any has a target.
pub fn accuracy(predictions: &[Prediction]) -> Option<Accuracy> {
    let known: Vec<_> = predictions.iter().filter(|it| !it.target.is_nan()).collect();
    let mean = |of: fn(&Prediction) -> f64| average(known.iter().copied().map(of));
    (!known.is_empty()).then(|| Accuracy {
        rows: known.len(),
        rmse: mean(|it| (it.mean - it.target).powi(2)).sqrt(),
        log_density: mean(|it| it.log_density),
        coverage: mean(|it| f64::from((it.interval[0]..=it.interval[1]).contains(&it.target))),
    })
}

/// A prediction for each row. All rows see the same draws of the network.
pub fn predict(regressor: &Regressor, new: &NewRows, seed: u64, watcher: &mut dyn Watcher) -> Result<Vec<Prediction>> {
    let (design, key) = (&regressor.design, Key::new(seed).with("prediction"));
    let (data, width, scaler) = (design.rows(&new.table, new.has_target)?, design.width(), design.scaler());
    let networks: Vec<_> = regressor.network.sample(PAIRS, key).collect();
    let noise = f64::from(regressor.network.noise()) * (-scaler.log_jacobian(0.0)).exp();
    let work = |rows: &[usize]| {
        // A row with missing inputs gets an imputation of them for each network.
        let impute = |&row: &usize| {
            let inputs = design.inputs(&data, row);
            if !inputs.iter().any(|input| input.is_nan()) {
                return inputs;
            }
            let generator = &mut key.with(bytemuck::cast_slice::<_, u8>(&inputs)).generator();
            regressor.inputs.complete(&inputs, networks.len(), generator)
        };
        let imputed: Vec<Vec<f32>> = rows.iter().map(impute).collect();
        let outputs = networks.iter().enumerate().map(|(draw, network)| {
            let inputs: Vec<&[f32]> = imputed.iter().map(|own| &own[draw * width % own.len()..][..width]).collect();
            values(network.forward(matrix(inputs.concat(), width)))
        });
        let outputs: Vec<Vec<f32>> = outputs.collect();
        let prediction = |(index, &row): (usize, &usize)| {
            let found = Predictive { centres: outputs.iter().map(|it| scaler.expect(it[index], 0.0)).collect(), noise };
            let (target, interval) = (data.value(row, design.target_cell()), [0.05, 0.95].map(|it| found.quantile(it)));
            Prediction { mean: found.mean(), sd: found.sd(), interval, target, log_density: found.log_density(target) }
        };
        rows.iter().enumerate().map(prediction).collect::<Vec<_>>()
    };
    let (all, mut predictions) = (Vec::from_iter(0..new.table.rows()), Vec::new());
    in_chunks(&all, chunk_rows(16 * width), watcher, "predicting", work, |found| predictions.extend(found));

    let is_outside = |row: usize, cell: usize| {
        let (field, value) = (data.field(cell), data.value(row, cell));
        cell != design.target_cell() && field.kind.is_quantity() && (value < field.bounds[0] || value > field.bounds[1])
    };
    let outside = Vec::from_iter(all.into_iter().filter(|&row| (0..data.cells.len()).any(|it| is_outside(row, it))));
    if let Some(first) = outside.first() {
        let (count, first) = (outside.len(), first + 1);
        watcher.warn(&format!("{count} rows, from row {first}, lie outside the training range. Trust them less"));
    }
    crate::report::narrow_predictions(&predictions).iter().for_each(|finding| finding.warn(watcher));
    Ok(predictions)
}
