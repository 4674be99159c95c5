//! The settings of the evidence bound, and the state that its gradient estimator keeps between steps.

use super::Step;
use crate::bound::{Factor, MovingAverage, Objective, Phi, Saturating, log_mean_exp};
use crate::{Visitor, choice, distributed, settings};

/// The weight of a batch in the running shape of a saturating phi.
const SATURATION_RATE: f32 = 0.05;

choice! {
    /// A lower bound on the evidence.
    BoundName {
        /// The ELBO: the mean log weight.
        Elbo,
        /// The importance-weighted bound: the log of the mean weight.
        Iwae,
        /// The Rényi bound: the importance-weighted bound with tempered weights.
        Renyi,
        /// The bounds paper's generalized evidence bound: a tempered expectation of phi of the mean weight.
        Glbo,
    }
}

choice! {
    /// The estimator of GLBO's expectation.
    EstimatorName {
        /// The mean over several groups of draws.
        Groups,
        /// A moving average for each row.
        Average,
        /// A moving average for each row, taken of a second moving average of the mean weight.
        DoubleAverage,
    }
}

choice! {
    /// GLBO's score of the evidence.
    PhiName {
        /// The logarithm.
        Log,
        /// A saturating score that follows the rows' evidence as it improves.
        Saturating,
        /// A saturating score from `lower`.
        Fixed,
    }
}

settings! {
    /// The evidence bound that training maximises.
    BoundSettings {
        /// Which bound.
        #[serde(rename = "bound")] name: BoundName = BoundName::Iwae,
        /// The draws in one group of importance weights, K.
        bound_draws: usize = 1 => UP_TO_1024,
        /// The temperature T of the Rényi bound and of GLBO.
        bound_temperature: f64 = 100.0 => Allowed(|it| (1.0..=1e12).contains(it), "from 1 to 1e12"),
        /// How GLBO's expectation is estimated.
        estimator: EstimatorName = EstimatorName::Average,
        /// The number of groups, for the estimator `groups`.
        groups: usize = 2 => Allowed(|it| (2..=64).contains(it), "from 2 to 64, since one group is IWAE"),
        /// The weight of a new value, for the estimators that are moving averages.
        smoothing: f64 = 0.3 => Allowed(|it| (1e-6..=1.0).contains(it), "above 0 and at most 1"),
        /// GLBO's function of the evidence.
        phi: PhiName = PhiName::Log,
        /// The log evidence from which a `fixed` phi measures gains.
        lower: f64 = -90.0 => Allowed(|it| (-1e12..=1e12).contains(it), "from -1e12 to 1e12"),
        /// Whether the encoder's gradient is doubly reparameterised, where a flow or batch normalisation allows it.
        doubly_reparameterised: bool = true,
    }
}

impl BoundSettings {
    /// Switches to the bound that a method is named for, with the draws that it usually takes.
    pub(crate) fn follow(&mut self, name: BoundName) {
        (self.name, self.bound_draws) = (name, if name == BoundName::Elbo { 1 } else { 5 });
        self.bound_temperature = if name == BoundName::Renyi { 2.0 } else { self.bound_temperature };
    }

    /// The draws for each row in a step of the bound.
    pub fn draws_per_row(&self) -> usize {
        let is_grouped = self.name == BoundName::Glbo && self.estimator == EstimatorName::Groups;
        self.bound_draws * if is_grouped { self.groups } else { 1 }
    }
}

/// Turns log weights into the factors of a bound's gradient.
#[derive(Debug)]
pub struct Estimator {
    average: Option<MovingAverage>,
    /// The running `lower` and `knee` of a saturating phi. The knee is 0 before the first batch.
    saturation: [f32; 2],
}

impl Estimator {
    /// An estimator for data of this many rows.
    pub fn new(config: &BoundSettings, rows: usize) -> Self {
        let average = match (config.name, config.estimator) {
            (BoundName::Glbo, EstimatorName::Average) => Some(MovingAverage::single(rows, config.smoothing)),
            (BoundName::Glbo, EstimatorName::DoubleAverage) => Some(MovingAverage::double(rows, config.smoothing)),
            _ => None,
        };
        Self { average, saturation: [0.0; 2] }
    }

    /// The factors of [`BoundSettings::draws_per_row`] successive log weights for each of `rows`.
    pub fn factors(&mut self, config: &BoundSettings, rows: &[usize], log_weights: &[f64]) -> Vec<Factor> {
        let (each, temperature) = (log_weights.chunks_exact(config.draws_per_row()), config.bound_temperature);
        let objective = match config.name {
            BoundName::Elbo => Objective::Elbo,
            BoundName::Iwae => Objective::Renyi(1.0),
            BoundName::Renyi => Objective::Renyi(temperature),
            BoundName::Glbo => Objective::Glbo(self.phi(config, log_weights), temperature),
        };
        let of_row = |(own, &row): (&[f64], &usize)| match (&mut self.average, objective) {
            (Some(average), Objective::Glbo(phi, _)) => average.observe(row, own, phi, temperature),
            _ => objective.factors(own, config.bound_draws),
        };
        each.zip(rows).flat_map(of_row).collect()
    }

    /// The factors of this rank's part of a batch. Only GLBO has state, which must see the whole batch on every rank.
    pub(super) fn local_factors(&mut self, step: &Step, log_weights: Vec<f64>) -> Vec<Factor> {
        let config = &step.config.method.bound;
        let (slots, draws) = (step.slots(), config.draws_per_row());
        if config.name != BoundName::Glbo {
            return self.factors(config, &step.rows[slots], &log_weights);
        }
        let all = self.factors(config, step.rows, &distributed::gather(log_weights));
        all[slots.start * draws..slots.end * draws].to_vec()
    }

    fn phi(&mut self, config: &BoundSettings, log_weights: &[f64]) -> Phi {
        let groups = log_weights.chunks_exact(config.bound_draws);
        let Saturating { lower, knee } = match config.phi {
            PhiName::Log => return Phi::Log,
            PhiName::Fixed => return Phi::Saturating(Saturating { lower: config.lower, knee: 1.0 }),
            PhiName::Saturating => Saturating::suited_to(&Vec::from_iter(groups.map(log_mean_exp))),
        };
        let rate = if self.saturation[1] > 0.0 { SATURATION_RATE } else { 1.0 };
        self.saturation.iter_mut().zip([lower, knee]).for_each(|(old, new)| *old += rate * (new as f32 - *old));
        let [lower, knee] = self.saturation.map(f64::from);
        Phi::Saturating(Saturating { lower, knee })
    }

    /// Visits the arrays that a checkpoint stores.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.average.iter_mut().for_each(|average| average.visit(visitor));
        visitor("bound.saturation", &[2], &mut self.saturation);
    }
}
