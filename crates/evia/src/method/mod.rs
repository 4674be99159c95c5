//! One training step for each method, composed from the other modules' parts.

mod autoencode;
mod avb;
mod critic;
mod estimator;
mod evia;
mod matching;
mod optimisers;
mod particles;
mod variational;

pub use autoencode::{Loss, loss};
pub use critic::CriticOptimiser;
pub use estimator::Estimator;
pub use matching::mismatch;
pub use optimisers::{Optimisers, scheduled};

use crate::Result;
use crate::config::{Config, MethodName};
use crate::density::Observed;
use crate::model::Model;
use crate::random::{Key, Noise};
use crate::tensor::Visitor;

/// What a method sees of one step.
pub struct Step<'a> {
    /// The run's settings.
    pub config: &'a Config,
    /// The number of steps already taken.
    pub index: usize,
    /// Whether this step belongs to the warm-up.
    pub warming: bool,
    /// The number of each row of the batch in the data.
    pub rows: &'a [usize],
    /// The batch.
    pub observed: &'a Observed,
    /// The root of this step's randomness.
    pub key: Key,
}

impl Step<'_> {
    /// Streams for `copies` of each row of the batch.
    pub fn noise(&self, purpose: &str, copies: usize) -> Noise {
        let key = self.key.with(purpose);
        Noise::new((0..self.rows.len()).map(|slot| key.at(slot)), copies)
    }
}

/// Named figures from one step.
pub type Metrics = Vec<(&'static str, f32)>;

/// A way to train a [`Model`].
pub trait Method: Send + Sync {
    /// Learns from one batch.
    fn step(&mut self, model: &mut Model, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics>;

    /// Walks whatever the method carries between steps, for checkpoints.
    fn visit(&mut self, visitor: &mut Visitor);
}

/// The method that the settings name, for data of this many rows.
pub fn method(config: &Config, rows: usize) -> Box<dyn Method> {
    match config.method {
        MethodName::Evia => Box::new(evia::Evia::new(config, rows)),
        MethodName::Vae | MethodName::Iwae | MethodName::Renyi | MethodName::Glbo => {
            Box::new(variational::Variational(Estimator::new(config, rows)))
        }
        MethodName::Avb => Box::new(avb::Avb(Estimator::new(config, rows))),
        MethodName::Aae | MethodName::WaeGan | MethodName::WaeMmd | MethodName::Sinkhorn => {
            Box::new(matching::Matching)
        }
    }
}
