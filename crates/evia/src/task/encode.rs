//! Encodes data as posterior means or draws of its latents.

use evia_data::{Array, Data};
use evia_latent::posterior::HealthSummary;
use evia_latent::{Matrix, values};

use crate::chains::{Chunks, Keyed, average, pooled, posterior_key, report_health};
use crate::{Fitted, Prepared, Result, Watcher, check_size, distributed};

/// Each row's posterior mean as `[N, d]`, or `draws` of its latents, each from a chain of its own, as `[N, K, d]`.
///
/// Each ensemble member has a latent space of its own. This uses the first member's.
pub fn encode(
    fitted: &Fitted,
    data: &Data,
    draws: Option<usize>,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Array, HealthSummary)> {
    let (model, schema) = (&fitted.ensemble()?.members[0], fitted.schema());
    let data = &*Prepared::new(&schema, data)?;
    let rows = &Vec::from_iter(0..data.count());
    let shape: Vec<usize> = [Some(rows.len()), draws, Some(model.encoder.latent)].into_iter().flatten().collect();
    check_size(&shape, "Ask for fewer draws or rows")?;
    // Chains adapt together, so a few draws still get the usual number of them.
    let chains = fitted.config.posterior.chains.max(draws.unwrap_or(0));
    let config = &fitted.config.with(|config| config.posterior.chains = chains);
    let keyed = if draws.is_some() { Keyed::ByNumber } else { Keyed::ByContent }(posterior_key(seed));
    let mut latents = Vec::new();
    let width = model.encoder.latent;
    let reduce = |mut kept: Vec<Matrix>| {
        let Some(draws) = draws else { return average(kept.into_iter(), chains) };
        let last = values(kept.pop().expect("a kept step"));
        last.chunks(chains * width).flat_map(|row| &row[..draws * width]).copied().collect()
    };
    let chunks = Chunks { cells: data.width(), config, data, rows, keyed };
    let work = |rows: &[usize], emit: &mut dyn FnMut(Vec<f32>)| {
        Chunks { rows, ..chunks }.run(model, watcher, |kept| emit(reduce(kept)))
    };
    let health = distributed::share(rows, chunks.size(), work, |chunk| latents.extend(chunk));
    Ok((Array { shape, values: latents.into() }, report_health(pooled(health), config, watcher)))
}
