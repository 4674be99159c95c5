//! A score of the evidence that rewards gains on poorly explained rows most (bounds paper, section G).

use evia_stats::quantile;

/// phi(u) = log(log u - lower), continued as a straight line from `knee` above `lower` downwards.
///
/// The supplement names `lower` but does not give the function, so this form is ours.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Saturating {
    /// The log evidence from which gains are measured.
    pub lower: f64,
    /// How far above `lower` the curve begins, in nats.
    pub knee: f64,
}

impl Saturating {
    /// The score for rows with these log evidences: `lower` is their 2% quantile.
    pub fn suited_to(log_evidences: &[f64]) -> Self {
        let [lower, median] = [0.02, 0.5].map(|level| quantile(log_evidences.to_vec(), level));
        Self { lower, knee: ((median - lower) / 4.0).max(1e-3) }
    }

    /// phi, and its first and second derivatives in the log evidence.
    pub fn at(self, log_evidence: f64) -> [f64; 3] {
        match log_evidence - self.lower {
            gain if gain > self.knee => [gain.ln(), 1.0 / gain, -1.0 / (gain * gain)],
            gain => [self.knee.ln() + gain / self.knee - 1.0, 1.0 / self.knee, 0.0],
        }
    }
}
