//! One training step of the inpainter.

use rayon::prelude::*;

use super::{CHUNK_SIZE, Inpainter, MaskedImages};
use crate::method::{CriticOptimiser, Metrics, Step, StepSettings};
use crate::net::Adam;
use crate::{Error, Matrix, Noise, Observed, Result, Visitor, mean};

pub struct InpainterOptimiser {
    adams: Vec<Adam>,
    critic: CriticOptimiser,
}

/// The contribution of some completions to a step's gradients and metrics.
struct Contribution {
    /// The gradient in each of the generator's networks, then in the critic if it takes part.
    gradients: Vec<Vec<f32>>,
    /// The absolute error in the holes, and the critic's estimate of the divergence.
    metrics: [f32; 2],
}

impl Contribution {
    fn merge(mut self, other: Self) -> Self {
        let pairs = self.gradients.iter_mut().flatten().zip(other.gradients.iter().flatten());
        pairs.chain(self.metrics.iter_mut().zip(&other.metrics)).for_each(|(sum, term)| *sum += term);
        self
    }
}

impl InpainterOptimiser {
    pub fn new(inpainter: &Inpainter, config: StepSettings) -> Self {
        Self {
            adams: inpainter.clone().networks().iter().map(|(_, network)| Adam::new(network.weight_count())).collect(),
            critic: CriticOptimiser::new(inpainter.critic.as_ref().map(|critic| &critic.network), &config.model.critic),
        }
    }

    /// Masks the batch afresh, and updates the generator and the critic on the same completions.
    pub fn step(&mut self, inpainter: &mut Inpainter, step: &Step) -> Result<Metrics> {
        let (config, rows) = (step.config, step.slots().len());
        let with_random_masks = inpainter.with_random_masks(step.observed, &mut step.noise("masks", 1));
        let is_refined = inpainter.latent_path.is_some() && !step.warming && config.posterior.sampler.sampler_steps > 0;
        let copies = if is_refined { config.posterior.sampler.particles } else { 1 };
        let contribution = |places: &[usize]| {
            let own = &Vec::from_iter(places.iter().map(|at| at / copies));
            let (key, first) = (step.key.with("completion"), step.slots().start * copies);
            let noise = &mut Noise::new(places.iter().map(|&at| key.at(first + at)), 1);
            let batch = [&with_random_masks, step.observed].map(|it| it.select(own));
            inpainter.contribution(step, batch, is_refined, rows * copies, noise)
        };
        // Two parts at a time keep two threads busy, and the memory small.
        let all = Vec::from_iter(0..rows * copies);
        let parts =
            all.chunks(2 * CHUNK_SIZE).flat_map(|it| it.par_chunks(CHUNK_SIZE).map(contribution).collect::<Vec<_>>());
        let Contribution { gradients, metrics: [cost, gap] } = parts.reduce(Contribution::merge).expect("a row");

        let (settings, mut is_finite) = (step.adam(), true);
        for (((_, network), adam), gradient) in inpainter.networks().into_iter().zip(&mut self.adams).zip(&gradients) {
            is_finite &= network.update(|weights| adam.step(weights, &step.pooled(gradient), settings));
        }
        let mut metrics = vec![("cost", cost)];
        if let Some((critic, gradient)) = inpainter.critic.as_mut().zip(gradients.get(self.adams.len())) {
            is_finite &= self.critic.step(&mut critic.network, &step.pooled(gradient), settings);
            metrics.push(("critic_gap", gap));
        }
        Error::diverged_unless(is_finite, "inpainter", step.index).map(|()| metrics)
    }

    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.adams.iter_mut().enumerate().for_each(|(index, adam)| adam.visit(&format!("adam.{index}"), visitor));
        self.critic.visit(visitor);
    }
}

impl Inpainter {
    /// The contribution of these images to a step that has `total` completions.
    fn contribution(
        &self,
        step: &Step,
        [with_random_masks, whole]: [Observed; 2],
        is_refined: bool,
        total: usize,
        noise: &mut Noise,
    ) -> Contribution {
        let (config, images) = (step.config, &MaskedImages::new(&with_random_masks, self.shape));
        let truth = &[whole.values() * 2.0 - 1.0, images.holes.clone() * whole.known()];
        let mut tracked = self.clone();
        tracked.networks().into_iter().for_each(|(_, network)| *network = network.tracked());

        let conditioning = self.conditioning(images, noise);
        let (mut code, mut terms) = (tracked.encode(images), Vec::new());
        if let Some(anchor) = code.clone().filter(|_| is_refined) {
            let particles = self.refine(config, (images, &conditioning), anchor.clone().inner(), Some(truth), noise);
            // Straight-through: the generator gets the particles, and its gradient reaches the encoder beside Eq. 17's.
            code = Some(anchor.clone() + (particles.clone() - anchor.clone().inner()));
            terms.push((anchor - particles).square().sum_dim(1));
        }
        let image = tracked.inpaint(images, conditioning, code);
        let errors = ((image.clone() - truth[0].clone()).abs() * truth[1].clone()).sum_dim(1);
        terms.push(errors.clone() * config.method.autoencoder_weight);
        let critic = self.critic.as_ref().filter(|_| !step.warming);
        let score = critic.map(|critic| critic.network.forward(images.with_mask(image.clone())));
        terms.extend(score.map(|score| score * -config.method.divergence_weight));
        let mut backward = (Matrix::cat(terms, 1).sum() / total as f32).backward();
        let mut gradients: Vec<_> = tracked.networks().into_iter().map(|(_, it)| it.gradient(&mut backward)).collect();

        let (fraction, fake) = (with_random_masks.rows() as f32 / total as f32, image.inner());
        let gap = critic.map_or(0.0, |critic| {
            // Where the data has missing values of its own, the real image takes the inpainted ones.
            let real = (truth[0].clone() - fake.clone()) * truth[1].clone() + fake.clone();
            let penalty = config.model.critic.gradient_penalty();
            let loss = critic.loss(images.with_mask(real), images.with_mask(fake), penalty, noise);
            gradients.push(loss.gradient.into_iter().map(|it| it * fraction).collect());
            loss.gap
        });
        Contribution { gradients, metrics: [mean(errors) * fraction, gap * fraction] }
    }
}
