//! Anomaly scores that are on one scale for every missingness pattern.
//!
//! A row with fewer cells has another density for that reason alone. So rows are drawn from the model and given the
//! same missing cells as a null distribution, and a row's score is how far its density falls below theirs.

use std::collections::HashMap;

use evia_latent::bound::log_mean_exp;
use evia_latent::posterior::Importance;
use evia_latent::{Autoencoder, Key, Matrix, Noise, Observed, doubles, matrix, values};
use evia_stats::{AnomalyScore, MAX_Z_SCORE, Split, average};
use serde::{Deserialize, Serialize};

use super::Scorer;
use crate::dataset::Effort;
use crate::table::KernelDensity;
use crate::{Watcher, in_shared_chunks};

/// The anomaly score of each of `rows`, given its log evidence under each member that scores it.
pub fn scores(scorer: &Scorer, rows: &[usize], evidences: &[Vec<f64>], watcher: &mut dyn Watcher) -> Vec<AnomalyScore> {
    let references = Vec::from_iter((0..scorer.ensemble.members.len()).map(|member| Reference::new(scorer, member)));
    let (mut indices, mut examples, mut nulls) = (HashMap::new(), Vec::new(), Vec::new());
    let pattern_index = |&row: &usize| {
        *indices.entry(pattern(scorer, row)).or_insert_with(|| {
            examples.push(row);
            examples.len() - 1
        })
    };
    let patterns: Vec<usize> = rows.iter().map(pattern_index).collect();
    let work =
        |rows: &[usize]| Vec::from_iter(rows.iter().map(|&row| NullMoments::under(mask(scorer, row), &references)));
    in_shared_chunks(&examples, 8, watcher, "allowing for gaps", work, |chunk| nulls.extend(chunk));

    let kdes: Vec<&KernelDensity> = references.iter().flat_map(|it| &it.kde).map(|(kde, _)| kde).collect();
    let (out_of_fold_members, mut all) = (Split::out_of_fold_members(references.len()), Vec::new());
    let work = |chunk: &[usize]| {
        let cells =
            Vec::from_iter(chunk.iter().filter(|_| !kdes.is_empty()).flat_map(|&at| scorer.data.values(rows[at])));
        let smoothed: Vec<_> = kdes.iter().map(|kde| kde.log_density(&cells)).collect();
        let score = |(offset, &at): (usize, &usize)| {
            let members = scorer.members_for(rows[at]);
            let smoothed: Vec<f64> = members.filter_map(|member| Some(smoothed.get(member)?[offset])).collect();
            let views = [&evidences[at], if smoothed.is_empty() { &evidences[at] } else { &smoothed }];
            nulls[patterns[at]].standardise(views.map(|parts| as_if_held_out(parts, out_of_fold_members)))
        };
        chunk.iter().enumerate().map(score).collect::<Vec<_>>()
    };
    in_shared_chunks(&Vec::from_iter(0..rows.len()), 256, watcher, "calibrating", work, |chunk| all.extend(chunk));
    all
}

/// The mean log density under mixtures of as many members as score a held-out row. Larger ones would flatter a new row.
fn as_if_held_out(parts: &[f64], size: usize) -> f64 {
    let mixture = |first: usize| log_mean_exp(&Vec::from_iter(parts.iter().copied().cycle().skip(first).take(size)));
    (0..parts.len()).map(mixture).sum::<f64>() / parts.len() as f64
}

/// Which cells of a row the model sees, as a row of 0 and 1.
fn mask(scorer: &Scorer, row: usize) -> Matrix {
    scorer.data.unclipped(scorer.ensemble.config, 0, &[row]).0.known()
}

/// A hash of a row's missingness pattern.
pub fn pattern(scorer: &Scorer, row: usize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&values(mask(scorer, row))))
}

/// Rows drawn from one member, from which the null distribution is estimated.
struct Reference<'a> {
    model: &'a Autoencoder,
    z: Matrix,
    cells: Matrix,
    /// What each cell adds to a log density in the file's units.
    log_jacobians: Matrix,
    /// For a table, the member's kernel density estimate, and the rows in the file's units.
    kde: Option<(KernelDensity<'a>, Vec<f64>)>,
    draws: usize,
    key: Key,
}

impl<'a> Reference<'a> {
    fn new(Scorer { ensemble, data, .. }: &Scorer<'a>, member: usize) -> Self {
        // The model's own seed, so that scoring and calibration share their error.
        let (model, key) = (&ensemble.members[member], Key::new(ensemble.config.seed).with("usual").at(member));
        let Effort { reference_rows: count, reference_draws: draws, .. } = data.effort(0);
        let noise = &mut Noise::new([key], count.div_ceil(ensemble.members.len()));
        let z = model.prior.draw(noise);
        let cells = model.decoder.draw(z.clone(), noise).clamp(-MAX_Z_SCORE, MAX_Z_SCORE);
        let width = cells.dims()[1];
        let terms = values(cells.clone()).into_iter().zip((0..width).cycle());
        let terms = terms.map(|(value, cell)| data.log_jacobian(ensemble.config, member, cell, value) as f32);
        let kde = data.kernel_density(model, member, key.with("outline"));
        let kde = kde.map(|kde| (kde.decode(cells.clone()), kde)).map(|(rows, kde)| (kde, rows));
        Self { log_jacobians: matrix(terms.collect(), width), model, z, cells, kde, draws, key: key.with("draws") }
    }

    /// Each row's two views under a mask: its log evidence and its log kernel density. Images have the first twice.
    fn views(&self, mask: &Matrix) -> Vec<[f64; 2]> {
        let (Self { model, cells, draws, .. }, count) = (self, self.cells.dims()[0]);
        let observed = Observed::masked(cells.clone(), mask.clone().repeat_dim(0, count));
        // An image's encoder cannot take holes. Its whole image is at hand, and gives a bound that is close enough.
        let input = if self.kde.is_some() { observed.clone() } else { Observed::complete(cells.clone()) };
        let proposal = model.encoder.mean_field(&input);
        let drawn = Importance::draw(&proposal, &model.prior, *draws, &mut Noise::new([self.key], count * draws));
        let (lower, _) = drawn.weigh(model.decoder.given(&observed, *draws).log_likelihood(drawn.z.clone()));
        // A row's own latents are an exact draw of its posterior. Among the others they turn the bound upwards.
        let likelihood = model.decoder.given(&observed, 1).log_likelihood(self.z.clone());
        let joint = likelihood + model.prior.evaluate(self.z.clone()).0;
        let own = (joint - proposal.log_density(proposal.offset(self.z.clone())) - lower.clone()).clamp_max(5.0);
        let gap = ((own.exp() + *draws as f32) / (draws + 1) as f32).log();
        let evidences = doubles(lower + gap * 0.5 + (self.log_jacobians.clone() * mask.clone()).sum_dim(1));

        let smoothed = self.kde.as_ref().map_or(evidences.clone(), |(kde, rows)| {
            let known = values(mask.clone()).into_iter().cycle();
            let masked = rows.iter().zip(known).map(|(&value, known)| if known > 0.0 { value } else { f64::NAN });
            kde.log_density(&Vec::from_iter(masked))
        });
        evidences.into_iter().zip(smoothed).map(Into::into).collect()
    }
}

/// The moments of both views over the model's own rows, under one missingness pattern.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
struct NullMoments {
    means: [f64; 2],
    sds: [f64; 2],
    correlation: f64,
    cells: f64,
}

impl NullMoments {
    fn under(mask: Matrix, references: &[Reference]) -> Self {
        let views = references.iter().flat_map(|reference| reference.views(&mask));
        let rows: Vec<[f64; 2]> = views.filter(|[a, b]| (a + b).is_finite()).collect();
        let mean = |of: &dyn Fn(&[f64; 2]) -> f64| average(rows.iter().map(of));
        let means = [0, 1].map(|view| mean(&|row| row[view]));
        let covariance = |a: usize, b: usize| mean(&|row| (row[a] - means[a]) * (row[b] - means[b]));
        let sds = [0, 1].map(|view| covariance(view, view).sqrt().max(1e-3));
        Self { means, sds, correlation: covariance(0, 1) / (sds[0] * sds[1]), cells: doubles(mask).iter().sum() }
    }

    /// Under a Gaussian model the shortfall is a chi-squared, whose skew Wilson and Hilferty's cube root removes.
    fn standardise(self, log_densities: [f64; 2]) -> AnomalyScore {
        let spread = (2.0 / self.cells).sqrt();
        let root = |view: usize| (1.0 + spread * (self.means[view] - log_densities[view]) / self.sds[view]).cbrt();
        let views = [0, 1].map(|view| ((root(view) - 1.0) * 3.0 / spread + spread / 3.0) as f32);
        AnomalyScore { views, correlation: self.correlation.clamp(0.0, 1.0) as f32 }
    }
}
