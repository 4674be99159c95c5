//! Works out what the report draws.

mod columns;
mod latents;
mod pictures;

use rand::seq::SliceRandom;

use super::infer::{Chunks, Keyed, posterior_key};
use super::{Watcher, selfcheck};
use crate::Result;
use crate::config::Config;
use crate::data::{Data, Dataset};
use crate::posterior::HealthSummary;
use crate::random::Key;
use crate::run::{Fitted, Summary};
use crate::tensor::Matrix;
use crate::train::{Rows, Split};

/// The most rows whose posteriors are sampled.
const MOST_SAMPLED: usize = 256;

/// Some data before a model.
pub(super) struct Subject<'a> {
    pub name: &'a str,
    pub data: &'a Dataset<'a>,
    /// Which of its rows each refit learned from.
    pub splits: &'a [&'a Split],
}

/// The same, with its rows in the order in which they are shown: first those that the first refit never saw.
struct Shown<'a> {
    data: &'a Dataset<'a>,
    rows: Vec<usize>,
}

/// Fresh chains on the first rows shown, kept for long enough to tell whether they agree.
struct Sampled {
    /// For each kept step.
    kept: Vec<Matrix>,
    health: HealthSummary,
}

/// The summary of a saved model on some data with its name, or of what the model alone can show.
///
/// Data that is not known to have trained the model is taken to be new to it.
pub fn summarise(fitted: &Fitted, data: Option<(&str, &Data)>, watcher: &mut dyn Watcher) -> Result<Summary> {
    let Some((name, data)) = data else { return of(fitted, None, watcher) };
    let splits = match fitted.was_trained_on(data) {
        true => Split::all(data.count(), &fitted.config),
        false => {
            let mut validation = Vec::from_iter(0..data.count());
            validation.shuffle(&mut Key::new(fitted.config.seed).with("shown").generator());
            vec![Split { training: Vec::new(), validation }; fitted.config.refits]
        }
    };
    let subject = Subject { name, data: &fitted.schema.dataset(data)?, splits: &Vec::from_iter(&splits) };
    of(fitted, Some(subject), watcher)
}

pub(super) fn of(fitted: &Fitted, subject: Option<Subject>, watcher: &mut dyn Watcher) -> Result<Summary> {
    let data = subject.as_ref().map(|it| (it.name.to_owned(), it.data.count()));
    let mut summary = Summary { step: fitted.step, data, ..Summary::default() };
    let shown = subject.as_ref().map(|it| {
        let (split, mut is_new) = (it.splits[0], vec![true; it.data.count()]);
        let rows = split.validation.iter().chain(&split.training).filter(|&&row| std::mem::take(&mut is_new[row]));
        Shown { data: it.data, rows: rows.copied().collect() }
    });
    let sampled = shown.as_ref().filter(|_| fitted.painter.is_none()).map(|shown| sample(fitted, shown, watcher));
    let seen = shown.as_ref().zip(sampled.as_ref());
    summary.health = sampled.as_ref().map(|it| it.health);
    summary.moves = sampled.iter().flat_map(|it| &it.kept).map(|step| step.dims()[0]).sum();
    summary.latents = fitted.models.first().map(|model| latents::view(fitted, model, seen));
    match fitted.schema.pixels() {
        Some(pixels) => pictures::draw(fitted, pixels, shown.as_ref(), &mut summary)?,
        None => summary.table = Some(columns::view(fitted, seen)?),
    }
    if let Some(Subject { data: Dataset::Table(rows), splits, .. }) = subject {
        summary.self_check = selfcheck::run(fitted, rows, splits, watcher);
    }
    Ok(summary)
}

fn sample(fitted: &Fitted, shown: &Shown, watcher: &mut dyn Watcher) -> Sampled {
    let config =
        &Config { kept_steps: fitted.config.kept_steps.max(HealthSummary::TELLING_STEPS), ..fitted.config.clone() };
    // A row's chains cost about as much as training on twenty rows, so this keeps them to a fiftieth of the run.
    let affordable = (fitted.step * config.batch_size / 1000).max(25_000 / fitted.schema.layout().cells());
    let rows = &shown.rows[..affordable.clamp(2, MOST_SAMPLED).min(shown.rows.len())];
    let mut steps = vec![Vec::new(); config.kept_steps];
    let keyed = Keyed::ByContent(posterior_key(config.seed));
    let health = Chunks { fitted, config, data: shown.data, rows, keyed }
        .run(watcher, |kept| steps.iter_mut().zip(kept).for_each(|(step, chunk)| step.push(chunk)))
        .summary();
    // JSON has no infinity, which is the R-hat of chains that never moved.
    let health = HealthSummary { r_hat: health.r_hat.map(|it| it.min(99.0)), ..health };
    Sampled { kept: steps.into_iter().map(|chunks| Matrix::cat(chunks, 0)).collect(), health }
}
