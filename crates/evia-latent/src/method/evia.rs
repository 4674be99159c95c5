//! Algorithm 2: sample the Gibbs posterior, then fit the decoder, the encoder and the critic to the particles.

use super::autoencode::{self, Loss};
use super::particles::Particles;
use super::{Estimator, Method, Metrics, Negatives, Optimisers, Recipe, Start, Step, StepSettings, critic};
use crate::density::Conditioned;
use crate::encoder::{Encoded, EncoderKind, MeanField};
use crate::posterior::Gibbs;
use crate::sampler::{MoveCounts, accept};
use crate::{Autoencoder, LogDensity, Matrix, Result, Visitor, matrix, mean, require};

pub(super) const RECIPE: Recipe = Recipe {
    build: |config, rows| {
        let particles = Particles::new(config, rows)?;
        Ok(Box::new(Evia { particles, estimator: Estimator::new(&config.method.bound, rows) }))
    },
    defaults: |_, _, _| {},
    check,
    encoders: &[EncoderKind::Gaussian, EncoderKind::Point, EncoderKind::Noisy],
    bound: None,
    warms_up: true,
    sampling_passes: |sampler| sampler.particles * (2 * sampler.sampler_steps + 7),
    has_critic: true,
    distance: None,
};

fn check(config: StepSettings) -> Result<()> {
    require(
        config.method.divergence_weight == 0.0 || config.model.encoder.kind != EncoderKind::Gaussian,
        "`divergence_weight` is for an encoder that follows no bound. Leave it out, or set `encoder` to point",
    )?;
    require(
        config.method.adversarial_pace == 0.0 || config.has_critic(),
        "the adversarial step needs a critic. Set `adversarial_pace` to 0, or `critic_steps` to 1 or more",
    )
}

struct Evia {
    particles: Particles,
    estimator: Estimator,
}

impl Method for Evia {
    fn step(&mut self, model: &mut Autoencoder, optimisers: &mut Optimisers, step: &Step) -> Result<Metrics> {
        if step.warming {
            return autoencode::update(model, optimisers, &mut self.estimator, step);
        }
        let mut sampled = None;
        let mut metrics = autoencode::descend(model, optimisers, step, |model, encoded| {
            let likelihood = model.decoder.given(step.observed, step.config.posterior.sampler.particles);
            let (z, _) = sampled.insert(self.sample(model, &encoded.base.frozen(), &likelihood, step));
            fit_to_particles(model, encoded, &mut self.estimator, &likelihood, z.clone(), step)
        })?;
        let (z, sampler_metrics) = sampled.expect("the loss was built");
        metrics.extend(sampler_metrics);
        if model.critic.is_none() {
            return Ok(metrics);
        }
        let negatives = match step.config.method.negatives {
            Negatives::Particles => z,
            Negatives::Encoder => model.encoder.answer(step.observed, &mut step.noise("negatives", 1)),
        };
        metrics.extend(critic::update(model, optimisers, negatives, step)?);
        critic::adversarial_update(model, optimisers, step)?;
        Ok(metrics)
    }

    fn visit(&mut self, visitor: &mut Visitor) {
        self.particles.visit(visitor);
        self.estimator.visit(visitor);
    }
}

impl Evia {
    /// Samples the Gibbs posterior, as in lines 5 to 11 of Algorithm 2. The anchor and all weights stay frozen.
    fn sample(
        &mut self,
        model: &Autoencoder,
        proposal: &MeanField,
        likelihood: &Conditioned,
        step: &Step,
    ) -> (Matrix, Metrics) {
        let (config, chains) = (step.config, &step.config.posterior.sampler);
        let sampler = &*chains.build(chains.particles);
        let proposal = proposal.repeated(chains.particles);

        let target = Gibbs::of(model, likelihood, proposal.mean.clone(), config.posterior.target);
        let noise = &mut step.noise("sampler", chains.particles);
        let (offsets, mut sizes) = self.particles.take(&step.rows[step.slots()], noise);
        let is_adjusted = sampler.target_acceptance().is_some();
        let preconditioner = if is_adjusted { proposal.sd().square() } else { proposal.mean.ones_like() };
        let step_size = preconditioner * sizes.for_chains();

        let mut state = target.at(proposal.place(offsets.clone()));
        if config.method.start == Start::Buffer && is_adjusted {
            // A stale particle would drag the encoder where it has already gone, and further at each visit. An
            // independence Metropolis step offers it a fresh draw.
            let fresh = noise.normal(config.model.network.latent);
            let correction = proposal.log_density(offsets) - proposal.log_density(fresh.clone());
            (state, _) = accept(state, target.at(proposal.place(fresh)), correction, noise);
        }
        let mut transitions = Vec::new();
        for _ in 0..chains.sampler_steps {
            let transition;
            (state, transition) = sampler.step(state, &target, step_size.clone(), noise);
            // For the row's next visit. Within this one the kernel stays fixed, and so exact.
            sizes.adapt(sampler, &transition, 1.0 / chains.sampler_steps as f32);
            transitions.push(transition);
        }
        // Metrics are averaged over the ranks, so a count is scaled up to the whole batch.
        let (tally, parts) = (MoveCounts::of(transitions), step.rows.len() as f32 / step.slots().len() as f32);
        let metrics = vec![
            ("acceptance", tally.acceptance()),
            ("step_size", mean(sizes.logs.clone()).exp()),
            ("divergences", tally.divergences() as f32 * parts),
        ];
        self.particles.put(step.rows, proposal.offset(state.position.clone()), sizes);
        (state.position, metrics)
    }
}

/// The loss of Eq. 19, with the particles detached.
fn fit_to_particles(
    model: &Autoencoder,
    encoded: &Encoded,
    estimator: &mut Estimator,
    likelihood: &Conditioned,
    z: Matrix,
    step: &Step,
) -> Loss {
    let count = z.dims()[0];
    let mut decoder = likelihood.gradients(z.clone(), matrix(vec![-1.0 / count as f32; count], 1));
    let cost = -mean(decoder.log_likelihood.clone());
    let repeated = encoded.base.repeated(step.config.posterior.sampler.particles);
    // Eq. 17, or its likelihood form, which fits the spread as well.
    let misfit = match model.encoder.is_point() {
        true => (repeated.mean - z).square(),
        false => -repeated.log_density(repeated.offset(z)),
    };
    let mut encoder = misfit.sum().unsqueeze::<2>() / count as f32;
    if step.config.method.autoencoder_weight > 0.0 {
        let plain = autoencode::loss(model, encoded, estimator, step.config.method.autoencoder_weight as f32, step);
        encoder = encoder + plain.encoder.sum().unsqueeze::<2>();
        decoder.weights.iter_mut().zip(plain.decoder.weights).for_each(|(sum, term)| *sum += term);
        decoder.log_scales.iter_mut().zip(plain.decoder.log_scales).for_each(|(sum, term)| *sum += term);
    }
    Loss { encoder, decoder, cost }
}
