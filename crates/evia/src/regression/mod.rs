//! The Bayesian network of section K.6 of the bounds paper, and what it predicts.

mod gaps;
mod network;
mod predictive;

pub use gaps::InputModel;
pub use network::{BayesianNetwork, Examples, Learner};
pub use predictive::Predictive;
