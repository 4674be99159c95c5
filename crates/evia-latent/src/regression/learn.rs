//! The training of a Bayesian network.

use evia_stats::median;

use super::{BayesianNetwork, Examples, RegressionSettings};
use crate::method::Estimator;
use crate::net::{Adam, AdamSettings};
use crate::train::Batches;
use crate::{Error, Key, Network, Result, WeightLimit, matrix, mean, pick};

const CHECKED_ROWS: usize = 1024;
/// The largest error of a sound network, in units of the mean's squared error. An untrained network stays under it.
const MAX_ERROR: f32 = 10.0;

/// A network in training. The bound treats the whole data set as a single observation.
pub struct Learner<'a> {
    /// The network so far.
    pub network: BayesianNetwork,
    config: &'a RegressionSettings,
    examples: &'a Examples,
    rows: Vec<usize>,
    batches: Batches,
    estimator: Estimator,
    /// The optimisers of the weights' means, their log standard deviations, and the noise.
    adams: [Adam; 3],
}

impl<'a> Learner<'a> {
    /// A learner at step 0.
    pub fn new(examples: &'a Examples, config: &'a RegressionSettings) -> Result<Self> {
        let network = BayesianNetwork::new(examples.inputs.len() / examples.targets.len(), config, WeightLimit::ANY)?;
        Ok(Self {
            rows: (0..examples.targets.len()).collect(),
            batches: Batches::new(config.optimiser.batch_size, Key::new(config.seed).with("batches")),
            estimator: Estimator::new(&config.bound, 1),
            adams: [network.plan.weight_count(), network.plan.weight_count(), 1].map(Adam::new),
            network,
            config,
            examples,
        })
    }

    /// Takes the step with this index.
    pub fn learn(&mut self, index: usize) -> Result<()> {
        let (config, width) = (self.config, self.network.plan.layers()[0].inputs);
        let (rows, Examples { inputs, targets }) = (&self.batches.at(index, &self.rows), self.examples);
        let batch = Examples { inputs: pick(inputs, width, rows), targets: pick(targets, 1, rows) };
        let draws = (config.bound.draws_per_row(), Key::new(config.seed).with("step").at(index));
        let weigh = |log_weights: &[f64]| {
            self.estimator.factors(&config.bound, &[0], log_weights).iter().map(|it| it.coefficient).collect()
        };
        let mut gradient = self.network.gradient(&batch, self.rows.len(), draws, weigh);
        gradient.iter_mut().for_each(|entry| *entry /= -(self.rows.len() as f32));
        // The prior does the work of a weight decay.
        let usual = AdamSettings { weight_decay: 0.0, ..config.optimiser.at(index) };
        // Deviations that widen as fast as the means learn switch most units off. The mean rate is half the peak rate.
        let rate_factor = 2.0 * config.widening / (config.optimiser.learning_rate * config.optimiser.steps as f64);
        let slow = AdamSettings { rate: usual.rate * rate_factor.min(1.0) as f32, ..usual };
        let count = self.network.plan.weight_count();
        let parts = self.network.parameters.chunks_mut(count).zip(gradient.chunks(count));
        let mut updates = parts.zip(&mut self.adams).zip([usual, slow, usual]);
        let moved = updates.all(|(((values, gradient), adam), settings)| adam.step(values, gradient, settings));
        Error::diverged_unless(moved, "network", index)
    }

    /// Fails if the network has diverged to finite numbers, which no gradient shows.
    pub fn check(&self) -> Result<()> {
        let Examples { inputs, targets } = self.examples;
        let (rows, width) = (targets.len().min(CHECKED_ROWS), inputs.len() / targets.len());
        let (inputs, targets) = (matrix(inputs[..rows * width].to_vec(), width), matrix(targets[..rows].to_vec(), 1));
        let error = |network: Network| mean((network.forward(inputs.clone()) - targets.clone()).square());
        let worst = MAX_ERROR * mean(targets.clone().square()).max(1.0);
        if median(self.network.sample(2, Key::new(0)).map(error).collect()) < worst {
            return Ok(());
        }
        let cause = "the network predicts far worse than the mean".into();
        Err(Error::Diverged { step: self.config.optimiser.steps, cause })
    }
}
