//! The one training loop: batches, validation, and the state to checkpoint.

mod batches;
mod history;
mod validate;

pub use batches::{Rows, Split};
pub use history::{History, Record};
use serde::{Deserialize, Serialize};
pub use validate::Fit;

use self::batches::Batches;
use self::validate::Guard;
use crate::Result;
use crate::config::{Config, Layout};
use crate::method::{Method, Optimisers, Step, method};
use crate::model::Model;
use crate::random::Key;
use crate::tensor::Visitor;

/// The most validations in a run.
const VALIDATIONS: usize = 30;
/// The fewest steps between two of them.
const LEAST_GAP: usize = 50;

/// The part of a trainer's state that is not arrays.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Progress {
    /// The steps taken.
    pub step: usize,
    /// The figures so far.
    pub history: History,
    guard: Guard,
}

/// A model in training. All that it does is a function of its settings, its data and its saved state.
pub struct Trainer<'a> {
    /// The settings.
    pub config: Config,
    /// The model so far.
    pub model: Model,
    /// How far it has come.
    pub progress: Progress,
    data: &'a dyn Rows,
    split: Split,
    batches: Batches,
    method: Box<dyn Method>,
    optimisers: Optimisers,
    key: Key,
}

impl<'a> Trainer<'a> {
    /// A trainer at step 0.
    pub fn new(config: Config, layout: &Layout, data: &'a dyn Rows) -> Result<Self> {
        let key = Key::new(config.seed);
        let model = Model::new(&config, layout, key.with("weights"))?;
        let split = Split::new(data.count(), &config);
        let guard = Guard::new(Fit::of(&model, data, split.probe(), key));
        Ok(Self {
            batches: Batches::new(split.training.clone(), config.batch_size, key.with("batches")),
            method: method(&config, data.count()),
            optimisers: Optimisers::new(&model, &config),
            progress: Progress { step: 0, history: History::default(), guard },
            config,
            model,
            data,
            split,
            key,
        })
    }

    /// The longest schedule that fits in `seconds`, given the seconds for a step and for a validation.
    pub fn steps_within(seconds: f64, step: f64, validation: f64) -> usize {
        let long = (seconds - VALIDATIONS as f64 * validation) / step;
        let short = (seconds - validation) / (step + validation / LEAST_GAP as f64);
        long.max(short) as usize
    }

    /// Which rows train and which are held out.
    pub fn split(&self) -> &Split {
        &self.split
    }

    /// Whether the schedule has ended.
    pub fn is_done(&self) -> bool {
        self.progress.step >= self.config.steps
    }

    /// Takes one step, and validates if that is due. Returns whether a checkpoint is due and the model fit for one.
    pub fn advance(&mut self) -> Result<bool> {
        self.learn()?;
        let step = self.progress.step;
        if self.is_done() || step.is_multiple_of(self.config.steps.div_ceil(VALIDATIONS).max(LEAST_GAP)) {
            self.validate();
        }
        let checkpoint = step.is_multiple_of(self.config.checkpoint_every) && !self.is_done();
        if !checkpoint && !step.is_multiple_of(Guard::EVERY) {
            return Ok(false);
        }
        let fit = self.probe();
        Ok(self.progress.guard.watch(fit, step)? && checkpoint)
    }

    /// The fit on a few training rows.
    pub fn probe(&self) -> Fit {
        Fit::of(&self.model, self.data, self.split.probe(), self.key)
    }

    /// Fails if the model has blown up, so that it is not saved. It changes nothing.
    pub fn check(&self) -> Result<()> {
        self.progress.guard.check(self.probe(), self.progress.step)
    }

    /// Walks every array that a checkpoint needs.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.model.visit(visitor);
        self.optimisers.visit(visitor);
        self.method.visit(visitor);
    }

    /// Takes one step without validating.
    pub fn learn(&mut self) -> Result<()> {
        let index = self.progress.step;
        let rows = self.batches.at(index);
        let (observed, key) = (self.data.batch(&rows), self.key.with("step").at(index));
        let step = Step { config: &self.config, index, rows: &rows, observed: &observed, key };
        self.progress.history.add(self.method.step(&mut self.model, &mut self.optimisers, &step)?);
        self.progress.step += 1;
        Ok(())
    }

    /// Measures the model, and closes a line of the history.
    pub fn validate(&mut self) {
        self.progress.history.add(vec![("training_loss", self.probe().loss)]);
        if !self.split.validation.is_empty() {
            let fit = Fit::of(&self.model, self.data, self.split.validation_sample(), self.key);
            self.progress.history.add(vec![("validation_loss", fit.loss), ("validation_mse", fit.squared_error)]);
        }
        self.progress.history.close(self.progress.step);
    }
}
