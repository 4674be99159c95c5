//! One model of images, trained and then tested on images that it never saw.

use std::path::PathBuf;

use evia::data::{self, Array, Data, Output, Reading};
use evia::report::write_grid;
use evia::run::Fitted;
use evia::stats::moments;
use evia::{Result, task};
use serde::{Deserialize, Serialize};

use super::Lab;
use super::chart::Series;

/// The files of an experiment's training and test images, as the models see them.
pub struct Corpus {
    pub training: PathBuf,
    pub test: Data,
}

/// What one model achieved.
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

impl Corpus {
    /// Keeps the arrays that `prepare` makes, for training and for testing, unless they are there already.
    pub fn new(lab: &Lab, prepare: impl FnOnce() -> Result<[Array; 2]>) -> Result<Self> {
        let [training, test] = ["parts/training.npy", "parts/test.npy"].map(|name| lab.path(name));
        if !test.exists() {
            for (path, array) in [&training, &test].into_iter().zip(prepare()?) {
                Output::new(path, &["npy"], &[], false)?.write_array(&array)?;
            }
        }
        Ok(Self { training, test: data::read(&test, &Reading::default(), None)? })
    }

    /// Trains a model in `runs/NAME`, and estimates the evidence of up to `most` evenly spaced test images.
    pub fn trial(&self, lab: &mut Lab, name: &str, settings: &str, most: usize) -> Result<Option<Trial>> {
        lab.part(name, |lab| {
            let (trained, seconds) = lab.train(name, &self.training, lab.overrides(settings)?)?;
            let rows: Vec<usize> = (0..self.test.count()).step_by(self.test.count().div_ceil(most)).collect();
            let evidences = task::evidences(&trained.fitted, &self.test, &rows, lab.seed, lab.watcher)?;
            let curve = trained
                .history
                .records
                .iter()
                .filter_map(|it| Some((it.step as f64, f64::from(*it.figures.get("validation_loss")?))));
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

    /// Each of some named settings in turn, after those that they share.
    pub fn trials(
        &self,
        lab: &mut Lab,
        shared: &str,
        each: &[(impl AsRef<str>, impl AsRef<str>)],
        most: usize,
    ) -> Result<Vec<Trial>> {
        let trial = |(name, own): &(_, _)| {
            self.trial(lab, AsRef::as_ref(name), &format!("{shared} {}", AsRef::<str>::as_ref(own)), most).transpose()
        };
        each.iter().filter_map(trial).collect()
    }

    /// Draws from a finished trial's prior, and lines between pairs of test images.
    pub fn pictures(&self, lab: &mut Lab, trial: &Trial) -> Result<()> {
        let fitted = Fitted::load(&lab.path(&format!("runs/{}", trial.name)))?;
        let (Data::Images(images), Some(pixels)) = (&self.test, fitted.pixels().ok()) else { return Ok(()) };
        let pairs: Vec<_> = (0..self.test.count().min(12) / 2).map(|pair| [2 * pair, 2 * pair + 1]).collect();
        let lines = task::interpolate_images(&fitted, &images.array, &pairs, 12)?;
        for (kind, array) in [("samples", task::sample_images(&fitted, 72, lab.seed)?), ("interpolations", lines)] {
            let path = lab.figure(&format!("{}-{kind}.png", trial.name), &format!("{kind} of {}", trial.name));
            write_grid(&path, &array, pixels, Some(12))?;
        }
        Ok(())
    }
}

/// A table of test figures, with differences from the first trial on the same images.
pub fn tabulate(lab: &mut Lab, name: &str, caption: &str, trials: &[&Trial]) -> Result<()> {
    let line = |trial: &&Trial| {
        let ([mean, spread], root) = (moments(trial.losses.iter().copied()), (trial.losses.len() as f64).sqrt());
        let [lead, paired] = moments(trial.losses.iter().zip(&trials[0].losses).map(|(own, first)| own - first));
        let figures = [mean, spread / root, lead, paired / root, spread, trial.gap].map(|it| format!("{it:.2}"));
        [trial.name.clone(), trial.steps.to_string(), format!("{:.0}", trial.seconds)]
            .into_iter()
            .chain(figures)
            .collect()
    };
    let columns = "model, steps, seconds, test nll, stderr, less the first, paired stderr, sd over images, upper gap";
    if trials.is_empty() { Ok(()) } else { lab.table(name, caption, columns, trials.iter().map(line).collect()) }
}

/// The validation curves, without their first tenth, which would flatten the rest.
pub fn convergence(lab: &mut Lab, name: &str, trials: &[Trial]) -> Result<()> {
    let series = |trial: &Trial| -> Series {
        (
            trial.name.clone(),
            trial.curve.iter().copied().filter(|(step, _)| 10.0 * step >= trial.steps as f64).collect(),
        )
    };
    lab.chart(name, "Convergence", ["step", "validation loss (IWAE, K = 8)"], trials.iter().map(series).collect())
}

/// The four bounds of section K.3, with five draws each.
pub const BOUNDS: [(&str, &str); 4] = [
    ("vae", "method=vae bound_draws=5"),
    ("iwae", "method=iwae bound_draws=5"),
    ("renyi", "method=renyi bound_draws=5"),
    ("glbo", "method=glbo bound_draws=5"),
];
