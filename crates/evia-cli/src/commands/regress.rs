use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use evia::data::{self, Entry, Output, Reading};
use evia::run::Regressor;
use evia::task::{self, NewRows, Prediction, Watcher};
use evia::{Result, report};
use serde_json::json;

use crate::console::Console;
use crate::fitting::Fitting;
use crate::options::{Destination, Global};

#[derive(Args)]
pub struct Regress {
    /// The table to learn from. Rows without the target are left out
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
        let (request, inputs) = (self.fitting.request(data, global)?, [self.fitting.inputs(data), vec![new]].concat());
        let output = Output::new(&self.to.out, &["csv", "tsv", "xlsx", "npy", "npz"], &inputs, self.to.force)?;
        let (regressor, new) = match &self.fitting.model {
            Some(run) => {
                let regressor = Regressor::load(run)?;
                regressor.check_request(&request.overrides, self.target.as_deref())?;
                let new = NewRows::read(new, &request.reading, &regressor.design)?;
                output.require_room(new.table.rows())?;
                (regressor, new)
            }
            None => {
                let (folder, read) = (self.fitting.folder(self.to.force)?, data::read(data, &request.reading, None)?);
                console.note(&report::describe(&read));
                let table = read.into_table()?;
                let plan =
                    task::RegressionPlan::new(&table, &request.reading, self.target.as_deref().unwrap_or_default())?;
                // A fault in the new rows shows before the wait. The kinds were for columns that they may lack.
                let new = NewRows::read(new, &Reading { kinds: Vec::new(), ..request.reading.clone() }, &plan.design)?;
                output.require_room(new.table.rows())?;
                let regressor = plan.fit(&request.overrides, request.deadline(began), console)?;
                folder.map_or(Ok(()), |folder| regressor.save(&folder))?;
                (regressor, new)
            }
        };
        new.table.notes.iter().for_each(|note| console.caution(&format!("among the rows to predict, {note}")));
        let predictions = task::predict(&regressor, &new, request.overrides.seed(), console)?;

        let names = Vec::from_iter(Prediction::columns(new.has_target).iter().map(|&name| name.to_owned()));
        output.write_results(&names, predictions.iter().map(|it| entries(it)[..names.len()].to_vec()))?;
        let accuracy = task::accuracy(&predictions);
        if let Some(it) = &accuracy {
            let rows =
                if inputs.first() == inputs.last() && self.fitting.model.is_none() { "training rows" } else { "rows" };
            console.note(&format!(
                "on {} {rows} with a target: error {}, mean log density {:.3}, 90% intervals held {:.0}%",
                it.rows,
                Entry::estimate(it.rmse),
                it.log_density,
                100.0 * it.coverage
            ));
        }
        console.result(
            json!({"rows": predictions.len(), "steps": regressor.config.optimiser.steps, "accuracy": accuracy}),
            "",
        );
        Ok(())
    }
}

/// Rounded by the spread, since far from zero an estimate's leading digits say nothing of that.
fn entries(prediction: &Prediction) -> [Entry; 5] {
    let unit = 10f64.powi(4 - prediction.sd.log10().floor() as i32);
    let tidy =
        |value: f64| Entry::Number(if (1.0..1e300).contains(&unit) { (value * unit).round() / unit } else { value });
    let [mean, sd, low, high, log_density] = prediction.figures();
    [tidy(mean), tidy(sd), tidy(low), tidy(high), Entry::estimate(log_density)]
}
