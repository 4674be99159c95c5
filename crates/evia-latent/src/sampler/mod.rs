//! Markov chains that see only a batched log density and its gradient.

mod adapt;
mod binary;
mod diagnostics;
mod hmc;
mod langevin;
mod mala;
mod metropolis;
mod stein;
mod whiten;

pub use adapt::StepSizes;
pub use binary::{Concrete, GibbsSweep};
pub use diagnostics::{Mixing, MoveCounts};
pub use hmc::Hmc;
pub use langevin::Langevin;
pub use mala::Mala;
pub use metropolis::accept;
pub use stein::Stein;
pub use whiten::{Ellipsoids, Whitened};

use crate::{Matrix, Noise, Result, registry, require, settings};

registry! {
    /// The transition kernel.
    SamplerName: Recipe {
        /// Metropolis-adjusted Langevin (MALA), preconditioned and adapted.
        Mala => mala::RECIPE,
        /// Unadjusted Langevin, at a fixed step size, as published.
        Langevin => langevin::RECIPE,
        /// Hamiltonian Monte Carlo, preconditioned and adapted.
        Hmc => hmc::RECIPE,
        /// Stein variational gradient descent.
        Svgd => stein::RECIPE,
        /// For binary latents: Gibbs sampling of each bit in turn.
        Gibbs => binary::SWEEP,
        /// For binary latents: steps on their Concrete relaxation.
        Concrete => binary::CONCRETE,
    }
}

/// What the rest of the library needs to know about a sampler.
pub struct Recipe {
    build: fn(&SamplerSettings, usize) -> Box<dyn Sampler>,
    /// What its draws are good for.
    pub kind: SamplerKind,
}

/// What a sampler's draws are good for.
#[derive(PartialEq)]
pub enum SamplerKind {
    /// The kernel leaves the target distribution invariant.
    Exact,
    /// The kernel is exact, on latents that are 0 or 1.
    Binary,
    /// The stationary distribution only approximates the target.
    Biased,
    /// A row's chains are interacting particles, which approximate the target only together.
    Coupled,
}

settings! {
    /// The Markov chains' transition kernel, and how much of it training uses.
    SamplerSettings {
        /// The kernel.
        #[serde(rename = "sampler")] name: SamplerName = SamplerName::Mala,
        /// eta: fixed for `langevin`, and for the others the value that adaptation starts from.
        step_size: f64 = 0.2 => POSITIVE,
        /// The leapfrog steps, one gradient each, in a move of `hmc` or `concrete`.
        leapfrog_steps: usize = 4 => UP_TO_1024,
        /// The temperature of the Concrete relaxation.
        relaxation: f64 = 0.5 => POSITIVE,
        /// The chains for each row in training, m. Gradients do more as further updates than as more chains.
        particles: usize = 1 => UP_TO_1024,
        /// The steps of each chain whenever its row is in a batch, T.
        sampler_steps: usize = 2 => ITERATIONS,
    }
}

impl SamplerSettings {
    /// The kernel, for this many chains to a row.
    pub fn build(&self, chains: usize) -> Box<dyn Sampler> {
        (self.name.recipe().build)(self, chains)
    }

    /// Refuses a kernel that does not suit the latents, or that would take no step.
    pub(crate) fn check_for(&self, are_binary: bool) -> Result<()> {
        let problem = match are_binary {
            true => "the latents are binary. Set `sampler` to gibbs or concrete",
            false => "that `sampler` is for ⟨solve⟩ with a binary prior. Set it to mala or hmc",
        };
        require((self.name.recipe().kind == SamplerKind::Binary) == are_binary, problem)?;
        require(self.sampler_steps > 0, "`sampler_steps` is 0, but must be at least 1")
    }
}

/// The current state of a batch of chains, one to a row.
#[derive(Clone, Debug)]
pub struct State {
    /// The points.
    pub position: Matrix,
    /// The log density at each point, as a column, up to a constant for each row.
    pub log_density: Matrix,
    /// The gradient of the log density at each point.
    pub gradient: Matrix,
}

impl State {
    /// The state under this density times a `power` of the other's, at the same points.
    pub fn times(self, other: Self, power: f32) -> Self {
        let log_density = self.log_density + other.log_density * power;
        Self { log_density, gradient: self.gradient + other.gradient * power, ..self }
    }

    /// Takes `other`'s rows where the column `moved` is true.
    fn replace(self, moved: burn::tensor::Tensor<2, burn::tensor::Bool>, other: Self) -> Self {
        let wide = moved.clone().expand(self.position.dims());
        let position = self.position.mask_where(wide.clone(), other.position);
        let log_density = self.log_density.mask_where(moved, other.log_density);
        Self { position, log_density, gradient: self.gradient.mask_where(wide, other.gradient) }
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
    /// 1 where the proposal diverged and was rejected, and 0 elsewhere.
    pub diverged: Matrix,
}

/// A transition kernel.
pub trait Sampler: Sync {
    /// Moves every chain once. `step_size` is eta of Eq. 33, for each chain or for each of its coordinates.
    fn step(&self, state: State, target: &dyn LogDensity, step_size: Matrix, noise: &mut Noise) -> (State, Transition);

    /// The target acceptance rate to which step sizes are adapted, if they are.
    fn target_acceptance(&self) -> Option<f32> {
        None
    }

    /// Whether each chain may be run in whitened variables of its own, which make the target isotropic.
    fn is_whitened(&self) -> bool {
        self.target_acceptance().is_some()
    }
}
