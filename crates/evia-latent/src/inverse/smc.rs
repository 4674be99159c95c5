//! Sequential Monte Carlo with adaptive tempering, from a density that can be sampled to the posterior.
//!
//! A lone chain keeps the mode that it starts in. Here resampling moves particles to the modes that deserve them.

use evia_stats::mixture::FittedMixture;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::{InverseSettings, Mixture};
use crate::bound::{effective_size, log_mean_exp};
use crate::sampler::{Sampler, StepSizes, Whitened, accept};
use crate::{Error, Generator, Key, LogDensity, Matrix, Noise, Result, State, doubles, matrix, select_rows, to_points};

/// The effective sample size that each stage's weights must keep, as a fraction of the population.
const MIN_ESS_FRACTION: f64 = 0.7;
const MAX_STAGES: usize = 2000;
/// The most Gaussians in the proposal that carries particles between modes.
const MAX_MODES: usize = 8;

/// The distribution from which the particles are first drawn.
pub(super) enum Origin<'a> {
    Mixture(&'a Mixture),
    /// This many bits, each 1 with this probability.
    Bits(usize, f32),
}

impl Origin<'_> {
    fn draw(&self, noise: &mut Noise) -> Matrix {
        match *self {
            Self::Mixture(mixture) => noise.mixture(mixture),
            Self::Bits(bits, probability) => noise.uniform(bits).lower_scalar(probability).float(),
        }
    }

    fn at(&self, position: Matrix) -> State {
        match *self {
            Self::Mixture(mixture) => mixture.at(position),
            Self::Bits(_, probability) => {
                let logit = (probability / (1.0 - probability)).ln();
                let log_density = position.clone().sum_dim(1) * logit;
                State { log_density, gradient: position.full_like(logit), position }
            }
        }
    }
}

/// The tempered density: the origin's times exp(beta * potential), where beta is the inverse temperature.
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    pub origin: &'a Origin<'a>,
    pub potential: &'a dyn LogDensity,
    pub beta: f64,
}

impl LogDensity for Path<'_> {
    fn at(&self, position: Matrix) -> State {
        self.origin.at(position.clone()).times(self.potential.at(position), self.beta as f32)
    }
}

/// Particles at the end of the path, with their weights.
struct Population {
    position: Matrix,
    /// The mean of the weights estimates the evidence.
    log_weights: Vec<f64>,
    stages: usize,
    kernel: Kernel,
}

/// A sampler, with one step size for all particles.
struct Kernel {
    sampler: Box<dyn Sampler>,
    log_step: Matrix,
}

impl Kernel {
    /// One move of every particle. The target must be whitened already, unless the sampler needs no whitening.
    fn step(&mut self, state: State, target: &dyn LogDensity, gain: f32, noise: &mut Noise) -> State {
        let mut sizes = StepSizes { logs: self.log_step.clone(), chains: state.position.dims()[0] };
        let (state, transition) = self.sampler.step(state, target, sizes.for_chains(), noise);
        sizes.adapt(&*self.sampler, &transition, gain);
        self.log_step = sizes.logs;
        state
    }

    /// Rejuvenates the particles by some adaptive moves, in a basis fitted to them.
    fn rejuvenate(&mut self, position: Matrix, target: &dyn LogDensity, moves: usize, noise: &mut Noise) -> Matrix {
        let state = target.at(position);
        if !self.sampler.is_whitened() {
            return (0..moves).fold(state, |state, _| self.step(state, target, 2.0, noise)).position;
        }
        let (whitened, state) = Whitened::from_gradients(target, state);
        whitened.position(&(0..moves).fold(state, |state, _| self.step(state, &whitened, 2.0, noise)))
    }
}

pub(super) fn not_finite() -> Error {
    Error::Data(
        "the operator's value or gradient is not finite at some latents that the prior allows. Make it finite there, \
         narrow the prior, or raise the noise"
            .into(),
    )
}

impl Path<'_> {
    /// `count` draws from the end of the path, and the nats by which two populations disagreed on the evidence.
    pub fn draw(self, config: &InverseSettings, count: usize, key: Key) -> Result<(Matrix, f64)> {
        let size = config.chains.max(count).max(32).div_ceil(2);
        let generator = &mut key.with("resampling").generator();
        let (one, other) = (self.temper(config, size, key.at(0))?, self.temper(config, size, key.at(1))?);
        let discrepancy = (log_mean_exp(&one.log_weights) - log_mean_exp(&other.log_weights)).abs();
        let mut picks = resample(&[one.log_weights, other.log_weights].concat(), generator);
        picks.shuffle(generator);
        let mut position = select_rows(Matrix::cat(vec![one.position, other.position], 0), &picks);

        let (end, mut kernel) = (&Self { beta: 1.0, ..self }, one.kernel);
        let noise = &mut Noise::new([key.with("parting")], 2 * size);
        position = kernel.rejuvenate(position, end, config.sampler.sampler_steps, noise);
        let noise = &mut Noise::new([key.with("settling")], count);
        let Origin::Mixture(origin) = self.origin else {
            return Ok((kernel.rejuvenate(position.narrow(0, 0, count), end, config.burn_in, noise), discrepancy));
        };

        // Each resampling leaves some noise in the modes' weights. Jumps between the modes take it out again.
        let state = end.at(position);
        let fitted = (one.stages > 1 && size > 2 * config.network.latent).then(|| {
            let own = to_points(state.position.clone());
            let (held_out, training) = (own.rows(0, size / 2).into(), own.rows_range(size / 2..).into());
            FittedMixture::fit(&training, &held_out, MAX_MODES).sharpened(&own, &to_points(state.gradient.clone()))
        });
        let proposal = fitted.as_ref().unwrap_or(origin);
        let (whitened, _) = Whitened::from_gradients(end, state.clone());
        let mut position = state.position.narrow(0, 0, count);
        for _ in 0..config.burn_in {
            let state = (0..2).fold(end.at(position), |state, _| jump(state, end, proposal, noise));
            let (whitened, state) = whitened.moved(state);
            position = whitened.position(&kernel.step(state, &whitened, 0.0, noise));
        }
        Ok((position, discrepancy))
    }

    /// Tempers one population of `size` particles to the end of the path.
    fn temper(mut self, config: &InverseSettings, size: usize, key: Key) -> Result<Population> {
        let (noise, generator) = (&mut Noise::new([key], size), &mut key.with("resampling").generator());
        let log_step = matrix(vec![config.sampler.step_size.ln() as f32], 1);
        let mut kernel = Kernel { sampler: config.sampler.build(size), log_step };
        let (mut position, mut log_evidence) = (self.origin.draw(noise), 0.0);
        for stages in 1..=MAX_STAGES {
            let State { log_density, gradient, .. } = self.potential.at(position.clone());
            let potential = doubles(log_density);
            if !potential.iter().chain(&doubles(gradient)).all(|value| value.is_finite()) {
                return Err(not_finite());
            }
            let left = 1.0 - self.beta;
            let increment = next_increment(&potential, left);
            let log_weights: Vec<f64> = potential.iter().map(|it| log_evidence + increment * it).collect();
            if increment == left {
                return Ok(Population { position, log_weights, stages, kernel });
            }
            (self.beta, log_evidence) = (self.beta + increment, log_mean_exp(&log_weights));
            let survivors = select_rows(position, &resample(&log_weights, generator));
            position = kernel.rejuvenate(survivors, &self, config.sampler.sampler_steps, noise);
        }
        Err(Error::Data("it lies too far from all that the prior allows. Check its units, or raise the noise".into()))
    }
}

/// The largest increment of the inverse temperature, up to what is `left`, that keeps the effective sample size.
fn next_increment(potential: &[f64], left: f64) -> f64 {
    let min_ess = MIN_ESS_FRACTION * potential.len() as f64;
    let keeps_ess = |step: f64| effective_size(&Vec::from_iter(potential.iter().map(|it| step * it))) >= min_ess;
    if keeps_ess(left) {
        return left;
    }
    let [increment, _] = (0..10).fold([1e-30, left], |[low, high], _| {
        let middle = (low * high).sqrt();
        if keeps_ess(middle) { [middle, high] } else { [low, middle] }
    });
    increment
}

/// Systematic resampling, with as many picks as weights.
fn resample(log_weights: &[f64], generator: &mut Generator) -> Vec<usize> {
    let (level, count) = (log_mean_exp(log_weights), log_weights.len());
    let weights = Vec::from_iter(log_weights.iter().map(|log_weight| (log_weight - level).exp() / count as f64));
    evia_stats::random::resample(&weights, count, 1.0 - generator.random::<f64>()).collect()
}

/// An independence Metropolis step, which offers each chain a fresh draw from `proposal`.
pub(super) fn jump(state: State, target: &dyn LogDensity, proposal: &Mixture, noise: &mut Noise) -> State {
    let fresh = noise.mixture(proposal);
    let correction = proposal.at(state.position.clone()).log_density - proposal.at(fresh.clone()).log_density;
    accept(state, target.at(fresh), correction, noise).0
}
