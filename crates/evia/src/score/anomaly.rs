//! A row's density on one scale for every pattern of gaps.
//!
//! A row with fewer cells has another density for that reason alone. So rows are drawn from the model and given the
//! same gaps, and a row's surprise is how far its density falls below theirs.

use std::collections::HashMap;

use evia_latent::bound::log_mean_exp;
use evia_latent::posterior::Importance;
use evia_latent::{Autoencoder, Key, Matrix, Noise, Observed, doubles, matrix, values};
use evia_stats::{AnomalyScore, FARTHEST, Split, average};
use serde::{Deserialize, Serialize};

use super::Scorer;
use crate::dataset::Effort;
use crate::table::KernelDensity;
use crate::{Watcher, in_shared_chunks};

/// The surprise of each of `rows`, given its log evidence under each of its judges.
pub fn surprises(
    scorer: &Scorer,
    rows: &[usize],
    evidences: &[Vec<f64>],
    watcher: &mut dyn Watcher,
) -> Vec<AnomalyScore> {
    let references: Vec<Reference> =
        (0..scorer.ensemble.members.len()).map(|member| Reference::new(scorer, member)).collect();
    let (mut places, mut firsts, mut usual) = (HashMap::new(), Vec::new(), Vec::new());
    let place = |&row: &usize| {
        *places.entry(pattern(scorer, row)).or_insert_with(|| {
            firsts.push(row);
            firsts.len() - 1
        })
    };
    let items: Vec<_> = rows.iter().map(place).zip(rows.iter().zip(evidences)).collect();
    let work =
        |rows: &[usize]| rows.iter().map(|&row| NullMoments::under(mask(scorer, row), &references)).collect::<Vec<_>>();
    in_shared_chunks(&firsts, 8, watcher, "allowing for gaps", work, |some| usual.extend(some));

    let (judges, mut all) = (Split::holders(references.len()), Vec::new());
    let work = |items: &[(usize, (&usize, &Vec<f64>))]| {
        let cells = Vec::from_iter(
            items.iter().filter(|_| references[0].outline.is_some()).flat_map(|it| scorer.data.values(*it.1.0)),
        );
        let blurred: Vec<_> = references.iter().filter_map(|it| Some(it.outline.as_ref()?.0.at(&cells))).collect();
        let surprise = |(at, &(place, (&row, evidences))): (usize, &(usize, (&usize, &Vec<f64>)))| {
            let blurred: Vec<f64> = scorer.judges(row).filter_map(|member| Some(blurred.get(member)?[at])).collect();
            let views = [evidences, if blurred.is_empty() { evidences } else { &blurred }];
            usual[place].surprise(views.map(|parts| as_if_held_out(parts, judges)))
        };
        items.iter().enumerate().map(surprise).collect::<Vec<_>>()
    };
    in_shared_chunks(&items, 256, watcher, "calibrating", work, |some| all.extend(some));
    all
}

/// The mean log density under mixtures of as many refits as judge a held-out row. Larger ones would flatter a new row.
fn as_if_held_out(parts: &[f64], judges: usize) -> f64 {
    let mixture =
        |first: usize| log_mean_exp(&parts.iter().copied().cycle().skip(first).take(judges).collect::<Vec<_>>());
    (0..parts.len()).map(mixture).sum::<f64>() / parts.len() as f64
}

/// Which cells of a row the model sees, as a row of 0 and 1.
fn mask(scorer: &Scorer, row: usize) -> Matrix {
    scorer.unclipped(0, &[row]).0.known()
}

/// What tells one pattern of gaps from another.
pub fn pattern(scorer: &Scorer, row: usize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&values(mask(scorer, row))))
}

/// Rows drawn from one refit.
struct Reference<'a> {
    model: &'a Autoencoder,
    z: Matrix,
    cells: Matrix,
    /// What each cell adds to a log density in the file's units.
    log_jacobians: Matrix,
    /// For a table, the blurred refit and the rows in the file's units.
    outline: Option<(KernelDensity<'a>, Vec<f64>)>,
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
        let cells = model.decoder.draw(z.clone(), noise).clamp(-FARTHEST, FARTHEST);
        let slopes = values(cells.clone()).into_iter().zip((0..cells.dims()[1]).cycle());
        let slopes = slopes.map(|(value, cell)| data.log_jacobian(ensemble.config, member, cell, value) as f32);
        let outline = data.kernel_density(model, member, key.with("outline"));
        let outline = outline.map(|it| (it.decode(cells.clone()), it)).map(|(rows, outline)| (outline, rows));
        Self {
            log_jacobians: matrix(slopes.collect(), cells.dims()[1]),
            model,
            z,
            cells,
            outline,
            draws,
            key: key.with("draws"),
        }
    }

    /// Both views of each row under a mask. Images have only the first, twice.
    fn views(&self, mask: &Matrix) -> Vec<[f64; 2]> {
        let (Self { model, cells, draws, .. }, count) = (self, self.cells.dims()[0]);
        let observed = Observed::masked(cells.clone(), mask.clone().repeat_dim(0, count));
        // An image's encoder cannot take holes. Its whole image is at hand, and gives a bound that is close enough.
        let guess = model.encoder.mean_field(&if self.outline.is_some() {
            observed.clone()
        } else {
            Observed::complete(cells.clone())
        });
        let drawn = Importance::draw(&guess, &model.prior, *draws, &mut Noise::new([self.key], count * draws));
        let (lower, _) = drawn.weigh(model.decoder.given(&observed, *draws).log_likelihood(drawn.z.clone()));
        // A row's own latents are an exact draw of its posterior. Among the others they turn the bound upwards.
        let joint =
            model.decoder.given(&observed, 1).log_likelihood(self.z.clone()) + model.prior.evaluate(self.z.clone()).0;
        let own = (joint - guess.log_density(guess.offset(self.z.clone())) - lower.clone()).clamp_max(5.0);
        let gap = ((own.exp() + *draws as f32) / (draws + 1) as f32).log();
        let evidences = doubles(lower + gap * 0.5 + (self.log_jacobians.clone() * mask.clone()).sum_dim(1));

        let blurred = self.outline.as_ref().map_or(evidences.clone(), |(outline, rows)| {
            let known = values(mask.clone()).into_iter().cycle();
            outline.at(&rows
                .iter()
                .zip(known)
                .map(|(&it, known)| if known > 0.0 { it } else { f64::NAN })
                .collect::<Vec<_>>())
        });
        evidences.into_iter().zip(blurred).map(Into::into).collect()
    }
}

/// Both views of the model's own rows under one pattern of gaps.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
struct NullMoments {
    means: [f64; 2],
    sds: [f64; 2],
    correlation: f64,
    cells: f64,
}

impl NullMoments {
    fn under(mask: Matrix, references: &[Reference]) -> Self {
        let rows: Vec<[f64; 2]> =
            references.iter().flat_map(|it| it.views(&mask)).filter(|[a, b]| (a + b).is_finite()).collect();
        let mean = |of: &dyn Fn(&[f64; 2]) -> f64| average(rows.iter().map(of));
        let means = [0, 1].map(|view| mean(&|row| row[view]));
        let covariance = |a: usize, b: usize| mean(&|row| (row[a] - means[a]) * (row[b] - means[b]));
        let sds = [0, 1].map(|view| covariance(view, view).sqrt().max(1e-3));
        Self { means, sds, correlation: covariance(0, 1) / (sds[0] * sds[1]), cells: doubles(mask).iter().sum() }
    }

    /// Under a Gaussian model the shortfall is a chi-squared, whose skew Wilson and Hilferty's cube root removes.
    fn surprise(self, log_densities: [f64; 2]) -> AnomalyScore {
        let spread = (2.0 / self.cells).sqrt();
        let root = |view: usize| (1.0 + spread * (self.means[view] - log_densities[view]) / self.sds[view]).cbrt();
        let views = [0, 1].map(|view| ((root(view) - 1.0) * 3.0 / spread + spread / 3.0) as f32);
        AnomalyScore { views, correlation: self.correlation.clamp(0.0, 1.0) as f32 }
    }
}
