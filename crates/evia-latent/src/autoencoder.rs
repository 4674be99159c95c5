//! The parts of a fitted model, built from its settings.

use std::sync::Arc;

use crate::density::{Columns, Decoder, Likelihood, LikelihoodSettings, PriorName, PriorSettings, Support};
use crate::divergence::{CriticSettings, Divergence};
use crate::encoder::{Encoder, EncoderKind, EncoderSettings, Family, Implicit};
use crate::net::{Activation, Architecture, NetworkName, NetworkSettings, perceptron};
use crate::{
    Critic, Error, Key, Layout, Matrix, Network, Observed, Prior, Result, Visitor, WeightLimit, require, settings,
};

settings! {
    /// The settings from which an [`Autoencoder`] is built.
    ModelSettings {} with {
        /// The networks' shape.
        network: NetworkSettings,
        /// The approximate posterior, q(z | x).
        encoder: EncoderSettings,
        /// The likelihood, p(x | z).
        likelihood: LikelihoodSettings,
        /// The prior, p(z).
        prior: PriorSettings,
        /// The critic, w(z).
        critic: CriticSettings,
    } where ModelSettings::check_together
}

impl ModelSettings {
    fn check_together(&self) -> Result<()> {
        if self.network.name == NetworkName::Strided {
            let has_channels = !self.network.channels.is_empty();
            require(has_channels, "the network `strided` is for images, and needs `channels`. Leave `network` out")?;
            let takes_logits = matches!(self.likelihood.name.recipe().support, Support::Bits | Support::Cost);
            require(!takes_logits, "the network `strided` gives levels, not logits. Set `likelihood` to levels")?;
        }
        let prior_fits = self.prior.name != PriorName::Mixture || self.network.latent >= 2;
        require(prior_fits, "the prior `mixture` lies on a circle, so `latent` must be at least 2")
    }
}

/// An encoder, a decoder, a prior and perhaps a critic: everything that inference needs.
#[derive(Clone, Debug)]
pub struct Autoencoder {
    /// The approximate posterior, q_phi(z | x).
    pub encoder: Encoder,
    /// The decoder A_theta, with the likelihood.
    pub decoder: Decoder,
    /// The critic w_psi, if the method has one.
    pub critic: Option<Critic>,
    /// The prior, p(z).
    pub prior: Prior,
}

impl Autoencoder {
    /// An untrained autoencoder, unless an ensemble of this many `members` would be too large.
    pub fn new(
        config: &ModelSettings,
        layout: &Layout,
        has_critic: bool,
        members: usize,
        key: Key,
        limit: WeightLimit,
    ) -> Result<Self> {
        let [height, width, depth] = layout.shape();
        let NetworkSettings { name, latent, ref channels, ref hidden, batch_norm, engine, .. } = config.network;
        let activation = config.network.hidden_activation();
        let plan = Architecture { grid: [height, width], channels, hidden, activation };
        let LikelihoodSettings { components, least_noise, .. } = config.likelihood;
        let columns = match layout {
            Layout::Table(slots) => Some(Arc::new(Columns::new(slots, components, least_noise as f32))),
            Layout::Image(_) => None,
        };
        let refuse = |problem: &str| Err(Error::Setting(format!("{problem}. Leave `likelihood` out")));
        let likelihood: Arc<dyn Likelihood> = match (config.likelihood.name.recipe().build, &columns) {
            (Some(build), None) => build(&config.likelihood, depth),
            (None, Some(columns)) => columns.clone(),
            (None, None) => return refuse("the likelihood `columns` is for tables, not images"),
            _ => return refuse("a table's likelihood follows its columns' kinds; `components = 1` makes it Gaussian"),
        };
        let is_strided = name == NetworkName::Strided;
        let mut critic_layers = perceptron(latent, &config.critic.critic_hidden, 1, activation);
        critic_layers.retain(|_| has_critic || config.encoder.kind == EncoderKind::Implicit);
        limit.require(&[&critic_layers], members)?;
        let network = |layers, last_gain, label: &str| Network::random(layers, last_gain, key.with(label), engine);
        let family = match config.encoder.kind {
            EncoderKind::Point => Family::Point(config.encoder.start_noise as f32),
            EncoderKind::Noisy => Family::Noisy(config.encoder.start_noise as f32),
            EncoderKind::Gaussian => Family::Gaussian,
            EncoderKind::Flow => Family::Flow(config.encoder.flow_layers),
            EncoderKind::Implicit => {
                let small = |hidden, outputs| perceptron(latent + Implicit::CONTEXT, hidden, outputs, Activation::Silu);
                let ratio = network(small(&config.critic.critic_hidden, 1), 0.0, "ratio");
                let ratio = Critic { network: ratio, divergence: Divergence::W1 };
                Family::Implicit(Box::new(Implicit { warp: network(small(&[64], latent), 0.1, "warp"), ratio }))
            }
        };
        let [inputs, outputs] = columns.as_ref().map_or([depth; 2], |columns| [columns.inputs(), columns.outputs()]);
        let (encoder, decoder) = match is_strided {
            true => (plan.strided_encoder(inputs, family.outputs(latent)), plan.strided_decoder(latent, outputs)),
            false => (plan.encoder(inputs, family.outputs(latent)), plan.decoder(latent, outputs)),
        };
        limit.require(&[&encoder, &decoder, &critic_layers], members)?;

        // Only Table SM 1 of the bounds paper normalises the decoder's output.
        let [encoder_norms, decoder_norms] =
            if batch_norm { [channels.len(), decoder.len() - usize::from(!is_strided)] } else { [0; 2] };
        let encoder = network(encoder, 0.3, "encoder").normalised(encoder_norms);
        let mut decoder = network(decoder, 0.3, "decoder");
        if let Some(columns) = &columns {
            decoder.update(|weights| columns.init_narrow_noise(weights));
        }

        let PriorSettings { name: prior, prior_components, prior_radius, prior_sd } = config.prior;
        Ok(Self {
            encoder: Encoder { network: encoder, family, latent, bounded: is_strided, columns },
            decoder: Decoder::new(decoder.normalised(decoder_norms), likelihood),
            critic: has_critic.then(|| config.critic.build(&config.network, key.with("critic"))).transpose()?,
            prior: match prior {
                PriorName::Normal | PriorName::Fitted => Prior::Normal(latent),
                PriorName::Mixture => Prior::ring(latent, prior_components, prior_radius as f32, prior_sd as f32),
            },
        })
    }

    /// Each row's squared reconstruction error from the latents `z`, summed over its observed cells.
    pub(crate) fn squared_errors(&self, observed: &Observed, z: Matrix) -> Matrix {
        ((self.decoder.mean(z) - observed.values()).square() * observed.known()).sum_dim(1)
    }

    /// Visits every learned parameter by name, to save or load it.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.encoder.network.visit("encoder", visitor);
        if let Family::Implicit(implicit) = &mut self.encoder.family {
            implicit.warp.visit("warp", visitor);
            implicit.ratio.network.visit("ratio", visitor);
        }
        self.decoder.network.visit("decoder", visitor);
        visitor("likelihood.log_scales", &[self.decoder.log_scales.len()], &mut self.decoder.log_scales);
        if let Some(critic) = &mut self.critic {
            critic.network.visit("critic", visitor);
        }
        if let Prior::Gaussian(prior) = &mut self.prior {
            prior.visit("prior", visitor);
        }
    }
}
