//! Posterior means and draws for complete data.

use super::sample::check_size;
use super::{Watcher, chunk_rows};
use crate::Result;
use crate::config::Config;
use crate::data::{Array, Dataset};
use crate::posterior::{Health, HealthSummary, run_chains};
use crate::random::Key;
use crate::run::Fitted;
use crate::tensor::{Matrix, sum_copies, values};
use crate::train::Rows;

/// The most kept steps that are decoded for a mean. Neighbouring steps add little.
const DECODED_STEPS: usize = 8;

/// What a row's noise is a function of.
#[derive(Clone, Copy)]
enum Keyed {
    /// Its values, so that its mean does not depend on where it stands.
    ByContent,
    /// Its number, so that equal rows get independent draws.
    ByNumber,
}

/// Runs chains on each chunk of `rows` in turn, and hands `consume` the kept steps.
struct Chunks<'a> {
    fitted: &'a Fitted,
    config: &'a Config,
    data: &'a Dataset<'a>,
    rows: &'a [usize],
    keyed: Keyed,
    seed: u64,
}

impl Chunks<'_> {
    fn run(self, watcher: &mut dyn Watcher, mut consume: impl FnMut(Vec<Matrix>)) -> HealthSummary {
        let Self { fitted, config, data, rows, keyed, seed } = self;
        let (key, cells) = (Key::new(seed).with("posterior"), fitted.schema.layout().cells());
        let size = chunk_rows(config.chains * (cells + config.kept_steps * config.latent));
        let mut health = Health::default();
        for (index, chunk) in rows.chunks(size).enumerate() {
            watcher.progress((index * size) as f64 / rows.len() as f64, "sampling posteriors");
            let observed = data.batch(chunk);
            let keys: Vec<Key> = match keyed {
                Keyed::ByContent => values(observed.values())
                    .chunks(cells)
                    .map(|row| key.with(bytemuck::cast_slice::<_, u8>(row)))
                    .collect(),
                Keyed::ByNumber => chunk.iter().map(|&row| key.at(row)).collect(),
            };
            let (kept, chunk_health) = run_chains(&fitted.model, config, &observed, &keys);
            health.merge(chunk_health);
            consume(kept);
        }
        health.summary()
    }
}

/// The mean over steps and over each row's chains.
fn average(steps: impl Iterator<Item = Matrix>, chains: usize) -> Vec<f32> {
    let (sum, count) = steps.map(|step| (step, 1)).reduce(|a, b| (a.0 + b.0, a.1 + b.1)).expect("a kept step");
    values(sum_copies(sum, chains) / (count * chains) as f32)
}

/// Each row's posterior mean as `[N, d]`, or `draws` of its latents, each from a chain of its own, as `[N, K, d]`.
pub fn encode(
    fitted: &Fitted,
    array: &Array,
    draws: Option<usize>,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Array, HealthSummary)> {
    let data = &fitted.schema.dataset(array)?;
    let rows = &(0..data.count()).collect::<Vec<_>>();
    let shape: Vec<usize> = [Some(rows.len()), draws, Some(fitted.config.latent)].into_iter().flatten().collect();
    check_size(&shape, "Ask for fewer draws or rows")?;
    // Chains adapt together, so a few draws still get the usual number of them.
    let config = &Config { chains: fitted.config.chains.max(draws.unwrap_or(0)), ..fitted.config.clone() };
    let keyed = if draws.is_some() { Keyed::ByNumber } else { Keyed::ByContent };
    let mut latents = Vec::new();
    let health = Chunks { fitted, config, data, rows, keyed, seed }.run(watcher, |mut kept| match draws {
        None => latents.extend(average(kept.into_iter(), config.chains)),
        Some(draws) => {
            let last = values(kept.pop().expect("a kept step"));
            latents.extend(last.chunks(config.chains * config.latent).flat_map(|row| &row[..draws * config.latent]));
        }
    });
    Ok((Array { shape, values: latents.into() }, health))
}

/// The posterior mean of the decoded data, in the shape and scale of `array`.
pub fn reconstruct(
    fitted: &Fitted,
    array: &Array,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Array, HealthSummary)> {
    let data = fitted.schema.dataset(array)?;
    Ok(reconstruct_rows(fitted, &data, &(0..data.count()).collect::<Vec<_>>(), seed, watcher))
}

pub(super) fn reconstruct_rows(
    fitted: &Fitted,
    data: &Dataset,
    rows: &[usize],
    seed: u64,
    watcher: &mut dyn Watcher,
) -> (Array, HealthSummary) {
    let config = &fitted.config;
    let mut result = data.schema.empty_array();
    let health = Chunks { fitted, config, data, rows, keyed: Keyed::ByContent, seed }.run(watcher, |kept| {
        let thinned = kept.into_iter().rev().step_by(config.kept_steps.div_ceil(DECODED_STEPS));
        data.schema.decode(&average(thinned.map(|z| fitted.model.decoder.mean(z)), config.chains), &mut result);
    });
    (result, health)
}
