//! The AdamW update in one pass over memory.

use rayon::prelude::*;

use crate::vectorized;

/// The constants of one AdamW step.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// The learning rate.
    pub rate: f32,
    /// The decay of the first and second moments.
    pub betas: [f32; 2],
    /// The bias correction 1 - beta^t for each moment, where t counts this step too.
    pub corrections: [f32; 2],
    /// The decoupled weight decay.
    pub weight_decay: f32,
    /// A factor on the gradient, for clipping.
    pub gradient_scale: f32,
}

impl AdamStep {
    /// Updates `weights` and both moments, which are all as long as `gradient`.
    pub fn apply(self, weights: &mut [f32], gradient: &[f32], first: &mut [f32], second: &mut [f32]) {
        const CHUNK: usize = 1 << 15;
        const EPSILON: f32 = 1e-8;
        // The moments of an unused weight would decay into denormals, which are slow.
        const NEGLIGIBLE: f32 = 1e-30;
        let Self { rate, betas, corrections, weight_decay, gradient_scale } = self;
        let (step_size, unbias, shrink) = (rate / corrections[0], 1.0 / corrections[1], 1.0 - rate * weight_decay);
        let moments = first.par_chunks_mut(CHUNK).zip(second.par_chunks_mut(CHUNK));
        let chunks = weights.par_chunks_mut(CHUNK).zip(gradient.par_chunks(CHUNK)).zip(moments);
        chunks.for_each(|((weights, gradient), (first, second))| {
            vectorized(
                #[inline(always)]
                move || {
                    let moments = first.iter_mut().zip(second);
                    for ((weight, gradient), (first, second)) in weights.iter_mut().zip(gradient).zip(moments) {
                        let gradient = gradient * gradient_scale;
                        let mean = betas[0] * *first + (1.0 - betas[0]) * gradient;
                        let square = betas[1] * *second + (1.0 - betas[1]) * gradient * gradient;
                        *weight = shrink * *weight - step_size * mean / ((square * unbias).sqrt() + EPSILON);
                        *first = if mean.abs() < NEGLIGIBLE { 0.0 } else { mean };
                        *second = if square < NEGLIGIBLE { 0.0 } else { square };
                    }
                },
            );
        });
    }
}
