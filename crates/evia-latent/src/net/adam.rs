//! AdamW, with state that can be saved by name.

use evia_kernels::{AdamStep, LANES};

use crate::Visitor;

/// The settings of one update.
#[derive(Clone, Copy, Debug)]
pub struct AdamSettings {
    /// The learning rate.
    pub rate: f32,
    /// The decay of the first and second moments.
    pub betas: [f32; 2],
    /// The decoupled weight decay.
    pub weight_decay: f32,
    /// The largest gradient norm, as a multiple of the recent norms. Zero turns clipping off.
    pub clip: f32,
}

/// The AdamW state of one set of weights: both moment estimates, and the recent gradient norm for clipping.
#[derive(Clone, Debug)]
pub struct Adam {
    first: Vec<f32>,
    second: Vec<f32>,
    /// Each beta to the power of the steps taken, for bias correction.
    beta_powers: [f32; 2],
    recent_norm: f32,
}

impl Adam {
    /// An optimiser for `len` weights.
    pub fn new(len: usize) -> Self {
        Self { first: vec![0.0; len], second: vec![0.0; len], beta_powers: [1.0; 2], recent_norm: 0.0 }
    }

    /// Moves `weights` against `gradient`. Returns false, and changes nothing, if the gradient is not finite.
    #[must_use]
    pub fn step(&mut self, weights: &mut [f32], gradient: &[f32], settings: AdamSettings) -> bool {
        let norm = norm(gradient);
        if !norm.is_finite() {
            return false;
        }
        let limit = settings.clip * self.recent_norm;
        let gradient_scale = if limit > 0.0 && norm > limit { limit / norm } else { 1.0 };
        let decay = if self.recent_norm > 0.0 { 0.95 } else { 0.0 };
        self.recent_norm = decay * self.recent_norm + (1.0 - decay) * norm * gradient_scale;
        self.beta_powers = [0, 1].map(|moment| self.beta_powers[moment] * settings.betas[moment]);
        let AdamSettings { rate, betas, weight_decay, .. } = settings;
        let corrections = self.beta_powers.map(|power| 1.0 - power);
        let step = AdamStep { rate, betas, corrections, weight_decay, gradient_scale };
        step.apply(weights, gradient, &mut self.first, &mut self.second);
        true
    }

    /// Visits the state by name, to save or load it.
    pub fn visit(&mut self, name: &str, visitor: &mut Visitor) {
        visitor(&format!("{name}.first"), &[self.first.len()], &mut self.first);
        visitor(&format!("{name}.second"), &[self.second.len()], &mut self.second);
        visitor(&format!("{name}.decayed"), &[2], &mut self.beta_powers);
        visitor(&format!("{name}.usual_norm"), &[1], std::slice::from_mut(&mut self.recent_norm));
    }
}

fn norm(values: &[f32]) -> f32 {
    // Separate sums let the loop vectorise.
    let mut sums = [0.0; LANES];
    let (blocks, rest) = values.as_chunks::<LANES>();
    for block in blocks {
        sums.iter_mut().zip(block).for_each(|(sum, value)| *sum += value * value);
    }
    (sums.iter().sum::<f32>() + rest.iter().map(|value| value * value).sum::<f32>()).sqrt()
}
