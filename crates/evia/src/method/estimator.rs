//! The bound that the settings name, with what its estimator carries between steps.

use super::Step;
use crate::bound::{Factor, MovingAverage, Objective, Phi, Saturating, log_mean_exp};
use crate::config::{BoundName, Config, EstimatorName, PhiName};
use crate::team;
use crate::tensor::Visitor;

/// The weight of a batch in the running shape of a saturating phi.
const SATURATION_PACE: f32 = 0.05;

/// Turns log weights into the factors of a bound's gradient.
#[derive(Debug)]
pub struct Estimator {
    average: Option<MovingAverage>,
    /// The running `lower` and `knee` of a saturating phi. The knee is 0 before the first batch.
    saturation: [f32; 2],
}

impl Estimator {
    /// An estimator for data of this many rows.
    pub fn new(config: &Config, rows: usize) -> Self {
        let average = match (config.bound, config.estimator) {
            (BoundName::Glbo, EstimatorName::Average) => Some(MovingAverage::single(rows, config.smoothing)),
            (BoundName::Glbo, EstimatorName::DoubleAverage) => Some(MovingAverage::double(rows, config.smoothing)),
            _ => None,
        };
        Self { average, saturation: [0.0; 2] }
    }

    /// The factors of [`Config::draws_per_row`] successive log weights for each of `rows`.
    pub fn factors(&mut self, config: &Config, rows: &[usize], log_weights: &[f64]) -> Vec<Factor> {
        let (each, temperature) = (log_weights.chunks_exact(config.draws_per_row()), config.bound_temperature);
        let objective = match config.bound {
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

    /// The same for this member's part of a batch. Only GLBO carries state, which must see the whole batch everywhere.
    pub(super) fn own_factors(&mut self, step: &Step, log_weights: Vec<f64>) -> Vec<Factor> {
        let (config, slots, draws) = (step.config, step.slots(), step.config.draws_per_row());
        if config.bound != BoundName::Glbo {
            return self.factors(config, &step.rows[slots], &log_weights);
        }
        self.factors(config, step.rows, &team::gather(log_weights))
            .drain(slots.start * draws..slots.end * draws)
            .collect()
    }

    fn phi(&mut self, config: &Config, log_weights: &[f64]) -> Phi {
        let Saturating { lower, knee } = match config.phi {
            PhiName::Log => return Phi::Log,
            PhiName::Fixed => return Phi::Saturating(Saturating { lower: config.lower, knee: 1.0 }),
            PhiName::Saturating => Saturating::suited_to(
                &log_weights.chunks_exact(config.bound_draws).map(log_mean_exp).collect::<Vec<_>>(),
            ),
        };
        let pace = if self.saturation[1] > 0.0 { SATURATION_PACE } else { 1.0 };
        self.saturation.iter_mut().zip([lower, knee]).for_each(|(old, new)| *old += pace * (new as f32 - *old));
        let [lower, knee] = self.saturation.map(f64::from);
        Phi::Saturating(Saturating { lower, knee })
    }

    /// Walks the state.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        self.average.iter_mut().for_each(|average| average.visit(visitor));
        visitor("bound.saturation", &[2], &mut self.saturation);
    }
}
