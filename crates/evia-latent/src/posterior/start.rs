//! The chains' starting points. A chain keeps the mode that it starts in, so this sets the modes' weights.

use rand::RngExt;

use super::Importance;
use crate::encoder::MeanField;
use crate::{Autoencoder, Key, Matrix, Noise, Observed, doubles, matrix, repeat_rows, values};

/// The rounds of encoding an image and decoding its holes.
const REFILLS: usize = 3;

/// The encoder's distribution and a starting point, for each of `chains` successive chains to a row.
pub(super) fn start(
    model: &Autoencoder,
    observed: &Observed,
    keys: &[Key],
    chains: usize,
    candidates: usize,
) -> (MeanField, Matrix) {
    let noise = |copies: usize| Noise::new(keys.iter().map(|key| key.with("start")), copies);
    if model.encoder.columns.is_none() && observed.mask().is_some() {
        return start_with_holes(model, observed, chains, &mut noise(chains));
    }
    let proposal = model.encoder.mean_field(observed);
    let position = match candidates {
        1 => proposal.repeated(chains).draw(&mut noise(chains)),
        _ => resample(model, observed, &proposal, [candidates * chains, chains], &mut noise(candidates * chains)),
    };
    (proposal.repeated(chains), position)
}

/// An image's encoder would take a hole for a black patch. So each chain fills it from a draw of the prior, which
/// spreads the chains, and then from its own reconstruction.
fn start_with_holes(model: &Autoencoder, observed: &Observed, chains: usize, noise: &mut Noise) -> (MeanField, Matrix) {
    let [pixels, known] = [observed.values(), observed.known()].map(|it| repeat_rows(it, chains));
    let holes = -known + 1.0;
    let fill = |z| Observed::complete(model.decoder.mean(z) * holes.clone() + pixels.clone());
    let encode = |z| model.encoder.mean_field(&fill(z));
    let first = encode(model.prior.draw(noise));
    let proposal = (1..REFILLS).fold(first, |proposal, _| encode(proposal.mean));
    let position = proposal.draw(noise);
    (proposal, position)
}

/// Sampling importance resampling: picks `kept` of each row's `pool` draws from the proposal.
fn resample(
    model: &Autoencoder,
    observed: &Observed,
    proposal: &MeanField,
    [pool, kept]: [usize; 2],
    noise: &mut Noise,
) -> Matrix {
    let draws = Importance::draw(proposal, &model.prior, pool, noise);
    let (_, weights) = draws.weigh(model.decoder.given(observed, pool).log_likelihood(draws.z.clone()));
    let (latents, z) = (model.encoder.latent, values(draws.z));
    let mut chosen = Vec::with_capacity(observed.rows() * kept * latents);
    for (row, weights) in doubles(weights).chunks_exact(pool).enumerate() {
        let offset: f32 = noise.generators()[row * pool].random();
        for draw in evia_stats::random::resample(weights, kept, offset.into()) {
            chosen.extend(&z[(row * pool + draw) * latents..][..latents]);
        }
    }
    matrix(chosen, latents)
}
