//! The distribution of the latents given a row, and ways to draw from it.

mod evidence;
mod gibbs;
mod health;
mod importance;
mod infer;
mod proposal;
mod start;

pub use evidence::{DRAWS_PER_ROUND, Evidence, evidence, max_gradients};
pub use gibbs::{Gibbs, GibbsWeights, generate};
pub use health::{Health, HealthSummary};
pub use importance::Importance;
pub use infer::run_chains;

use crate::sampler::{SamplerKind, SamplerSettings};
use crate::settings;

settings! {
    /// How the posterior of a trained model is sampled, and its evidence estimated.
    PosteriorSettings {
        /// The chains for each row.
        chains: usize = 4 => UP_TO_1024,
        /// The draws from the encoder for each chain, among which the starting points are resampled.
        candidates: usize = 1 => UP_TO_1024,
        /// The steps of a chain that are discarded.
        burn_in: usize = 16 => ITERATIONS,
        /// The steps that are kept.
        kept_steps: usize = 24 => SOME_ITERATIONS,
        /// The steps on w(z) + log p(z) that refine a draw from the prior.
        generation_steps: usize = 0 => ITERATIONS,
        /// The importance draws for a row's evidence.
        evidence_draws: usize = 256 => Allowed(|it| (16..=65_536).contains(it), "from 16 to 65,536"),
        /// The steps of annealed importance sampling, for a row whose plain weights are poor. Zero never anneals.
        annealing_steps: usize = 64 => ITERATIONS,
        /// The weight on log p(x | z) when inpainting.
        hole_weight: f64 = 1.0 => POSITIVE,
    } with {
        /// The transition kernel.
        sampler: SamplerSettings,
        /// The weights of the Gibbs posterior's terms.
        target: GibbsWeights,
    }
}

impl PosteriorSettings {
    /// These settings for inpainting, whichever method trained the model.
    ///
    /// The target is the plain posterior p(z | x). The critic was fitted to whole images and would drag a looser
    /// posterior away, and a few steps of an inexact sampler would hardly leave the encoder's output.
    pub fn for_inpainting(&self) -> Self {
        let plain = GibbsWeights { critic_weight: 0.0, ..Default::default() };
        let target = GibbsWeights { cost_weight: self.hole_weight, tether: self.target.tether, ..plain };
        if self.sampler.name.recipe().kind == SamplerKind::Exact {
            return Self { target, ..self.clone() };
        }
        let (burn_in, kept_steps) = (self.burn_in.max(40), self.kept_steps.max(24));
        Self { target, sampler: SamplerSettings::default(), burn_in, kept_steps, ..self.clone() }
    }

    /// These settings for the plain posterior, with chains long enough to show its shape.
    ///
    /// The starting points are not resampled. That could put them all in one mode, and hide the others.
    fn for_evidence(&self, latents: usize) -> Self {
        let (burn_in, kept_steps) = (self.burn_in.max(16 + latents / 2), self.kept_steps.max(8 + latents / 2));
        let (chains, target) = (self.chains.max(4), GibbsWeights { tether: 0.0, ..Default::default() });
        Self { hole_weight: 1.0, target, chains, candidates: 1, burn_in, kept_steps, ..self.clone() }.for_inpainting()
    }
}
