//! The distribution of the latents given a row, and ways to draw from it.

mod evidence;
mod gibbs;
mod importance;
mod infer;
mod proposal;
mod start;

pub use evidence::{Evidence, ROUND, evidence, most_gradients};
pub use gibbs::{Gibbs, GibbsWeights, generate};
pub use importance::Importance;
pub use infer::{Health, HealthSummary, run_chains};

use crate::config::{Config, SamplerName};
use crate::sampler::{Concrete, Hmc, Langevin, Mala, Sampler, Stein, Sweep};

/// The sampler that the settings name, for this many chains to a row.
pub fn sampler(config: &Config, chains: usize) -> Box<dyn Sampler> {
    let hmc = Hmc { leapfrog_steps: config.leapfrog_steps };
    match config.sampler {
        SamplerName::Mala => Box::new(Mala),
        SamplerName::Langevin => Box::new(Langevin),
        SamplerName::Hmc => Box::new(hmc),
        SamplerName::Svgd => Box::new(Stein { particles: chains }),
        SamplerName::Gibbs => Box::new(Sweep),
        SamplerName::Concrete => Box::new(Concrete { temperature: config.relaxation as f32, flight: hmc }),
    }
}
