use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use evia::data::{self, Entry, RESULT_FORMATS, Reading};
use evia::run::Regressor;
use evia::task::{self, NewRows, Prediction, Watcher};
use evia::{Result, report};
use serde_json::json;

use crate::console::Console;
use crate::fitting::Fitting;
use crate::options::{Destination, Global};

#[derive(Args)]
pub struct Regress {
    /// The training table. Rows with a missing target are left out
    #[arg(required_unless_present_all = ["model", "predict"])]
    data: Option<PathBuf>,
    /// The column to predict, by name or by number from 1
    #[arg(long, value_name = "COL", required_unless_present = "model")]
    target: Option<String>,
    /// The rows to predict [default: DATA]
    #[arg(long, value_name = "NEW")]
    predict: Option<PathBuf>,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    fitting: Fitting,
}

impl Regress {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let began = Instant::now();
        let (data, new) = (self.data.as_ref().or(self.predict.as_ref()), self.predict.as_ref().or(self.data.as_ref()));
        let (data, new) = data.zip(new).expect("one of them is required");
        let (request, is_training_data) =
            (self.fitting.request(data, global)?, data == new && self.fitting.model.is_none());
        let (mut outputs, report) = self.fitting.outputs(&[data, new], self.to.force, global)?;
        let output = outputs.claim(&self.to.out, &[RESULT_FORMATS, &["npy", "npz"]].concat())?;
        let (regressor, new) = match &self.fitting.model {
            Some(run) => {
                let regressor = Regressor::load(run)?;
                regressor.check_request(&request.overrides, self.target.as_deref())?;
                let new = NewRows::read(new, &request.reading, &regressor.design)?;
                output.require_capacity(new.table.rows())?;
                (regressor, new)
            }
            None => {
                let (folder, read) = (self.fitting.folder(self.to.force)?, data::read(data, &request.reading, None)?);
                task::introduce(&read, console);
                let table = read.into_table()?;
                let target = self.target.as_deref().unwrap_or_default();
                let plan = task::RegressionPlan::new(&table, &request.reading, target)?;
                // Read the new rows first, so that an error shows before training. `--kind` may name columns they lack.
                let new = NewRows::read(new, &Reading { kinds: Vec::new(), ..request.reading.clone() }, &plan.design)?;
                output.require_capacity(new.table.rows())?;
                let regressor = plan.fit(&request.overrides, request.deadline(began), console)?;
                folder.map_or(Ok(()), |folder| regressor.save(&folder))?;
                (regressor, new)
            }
        };
        let notes = new.table.notes.iter().filter(|_| !is_training_data);
        notes.for_each(|note| console.warn(&format!("among the rows to predict, {note}")));
        let predictions = task::predict(&regressor, &new, request.overrides.seed(), console)?;

        let names = Vec::from_iter(Prediction::columns(new.has_target).iter().map(|&name| name.to_owned()));
        output.write_results(&names, predictions.iter().map(|it| entries(it)[..names.len()].to_vec()))?;
        if let Some(output) = report {
            data::write_file(output.path(), report::regression_page(&regressor, &predictions, is_training_data))?;
        }
        let accuracy = task::accuracy(&predictions);
        if let Some(accuracy) = &accuracy {
            let rows = if is_training_data { "training rows" } else { "rows" };
            let (error, coverage) = (Entry::estimate(accuracy.rmse), 100.0 * accuracy.coverage);
            console.note(&format!(
                "on {} {rows} with a target: error {}, mean log density {:.3}, 90% intervals held {:.0}%",
                accuracy.rows, error, accuracy.log_density, coverage
            ));
        }
        let steps = regressor.config.optimiser.steps;
        console.result(json!({"rows": predictions.len(), "steps": steps, "accuracy": accuracy}), "");
        Ok(())
    }
}

/// A prediction's cells, rounded relative to its standard deviation: far from zero, significant digits would hide it.
fn entries(prediction: &Prediction) -> [Entry; 5] {
    let unit = 10f64.powi(4 - prediction.sd.log10().floor() as i32);
    let round =
        |value: f64| Entry::Number(if (1.0..1e300).contains(&unit) { (value * unit).round() / unit } else { value });
    let [mean, sd, low, high, log_density] = prediction.figures();
    [round(mean), round(sd), round(low), round(high), Entry::estimate(log_density)]
}
