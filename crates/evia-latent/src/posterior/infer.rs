//! Fresh chains on a trained model. They adapt during burn-in only.

use super::start::start;
use super::{Gibbs, Health, PosteriorSettings};
use crate::sampler::{MoveCounts, SamplerKind, StepSizes, Whitened};
use crate::{Autoencoder, Key, LogDensity, Matrix, Noise, Observed, State, matrix, mean_copies};

/// The shares of the burn-in at which the preconditioner is refitted. The rest tunes the step size alone.
const ADAPTATIONS: [f32; 3] = [0.2, 0.45, 0.75];
/// A row whose burn-in has fewer moves cannot fit a preconditioner, and keeps the encoder's.
const FEWEST_MOVES: usize = 64;
const ROUND_STEP: f32 = 0.4;

/// Runs `config.chains` chains for each row, with noise from that row's key.
///
/// Returns where they stood after each kept step, as `[rows * chains, latents]`.
pub fn run_chains(
    model: &Autoencoder,
    config: &PosteriorSettings,
    observed: &Observed,
    keys: &[Key],
) -> (Vec<Matrix>, Health) {
    with_chains(model, config, observed, keys, |target, kept, tally| {
        let kept: Vec<Matrix> = kept.iter().map(|state| target.position(state)).collect();
        let health = Health::of(&kept, config.chains, tally);
        (kept, health)
    })
}

/// Runs the same chains, and hands `finish` their kept states in the variables that they ended with.
pub(super) fn with_chains<T>(
    model: &Autoencoder,
    config: &PosteriorSettings,
    observed: &Observed,
    keys: &[Key],
    finish: impl FnOnce(&Whitened, Vec<State>, MoveCounts) -> T,
) -> T {
    let (chains, sampler) = (config.chains, &*config.sampler.build(config.chains));
    let noise = &mut Noise::new(keys.iter().copied(), chains);
    // Resampling leaves copies, which only noise can part.
    let candidates = if config.sampler.name.recipe().kind == SamplerKind::Coupled { 1 } else { config.candidates };
    let (guess, position) = start(model, observed, keys, chains, candidates);
    let likelihood = model.decoder.given(observed, chains);

    let gibbs = Gibbs::of(model, &likelihood, guess.mean.clone(), config.target);

    let scale = if sampler.ideal_acceptance().is_some() { guess.sd() } else { guess.mean.ones_like() };
    let begin = if sampler.is_whitened() { Whitened::new } else { Whitened::shared };
    let (mut target, mut state) = begin(&gibbs, position, mean_copies(scale, chains));
    let mut sizes = StepSizes { logs: matrix(vec![config.sampler.step_size.ln() as f32; keys.len()], 1), chains };
    let mut advance = |state: State, target: &dyn LogDensity, sizes: &StepSizes| {
        sampler.step(state, target, sizes.for_chains(), noise)
    };

    let adaptations = ADAPTATIONS.map(|share| (share * config.burn_in as f32) as usize);
    let mut path = vec![state.clone()];
    for step in 1..=config.burn_in {
        let transition;
        (state, transition) = advance(state, &target, &sizes);
        sizes.adapt(sampler, &transition, if step <= adaptations[2] { 2.0 } else { 0.7 });
        if sampler.is_whitened() && config.burn_in * chains >= FEWEST_MOVES && step <= adaptations[2] {
            path.push(state.clone());
            if adaptations.contains(&step) {
                state = target.adapt_basis(path);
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
    finish(&target, kept, MoveCounts::of(transitions))
}
