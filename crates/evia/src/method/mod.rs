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

use std::borrow::Cow;
use std::ops::Range;

pub use autoencode::{Loss, loss};
pub use critic::CriticOptimiser;
pub use estimator::Estimator;
pub use matching::mismatch;
pub use optimisers::{Optimisers, scheduled};

use crate::config::{Config, MethodName};
use crate::density::Observed;
use crate::model::Model;
use crate::random::{Key, Noise};
use crate::tensor::Visitor;
use crate::{Result, team};

/// What a method sees of one step.
pub struct Step<'a> {
    /// The run's settings.
    pub config: &'a Config,
    /// The number of steps already taken.
    pub index: usize,
    /// Whether this step belongs to the warm-up.
    pub warming: bool,
    /// The number of each row of the batch in the data. A member of a [`team`] works on its part of them.
    pub rows: &'a [usize],
    /// That part's values.
    pub observed: &'a Observed,
    /// The root of this step's randomness.
    pub key: Key,
}

impl Step<'_> {
    /// The places in the batch of the rows that are worked on here.
    pub fn slots(&self) -> Range<usize> {
        team::part(self.rows.len())
    }

    /// A mean over the whole batch, from the mean over those rows.
    pub fn pooled<'v>(&self, values: &'v [f32]) -> Cow<'v, [f32]> {
        team::average(values, self.slots().len() as f32 / self.rows.len() as f32)
    }

    /// Streams for `copies` of each of those rows.
    pub fn noise(&self, purpose: &str, copies: usize) -> Noise {
        let key = self.key.with(purpose);
        Noise::new(self.slots().map(|slot| key.at(slot)), copies)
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
