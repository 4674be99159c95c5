//! The parts of a fitted model, built from its settings.

use std::sync::Arc;

use crate::config::{ActivationName, Config, EncoderKind, Layout, LikelihoodName, PriorName};
use crate::density::{Bernoulli, Columns, Decoder, Gaussian, HALF_LOG_TAU, Levels, Likelihood, Observed, Prior};
use crate::divergence::{Critic, Sides};
use crate::net::{Activation, Blueprint, Layer, Network, perceptron};
use crate::random::{Key, Noise};
use crate::tensor::{Matrix, Visitor, repeat_rows};
use crate::{Error, Result};

/// The most weights in all of a run's models.
const MOST_WEIGHTS: usize = 200_000_000;
/// The most values that a network may compute for one row.
const MOST_ACTIVATIONS: usize = 4_000_000;

/// A diagonal Gaussian for each row: the encoder's guess at the posterior.
#[derive(Clone, Debug)]
pub struct Guess {
    /// The means: the anchor of Eq. 20.
    pub mean: Matrix,
    /// The logarithms of the standard deviations.
    pub log_sd: Matrix,
}

impl Guess {
    /// The same values, outside any autodiff graph.
    pub fn frozen(&self) -> Self {
        Self { mean: self.mean.clone().inner(), log_sd: self.log_sd.clone().inner() }
    }

    /// Each row `copies` times in succession.
    pub fn repeated(&self, copies: usize) -> Self {
        Self { mean: repeat_rows(self.mean.clone(), copies), log_sd: repeat_rows(self.log_sd.clone(), copies) }
    }

    /// The standard deviations.
    pub fn sd(&self) -> Matrix {
        self.log_sd.clone().exp()
    }

    /// The points that lie `offset` standard deviations from the means.
    pub fn place(&self, offset: Matrix) -> Matrix {
        self.sd() * offset + self.mean.clone()
    }

    /// The inverse of [`Self::place`].
    pub fn offset(&self, z: Matrix) -> Matrix {
        (z - self.mean.clone()) / self.sd()
    }

    /// One draw for each row.
    pub fn draw(&self, noise: &mut Noise) -> Matrix {
        self.place(noise.normal(self.mean.dims()[1]))
    }

    /// The log density, as a column, at the points with this `offset`.
    pub fn log_density(&self, offset: Matrix) -> Matrix {
        (offset.square() * -0.5 - self.log_sd.clone() - HALF_LOG_TAU).sum_dim(1)
    }
}

/// q_phi.
#[derive(Clone, Debug)]
pub struct Encoder {
    /// From data to means, followed by log deviations unless it is a point encoder.
    pub network: Network,
    /// The fixed spread that stands in for a point encoder's deviation.
    pub point_spread: Option<f32>,
    /// For a table, what turns a row with its gaps into the network's input.
    pub columns: Option<Arc<Columns>>,
}

impl Encoder {
    /// The same encoder, with its weights as a leaf for one backward pass.
    pub fn tracked(&self) -> Self {
        Self { network: self.network.tracked(), ..self.clone() }
    }

    /// The guess for each row.
    pub fn guess(&self, observed: &Observed) -> Guess {
        let input = self.columns.as_ref().map_or_else(|| observed.values(), |columns| columns.features(observed));
        let output = self.network.forward(input);
        if let Some(spread) = self.point_spread {
            return Guess { log_sd: output.clone().inner().full_like(spread.ln()), mean: output };
        }
        let latent = output.dims()[1] / 2;
        // A soft bound keeps the deviation finite without ever cutting off its gradient.
        let log_sd = (output.clone().narrow(1, latent, latent) / 8.0).tanh() * 8.0 - 1.0;
        Guess { mean: output.narrow(1, 0, latent), log_sd }
    }

    /// A draw from the guess, or a point encoder's point.
    pub fn answer(&self, observed: &Observed, noise: &mut Noise) -> Matrix {
        let guess = self.guess(observed);
        if self.point_spread.is_some() { guess.mean } else { guess.draw(noise) }
    }
}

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
        let [height, width, depth] = layout.shape();
        let activation = match config.activation {
            ActivationName::Silu => Activation::Silu,
            ActivationName::LeakyRelu => Activation::LeakyRelu(0.2),
        };
        let plan = Blueprint { grid: [height, width], channels: &config.channels, hidden: &config.hidden, activation };
        let point_spread = (config.encoder == EncoderKind::Point).then_some(config.start_noise as f32);
        let heads = if point_spread.is_some() { 1 } else { 2 };
        let columns = match layout {
            Layout::Table(slots) => Some(Arc::new(Columns::new(slots, config.components, config.least_noise as f32))),
            Layout::Image(_) => None,
        };
        let encoder = plan.encoder(columns.as_ref().map_or(depth, |it| it.inputs()), heads * config.latent);
        let decoder = plan.decoder(config.latent, columns.as_ref().map_or(depth, |it| it.outputs()));
        let likelihood = likelihood(config, depth, columns.clone())?;
        let critic = perceptron(config.latent, &config.critic_hidden, 1, activation);
        check_size(&[&encoder, &decoder, &critic], config.refits)?;

        let network = |layers, last_gain, name: &str| Network::random(layers, last_gain, key.with(name), config.engine);
        let mut decoder = network(decoder, 0.3, "decoder");
        if let Some(columns) = &columns {
            decoder.update(|weights| columns.start_narrow(weights));
        }
        // A two-sided penalty has no gradient at a flat critic, so only a one-sided one starts from zero.
        let critic_gain = f32::from(config.penalty == Sides::TwoSided);
        Ok(Self {
            encoder: Encoder { network: network(encoder, 0.3, "encoder"), point_spread, columns },
            decoder: Decoder::new(decoder, likelihood),
            critic: config.has_critic().then(|| Critic { network: network(critic, critic_gain, "critic") }),
            prior: match config.prior {
                PriorName::Normal => Prior::Normal(config.latent),
                PriorName::Mixture => {
                    let (radius, sd) = (config.prior_radius as f32, config.prior_sd as f32);
                    Prior::ring(config.latent, config.prior_components, radius, sd)
                }
            },
        })
    }

    /// The number of learned values.
    pub fn weight_count(&self) -> usize {
        let critic = self.critic.as_ref().map_or(0, |critic| critic.network.weight_count());
        self.encoder.network.weight_count()
            + self.decoder.network.weight_count()
            + self.decoder.log_scales.len()
            + critic
    }

    /// Walks the learned values.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.encoder.network.visit("encoder", visitor);
        self.decoder.network.visit("decoder", visitor);
        visitor("likelihood.log_scales", &[self.decoder.log_scales.len()], &mut self.decoder.log_scales);
        if let Some(critic) = &mut self.critic {
            critic.network.visit("critic", visitor);
        }
    }
}

fn likelihood(config: &Config, channels: usize, columns: Option<Arc<Columns>>) -> Result<Arc<dyn Likelihood>> {
    let refuse = |problem: &str| Err(Error::Setting(format!("{problem}. Leave `likelihood` out")));
    Ok(match (config.likelihood, columns) {
        (LikelihoodName::Columns, Some(columns)) => columns,
        (LikelihoodName::Columns, None) => return refuse("the likelihood `columns` is for tables, not images"),
        (_, Some(_)) => {
            return refuse("a table's likelihood follows its columns' kinds; `components = 1` makes it Gaussian");
        }
        (LikelihoodName::Gaussian, None) => Arc::new(Gaussian { scales: channels }),
        (LikelihoodName::Bernoulli, None) => Arc::new(Bernoulli { absolute_weight: 0.0 }),
        (LikelihoodName::Hybrid, None) => Arc::new(Bernoulli { absolute_weight: config.hybrid_weight as f32 }),
        (LikelihoodName::Levels, None) => Arc::new(Levels { channels }),
    })
}

fn check_size(networks: &[&[Layer]], refits: usize) -> Result<()> {
    let weights = refits * networks.iter().copied().flatten().map(Layer::weight_count).sum::<usize>();
    let activations = networks.iter().map(|layers| layers.iter().map(Layer::output_width).sum()).max().unwrap_or(0);
    if weights <= MOST_WEIGHTS && activations <= MOST_ACTIVATIONS {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "the networks would have {weights} weights and compute {activations} values for each row. The limits are \
         {MOST_WEIGHTS} and {MOST_ACTIVATIONS}: lower `hidden`, `channels` or `refits`, or use smaller images"
    )))
}
