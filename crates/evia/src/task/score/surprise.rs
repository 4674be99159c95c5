//! Evidence on one scale for every pattern of gaps.
//!
//! A row with fewer cells has another evidence for that reason alone. So rows are drawn from the model and given the
//! same gaps, and a row's surprise is how far its evidence falls below theirs.

use std::collections::HashMap;

use super::weigh::Panel;
use crate::data::Dataset;
use crate::density::{FARTHEST, Observed};
use crate::posterior::Importance;
use crate::random::{Key, Noise};
use crate::task::{Watcher, in_chunks};
use crate::tensor::{Matrix, doubles, matrix, values};

/// The rows drawn in all, and the importance draws for each, for a table and for images.
const EFFORT: [[usize; 2]; 2] = [[256, 16], [64, 2]];

/// The evidence of the model's own rows under one pattern of gaps.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    mean: f64,
    sd: f64,
    cells: usize,
}

impl Usual {
    /// Roughly a standard normal score, and high for an odd row. It is NaN for a row with no cells.
    ///
    /// Under a Gaussian model the shortfall is a chi-squared, whose skew Wilson and Hilferty's cube root removes.
    pub fn surprise(self, log_evidence: f64) -> f32 {
        let spread = (2.0 / self.cells as f64).sqrt();
        let root = (1.0 + spread * (self.mean - log_evidence) / self.sd).cbrt();
        ((root - 1.0) * 3.0 / spread + spread / 3.0) as f32
    }
}

/// One refit's rows, with the log Jacobian of each cell.
struct Simulated {
    cells: Matrix,
    log_slopes: Matrix,
}

/// Which cells of a row the model sees, as a row of 0 and 1.
fn mask(panel: &Panel, row: usize) -> Matrix {
    panel.exact(0, &[row]).0.known()
}

/// What tells one pattern of gaps from another.
pub fn pattern(panel: &Panel, row: usize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&values(mask(panel, row))))
}

/// What is usual for each of these rows' patterns.
pub fn usual(panel: &Panel, rows: &[usize], watcher: &mut dyn Watcher) -> Vec<Usual> {
    let (models, is_table) = (&panel.fitted.models, matches!(panel.data, Dataset::Table(_)));
    // The model's seed, so that scoring and calibration share their error.
    let key = Key::new(panel.fitted.config.seed).with("usual");
    let [count, draws] = EFFORT[usize::from(!is_table)];
    let count = count.div_ceil(models.len());
    let simulate = |refit: usize| {
        let (model, noise) = (&models[refit], &mut Noise::new([key.at(refit)], count));
        let cells = model.decoder.draw(model.prior.draw(noise), noise).clamp(-FARTHEST, FARTHEST);
        let width = cells.dims()[1];
        let slopes = values(cells.clone()).into_iter().zip((0..width).cycle());
        let slopes =
            slopes.map(|(value, cell)| panel.data.log_slope(panel.fitted.config.likelihood, refit, cell, value) as f32);
        Simulated { cells, log_slopes: matrix(slopes.collect(), width) }
    };
    let simulated: Vec<Simulated> = (0..models.len()).map(simulate).collect();

    let under = |&row: &usize| {
        let mask = mask(panel, row);
        let evidences = models.iter().zip(&simulated).flat_map(|(model, Simulated { cells, log_slopes })| {
            let observed = Observed::masked(cells.clone(), mask.clone().repeat_dim(0, count));
            // An image's encoder cannot take holes. Its whole image is at hand, and gives a bound that is close enough.
            let guess =
                model.encoder.guess(&if is_table { observed.clone() } else { Observed::complete(cells.clone()) });
            let drawn = Importance::draw(&guess, &model.prior, draws, &mut Noise::new([key], count * draws));
            let (bounds, _) = drawn.weigh(model.decoder.given(&observed, draws).log_likelihood(drawn.z.clone()));
            doubles(bounds + (log_slopes.clone() * mask.clone()).sum_dim(1))
        });
        let evidences: Vec<f64> = evidences.filter(|it| it.is_finite()).collect();
        let mean = evidences.iter().sum::<f64>() / evidences.len() as f64;
        let variance = evidences.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / evidences.len() as f64;
        Usual { mean, sd: variance.sqrt().max(1e-3), cells: values(mask).iter().sum::<f32>() as usize }
    };
    let (mut places, mut firsts, mut found) = (HashMap::new(), Vec::new(), Vec::new());
    let place = |&row: &usize| {
        *places.entry(pattern(panel, row)).or_insert_with(|| {
            firsts.push(row);
            firsts.len() - 1
        })
    };
    let places: Vec<usize> = rows.iter().map(place).collect();
    let work = |rows: &[usize]| rows.iter().map(under).collect::<Vec<_>>();
    in_chunks(&firsts, 8, watcher, "allowing for gaps", work, |some| found.extend(some));
    places.into_iter().map(|place| found[place]).collect()
}
