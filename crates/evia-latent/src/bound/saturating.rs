//! A score of the evidence that rewards lifting poorly explained rows more than polishing good ones (section G).

use evia_stats::quantile;

/// phi(u) = log(log u - lower), continued as a straight line from `knee` above `lower` downwards.
///
/// The supplement names `lower` but does not give the function, so this form is ours.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Saturating {
    /// The log evidence from which gains are measured.
    pub lower: f64,
    /// How far above it the curve begins, in nats.
    pub knee: f64,
}

impl Saturating {
    /// The score for rows with these log evidences: all but a fiftieth lie above its `lower`.
    pub fn suited_to(log_evidences: &[f64]) -> Self {
        let [lower, middle] = [0.02, 0.5].map(|share| quantile(log_evidences.to_vec(), share));
        Self { lower, knee: ((middle - lower) / 4.0).max(1e-3) }
    }

    /// phi, and its first and second derivatives in the log evidence.
    pub fn at(self, log_evidence: f64) -> [f64; 3] {
        match log_evidence - self.lower {
            gain if gain > self.knee => [gain.ln(), 1.0 / gain, -1.0 / (gain * gain)],
            gain => [self.knee.ln() + gain / self.knee - 1.0, 1.0 / self.knee, 0.0],
        }
    }
}
