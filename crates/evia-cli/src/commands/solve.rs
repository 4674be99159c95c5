use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use evia::Result;
use evia::data::{Entry, RESULT_FORMATS};
use evia::inverse::{Learned, ProblemReader};
use evia::task::{Problem, Solution, Watcher};
use serde_json::json;

use crate::console::Console;
use crate::options::{Destination, Global, Training};
use crate::reading::ReadingFlags;

#[derive(Args)]
#[command(mut_arg("method", |flag| flag.hide(true)), mut_arg("preset", |flag| flag.hide(true)))]
pub struct Solve {
    /// The observations, as [N, D]. A missing value is one that was not measured
    #[arg(value_name = "OBS")]
    observations: PathBuf,
    /// The forward operator from d unknowns to D observed values: a [D, d] matrix, or a network in an .onnx file
    #[arg(long, value_name = "A")]
    operator: PathBuf,
    /// The standard deviation of the noise: one for all values, or one for each
    #[arg(long, value_name = "SD,...", value_delimiter = ',', required = true, allow_negative_numbers = true)]
    noise: Vec<f64>,
    /// The prior: `normal`, `binary`, `binary:PROBABILITY`, a Gaussian mixture in a .toml file, or a file of examples
    #[arg(long, value_name = "P", default_value = "normal")]
    prior: PathBuf,
    /// The number of posterior samples for each observation, written as [N, K, d] or as a table
    #[arg(long, value_name = "K", default_value = "1000")]
    draws: NonZeroU32,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    training: Training,
}

impl Solve {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let deadline = evia::task::deadline(self.training.minutes, Instant::now());
        let (overrides, count) = (self.training.overrides(global)?, self.draws.get() as usize);
        let inputs: [&Path; 3] = [&self.observations, &self.operator, &self.prior];
        let output = global
            .outputs(self.to.force)
            .reading(inputs)
            .claim(&self.to.out, &[&["npy", "npz"], RESULT_FORMATS].concat())?;
        let mut reader = ProblemReader::new(self.reading.reading());
        let operator = &*reader.operator(&self.operator)?;
        let observations = reader.observations(&self.observations, operator)?;
        let prior = &reader.prior(&self.prior, operator)?;
        let noise = &reader.noise(&self.noise, &[])?;
        reader.notes.iter().for_each(|note| console.warn(note));
        let [cells, latents] = operator.shape();
        let rows = observations.len() / cells;
        output.require_capacity(rows * count)?;
        let name = self.prior.display();
        console.note(&format!("observations: {rows}; values in each: {cells}; latents: {latents}; prior: {name}"));

        let problem = Problem { operator, noise, prior };
        let solution = problem.solve(&observations, count, &overrides, deadline, console)?;
        let Solution { draws, learned, is_exact, unexplained, doubtful } = &solution;
        if output.format().starts_with("np") {
            output.write_array(draws)?;
        } else {
            let names = ["row".into(), "draw".into()].into_iter().chain((1..=latents).map(|at| format!("z{at}")));
            let line = |at: usize| {
                let own = (at * latents..(at + 1) * latents).map(|at| draws.values.get(at));
                [at / count + 1, at % count + 1].into_iter().map(|it| it as f64).chain(own).map(Entry::Number).collect()
            };
            output.write_results(&names.collect::<Vec<_>>(), (0..rows * count).map(line))?;
        }

        if let Some(Learned { components, steps, gain, edges }) = learned {
            let critic = format!("a critic that gained {gain:.3} nats on held-out examples in {steps} steps");
            let rest = if *gain < 0.01 { "which needed no refining".into() } else { format!("refined by {critic}") };
            console.note(&format!("the prior is a mixture of {components} Gaussians, {rest}"));
            if *edges > 0 {
                console.note(&format!("it is cut off where the examples stop sharply (edges: {edges})"));
            }
        }
        console.note(&format!("wrote {count} draws for each observation to {}", self.to.out.display()));
        solution.warnings().for_each(|warning| console.warn(&warning));
        let facts = json!({
            "shape": draws.shape, "exact": is_exact, "prior": learned, "unexplained": unexplained, "doubtful": doubtful,
        });
        console.result(facts, "");
        Ok(())
    }
}
