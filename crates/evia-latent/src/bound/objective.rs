//! The gradients of the lower bounds, as a factor for each draw.

use super::{Saturating, groups, log_mean_exp, soft_mean};

/// What one draw contributes to a bound's gradient.
#[derive(Clone, Copy, Debug)]
pub struct Factor {
    /// The bound's derivative in the draw's log weight.
    pub coefficient: f64,
    /// The fraction of `coefficient` that the doubly reparameterised gradient (DReG) gives to the pathwise term, through z.
    ///
    /// Dropping q's score from the gradient leaves c - dc / d log w, for a coefficient c, as the factor (Tucker et al., 2019).
    pub path: f64,
}

/// The phi of a GLBO.
#[derive(Clone, Copy, Debug)]
pub enum Phi {
    /// The logarithm, which makes it CLBO.
    Log,
    /// A score that saturates for rows with high evidence.
    Saturating(Saturating),
}

impl Phi {
    /// phi, and its first and second derivatives in the log evidence.
    pub fn at(self, log_evidence: f64) -> [f64; 3] {
        match self {
            Self::Log => [log_evidence, 1.0, 0.0],
            Self::Saturating(phi) => phi.at(log_evidence),
        }
    }
}

/// A lower bound to maximise.
#[derive(Clone, Copy, Debug)]
pub enum Objective {
    /// [`super::elbo`].
    Elbo,
    /// [`super::renyi`] at this temperature. At 1 it is IWAE.
    Renyi(f64),
    /// [`super::generalized`] with this phi and psi(s) = exp(s / T), estimated from several groups.
    Glbo(Phi, f64),
}

impl Objective {
    /// The factor of each of one datum's draws, which come in groups of `draws`.
    pub fn factors(self, log_weights: &[f64], draws: usize) -> Vec<Factor> {
        let count = log_weights.len() as f64;
        let groups = groups(log_weights, draws);
        match self {
            Self::Elbo => vec![Factor { coefficient: 1.0 / count, path: 1.0 }; log_weights.len()],
            Self::Renyi(temperature) => {
                let of_group = |group: &[f64]| {
                    let centre = soft_mean(group, temperature);
                    Vec::from_iter(group.iter().map(|log_weight| {
                        let coefficient = ((log_weight - centre) / temperature).exp() / count;
                        Factor { coefficient, path: 1.0 - (1.0 - coefficient * count / draws as f64) / temperature }
                    }))
                };
                groups.flat_map(of_group).collect()
            }
            Self::Glbo(phi, temperature) => {
                let scores: Vec<_> = groups.map(|group| (group, phi.at(log_mean_exp(group)))).collect();
                let centre = soft_mean(&scores.iter().map(|(_, [score, ..])| *score).collect::<Vec<_>>(), temperature);
                let of_group = |&(group, [score, first, second]): &(&[f64], [f64; 3])| {
                    let weight = ((score - centre) / temperature).exp() / scores.len() as f64;
                    through_mean(group, weight * first, second / first + first * (1.0 - weight) / temperature)
                };
                scores.iter().flat_map(of_group).collect()
            }
        }
    }
}

/// The factors of a group under some g(log W), given the `derivative` g' and the `curvature` g'' / g'.
pub(super) fn through_mean(group: &[f64], derivative: f64, curvature: f64) -> Vec<Factor> {
    let total = log_mean_exp(group) + (group.len() as f64).ln();
    let weights = group.iter().map(|log_weight| (log_weight - total).exp());
    weights.map(|weight| Factor { coefficient: derivative * weight, path: (1.0 - curvature) * weight }).collect()
}
