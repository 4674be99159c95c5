//! Fresh chains on a trained model. They adapt during burn-in only.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::start::start;
use super::{Gibbs, sampler};
use crate::config::{Config, SamplerName};
use crate::density::Observed;
use crate::model::Model;
use crate::random::{Key, Noise};
use crate::sampler::{LogDensity, Mixing, State, StepSizes, Tally, Whitened};
use crate::tensor::{Matrix, matrix, mean_copies, median, values};

/// The shares of the burn-in at which the preconditioner is refitted. The rest tunes the step size alone.
const REFITS: [f32; 3] = [0.2, 0.45, 0.75];
/// A row whose burn-in has fewer moves cannot fit a preconditioner, and keeps the encoder's.
const FEWEST_MOVES: usize = 64;
const ROUND_STEP: f32 = 0.4;

/// How the chains of some rows fared after burn-in.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Health {
    tally: Tally,
    /// For each row, the median over its latents.
    mixing: Vec<Mixing>,
}

/// [`Health`] in figures. The last three need at least four kept steps.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct HealthSummary {
    /// The share of proposals accepted.
    pub acceptance: f32,
    /// The number of proposals that blew up.
    pub divergences: usize,
    /// The effective sample size of the median row.
    pub effective_size: Option<f32>,
    /// The split R-hat of the median row.
    pub r_hat: Option<f32>,
    /// The share of rows whose R-hat is above 1.5, so that their chains plainly disagree.
    pub unmixed_share: Option<f32>,
}

impl HealthSummary {
    /// The kept steps from which R-hat tells. Over fewer, even chains in perfect health have no time to meet.
    pub const TELLING_STEPS: usize = 24;

    /// Whether the chains disagree on so many rows that they should run for longer.
    pub fn is_unmixed(&self) -> bool {
        self.unmixed_share.is_some_and(|share| share > 0.25)
    }
}

impl Health {
    /// Adds other rows.
    pub fn merge(&mut self, other: Self) {
        self.tally.merge(other.tally);
        self.mixing.extend(other.mixing);
    }

    /// The figures to report.
    pub fn summary(&self) -> HealthSummary {
        let typical = typical(&self.mixing);
        let unmixed = self.mixing.iter().filter(|row| row.r_hat > 1.5).count();
        HealthSummary {
            acceptance: self.tally.acceptance(),
            divergences: self.tally.divergences(),
            effective_size: typical.map(|it| it.effective_size),
            r_hat: typical.map(|it| it.r_hat),
            unmixed_share: typical.map(|_| unmixed as f32 / self.mixing.len() as f32),
        }
    }
}

fn typical(all: &[Mixing]) -> Option<Mixing> {
    (!all.is_empty()).then(|| Mixing {
        r_hat: median(all.iter().map(|it| it.r_hat).collect()),
        effective_size: median(all.iter().map(|it| it.effective_size).collect()),
    })
}

/// Runs `config.chains` chains for each row, with noise from that row's key.
///
/// Returns where they stood after each kept step, as `[rows * chains, latents]`.
pub fn run_chains(model: &Model, config: &Config, observed: &Observed, keys: &[Key]) -> (Vec<Matrix>, Health) {
    with_chains(model, config, observed, keys, |target, kept, tally| {
        let kept: Vec<Matrix> = kept.iter().map(|state| target.position(state)).collect();
        let mixing = mixing(&kept, config.chains);
        (kept, Health { tally, mixing })
    })
}

/// Runs the same chains, and hands `finish` their kept states in the variables that they ended with.
pub(super) fn with_chains<T>(
    model: &Model,
    config: &Config,
    observed: &Observed,
    keys: &[Key],
    finish: impl FnOnce(&Whitened, Vec<State>, Tally) -> T,
) -> T {
    let (chains, sampler) = (config.chains, &*sampler(config, config.chains));
    let noise = &mut Noise::new(keys.iter().copied(), chains);
    // Resampling leaves copies, which only noise can part.
    let candidates = if config.sampler == SamplerName::Svgd { 1 } else { config.candidates };
    let (guess, position) = start(model, observed, keys, chains, candidates);
    let likelihood = model.decoder.given(observed, chains);
    let (prior, critic) = (&model.prior, model.critic.as_ref());
    let gibbs = Gibbs { likelihood: &likelihood, prior, critic, anchor: guess.mean.clone(), weights: config.into() };

    let scale = if sampler.ideal_acceptance().is_some() { guess.sd() } else { guess.mean.ones_like() };
    let begin = if sampler.is_whitened() { Whitened::new } else { Whitened::shared };
    let (mut target, mut state) = begin(&gibbs, position, mean_copies(scale, chains));
    let mut sizes = StepSizes { logs: matrix(vec![config.step_size.ln() as f32; keys.len()], 1), chains };
    let mut advance = |state: State, target: &dyn LogDensity, sizes: &StepSizes| {
        sampler.step(state, target, sizes.for_chains(), noise)
    };

    let refits = REFITS.map(|share| (share * config.burn_in as f32) as usize);
    let mut path = vec![state.clone()];
    for step in 1..=config.burn_in {
        let transition;
        (state, transition) = advance(state, &target, &sizes);
        sizes.adapt(sampler, &transition, if step <= refits[2] { 2.0 } else { 0.7 });
        if sampler.is_whitened() && config.burn_in * chains >= FEWEST_MOVES && step <= refits[2] {
            path.push(state.clone());
            if refits.contains(&step) {
                state = target.refit(path);
                path = vec![state.clone()];
                // A rounder target takes longer steps, so go half way to a size that suits a round one.
                sizes.logs = (sizes.logs + ROUND_STEP.ln()) / 2.0;
            }
        }
    }

    let (mut kept, mut transitions) = (Vec::new(), Vec::new());
    for _ in 0..config.kept_steps {
        let transition;
        (state, transition) = advance(state, &target, &sizes);
        transitions.push(transition);
        kept.push(state.clone());
    }
    finish(&target, kept, Tally::of(transitions))
}

fn mixing(kept: &[Matrix], chains: usize) -> Vec<Mixing> {
    let [total, latents] = kept[0].dims();
    let kept: Vec<_> = kept.iter().cloned().map(values).collect();
    let of_row = |row: usize| {
        let mut draws = Vec::with_capacity(chains * kept.len());
        let of_latent = |latent: usize| {
            draws.clear();
            for chain in row * chains..(row + 1) * chains {
                draws.extend(kept.iter().map(|step| step[chain * latents + latent]));
            }
            Mixing::of(&draws, kept.len())
        };
        typical(&(0..latents).filter_map(of_latent).collect::<Vec<_>>())
    };
    (0..total / chains).into_par_iter().filter_map(of_row).collect()
}
