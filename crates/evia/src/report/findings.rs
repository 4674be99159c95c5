//! The report's diagnostics: what a run's metrics mean, in plain words, and what to change.

use evia_data::table::list_first_few;
use evia_latent::Config;
use evia_latent::posterior::HealthSummary;
use evia_latent::train::History;
use serde::Serialize;

use super::figures::percent;
use crate::regression::{Accuracy, Prediction, accuracy};
use crate::run::{ColumnCheck, Summary};
use crate::{Fitted, Watcher};

/// The outcome of one diagnostic.
#[derive(Serialize)]
pub(crate) struct Finding {
    seen: String,
    /// What to do, unless all is well.
    pub remedy: Option<String>,
}

impl Finding {
    /// Tells the `watcher`, unless all is well.
    pub fn warn(&self, watcher: &mut dyn Watcher) {
        self.remedy.iter().for_each(|remedy| watcher.warn_of_fit(&format!("{} {remedy}", self.seen)));
    }
}

/// Warns of all that the report would find amiss and that bears on a job, which may be one that `runs_chains`.
pub(crate) fn warn_of_faults(
    fitted: &Fitted,
    history: &History,
    summary: &Summary,
    runs_chains: bool,
    watcher: &mut dyn Watcher,
) {
    let health = summary.health.iter().filter(|_| runs_chains);
    let sampler = health.flat_map(|health| sampler_findings(&fitted.config, health, summary.moves));
    let training = overfitting(&fitted.config, history).into_iter().chain(self_check(&summary.self_check));
    training.chain(sampler).for_each(|finding| finding.warn(watcher));
}

/// Warns of chains that were stuck or that disagree, among those that made a result.
pub(crate) fn warn_of_chains(config: &Config, health: HealthSummary, watcher: &mut dyn Watcher) {
    // Short chains have had no time to agree.
    let is_long = config.posterior.kept_steps >= HealthSummary::MIN_STEPS_FOR_R_HAT;
    let health = HealthSummary { divergences: 0, r_hat: health.r_hat.filter(|_| is_long), ..health };
    let target = config.posterior.sampler.build(1).target_acceptance();
    let are_moving = target.is_none_or(|target| !is_stuck(health.acceptance, target));
    sampler_findings(config, &health, 0).iter().skip(are_moving.into()).for_each(|finding| finding.warn(watcher));
}

/// The fault of a regression whose intervals hold far too few of the targets that are known.
pub(crate) fn narrow_predictions(predictions: &[Prediction]) -> Option<Finding> {
    let Accuracy { rows, coverage, .. } = accuracy(predictions).filter(|it| is_narrow(it.coverage, it.rows))?;
    let seen = format!("The 90% intervals hold only {} of the {rows} known targets.", percent(coverage));
    Some(fail(
        seen,
        "The predictions are too sure. Check that these rows are like those of training, or train on more.",
    ))
}

/// Whether an acceptance rate is so far below the sampler's `target` that the chains hardly move.
fn is_stuck(acceptance: f32, target: f32) -> bool {
    acceptance < target - 0.3
}

/// Whether 90% intervals hold under 80% of this many values, by more than chance would explain.
fn is_narrow(coverage: f64, count: usize) -> bool {
    coverage < 0.8 - 0.6 / (count as f64).sqrt()
}

fn pass(seen: String) -> Finding {
    Finding { seen, remedy: None }
}

fn fail(seen: String, remedy: impl Into<String>) -> Finding {
    Finding { seen, remedy: Some(remedy.into()) }
}

/// The diagnostics of chains with these settings. The remedies are for any command that uses the model.
pub(super) fn sampler_findings(config: &Config, health: &HealthSummary, moves: usize) -> Vec<Finding> {
    let HealthSummary { acceptance, divergences, effective_size, r_hat, unmixed_share } = *health;
    let burn_in = (4 * config.posterior.burn_in).max(40);
    let watched = config.posterior.kept_steps.max(HealthSummary::MIN_STEPS_FOR_R_HAT);
    let (accepted, adapt) = (percent(acceptance.into()), format!("⟨set burn_in={burn_in}⟩"));
    let sampler = &config.posterior.sampler;
    let mut findings = vec![match sampler.build(1).target_acceptance() {
        None => fail(
            "This sampler accepts every move, so its draws only approximate the posterior.".into(),
            format!("For exact draws, add ⟨set sampler=mala⟩ ⟨set step_size=0.2⟩ {adapt}."),
        ),
        Some(ideal) if is_stuck(acceptance, ideal) => fail(
            format!("The chains are stuck: their steps are too long, and only {accepted} of the moves are accepted."),
            format!("Give the step size time to adapt with {adapt}."),
        ),
        Some(_) if acceptance > 0.97 => fail(
            format!("The chains crawl: their steps are so short that {accepted} of the moves are accepted."),
            format!("Give the step size time to adapt with {adapt}."),
        ),
        Some(ideal) => pass(format!(
            "The chains move freely: {accepted} of the moves are accepted, near the {} that is aimed at.",
            percent(ideal.into())
        )),
    }];
    findings.push(match divergences {
        0 => pass("No move blew up.".into()),
        count if 1000 * count < moves => pass(format!("Only {count} of {moves} moves blew up, and they were refused.")),
        count => fail(
            format!(
                "{count} of {moves} moves blew up and were refused, so a steep part of the posterior may be missed."
            ),
            format!("Shorten the first steps with ⟨set step_size={:.1e}⟩ {adapt}.", sampler.step_size / 10.0),
        ),
    });
    findings.extend(effective_size.zip(r_hat).zip(unmixed_share.map(f64::from)).map(|((size, r_hat), unmixed)| {
        let figures = format!(
            "Over {watched} steps a typical row has an R-hat of {r_hat:.2}, and draws worth {size:.0} independent ones."
        );
        match health.is_unmixed() {
            true => fail(
                format!("The chains of {} of the rows disagree, so their means are noisy. {figures}", percent(unmixed)),
                format!("Run them for longer with {adapt} ⟨set kept_steps={}⟩.", 4 * watched),
            ),
            false => pass(format!("The chains of {} of the rows agree. {figures}", percent(1.0 - unmixed))),
        }
    }));
    findings
}

/// The problems found in the training, the latent space or the self-check.
pub(super) fn faults(fitted: &Fitted, history: &History, summary: &Summary) -> Vec<Finding> {
    let faults = [unfinished(fitted, summary), overfitting(&fitted.config, history), unlike_samples(fitted, summary)];
    faults.into_iter().flatten().chain(self_check(&summary.self_check)).collect()
}

pub(crate) fn unfinished(Fitted { config, step, calibration, .. }: &Fitted, summary: &Summary) -> Option<Finding> {
    // A run with patience may end early of its own accord. Only a finished one has a calibration.
    let is_unfinished = *step < config.optimiser.steps && calibration.is_none() && !summary.is_finished;
    let seen = format!("Training has only reached step {step} of {}.", config.optimiser.steps);
    is_unfinished.then(|| fail(seen, "Finish it with ⟨resume⟩."))
}

fn overfitting(config: &Config, history: &History) -> Option<Finding> {
    // The loss may jump where the warm-up ends, and early stopping guards against overfitting already.
    let records = history.records.iter().filter(|it| config.patience == 0 && it.step > config.warmup_steps());
    let losses: Vec<_> = records.filter_map(|it| Some((it.step, *it.figures.get("validation_loss")?))).collect();
    let (&(step, least), &(end, last)) = (losses.iter().min_by(|a, b| a.1.total_cmp(&b.1))?, losses.last()?);
    let seen =
        format!("The held-out loss was lowest at step {step}, and has since risen from {least:.1} to {last:.1}.");
    let remedy =
        format!("The model has begun to learn its rows by heart. Train on more data, or again with ⟨steps {step}⟩.");
    (10 * step < 7 * end && last - least > (0.01 * least.abs()).max(1.0)).then(|| fail(seen, remedy))
}

/// The fault of a prior that the data's latents do not fill, in a model whose samples come from it.
pub(crate) fn unlike_samples(fitted: &Fitted, summary: &Summary) -> Option<Finding> {
    fitted.ensemble().ok().filter(|ensemble| ensemble.sampling_residual().is_none())?;
    let spreads = &summary.latents.as_ref()?.spreads;
    let odd = spreads.iter().filter(|[data, prior]| *data < 0.5 * prior || *data > 2.0 * prior).count();
    let seen = format!(
        "In {odd} of {} directions the data's latents spread under half or over twice as far as the prior, so \
         samples may look unlike the data.",
        spreads.len()
    );
    (odd > 0).then(|| fail(seen, "Let training finish, with ⟨set prior=fitted⟩ so that the prior is made to fit them."))
}

fn self_check(checks: &[ColumnCheck]) -> impl Iterator<Item = Finding> {
    let ordered = ColumnCheck::interpolation_advice(checks).map(|[seen, remedy]| fail(seen, remedy));
    let narrow = checks.iter().filter(|it| is_narrow(it.coverage, it.hidden));
    let names = list_first_few(narrow.map(|check| &check.column));
    let seen = format!("The 90% intervals for {names} hold under 80% of the hidden cells.");
    let remedy =
        "Draws for those columns are too sure. Check their kinds with ⟨info⟩, and train on more rows if you can.";
    ordered.into_iter().chain((!names.is_empty()).then(|| fail(seen, remedy)))
}
