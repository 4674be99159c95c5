//! The one training loop: batches, validation, stopping, and the state to checkpoint.

mod batches;
mod config;
mod history;
mod member;
mod noise;
mod prior;
mod validate;

pub(crate) use batches::Batches;
pub use batches::Rows;
pub use config::{Config, ResidualKind, ResidualSettings, SplitSettings};
use evia_stats::Split;
pub use history::{History, Record};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
pub use validate::Fit;

use self::member::Member;
use self::validate::Guard;
use crate::density::LikelihoodName;
use crate::inpainter::Inpainter;
use crate::method::{Metrics, Step};
use crate::{Autoencoder, Layout, Result, Visitor, WeightLimit, distributed, visit_numbered};

/// The steps that each of several ensemble members takes in one go, while its weights are in cache.
const BURST: usize = 10;

/// The steps after which a run validates. They thin out as learning slows.
fn validations() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(20), |step| Some(step + (step / 8).max(20)))
}

/// At most `count` leading rows.
fn first(rows: &[usize], count: usize) -> &[usize] {
    &rows[..rows.len().min(count)]
}

/// The part of a trainer's state that is not arrays.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Progress {
    /// The steps taken.
    pub step: usize,
    /// The metrics so far.
    pub history: History,
    /// The least validation loss so far, in a run that has patience.
    best: Option<f32>,
    /// The validations since the best one.
    stale: usize,
    /// Whether the warm-up ended early, for want of progress.
    warmed: bool,
    guard: Guard,
}

/// A run's models in training, all at the same step. All that it does is a function of its settings, its data and
/// its saved state.
pub struct Trainer<'a> {
    /// The settings.
    pub config: Config,
    /// Which rows each member trains on.
    pub split: Split,
    /// How far training has come.
    pub progress: Progress,
    members: Vec<Member<'a>>,
}

impl<'a> Trainer<'a> {
    /// A trainer at step 0, with a member for each of those in the `split`.
    pub fn new(config: Config, layout: &Layout, data: &'a dyn Rows, split: Split, limit: WeightLimit) -> Result<Self> {
        let member = |(number, fold)| Member::new(number, fold, &config, layout, data, limit);
        let members = split.folds().into_iter().enumerate().map(member).collect::<Result<_>>()?;
        let mut trainer = Self { members, config, split, progress: Progress::default() };
        trainer.progress.guard = Guard::new(trainer.probe());
        Ok(trainer)
    }

    /// The longest schedule that fits in `seconds`, given the seconds for a step and for a validation.
    pub fn steps_within(seconds: f64, step: f64, validation: f64) -> usize {
        let steps = |validations: usize| ((seconds - validations as f64 * validation) / step).min(1e9) as usize;
        let last = validations().enumerate().position(|(earlier, due)| due >= steps(earlier + 1));
        steps(last.unwrap_or(0) + 1)
    }

    /// A trainer whose split is drawn at random, as the settings say.
    pub fn with_random_split(config: Config, layout: &Layout, data: &'a dyn Rows) -> Result<Self> {
        let split = config.split.random(data.count(), config.seed);
        Self::new(config, layout, data, split, WeightLimit::ANY)
    }

    /// The models so far. The run of an inpainter has none.
    pub fn models(&self) -> Vec<Autoencoder> {
        self.members.iter().filter_map(Member::model).collect()
    }

    /// The models for use and not for further training, with the prior and the noise refitted if the settings say so.
    pub fn finished_models(&self) -> Vec<Autoencoder> {
        // No more rows than training has seen, so that a short run stays short.
        let max_rows = (self.progress.step * self.config.optimiser.batch_size).max(1);
        self.members.iter().filter_map(|member| member.finished_model(&self.config, max_rows)).collect()
    }

    /// The inpainter so far, if the run has one.
    pub fn inpainter(&self) -> Option<Inpainter> {
        self.members[0].inpainter()
    }

    /// Whether the schedule has ended, or patience has run out.
    ///
    /// The weights do not go back to where they validated best. An ensemble averages some overfitting away, so it is
    /// best a little after each member alone is.
    pub fn is_done(&self) -> bool {
        self.progress.step >= self.config.optimiser.steps || self.progress.stale >= self.config.patience.max(1)
    }

    /// Whether the next step trains the plain autoencoder, ahead of the method proper.
    fn is_warming(&self) -> bool {
        let Self { config, progress, .. } = self;
        config.method.name.recipe().warms_up && progress.step < config.warmup_steps() && !progress.warmed
    }

    /// The most steps that [`Self::advance`] takes.
    pub fn steps_per_advance(&self) -> usize {
        if self.members.len() > 1 { BURST } else { 1 }
    }

    /// Shows what each member's next step will be given, without taking it.
    pub fn preview(&mut self, mut see: impl FnMut(usize, &Step)) {
        let (config, index, warming) = (&self.config, self.progress.step, self.is_warming());
        for (number, member) in self.members.iter_mut().enumerate() {
            let (rows, observed, key) = member.batch(config, index);
            see(number, &Step { config: config.for_step(), index, warming, rows: &rows, observed: &observed, key });
        }
    }

    /// Takes a few steps, and validates if that is due. Returns whether a checkpoint is due and the models are sound.
    pub fn advance(&mut self) -> Result<bool> {
        let (start, config) = (self.progress.step, &self.config);
        let validation = validations().find(|&due| due > start).unwrap_or(usize::MAX).min(config.optimiser.steps);
        let [checkpoint, watch, pause] = [config.checkpoint_every, Guard::EVERY, self.steps_per_advance()]
            .map(|every| (start + 1).next_multiple_of(every));
        let phase = if self.is_warming() { config.warmup_steps() } else { usize::MAX };
        let step = validation.min(checkpoint).min(watch).min(pause).min(phase);
        self.learn(step - start)?;
        if step == validation {
            self.validate();
        }
        let checkpoint = step == checkpoint && !self.is_done();
        if !checkpoint && step != watch {
            return Ok(false);
        }
        let fit = self.probe();
        Ok(self.progress.guard.watch(fit, step)? && checkpoint)
    }

    /// The fit on a few training rows.
    pub fn probe(&self) -> Fit {
        let fit = |member: &Member| member.fit(&self.config, first(&member.fold.training, 64));
        Fit::mean(self.members.par_iter().map(fit).collect())
    }

    /// Fails if the models have diverged, so that they are not saved. It changes nothing.
    pub fn check(&self) -> Result<()> {
        self.progress.guard.check(self.probe(), self.progress.step)
    }

    /// Visits every array that a checkpoint needs.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        visit_numbered(&mut self.members, Member::visit, visitor);
    }

    /// Takes some steps of the present phase without validating.
    pub fn learn(&mut self, steps: usize) -> Result<()> {
        let (config, start, warming) = (&self.config, self.progress.step, self.is_warming());
        let burst = |member: &mut Member| (start..start + steps).map(|at| member.learn(config, at, warming)).collect();
        // All ranks must run their collective operations in the same order.
        let bursts: Vec<Result<Vec<Metrics>>> = match distributed::size() {
            1 => self.members.par_iter_mut().map(burst).collect(),
            _ => self.members.iter_mut().map(burst).collect(),
        };
        let mut bursts = bursts.into_iter().collect::<Result<Vec<_>>>()?;
        // Summed step by step, the history does not depend on where a burst ended.
        for step in 0..steps {
            bursts.iter_mut().for_each(|burst| self.progress.history.add(std::mem::take(&mut burst[step])));
        }
        self.progress.step += steps;
        Ok(())
    }

    /// Measures the models, and closes a line of the history.
    pub fn validate(&mut self) {
        self.progress.history.add(vec![("training_loss", self.probe().loss)]);
        let tested = self.members.par_iter().filter(|member| !member.fold.validation.is_empty());
        let fit = |member: &Member| member.fit(&self.config, first(&member.fold.validation, 512));
        let fits: Vec<Fit> = tested.map(fit).collect();
        if !fits.is_empty() {
            let fit = Fit::mean(fits);
            self.progress.history.add(vec![("validation_loss", fit.loss)]);
            let has_images = self.config.model.likelihood.name != LikelihoodName::Columns;
            if has_images {
                self.progress.history.add(vec![("validation_mse", fit.squared_error)]);
            }
            if self.config.patience > 0 {
                // As the noise narrows, one anomalous image would outweigh all that the others gain.
                let (progress, loss) = (&mut self.progress, if has_images { fit.trimmed } else { fit.loss });
                let is_best = progress.best.is_none_or(|best| loss < best);
                progress.best = if is_best && loss.is_finite() { Some(loss) } else { progress.best };
                progress.stale = if is_best { 0 } else { progress.stale + 1 };
                progress.warmed |= !is_best;
            }
        }
        self.progress.history.close(self.progress.step);
    }
}
