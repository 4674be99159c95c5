//! Estimates of log p(x) by importance sampling, and by annealed importance sampling where that fails.

use serde::{Deserialize, Serialize};

use super::PosteriorSettings;
use super::infer::with_chains;
use super::proposal::StudentT;
use crate::bound::{chi_squared, effective_size, log_mean_exp};
use crate::sampler::{Ellipsoids, Mala, Sampler, StepSizes, Whitened};
use crate::{Autoencoder, Key, LogDensity, Matrix, Noise, Observed, State, doubles, matrix};

/// The number of importance draws that are evaluated at once for each row.
pub const DRAWS_PER_ROUND: usize = 32;
/// The annealed chains for each row. A row is annealed if its effective sample size is below this.
const AIS_CHAINS: usize = 16;

/// An estimate of one row's evidence.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Evidence {
    /// The log of the mean weight. In expectation it is a lower bound.
    pub log_evidence: f64,
    /// The Monte Carlo standard error of `log_evidence`.
    pub stderr: f64,
    /// The chi-squared estimate, which in expectation is an upper bound only if there are enough draws.
    pub upper: f64,
    /// The effective sample size of the weights.
    pub ess: f64,
}

impl Evidence {
    /// The estimate from independent log weights. A draw on which the model overflowed has no weight.
    pub fn of(log_weights: &[f64]) -> Self {
        let weights: Vec<f64> = log_weights.iter().map(|&it| if it.is_finite() { it } else { -1e30 }).collect();
        let count = weights.len() as f64;
        let ess = effective_size(&weights).clamp(1.0, count);
        let stderr = ((count / ess - 1.0) / (count - 1.0)).sqrt();
        Self { log_evidence: log_mean_exp(&weights), stderr, upper: chi_squared(&weights, 1), ess }
    }

    /// This estimate after a change of units with this log Jacobian.
    pub fn shifted(self, by: f64) -> Self {
        Self { log_evidence: self.log_evidence + by, upper: self.upper + by, ..self }
    }

    /// The evidence under an equal mixture of models.
    pub fn pool(parts: &[Self]) -> Self {
        let mean = |of: fn(&Self) -> f64| log_mean_exp(&parts.iter().map(of).collect::<Vec<_>>());
        let log_evidence = mean(|it| it.log_evidence);
        let responsibility = |part: &Self| (part.log_evidence - log_evidence).exp() / parts.len() as f64;
        let sum = |of: fn(&Self) -> f64| parts.iter().map(|it| responsibility(it).powi(2) * of(it)).sum::<f64>();
        let (stderr, ess) = (sum(|it| it.stderr.powi(2)).sqrt(), 1.0 / sum(|it| 1.0 / it.ess));
        Self { log_evidence, stderr, upper: mean(|it| it.upper), ess }
    }
}

/// Each row's evidence in the model's units, with noise from its key, and the centre of each row's posterior.
///
/// The encoder only starts the chains, so the estimate holds whatever trained it.
pub fn evidence(
    model: &Autoencoder,
    config: &PosteriorSettings,
    observed: &Observed,
    keys: &[Key],
) -> (Vec<Evidence>, Matrix) {
    let config = &config.for_evidence(model.encoder.latent);
    let ellipsoids = with_chains(model, config, observed, keys, |target, kept, _| target.ellipsoids(&kept, false));
    let (proposal, likelihood) = (StudentT::new(model.encoder.latent), model.decoder.given(observed, DRAWS_PER_ROUND));
    let noise = &mut Noise::new(keys.iter().map(|key| key.with("evidence")), DRAWS_PER_ROUND);
    let rounds = (0..config.evidence_draws.div_ceil(DRAWS_PER_ROUND)).map(|_| {
        let drawn = proposal.at(proposal.draw(noise));
        let z = ellipsoids.place(drawn.position);
        let log_joint = likelihood.log_likelihood(z.clone()) + model.prior.evaluate(z).0;
        (log_joint - drawn.log_density).reshape([keys.len(), DRAWS_PER_ROUND])
    });
    let mut found = estimates(Matrix::cat(rounds.collect(), 1), &ellipsoids);

    let poor: Vec<usize> = (0..keys.len()).filter(|&row| found[row].ess < AIS_CHAINS as f64).collect();
    if config.annealing_steps > 0 && !poor.is_empty() {
        // The chains may not have arrived, so they run again for longer.
        let observed = &observed.select(&poor);
        let keys = &Vec::from_iter(poor.iter().map(|&row| keys[row].with("again")));
        let longer = &PosteriorSettings { burn_in: config.burn_in + config.annealing_steps, ..config.clone() };
        let wider = with_chains(model, longer, observed, keys, |target, kept, _| target.ellipsoids(&kept, true));
        let noise = &mut Noise::new(keys.iter().map(|key| key.with("annealing")), AIS_CHAINS);
        let annealed = anneal(model, observed, &wider, config.annealing_steps, noise);
        poor.into_iter().zip(annealed).for_each(|(row, better)| found[row] = better);
    }
    (found, ellipsoids.centres)
}

/// The cost of [`evidence`] for a row that is annealed, in evaluations of the decoder's gradient.
pub fn max_gradients(config: &PosteriorSettings, latents: usize) -> usize {
    let PosteriorSettings { chains, burn_in, kept_steps, evidence_draws, annealing_steps, .. } =
        config.for_evidence(latents);
    2 * chains * (burn_in + kept_steps) + evidence_draws / 2 + (chains + AIS_CHAINS) * annealing_steps
}

/// Each row's evidence, from its log weights in the whitened variables.
fn estimates(log_weights: Matrix, ellipsoids: &Ellipsoids) -> Vec<Evidence> {
    let draws = log_weights.dims()[1];
    let estimate = |(row, &log_volume)| Evidence::of(row).shifted(log_volume);
    doubles(log_weights).chunks(draws).zip(&ellipsoids.log_volumes).map(estimate).collect()
}

/// Annealed importance sampling (Neal, 2001) along the geometric path from the proposal to the posterior.
fn anneal(
    model: &Autoencoder,
    observed: &Observed,
    ellipsoids: &Ellipsoids,
    steps: usize,
    noise: &mut Noise,
) -> Vec<Evidence> {
    let (rows, latents) = (observed.rows(), model.encoder.latent);
    let (proposal, likelihood) = (StudentT::new(latents), model.decoder.given(observed, AIS_CHAINS));
    let joint = |z: Matrix| {
        let (data, prior) = (likelihood.evaluate(z.clone()), model.prior.evaluate(z));
        (data.0 + prior.0, data.1 + prior.1)
    };
    let joint = Whitened::over(&joint, ellipsoids, AIS_CHAINS);
    // The state a fraction of the way from the proposal to `state`'s density. A fraction above 1 extrapolates.
    let interpolate = |state: State, fraction: f32| {
        let base = proposal.at(state.position.clone());
        let log_ratio = (state.log_density - base.log_density.clone()) * fraction;
        let gradient = (state.gradient - base.gradient.clone()) * fraction + base.gradient;
        (State { log_density: base.log_density + log_ratio.clone(), gradient, ..state }, log_ratio)
    };
    // The inverse temperature. It rises slowly at first, while the chains leave the proposal's tails.
    let beta = |step: usize| (step as f32 / steps as f32).powf(2.5);

    let (mut state, mut log_weights) = interpolate(joint.at(proposal.draw(noise)), beta(1));
    let first_size = 0.6 / (latents as f32).cbrt();
    let mut sizes = StepSizes { logs: matrix(vec![first_size.ln(); rows], 1), chains: AIS_CHAINS };
    for step in 1..steps {
        let tempered = |position: Matrix| {
            let (state, _) = interpolate(joint.at(position), beta(step));
            (state.log_density, state.gradient)
        };
        let (moved, transition) = Mala.step(state, &tempered, sizes.for_chains(), noise);
        sizes.adapt(&Mala, &transition, 0.5);
        let log_ratio;
        (state, log_ratio) = interpolate(moved, beta(step + 1) / beta(step));
        log_weights = log_weights + log_ratio * (1.0 - beta(step) / beta(step + 1));
    }
    estimates(log_weights.reshape([rows, AIS_CHAINS]), ellipsoids)
}
