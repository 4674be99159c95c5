//! p(x | z): a network followed by a likelihood.

use std::sync::Arc;

use evia_kernels::{Gradients, LANES, Lanes, Packed, Tiles, Wanted, each_lane, vectorized};

use super::{Likelihood, Observed, Tile};
use crate::{Matrix, Network, Noise, matrix, values};

/// The decoder network with its likelihood: the operator A of Eq. 15 and its cost.
#[derive(Clone, Debug)]
pub struct Decoder {
    /// From latents to the likelihood's inputs.
    pub network: Network,
    /// The distribution of the data around the network's output.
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
    fn outputs(&self, z: Matrix) -> (Matrix, Matrix) {
        let output = self.network.forward(z);
        let log_scales = broadcast(self.scale_row(), &output);
        (output, log_scales)
    }

    /// The expected data for each row of `z`.
    pub fn mean(&self, z: Matrix) -> Matrix {
        let (output, log_scales) = self.outputs(z);
        self.likelihood.mean(output, log_scales)
    }

    /// The variance of the data's noise, for each row of `z`.
    pub fn variance(&self, z: Matrix) -> Matrix {
        let (output, log_scales) = self.outputs(z);
        self.likelihood.variance(output, log_scales)
    }

    /// The log density of each cell of `values`, for each row of `z`.
    pub fn cell_densities(&self, z: Matrix, values: Matrix) -> Matrix {
        let (output, log_scales) = self.outputs(z);
        self.likelihood.log_density(output, log_scales, values)
    }

    /// A draw from p(x | z), for each row of `z`.
    pub fn draw(&self, z: Matrix, noise: &mut Noise) -> Matrix {
        let (output, log_scales) = self.outputs(z);
        self.likelihood.draw(output, log_scales, noise)
    }

    /// The log likelihood of `observed` as a function of the latents, with `copies` successive particles to a row.
    pub fn given(&self, observed: &Observed, copies: usize) -> Conditioned<'_> {
        let Some(packed) = self.network.packed() else {
            return Conditioned { decoder: self, observed: observed.repeated(copies), copies: 1, tiled: None };
        };
        let tiles = |rows: Matrix| Tiles::new(&values(rows.clone()), rows.dims()[1], copies);
        let tiled = Tiled { packed, values: tiles(observed.values()), mask: observed.mask().map(tiles) };
        Conditioned { decoder: self, observed: observed.clone(), copies, tiled: Some(tiled) }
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
fn broadcast(log_scales: Matrix, output: &Matrix) -> Matrix {
    let (scales, cells) = (log_scales.dims()[1], output.dims()[1]);
    log_scales.expand([cells / scales, scales]).reshape([1, cells])
}

/// The gradients of a weighted sum of log likelihoods.
#[derive(Debug)]
pub struct DecoderGradients {
    /// Each particle's log likelihood, as a column and without its factor.
    pub log_likelihood: Matrix,
    /// The gradient in the latents.
    pub latents: Matrix,
    /// The gradient in the network's weights.
    pub weights: Vec<f32>,
    /// The gradient in the log scales.
    pub log_scales: Vec<f32>,
}

const ALL: Wanted = Wanted { input: true, weights: true };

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

/// A frozen decoder with its data laid out, ready for many evaluations.
pub struct Conditioned<'a> {
    decoder: &'a Decoder,
    observed: Observed,
    copies: usize,
    /// `None` if Burn runs the network. `observed` then has a row for each particle.
    tiled: Option<Tiled<'a>>,
}

impl Conditioned<'_> {
    /// log p(x_observed | z), as a column.
    pub fn log_likelihood(&self, z: Matrix) -> Matrix {
        self.pass(z, None, Wanted::default()).log_likelihood
    }

    /// log p(x_observed | z) as a column, and its gradient in `z`.
    pub fn evaluate(&self, z: Matrix) -> (Matrix, Matrix) {
        let found = self.pass(z, None, Wanted { input: true, weights: false });
        (found.log_likelihood, found.latents)
    }

    /// Every gradient of the sum of the log likelihoods, weighted by a column of `factors`.
    pub fn gradients(&self, z: Matrix, factors: Matrix) -> DecoderGradients {
        if self.decoder.network.is_normalised() {
            return self.gradients_by(z, &mut |_| factors.clone());
        }
        self.pass(z, Some(factors), ALL)
    }

    /// Like [`Self::gradients`], where `weigh` computes the factors from the log likelihoods.
    pub fn gradients_by(&self, z: Matrix, weigh: &mut dyn FnMut(Matrix) -> Matrix) -> DecoderGradients {
        if !self.decoder.network.is_normalised() {
            let fused = self.fused_by(z.clone(), weigh);
            return fused.unwrap_or_else(|| self.gradients(z.clone(), weigh(self.log_likelihood(z))));
        }
        // Batch statistics couple the tiles, so the network runs whole, and the likelihood behind an identity.
        let (network, z) = (self.decoder.network.tracked(), z.autodiff().require_grad());
        let output = network.forward(z.clone());
        let head = self.decoder.likelihood_only();
        let found = head.given(&self.observed, self.copies).gradients_by(output.clone().inner(), weigh);
        let mut gradients = (output * found.latents).sum().backward();
        let latents = z.grad_remove(&mut gradients).expect("the output depends on the latents");
        DecoderGradients { latents, weights: network.gradient(&mut gradients), ..found }
    }

    /// Where the gradient in the latents is not wanted, `z` stands in its place.
    fn pass(&self, z: Matrix, factors: Option<Matrix>, wanted: Wanted) -> DecoderGradients {
        let Some(tiled) = &self.tiled else { return self.plain(z, factors, wanted) };
        let factors = factors.map(values);
        let (costs, found) = tiled.packed.evaluate(&values(z.clone()), wanted, |index, output, seed| {
            let cost = self.cost(tiled, index, output, seed, wanted.weights);
            factors.iter().for_each(|factors| scale_lanes(seed, &factors[index * LANES..]));
            cost
        });
        gather(z, &costs, factors.as_deref().unwrap_or_default(), found)
    }

    /// One pass whose factors are computed between its forward and backward halves, if it fits in memory.
    fn fused_by(&self, z: Matrix, weigh: &mut dyn FnMut(Matrix) -> Matrix) -> Option<DecoderGradients> {
        let tiled = self.tiled.as_ref()?;
        let cost = |index, output: &[Lanes], seed: &mut [Lanes]| self.cost(tiled, index, output, seed, true);
        let (costs, recording) = tiled.packed.forward_with_cost(&values(z.clone()), cost)?;
        let factors = values(weigh(log_likelihoods(&costs, z.dims()[0])));
        let found = tiled.packed.finish(recording, ALL, |index, seed| scale_lanes(seed, &factors[index * LANES..]));
        Some(gather(z, &costs, &factors, found))
    }

    fn cost(&self, tiled: &Tiled, index: usize, output: &[Lanes], seed: &mut [Lanes], with_scales: bool) -> Cost {
        let Decoder { likelihood, log_scales, .. } = self.decoder;
        let mut scales = vec![Lanes::ZERO; usize::from(with_scales) * log_scales.len()];
        let (values, mask) = (tiled.values.tile(index), tiled.mask.as_ref().map(|mask| mask.tile(index)));
        let tile = Tile { output, log_scales, values, mask, output_gradient: seed, scale_gradient: &mut scales };
        Cost { total: likelihood.fused(tile), scales }
    }

    fn plain(&self, z: Matrix, factors: Option<Matrix>, wanted: Wanted) -> DecoderGradients {
        let leaf = |value: Matrix, wanted: bool| if wanted { value.autodiff().require_grad() } else { value };
        let (z, scales) = (leaf(z, wanted.input), leaf(self.decoder.scale_row(), wanted.weights));
        let network = if wanted.weights { self.decoder.network.tracked() } else { self.decoder.network.clone() };
        let output = network.forward(z.clone());
        let cell_scales = broadcast(scales.clone(), &output);
        let cells = self.decoder.likelihood.log_density(output, cell_scales, self.observed.values());
        let total = self.observed.mask().into_iter().fold(cells, Matrix::mul).sum_dim(1);
        let log_likelihood = total.clone().inner();
        let mut found = DecoderGradients { log_likelihood, latents: z.clone(), weights: vec![], log_scales: vec![] };
        if wanted.input {
            let mut gradients = factors.into_iter().fold(total, Matrix::mul).sum().backward();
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

fn gather(z: Matrix, costs: &[Cost], factors: &[f32], found: Gradients) -> DecoderGradients {
    let [rows, width] = z.dims();
    let of_scale =
        |scale: usize| costs.iter().flat_map(|cost| cost.scales[scale].0).zip(factors).map(|(a, b)| a * b).sum();
    let log_scales = (0..costs[0].scales.len()).map(of_scale).collect();
    let latents = if found.input.is_empty() { z } else { matrix(found.input, width) };
    DecoderGradients { log_likelihood: log_likelihoods(costs, rows), latents, weights: found.weights, log_scales }
}

/// Multiplies each lane by its own entry of `factors`.
fn scale_lanes(gradients: &mut [Lanes], factors: &[f32]) {
    let factors = Lanes::padded(factors);
    vectorized(
        #[inline(always)]
        || {
            for gradient in gradients {
                [*gradient] = each_lane!(|lane| [gradient[lane] * factors[lane]]);
            }
        },
    );
}
