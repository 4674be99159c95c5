//! Chains over all of some data, for the posterior's means and draws.

use super::{Watcher, check_size, chunk_rows, needs};
use crate::config::Config;
use crate::data::images::ImageRows;
use crate::data::{Array, Data};
use crate::density::Observed;
use crate::model::Model;
use crate::posterior::{Health, HealthSummary, run_chains};
use crate::random::Key;
use crate::run::Fitted;
use crate::tensor::{Matrix, sum_copies, values};
use crate::train::Rows;
use crate::{Result, team};

/// The most kept steps that are decoded for a mean. Neighbouring steps add little.
const DECODED_STEPS: usize = 8;

/// What a row's noise is a function of.
#[derive(Clone, Copy)]
pub(super) enum Keyed {
    /// Its values, so that its mean does not depend on where it stands.
    ByContent(Key),
    /// Its number, so that equal rows get independent draws.
    ByNumber(Key),
}

impl Keyed {
    pub fn keys(self, rows: &[usize], observed: &Observed) -> Vec<Key> {
        match self {
            Self::ByNumber(key) => rows.iter().map(|&row| key.at(row)).collect(),
            Self::ByContent(key) => {
                let cells = values(observed.values());
                cells.chunks(cells.len() / rows.len()).map(|row| key.with(bytemuck::cast_slice::<_, u8>(row))).collect()
            }
        }
    }
}

pub(super) fn posterior_key(seed: u64) -> Key {
    Key::new(seed).with("posterior")
}

/// Chains on each chunk of some rows in turn, under the first refit.
pub(super) struct Chunks<'a> {
    pub fitted: &'a Fitted,
    pub config: &'a Config,
    pub data: &'a dyn Rows,
    pub rows: &'a [usize],
    pub keyed: Keyed,
}

impl Chunks<'_> {
    /// The rows in a chunk.
    pub fn size(&self) -> usize {
        let (config, cells) = (self.config, self.fitted.schema.layout().cells());
        chunk_rows(config.chains * (cells + (config.kept_steps + config.candidates) * config.latent))
    }

    /// Hands `consume` each chunk's kept steps.
    pub fn run(self, watcher: &mut dyn Watcher, mut consume: impl FnMut(Vec<Matrix>)) -> Health {
        let (size, Self { fitted, config, data, rows, keyed }) = (self.size(), self);
        let mut health = Health::default();
        for (index, chunk) in rows.chunks(size).enumerate() {
            watcher.progress((index * size) as f64 / rows.len() as f64, "sampling posteriors");
            let observed = data.batch(0, chunk);
            let (kept, own) = run_chains(&fitted.models[0], config, &observed, &keyed.keys(chunk, &observed));
            health.merge(own);
            consume(kept);
        }
        health
    }
}

/// The health of all of a team's rows, given that of this member's.
pub(super) fn pooled(own: Health) -> HealthSummary {
    let mut all = Health::default();
    team::gather(vec![own]).into_iter().for_each(|part| all.merge(part));
    all.summary()
}

/// The mean over steps and over each row's chains.
pub(super) fn average(steps: impl Iterator<Item = Matrix>, chains: usize) -> Vec<f32> {
    let (sum, count) = steps.map(|step| (step, 1)).reduce(|a, b| (a.0 + b.0, a.1 + b.1)).expect("a kept step");
    values(sum_copies(sum, chains) / (count * chains) as f32)
}

/// A few of the kept steps, the last among them.
pub(super) fn thinned(kept: Vec<Matrix>) -> impl Iterator<Item = Matrix> {
    let stride = kept.len().div_ceil(DECODED_STEPS);
    kept.into_iter().rev().step_by(stride)
}

/// The images at those steps.
pub(super) fn decoded(model: &Model, kept: Vec<Matrix>) -> impl Iterator<Item = Matrix> {
    thinned(kept).map(|z| model.decoder.mean(z))
}

/// Each row's posterior mean as `[N, d]`, or `draws` of its latents, each from a chain of its own, as `[N, K, d]`.
///
/// Each refit has a latent space of its own. This is the first one's.
pub fn encode(
    fitted: &Fitted,
    data: &Data,
    draws: Option<usize>,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Array, HealthSummary)> {
    fitted.model()?;
    let data = &fitted.schema.dataset(data)?;
    let rows = &Vec::from_iter(0..data.count());
    let shape: Vec<usize> = [Some(rows.len()), draws, Some(fitted.config.latent)].into_iter().flatten().collect();
    check_size(&shape, "Ask for fewer draws or rows")?;
    // Chains adapt together, so a few draws still get the usual number of them.
    let config = &Config { chains: fitted.config.chains.max(draws.unwrap_or(0)), ..fitted.config.clone() };
    let keyed = if draws.is_some() { Keyed::ByNumber } else { Keyed::ByContent }(posterior_key(seed));
    let mut latents = Vec::new();
    let digest = |mut kept: Vec<Matrix>| match draws {
        None => average(kept.into_iter(), config.chains),
        Some(draws) => {
            let last = values(kept.pop().expect("a kept step"));
            last.chunks(config.chains * config.latent).flat_map(|row| &row[..draws * config.latent]).copied().collect()
        }
    };
    let chunks = Chunks { fitted, config, data, rows, keyed };
    let health = team::share(
        rows,
        chunks.size(),
        |rows, emit| Chunks { rows, ..chunks }.run(watcher, |kept| emit(digest(kept))),
        |own| latents.extend(own),
    );
    Ok((Array { shape, values: latents.into() }, pooled(health)))
}

/// The posterior mean of the decoded images, in the shape and scale of `array`.
pub fn reconstruct_images(
    fitted: &Fitted,
    array: &Array,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Array, HealthSummary)> {
    fitted.model()?;
    let data = fitted.schema.pixels().ok_or_else(|| needs("images"))?.rows(array)?;
    let mut result = data.pixels.empty_array();
    let all = Vec::from_iter(0..data.count());
    let health = reconstruct_rows(fitted, &data, &all, seed, watcher, &mut result);
    Ok((result, health))
}

/// Appends the posterior means of some images to `result`.
pub(super) fn reconstruct_rows(
    fitted: &Fitted,
    data: &ImageRows,
    rows: &[usize],
    seed: u64,
    watcher: &mut dyn Watcher,
    result: &mut Array,
) -> HealthSummary {
    let (config, keyed) = (&fitted.config, Keyed::ByContent(posterior_key(seed)));
    Chunks { fitted, config, data, rows, keyed }
        .run(watcher, |kept| data.pixels.decode(&average(decoded(&fitted.models[0], kept), config.chains), result))
        .summary()
}
