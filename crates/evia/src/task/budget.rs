//! Turns a time into a number of steps, once, so that the run itself never depends on a clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use evia_latent::{Trainer, WeightLimit};

use super::{Plan, Purpose};
use crate::table::{Residual, impute};
use crate::{Error, Fitted, Prepared, Result, distributed, score};

/// The fraction of the time that is planned. The rest absorbs checkpoints and changes in the machine's speed.
const PLANNED: f64 = 0.92;

/// The rows on which the residual's fit is timed, and the least that it is then given.
const TRIAL_ROWS: usize = 300;
/// The fraction of the time that the residual may take.
const FOR_RESIDUAL: f64 = 0.5;

/// The settings that a time stands for.
pub(super) struct Budget {
    pub steps: usize,
    pub residual_rows: usize,
}

/// The work that ends by `deadline`, from timing some of each phase on a model that is then thrown away.
///
/// It leaves room for the `purpose`, and for calibrating a model that `is_kept`.
pub(super) fn until(
    deadline: Instant,
    Plan { schema, profile, config, split }: &Plan,
    data: &Prepared,
    purpose: Purpose,
    is_kept: bool,
) -> Result<Budget> {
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
    let mut fitted = Fitted::of(&trainer, schema, trainer.models());
    let (mut residual_rows, mut fitting) = (config.residual.residual_rows, 0.0);
    if let Prepared::Table(rows) = data
        && purpose.needs_residual(is_kept)
        && Residual::suits(config, split.rows)
    {
        let (start, all) = (Instant::now(), residual_rows.min(split.rows));
        fitted.config.residual.residual_rows = TRIAL_ROWS;
        fitted.residual = Some(Arc::new(Residual::fit(fitted.ensemble()?, rows, split, &mut ())));
        let per_row = start.elapsed().as_secs_f64() / TRIAL_ROWS.min(all) as f64;
        let affordable =
            distributed::broadcast(((FOR_RESIDUAL * left().as_secs_f64() / per_row) as usize).max(TRIAL_ROWS));
        residual_rows = if affordable < all { affordable } else { residual_rows };
        fitting = (per_row * all as f64).min(FOR_RESIDUAL * left().as_secs_f64());
    }
    let fitted = &fitted;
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
    let seconds =
        PLANNED * left().as_secs_f64() - 4.0 * validation - fitting - filling - scoring.min(0.6 * left().as_secs_f64());
    let steps = distributed::broadcast(Trainer::steps_within(seconds, per_step, validation));
    if steps == 0 {
        return Err(Error::Setting(format!(
            "a step takes {per_step:.2} s here, and the time leaves room for none. Allow more ⟨minutes⟩"
        )));
    }
    Ok(Budget { steps, residual_rows })
}
