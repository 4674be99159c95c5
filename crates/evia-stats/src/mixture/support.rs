//! The sharp edges at which some points stop, and which a mixture that is fitted to them overruns.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rayon::prelude::*;

use super::Mixture;
use crate::random::{Generator, Key};
use crate::{Gaussian, mean_and_covariance, principal_axes};

/// Fewer points cannot tell an edge from a tail.
const MIN_POINTS: usize = 50;
/// With more dimensions than this, some direction looks like an edge by chance. Only the variables' own are tried.
const MAX_OBLIQUE_DIMENSIONS: usize = 6;
/// The random directions in which a curved rim is sought, and how many of them are also turned towards a flat side.
const DIRECTIONS: [usize; 2] = [192, 64];
/// The [`tail_ratio`] is about 0.1 at a flat side, 0.2 at the rim of a disc, 0.65 for a Gaussian and 1 for an
/// exponential tail.
const MAX_TAIL_RATIO: f64 = 0.4;
const MAX_FLAT_RATIO: f64 = 0.14;
/// The least overrun at an edge, as a multiple of its tail ratio. Among many directions, a Gaussian tail of a few
/// hundred points may reach that by chance. So no edge counts unless one of them has the second figure.
const MIN_EVIDENCE: [f64; 2] = [20.0, 45.0];
/// How far outside a point may be and still count as inside, in standard deviations. Many points may lie on an edge
/// itself, and the narrow Gaussian that stands for them must not lose half of its weight.
const SLACK: f64 = 1e-3;

/// How a direction came to be tried.
#[derive(Clone, Copy, PartialEq)]
enum Candidate {
    Axis,
    /// It was turned to face the points, in this many dimensions.
    Facet(usize),
    Random,
}

struct Edge {
    normal: DVector<f64>,
    limit: f64,
    ratio: f64,
    evidence: f64,
    candidate: Candidate,
}

/// A convex region: the points z at which each edge's `normal · z` is at most its `limit`.
pub struct Support {
    /// A column for each edge, along which the points have unit variance.
    normals: DMatrix<f64>,
    limits: DVector<f64>,
    /// The directions in which points are reflected. They follow the covariance, so a linear constraint is kept.
    mirrors: DMatrix<f64>,
    /// How a step along each of the `mirrors` changes the distance from each edge.
    couplings: DMatrix<f64>,
}

impl Support {
    /// The edges of some standardised `points` that the `mixture` overruns, if there are any.
    ///
    /// An edge needs two signs. The points do not thin out towards it as a tail does. And the mixture expects many
    /// points beyond the last one, where a right model expects one.
    pub fn find(points: &DMatrix<f64>, mixture: &Mixture, key: Key) -> Option<Self> {
        let (count, dimensions) = points.shape();
        if count < MIN_POINTS {
            return None;
        }
        let (_, covariance) = mean_and_covariance(points);
        let edge = |(normal, candidate): (DVector<f64>, Candidate)| {
            let variance = normal.dot(&(&covariance * &normal));
            let normal = (variance > 1e-6).then(|| normal / variance.sqrt())?;
            // Each angle that was fitted brings one more point to the very edge.
            let angles = if let Candidate::Facet(rank) = candidate { rank - 1 } else { 0 };
            let along = points * &normal;
            let (limit, ratio) = (along.max(), tail_ratio(along.data.into(), angles));
            let overrun = count as f64 * mass_beyond(mixture, &normal, limit + SLACK);
            // The more freely a direction was chosen, the more evidence it needs.
            let least = if candidate == Candidate::Axis { 0.1 } else { 0.2 };
            let evidence = overrun / (ratio * (1.0 + 0.5 * angles as f64)).max(least);
            let is_edge = ratio < MAX_TAIL_RATIO && evidence > MIN_EVIDENCE[0];
            is_edge.then_some(Edge { normal, limit, ratio, evidence, candidate })
        };
        let axis = |at: usize| DVector::from_fn(dimensions, |row, _| f64::from(row == at));
        let axes = (0..dimensions).flat_map(|at| [axis(at), -axis(at)]).map(|it| (it, Candidate::Axis));
        let candidates = Vec::from_iter(axes.chain(oblique_directions(points, key)));
        let found: Vec<Edge> = candidates.into_par_iter().filter_map(edge).collect();
        if !found.iter().any(|it| it.evidence > MIN_EVIDENCE[1]) {
            return None;
        }
        let mut edges: Vec<Edge> = Vec::new();
        for edge in found {
            // Seen at a slant, a flat side still looks sharp, but a cut there would cross the side's continuation.
            let is_slant = |known: &Edge| edge.candidate == Candidate::Random && known.ratio < MAX_FLAT_RATIO;
            let mirror = &covariance * &edge.normal;
            if edges.iter().all(|known| known.normal.dot(&mirror) < if is_slant(known) { 0.9 } else { 0.9999 }) {
                edges.push(edge);
            }
        }
        let (normals, limits): (Vec<_>, Vec<_>) = edges.into_iter().map(|it| (it.normal, it.limit)).unzip();
        let normals = DMatrix::from_columns(&normals);
        let mirrors = covariance * &normals;
        Some(Self { couplings: normals.tr_mul(&mirrors), normals, limits: limits.into(), mirrors })
    }

    /// The number of edges.
    pub fn edges(&self) -> usize {
        self.limits.len()
    }

    /// How far each of the `points`, which follow one another, lies beyond each edge. A point has a column.
    fn excesses(&self, points: &[f64]) -> DMatrix<f64> {
        let dimensions = self.normals.nrows();
        let points = DMatrix::from_column_slice(dimensions, points.len() / dimensions, points);
        let mut along = self.normals.transpose() * points;
        along.column_iter_mut().for_each(|mut own| own -= &self.limits);
        along
    }

    /// Rejection sampling: of some `draws` under a `prior`, those that remain if it is folded at the edges.
    ///
    /// A fitted density sags towards an edge, and its mirror image makes that up. Without a prior, it is only cut.
    pub fn thin(&self, draws: &[f64], prior: Option<&Mixture>, generator: &mut Generator) -> Vec<f64> {
        let (dimensions, excesses) = (self.normals.nrows(), self.excesses(draws));
        let inside = draws.chunks(dimensions).zip(excesses.column_iter()).filter(|(_, excess)| excess.max() <= SLACK);
        let (inside, excesses): (Vec<_>, Vec<_>) = inside.unzip();
        let mut weights = vec![1.0; inside.len()];
        if let Some(prior) = prior {
            let log_densities =
                |all: &[f64]| prior.evaluate(&DMatrix::from_row_slice(all.len() / dimensions, dimensions, all)).0;
            let own = log_densities(&inside.concat());
            for edge in 0..self.edges() {
                // A mirror image counts if it is near, and would be folded back at this same edge.
                let has_image = |&at: &usize| {
                    let depth = -excesses[at][edge];
                    let beyond = |other| excesses[at][other] + 2.0 * depth * self.couplings[(other, edge)];
                    (SLACK..1.0).contains(&depth) && (0..self.edges()).all(|other| beyond(other) < depth + 1e-9)
                };
                let near = Vec::from_iter((0..inside.len()).filter(has_image));
                let image = |&at: &usize| {
                    let step = -2.0 * excesses[at][edge];
                    inside[at].iter().zip(self.mirrors.column(edge)).map(move |(it, mirror)| it + step * mirror)
                };
                for (&at, image) in near.iter().zip(&log_densities(&Vec::from_iter(near.iter().flat_map(image)))) {
                    weights[at] *= 1.0 + (image - own[at]).exp().min(1.0);
                }
            }
        }
        let most = weights.iter().copied().fold(1.0, f64::max);
        let kept = inside.into_iter().zip(weights).filter(|(_, weight)| generator.random::<f64>() * most < *weight);
        kept.flat_map(|(draw, _)| draw).copied().collect()
    }

    /// Reflects `points`, which follow one another, at the edges until they are inside. Returns each one's edges.
    pub fn fold(&self, points: &mut [f64]) -> Vec<Vec<usize>> {
        let (dimensions, mut excesses) = (self.normals.nrows(), self.excesses(points));
        let each = points.chunks_mut(dimensions).zip(excesses.column_iter_mut()).map(|(point, mut excess)| {
            let mut edges = Vec::new();
            // A diverging trajectory could be reflected without end, and will be rejected anyway.
            while edges.len() < 64 + 4 * dimensions {
                let (edge, most) = excess.argmax();
                if most.is_nan() || most <= 0.0 {
                    break;
                }
                point.iter_mut().zip(self.mirrors.column(edge)).for_each(|(it, mirror)| *it -= 2.0 * most * mirror);
                excess.axpy(-2.0 * most, &self.couplings.column(edge), 1.0);
                edges.push(edge);
            }
            edges
        });
        each.collect()
    }

    /// Turns `gradients` at folded points into gradients at the points from which [`Self::fold`] took these `paths`.
    pub fn unfold(&self, gradients: &mut [f64], paths: &[Vec<usize>]) {
        for (gradient, edges) in gradients.chunks_mut(self.normals.nrows()).zip(paths) {
            for &edge in edges.iter().rev() {
                let along: f64 = gradient.iter().zip(self.mirrors.column(edge)).map(|(a, b)| a * b).sum();
                gradient.iter_mut().zip(self.normals.column(edge)).for_each(|(it, normal)| *it -= 2.0 * along * normal);
            }
        }
    }
}

/// The scale of the outermost values over that of the next ones, after the `skipped` largest.
///
/// The i-th gap from the top, times i, estimates the tail's scale there (Rényi's representation).
fn tail_ratio(mut values: Vec<f64>, skipped: usize) -> f64 {
    values.sort_unstable_by(|a, b| b.total_cmp(a));
    let outer = (0.7 * (values.len() as f64).sqrt()) as usize;
    let gaps = values.windows(2).zip(1u32..).map(|(pair, rank)| (pair[0] - pair[1]) * f64::from(rank));
    let gaps = Vec::from_iter(gaps.skip(skipped).take((10 * outer).min(values.len() / 2)));
    let [outer, inner] = [&gaps[..outer], &gaps[outer..]].map(|it| it.iter().sum::<f64>() / it.len() as f64);
    if outer == 0.0 { 0.0 } else { outer / inner }
}

/// The probability that `normal · z` is above `limit`.
fn mass_beyond(mixture: &Mixture, normal: &DVector<f64>, limit: f64) -> f64 {
    let part = |(weight, Gaussian { mean, covariance }): &(f64, Gaussian)| {
        let distance = (limit - normal.dot(mean)) / covariance.root().0.tr_mul(normal).norm();
        weight * libm::erfc(distance / std::f64::consts::SQRT_2) / 2.0
    };
    mixture.components.iter().map(part).sum()
}

/// Directions that may face a flat side or a curved rim.
fn oblique_directions(points: &DMatrix<f64>, key: Key) -> Vec<(DVector<f64>, Candidate)> {
    let (axes, variances) = principal_axes(points);
    let rank = variances.iter().take_while(|&&variance| variance > 1e-6).count();
    if !(2..=MAX_OBLIQUE_DIMENSIONS).contains(&rank) {
        return Vec::new();
    }
    let whitening = DMatrix::from_fn(points.ncols(), rank, |at, axis| axes[(axis, at)] / variances[axis].sqrt());
    let (whitened, sphere, generator) =
        (points * &whitening, Gaussian::isotropic(vec![0.0; rank], 1.0), &mut key.generator());
    let starts = Vec::from_iter((0..DIRECTIONS[0]).map(|_| sphere.draw(generator).normalize()));
    let facets: Vec<_> = starts[..DIRECTIONS[1]].par_iter().map(|start| facet(&whitened, start.clone())).collect();
    let facets = facets.iter().map(|it| (&whitening * it, Candidate::Facet(rank)));
    facets.chain(starts.iter().map(|it| (&whitening * it, Candidate::Random))).collect()
}

/// Turns a `normal` to the nearest flat side of some whitened points, which is where their reach along it is least.
fn facet(points: &DMatrix<f64>, mut normal: DVector<f64>) -> DVector<f64> {
    for step in 0..60 {
        // Gradient descent on a soft maximum that hardens.
        let (softness, along) = (0.3 * 0.92f64.powi(step), points * &normal);
        let most = along.max();
        let weights = along.map(|it| if it > most - 20.0 * softness { ((it - most) / softness).exp() } else { 0.0 });
        let outermost = points.tr_mul(&weights) / weights.sum();
        normal = (&normal - (&outermost - &normal * outermost.dot(&normal)) * softness).normalize();
    }
    normal
}
