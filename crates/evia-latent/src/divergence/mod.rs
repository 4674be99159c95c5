//! Measures of the distance between the pooled posterior and the prior.

mod critic;
mod dual;
mod mmd;
mod pairs;
mod sinkhorn;
mod spectral;

pub use critic::{Critic, CriticLoss, CriticSettings, GradientPenalty, Sides};
pub use dual::Divergence;
pub use mmd::mmd;
pub use pairs::Mismatch;
pub use sinkhorn::Sinkhorn;
pub use spectral::Spectral;
