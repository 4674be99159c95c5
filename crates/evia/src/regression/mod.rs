//! The Bayesian network of section K.6 of the bounds paper, and what it predicts.

mod gaps;
mod learn;
mod network;
mod predictive;

pub use gaps::InputModel;
pub use learn::Learner;
pub use network::{BayesianNetwork, Examples};
pub use predictive::Predictive;
