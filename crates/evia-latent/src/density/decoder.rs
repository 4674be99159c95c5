//! p(x | z): a network followed by a likelihood.

use std::sync::Arc;

use evia_kernels::{Gradients, LANES, Lanes, Packed, Tiles, Wanted, each_lane, vectorized};

use super::{Likelihood, Observed, Tile};
use crate::{Matrix, Network, Noise, matrix, values};

/// The operator A of Eq. 15 with its cost.
#[derive(Clone, Debug)]
pub struct Decoder {
    /// From latents to the likelihood's inputs.
    pub network: Network,
    /// The distribution of the data around them.
    pub likelihood: Arc<dyn Likelihood>,
    /// The logarithms of the likelihood's learned scales.
    pub log_scales: Vec<f32>,
}

impl Decoder {
    /// A decoder whose likelihood has its starting scales.
    pub fn new(network: Network, likelihood: Arc<dyn Likelihood>) -> Self {
        Self { network, log_scales: likelihood.initial_log_scales(), likelihood }
    }

    /// The network's output, and the log scales for each of its values.
    fn head(&self, z: Matrix) -> (Matrix, Matrix) {
        let output = self.network.forward(z);
        let log_scales = spread(self.scale_row(), &output);
        (output, log_scales)
    }

    /// The expected data for each row of `z`.
    pub fn mean(&self, z: Matrix) -> Matrix {
        let (output, log_scales) = self.head(z);
        self.likelihood.mean(output, log_scales)
    }

    /// The variance of the data's noise, for each row of `z`.
    pub fn variance(&self, z: Matrix) -> Matrix {
        let (output, log_scales) = self.head(z);
        self.likelihood.variance(output, log_scales)
    }

    /// The log density of each cell of `values`, for each row of `z`.
    pub fn cell_densities(&self, z: Matrix, values: Matrix) -> Matrix {
        let (output, log_scales) = self.head(z);
        self.likelihood.log_density(output, log_scales, values)
    }

    /// Data with its noise, for each row of `z`.
    pub fn draw(&self, z: Matrix, noise: &mut Noise) -> Matrix {
        let (output, log_scales) = self.head(z);
        self.likelihood.draw(output, log_scales, noise)
    }

    /// The log likelihood of `observed` as a function of the latents, with `copies` successive particles to a row.
    pub fn given(&self, observed: &Observed, copies: usize) -> Conditioned<'_> {
        let data = match self.network.packed() {
            Some(packed) => {
                let tiles = |it: Matrix| Tiles::new(&values(it.clone()), it.dims()[1], copies);
                Data::Fused(Tiled { packed, values: tiles(observed.values()), mask: observed.mask().map(tiles) })
            }
            None => Data::Plain(Box::new(observed.repeated(copies))),
        };
        Conditioned { decoder: self, observed: observed.clone(), copies, data }
    }

    /// A decoder that takes this one's network outputs as its latents, so that only the likelihood is computed.
    pub(crate) fn likelihood_only(&self) -> Self {
        Self { network: self.network.identity_after(), ..self.clone() }
    }

    /// Burn has no empty tensors, so a likelihood without scales gets a single zero.
    fn scale_row(&self) -> Matrix {
        let row = if self.log_scales.is_empty() { vec![0.0] } else { self.log_scales.clone() };
        matrix(row, self.log_scales.len().max(1))
    }
}

/// Repeats the log scales along the cells.
fn spread(log_scales: Matrix, output: &Matrix) -> Matrix {
    let (scales, cells) = (log_scales.dims()[1], output.dims()[1]);
    log_scales.expand([cells / scales, scales]).reshape([1, cells])
}

/// The gradients of a weighted sum of log likelihoods.
#[derive(Debug)]
pub struct DecoderGradients {
    /// Each particle's log likelihood, as a column and without its weight.
    pub log_likelihood: Matrix,
    /// The gradient in the latents.
    pub latents: Matrix,
    /// The gradient in the network's weights.
    pub weights: Vec<f32>,
    /// The gradient in the log scales.
    pub log_scales: Vec<f32>,
}

const EVERYTHING: Wanted = Wanted { input: true, weights: true };

/// The weights and the data as the kernels take them.
struct Tiled<'a> {
    packed: &'a Packed,
    values: Tiles,
    mask: Option<Tiles>,
}

/// One tile's log likelihoods, and their gradients in the log scales if those are wanted.
struct Cost {
    total: Lanes,
    scales: Vec<Lanes>,
}

enum Data<'a> {
    Fused(Tiled<'a>),
    Plain(Box<Observed>),
}

/// A frozen decoder with its data laid out, ready for many evaluations.
pub struct Conditioned<'a> {
    decoder: &'a Decoder,
    observed: Observed,
    copies: usize,
    data: Data<'a>,
}

impl Conditioned<'_> {
    /// log p(x_observed | z), as a column.
    pub fn log_likelihood(&self, z: Matrix) -> Matrix {
        self.pass(z, None, Wanted::default()).log_likelihood
    }

    /// The same, with its gradient in `z`.
    pub fn evaluate(&self, z: Matrix) -> (Matrix, Matrix) {
        let found = self.pass(z, None, Wanted { input: true, weights: false });
        (found.log_likelihood, found.latents)
    }

    /// Every gradient of the log likelihoods, summed with a column of `shares`.
    pub fn gradients(&self, z: Matrix, shares: Matrix) -> DecoderGradients {
        if self.decoder.network.is_normalised() {
            return self.gradients_by(z, &mut |_| shares.clone());
        }
        self.pass(z, Some(shares), EVERYTHING)
    }

    /// The same, where `shares` chooses the shares from the log likelihoods.
    pub fn gradients_by(&self, z: Matrix, shares: &mut dyn FnMut(Matrix) -> Matrix) -> DecoderGradients {
        if !self.decoder.network.is_normalised() {
            let found =
                if let Data::Fused(tiled) = &self.data { self.fused_by(tiled, z.clone(), shares) } else { None };
            return found.unwrap_or_else(|| self.gradients(z.clone(), shares(self.log_likelihood(z))));
        }
        // Batch statistics couple the tiles, so the network runs whole, and the likelihood behind an identity.
        let (network, z) = (self.decoder.network.tracked(), z.autodiff().require_grad());
        let output = network.forward(z.clone());
        let head = self.decoder.likelihood_only();
        let head = head.given(&self.observed, self.copies);
        let found = head.gradients_by(output.clone().inner(), shares);
        let mut gradients = (output * found.latents).sum().backward();
        let latents = z.grad_remove(&mut gradients).expect("the output depends on the latents");
        DecoderGradients { latents, weights: network.gradient(&mut gradients), ..found }
    }

    /// Where the gradient in the latents is not wanted, `z` stands in its place.
    fn pass(&self, z: Matrix, shares: Option<Matrix>, wanted: Wanted) -> DecoderGradients {
        match &self.data {
            Data::Fused(tiled) => self.fused(tiled, z, shares, wanted),
            Data::Plain(observed) => self.plain(observed, z, shares, wanted),
        }
    }

    fn fused(&self, tiled: &Tiled, z: Matrix, shares: Option<Matrix>, wanted: Wanted) -> DecoderGradients {
        let shares = shares.map(values);
        let (costs, found) = tiled.packed.evaluate(&values(z.clone()), wanted, |index, output, seed| {
            let cost = self.cost(tiled, index, output, seed, wanted.weights);
            shares.iter().for_each(|shares| weigh(seed, &shares[index * LANES..]));
            cost
        });
        gather(z, &costs, shares.as_deref().unwrap_or_default(), found)
    }

    /// One pass whose shares are chosen half way, if it fits in memory.
    fn fused_by(&self, tiled: &Tiled, z: Matrix, shares: &mut dyn FnMut(Matrix) -> Matrix) -> Option<DecoderGradients> {
        let cost = |index, output: &[Lanes], seed: &mut [Lanes]| self.cost(tiled, index, output, seed, true);
        let (costs, recording) = tiled.packed.rehearse(&values(z.clone()), cost)?;
        let shares = values(shares(log_likelihoods(&costs, z.dims()[0])));
        let found = tiled.packed.finish(recording, EVERYTHING, |index, seed| weigh(seed, &shares[index * LANES..]));
        Some(gather(z, &costs, &shares, found))
    }

    fn cost(&self, tiled: &Tiled, index: usize, output: &[Lanes], seed: &mut [Lanes], with_scales: bool) -> Cost {
        let Decoder { likelihood, log_scales, .. } = self.decoder;
        let mut scales = vec![Lanes::ZERO; usize::from(with_scales) * log_scales.len()];
        let (values, mask) = (tiled.values.tile(index), tiled.mask.as_ref().map(|mask| mask.tile(index)));
        let tile = Tile { output, log_scales, values, mask, output_gradient: seed, scale_gradient: &mut scales };
        Cost { total: likelihood.fused(tile), scales }
    }

    fn plain(&self, observed: &Observed, z: Matrix, shares: Option<Matrix>, wanted: Wanted) -> DecoderGradients {
        let leaf = |it: Matrix, wanted: bool| if wanted { it.autodiff().require_grad() } else { it };
        let (z, scales) = (leaf(z, wanted.input), leaf(self.decoder.scale_row(), wanted.weights));
        let network = if wanted.weights { self.decoder.network.tracked() } else { self.decoder.network.clone() };
        let output = network.forward(z.clone());
        let cells =
            self.decoder.likelihood.log_density(output.clone(), spread(scales.clone(), &output), observed.values());
        let total = observed.mask().into_iter().fold(cells, Matrix::mul).sum_dim(1);
        let log_likelihood = total.clone().inner();
        let mut found = DecoderGradients { log_likelihood, latents: z.clone(), weights: vec![], log_scales: vec![] };
        if wanted.input {
            let mut gradients = shares.into_iter().fold(total, Matrix::mul).sum().backward();
            found.latents = z.grad_remove(&mut gradients).expect("the likelihood depends on the latents");
            if wanted.weights {
                found.weights = network.gradient(&mut gradients);
                found.log_scales = scales.grad_remove(&mut gradients).map(values).unwrap_or_default();
                found.log_scales.truncate(self.decoder.log_scales.len());
            }
        }
        found
    }
}

fn log_likelihoods(costs: &[Cost], rows: usize) -> Matrix {
    matrix(costs.iter().flat_map(|cost| cost.total.0).take(rows).collect(), 1)
}

fn gather(z: Matrix, costs: &[Cost], shares: &[f32], found: Gradients) -> DecoderGradients {
    let [rows, latents] = z.dims();
    let of_scale =
        |scale: usize| costs.iter().flat_map(|cost| cost.scales[scale].0).zip(shares).map(|(a, b)| a * b).sum();
    DecoderGradients {
        log_likelihood: log_likelihoods(costs, rows),
        latents: if found.input.is_empty() { z } else { matrix(found.input, latents) },
        weights: found.weights,
        log_scales: (0..costs[0].scales.len()).map(of_scale).collect(),
    }
}

/// Multiplies each lane by one of the first `shares`.
fn weigh(gradients: &mut [Lanes], shares: &[f32]) {
    let shares = Lanes::padded(shares);
    vectorized(
        #[inline(always)]
        || {
            for gradient in gradients {
                [*gradient] = each_lane!(|lane| [gradient[lane] * shares[lane]]);
            }
        },
    );
}
