//! Gaussian mixtures with full covariances, in double precision. Points are the rows of a matrix.

mod conjugate;
mod fit;
mod regularise;
mod split;
mod support;

pub use conjugate::Conjugate;
use evia_core::{Error, Result};
pub use fit::FittedMixture;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
pub use support::Support;

use crate::random::{Generator, choose};
use crate::{Covariance, Gaussian, weighted};

/// One component of a mixture, as a user specifies it.
#[derive(Clone, Debug)]
pub struct Part {
    /// The mixing weight. The weights need not sum to 1.
    pub weight: f64,
    /// The mean vector.
    pub mean: Vec<f64>,
    /// The covariance matrix, row by row.
    pub covariance: Vec<f64>,
}

/// A mixture of at least one Gaussian.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// Each Gaussian with its weight. The weights sum to 1.
    pub components: Vec<(f64, Gaussian)>,
}

impl Mixture {
    /// The mixture of these components. Fails if there are none, or one is invalid.
    pub fn new(parts: &[Part]) -> Result<Self> {
        let latents = parts.first().map_or(0, |part| part.mean.len());
        let component = |(part, number): (&Part, usize)| {
            let refuse = |problem: &str| Error::Data(format!("component {number} {problem}"));
            if part.mean.len() != latents || part.covariance.len() != latents * latents {
                return Err(refuse(&format!("is not for {latents} latents. Give each mean and spread that size")));
            }
            if !(part.weight > 0.0 && part.mean.iter().fold(part.weight, |sum, it| sum + it).is_finite()) {
                return Err(refuse("needs a positive weight and a finite mean"));
            }
            let covariance = DMatrix::from_row_slice(latents, latents, &part.covariance);
            let is_symmetric = (&covariance - covariance.transpose()).amax() <= 1e-6 * covariance.amax();
            let invalid = || refuse("needs a covariance that is symmetric and positive definite");
            let covariance = Covariance::of(covariance).filter(|_| is_symmetric).ok_or_else(invalid)?;
            Ok((part.weight, Gaussian { mean: part.mean.clone().into(), covariance }))
        };
        if latents == 0 {
            return Err(Error::Data("the mixture is empty. Give it a component with a mean".into()));
        }
        parts.iter().zip(1..).map(component).collect::<Result<_>>().map(Self::of)
    }

    /// The mixture of these components, with their weights normalised.
    pub fn of(mut components: Vec<(f64, Gaussian)>) -> Self {
        let total: f64 = components.iter().map(|(weight, _)| weight).sum();
        components.iter_mut().for_each(|(weight, _)| *weight /= total);
        Self { components }
    }

    /// A single isotropic Gaussian with zero mean.
    pub fn round(dimensions: usize, sd: f64) -> Self {
        Self::of(vec![(1.0, Gaussian::isotropic(vec![0.0; dimensions], sd))])
    }

    /// The number of variables.
    pub fn dimensions(&self) -> usize {
        self.components[0].1.mean.len()
    }

    /// The mean and the standard deviation of each variable.
    pub fn moments(&self) -> [DVector<f64>; 2] {
        let mean: DVector<f64> = self.components.iter().map(|(weight, part)| &part.mean * *weight).sum();
        let squares =
            |it: &Gaussian| (&it.mean - &mean).map(|x| x * x) + it.covariance.root().0.map(|x| x * x).column_sum();
        let variance: DVector<f64> = self.components.iter().map(|(weight, it)| squares(it) * *weight).sum();
        [mean, variance.map(f64::sqrt)]
    }

    /// The distribution of (z - centre) / scale.
    pub fn standardised(&self, centre: &DVector<f64>, scale: &DVector<f64>) -> Self {
        let standardise = |(weight, Gaussian { mean, covariance }): &(f64, Gaussian)| {
            let (root, log_det) = covariance.root();
            let root = root.map_with_location(|row, _, it| it / scale[row]);
            let whitening = covariance.whitening.map_with_location(|_, column, it| it * scale[column]);
            let covariance = Covariance::new(root, whitening, log_det - scale.map(f64::ln).sum());
            (*weight, Gaussian { mean: (mean - centre).component_div(scale), covariance })
        };
        Self { components: self.components.iter().map(standardise).collect() }
    }

    /// One draw with each of the `generators`, concatenated.
    pub fn draws(&self, generators: &mut [Generator]) -> Vec<f64> {
        let mut draws = Vec::new();
        for generator in generators {
            let chosen = choose(generator.random(), self.components.iter().map(|(weight, _)| *weight));
            draws.extend(&self.components[chosen].1.draw(generator));
        }
        draws
    }

    /// The log density at each point, and its gradient there.
    pub fn evaluate(&self, points: &DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
        let whitened = Vec::from_iter(self.components.iter().map(|(_, gaussian)| gaussian.whiten(points)));
        let terms = self.components.iter().zip(&whitened).map(|((weight, it), points)| it.log_density(points, *weight));
        let mut responsibilities = Vec::from_iter(terms);
        let log_density = normalise(&mut responsibilities);
        let mut gradient = DMatrix::zeros(points.nrows(), points.ncols());
        for (((_, gaussian), whitened), weights) in self.components.iter().zip(whitened).zip(&responsibilities) {
            gradient.gemm(-1.0, &weighted(whitened, weights), &gaussian.covariance.whitening, 1.0);
        }
        (log_density, gradient)
    }
}

/// Turns each Gaussian's log terms into its responsibilities for the points, and returns the points' log densities.
fn normalise(terms: &mut [DVector<f64>]) -> DVector<f64> {
    if let [only] = terms {
        return std::mem::replace(only, DVector::repeat(only.len(), 1.0));
    }
    let peaks = terms[1..].iter().fold(terms[0].clone(), |peaks, it| peaks.zip_map(it, f64::max));
    terms.iter_mut().for_each(|own| own.zip_apply(&peaks, |term, peak| *term = (*term - peak).max(-60.0).exp()));
    let sums: DVector<f64> = terms.iter().sum();
    terms.iter_mut().for_each(|own| own.component_div_assign(&sums));
    peaks + sums.map(f64::ln)
}
