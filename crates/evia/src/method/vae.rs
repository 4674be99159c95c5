//! The variational autoencoder, to compare with.

use super::{Method, Metrics, Optimisers, Step, autoencode};
use crate::Result;
use crate::model::Model;

pub(super) struct Vae;

impl Method for Vae {
    fn step(&mut self, model: &mut Model, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        autoencode::update(model, optimisers, step)
    }
}
