//! One training step of the inpainter.

use rayon::prelude::*;

use super::{AT_ONCE, Inpainter, MaskedImages};
use crate::method::{CriticOptimiser, Metrics, Step, StepSettings};
use crate::net::Adam;
use crate::{Error, Matrix, Noise, Observed, Result, Visitor, mean};

/// The optimisers of a [`Inpainter`].
pub struct InpainterOptimiser {
    makers: Vec<Adam>,
    critic: CriticOptimiser,
}

/// Sums over some completions.
struct Lesson {
    /// The gradient in each of the makers, then in the critic if it takes part.
    gradients: Vec<Vec<f32>>,
    /// The absolute error in the holes, and the critic's estimate of the divergence.
    figures: [f32; 2],
}

impl Lesson {
    fn merge(mut self, other: Self) -> Self {
        let pairs = self.gradients.iter_mut().flatten().zip(other.gradients.iter().flatten());
        pairs.chain(self.figures.iter_mut().zip(&other.figures)).for_each(|(sum, term)| *sum += term);
        self
    }
}

impl InpainterOptimiser {
    /// Fresh optimisers.
    pub fn new(inpainter: &Inpainter, config: StepSettings) -> Self {
        Self {
            makers: inpainter.clone().makers().iter().map(|(_, network)| Adam::new(network.weight_count())).collect(),
            critic: CriticOptimiser::new(inpainter.critic.as_ref().map(|critic| &critic.network), &config.model.critic),
        }
    }

    /// Cuts fresh holes in the batch, and moves the generator and the critic, both by the same completions.
    pub fn step(&mut self, inpainter: &mut Inpainter, step: &Step) -> Result<Metrics> {
        let (config, rows) = (step.config, step.slots().len());
        let holed = inpainter.holed(step.observed, &mut step.noise("masks", 1));
        let is_refined = inpainter.coder.is_some() && !step.warming && config.posterior.sampler.sampler_steps > 0;
        let copies = if is_refined { config.posterior.sampler.particles } else { 1 };
        let study = |places: &[usize]| {
            let own = &Vec::from_iter(places.iter().map(|at| at / copies));
            let (key, first) = (step.key.with("completion"), step.slots().start * copies);
            let noise = &mut Noise::new(places.iter().map(|&at| key.at(first + at)), 1);
            inpainter.study(step, [&holed, step.observed].map(|it| it.select(own)), is_refined, rows * copies, noise)
        };
        // Two parts at a time keep two threads busy, and the memory small.
        let all = Vec::from_iter(0..rows * copies);
        let lessons = all.chunks(2 * AT_ONCE).flat_map(|pair| pair.par_chunks(AT_ONCE).map(study).collect::<Vec<_>>());
        let Lesson { gradients, figures: [cost, gap] } = lessons.reduce(Lesson::merge).expect("a row");

        let (settings, mut is_finite) = (step.adam(), true);
        for (((_, network), adam), gradient) in inpainter.makers().into_iter().zip(&mut self.makers).zip(&gradients) {
            is_finite &= network.update(|weights| adam.step(weights, &step.pooled(gradient), settings));
        }
        let mut metrics = vec![("cost", cost)];
        if let Some((critic, gradient)) = inpainter.critic.as_mut().zip(gradients.get(self.makers.len())) {
            is_finite &= self.critic.step(&mut critic.network, &step.pooled(gradient), settings);
            metrics.push(("critic_gap", gap));
        }
        Error::unless_moved(is_finite, "inpainter", step.index).map(|()| metrics)
    }

    /// Walks the state.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.makers.iter_mut().enumerate().for_each(|(index, adam)| adam.visit(&format!("adam.{index}"), visitor));
        self.critic.visit(visitor);
    }
}

impl Inpainter {
    /// The share of these images in the gradients of a step that has `total` completions.
    fn study(
        &self,
        step: &Step,
        [holed, whole]: [Observed; 2],
        is_refined: bool,
        total: usize,
        noise: &mut Noise,
    ) -> Lesson {
        let (config, canvas) = (step.config, &MaskedImages::new(&holed, self.shape));
        let truth = &[whole.values() * 2.0 - 1.0, canvas.holes.clone() * whole.known()];
        let mut tracked = self.clone();
        tracked.makers().into_iter().for_each(|(_, network)| *network = network.tracked());

        let (prompt, mut code, mut terms) = (self.prompt(canvas, noise), tracked.encode(canvas), Vec::new());
        if let Some(anchor) = code.clone().filter(|_| is_refined) {
            let particles = self.refine(config, (canvas, &prompt), anchor.clone().inner(), Some(truth), noise);
            // The generator gets the particles, and the encoder still hears from it, beside Eq. 17.
            code = Some(anchor.clone() + (particles.clone() - anchor.clone().inner()));
            terms.push((anchor - particles).square().sum_dim(1));
        }
        let image = tracked.paint(canvas, prompt, code);
        let errors = ((image.clone() - truth[0].clone()).abs() * truth[1].clone()).sum_dim(1);
        terms.push(errors.clone() * config.method.autoencoder_weight);
        let critic = self.critic.as_ref().filter(|_| !step.warming);
        terms.extend(
            critic.map(|it| it.network.forward(canvas.beside(image.clone())) * -config.method.divergence_weight),
        );
        let mut found = (Matrix::cat(terms, 1).sum() / total as f32).backward();
        let mut gradients: Vec<_> = tracked.makers().into_iter().map(|(_, it)| it.gradient(&mut found)).collect();

        let (share, fake) = (holed.rows() as f32 / total as f32, image.inner());
        let gap = critic.map_or(0.0, |critic| {
            // Where the data has gaps of its own, the real image borrows the fill.
            let real = (truth[0].clone() - fake.clone()) * truth[1].clone() + fake.clone();
            let loss =
                critic.loss(canvas.beside(real), canvas.beside(fake), config.model.critic.gradient_penalty(), noise);
            gradients.push(loss.gradient.into_iter().map(|it| it * share).collect());
            loss.gap
        });
        Lesson { gradients, figures: [mean(errors) * share, gap * share] }
    }
}
