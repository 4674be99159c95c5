//! Trains models of images, and estimates their log evidence on a test set.

use std::path::PathBuf;

use evia::data::{self, Array, Data, Output, Reading};
use evia::report::write_grid;
use evia::run::Fitted;
use evia::stats::moments;
use evia::{Result, task};
use serde::{Deserialize, Serialize};

use super::context::{Context, table_row};

/// An experiment's training and test images, after preprocessing.
pub struct Dataset {
    pub training: PathBuf,
    pub test: Data,
}

/// One model's results.
#[derive(Deserialize, Serialize)]
pub struct Trial {
    pub name: String,
    steps: usize,
    seconds: f64,
    /// The validation loss against the step.
    curve: Vec<(f64, f64)>,
    /// The negative log evidence of each test image.
    pub losses: Vec<f64>,
    /// How far the upper estimate lies above the evidence, on average.
    gap: f64,
}

impl Dataset {
    /// Caches the training and test arrays that `prepare` makes, unless they are cached already.
    pub fn new(ctx: &Context, prepare: impl FnOnce() -> Result<[Array; 2]>) -> Result<Self> {
        let [training, test] = ["parts/training.npy", "parts/test.npy"].map(|name| ctx.path(name));
        if !test.exists() {
            for (path, array) in [&training, &test].into_iter().zip(prepare()?) {
                Output::new(path, &["npy"])?.write_array(&array)?;
            }
        }
        Ok(Self { training, test: data::read(&test, &Reading::default(), None)? })
    }

    /// Trains a model in `runs/NAME`, and estimates the evidence of up to `limit` evenly spaced test images.
    pub fn trial(&self, ctx: &mut Context, name: &str, settings: &str, limit: usize) -> Result<Option<Trial>> {
        ctx.part(name, |ctx| {
            let (trained, seconds) = ctx.train(name, &self.training, ctx.overrides(settings)?)?;
            let rows: Vec<usize> = (0..self.test.count()).step_by(self.test.count().div_ceil(limit)).collect();
            let evidences = task::evidences(&trained.fitted, &self.test, &rows, ctx.seed, ctx.watcher)?;
            let records = trained.history.records.iter();
            let curve = records.filter_map(|it| Some((it.step as f64, f64::from(*it.figures.get("validation_loss")?))));
            Ok(Trial {
                name: name.into(),
                steps: trained.fitted.step,
                seconds,
                curve: curve.collect(),
                losses: evidences.iter().map(|it| -it.log_evidence).collect(),
                gap: moments(evidences.iter().map(|it| it.upper - it.log_evidence))[0],
            })
        })
    }

    /// Runs a trial for each name and its settings, which override the `shared` ones.
    pub fn trials(
        &self,
        ctx: &mut Context,
        shared: &str,
        each: &[(impl AsRef<str>, impl AsRef<str>)],
        limit: usize,
    ) -> Result<Vec<Trial>> {
        let trial = |(name, own): &(_, _)| {
            self.trial(ctx, AsRef::as_ref(name), &format!("{shared} {}", AsRef::<str>::as_ref(own)), limit).transpose()
        };
        each.iter().filter_map(trial).collect()
    }

    /// Writes figures of a finished trial: samples from its prior, and interpolations between pairs of test images.
    pub fn pictures(&self, ctx: &mut Context, trial: &Trial) -> Result<()> {
        let fitted = Fitted::load(&ctx.path(&format!("runs/{}", trial.name)))?;
        let (Data::Images(images), Some(pixels)) = (&self.test, fitted.pixels().ok()) else { return Ok(()) };
        let pairs: Vec<_> = (0..self.test.count().min(12) / 2).map(|pair| [2 * pair, 2 * pair + 1]).collect();
        let lines = task::interpolate_images(&fitted, &images.array, &pairs, 12)?;
        for (kind, array) in [("samples", task::sample_images(&fitted, 72, ctx.seed)?), ("interpolations", lines)] {
            let path = ctx.figure(&format!("{}-{kind}.png", trial.name), &format!("{kind} of {}", trial.name));
            write_grid(&path, &array, pixels, Some(12))?;
        }
        Ok(())
    }
}

/// Writes a table of test results, with paired differences from the first trial.
pub fn tabulate(ctx: &mut Context, name: &str, caption: &str, trials: &[&Trial]) -> Result<()> {
    let line = |trial: &&Trial| {
        let root_count = (trial.losses.len() as f64).sqrt();
        let [mean, sd] = moments(trial.losses.iter().copied());
        let [difference, paired_sd] =
            moments(trial.losses.iter().zip(&trials[0].losses).map(|(own, first)| own - first));
        let numbers = [mean, sd / root_count, difference, paired_sd / root_count, sd, trial.gap];
        table_row(&[&trial.name, &trial.steps.to_string(), &format!("{:.0}", trial.seconds)], numbers, 2)
    };
    let columns = "model, steps, seconds, test nll, stderr, less the first, paired stderr, sd over images, upper gap";
    if trials.is_empty() { Ok(()) } else { ctx.table(name, caption, columns, trials.iter().map(line).collect()) }
}

/// Plots the validation curves, without their first tenth, which would flatten the rest.
pub fn convergence(ctx: &mut Context, trials: &[Trial]) -> Result<()> {
    let series = |Trial { name, curve, steps, .. }: &Trial| {
        (name.clone(), curve.iter().copied().filter(|(step, _)| 10.0 * step >= *steps as f64).collect())
    };
    let axes = ["step", "validation loss (IWAE, K = 8)"];
    ctx.chart("convergence", "Convergence", axes, trials.iter().map(series).collect())
}

/// The four bounds of the bounds paper's section K.3, with five draws each.
pub const BOUNDS: [(&str, &str); 4] = [
    ("vae", "method=vae bound_draws=5"),
    ("iwae", "method=iwae bound_draws=5"),
    ("renyi", "method=renyi bound_draws=5"),
    ("glbo", "method=glbo bound_draws=5"),
];
