//! One ensemble member, with all the state of its training.

use evia_stats::Fold;

use super::{Batches, Config, Fit, Rows, noise, prior};
use crate::density::PriorName;
use crate::inpainter::{Inpainter, InpainterOptimiser};
use crate::method::{Method, Metrics, Optimisers, Step};
use crate::{
    Autoencoder, Key, Layout, Noise, Observed, Result, Visitor, WeightLimit, count_values, distributed, require,
};

/// The networks, with what trains them.
enum Learner {
    Autoencoder(Box<Autoencoder>, Box<dyn Method>, Box<Optimisers>),
    Inpainter(Box<Inpainter>, Box<InpainterOptimiser>),
}

impl Learner {
    fn new(config: &Config, layout: &Layout, rows: usize, key: Key, limit: WeightLimit) -> Result<Self> {
        let shared = config.for_step();
        if config.is_inpainter() {
            let inpainter = Inpainter::new(shared, &config.inpainter, layout, key, limit)?;
            let optimiser = InpainterOptimiser::new(&inpainter, shared);
            return Ok(Self::Inpainter(inpainter.into(), optimiser.into()));
        }
        let model = shared.autoencoder(layout, key, limit)?;
        let method = (config.method.name.recipe().build)(shared, rows)?;
        let optimisers = Optimisers::new(&model, shared);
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
    pub key: Key,
}

impl<'a> Member<'a> {
    pub fn new(
        number: usize,
        fold: Fold,
        config: &Config,
        layout: &Layout,
        data: &'a dyn Rows,
        limit: WeightLimit,
    ) -> Result<Self> {
        let batch_size = config.optimiser.batch_size.min(fold.training.len());
        let problem = "each rank needs two rows of a batch. Raise ⟨batch_size⟩, or use fewer ranks";
        require(distributed::size() <= 1 || batch_size >= 2 * distributed::size(), problem)?;
        let key = Key::new(config.seed).at(number);
        let mut learner = Learner::new(config, layout, data.count(), key.with("weights"), limit)?;
        let weights = count_values(|visitor| learner.visit_weights(visitor));
        let average = vec![0.0; config.optimiser.averaging_weight(0).map_or(0, |_| weights)];
        let batches = Batches::new(config.optimiser.batch_size, key.with("batches"));
        Ok(Self { fold, number, data, learner, average, batches, key })
    }

    /// The values of these rows, in this member's units.
    pub fn observed(&self, rows: &[usize]) -> Observed {
        self.data.batch(self.number, rows)
    }

    /// The rows of the step with this index, this rank's part of their values, and the root of its randomness.
    pub fn batch(&mut self, config: &Config, index: usize) -> (Vec<usize>, Observed, Key) {
        let (rows, key) = (self.batches.at(index, &self.fold.training), self.key.with("step").at(index));
        let slots = distributed::part(rows.len());
        let mut observed = self.observed(&rows[slots.clone()]);
        if config.thinning > 0.0 {
            observed = observed.randomly_masked(config.thinning as f32, &mut Noise::part(key.with("thinning"), slots));
        }
        (rows, observed, key)
    }

    /// Takes the step with this index.
    pub fn learn(&mut self, config: &Config, index: usize, warming: bool) -> Result<Metrics> {
        let (rows, observed, key) = self.batch(config, index);
        let step = Step { config: config.for_step(), index, warming, rows: &rows, observed: &observed, key };
        let metrics = match &mut self.learner {
            Learner::Autoencoder(model, method, optimisers) => method.step(model, optimisers, &step),
            Learner::Inpainter(inpainter, optimiser) => optimiser.step(inpainter, &step),
        }?;
        if let Some(rate) = config.optimiser.averaging_weight(index) {
            let mut rest = &mut self.average[..];
            self.learner.visit_weights(&mut |_, _, weights| {
                let means = rest.split_off_mut(..weights.len()).expect("as many");
                weights.iter().zip(means).for_each(|(weight, mean)| *mean += rate * (weight - *mean));
            });
        }
        let (names, own): (Vec<_>, Vec<_>) = metrics.into_iter().unzip();
        Ok(names.into_iter().zip(step.pooled(&own).to_vec()).collect())
    }

    /// A copy of some networks, with their weights averaged if the run does that.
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
        let Learner::Autoencoder(model, ..) = &self.learner else { return None };
        Some(self.averaged(&**model, Autoencoder::visit))
    }

    /// The autoencoder, with its prior and its noise refitted on at most `max_rows` rows if the settings ask for that.
    pub fn finished_model(&self, config: &Config, max_rows: usize) -> Option<Autoencoder> {
        let mut model = self.model()?;
        if config.model.prior.name == PriorName::Fitted {
            model.prior = prior::refitted(&model, self, max_rows).unwrap_or(model.prior);
        }
        if config.model.likelihood.widen_noise {
            noise::widen(&mut model, self, max_rows);
        }
        Some(model)
    }

    /// The inpainter as it stands, if it is one.
    pub fn inpainter(&self) -> Option<Inpainter> {
        let Learner::Inpainter(inpainter, _) = &self.learner else { return None };
        Some(self.averaged(&**inpainter, Inpainter::visit))
    }

    pub fn fit(&self, config: &Config, rows: &[usize]) -> Fit {
        match &self.learner {
            Learner::Autoencoder(model, ..) => Fit::of(&self.averaged(&**model, Autoencoder::visit), self, rows),
            Learner::Inpainter(inpainter, _) => {
                Fit::of_inpainter(&self.averaged(&**inpainter, Inpainter::visit), config, self, rows)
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
