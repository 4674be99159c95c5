//! Turns a time into a number of steps, once, so that the run itself never depends on a clock.

use std::time::{Duration, Instant};

use evia_latent::{Trainer, WeightLimit};

use super::{Plan, Purpose};
use crate::table::impute;
use crate::{Error, Fitted, Prepared, Result, distributed, score};

/// The fraction of the time that is planned. The rest absorbs checkpoints and changes in the machine's speed.
const PLANNED: f64 = 0.92;

/// The steps that end by `deadline`, from timing some of each phase on a model that is then thrown away.
///
/// They leave room for the `purpose`, and for calibrating a model that `is_kept`.
pub(super) fn steps_until(
    deadline: Instant,
    Plan { schema, profile, config, split }: &Plan,
    data: &Prepared,
    purpose: Purpose,
    is_kept: bool,
) -> Result<usize> {
    let left = || deadline.saturating_duration_since(Instant::now());
    let trial = left().mul_f64(0.025).min(Duration::from_secs(5));
    // The weights hardly move, so the trial cannot diverge.
    let slow = config.with(|it| (it.optimiser.learning_rate, it.optimiser.steps) = (1e-9, 1_000_000_000));
    let mut trainer = Trainer::new(slow, &profile.layout, &**data, split.clone(), WeightLimit::ANY)?;
    let mut per_step = 0.0;
    for (warmup, fraction) in [(1.0, config.method.warmup), (0.0, 1.0 - config.method.warmup)] {
        trainer.config.method.warmup = warmup;
        trainer.learn(1)?;
        let (start, first) = (Instant::now(), trainer.progress.step);
        while trainer.progress.step == first || distributed::broadcast(start.elapsed() < trial.mul_f64(fraction)) {
            trainer.learn(config.split.refits.min(5))?;
        }
        per_step += fraction * start.elapsed().as_secs_f64() / (trainer.progress.step - first) as f64;
    }
    let start = Instant::now();
    trainer.validate();
    let validation = start.elapsed().as_secs_f64();
    let fitted = &Fitted::of(&trainer, schema, trainer.models());
    let scored = if purpose == Purpose::Score { 1.5 * data.count() as f64 } else { 0.0 };
    let held_out: usize = split.weights.iter().filter(|&&weight| weight == 0).count().min(data.count());
    let calibrated = score::calibration_rows(config, &**data, (left().as_secs_f64() / per_step) as usize).min(held_out);
    let calibrates = is_kept && score::require_evidence(config, &**data).is_ok();
    let rows = scored + if calibrates { calibrated as f64 } else { 0.0 };
    let ensemble = fitted.ensemble().ok().filter(|_| rows > 0.0);
    let scoring = ensemble.map_or(0.0, |ensemble| rows * score::seconds_per_row(ensemble, &**data));
    let filling = match (data, purpose) {
        (Prepared::Table(rows), Purpose::Fill(draws)) => impute::seconds(fitted, rows.table, draws)?,
        _ => 0.0,
    };
    // The report and the self-check cost about as much as a few validations, and a small fraction of the steps.
    let seconds = PLANNED * left().as_secs_f64() - 4.0 * validation - filling - scoring.min(0.6 * left().as_secs_f64());
    let steps = distributed::broadcast(Trainer::steps_within(seconds, per_step, validation));
    if steps == 0 {
        return Err(Error::Setting(format!(
            "a step takes {per_step:.2} s here, and the time leaves room for none. Allow more ⟨minutes⟩"
        )));
    }
    Ok(steps)
}
