//! The optimiser's settings, and the learning rate at each step.

use std::f32::consts::PI;

use super::AdamSettings;
use crate::{choice, settings};

choice! {
    /// How the learning rate changes.
    Schedule {
        /// A short linear warm-up, then cosine decay.
        Cosine,
        /// A constant learning rate.
        Constant,
    }
}

settings! {
    /// The length of training, and how AdamW updates the weights.
    OptimiserSettings {
        /// The number of updates, warm-up included.
        steps: usize = 2000 => STEPS,
        /// The rows in each update.
        batch_size: usize = 64 => Allowed(|it| (1..=65_536).contains(it), "from 1 to 65,536"),
        /// The peak learning rate.
        learning_rate: f64 = 3e-3 => POSITIVE,
        /// How the learning rate changes.
        schedule: Schedule = Schedule::Cosine,
        /// The decay rates of Adam's first and second moments.
        betas: [f64; 2] = [0.9, 0.99] => Allowed::<[f64; 2]>(|it| it.iter().all(is_decay), "at least 0 and below 1"),
        /// The decoupled weight decay.
        weight_decay: f64 = 0.01 => WEIGHT,
        /// The largest gradient norm, as a multiple of the recent norms. Zero turns clipping off.
        gradient_clip: f64 = 3.0 => WEIGHT,
        /// The fraction of the steps so far over which the weights are averaged.
        averaging: f64 = 0.0 => FRACTION,
        /// If above zero, the decay of an exponential moving average that replaces `averaging`.
        average_decay: f64 = 0.0 => Allowed(is_decay, "at least 0 and below 1"),
    }
}

fn is_decay(rate: &f64) -> bool {
    (0.0..=0.999_999).contains(rate)
}

impl OptimiserSettings {
    /// Adam's settings for the step with this index.
    pub fn at(&self, index: usize) -> AdamSettings {
        let progress = (index as f32 + 0.5) / self.steps as f32;
        // Adam's first steps move every weight by the whole rate, so even a short run needs some that are gentle.
        let warm_up = (10.0 / self.steps as f32).max(0.02);
        let factor = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Cosine => (progress / warm_up).min(1.0) * (0.51 + 0.49 * (PI * progress).cos()),
        };
        let rate = factor * self.learning_rate as f32;
        let betas = self.betas.map(|beta| beta as f32);
        AdamSettings { rate, betas, weight_decay: self.weight_decay as f32, clip: self.gradient_clip as f32 }
    }

    /// The coefficient of this step's weights in the Polyak average of the weights, if one is kept.
    pub fn averaging_weight(&self, step: usize) -> Option<f32> {
        // The window grows with the run, so that the random initialisation is soon forgotten.
        let growing = |fraction: f32| 1.0 / (1.0 + fraction * step as f32);
        match self.average_decay > 0.0 {
            true => Some(growing(1.0).max(1.0 - self.average_decay as f32)),
            false => (self.averaging > 0.0).then(|| growing(self.averaging as f32)),
        }
    }
}
