//! One of a run's models, with all that it carries from step to step.

use evia_stats::Fold;

use super::{Batches, Config, Fit, Rows, noise, prior};
use crate::density::PriorName;
use crate::inpainter::{Inpainter, InpainterOptimiser};
use crate::method::{Method, Metrics, Optimisers, Step};
use crate::{Autoencoder, Error, Key, Layout, Noise, Observed, Result, Room, Visitor, count_values, distributed};

/// The networks, with what trains them.
enum Learner {
    Autoencoder(Box<Autoencoder>, Box<dyn Method>, Box<Optimisers>),
    Inpainter(Box<Inpainter>, Box<InpainterOptimiser>),
}

impl Learner {
    fn new(config: &Config, layout: &Layout, rows: usize, key: Key, room: Room) -> Result<Self> {
        let shared = config.for_step();
        if config.is_inpainter() {
            let inpainter = Inpainter::new(shared, &config.inpainter, layout, key, room)?;
            let optimiser = InpainterOptimiser::new(&inpainter, shared);
            return Ok(Self::Inpainter(inpainter.into(), optimiser.into()));
        }
        let model = shared.autoencoder(layout, key, room)?;
        let (method, optimisers) =
            ((config.method.name.recipe().build)(shared, rows)?, Optimisers::new(&model, shared));
        Ok(Self::Autoencoder(model.into(), method, optimisers.into()))
    }

    fn visit_weights(&mut self, visitor: &mut Visitor) {
        match self {
            Self::Autoencoder(model, ..) => model.visit(visitor),
            Self::Inpainter(inpainter, _) => inpainter.visit(visitor),
        }
    }
}

pub(super) struct Member<'a> {
    pub fold: Fold,
    number: usize,
    data: &'a dyn Rows,
    learner: Learner,
    /// The moving average of the weights, or nothing if there is none.
    average: Vec<f32>,
    batches: Batches,
    key: Key,
}

impl<'a> Member<'a> {
    pub fn new(
        number: usize,
        fold: Fold,
        config: &Config,
        layout: &Layout,
        data: &'a dyn Rows,
        room: Room,
    ) -> Result<Self> {
        if distributed::size() > 1 && config.optimiser.batch_size.min(fold.training.len()) < 2 * distributed::size() {
            return Err(Error::Setting(
                "each rank needs two rows of a batch. Raise ⟨batch_size⟩, or use fewer ranks".into(),
            ));
        }
        let key = Key::new(config.seed).at(number);
        let mut learner = Learner::new(config, layout, data.count(), key.with("weights"), room)?;
        let weights = count_values(|visitor| learner.visit_weights(visitor));
        Ok(Self {
            average: vec![0.0; config.optimiser.averaging_weight(0).map_or(0, |_| weights)],
            batches: Batches::new(config.optimiser.batch_size, key.with("batches")),

            fold,
            number,
            data,
            learner,
            key,
        })
    }

    /// The rows of the step with this index, this member's part of their values, and the root of its randomness.
    pub fn batch(&mut self, config: &Config, index: usize) -> (Vec<usize>, Observed, Key) {
        let (rows, key) = (self.batches.at(index, &self.fold.training), self.key.with("step").at(index));
        let slots = distributed::part(rows.len());
        let mut observed = self.data.batch(self.number, &rows[slots.clone()]);
        if config.thinning > 0.0 {
            observed = observed.thinned(config.thinning as f32, &mut Noise::part(key.with("thinning"), slots));
        }
        (rows, observed, key)
    }

    /// Takes that step.
    pub fn learn(&mut self, config: &Config, index: usize, warming: bool) -> Result<Metrics> {
        let (rows, observed, key) = self.batch(config, index);
        let step = Step { config: config.for_step(), index, warming, rows: &rows, observed: &observed, key };
        let metrics = match &mut self.learner {
            Learner::Autoencoder(model, method, optimisers) => method.step(model, optimisers, &step),
            Learner::Inpainter(inpainter, optimiser) => optimiser.step(inpainter, &step),
        }?;
        if let Some(pace) = config.optimiser.averaging_weight(index) {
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
    pub fn model(&self) -> Option<Autoencoder> {
        if let Learner::Autoencoder(model, ..) = &self.learner {
            Some(self.averaged(&**model, Autoencoder::visit))
        } else {
            None
        }
    }

    /// The same, with its prior and its noise fitted on at most `affordable` rows if the settings ask for that.
    pub fn finished_model(&self, config: &Config, affordable: usize) -> Option<Autoencoder> {
        let mut model = self.model()?;
        if config.model.prior.name == PriorName::Fitted {
            let key = self.key.with("fitted prior");
            model.prior =
                prior::refitted(&model, (self.data, self.number), &self.fold, affordable, key).unwrap_or(model.prior);
        }
        if config.model.likelihood.widen_noise {
            noise::widen(&mut model, (self.data, self.number), &self.fold, affordable);
        }
        Some(model)
    }

    /// The inpainter as it stands, if it is one.
    pub fn inpainter(&self) -> Option<Inpainter> {
        if let Learner::Inpainter(inpainter, _) = &self.learner {
            Some(self.averaged(&**inpainter, Inpainter::visit))
        } else {
            None
        }
    }

    pub fn fit(&self, config: &Config, rows: &[usize]) -> Fit {
        let batch = |rows: &[usize]| self.data.batch(self.number, rows);
        match &self.learner {
            Learner::Autoencoder(model, ..) => {
                Fit::of(&self.averaged(&**model, Autoencoder::visit), batch, rows, self.key)
            }
            Learner::Inpainter(inpainter, _) => {
                Fit::of_inpainter(&self.averaged(&**inpainter, Inpainter::visit), config, batch, rows, self.key)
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
            Learner::Inpainter(_, optimiser) => optimiser.visit(visitor),
        }
        visitor("average", &[self.average.len()], &mut self.average);
    }
}
