//! Inpainting: holes in images are filled from the posterior given the other pixels.

use evia_data::{Array, Values};
use evia_latent::inpainter::CHUNK_SIZE;
use evia_latent::posterior::{Health, HealthSummary};
use evia_latent::{Config, Matrix, Observed, Rows, require, values};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ImageRows;
use crate::chains::{Chunks, Keyed, average, decoded, pooled, posterior_key};
use crate::{Error, Fitted, Model, Result, Watcher, check_size, distributed};

/// What inpainting gives. Outside the holes, each image is the input's own.
#[derive(Debug)]
pub struct Inpainted {
    /// The posterior mean, in the input's shape and scale.
    pub mean: Array,
    /// Each pixel's standard deviation with its noise, in the same units, as floats. It is 0 outside the holes.
    ///
    /// An inpainter has no noise, so for one it is only the spread of its completions.
    pub sd: Array,
    /// The completions that were asked for, as `[N, K, ...]`.
    pub draws: Option<Array>,
    /// The sampler diagnostics. An inpainter has no chains.
    pub health: HealthSummary,
}

/// Images whose holes are unknown.
struct MaskedImages<'a> {
    images: &'a dyn Rows,
    /// Whether each value is in a hole.
    holes: &'a [bool],
}

impl Rows for MaskedImages<'_> {
    fn count(&self) -> usize {
        self.images.count()
    }

    fn batch(&self, member: usize, rows: &[usize]) -> Observed {
        let width = self.holes.len() / self.count();
        let known = rows.iter().flat_map(|row| &self.holes[row * width..][..width]).map(|&hole| f32::from(!hole));
        Observed::masked(self.images.batch(member, rows).values(), evia_latent::matrix(known.collect(), width))
    }
}

/// Completes the images in chunks shared among the ranks, and hands `consume` what `reduce` makes of each chunk.
///
/// `reduce` gets the completions, from the chains' last step backwards, and the variance of their noise.
fn complete<T: DeserializeOwned + Serialize>(
    model: &Model,
    chunks: Chunks,
    watcher: &mut dyn Watcher,
    reduce: impl Fn(&mut dyn Iterator<Item = Matrix>, Matrix) -> T,
    consume: impl FnMut(T),
) -> HealthSummary {
    let Chunks { config, data, keyed, .. } = chunks;
    let chains = config.posterior.chains;
    let work = |rows: &[usize], emit: &mut dyn FnMut(T)| match model {
        Model::Images(_, members) | Model::Table(_, members) => {
            Chunks { rows, ..chunks }.run(&members[0], watcher, |kept| {
                let noise = members[0].decoder.variance(kept[kept.len() - 1].clone());
                emit(reduce(&mut decoded(&members[0], kept), noise));
            })
        }
        Model::Inpainter(_, inpainter) => {
            let size = (CHUNK_SIZE * rayon::current_num_threads()).div_ceil(chains);
            for (index, chunk) in rows.chunks(size).enumerate() {
                watcher.progress((index * size) as f64 / rows.len() as f64, "painting");
                let observed = data.batch(0, chunk);
                let images = inpainter.complete(config.for_step(), &observed, &keyed.keys(chunk, &observed), chains);
                emit(reduce(&mut std::iter::once(images.clone()), images.zeros_like()));
            }
            Health::default()
        }
    };
    pooled(distributed::share(chunks.rows, chunks.size(), work, consume))
}

/// Refuses to give an uncertainty map for a model that has none.
pub fn require_uncertainty(fitted: &Fitted) -> Result<()> {
    let problem = "an inpainter gives its best guess, and has no measure of doubt. Leave out ⟨sd_out⟩, or train \
                   without its ⟨preset⟩";
    require(!fitted.config.is_inpainter(), problem)
}

/// Inpaints the `holes`, a mask with an entry for each pixel, and any NaN.
pub fn inpaint(
    fitted: &Fitted,
    mut array: Array,
    holes: &[bool],
    draws: Option<usize>,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<Inpainted> {
    let pixels = fitted.pixels()?;
    let (width, channels) = (array.width(), array.rows() * array.width() / holes.len());
    check_size(&[array.rows(), draws.unwrap_or(1), width], "Ask for fewer draws or images")?;
    let masked = holes.iter().filter(|&&hole| hole).count() as f64 / holes.len() as f64;
    if masked > 0.0 {
        let hint = if masked > 0.75 { ". If that is too much, invert the mask: white marks a hole" } else { "" };
        watcher.note(&format!("filling {:.0}% of the pixels of {} images{hint}", 100.0 * masked, array.rows()));
    }
    let is_hole = |cell: usize| holes[cell / channels] || array.values.get(cell).is_nan();
    let holes: Vec<bool> = (0..array.rows() * width).map(is_hole).collect();
    if !holes.contains(&true) {
        return Err(Error::Data("there is nothing to fill. Mark the holes with non-zero values in the mask".into()));
    }
    // What lay under the mask goes before anything looks at the values, even to check their range.
    let filler = holes.iter().position(|&hole| !hole).map_or(pixels.stored_span()[0], |cell| array.values.get(cell));
    (0..holes.len()).filter(|&cell| holes[cell]).for_each(|cell| array.values.set(cell, filler));

    let images = ImageRows::new(pixels, &array)?;
    let data = &MaskedImages { images: &images, holes: &holes };
    let rows = &Vec::from_iter((0..array.rows()).filter(|row| holes[row * width..][..width].contains(&true)));
    let [low, high] = images.pixels.stored_span();
    // Writes one image's holes, at its `place` in an array of results.
    let paste = |into: &mut Values, place: usize, row: usize, image: &[f32], offset: f64| {
        for cell in (0..width).filter(|cell| holes[row * width + cell]) {
            into.set(place * width + cell, offset + f64::from(image[cell]) * (high - low));
        }
    };

    let has_chains = !fitted.config.is_inpainter();
    let posterior = if has_chains { fitted.config.posterior.for_inpainting() } else { fitted.config.posterior.clone() };
    let config = &Config { posterior, ..fitted.config.clone() };
    let mut mean = array.clone();
    let mut sd = Array { shape: array.shape.clone(), values: vec![0f32; holes.len()].into() };
    let (mut pending, key) = (rows.iter(), posterior_key(seed));
    let chunks = Chunks { cells: width, config, data, rows, keyed: Keyed::ByContent(key) };
    let moments = |steps: &mut dyn Iterator<Item = Matrix>, noise: Matrix| {
        let steps: Vec<_> = steps.collect();
        let means = average(steps.iter().cloned(), config.posterior.chains);
        let squares = average(steps.into_iter().map(|step| step.square() + noise.clone()), config.posterior.chains);
        let sds = means.iter().zip(squares).map(|(mean, square)| (square - mean * mean).max(0.0).sqrt()).collect();
        (means, sds)
    };
    let health = complete(&fitted.model, chunks, watcher, moments, |(means, sds): (Vec<f32>, Vec<f32>)| {
        for ((means, sds), &row) in means.chunks(width).zip(sds.chunks(width)).zip(&mut pending) {
            paste(&mut mean.values, row, row, means, low);
            paste(&mut sd.values, row, row, sds, 0.0);
        }
    });

    let draws = draws.map(|count| {
        let mut result = array.repeat_rows(count);
        let (config, mut pending) = (&config.with(|config| config.posterior.chains = count.max(4)), rows.iter());
        let chunks = Chunks { cells: width, config, data, rows, keyed: Keyed::ByNumber(key) };
        let last_step = |steps: &mut dyn Iterator<Item = Matrix>, _| values(steps.next().expect("a kept step"));
        complete(&fitted.model, chunks, watcher, last_step, |last| {
            for (chains, &row) in last.chunks(config.posterior.chains * width).zip(&mut pending) {
                for (draw, image) in chains.chunks(width).take(count).enumerate() {
                    paste(&mut result.values, row * count + draw, row, image, low);
                }
            }
        });
        result
    });
    if has_chains {
        // Chains start in different modes of a hole on purpose, so a high R-hat is no fault.
        watcher.note(&format!("sampler: {}", HealthSummary { r_hat: None, ..health }));
    }
    Ok(Inpainted { mean, sd, draws, health })
}
