//! The distribution of the latents given a row, and ways to draw from it.

mod evidence;
mod gibbs;
mod importance;
mod infer;
mod proposal;
mod start;

pub use evidence::{Evidence, ROUND, evidence, most_gradients};
pub use gibbs::{Gibbs, GibbsWeights};
pub use importance::Importance;
pub use infer::{Health, HealthSummary, run_chains};

use crate::config::{Config, SamplerName};
use crate::sampler::{Langevin, Mala, Sampler};

/// The sampler that the settings name.
pub fn sampler(config: &Config) -> &'static dyn Sampler {
    match config.sampler {
        SamplerName::Mala => &Mala,
        SamplerName::Langevin => &Langevin,
    }
}
