//! Sequential Monte Carlo: a population goes from a density that can be drawn to the posterior, in small steps.
//!
//! A lone chain keeps the mode that it starts in. Here resampling moves particles to the modes that deserve them.

use evia_stats::mixture::FittedMixture;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::{InverseSettings, Mixture};
use crate::bound::{effective_size, log_mean_exp};
use crate::sampler::{Sampler, StepSizes, Whitened, accept};
use crate::{Error, Generator, Key, LogDensity, Matrix, Noise, Result, State, doubles, matrix, select_rows, to_points};

/// The share of the population that each step's weights must be worth.
const KEPT_SHARE: f64 = 0.7;
const MOST_STAGES: usize = 2000;
/// The most Gaussians in the proposal that carries particles between modes.
const MOST_MODES: usize = 8;

/// Where a population begins.
pub(super) enum Origin<'a> {
    Mixture(&'a Mixture),
    /// This many bits, each 1 with this chance.
    Bits(usize, f32),
}

impl Origin<'_> {
    fn draw(&self, noise: &mut Noise) -> Matrix {
        match *self {
            Self::Mixture(mixture) => noise.mixture(mixture),
            Self::Bits(bits, chance) => noise.uniform(bits).lower_scalar(chance).float(),
        }
    }

    fn at(&self, position: Matrix) -> State {
        match *self {
            Self::Mixture(mixture) => mixture.at(position),
            Self::Bits(_, chance) => {
                let logit = (chance / (1.0 - chance)).ln();
                State {
                    log_density: position.clone().sum_dim(1) * logit,
                    gradient: position.full_like(logit),
                    position,
                }
            }
        }
    }
}

/// The origin's density times exp(heat * rest).
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    pub origin: &'a Origin<'a>,
    pub rest: &'a dyn LogDensity,
    pub heat: f64,
}

impl LogDensity for Path<'_> {
    fn at(&self, position: Matrix) -> State {
        self.origin.at(position.clone()).times(self.rest.at(position), self.heat as f32)
    }
}

/// Particles at the end of the path, with their weights.
struct Population {
    position: Matrix,
    /// Their mean estimates the evidence.
    log_weights: Vec<f64>,
    stages: usize,
    mover: Mover,
}

/// A sampler, with one step size for all particles.
struct Mover {
    sampler: Box<dyn Sampler>,
    log_step: Matrix,
}

impl Mover {
    /// The target must be round already, or the sampler one that needs no such help.
    fn walk(&mut self, state: State, target: &dyn LogDensity, gain: f32, noise: &mut Noise) -> State {
        let mut sizes = StepSizes { logs: self.log_step.clone(), chains: state.position.dims()[0] };
        let (state, transition) = self.sampler.step(state, target, sizes.for_chains(), noise);
        sizes.adapt(&*self.sampler, &transition, gain);
        self.log_step = sizes.logs;
        state
    }

    /// Some adapting moves, in a basis fitted to the particles.
    fn shake(&mut self, position: Matrix, target: &dyn LogDensity, moves: usize, noise: &mut Noise) -> Matrix {
        let state = target.at(position);
        if !self.sampler.is_whitened() {
            return (0..moves).fold(state, |state, _| self.walk(state, target, 2.0, noise)).position;
        }
        let (round, state) = Whitened::levelled(target, state);
        round.position(&(0..moves).fold(state, |state, _| self.walk(state, &round, 2.0, noise)))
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
        let (size, generator) = (config.chains.max(count).max(32).div_ceil(2), &mut key.with("resampling").generator());
        let (one, other) = (self.climb(config, size, key.at(0))?, self.climb(config, size, key.at(1))?);
        let doubt = (log_mean_exp(&one.log_weights) - log_mean_exp(&other.log_weights)).abs();
        let mut picks = resample(&[one.log_weights, other.log_weights].concat(), generator);
        picks.shuffle(generator);
        let mut position = select_rows(Matrix::cat(vec![one.position, other.position], 0), &picks);

        let (end, mut mover) = (&Self { heat: 1.0, ..self }, one.mover);
        let noise = &mut Noise::new([key.with("parting")], 2 * size);
        position = mover.shake(position, end, config.sampler.sampler_steps, noise);
        let noise = &mut Noise::new([key.with("settling")], count);
        let Origin::Mixture(origin) = self.origin else {
            return Ok((mover.shake(position.narrow(0, 0, count), end, config.burn_in, noise), doubt));
        };

        // Each resampling leaves some noise in the modes' weights. Jumps between the modes take it out again.
        let state = end.at(position);
        let fitted = (one.stages > 1 && size > 2 * config.network.latent).then(|| {
            let own = to_points(state.position.clone());
            let (held_out, training) = (own.rows(0, size / 2).into(), own.rows_range(size / 2..).into());
            FittedMixture::fit(&training, &held_out, MOST_MODES).sharpened(&own, &to_points(state.gradient.clone()))
        });
        let (round, _) = Whitened::levelled(end, state.clone());
        let mut position = state.position.narrow(0, 0, count);
        for _ in 0..config.burn_in {
            let state = (0..2).fold(end.at(position), |it, _| jump(it, end, fitted.as_ref().unwrap_or(origin), noise));
            let (round, state) = round.moved(state);
            position = round.position(&mover.walk(state, &round, 0.0, noise));
        }
        Ok((position, doubt))
    }

    fn climb(mut self, config: &InverseSettings, size: usize, key: Key) -> Result<Population> {
        let (noise, generator) = (&mut Noise::new([key], size), &mut key.with("resampling").generator());
        let mut mover = Mover {
            sampler: config.sampler.build(size),
            log_step: matrix(vec![config.sampler.step_size.ln() as f32], 1),
        };
        let (mut position, mut log_evidence) = (self.origin.draw(noise), 0.0);
        for stages in 1..=MOST_STAGES {
            let State { log_density, gradient, .. } = self.rest.at(position.clone());
            let rest = doubles(log_density);
            if !rest.iter().chain(&doubles(gradient)).all(|value| value.is_finite()) {
                return Err(not_finite());
            }
            let (left, rise) = (1.0 - self.heat, rise(&rest, 1.0 - self.heat));
            let log_weights: Vec<f64> = rest.iter().map(|it| log_evidence + rise * it).collect();
            if rise == left {
                return Ok(Population { position, log_weights, stages, mover });
            }
            (self.heat, log_evidence) = (self.heat + rise, log_mean_exp(&log_weights));
            let survivors = select_rows(position, &resample(&log_weights, generator));
            position = mover.shake(survivors, &self, config.sampler.sampler_steps, noise);
        }
        Err(Error::Data("it lies too far from all that the prior allows. Check its units, or raise the noise".into()))
    }
}

/// The longest step in heat, up to what is `left`, that keeps the weights even enough.
fn rise(rest: &[f64], left: f64) -> f64 {
    let is_gentle = |rise: f64| {
        effective_size(&rest.iter().map(|it| rise * it).collect::<Vec<_>>()) >= KEPT_SHARE * rest.len() as f64
    };
    if is_gentle(left) {
        return left;
    }
    let [gentle, _] = (0..10).fold([1e-30, left], |[low, high], _| {
        let middle = (low * high).sqrt();
        if is_gentle(middle) { [middle, high] } else { [low, middle] }
    });
    gentle
}

/// As many picks as weights.
fn resample(log_weights: &[f64], generator: &mut Generator) -> Vec<usize> {
    let (level, count) = (log_mean_exp(log_weights), log_weights.len());
    let shares = Vec::from_iter(log_weights.iter().map(|log_weight| (log_weight - level).exp() / count as f64));
    evia_stats::random::resample(&shares, count, 1.0 - generator.random::<f64>()).collect()
}

/// Offers each chain a fresh draw from `proposal`.
pub(super) fn jump(state: State, target: &dyn LogDensity, proposal: &Mixture, noise: &mut Noise) -> State {
    let fresh = noise.mixture(proposal);
    let correction = proposal.at(state.position.clone()).log_density - proposal.at(fresh.clone()).log_density;
    accept(state, target.at(fresh), correction, noise).0
}
