//! The parts of a fitted model, built from its settings.

use std::sync::Arc;

use crate::density::{Columns, Decoder, Likelihood, LikelihoodSettings, PriorName, PriorSettings, Support};
use crate::divergence::{CriticSettings, Divergence};
use crate::encoder::{Encoder, EncoderKind, EncoderSettings, Family, Implicit};
use crate::net::{Activation, Architecture, NetworkName, NetworkSettings, perceptron};
use crate::{Critic, Error, Key, Layout, Matrix, Network, Observed, Prior, Result, Room, Visitor, require, settings};

settings! {
    /// The settings from which an [`Autoencoder`] is built.
    ModelSettings {} with {
        /// The networks' shape.
        network: NetworkSettings,
        /// q(z | x).
        encoder: EncoderSettings,
        /// p(x | z).
        likelihood: LikelihoodSettings,
        /// p(z).
        prior: PriorSettings,
        /// w(z).
        critic: CriticSettings,
    } where ModelSettings::check_together
}

impl ModelSettings {
    fn check_together(&self) -> Result<()> {
        let is_strided = self.network.name == NetworkName::Strided;
        require(
            !is_strided || !self.network.channels.is_empty(),
            "the network `strided` is for images, and needs `channels`. Leave `network` out",
        )?;
        let takes_logits = matches!(self.likelihood.name.recipe().support, Support::Bits | Support::Cost);
        require(
            !is_strided || !takes_logits,
            "the network `strided` gives levels, not logits. Set `likelihood` to levels",
        )?;
        let is_ring = self.prior.name == PriorName::Mixture;
        require(
            !is_ring || self.network.latent >= 2,
            "the prior `mixture` lies on a circle, so `latent` must be at least 2",
        )
    }
}

/// Everything that inference needs.
#[derive(Clone, Debug)]
pub struct Autoencoder {
    /// q_phi.
    pub encoder: Encoder,
    /// A_theta, with the likelihood.
    pub decoder: Decoder,
    /// w_psi, if the method has one.
    pub critic: Option<Critic>,
    /// p(z).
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
        room: Room,
    ) -> Result<Self> {
        let [height, width, depth] = layout.shape();
        let (NetworkSettings { channels, hidden, .. }, activation) =
            (&config.network, config.network.hidden_activation());
        let plan = Architecture { grid: [height, width], channels, hidden, activation };
        let columns = match layout {
            Layout::Table(slots) => {
                Some(Arc::new(Columns::new(slots, config.likelihood.components, config.likelihood.least_noise as f32)))
            }
            Layout::Image(_) => None,
        };
        let refuse = |problem: &str| Err(Error::Setting(format!("{problem}. Leave `likelihood` out")));
        let likelihood: Arc<dyn Likelihood> = match (config.likelihood.name.recipe().build, &columns) {
            (Some(build), None) => build(&config.likelihood, depth),
            (None, Some(columns)) => columns.clone(),
            (None, None) => return refuse("the likelihood `columns` is for tables, not images"),
            _ => return refuse("a table's likelihood follows its columns' kinds; `components = 1` makes it Gaussian"),
        };
        let (latent, is_strided) = (config.network.latent, config.network.name == NetworkName::Strided);
        let mut critic_layers = perceptron(latent, &config.critic.critic_hidden, 1, activation);
        critic_layers.retain(|_| has_critic || config.encoder.kind == EncoderKind::Implicit);
        room.require(&[&critic_layers], members)?;
        let network =
            |layers, last_gain, name: &str| Network::random(layers, last_gain, key.with(name), config.network.engine);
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
        let [inputs, outputs] = columns.as_ref().map_or([depth; 2], |it| [it.inputs(), it.outputs()]);
        let (encoder, decoder) = match is_strided {
            true => (plan.strided_encoder(inputs, family.outputs(latent)), plan.strided_decoder(latent, outputs)),
            false => (plan.encoder(inputs, family.outputs(latent)), plan.decoder(latent, outputs)),
        };
        room.require(&[&encoder, &decoder, &critic_layers], members)?;

        // Only Table SM 1 normalises the decoder's output.
        let normalised = [channels.len(), decoder.len() - usize::from(!is_strided)];
        let normalised = if config.network.batch_norm { normalised } else { [0; 2] };
        let encoder = network(encoder, 0.3, "encoder").normalised(normalised[0]);
        let mut decoder = network(decoder, 0.3, "decoder");
        if let Some(columns) = &columns {
            decoder.update(|weights| columns.start_narrow(weights));
        }

        Ok(Self {
            encoder: Encoder { network: encoder, family, latent, bounded: is_strided, columns },
            decoder: Decoder::new(decoder.normalised(normalised[1]), likelihood),
            critic: has_critic.then(|| config.critic.build(&config.network, key.with("critic"))).transpose()?,
            prior: match config.prior.name {
                PriorName::Normal | PriorName::Fitted => Prior::Normal(latent),
                PriorName::Mixture => {
                    let (radius, sd) = (config.prior.prior_radius as f32, config.prior.prior_sd as f32);
                    Prior::ring(latent, config.prior.prior_components, radius, sd)
                }
            },
        })
    }

    /// For each row, the sum over its known cells of the squared distance from what its latents decode to.
    pub(crate) fn squared_errors(&self, observed: &Observed, z: Matrix) -> Matrix {
        ((self.decoder.mean(z) - observed.values()).square() * observed.known()).sum_dim(1)
    }

    /// Walks the learned values.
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
