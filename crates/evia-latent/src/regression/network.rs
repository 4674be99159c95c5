//! ReLU layers with a standard normal prior on every weight, an independent Gaussian posterior, and Gaussian noise.

use evia_kernels::math::exp;
use evia_kernels::{Lanes, Tiles, Wanted, each_lane, vectorized};
use evia_stats::{Covariance, Gaussian, HALF_LOG_TAU, mean_and_covariance};
use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::RegressionSettings;
use crate::net::{Activation, Engine, perceptron};
use crate::{Generator, Key, Network, Result, Visitor, WeightLimit, matrix, mean};

/// A posterior that starts wide drowns the signal, and most units are switched off before they learn.
const INITIAL_LOG_SD: f32 = -5.0;
/// A draw with less of the gradient than this is not worth its backward pass.
const NEGLIGIBLE: f64 = 1e-6;

/// Standardised inputs, one row after another, and their targets.
#[derive(Debug, Default)]
pub struct Examples {
    /// The inputs.
    pub inputs: Vec<f32>,
    /// A target for each row.
    pub targets: Vec<f32>,
}

impl Examples {
    /// A joint Gaussian of the inputs, from which to draw those that a new row lacks though training always had them.
    pub fn input_distribution(&self) -> Gaussian {
        let (width, stride) = (self.inputs.len() / self.targets.len(), self.targets.len().div_ceil(5000));
        let sample = Vec::from_iter(self.inputs.chunks(width).step_by(stride).flatten().map(|&it| f64::from(it)));
        let rows = sample.len() / width;
        let (mean, covariance) = mean_and_covariance(&DMatrix::from_row_slice(rows, width, &sample));
        // With few rows for each input, the correlations are partly noise.
        let ridge = DMatrix::identity(width, width) * (1e-3 + 0.25 * width as f64 / rows as f64).min(0.25);
        Gaussian { mean, covariance: Covariance::of(covariance + ridge).expect("a ridge makes it definite") }.rounded()
    }
}

/// A Bayesian neural network: the mean-field posterior q(theta) over its weights, and the noise's scale.
#[derive(Clone, Debug)]
pub struct BayesianNetwork {
    /// The layers. Each draw gives them weights of its own.
    pub(super) plan: Network,
    /// Each weight's mean, then each one's log deviation, then the noise's.
    pub(super) parameters: Vec<f32>,
}

/// One draw of the weights.
struct Draw {
    network: Network,
    /// log p(theta) - log q(theta).
    log_ratio: f64,
}

impl BayesianNetwork {
    /// An untrained network for rows of this many inputs.
    pub fn new(inputs: usize, config: &RegressionSettings, limit: WeightLimit) -> Result<Self> {
        let layers = perceptron(inputs, &config.hidden, 1, Activation::LeakyRelu(0.0));
        WeightLimit::ANY.require(&[&layers], 2 * config.bound.draws_per_row())?;
        limit.require(&[&layers], 2)?;
        let plan = Network::random(layers, 0.3, Key::new(config.seed).with("weights"), Engine::Fused);
        let log_sds = vec![INITIAL_LOG_SD; plan.weight_count()];
        Ok(Self { parameters: [plan.weights(), &log_sds, &[-1.0]].concat(), plan })
    }

    /// The standard deviation of the noise.
    pub fn noise(&self) -> f32 {
        self.parameters[self.parameters.len() - 1].exp()
    }

    /// The weights' means and log deviations.
    fn moments(&self) -> (&[f32], &[f32]) {
        self.parameters[..self.parameters.len() - 1].split_at(self.plan.weight_count())
    }

    /// The weights that lie `offsets` deviations from their means.
    fn draw(&self, mut offsets: Vec<f32>) -> Draw {
        let (means, log_sds) = self.moments();
        let mut terms = vec![0.0; offsets.len()];
        vectorized(
            #[inline(always)]
            || {
                let moments = means.iter().zip(log_sds);
                for ((offset, term), (mean, &log_sd)) in offsets.iter_mut().zip(&mut terms).zip(moments) {
                    let weight = mean + exp(log_sd) * *offset;
                    (*term, *offset) = (log_sd + 0.5 * (*offset * *offset - weight * weight), weight);
                }
            },
        );
        Draw { network: self.plan.with_weights(offsets), log_ratio: terms.into_iter().map(f64::from).sum() }
    }

    fn offsets(&self, generator: &mut Generator) -> Vec<f32> {
        (0..self.plan.weight_count()).map(|_| generator.sample(StandardNormal)).collect()
    }

    /// Twice `pairs` networks from the posterior, in antithetic pairs, which reduce the variance of their average.
    pub fn sample(&self, pairs: usize, key: Key) -> impl Iterator<Item = Network> {
        let offsets = (0..pairs).map(move |pair| self.offsets(&mut key.at(pair).generator()));
        offsets.flat_map(|one| [one.iter().map(|it| -it).collect(), one]).map(|offsets| self.draw(offsets).network)
    }

    /// The gradient of a weighted sum of some draws' log weights, with the coefficients that `weigh` gives them.
    /// The batch stands for `rows` examples.
    pub fn gradient(
        &self,
        batch: &Examples,
        rows: usize,
        (draws, key): (usize, Key),
        weigh: impl FnOnce(&[f64]) -> Vec<f64>,
    ) -> Vec<f32> {
        let (generator, targets) = (&mut key.generator(), Tiles::new(&batch.targets, 1, 1));
        let (count, noise) = (batch.targets.len() as f32, self.noise());
        let (scale, precision) = (rows as f32 / count, noise.powi(-2));
        // The mean squared residual in units of the noise, and the gradient of the log likelihood.
        let evaluate = |draw: &Draw, weights: bool| {
            let Some(packed) = draw.network.packed() else {
                let network = if weights { draw.network.tracked() } else { draw.network.clone() };
                let output = network.forward(matrix(batch.inputs.clone(), self.plan.layers()[0].inputs));
                let squares = (output - matrix(batch.targets.clone(), 1)).square() * precision;
                let backward = || (squares.clone().sum() * (-0.5 * scale)).backward();
                let gradient = if weights { network.gradient(&mut backward()) } else { Vec::new() };
                return (mean(squares), gradient);
            };
            let wanted = Wanted { input: false, weights };
            let (tiles, found) = packed.evaluate(&batch.inputs, wanted, |tile, output, seed| {
                let residuals: Lanes;
                [residuals, seed[0]] = each_lane!(|lane| {
                    let residual = targets.tile(tile)[0][lane] - output[0][lane];
                    [residual, residual * precision * scale]
                });
                residuals.0
            });
            let squares = tiles.as_flattened()[..batch.targets.len()].iter().map(|it| it * it).sum::<f32>();
            (squares * precision / count, found.weights)
        };
        let draws: Vec<Draw> = (0..draws).map(|_| self.draw(self.offsets(generator))).collect();
        let log_weight = |draw: &Draw| {
            draw.log_ratio - rows as f64 * f64::from(0.5 * evaluate(draw, false).0 + noise.ln() + HALF_LOG_TAU)
        };
        let coefficients = weigh(&draws.iter().map(log_weight).collect::<Vec<_>>());

        let mut gradient = vec![0.0; self.parameters.len()];
        let threshold = NEGLIGIBLE * coefficients.iter().sum::<f64>();
        let matters = |coefficient: f64| coefficient > threshold || coefficient.is_nan();
        for (draw, coefficient) in draws.iter().zip(coefficients).filter(|&(_, coefficient)| matters(coefficient)) {
            let ((misfit, partials), coefficient) = (evaluate(draw, true), coefficient as f32);
            let (of_means, rest) = gradient.split_at_mut(partials.len());
            rest[partials.len()] += coefficient * rows as f32 * (misfit - 1.0);
            let terms = partials.iter().zip(draw.network.weights()).zip(self.moments().0);
            for ((of_mean, of_log_sd), ((partial, weight), mean)) in of_means.iter_mut().zip(rest).zip(terms) {
                *of_mean += coefficient * (partial - weight);
                *of_log_sd += coefficient * ((partial - weight) * (weight - mean) + 1.0);
            }
        }
        gradient
    }

    /// Visits the learned parameters.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        let (means, rest) = self.parameters.split_at_mut(self.plan.weight_count());
        let (log_sds, log_noise) = rest.split_at_mut(means.len());
        for (name, values) in [("weights.mean", means), ("weights.log_sd", log_sds), ("noise.log_sd", log_noise)] {
            visitor(name, &[values.len()], values);
        }
    }
}
