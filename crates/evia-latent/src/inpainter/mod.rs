//! The conditional inpainter of section B.3: a U-Net that sees an image with its holes, and fills them in one pass.
//!
//! Inside, images run from -1 to 1, as the paper's do.

mod canvas;
mod learn;
mod masks;
mod unet;

pub(crate) use canvas::MaskedImages;
pub(crate) use learn::InpainterOptimiser;
pub use masks::{Masks, draw_masks};
use rayon::prelude::*;

use self::unet::Unet;
use crate::divergence::Spectral;
use crate::method::{MethodName, StepSettings};
use crate::net::{Activation, Architecture, Layer};
use crate::posterior::{Gibbs, GibbsWeights};
use crate::sampler::SamplerName;
use crate::{
    Critic, Error, Key, Layout, LogDensity, Matrix, Network, Noise, Observed, Prior, Result, Room, Visitor, require,
    settings,
};

/// The images that go through the networks at once. It must not depend on the threads, as it sets the order of sums.
pub const AT_ONCE: usize = 32;

settings! {
    /// What the inpainter has beyond the settings of an autoencoder.
    InpainterSettings {
        /// The residual blocks at the U-Net's lowest level.
        residual_blocks: usize = 3 => UP_TO_64,
        /// The channels of noise that it gets in the holes.
        noise_channels: usize = 2 => UP_TO_64,
        /// The channels into which the latents are projected for it.
        latent_channels: usize = 4 => UP_TO_64,
        /// The holes that it trains on.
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

/// What gives EVIA's generator its latent code.
#[derive(Clone, Debug)]
struct Coder {
    /// q_phi, from the masked image and its mask.
    encoder: Network,
    /// P_theta, whose output is spread over all pixels.
    projection: Network,
}

/// Everything that inpainting needs.
#[derive(Clone, Debug)]
pub struct Inpainter {
    /// Height, width and channels.
    pub shape: [usize; 3],
    generator: Unet,
    /// The baselines have none.
    coder: Option<Coder>,
    /// w_psi, of an image beside its mask.
    critic: Option<Critic>,
    settings: InpainterSettings,
}

/// The terms of Eq. 38 that only training has: the true images, and 1 where they are known but hidden.
type Truth<'a> = Option<&'a [Matrix; 2]>;

impl Inpainter {
    /// An untrained inpainter.
    pub fn new(config: StepSettings, own: &InpainterSettings, layout: &Layout, key: Key, room: Room) -> Result<Self> {
        let &Layout::Image(shape @ [height, width, channels]) = layout else {
            return Err(Error::Setting(
                "the inpainter is for images. For a table, leave out `network` and ⟨preset⟩".into(),
            ));
        };
        let (activation, has_code) = (config.model.network.hidden_activation(), config.method.name == MethodName::Evia);
        // Under spectral normalisation, a smooth activation would leave the critic nearly linear.
        let kinked = Activation::LeakyRelu(config.model.network.leak as f32);
        let plan = |hidden, activation| Architecture {
            grid: [height, width],
            channels: &config.model.critic.critic_hidden,
            hidden,
            activation,
        };
        let (encoder, critic) = (
            plan(&config.model.network.hidden, activation).encoder(channels + 1, config.model.network.latent),
            plan(&[], kinked).encoder(channels + 1, 1),
        );
        let inputs = channels + 1 + own.noise_channels + if has_code { own.latent_channels } else { 0 };
        let generator = Unet::plan(&config.model.network, shape, inputs, own.residual_blocks);

        let built = [(true, &generator.concat()), (has_code, &encoder), (config.has_critic(), &critic)];
        room.require(&built.map(|(is_built, layers)| if is_built { &layers[..] } else { &[] }), 1)?;
        let network =
            |layers, gain, name: &str| Network::random(layers, gain, key.with(name), config.model.network.engine);
        let projection = vec![Layer::dense(config.model.network.latent, own.latent_channels, Activation::Identity)];
        let critic = config.has_critic().then(|| {
            let mut network = network(critic, 1.0, "critic");
            Spectral::new(&mut network, config.model.critic.lipschitz as f32);
            Critic { network, divergence: config.model.critic.divergence }
        });
        Ok(Self {
            shape,
            generator: Unet::new(generator, &config.model.network, key.with("generator")),
            coder: has_code.then(|| Coder {
                encoder: network(encoder, 0.3, "encoder"),
                projection: network(projection, 0.3, "projection"),
            }),
            critic,
            settings: own.clone(),
        })
    }

    /// Some images with fresh holes, of the kind that it learns on.
    pub fn holed(&self, whole: &Observed, noise: &mut Noise) -> Observed {
        Observed::masked(whole.values(), draw_masks(self.settings.masks, self.shape, noise) * whole.known())
    }

    /// The networks that make a completion, with their names.
    fn makers(&mut self) -> Vec<(String, &mut Network)> {
        let parts =
            self.generator.parts.iter_mut().enumerate().map(|(index, part)| (format!("generator.{index}"), part));
        let coder = self
            .coder
            .iter_mut()
            .flat_map(|it| [("encoder".into(), &mut it.encoder), ("projection".into(), &mut it.projection)]);
        parts.chain(coder).collect()
    }

    /// Walks the learned values.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.makers().into_iter().for_each(|(name, network)| network.visit(&name, visitor));
        self.critic.iter_mut().for_each(|critic| critic.network.visit("critic", visitor));
    }

    /// The generator's input, all but the code: the masked image, its mask, and noise in the holes.
    fn prompt(&self, canvas: &MaskedImages, noise: &mut Noise) -> Matrix {
        let holes = -canvas.spread(self.settings.noise_channels) + 1.0;
        canvas.stack(vec![canvas.masked.clone(), canvas.keep.clone(), noise.normal(holes.dims()[1]) * holes])
    }

    /// x_hyb: the canvas, with the generator's fill in its holes.
    fn paint(&self, canvas: &MaskedImages, prompt: Matrix, code: Option<Matrix>) -> Matrix {
        let input = match self.coder.as_ref().zip(code) {
            None => prompt,
            Some((coder, code)) => {
                let code = coder.projection.forward(code);
                let ([rows, channels], pixels) = (code.dims(), canvas.keep.dims()[1]);
                let spread = code.unsqueeze_dim::<3>(1).expand([rows, pixels, channels]);
                canvas.stack(vec![prompt, spread.reshape([rows, pixels * channels])])
            }
        };
        self.generator.forward(input) * canvas.holes.clone() + canvas.masked.clone()
    }

    fn encode(&self, canvas: &MaskedImages) -> Option<Matrix> {
        self.coder.as_ref().map(|coder| coder.encoder.forward(canvas.beside(canvas.masked.clone())))
    }

    /// Langevin steps on Eq. 38, from near the `anchor`. The pixels' noise stays as it is.
    fn refine(
        &self,
        config: StepSettings,
        (canvas, prompt): (&MaskedImages, &Matrix),
        anchor: Matrix,
        truth: Truth,
        noise: &mut Noise,
    ) -> Matrix {
        let (terms, latent) = (&config.posterior.target, config.model.network.latent);
        let critic = self.critic.as_ref().filter(|_| terms.critic_weight > 0.0);
        let utility = |z: Matrix| {
            let z = z.autodiff().require_grad();
            let image = self.paint(canvas, prompt.clone(), Some(z.clone()));
            let score = critic.map(|it| {
                it.divergence.witness(it.network.forward(canvas.beside(image.clone()))) * terms.critic_weight
            });
            let cost = truth
                .map(|[real, hidden]| ((image - real.clone()).abs() * hidden.clone()).sum_dim(1) * -terms.cost_weight);
            let total = score.into_iter().chain(cost).reduce(Matrix::add).expect("one of them");
            let mut gradients = total.clone().sum().backward();
            (total.inner(), z.grad_remove(&mut gradients).expect("the image depends on the code"))
        };
        let likelihood = (critic.is_some() || truth.is_some()).then_some(&utility as &dyn LogDensity);
        let (prior, sampler) = (&Prior::Normal(latent), &config.posterior.sampler);
        let weights = GibbsWeights { cost_weight: 1.0, ..*terms };
        let target = Gibbs { likelihood, prior: Some(prior), critic: None, anchor, weights };
        let start = target.anchor.clone() + noise.normal(latent) * config.model.encoder.start_noise;
        // `sampler::Langevin` also takes the gradient at its last point, which here would be a pass of the U-Net for nothing.
        (0..sampler.sampler_steps).fold(start, |z, _| {
            target.at(z.clone()).gradient * sampler.step_size
                + noise.normal(latent) * (2.0 * sampler.step_size).sqrt()
                + z
        })
    }

    /// `copies` successive completions of each image, from 0 to 1, with noise from its key.
    ///
    /// It is given only what is observed, so Eq. 38 goes without its last term.
    pub fn complete(&self, config: StepSettings, observed: &Observed, keys: &[Key], copies: usize) -> Matrix {
        let all = Vec::from_iter(0..keys.len() * copies);
        let part = |places: &[usize]| {
            let canvas =
                &MaskedImages::new(&observed.select(&Vec::from_iter(places.iter().map(|at| at / copies))), self.shape);
            let noise = &mut Noise::new(places.iter().map(|at| keys[at / copies].at(at % copies)), 1);
            let prompt = self.prompt(canvas, noise);
            let code = self.encode(canvas).map(|code| match config.posterior.sampler.sampler_steps {
                0 => code,
                _ => self.refine(config, (canvas, &prompt), code, None, noise),
            });
            (self.paint(canvas, prompt, code) + 1.0) / 2.0
        };
        Matrix::cat(all.par_chunks(AT_ONCE).map(part).collect(), 0)
    }
}
