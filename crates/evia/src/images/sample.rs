//! Images from a decoder: samples from the prior, interpolations and reconstructions.

use evia_data::Array;
use evia_latent::posterior::{HealthSummary, generate};
use evia_latent::{Rows, values};

use super::ImageRows;
use crate::chains::{self, Chunks, Keyed, average, between, decoded, posterior_key, report_health, sample_noise};
use crate::{Dataset, Ensemble, Fitted, Result, Watcher, check_size, chunk_rows};

/// Draws `count` images, without their noise.
pub fn sample_images(fitted: &Fitted, count: usize, seed: u64) -> Result<Array> {
    let (pixels, model) = (fitted.pixels()?, &fitted.ensemble()?.members[0]);
    let cells = pixels.shape().iter().product();
    check_size(&[count, cells], "Draw fewer")?;
    let mut array = pixels.empty_array();
    for rows in Vec::from_iter(0..count).chunks(chunk_rows(cells)) {
        let z = generate(model, &fitted.config.posterior, &mut sample_noise(seed, rows));
        pixels.decode(&values(model.decoder.mean(z)), &mut array);
    }
    Ok(array)
}

/// For each pair of images, `count` that lie evenly on the line between their latents.
pub fn interpolate_images(fitted: &Fitted, array: &Array, pairs: &[[usize; 2]], count: usize) -> Result<Array> {
    let (data, model) = (ImageRows::new(fitted.pixels()?, array)?, &fitted.ensemble()?.members[0]);
    let mut images = data.pixels.empty_array();
    for pair in pairs {
        let ends = model.encoder.mean_field(&data.batch(0, pair)).mean;
        data.pixels.decode(&values(model.decoder.mean(between(ends, count))), &mut images);
    }
    Ok(images)
}

/// The first member's decoder mean for each of `[N, d]` latents.
pub fn decode_images(fitted: &Fitted, latents: &Array) -> Result<Array> {
    let (pixels, model) = (fitted.pixels()?, &fitted.ensemble()?.members[0]);
    let mut array = pixels.empty_array();
    chains::latent_chunks(latents, model.encoder.latent, pixels.shape().iter().product())?
        .for_each(|z| pixels.decode(&values(model.decoder.mean(z)), &mut array));
    Ok(array)
}

/// The posterior mean of the decoded images, in the shape and scale of `array`.
pub fn reconstruct_images(
    fitted: &Fitted,
    array: &Array,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Array, HealthSummary)> {
    let (ensemble, data) = (fitted.ensemble()?, ImageRows::new(fitted.pixels()?, array)?);
    let mut result = data.pixels.empty_array();
    let all = Vec::from_iter(0..data.count());
    let health = reconstruct_rows(ensemble, &data, &all, seed, watcher, &mut result);
    Ok((result, report_health(health, ensemble.config, watcher)))
}

/// Appends the posterior means of some images to `result`.
pub(super) fn reconstruct_rows(
    Ensemble { members, config, .. }: Ensemble,
    data: &ImageRows,
    rows: &[usize],
    seed: u64,
    watcher: &mut dyn Watcher,
    result: &mut Array,
) -> HealthSummary {
    let (model, keyed) = (&members[0], Keyed::ByContent(posterior_key(seed)));
    Chunks { cells: data.width(), config, data, rows, keyed }
        .run(model, watcher, |kept| data.pixels.decode(&average(decoded(model, kept), config.posterior.chains), result))
        .summary()
}
