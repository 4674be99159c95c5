//! The parts of a fitted model, built from its settings.

use std::sync::Arc;

use crate::config::{Config, EncoderKind, Layout, NetworkName, PriorName};
use crate::density::{Columns, Decoder, Likelihood, Observed, Prior, Recipe, Support, Tuning};
use crate::divergence::{Critic, Divergence, Sides, Spectral};
use crate::encoder::{Encoder, Family, Implicit};
use crate::net::{Activation, Blueprint, Network, Room, check_limits, perceptron};
use crate::random::Key;
use crate::tensor::{Matrix, Visitor};
use crate::{Error, Result};

/// Everything that inference needs.
#[derive(Clone, Debug)]
pub struct Model {
    /// q_phi.
    pub encoder: Encoder,
    /// A_theta, with the likelihood.
    pub decoder: Decoder,
    /// w_psi, if the method has one.
    pub critic: Option<Critic>,
    /// p(z).
    pub prior: Prior,
}

impl Model {
    /// An untrained model.
    pub fn new(config: &Config, layout: &Layout, key: Key) -> Result<Self> {
        Self::within(config, layout, key, Room::ANY)
    }

    pub(crate) fn within(config: &Config, layout: &Layout, key: Key, room: Room) -> Result<Self> {
        config.check_sampler(false)?;
        let [height, width, depth] = layout.shape();
        let activation = config.hidden_activation();
        let plan = Blueprint { grid: [height, width], channels: &config.channels, hidden: &config.hidden, activation };
        let columns = match layout {
            Layout::Table(slots) => Some(Arc::new(Columns::new(slots, config.components, config.least_noise as f32))),
            Layout::Image(_) => None,
        };
        let likelihood = likelihood(config, depth, columns.clone())?;
        let (latent, is_strided) = (config.latent, config.network == NetworkName::Strided);
        let critic_layers = perceptron(latent, &config.critic_hidden, 1, activation);
        check_limits(&[&critic_layers], config.refits)?;
        if config.has_critic() || config.encoder == EncoderKind::Implicit {
            room.require(&[&critic_layers], config.refits)?;
        }
        let network = |layers, last_gain, name: &str| Network::random(layers, last_gain, key.with(name), config.engine);
        let family = match config.encoder {
            EncoderKind::Point => Family::Point(config.start_noise as f32),
            EncoderKind::Noisy => Family::Noisy(config.start_noise as f32),
            EncoderKind::Gaussian => Family::Gaussian,
            EncoderKind::Flow => Family::Flow(config.flow_layers),
            EncoderKind::Implicit => {
                let small = |hidden, outputs| perceptron(latent + Implicit::CONTEXT, hidden, outputs, Activation::Silu);
                let ratio = network(small(&config.critic_hidden, 1), 0.0, "ratio");
                let ratio = Critic { network: ratio, divergence: Divergence::W1 };
                Family::Implicit(Box::new(Implicit { warp: network(small(&[64], latent), 0.1, "warp"), ratio }))
            }
        };
        let [inputs, outputs] = columns.as_ref().map_or([depth; 2], |it| [it.inputs(), it.outputs()]);
        let (encoder, decoder) = match is_strided {
            true => (plan.strided_encoder(inputs, family.outputs(latent)), plan.strided_decoder(latent, outputs)),
            false => (plan.encoder(inputs, family.outputs(latent)), plan.decoder(latent, outputs)),
        };
        check_limits(&[&encoder, &decoder, &critic_layers], config.refits)?;
        room.require(&[&encoder, &decoder], config.refits)?;

        // Only Table SM 1 normalises the decoder's output.
        let normalised = [config.channels.len(), decoder.len() - usize::from(!is_strided)];
        let normalised = if config.batch_norm { normalised } else { [0; 2] };
        let encoder = network(encoder, 0.3, "encoder").normalised(normalised[0]);
        let mut decoder = network(decoder, 0.3, "decoder");
        if let Some(columns) = &columns {
            decoder.update(|weights| columns.start_narrow(weights));
        }

        Ok(Self {
            encoder: Encoder { network: encoder, family, latent, bounded: is_strided, columns },
            decoder: Decoder::new(decoder.normalised(normalised[1]), likelihood),
            critic: config.has_critic().then(|| critic(config, key.with("critic"))).transpose()?,
            prior: match config.prior {
                PriorName::Normal | PriorName::Fitted => Prior::Normal(config.latent),
                PriorName::Mixture => {
                    let (radius, sd) = (config.prior_radius as f32, config.prior_sd as f32);
                    Prior::ring(config.latent, config.prior_components, radius, sd)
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

/// An untrained critic.
pub fn critic(config: &Config, key: Key) -> Result<Critic> {
    let layers = perceptron(config.latent, &config.critic_hidden, 1, config.hidden_activation());
    check_limits(&[&layers], 1)?;
    // A flat critic has no norm to scale by and no gradient under a two-sided penalty. Any other starts from zero.
    let last_gain = f32::from(config.penalty == Sides::TwoSided || config.spectral_norm);
    let mut network = Network::random(layers, last_gain, key, config.engine);
    if config.spectral_norm {
        Spectral::new(&mut network, config.lipschitz as f32);
    }
    Ok(Critic { network, divergence: config.divergence })
}

fn likelihood(config: &Config, channels: usize, columns: Option<Arc<Columns>>) -> Result<Arc<dyn Likelihood>> {
    let refuse = |problem: &str| Err(Error::Setting(format!("{problem}. Leave `likelihood` out")));
    let Recipe { build, support } = config.likelihood.recipe();
    match (support, columns.is_some()) {
        (Support::Columns, false) => refuse("the likelihood `columns` is for tables, not images"),
        (support, true) if support != Support::Columns => {
            refuse("a table's likelihood follows its columns' kinds; `components = 1` makes it Gaussian")
        }
        (Support::Bits | Support::Cost, _) if config.network == NetworkName::Strided => {
            Err(Error::Setting("the network `strided` gives levels, not logits. Set `likelihood` to levels".into()))
        }
        _ => Ok(build(Tuning { channels, hybrid_weight: config.hybrid_weight as f32, columns })),
    }
}
