//! One inverse problem, ready for any number of observations.
//!
//! Inside, the latents are standardised by their prior and the values are in units of their noise, so that no
//! default depends on the user's units.

use evia_stats::mixture::{Conjugate, Support};
use nalgebra::{DMatrix, DVector};

use super::examples::{self, Learned};
use super::operator::{Folded, Misfit, Rescaled};
use super::smc::{Origin, Path, not_finite};
use super::{Affine, InverseSettings, Mixture, Operator};
use crate::sampler::SamplerKind;
use crate::{Critic, Error, Key, LogDensity, Matrix, Noise, Observed, Result, doubles, mean, require, singles};

const MIN_EXAMPLES: usize = 10;
/// The most particles that are tempered together. More draws take several runs, in the same memory.
const MAX_PARTICLES: usize = 8192;
/// The most standard deviations of noise between an observation and the prior's centre. More would overflow.
const MAX_DISTANCE: f64 = 1e15;

/// The fewest draws in a round of rejection sampling.
const MIN_ROUND: usize = 1024;
/// The smallest fraction of draws inside the prior's edges for which rejection is quicker than tempering from the
/// prior: where the draws have a closed form, and where each round must be tempered by a critic.
const MIN_ACCEPTANCE: [f64; 2] = [0.01, 0.25];

/// Draws one after another, with the discrepancy of the populations if they were tempered.
type Draws = (Vec<f64>, Option<f64>);

/// What is known of the latents before the observation.
#[derive(Clone, Debug)]
pub enum LatentPrior {
    /// Each latent is standard normal.
    Normal,
    /// Each latent is 1 with this probability, and otherwise 0.
    Binary(f64),
    /// A Gaussian mixture.
    Mixture(Mixture),
    /// Draws from the prior, one after another.
    Examples(Vec<f64>),
}

/// The posterior for one observation.
#[derive(Debug)]
pub struct Posterior {
    /// The draws, one after another.
    pub draws: Vec<f64>,
    /// Whether the draws came from a closed form.
    pub is_exact: bool,
    /// The nats by which two independent populations disagreed on the evidence. More than 1 or 2 means trouble.
    pub discrepancy: f64,
    /// Whether the draws miss the observation by far more than its noise allows.
    pub is_unexplained: bool,
}

enum Base {
    Bits(f32),
    /// A mixture, with its closed-form posterior for a complete observation, if the operator is affine.
    Mixture(Mixture, Option<Conjugate>),
}

/// An operator, its noise and a prior. The answer for one observation depends on no other.
pub struct Solver<'a> {
    /// How the prior was learned, if it was given by examples.
    pub learned: Option<Learned>,
    config: &'a InverseSettings,
    operator: Box<dyn Operator + 'a>,
    base: Base,
    critic: Option<Critic>,
    support: Option<Support>,
    centre: DVector<f64>,
    scale: DVector<f64>,
    /// What is taken from an observation before it is divided by its noise.
    offset: DVector<f64>,
    noise: DVector<f64>,
}

impl<'a> Solver<'a> {
    /// The most Gaussians that a prior may have. Under a matrix, each keeps a matrix of that size.
    pub fn max_components(operator: &dyn Operator) -> usize {
        operator.affine().map_or(usize::MAX, |it| ((1 << 26) / it.matrix.len()).max(1))
    }

    /// Sets the problem up. `noise` is one standard deviation, or one for each value.
    ///
    /// While a prior is learned from examples, `carry_on` is given the steps taken, and stops training with false.
    pub fn new(
        operator: &'a dyn Operator,
        noise: &[f64],
        prior: &LatentPrior,
        config: &'a InverseSettings,
        carry_on: &mut dyn FnMut(usize) -> bool,
    ) -> Result<Self> {
        let [cells, latents] = operator.shape();
        check(operator, noise, prior, config)?;
        let noise = DVector::from_iterator(cells, noise.iter().copied().cycle().take(cells));
        let all = if let LatentPrior::Examples(all) = prior { &all[..] } else { &[] };
        let examples = DMatrix::from_row_slice(all.len() / latents, latents, all);
        let [centre, scale] = match prior {
            LatentPrior::Normal | LatentPrior::Binary(_) => [0.0, 1.0].map(|it| DVector::repeat(latents, it)),
            LatentPrior::Mixture(mixture) => mixture.moments(),
            LatentPrior::Examples(_) => {
                let (centre, variance) = (examples.row_mean_tr(), examples.row_variance_tr());
                let scale = variance.zip_map(&centre, |it, centre| it.sqrt().max(1e-12 * centre.abs()).max(1e-30));
                [centre, scale]
            }
        };
        let (operator, offset): (Box<dyn Operator>, _) = match operator.affine() {
            Some(Affine { matrix, offset, .. }) => {
                let rescaled = matrix.map_with_location(|row, column, it| it * scale[column] / noise[row]);
                if !rescaled.iter().all(|it| it.abs() < MAX_DISTANCE) {
                    return Err(not_finite());
                }
                (Box::new(Affine::new(rescaled, DVector::zeros(cells))), matrix * &centre + offset)
            }
            None => {
                let [centre, scale, noise] = [&centre, &scale, &noise].map(|it| singles(it.iter().copied(), it.len()));
                (Box::new(Rescaled { operator, centre, scale, noise }), DVector::zeros(cells))
            }
        };
        let base = |mixture: Mixture| {
            let conjugate = operator.affine().map(|it| Conjugate::new(&mixture, it.matrix.clone()));
            Base::Mixture(mixture, conjugate)
        };
        let mut support = None;
        let (base, critic, learned) = match prior {
            LatentPrior::Binary(probability) => (Base::Bits(*probability as f32), None, None),
            LatentPrior::Normal => (base(Mixture::round(latents, 1.0)), None, None),
            LatentPrior::Mixture(mixture) => (base(mixture.standardised(&centre, &scale)), None, None),
            LatentPrior::Examples(_) => {
                let standardised = examples.map_with_location(|_, at, it| (it - centre[at]) / scale[at]);
                let (mixture, critic, learned) = examples::learn(&standardised, &*operator, config, carry_on)?;
                support = examples::support(&standardised, &mixture, config);
                let edges = support.as_ref().map_or(0, Support::edges);
                (base(mixture), critic, Some(Learned { edges, ..learned }))
            }
        };
        Ok(Self { learned, config, operator, base, critic, support, centre, scale, offset, noise })
    }

    /// `count` draws from the posterior of one observation, in which NaN marks an unknown value.
    pub fn draw(&self, observation: &[f64], count: usize, key: Key) -> Result<Posterior> {
        let [cells, latents] = self.operator.shape();
        if observation.len() != cells || count == 0 {
            return Err(Error::Data(format!("give an observation of {cells} values, and ask for a draw or more")));
        }
        let values = (DVector::from_column_slice(observation) - &self.offset).component_div(&self.noise);
        if values.iter().any(|it| it.abs() > MAX_DISTANCE) {
            return Err(Error::Data("it is past the limit of 1e15 times the noise. Check the units of both".into()));
        }
        let observed = Observed::with_gaps(values.iter().map(|&it| it as f32).collect(), cells);
        let misfit = &Misfit { operator: &*self.operator, observed };
        let (mut draws, discrepancy) = match &self.base {
            Base::Bits(probability) => self.temper(Origin::Bits(latents, *probability), misfit, count, key)?,
            Base::Mixture(prior, None) => self.temper_prior(prior, misfit, count, key)?,
            Base::Mixture(prior, Some(complete)) => {
                let inside = self.reject(prior, &self.closed_form(prior, complete, &values), count, key)?;
                inside.map_or_else(|| self.temper_prior(prior, misfit, count, key), Ok)?
            }
        };
        if let Some(support) = &self.support {
            support.fold(&mut draws);
        }

        // Under the model, a draw's squared residuals sum to a chi-squared variable. Rounding adds a little.
        let known = values.iter().filter(|it| !it.is_nan());
        let expected = known.map(|it| 1.0 + (1e-6 * it).powi(2)).sum::<f64>();
        let squares = -2.0 * mean(misfit.at(singles(draws.iter().copied().take(32 * latents), latents)).log_density);
        let is_unexplained = f64::from(squares) > expected + 6.0 * (2.0 * expected).sqrt() + 10.0;
        let units = self.centre.iter().zip(&self.scale).cycle();
        draws.iter_mut().zip(units).for_each(|(draw, (centre, scale))| *draw = centre + scale * *draw);
        Ok(Posterior {
            draws,
            is_exact: discrepancy.is_none(),
            discrepancy: discrepancy.unwrap_or(0.0),
            is_unexplained,
        })
    }

    /// Draws by sequential Monte Carlo from the `origin` times exp(`potential`).
    fn temper(&self, origin: Origin, potential: &dyn LogDensity, count: usize, key: Key) -> Result<Draws> {
        let (path, mut draws, mut discrepancy) = (Path { origin: &origin, potential, beta: 0.0 }, Vec::new(), 0f64);
        let runs = count.div_ceil(MAX_PARTICLES);
        for run in 0..runs {
            let (own, own_discrepancy) = path.draw(self.config, (count + run) / runs, key.at(run))?;
            draws.extend(doubles(own));
            discrepancy = discrepancy.max(own_discrepancy);
        }
        Ok((draws, Some(discrepancy)))
    }

    /// Tempers in the misfit and any critic. The draws have yet to be folded at the prior's edges.
    fn temper_prior(&self, prior: &Mixture, misfit: &Misfit, count: usize, key: Key) -> Result<Draws> {
        let folded = self.support.as_ref().map(|support| Folded { operator: misfit.operator, support });
        let operator = folded.as_ref().map_or(misfit.operator, |it| it as &dyn Operator);
        let misfit = Misfit { operator, observed: misfit.observed.clone() };
        let potential = |z: Matrix| {
            let mut state = misfit.at(z.clone());
            if let Some(critic) = &self.critic {
                state = state.times((|z| critic.evaluate(z)).at(z), 1.0);
            }
            (state.log_density, state.gradient)
        };
        self.temper(Origin::Mixture(prior), &potential, count, key)
    }

    /// Draws from a closed-form `posterior` and any critic, inside the prior's edges. `None` if too few fall there.
    fn reject(&self, prior: &Mixture, posterior: &Mixture, count: usize, key: Key) -> Result<Option<Draws>> {
        let propose = |count: usize, key: Key| match &self.critic {
            Some(critic) => self.temper(Origin::Mixture(posterior), &|z| critic.evaluate(z), count, key),
            None => Ok((posterior.draws(Noise::new([key], count).generators()), None)),
        };
        let Some(support) = &self.support else { return propose(count, key).map(Some) };
        let (latents, size) = (posterior.dimensions(), count.clamp(MIN_ROUND, MAX_PARTICLES));
        let least = MIN_ACCEPTANCE[usize::from(self.critic.is_some())] * (size * latents) as f64;
        // A critic has already made up for the mixture's sag at an edge.
        let (sagging, generator) = (self.critic.is_none().then_some(prior), &mut key.with("thinning").generator());
        let (mut draws, mut worst, mut rounds) = (Vec::new(), None, 0);
        while draws.len() < count * latents {
            let (own, discrepancy) = propose(size, key.with("rejection").at(rounds))?;
            draws.extend(support.thin(&own, sagging, generator));
            worst = discrepancy.map(|it| it.max(worst.unwrap_or(0.0)));
            rounds += 1;
            if (draws.len() as f64) < least * rounds as f64 {
                return Ok(None);
            }
        }
        draws.truncate(count * latents);
        Ok(Some((draws, worst)))
    }

    fn closed_form(&self, prior: &Mixture, complete: &Conjugate, values: &DVector<f64>) -> Mixture {
        let known = Vec::from_iter((0..values.len()).filter(|&cell| !values[cell].is_nan()));
        match self.operator.affine().filter(|_| known.len() < values.len()) {
            None => complete.posterior(values),
            Some(_) if known.is_empty() => prior.clone(),
            Some(it) => Conjugate::new(prior, it.matrix.select_rows(&known)).posterior(&values.select_rows(&known)),
        }
    }
}

fn check(operator: &dyn Operator, noise: &[f64], prior: &LatentPrior, config: &InverseSettings) -> Result<()> {
    let [cells, latents] = operator.shape();
    require(
        [1, cells].contains(&noise.len()) && noise.iter().all(|sd| (1e-30..1e30).contains(sd)),
        format_args!("the noise must be one positive standard deviation, or one for each of the {cells} values"),
    )?;
    config.sampler.check_for(matches!(prior, LatentPrior::Binary(_)))?;
    let is_exact = matches!(config.sampler.name.recipe().kind, SamplerKind::Exact | SamplerKind::Binary);
    require(is_exact, "that `sampler` is not exact, so it cannot be tempered. Set it to hmc or mala")?;
    let components = match prior {
        LatentPrior::Mixture(mixture) => mixture.components.len(),
        LatentPrior::Examples(_) => config.prior_components,
        _ => 1,
    };
    let most = Solver::max_components(operator);
    let problem = match prior {
        _ if components > most => {
            format!("under so large a matrix, the limit is {most} Gaussians in the prior. Use fewer")
        }
        LatentPrior::Binary(probability) if !(1e-6..=1.0 - 1e-6).contains(probability) => {
            return Err(Error::Setting("a bit's chance must lie between 0 and 1, as in binary:0.1".into()));
        }
        LatentPrior::Mixture(it) if it.dimensions() != latents => {
            format!("the mixture is for {} latents, and the operator takes {latents}. Make them agree", it.dimensions())
        }
        LatentPrior::Examples(all) if all.len() < MIN_EXAMPLES * latents || !all.len().is_multiple_of(latents) => {
            format!("a prior needs at least {MIN_EXAMPLES} examples of {latents} latents. Give more, or a mixture")
        }
        LatentPrior::Examples(all) if !all.iter().all(|it| it.abs() < 1e100) => {
            "some examples have gaps or endless values. Drop them, or fill them with ⟨impute⟩".into()
        }
        _ => return Ok(()),
    };
    Err(Error::Data(problem))
}
