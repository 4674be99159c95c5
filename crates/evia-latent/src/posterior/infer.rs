//! MCMC on the posterior of a trained model. The chains adapt during burn-in only.

use super::start::start;
use super::{Gibbs, Health, PosteriorSettings};
use crate::sampler::{MoveCounts, SamplerKind, StepSizes, Whitened};
use crate::{Autoencoder, Key, Matrix, Noise, Observed, State, matrix, mean_copies};

/// The fractions of the burn-in at which the preconditioner is refitted. The rest tunes the step size alone.
const ADAPTATIONS: [f32; 3] = [0.2, 0.45, 0.75];
/// A row whose burn-in has fewer moves cannot fit a preconditioner, and keeps the encoder's.
const MIN_MOVES: usize = 64;
/// A step size that suits a whitened target.
const WHITENED_STEP: f32 = 0.4;

/// Runs `config.chains` chains for each row, with noise from that row's key.
///
/// Returns their positions after each kept step, as `[rows * chains, latents]`.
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

/// Runs the chains of [`run_chains`], and passes `finish` their kept states in the final whitened variables.
pub(super) fn with_chains<T>(
    model: &Autoencoder,
    config: &PosteriorSettings,
    observed: &Observed,
    keys: &[Key],
    finish: impl FnOnce(&Whitened, Vec<State>, MoveCounts) -> T,
) -> T {
    let (chains, sampler) = (config.chains, &*config.sampler.build(config.chains));
    let noise = &mut Noise::new(keys.iter().copied(), chains);
    // Resampling leaves duplicates, which a sampler without noise cannot separate.
    let candidates = if config.sampler.name.recipe().kind == SamplerKind::Coupled { 1 } else { config.candidates };
    let (encoded, position) = start(model, observed, keys, chains, candidates);
    let likelihood = model.decoder.given(observed, chains);
    let gibbs = Gibbs::of(model, &likelihood, encoded.mean.clone(), config.target);

    let scale = if sampler.target_acceptance().is_some() { encoded.sd() } else { encoded.mean.ones_like() };
    let begin = if sampler.is_whitened() { Whitened::new } else { Whitened::shared };
    let (mut target, mut state) = begin(&gibbs, position, mean_copies(scale, chains));
    let mut sizes = StepSizes { logs: matrix(vec![config.sampler.step_size.ln() as f32; keys.len()], 1), chains };

    let adaptations = ADAPTATIONS.map(|fraction| (fraction * config.burn_in as f32) as usize);
    let mut path = vec![state.clone()];
    for step in 1..=config.burn_in {
        let transition;
        (state, transition) = sampler.step(state, &target, sizes.for_chains(), noise);
        sizes.adapt(sampler, &transition, if step <= adaptations[2] { 2.0 } else { 0.7 });
        if sampler.is_whitened() && config.burn_in * chains >= MIN_MOVES && step <= adaptations[2] {
            path.push(state.clone());
            if adaptations.contains(&step) {
                state = target.adapt_basis(path);
                path = vec![state.clone()];
                // A better-conditioned target allows longer steps, so go half way to the size for a whitened one.
                sizes.logs = (sizes.logs + WHITENED_STEP.ln()) / 2.0;
            }
        }
    }

    let (mut kept, mut transitions) = (Vec::new(), Vec::new());
    for _ in 0..config.kept_steps {
        let transition;
        (state, transition) = sampler.step(state, &target, sizes.for_chains(), noise);
        transitions.push(transition);
        kept.push(state.clone());
    }
    finish(&target, kept, MoveCounts::of(transitions))
}
