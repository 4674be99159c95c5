//! Helpers for both tables and images: MCMC on chunks of rows, and latents to decode.

use evia_data::Array;
use evia_latent::posterior::{Health, HealthSummary, run_chains};
use evia_latent::{Autoencoder, Config, Key, Matrix, Noise, Observed, Rows, matrix, sum_copies, values};

use crate::{Error, Result, Watcher, check_size, chunk_rows, distributed};

/// The most kept steps that are decoded for a mean. Neighbouring steps add little.
const DECODED_STEPS: usize = 8;

/// How a row's random key is derived.
#[derive(Clone, Copy)]
pub enum Keyed {
    /// From the row's values, so that its posterior mean does not depend on its position.
    ByContent(Key),
    /// From the row's index, so that equal rows get independent draws.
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

pub fn posterior_key(seed: u64) -> Key {
    Key::new(seed).with("posterior")
}

/// An MCMC job, which samples the posteriors of some rows one chunk at a time.
pub struct Chunks<'a> {
    /// The number of values in a row.
    pub cells: usize,
    pub config: &'a Config,
    pub data: &'a dyn Rows,
    pub rows: &'a [usize],
    pub keyed: Keyed,
}

impl Chunks<'_> {
    /// The rows in a chunk.
    pub fn size(&self) -> usize {
        let (chains, latent) = (&self.config.posterior, self.config.model.network.latent);
        chunk_rows(chains.chains * (self.cells + (chains.kept_steps + chains.candidates) * latent))
    }

    /// Hands `consume` each chunk's kept steps.
    pub fn run(self, model: &Autoencoder, watcher: &mut dyn Watcher, mut consume: impl FnMut(Vec<Matrix>)) -> Health {
        let Self { config, data, rows, keyed, .. } = self;
        let size = self.size();
        let mut health = Health::default();
        for (index, chunk) in rows.chunks(size).enumerate() {
            watcher.progress((index * size) as f64 / rows.len() as f64, "sampling posteriors");
            let observed = data.batch(0, chunk);
            let (kept, own) = run_chains(model, &config.posterior, &observed, &keyed.keys(chunk, &observed));
            health.merge(own);
            consume(kept);
        }
        health
    }
}

/// The sampler diagnostics over all ranks, given this rank's.
pub fn pooled(own: Health) -> HealthSummary {
    let mut all = Health::default();
    distributed::gather(vec![own]).into_iter().for_each(|part| all.merge(part));
    all.summary()
}

/// The mean over steps and over each row's chains.
pub fn average(steps: impl Iterator<Item = Matrix>, chains: usize) -> Vec<f32> {
    let (sum, count) = steps.zip(1..).reduce(|(sum, _), (step, count)| (sum + step, count)).expect("a kept step");
    values(sum_copies(sum, chains) / (count * chains) as f32)
}

/// A few of the kept steps, the last among them.
pub fn thinned(kept: Vec<Matrix>) -> impl Iterator<Item = Matrix> {
    let stride = kept.len().div_ceil(DECODED_STEPS);
    kept.into_iter().rev().step_by(stride)
}

/// The decoder's mean at each of the [`thinned`] steps.
pub fn decoded(model: &Autoencoder, kept: Vec<Matrix>) -> impl Iterator<Item = Matrix> {
    thinned(kept).map(|z| model.decoder.mean(z))
}

/// The noise of these rows of a sample from the prior.
pub fn sample_noise(seed: u64, rows: &[usize]) -> Noise {
    Noise::new(rows.iter().map(|&row| Key::new(seed).with("sample").at(row)), 1)
}

/// Linear interpolation: `count` evenly spaced points from one of two `ends` to the other.
pub fn between(ends: Matrix, count: usize) -> Matrix {
    let fractions = (0..count).map(|step| step as f32 / (count - 1).max(1) as f32);
    matrix(fractions.flat_map(|fraction| [1.0 - fraction, fraction]).collect(), 2).matmul(ends)
}

/// Validates a user's latents, and splits them into chunks for a decoder of this many `cells`.
pub fn latent_chunks(latents: &Array, width: usize, cells: usize) -> Result<impl Iterator<Item = Matrix>> {
    let rows = latents.rows();
    if latents.shape != [rows, width] || rows == 0 {
        return Err(Error::Data(format!("the latents have the shape {:?}. Give [N, {width}]", latents.shape)));
    }
    if let Some((row, _)) = latents.find(|value| value.is_nan() || value.abs() > 1e6) {
        return Err(Error::Data(format!("row {} of the latents is NaN or beyond 1e6. Correct it", row + 1)));
    }
    check_size(&[rows, cells], "Decode fewer")?;
    let size = chunk_rows(cells);
    Ok((0..rows).step_by(size).map(move |first| {
        let own = first * width..(first + size).min(rows) * width;
        matrix(own.map(|at| latents.values.get(at) as f32).collect(), width)
    }))
}

/// Reports the sampler diagnostics to the `watcher`, and returns them.
pub fn report_health(health: HealthSummary, config: &Config, watcher: &mut dyn Watcher) -> HealthSummary {
    watcher.note(&format!("sampler: {health}"));
    crate::report::warn_of_chains(config, health, watcher);
    health
}
