//! The conditional inpainter of section B.3: a U-Net that sees an image with its holes, and fills them in one pass.
//!
//! Inside, images run from -1 to 1, as the paper's do.

mod learn;
mod masked;
mod masks;
mod unet;

pub(crate) use learn::InpainterOptimiser;
pub use masks::{Masks, draw_masks};
use rayon::prelude::*;

use self::masked::{MaskedImages, repeat_channels};
use self::unet::Unet;
use crate::autoencoder::ModelSettings;
use crate::divergence::Spectral;
use crate::method::{MethodName, StepSettings};
use crate::net::{Activation, Architecture, Layer};
use crate::posterior::{Gibbs, GibbsWeights};
use crate::sampler::SamplerName;
use crate::{
    Critic, Error, Key, Layout, LogDensity, Matrix, Network, Noise, Observed, Prior, Result, Visitor, WeightLimit,
    require, settings,
};

/// The images that go through the networks at once. It must not depend on the threads, as it sets the order of sums.
pub const CHUNK_SIZE: usize = 32;

settings! {
    /// What the inpainter has beyond the settings of an autoencoder.
    InpainterSettings {
        /// The residual blocks at the U-Net's lowest level.
        residual_blocks: usize = 3 => UP_TO_64,
        /// The channels of noise that the generator gets in the holes.
        noise_channels: usize = 2 => UP_TO_64,
        /// The channels into which the latents are projected for the generator.
        latent_channels: usize = 4 => UP_TO_64,
        /// The masks used in training.
        masks: Masks = Masks::Varied,
    }
}

/// Refuses the shared settings that an inpainter cannot work with.
pub(crate) fn check(StepSettings { method, model, posterior, members, .. }: StepSettings) -> Result<()> {
    let is_known = matches!(method.name, MethodName::Evia | MethodName::Aae | MethodName::WaeGan);
    require(is_known, "the inpainter's methods are evia, aae and wae-gan. Choose one with ⟨method⟩")?;
    let fixed = [
        ("sampler", posterior.sampler.name == SamplerName::Langevin),
        ("spectral_norm", model.critic.spectral_norm),
        ("channels", !model.network.channels.is_empty()),
        ("batch_norm", !model.network.batch_norm),
        ("critic_steps", model.critic.critic_steps <= 1),
        ("refits", members == 1),
    ];
    let problem = |key| format!("the inpainter cannot work with this `{key}`. Leave it out. It only fills holes");
    fixed.into_iter().try_for_each(|(key, holds)| require(holds, problem(key)))
}

/// The networks that give EVIA's generator its latent code.
#[derive(Clone, Debug)]
struct LatentPath {
    /// q_phi, from the masked image and its mask.
    encoder: Network,
    /// P_theta, whose output is broadcast to all pixels.
    projection: Network,
}

/// The conditional inpainter: a generator, with an encoder and a critic if its method has them.
#[derive(Clone, Debug)]
pub struct Inpainter {
    /// Height, width and channels.
    pub shape: [usize; 3],
    generator: Unet,
    /// The baselines have none.
    latent_path: Option<LatentPath>,
    /// w_psi, which scores an image with its mask.
    critic: Option<Critic>,
    settings: InpainterSettings,
}

impl Inpainter {
    /// An untrained inpainter.
    pub fn new(
        config: StepSettings,
        own: &InpainterSettings,
        layout: &Layout,
        key: Key,
        limit: WeightLimit,
    ) -> Result<Self> {
        let &Layout::Image(shape @ [height, width, channels]) = layout else {
            let problem = "the inpainter is for images. For a table, leave out `network` and ⟨preset⟩";
            return Err(Error::Setting(problem.into()));
        };
        let ModelSettings { network, critic: critic_config, .. } = config.model;
        let has_code = config.method.name == MethodName::Evia;
        let (grid, widths) = ([height, width], &critic_config.critic_hidden);
        let plan = |hidden, activation| Architecture { grid, channels: widths, hidden, activation };
        let encoder = plan(&network.hidden, network.hidden_activation()).encoder(channels + 1, network.latent);
        // Under spectral normalisation, a smooth activation would leave the critic nearly linear.
        let critic = plan(&[], Activation::LeakyRelu(network.leak as f32)).encoder(channels + 1, 1);
        let inputs = channels + 1 + own.noise_channels + if has_code { own.latent_channels } else { 0 };
        let generator = Unet::plan(network, shape, inputs, own.residual_blocks);

        let built = [(true, &generator.concat()), (has_code, &encoder), (config.has_critic(), &critic)];
        limit.require(&built.map(|(is_built, layers)| if is_built { &layers[..] } else { &[] }), 1)?;
        let random = |layers, gain, name: &str| Network::random(layers, gain, key.with(name), network.engine);
        let projection = vec![Layer::dense(network.latent, own.latent_channels, Activation::Identity)];
        let critic = config.has_critic().then(|| {
            let mut network = random(critic, 1.0, "critic");
            Spectral::new(&mut network, critic_config.lipschitz as f32);
            Critic { network, divergence: critic_config.divergence }
        });
        let generator = Unet::new(generator, network, key.with("generator"));
        let latent_path = has_code.then(|| LatentPath {
            encoder: random(encoder, 0.3, "encoder"),
            projection: random(projection, 0.3, "projection"),
        });
        Ok(Self { shape, generator, latent_path, critic, settings: own.clone() })
    }

    /// These images under fresh masks, of the kind used in training.
    pub fn with_random_masks(&self, whole: &Observed, noise: &mut Noise) -> Observed {
        Observed::masked(whole.values(), draw_masks(self.settings.masks, self.shape, noise) * whole.known())
    }

    /// The networks that make a completion, with their names.
    fn networks(&mut self) -> Vec<(String, &mut Network)> {
        let parts = self.generator.parts.iter_mut().enumerate();
        let mut named = Vec::from_iter(parts.map(|(index, part)| (format!("generator.{index}"), part)));
        if let Some(LatentPath { encoder, projection }) = &mut self.latent_path {
            named.extend([("encoder".into(), encoder), ("projection".into(), projection)]);
        }
        named
    }

    /// Visits the learned weights.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.networks().into_iter().for_each(|(name, network)| network.visit(&name, visitor));
        self.critic.iter_mut().for_each(|critic| critic.network.visit("critic", visitor));
    }

    /// The generator's input, all but the code: the masked image, its mask, and noise in the holes.
    fn conditioning(&self, images: &MaskedImages, noise: &mut Noise) -> Matrix {
        let holes = -repeat_channels(images.keep.clone(), self.settings.noise_channels) + 1.0;
        images.stack(vec![images.masked.clone(), images.keep.clone(), noise.normal(holes.dims()[1]) * holes])
    }

    /// x_hyb: the masked image, with the generator's output in its holes.
    fn inpaint(&self, images: &MaskedImages, conditioning: Matrix, code: Option<Matrix>) -> Matrix {
        let mut input = conditioning;
        if let Some((latent_path, code)) = self.latent_path.as_ref().zip(code) {
            let code = latent_path.projection.forward(code);
            let ([rows, channels], pixels) = (code.dims(), images.keep.dims()[1]);
            let broadcast = code.unsqueeze_dim::<3>(1).expand([rows, pixels, channels]);
            input = images.stack(vec![input, broadcast.reshape([rows, pixels * channels])]);
        }
        self.generator.forward(input) * images.holes.clone() + images.masked.clone()
    }

    fn encode(&self, images: &MaskedImages) -> Option<Matrix> {
        self.latent_path.as_ref().map(|path| path.encoder.forward(images.with_mask(images.masked.clone())))
    }

    /// Langevin steps on Eq. 38, from near the `anchor`. The pixels' noise stays as it is.
    /// Only training has the `truth`: the true images, and 1 where they are known but hidden.
    fn refine(
        &self,
        config: StepSettings,
        (images, conditioning): (&MaskedImages, &Matrix),
        anchor: Matrix,
        truth: Option<&[Matrix; 2]>,
        noise: &mut Noise,
    ) -> Matrix {
        let (terms, latent) = (&config.posterior.target, config.model.network.latent);
        let critic = self.critic.as_ref().filter(|_| terms.critic_weight > 0.0);
        let utility = |z: Matrix| {
            let z = z.autodiff().require_grad();
            let image = self.inpaint(images, conditioning.clone(), Some(z.clone()));
            let witness = |it: &Critic| it.divergence.witness(it.network.forward(images.with_mask(image.clone())));
            let score = critic.map(|critic| witness(critic) * terms.critic_weight);
            let errors = truth.map(|[real, hidden]| ((image - real.clone()).abs() * hidden.clone()).sum_dim(1));
            let cost = errors.map(|errors| errors * -terms.cost_weight);
            let total = score.into_iter().chain(cost).reduce(Matrix::add).expect("one of them");
            let mut gradients = total.clone().sum().backward();
            (total.inner(), z.grad_remove(&mut gradients).expect("the image depends on the code"))
        };
        let likelihood = (critic.is_some() || truth.is_some()).then_some(&utility as &dyn LogDensity);
        let (prior, sampler) = (&Prior::Normal(latent), &config.posterior.sampler);
        let weights = GibbsWeights { cost_weight: 1.0, ..*terms };
        let target = Gibbs { likelihood, prior: Some(prior), critic: None, anchor, weights };
        let start = target.anchor.clone() + noise.normal(latent) * config.model.encoder.start_noise;
        // `sampler::Langevin` also takes the gradient at its last point, which would waste a pass of the U-Net.
        (0..sampler.sampler_steps).fold(start, |z, _| {
            let drift = target.at(z.clone()).gradient * sampler.step_size;
            drift + noise.normal(latent) * (2.0 * sampler.step_size).sqrt() + z
        })
    }

    /// `copies` successive completions of each image, from 0 to 1, with noise from its key.
    ///
    /// It is given only what is observed, so Eq. 38 goes without its last term.
    pub fn complete(&self, config: StepSettings, observed: &Observed, keys: &[Key], copies: usize) -> Matrix {
        let all = Vec::from_iter(0..keys.len() * copies);
        let part = |places: &[usize]| {
            let rows = Vec::from_iter(places.iter().map(|at| at / copies));
            let images = &MaskedImages::new(&observed.select(&rows), self.shape);
            let noise = &mut Noise::new(places.iter().map(|at| keys[at / copies].at(at % copies)), 1);
            let conditioning = self.conditioning(images, noise);
            let code = self.encode(images).map(|code| match config.posterior.sampler.sampler_steps {
                0 => code,
                _ => self.refine(config, (images, &conditioning), code, None, noise),
            });
            (self.inpaint(images, conditioning, code) + 1.0) / 2.0
        };
        Matrix::cat(all.par_chunks(CHUNK_SIZE).map(part).collect(), 0)
    }
}
