//! Inverse problems: the posterior of z, given x = A(z) + noise for a known operator A.
//!
//! [`Solver`] is the whole job. [`Inversion`] is Algorithm 1, with which it learns a prior from examples.

mod cluster;
mod conjugate;
mod examples;
mod inversion;
mod mixture;
mod operator;
mod restraint;
mod solver;
mod split;
mod temper;

pub use examples::Learned;
pub use inversion::{Anchor, Inversion, Setup};
pub use mixture::{Mixture, Part};
pub use operator::{Affine, Function, Operator};
pub use solver::LatentPrior;
pub(crate) use solver::Solver;
