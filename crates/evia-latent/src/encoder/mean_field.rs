//! The Gaussian that every encoder starts from, or is summarised by.

use evia_stats::HALF_LOG_TAU;

use super::Draws;
use crate::{Matrix, Noise, mean_copies, repeat_rows};

/// A diagonal Gaussian for each row: the encoder's approximation of the posterior.
#[derive(Clone, Debug)]
pub struct MeanField {
    /// The means: the anchor of Eq. 20.
    pub mean: Matrix,
    /// The logarithms of the standard deviations.
    pub log_sd: Matrix,
}

impl MeanField {
    /// A copy that is detached from any autodiff graph.
    pub fn frozen(&self) -> Self {
        Self { mean: self.mean.clone().inner(), log_sd: self.log_sd.clone().inner() }
    }

    /// Each row `copies` times in succession.
    pub fn repeated(&self, copies: usize) -> Self {
        Self { mean: repeat_rows(self.mean.clone(), copies), log_sd: repeat_rows(self.log_sd.clone(), copies) }
    }

    pub(crate) fn sd(&self) -> Matrix {
        self.log_sd.clone().exp()
    }

    /// The reparameterisation: the points that lie `offset` standard deviations from the means.
    pub fn place(&self, offset: Matrix) -> Matrix {
        self.sd() * offset + self.mean.clone()
    }

    /// Standardises `z`: the inverse of [`Self::place`].
    pub fn offset(&self, z: Matrix) -> Matrix {
        (z - self.mean.clone()) / self.sd()
    }

    /// One draw for each row.
    pub fn draw(&self, noise: &mut Noise) -> Matrix {
        self.place(noise.normal(self.mean.dims()[1]))
    }

    /// The log density, as a column, at the points with this `offset`.
    pub fn log_density(&self, offset: Matrix) -> Matrix {
        (offset.square() * -0.5 - self.log_sd.clone() - HALF_LOG_TAU).sum_dim(1)
    }

    /// The points at this `offset`, with their log density and its gradient.
    pub fn draws(&self, offset: Matrix) -> Draws {
        let score = Some(-offset.clone() / self.frozen().sd());
        Draws { z: self.place(offset.clone()), log_density: self.log_density(offset), score }
    }

    /// The Gaussian with the mean and variance of each run of `copies` points.
    pub fn matching(points: Matrix, copies: usize) -> Self {
        let mean = mean_copies(points.clone(), copies);
        let variance = mean_copies((points - repeat_rows(mean.clone(), copies)).square(), copies);
        Self { mean, log_sd: (variance + 1e-12).log() * 0.5 }
    }
}
