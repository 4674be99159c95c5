//! Inverse problems: the posterior of z, given x = A(z) + noise for a known A. [`crate::task::Problem`] solves one.

mod mixture;
mod names;
mod reader;
pub(crate) mod solve;

pub use evia_latent::inverse::*;
pub use reader::{Given, ProblemReader};
