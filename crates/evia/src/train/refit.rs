//! One of a run's models, with all that it carries from step to step.

use super::{Batches, Fit, Rows, Split};
use crate::Result;
use crate::config::{Config, Layout};
use crate::method::{Method, Metrics, Optimisers, Step, method};
use crate::model::Model;
use crate::random::{Key, Noise};
use crate::tensor::Visitor;

pub(super) struct Refit<'a> {
    pub split: Split,
    number: usize,
    data: &'a dyn Rows,
    model: Model,
    /// The moving average of the weights, or nothing if there is none.
    average: Vec<f32>,
    batches: Batches,
    method: Box<dyn Method>,
    optimisers: Optimisers,
    key: Key,
}

impl<'a> Refit<'a> {
    pub fn new(number: usize, split: Split, config: &Config, layout: &Layout, data: &'a dyn Rows) -> Result<Self> {
        let key = Key::new(config.seed).at(number);
        let model = Model::new(config, layout, key.with("weights"))?;
        Ok(Self {
            average: vec![0.0; if config.averaging > 0.0 { model.weight_count() } else { 0 }],
            batches: Batches::new(config.batch_size, key.with("batches")),
            method: method(config, data.count()),
            optimisers: Optimisers::new(&model, config),
            split,
            number,
            data,
            model,
            key,
        })
    }

    /// Takes the step with this index.
    pub fn learn(&mut self, config: &Config, index: usize, warming: bool) -> Result<Metrics> {
        let rows = self.batches.at(index, &self.split.training);
        let (mut observed, key) = (self.data.batch(self.number, &rows), self.key.with("step").at(index));
        if config.thinning > 0.0 {
            observed = observed.thinned(config.thinning as f32, &mut Noise::new([key.with("thinning")], rows.len()));
        }
        let step = Step { config, index, warming, rows: &rows, observed: &observed, key };
        let metrics = self.method.step(&mut self.model, &mut self.optimisers, &step)?;
        if !self.average.is_empty() {
            // The memory grows with the run, so that the random start is soon forgotten.
            let pace = 1.0 / (1.0 + config.averaging as f32 * index as f32);
            let mut means = self.average.iter_mut();
            self.model.visit(&mut |_, _, weights| {
                weights.iter().zip(&mut means).for_each(|(weight, mean)| *mean += pace * (weight - *mean));
            });
        }
        Ok(metrics)
    }

    /// The model as it stands, with its weights averaged if the run does that.
    pub fn latest(&self) -> Model {
        let (mut model, mut rest) = (self.model.clone(), &self.average[..]);
        // Before the first step there is no average, only zeros.
        if rest.iter().any(|&mean| mean != 0.0) {
            model
                .visit(&mut |_, _, weights| weights.copy_from_slice(rest.split_off(..weights.len()).expect("as many")));
        }
        model
    }

    pub fn fit(&self, rows: &[usize]) -> Fit {
        Fit::of(&self.latest(), |rows| self.data.batch(self.number, rows), rows, self.key)
    }

    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.model.visit(visitor);
        self.optimisers.visit(visitor);
        self.method.visit(visitor);
        visitor("average", &[self.average.len()], &mut self.average);
    }
}
