//! Where fresh chains start. A chain keeps the mode that it starts in, so this sets the modes' weights.

use rand::RngExt;

use super::Importance;
use crate::encoder::MeanField;
use crate::{Autoencoder, Key, Matrix, Noise, Observed, doubles, matrix, repeat_rows, values};

/// The rounds of encoding an image and decoding its holes.
const REFILLS: usize = 3;

/// The encoder's guess and a starting point for each of `chains` successive chains to a row.
pub(super) fn start(
    model: &Autoencoder,
    observed: &Observed,
    keys: &[Key],
    chains: usize,
    candidates: usize,
) -> (MeanField, Matrix) {
    let noise = |copies: usize| Noise::new(keys.iter().map(|key| key.with("start")), copies);
    if model.encoder.columns.is_none() && observed.mask().is_some() {
        return through_holes(model, observed, chains, &mut noise(chains));
    }
    let guess = model.encoder.mean_field(observed);
    let position = match candidates {
        1 => guess.repeated(chains).draw(&mut noise(chains)),
        _ => resample(model, observed, &guess, [candidates * chains, chains], &mut noise(candidates * chains)),
    };
    (guess.repeated(chains), position)
}

/// An image's encoder would take a hole for a black patch. So each chain fills it from a draw of the prior, which
/// spreads the chains, and then from its own reconstruction.
fn through_holes(model: &Autoencoder, observed: &Observed, chains: usize, noise: &mut Noise) -> (MeanField, Matrix) {
    let [pixels, known] = [observed.values(), observed.known()].map(|it| repeat_rows(it, chains));
    let holes = -known + 1.0;
    let encode =
        |z| model.encoder.mean_field(&Observed::complete(model.decoder.mean(z) * holes.clone() + pixels.clone()));
    let first = encode(model.prior.draw(noise));
    let guess = (1..REFILLS).fold(first, |guess, _| encode(guess.mean));
    let position = guess.draw(noise);
    (guess, position)
}

/// Picks `kept` of each row's `pool` draws from the guess, in proportion to their importance weights.
fn resample(
    model: &Autoencoder,
    observed: &Observed,
    guess: &MeanField,
    [pool, kept]: [usize; 2],
    noise: &mut Noise,
) -> Matrix {
    let draws = Importance::draw(guess, &model.prior, pool, noise);
    let (_, shares) = draws.weigh(model.decoder.given(observed, pool).log_likelihood(draws.z.clone()));
    let (latents, z) = (model.encoder.latent, values(draws.z));
    let mut chosen = Vec::with_capacity(observed.rows() * kept * latents);
    for (row, shares) in doubles(shares).chunks_exact(pool).enumerate() {
        let offset: f32 = noise.generators()[row * pool].random();
        for draw in evia_stats::random::resample(shares, kept, offset.into()) {
            chosen.extend(&z[(row * pool + draw) * latents..][..latents]);
        }
    }
    matrix(chosen, latents)
}
