//! q_phi(z | x): a point, a Gaussian, a planar flow, or an implicit distribution.
//!
//! The network gives a mean and a scale for each latent. A flow or an implicit encoder transforms standard normal noise
//! before it is scaled and shifted by those.

mod flow;
mod implicit;
mod mean_field;

use std::borrow::BorrowMut;
use std::sync::Arc;

pub use flow::Planar;
pub use implicit::Implicit;
pub use mean_field::MeanField;

use crate::density::Columns;
use crate::{Key, Matrix, Network, Noise, Observed, choice, repeat_rows, settings};

/// The number of draws that estimate the mean and variance of a flow or an implicit distribution.
const MOMENT_DRAWS: usize = 32;

choice! {
    /// What the encoder gives.
    EncoderKind {
        /// A mean and a standard deviation for each latent.
        Gaussian,
        /// A single point, as published.
        Point,
        /// A point with noise of a learned size, which no entropy term keeps from shrinking, as in section B.2.
        Noisy,
        /// A Gaussian through planar layers.
        Flow,
        /// An implicit distribution: noise through a network, for `avb`.
        Implicit,
    }
}

settings! {
    /// The encoder's family of distributions.
    EncoderSettings {
        /// The family of q(z | x).
        #[serde(rename = "encoder")] kind: EncoderKind = EncoderKind::Gaussian,
        /// The standard deviation with which chains start around a point encoder's output.
        start_noise: f64 = 0.1 => POSITIVE,
        /// The planar layers of a flow, M.
        flow_layers: usize = 16 => UP_TO_64,
        /// The learning rate of an implicit encoder's noise network, as a multiple of `learning_rate`.
        warp_pace: f64 = 0.03 => POSITIVE,
    }
}

/// The kind of distribution that an encoder gives.
#[derive(Clone, Debug)]
pub enum Family {
    /// A point, with a fixed value that stands in for its standard deviation.
    Point(f32),
    /// A point as in [`Self::Point`], where the network also gives the scale of some noise around it.
    Noisy(f32),
    /// A diagonal Gaussian.
    Gaussian,
    /// This many planar layers, whose parameters the network gives for each row.
    Flow(usize),
    /// Noise through a network, whose density has to be learned.
    Implicit(Box<Implicit>),
}

impl Family {
    /// The number of outputs that it takes from the encoder's network.
    pub fn outputs(&self, latent: usize) -> usize {
        match self {
            Self::Point(_) => latent,
            Self::Noisy(_) | Self::Gaussian => 2 * latent,
            Self::Flow(layers) => 2 * latent + layers * (2 * latent + 1),
            Self::Implicit(_) => 2 * latent + Implicit::CONTEXT,
        }
    }
}

/// The inference network, from data to a distribution of the latents.
#[derive(Clone, Debug)]
pub struct Encoder {
    /// From data to means, then log standard deviations, then whatever else the family takes.
    pub network: Network,
    /// The kind of distribution that it gives.
    pub family: Family,
    /// The number of latents.
    pub latent: usize,
    /// Whether the means pass through tanh.
    pub bounded: bool,
    /// For a table, what turns a row with missing values into the network's input.
    pub columns: Option<Arc<Columns>>,
}

impl Encoder {
    /// A copy of this encoder whose weights are autodiff leaves, for one backward pass.
    pub fn tracked(&self) -> Self {
        let mut tracked = Self { network: self.network.tracked(), ..self.clone() };
        if let Family::Implicit(implicit) = &mut tracked.family {
            implicit.warp = implicit.warp.tracked();
        }
        tracked
    }

    pub(crate) fn is_point(&self) -> bool {
        matches!(self.family, Family::Point(_) | Family::Noisy(_))
    }

    /// The distribution of each row.
    pub fn encode(&self, observed: &Observed) -> Encoded<'_> {
        let input = self.columns.as_ref().map_or_else(|| observed.values(), |columns| columns.features(observed));
        let (output, latent) = (self.network.forward(input), self.latent);
        let mean = output.clone().narrow(1, 0, latent);
        let log_sd = match self.family {
            Family::Point(sd) | Family::Noisy(sd) => mean.clone().inner().full_like(sd.ln()),
            _ => log_sd(output.clone(), latent),
        };
        let base = MeanField { mean: if self.bounded { mean.tanh() } else { mean }, log_sd };
        Encoded { base, family: &self.family, output }
    }

    /// The diagonal Gaussian with the mean and variance of each row's distribution.
    pub fn mean_field(&self, observed: &Observed) -> MeanField {
        self.encode(observed).mean_field()
    }

    /// A draw for each row, or a point encoder's point.
    pub fn answer(&self, observed: &Observed, noise: &mut Noise) -> Matrix {
        self.encode(observed).answer(|| noise)
    }
}

/// A soft bound keeps the standard deviation finite without ever cutting off its gradient.
fn log_sd(output: Matrix, latent: usize) -> Matrix {
    (output.narrow(1, latent, latent) / 8.0).tanh() * 8.0 - 1.0
}

/// Draws from q, with its density there.
#[derive(Debug)]
pub struct Draws {
    /// The draws. They are differentiable if the encoder was tracked.
    pub z: Matrix,
    /// log q(z), as a column. It is differentiable too, unless it is an implicit encoder's estimate.
    pub log_density: Matrix,
    /// The gradient of log q(z) in z, with q's own parameters held fixed. A flow has none.
    pub score: Option<Matrix>,
}

/// An encoder's distributions for a batch.
pub struct Encoded<'a> {
    /// The Gaussian that scales and shifts the noise.
    pub base: MeanField,
    family: &'a Family,
    output: Matrix,
}

impl Encoded<'_> {
    /// The outputs after the means and scales.
    fn extra(&self) -> Matrix {
        let taken = 2 * self.base.mean.dims()[1];
        self.output.clone().narrow(1, taken, self.output.dims()[1] - taken)
    }

    /// A draw for each row, or a point encoder's point.
    pub fn answer<N: BorrowMut<Noise>>(&self, noise: impl FnOnce() -> N) -> Matrix {
        let mean = self.base.mean.clone();
        match self.family {
            Family::Point(_) => mean,
            Family::Noisy(_) => {
                MeanField { log_sd: log_sd(self.output.clone(), mean.dims()[1]), mean }.draw(noise().borrow_mut())
            }
            _ => self.draw(1, noise().borrow_mut()).z,
        }
    }

    /// `copies` successive draws for each row. `noise` has a stream for each.
    pub fn draw(&self, copies: usize, noise: &mut Noise) -> Draws {
        let (base, latent) = (self.base.repeated(copies), self.base.mean.dims()[1]);
        let offset = noise.normal(latent);
        match self.family {
            Family::Point(_) | Family::Noisy(_) | Family::Gaussian => base.draws(offset),
            Family::Flow(layers) => {
                let (warped, log_det) = Planar::amortised(self.extra(), *layers).apply(offset.clone());
                Draws { z: base.place(warped), log_density: base.log_density(offset) - log_det, score: None }
            }
            Family::Implicit(implicit) => {
                let context = repeat_rows(self.extra(), copies);
                let z = base.place(implicit.apply(offset, context.clone()));
                implicit.estimate_density(z, &self.mean_field().repeated(copies), context)
            }
        }
    }

    /// The base itself, or a frozen Gaussian with the transformed distribution's mean and variance.
    pub fn mean_field(&self) -> MeanField {
        let [rows, latent] = self.base.mean.dims();
        // One set of draws serves every row, with its own error in mean and variance taken out.
        let offsets = || {
            let draws = Noise::new([Key::new(0).with("moments")], MOMENT_DRAWS).normal(latent);
            MeanField::matching(draws.clone(), MOMENT_DRAWS).offset(draws).repeat_dim(0, rows)
        };
        let warped = match self.family {
            Family::Point(_) | Family::Noisy(_) | Family::Gaussian => return self.base.clone(),
            Family::Flow(layers) => Planar::amortised(self.extra().inner(), *layers).apply(offsets()).0,
            Family::Implicit(implicit) => implicit.apply(offsets(), repeat_rows(self.extra().inner(), MOMENT_DRAWS)),
        };
        let (base, moments) = (self.base.frozen(), MeanField::matching(warped.inner(), MOMENT_DRAWS));
        MeanField { mean: base.place(moments.mean), log_sd: base.log_sd + moments.log_sd }
    }

    /// For an implicit encoder, the gradient of its density ratio's loss and the divergence that the ratio measures, on
    /// `copies` fresh draws for each row.
    pub fn ratio_gradient(&self, copies: usize, noise: &mut Noise) -> Option<(Vec<f32>, f32)> {
        let Family::Implicit(implicit) = self.family else { return None };
        let (context, latent) = (repeat_rows(self.extra(), copies), self.base.mean.dims()[1]);
        let z = self.base.repeated(copies).place(implicit.apply(noise.normal(latent), context.clone()));
        Some(implicit.ratio_gradient(self.mean_field().repeated(copies).offset(z), noise.normal(latent), context))
    }
}
