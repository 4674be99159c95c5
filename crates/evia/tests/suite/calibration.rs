//! Simulation-based calibration (Talts et al., 2018) of the default chains, on trained non-linear decoders.
//!
//! Latents that made a row are one more draw from its posterior, so their rank among the chains' draws is uniform.

use evia::config::{Config, Layout, LikelihoodName, Overrides, Profile};
use evia::posterior::run_chains;
use evia::random::Key;
use evia::tensor::{Matrix, doubles, mean, select_rows, values};
use evia_latent::autoencoder::Autoencoder;
use evia_latent::density::{Observed, Slot};

use crate::support::*;

const ROWS: usize = 16_000;
/// How far a rank's count may be from its due, as a share. Among the 180 counts, chance alone gives about 0.045.
const ALLOWED: f64 = 0.1;

/// Sixteen noisy values on a curved sheet.
fn sheet(rows: usize) -> Matrix {
    let z = normal(0, rows, 2);
    (z.clone().matmul(normal(1, 2, 16)) * 0.7).sin()
        + z.square().matmul(normal(2, 2, 16)) * 0.2
        + normal(3, rows, 16) * 0.3
}

/// Draws from the prior as the critic tilts it, which is the prior of the default target.
fn tilted(model: &Autoencoder, config: &Config) -> Matrix {
    let pool = model.prior.draw(&mut noise(4, 30 * ROWS));
    let weights = doubles(
        (model.critic.as_ref().unwrap().evaluate(pool.clone()).0 * config.posterior.target.critic_weight).exp(),
    );
    let (stride, mut reached, mut picks) = (weights.iter().sum::<f64>() / ROWS as f64, 0.0, Vec::new());
    for (place, weight) in weights.iter().enumerate() {
        reached += weight / stride;
        picks.resize((reached + 0.5) as usize, place);
    }
    select_rows(pool, &picks)
}

/// The worst count among the ranks of each latent and of the log likelihood, which shows up chains that ignore the row.
fn misfit(model: &Autoencoder, config: &Config, truth: &Matrix, observed: &Observed) -> f64 {
    let (keys, chains) = (Vec::from_iter((0..ROWS as u64).map(Key::new)), config.posterior.chains);
    let with_fit = |z: Matrix, copies| {
        values(Matrix::cat(vec![z.clone(), model.decoder.given(observed, copies).log_likelihood(z)], 1))
    };
    let draws = with_fit(run_chains(model, &config.posterior, observed, &keys).0.pop().unwrap(), chains);
    let (truth, width) = (with_fit(truth.clone(), 1), config.model.network.latent + 1);
    let worst = |at: usize| {
        let mut counts = vec![0.0; chains + 1];
        for (truth, draws) in truth.chunks(width).zip(draws.chunks(chains * width)) {
            counts[draws.chunks(width).filter(|draw| draw[at] < truth[at]).count()] += 1.0;
        }
        let expected = ROWS as f64 / counts.len() as f64;
        counts.iter().map(|count| (count / expected - 1.0).abs()).fold(0.0, f64::max)
    };
    (0..width).map(worst).fold(0.0, f64::max)
}

#[test]
fn the_default_chains_give_uniform_ranks() {
    let data = InMemory::new(sheet(3000));
    let forms = [
        (Layout::Image([4, 4, 1]), LikelihoodName::Gaussian),
        (Layout::Table(vec![Slot::Number; 16]), LikelihoodName::Columns),
    ];
    for (layout, likelihood) in forms {
        let defaults = Config::suited_to(&Profile { rows: 3000, layout: layout.clone(), likelihood });
        let config = Overrides::default()
            .resolve(defaults)
            .unwrap()
            .with(|it| (it.optimiser.steps, it.split.refits) = (1000, 1));
        let model = &trained(config.clone(), &layout, &data).models()[0];
        let truth = tilted(model, &config);
        let [ahead, behind, centre] = [1.0, -1.0, 0.0].map(|by| model.decoder.mean(truth.clone() * by));
        assert!(mean((ahead + behind - centre * 2.0).square()) > 0.1, "the decoder must be curved");

        let rows = model.decoder.draw(truth.clone(), &mut noise(5, ROWS));
        let known = noise(6, ROWS).uniform(16).greater_scalar(0.25).float();
        let [complete, masked] = [Observed::complete(rows.clone()), Observed::masked(rows, known)];
        let found = [&complete, &masked].map(|observed| misfit(model, &config, &truth, observed));
        println!("{likelihood:?}: {found:.3?}");
        assert!(found.iter().all(|&it| it < ALLOWED), "{likelihood:?}: {found:.3?}");
        let overconfident = config.with(|it| it.posterior.target.cost_weight = 1.3);
        assert!(misfit(model, &overconfident, &truth, &complete) > ALLOWED, "the test must be able to fail");
    }
}
