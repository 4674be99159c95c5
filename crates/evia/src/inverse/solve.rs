//! Draws from the posterior of an inverse problem, for each of some observations.

use std::collections::HashMap;
use std::time::Instant;

use evia_data::Array;
use evia_latent::Key;
use evia_latent::config::{Overrides, SamplerName};

use crate::inverse::{InverseSettings, LatentPrior, Learned, Operator, Solver};
use crate::{Error, Result, Watcher, check_size, in_chunks};

/// Two particle populations whose log evidences differ by this many nats have not found the same posterior.
const MAX_EVIDENCE_GAP: f64 = 3.0;

/// x = A(z) + noise, with a prior on z.
pub struct Problem<'a> {
    /// The forward operator A.
    pub operator: &'a dyn Operator,
    /// The standard deviation of the Gaussian noise: one for all values, or one for each.
    pub noise: &'a [f64],
    /// The prior on z.
    pub prior: &'a LatentPrior,
}

/// The posteriors of some observations.
#[derive(Debug)]
pub struct Solution {
    /// The posterior draws, as `[N, K, d]`.
    pub draws: Array,
    /// How the prior was learned, if it was given by examples.
    pub learned: Option<Learned>,
    /// Whether the draws came from a closed form.
    pub is_exact: bool,
    /// The observations, numbered from 1, that no draw comes near.
    pub unexplained: Vec<usize>,
    /// The observations, numbered from 1, on which the sampler's two populations disagreed about the evidence.
    pub doubtful: Vec<usize>,
}

impl Solution {
    /// A sentence for each reason to distrust some of the observations.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let misfit = "are further from every draw than the noise allows. Check ⟨noise⟩, the operator and the prior";
        let unmixed = "may have modes that were missed or misweighed. Raise `sampler_steps` with ⟨set⟩";
        [(&self.unexplained, misfit), (&self.doubtful, unmixed)].into_iter().filter_map(|(own, trouble)| {
            Some(format!("{} of {} observations, from row {}, {trouble}", own.len(), self.draws.rows(), own.first()?))
        })
    }
}

impl Problem<'_> {
    /// Draws `draws` latents for each of the `observations`, which are in row-major order with NaN for missing values.
    ///
    /// Learning a prior takes at most about half of the time until a `deadline`.
    pub fn solve(
        &self,
        observations: &[f64],
        draws: usize,
        overrides: &Overrides,
        deadline: Option<Instant>,
        watcher: &mut dyn Watcher,
    ) -> Result<Solution> {
        let [cells, latents] = self.operator.shape();
        if draws == 0 || !observations.len().is_multiple_of(cells) {
            return Err(Error::Data(format!("give observations of {cells} values each, and ask for a draw or more")));
        }
        let shape = vec![observations.len() / cells, draws, latents];
        check_size(&shape, "Ask for fewer draws, or solve fewer observations at once")?;
        overrides.require_among(InverseSettings::KEYS, |key| format!("an inverse problem has no `{key}`. It has"))?;
        let mut defaults = InverseSettings::new(latents);
        defaults.prior_components = defaults.prior_components.min(Solver::max_components(self.operator));
        if matches!(self.prior, LatentPrior::Binary(_)) {
            defaults.sampler.name = SamplerName::Gibbs;
        }
        let config = &overrides.apply(&defaults)?;

        let halfway = deadline.map(|deadline| Instant::now() + deadline.saturating_duration_since(Instant::now()) / 2);
        let solver = Solver::new(self.operator, self.noise, self.prior, config, &mut |step| {
            watcher.progress(step as f64 / config.optimiser.steps as f64, "learning the prior");
            halfway.is_none_or(|halfway| Instant::now() < halfway)
        })?;

        // Noise follows an observation's content, so it is the same in any file. A repeat gets draws of its own.
        let mut repeats: HashMap<Vec<u64>, usize> = HashMap::new();
        let mut keyed = Vec::new();
        for (row, number) in observations.chunks(cells).zip(1..) {
            let bits = Vec::from_iter(row.iter().map(|&x| if x.is_nan() { f64::NAN } else { x + 0.0 }.to_bits()));
            let key = Key::new(config.seed).with("solve").with(bytemuck::cast_slice::<_, u8>(&bits));
            keyed.push((number, row, key.at(*repeats.entry(bits).and_modify(|count| *count += 1).or_default())));
        }
        let failure = std::sync::OnceLock::new();
        let work = |chunk: &[(usize, &[f64], Key)]| {
            let (number, row, key) = chunk[0];
            failure.get().is_none().then(|| (number, solver.draw(row, draws, key)))
        };
        let (mut values, mut unexplained, mut doubtful, mut is_exact) = (Vec::new(), Vec::new(), Vec::new(), true);
        in_chunks(&keyed, 1, watcher, "drawing posteriors", work, |result| match result {
            Some((number, Ok(answer))) => {
                values.extend(answer.draws);
                unexplained.extend(answer.is_unexplained.then_some(number));
                doubtful.extend((answer.discrepancy > MAX_EVIDENCE_GAP).then_some(number));
                is_exact &= answer.is_exact;
            }
            Some((number, Err(error))) => _ = failure.set(format!("observation {number}: {error}")),
            None => {}
        });
        let draws = Array { shape, values: values.into() };
        let solution = Solution { draws, learned: solver.learned, is_exact, unexplained, doubtful };
        failure.into_inner().map_or(Ok(solution), |problem| Err(Error::Data(problem)))
    }
}
