//! The distribution of the latents given a row, and ways to draw from it.

mod evidence;
mod gibbs;
mod health;
mod importance;
mod infer;
mod proposal;
mod start;

pub use evidence::{Evidence, evidence};
pub(crate) use evidence::{ROUND, most_gradients};
pub use gibbs::{Gibbs, GibbsWeights, generate};
pub use health::{Health, HealthSummary};
pub use importance::Importance;
pub use infer::run_chains;

use crate::config::Config;
use crate::sampler::{Sampler, Tuning};

/// The sampler that the settings name, for this many chains to a row.
pub fn sampler(config: &Config, chains: usize) -> Box<dyn Sampler> {
    let tuning = Tuning { chains, leapfrog_steps: config.leapfrog_steps, relaxation: config.relaxation as f32 };
    (config.sampler.recipe().build)(tuning)
}
