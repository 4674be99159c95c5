//! One of a run's models, with all that it carries from step to step.

use super::{Batches, Fit, Rows, Split, noise, prior};
use crate::config::{Config, Layout, NetworkName, PriorName};
use crate::density::Observed;
use crate::method::{Method, Metrics, Optimisers, Step, method};
use crate::model::Model;
use crate::paint::{Coach, Painter};
use crate::random::{Key, Noise};
use crate::tensor::{Visitor, count_values};
use crate::{Error, Result, team};

/// The networks, with what trains them.
enum Learner {
    Autoencoder(Box<Model>, Box<dyn Method>, Box<Optimisers>),
    Inpainter(Box<Painter>, Box<Coach>),
}

impl Learner {
    fn new(config: &Config, layout: &Layout, rows: usize, key: Key) -> Result<Self> {
        if config.network == NetworkName::Unet {
            let painter = Painter::new(config, layout, key)?;
            let coach = Coach::new(&painter, config);
            return Ok(Self::Inpainter(painter.into(), coach.into()));
        }
        let model = Model::new(config, layout, key)?;
        let optimisers = Optimisers::new(&model, config);
        Ok(Self::Autoencoder(model.into(), method(config, rows)?, optimisers.into()))
    }

    fn visit_weights(&mut self, visitor: &mut Visitor) {
        match self {
            Self::Autoencoder(model, ..) => model.visit(visitor),
            Self::Inpainter(painter, _) => painter.visit(visitor),
        }
    }
}

pub(super) struct Refit<'a> {
    pub split: Split,
    number: usize,
    data: &'a dyn Rows,
    learner: Learner,
    /// The moving average of the weights, or nothing if there is none.
    average: Vec<f32>,
    batches: Batches,
    key: Key,
}

impl<'a> Refit<'a> {
    pub fn new(number: usize, split: Split, config: &Config, layout: &Layout, data: &'a dyn Rows) -> Result<Self> {
        if team::size() > 1 && config.batch_size.min(split.training.len()) < 2 * team::size() {
            return Err(Error::Setting(
                "each rank needs two rows of a batch. Raise --batch-size, or use fewer ranks".into(),
            ));
        }
        let key = Key::new(config.seed).at(number);
        let mut learner = Learner::new(config, layout, data.count(), key.with("weights"))?;
        let weights = count_values(|visitor| learner.visit_weights(visitor));
        Ok(Self {
            average: vec![0.0; config.averaging_pace(0).map_or(0, |_| weights)],
            batches: Batches::new(config.batch_size, key.with("batches")),

            split,
            number,
            data,
            learner,
            key,
        })
    }

    /// The rows of the step with this index, this member's part of their values, and the root of its randomness.
    pub fn batch(&mut self, config: &Config, index: usize) -> (Vec<usize>, Observed, Key) {
        let (rows, key) = (self.batches.at(index, &self.split.training), self.key.with("step").at(index));
        let slots = team::part(rows.len());
        let mut observed = self.data.batch(self.number, &rows[slots.clone()]);
        if config.thinning > 0.0 {
            observed = observed.thinned(config.thinning as f32, &mut Noise::part(key.with("thinning"), slots));
        }
        (rows, observed, key)
    }

    /// Takes that step.
    pub fn learn(&mut self, config: &Config, index: usize, warming: bool) -> Result<Metrics> {
        let (rows, observed, key) = self.batch(config, index);
        let step = Step { config, index, warming, rows: &rows, observed: &observed, key };
        let metrics = match &mut self.learner {
            Learner::Autoencoder(model, method, optimisers) => method.step(model, optimisers, &step),
            Learner::Inpainter(painter, coach) => coach.step(painter, &step),
        }?;
        if let Some(pace) = config.averaging_pace(index) {
            let mut rest = &mut self.average[..];
            self.learner.visit_weights(&mut |_, _, weights| {
                let means = rest.split_off_mut(..weights.len()).expect("as many");
                weights.iter().zip(means).for_each(|(weight, mean)| *mean += pace * (weight - *mean));
            });
        }
        let (names, own): (Vec<_>, Vec<_>) = metrics.into_iter().unzip();
        Ok(names.into_iter().zip(step.pooled(&own).to_vec()).collect())
    }

    /// Some networks, with their weights averaged if the run does that.
    fn averaged<T: Clone>(&self, networks: &T, visit: fn(&mut T, &mut Visitor)) -> T {
        let (mut networks, mut rest) = (networks.clone(), &self.average[..]);
        // Before the first step there is no average, only zeros.
        if rest.iter().any(|&mean| mean != 0.0) {
            visit(&mut networks, &mut |_, _, weights| {
                weights.copy_from_slice(rest.split_off(..weights.len()).expect("as many"))
            });
        }
        networks
    }

    /// The model as it stands, if it is an autoencoder.
    pub fn model(&self) -> Option<Model> {
        if let Learner::Autoencoder(model, ..) = &self.learner {
            Some(self.averaged(&**model, Model::visit))
        } else {
            None
        }
    }

    /// The same, with its prior and its noise fitted on at most `affordable` rows if the settings ask for that.
    pub fn finished_model(&self, config: &Config, affordable: usize) -> Option<Model> {
        let mut model = self.model()?;
        if config.prior == PriorName::Fitted {
            let key = self.key.with("fitted prior");
            model.prior =
                prior::refitted(&model, (self.data, self.number), &self.split, affordable, key).unwrap_or(model.prior);
        }
        if config.widen_noise {
            noise::widen(&mut model, (self.data, self.number), &self.split, affordable);
        }
        Some(model)
    }

    /// The inpainter as it stands, if it is one.
    pub fn painter(&self) -> Option<Painter> {
        if let Learner::Inpainter(painter, _) = &self.learner {
            Some(self.averaged(&**painter, Painter::visit))
        } else {
            None
        }
    }

    pub fn fit(&self, config: &Config, rows: &[usize]) -> Fit {
        let batch = |rows: &[usize]| self.data.batch(self.number, rows);
        match &self.learner {
            Learner::Autoencoder(model, ..) => Fit::of(&self.averaged(&**model, Model::visit), batch, rows, self.key),
            Learner::Inpainter(painter, _) => {
                Fit::of_painter(&self.averaged(&**painter, Painter::visit), config, batch, rows, self.key)
            }
        }
    }

    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.learner.visit_weights(visitor);
        match &mut self.learner {
            Learner::Autoencoder(_, method, optimisers) => {
                optimisers.visit(visitor);
                method.visit(visitor);
            }
            Learner::Inpainter(_, coach) => coach.visit(visitor),
        }
        visitor("average", &[self.average.len()], &mut self.average);
    }
}
