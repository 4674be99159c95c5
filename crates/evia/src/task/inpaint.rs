//! Holes in images, filled from the posterior given the other pixels.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::infer::{Chunks, Keyed, average, decoded, pooled, posterior_key};
use super::{Watcher, check_size, needs};
use crate::config::Config;
use crate::data::{Array, Values};
use crate::density::Observed;
use crate::paint::AT_ONCE;
use crate::posterior::{Health, HealthSummary};
use crate::run::Fitted;
use crate::tensor::{Matrix, values};
use crate::train::Rows;
use crate::{Error, Result, team};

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
    /// How the chains fared. An inpainter has none.
    pub health: HealthSummary,
}

/// Images whose holes are unknown.
struct Holed<'a> {
    images: &'a dyn Rows,
    /// For each value.
    holes: &'a [bool],
}

impl Rows for Holed<'_> {
    fn count(&self) -> usize {
        self.images.count()
    }

    fn batch(&self, refit: usize, rows: &[usize]) -> Observed {
        let width = self.holes.len() / self.count();
        let known = rows.iter().flat_map(|row| &self.holes[row * width..][..width]).map(|&hole| f32::from(!hole));
        Observed::masked(self.images.batch(refit, rows).values(), crate::tensor::matrix(known.collect(), width))
    }
}

/// Hands `consume` what `digest` makes of each chunk, on whichever member of a team.
fn complete<T: DeserializeOwned + Serialize>(
    chunks: Chunks,
    watcher: &mut dyn Watcher,
    digest: impl Fn(&mut dyn Iterator<Item = Matrix>, Matrix) -> T,
    consume: impl FnMut(T),
) -> HealthSummary {
    let work = |rows: &[usize], emit: &mut dyn FnMut(T)| {
        complete_here(Chunks { rows, ..chunks }, watcher, |steps, noise| emit(digest(steps, noise)))
    };
    pooled(team::share(chunks.rows, chunks.size(), work, consume))
}

/// Hands `consume` each chunk's completions, from the chains' last step backwards, and the variance of their noise.
fn complete_here(
    chunks: Chunks,
    watcher: &mut dyn Watcher,
    mut consume: impl FnMut(&mut dyn Iterator<Item = Matrix>, Matrix),
) -> Health {
    let Chunks { fitted, config, data, rows, keyed } = chunks;
    let Some(painter) = &fitted.painter else {
        let model = &fitted.models[0];
        return chunks.run(watcher, |kept| {
            let noise = model.decoder.variance(kept[kept.len() - 1].clone());
            consume(&mut decoded(model, kept), noise);
        });
    };
    let size = (AT_ONCE * rayon::current_num_threads()).div_ceil(config.chains);
    for (index, chunk) in rows.chunks(size).enumerate() {
        watcher.progress((index * size) as f64 / rows.len() as f64, "painting");
        let observed = data.batch(0, chunk);
        let images = painter.complete(config, &observed, &keyed.keys(chunk, &observed), config.chains);
        consume(&mut std::iter::once(images.clone()), images.zeros_like());
    }
    Health::default()
}

/// Fills the `holes`, which has an entry for each pixel, and any NaN.
pub fn inpaint(
    fitted: &Fitted,
    mut array: Array,
    holes: &[bool],
    draws: Option<usize>,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<Inpainted> {
    let pixels = fitted.schema.pixels().ok_or_else(|| needs("images"))?;
    let (width, channels) = (array.width(), array.rows() * array.width() / holes.len());
    check_size(&[array.rows(), draws.unwrap_or(1), width], "Ask for fewer draws or images")?;
    let is_hole = |cell: usize| holes[cell / channels] || array.values.get(cell).is_nan();
    let holes: Vec<bool> = (0..array.rows() * width).map(is_hole).collect();
    if !holes.contains(&true) {
        return Err(Error::Data("there is nothing to fill. Mark the holes with non-zero values in the mask".into()));
    }
    // What lay under the mask goes before anything looks at the values, even to check their range.
    let stand_in = holes.iter().position(|&hole| !hole).map_or(pixels.stored_span()[0], |cell| array.values.get(cell));
    (0..holes.len()).filter(|&cell| holes[cell]).for_each(|cell| array.values.set(cell, stand_in));

    let images = pixels.rows(&array)?;
    let data = &Holed { images: &images, holes: &holes };
    let rows = &Vec::from_iter((0..array.rows()).filter(|row| holes[row * width..][..width].contains(&true)));
    let [low, high] = images.pixels.stored_span();
    // Writes one image's holes, at its `place` in an array of results.
    let paste = |into: &mut Values, place: usize, row: usize, image: &[f32], offset: f64| {
        for cell in (0..width).filter(|cell| holes[row * width + cell]) {
            into.set(place * width + cell, offset + f64::from(image[cell]) * (high - low));
        }
    };

    let config = &if fitted.painter.is_some() { fitted.config.clone() } else { fitted.config.for_holes() };
    let (mut mean, mut sd) =
        (array.clone(), Array { shape: array.shape.clone(), values: vec![0f32; holes.len()].into() });
    let (mut pending, key) = (rows.iter(), posterior_key(seed));
    let chunks = Chunks { fitted, config, data, rows, keyed: Keyed::ByContent(key) };
    let moments = |steps: &mut dyn Iterator<Item = Matrix>, noise: Matrix| {
        let steps: Vec<_> = steps.collect();
        let means = average(steps.iter().cloned(), config.chains);
        let squares = average(steps.into_iter().map(|step| step.square() + noise.clone()), config.chains);
        let sds: Vec<f32> =
            means.iter().zip(squares).map(|(mean, square)| (square - mean * mean).max(0.0).sqrt()).collect();
        (means, sds)
    };
    let health = complete(chunks, watcher, moments, |(means, sds)| {
        for ((means, sds), &row) in means.chunks(width).zip(sds.chunks(width)).zip(&mut pending) {
            paste(&mut mean.values, row, row, means, low);
            paste(&mut sd.values, row, row, sds, 0.0);
        }
    });

    let draws = draws.map(|count| {
        let mut result = array.repeat_rows(count);
        let (config, mut pending) = (&Config { chains: count.max(4), ..config.clone() }, rows.iter());
        let chunks = Chunks { fitted, config, data, rows, keyed: Keyed::ByNumber(key) };
        complete(
            chunks,
            watcher,
            |steps, _| values(steps.next().expect("a kept step")),
            |last| {
                for (chains, &row) in last.chunks(config.chains * width).zip(&mut pending) {
                    for (draw, image) in chains.chunks(width).take(count).enumerate() {
                        paste(&mut result.values, row * count + draw, row, image, low);
                    }
                }
            },
        );
        result
    });
    Ok(Inpainted { mean, sd, draws, health })
}
