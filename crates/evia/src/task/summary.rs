//! Works out what the report draws.

use evia_data::Data;
use evia_latent::posterior::HealthSummary;
use evia_latent::{Key, Matrix};
use evia_stats::Split;

use super::latent_view;
use crate::chains::{Chunks, Keyed, posterior_key};
use crate::run::Summary;
use crate::{Dataset, Ensemble, Fitted, Model, Prepared, Result, Watcher, images, table};

const MAX_SAMPLED_ROWS: usize = 256;

/// The data on which a model is summarised.
pub(super) struct SummaryData<'a> {
    pub name: &'a str,
    pub data: &'a Prepared<'a>,
    /// Which rows each member trained on.
    pub split: &'a Split,
}

/// The summary of a saved model on some data with its name, or of what the model alone can show.
///
/// Data that is not known to have trained the model is taken to be new to it.
pub fn summarise(fitted: &Fitted, data: Option<(&str, &Data)>, watcher: &mut dyn Watcher) -> Result<Summary> {
    let Some((name, data)) = data else { return of(fitted, None, watcher) };
    let schema = fitted.schema();
    let prepared = &Prepared::new(&schema, data)?;
    let split = &match fitted.was_trained_on(data) {
        true => fitted.split(&**prepared).into_owned(),
        false => Split::unseen(data.count(), fitted.config.split.refits, Key::new(fitted.config.seed).with("shown")),
    };
    of(fitted, Some(SummaryData { name, data: prepared, split }), watcher)
}

pub(super) fn of(fitted: &Fitted, subject: Option<SummaryData>, watcher: &mut dyn Watcher) -> Result<Summary> {
    let (checks, shown, kept) = match &subject {
        Some(SummaryData { data, split, .. }) => check(fitted, data, split, true, watcher),
        None => Default::default(),
    };
    let data = subject.as_ref().map(|it| (it.name.to_owned(), it.data.count()));
    let mut summary = Summary { step: fitted.step, data, ..checks };
    if let Ok(ensemble) = fitted.ensemble() {
        let data = subject.as_ref().map(|it| (&**it.data, &shown[..]));
        summary.latents = Some(latent_view::of(ensemble, data, kept.last().cloned()));
        if let Some(SummaryData { data: Prepared::Table(rows), split, .. }) = &subject {
            summary.sample_auc = table::realism::auc(ensemble, rows, split);
        }
    }
    match (&fitted.model, subject.map(|it| it.data)) {
        (_, Some(Prepared::Table(rows))) => {
            summary.table = Some(table::summary::view(fitted, Some((rows, &shown, &kept)))?)
        }
        (_, Some(Prepared::Images(rows))) => images::summary::draw(fitted, Some((rows, &shown)), &mut summary)?,
        (Model::Table(..), None) => summary.table = Some(table::summary::view(fitted, None)?),
        (_, None) => images::summary::draw(fitted, None, &mut summary)?,
    }
    Ok(summary)
}

/// A summary with only the sampler's diagnostics and the self-check, the rows in the order shown, and their chains.
///
/// Only a job that `runs_chains` needs those diagnosed.
pub(super) fn check(
    fitted: &Fitted,
    data: &Prepared,
    split: &Split,
    runs_chains: bool,
    watcher: &mut dyn Watcher,
) -> (Summary, Vec<usize>, Vec<Matrix>) {
    // The rows that the first member never saw are shown first.
    let (fold, mut is_new) = (split.folds().swap_remove(0), vec![true; split.rows]);
    let rows = fold.validation.into_iter().chain(fold.training);
    let (shown, mut summary) =
        (Vec::from_iter(rows.filter(|&row| std::mem::take(&mut is_new[row]))), Summary::default());
    let Ok(ensemble) = fitted.ensemble() else { return (summary, shown, Vec::new()) };
    let (kept, health) =
        if runs_chains { sample(ensemble, fitted.step, &**data, &shown, watcher) } else { Default::default() };
    (summary.health, summary.moves) = (health, kept.iter().map(|step| step.dims()[0]).sum());
    if let Prepared::Table(rows) = data {
        summary.self_check = table::selfcheck::run(ensemble, rows, split, watcher);
    }
    (summary, shown, kept)
}

/// The kept steps of fresh chains on the first of some `rows`, run for long enough to tell whether they agree.
fn sample(
    ensemble: Ensemble,
    step: usize,
    data: &dyn Dataset,
    rows: &[usize],
    watcher: &mut dyn Watcher,
) -> (Vec<Matrix>, Option<HealthSummary>) {
    let kept_steps = ensemble.config.posterior.kept_steps.max(HealthSummary::MIN_STEPS_FOR_R_HAT);
    let (config, cells) = (&ensemble.config.with(|config| config.posterior.kept_steps = kept_steps), data.width());
    // A row's chains cost about as much as training on twenty rows, so this keeps them to a fiftieth of the run.
    let affordable = (step * config.optimiser.batch_size / 1000).max(25_000 / cells);
    let rows = &rows[..affordable.clamp(2, MAX_SAMPLED_ROWS).min(rows.len())];
    let (mut steps, keyed) = (vec![Vec::new(); kept_steps], Keyed::ByContent(posterior_key(config.seed)));
    let gather = |kept: Vec<Matrix>| steps.iter_mut().zip(kept).for_each(|(step, chunk)| step.push(chunk));
    let health = Chunks { cells, config, data, rows, keyed }.run(&ensemble.members[0], watcher, gather).summary();
    // JSON has no infinity, which is the R-hat of chains that never moved.
    let health = HealthSummary { r_hat: health.r_hat.map(|it| it.min(99.0)), ..health };
    (steps.into_iter().map(|chunks| Matrix::cat(chunks, 0)).collect(), Some(health))
}
