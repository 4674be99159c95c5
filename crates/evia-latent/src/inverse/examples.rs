//! A prior from examples: a Gaussian mixture as the reference, and a critic that learns what the mixture misses.

use evia_stats::mean_and_error;
use evia_stats::mixture::{FittedMixture, Support};
use nalgebra::DMatrix;
use rand::seq::SliceRandom;
use serde::Serialize;

use super::operator::rows_at_once;
use super::smc::not_finite;
use super::{Anchor, InverseSettings, Inversion, Mixture, Operator, Setup};
use crate::bound::log_mean_exp;
use crate::{Critic, Key, Noise, Result, doubles, from_points, matrix, pick, values};

const MAX_EXAMPLES: usize = 25_000;
/// With more latents, hardly a draw is inside every edge, and tempering would take minutes for each observation.
const MAX_BOUNDED_LATENTS: usize = 64;
/// The steps between two validations on the held-out examples.
const VALIDATE_EVERY: usize = 100;
/// The draws from the reference that estimate the critic's normaliser.
const NORMALISING_DRAWS: usize = 1 << 15;

/// How a prior was learned.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Learned {
    /// The Gaussians in the reference.
    pub components: usize,
    /// The steps for which the critic trained.
    pub steps: usize,
    /// What the critic adds to a held-out example's log density. A critic with no clear gain is left flat, with 0.
    pub gain: f64,
    /// The sharp edges of the examples at which the prior is cut off.
    pub edges: usize,
}

/// The edges of standardised `examples` that their `mixture` overruns.
pub(super) fn support(examples: &DMatrix<f64>, mixture: &Mixture, config: &InverseSettings) -> Option<Support> {
    let key = Key::new(config.seed).with("edges");
    (examples.ncols() <= MAX_BOUNDED_LATENTS).then(|| {
        Support::find(&examples.select_rows(&chosen(examples.nrows(), key)), mixture, key.with("directions"))
    })?
}

/// The examples that are used, of this many, in a random order.
fn chosen(count: usize, key: Key) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.shuffle(&mut key.generator());
    order.truncate(MAX_EXAMPLES);
    order
}

/// Learns from standardised `examples`, through an `operator` with unit noise, asking `carry_on` at each validation.
pub(super) fn learn(
    examples: &DMatrix<f64>,
    operator: &dyn Operator,
    config: &InverseSettings,
    carry_on: &mut dyn FnMut(usize) -> bool,
) -> Result<(Mixture, Option<Critic>, Learned)> {
    let key = Key::new(config.seed).with("examples");
    let order = chosen(examples.nrows(), key);
    let (held_out, training) = order.split_at(order.len() / 5);
    let [held_out, training] = [held_out, training].map(|rows| examples.select_rows(rows));
    let clusters = FittedMixture::fit(&training, &held_out, config.prior_components);
    let reference = &clusters.mixture;
    let mut learned = Learned { components: reference.components.len(), steps: 0, gain: 0.0, edges: 0 };
    // Without a critic, the held-out examples can join the fit.
    let refitted = || clusters.refitted(&examples.select_rows(&order));
    if config.critic.critic_steps == 0 {
        return Ok((refitted(), None, learned));
    }

    let training = &values(from_points(&training));
    let (latents, count) = (config.network.latent, training.len() / config.network.latent);
    let owners = |rows: &[usize]| Vec::from_iter(rows.iter().map(|row| row / 2 % count));
    let prior = &|rows: &[usize], _: &mut Noise| matrix(pick(training, latents, &owners(rows)), latents);
    let observations = &simulate(operator, training, key.with("observations"))?;
    let setup = Setup { operator, observations, prior, reference: Some(reference), anchor: Anchor::RunningMean };
    let mut inversion = Inversion::new(config, setup)?;

    let (held_out, draws) =
        (from_points(&held_out), Noise::new([key.with("draws")], NORMALISING_DRAWS).mixture(reference));
    let gain = |critic: &Critic| {
        let [own, others] = [&held_out, &draws].map(|it| doubles(critic.evaluate(it.clone()).0));
        let [mean, error] = mean_and_error(&own);
        [mean - log_mean_exp(&others), error]
    };
    let (mut average, mut best, mut stale) = (inversion.critic.clone(), None, 0);
    while learned.steps < config.optimiser.steps && stale < config.patience.max(1) {
        inversion.step()?;
        let rate = config.optimiser.averaging_weight(learned.steps).unwrap_or(1.0);
        let latest = inversion.critic.network.weights();
        let blend = |(mean, weight): (&mut f32, &f32)| *mean += rate * (weight - *mean);
        average.network.update(|means| means.iter_mut().zip(latest).for_each(blend));
        learned.steps += 1;
        if learned.steps.is_multiple_of(VALIDATE_EVERY) || learned.steps == config.optimiser.steps {
            let [gain, error] = gain(&average);
            stale += usize::from(config.patience > 0);
            if gain > learned.gain.max(2.0 * error) {
                (learned.gain, best, stale) = (gain, Some(average.clone()), 0);
            }
            if !carry_on(learned.steps) {
                break;
            }
        }
    }
    // A critic corrects the very mixture that it was trained beside.
    let reference = if best.is_some() { reference.clone() } else { refitted() };
    Ok((reference, best, learned))
}

/// Two observations for each example, going round again if there are few: one with noise, and one blank.
///
/// A sharp observation holds its chain in one mode, and says nothing of the modes' weights. A blank one does.
fn simulate(operator: &dyn Operator, examples: &[f32], key: Key) -> Result<Vec<f32>> {
    let [cells, latents] = operator.shape();
    let count = examples.len() / latents;
    let owners = Vec::from_iter((0..count * 1024usize.div_ceil(count)).take((1 << 26) / cells).map(|row| row % count));
    let mut observations = Vec::new();
    for (index, owners) in owners.chunks(rows_at_once(operator)).enumerate() {
        let clean = operator.apply(matrix(pick(examples, latents, owners), latents));
        let noisy = values(clean + Noise::new([key.at(index)], owners.len()).normal(cells));
        if !noisy.iter().all(|value| value.is_finite()) {
            return Err(not_finite());
        }
        observations.extend(noisy.chunks(cells).flat_map(|row| row.iter().copied().chain(vec![f32::NAN; cells])));
    }
    Ok(observations)
}
