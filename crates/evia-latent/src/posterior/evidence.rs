//! log p(x) under the declared model: importance sampling, and annealing where that fails.

use serde::{Deserialize, Serialize};

use super::PosteriorSettings;
use super::infer::with_chains;
use super::proposal::Student;
use crate::bound::{chi_squared, effective_size, log_mean_exp};
use crate::sampler::{Ellipsoids, Mala, Sampler, StepSizes, Whitened};
use crate::{Autoencoder, Key, LogDensity, Matrix, Noise, Observed, State, doubles, matrix};

/// The draws that a row takes at once.
pub const ROUND: usize = 32;
/// A row's annealed chains. Importance weights that are worth fewer draws than this are given up.
const ANNEALED: usize = 16;

/// An estimate of one row's evidence.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Evidence {
    /// The log of the mean weight. In expectation it is a lower bound.
    pub log_evidence: f64,
    /// Its Monte Carlo standard error.
    pub stderr: f64,
    /// The chi-squared estimate, which in expectation is an upper bound only if there are enough draws.
    pub upper: f64,
    /// The effective number of draws.
    pub ess: f64,
}

impl Evidence {
    /// From independent log weights. A draw on which the model overflowed has no weight.
    pub fn of(log_weights: &[f64]) -> Self {
        let weights: Vec<f64> = log_weights.iter().map(|&it| if it.is_finite() { it } else { -1e30 }).collect();
        let (ess, count) = (effective_size(&weights).clamp(1.0, weights.len() as f64), weights.len() as f64);
        let stderr = ((count / ess - 1.0) / (count - 1.0)).sqrt();
        Self { log_evidence: log_mean_exp(&weights), stderr, upper: chi_squared(&weights, 1), ess }
    }

    /// The same after a change of units with this log Jacobian.
    pub fn shifted(self, by: f64) -> Self {
        Self { log_evidence: self.log_evidence + by, upper: self.upper + by, ..self }
    }

    /// The evidence under an equal mixture of models.
    pub fn pool(parts: &[Self]) -> Self {
        let mean = |of: fn(&Self) -> f64| log_mean_exp(&parts.iter().map(of).collect::<Vec<_>>());
        let log_evidence = mean(|it| it.log_evidence);
        let share = |part: &Self| (part.log_evidence - log_evidence).exp() / parts.len() as f64;
        let sum = |of: fn(&Self) -> f64| parts.iter().map(|it| share(it).powi(2) * of(it)).sum::<f64>();
        let (stderr, ess) = (sum(|it| it.stderr.powi(2)).sqrt(), 1.0 / sum(|it| 1.0 / it.ess));
        Self { log_evidence, stderr, upper: mean(|it| it.upper), ess }
    }
}

/// Each row's evidence in the model's units, with noise from its key, and the centre of its posterior.
///
/// The encoder only starts the chains, so the estimate holds whatever trained it.
pub fn evidence(
    model: &Autoencoder,
    config: &PosteriorSettings,
    observed: &Observed,
    keys: &[Key],
) -> (Vec<Evidence>, Matrix) {
    let config = &config.for_evidence(model.encoder.latent);
    let shapes = with_chains(model, config, observed, keys, |target, kept, _| target.ellipsoids(&kept, false));
    let (student, likelihood) = (Student::new(model.encoder.latent), model.decoder.given(observed, ROUND));
    let noise = &mut Noise::new(keys.iter().map(|key| key.with("evidence")), ROUND);
    let rounds = (0..config.evidence_draws.div_ceil(ROUND)).map(|_| {
        let drawn = student.at(student.draw(noise));
        let z = shapes.place(drawn.position);
        (likelihood.log_likelihood(z.clone()) + model.prior.evaluate(z).0 - drawn.log_density)
            .reshape([keys.len(), ROUND])
    });
    let mut found = estimates(Matrix::cat(rounds.collect(), 1), &shapes);

    let poor: Vec<usize> = (0..keys.len()).filter(|&row| found[row].ess < ANNEALED as f64).collect();
    if config.annealing_steps > 0 && !poor.is_empty() {
        // The chains may not have arrived, so they run again for longer.
        let (observed, keys) =
            (&observed.select(&poor), &Vec::from_iter(poor.iter().map(|&row| keys[row].with("again"))));
        let longer = &PosteriorSettings { burn_in: config.burn_in + config.annealing_steps, ..config.clone() };
        let wider = with_chains(model, longer, observed, keys, |target, kept, _| target.ellipsoids(&kept, true));
        let noise = &mut Noise::new(keys.iter().map(|key| key.with("annealing")), ANNEALED);
        let annealed = anneal(model, observed, &wider, config.annealing_steps, noise);
        poor.into_iter().zip(annealed).for_each(|(row, better)| found[row] = better);
    }
    (found, shapes.centres)
}

/// The work of [`evidence`] on a row that anneals, in gradients of the decoder.
pub fn most_gradients(config: &PosteriorSettings, latents: usize) -> usize {
    let PosteriorSettings { chains, burn_in, kept_steps, evidence_draws, annealing_steps, .. } =
        config.for_evidence(latents);
    2 * chains * (burn_in + kept_steps) + evidence_draws / 2 + (chains + ANNEALED) * annealing_steps
}

/// From each row's log weights in the round variables.
fn estimates(log_weights: Matrix, shapes: &Ellipsoids) -> Vec<Evidence> {
    let draws = log_weights.dims()[1];
    doubles(log_weights)
        .chunks(draws)
        .zip(&shapes.log_volumes)
        .map(|(row, &it)| Evidence::of(row).shifted(it))
        .collect()
}

/// Annealed importance sampling (Neal, 2001) along the geometric path from the proposal to the posterior.
fn anneal(
    model: &Autoencoder,
    observed: &Observed,
    shapes: &Ellipsoids,
    steps: usize,
    noise: &mut Noise,
) -> Vec<Evidence> {
    let (rows, latents) = (observed.rows(), model.encoder.latent);
    let (student, likelihood) = (Student::new(latents), model.decoder.given(observed, ANNEALED));
    let joint = |z: Matrix| {
        let (data, prior) = (likelihood.evaluate(z.clone()), model.prior.evaluate(z));
        (data.0 + prior.0, data.1 + prior.1)
    };
    let joint = Whitened::over(&joint, shapes, ANNEALED);
    // The state a share of the way from the proposal to `state`'s density. A share above 1 goes on along the path.
    let toward = |state: State, share: f32| {
        let base = student.at(state.position.clone());
        let rise = (state.log_density - base.log_density.clone()) * share;
        let gradient = (state.gradient - base.gradient.clone()) * share + base.gradient;
        (State { log_density: base.log_density + rise.clone(), gradient, ..state }, rise)
    };
    // Short steps come first, where the proposal's tails still have to be left.
    let heat = |step: usize| (step as f32 / steps as f32).powf(2.5);

    let (mut state, mut log_weights) = toward(joint.at(student.draw(noise)), heat(1));
    let first_size = 0.6 / (latents as f32).cbrt();
    let mut sizes = StepSizes { logs: matrix(vec![first_size.ln(); rows], 1), chains: ANNEALED };
    for step in 1..steps {
        let tempered = |position: Matrix| {
            let (state, _) = toward(joint.at(position), heat(step));
            (state.log_density, state.gradient)
        };
        let (moved, transition) = Mala.step(state, &tempered, sizes.for_chains(), noise);
        sizes.adapt(&Mala, &transition, 0.5);
        let rise;
        (state, rise) = toward(moved, heat(step + 1) / heat(step));
        log_weights = log_weights + rise * (1.0 - heat(step) / heat(step + 1));
    }
    estimates(log_weights.reshape([rows, ANNEALED]), shapes)
}
