//! Markov chains that see only a batched log density and its gradient.

mod adapt;
mod diagnostics;
mod langevin;
mod mala;
mod metropolis;
mod whiten;

pub use adapt::StepSizes;
pub use diagnostics::{Mixing, Tally};
pub use langevin::Langevin;
pub use mala::Mala;
pub use metropolis::accept;
pub use whiten::{Ellipsoids, Whitened};

use crate::random::Noise;
use crate::tensor::Matrix;

/// Where a batch of chains stands, one to a row.
#[derive(Clone, Debug)]
pub struct State {
    /// The points.
    pub position: Matrix,
    /// Their log densities, as a column, up to a constant for each row.
    pub log_density: Matrix,
    /// The gradients of those.
    pub gradient: Matrix,
}

impl State {
    /// Takes `other`'s rows where the column `moved` is true.
    fn replace(self, moved: burn::tensor::Tensor<2, burn::tensor::Bool>, other: Self) -> Self {
        let wide = moved.clone().expand(self.position.dims());
        Self {
            position: self.position.mask_where(wide.clone(), other.position),
            log_density: self.log_density.mask_where(moved, other.log_density),
            gradient: self.gradient.mask_where(wide, other.gradient),
        }
    }
}

/// A density for each row, up to a constant.
pub trait LogDensity {
    /// The log densities and their gradients at `position`.
    fn at(&self, position: Matrix) -> State;
}

impl<F: Fn(Matrix) -> (Matrix, Matrix)> LogDensity for F {
    fn at(&self, position: Matrix) -> State {
        let (log_density, gradient) = self(position.clone());
        State { position, log_density, gradient }
    }
}

/// What one step did, as columns with a row for each chain.
#[derive(Debug)]
pub struct Transition {
    /// The probability with which the proposal was accepted.
    pub acceptance: Matrix,
    /// 1 where the proposal blew up and was refused, and 0 elsewhere.
    pub diverged: Matrix,
}

/// A transition kernel.
pub trait Sampler: Sync {
    /// Moves every chain once. `step_size` is eta of Eq. 33, for each chain or for each of its coordinates.
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition);

    /// The acceptance to which step sizes are adapted, if they are.
    fn ideal_acceptance(&self) -> Option<f32>;
}
