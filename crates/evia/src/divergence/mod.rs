//! Measures of the distance between the pooled posterior and the prior.

mod critic;

pub use critic::{Critic, CriticLoss, GradientPenalty, Sides};
