//! The bell that a number's distribution follows within each of its bins: a normal density with a heavy-tailed part.

use std::f32::consts::{FRAC_1_SQRT_2, TAU};

use evia_kernels::math::exp;
use evia_kernels::vectorized;
use serde::{Deserialize, Serialize};

/// A mixture of a normal distribution and Student's t with two degrees of freedom, both centred on zero.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Shape {
    /// The weight of the t distribution.
    heavy: f32,
    /// The scales of the two.
    scales: [f32; 2],
}

impl Shape {
    /// A normal distribution, with just enough of a tail that no interval is out of its reach.
    pub const NORMAL: Self = Self { heavy: 1e-5, scales: [1.0; 2] };

    /// Each part's weighted density.
    #[inline(always)]
    fn densities(&self, x: f32) -> [f32; 2] {
        let (a, b) = (x / self.scales[0], x / self.scales[1]);
        let base = 2.0 + b * b;
        let normal = if a.abs() < 8.0 { exp(-0.5 * a * a) / TAU.sqrt() } else { 0.0 };
        [(1.0 - self.heavy) * normal / self.scales[0], self.heavy / (base * base.sqrt() * self.scales[1])]
    }

    /// The shape of some `residuals` of about unit scale, by EM with a prior that favours a normal one.
    pub fn fit(residuals: &[f32]) -> Self {
        const PRIOR_ROWS: f32 = 20.0;
        let mut shape = Self { heavy: 0.05, scales: [1.0, 1.0] };
        for _ in 0..15 {
            let mut counts = [0.99 * PRIOR_ROWS, 0.01 * PRIOR_ROWS];
            let mut squares = counts;
            for &x in residuals {
                let [normal, heavy] = shape.densities(x);
                let heavy = if normal > 0.0 { heavy / (normal + heavy) } else { 1.0 };
                counts = [counts[0] + 1.0 - heavy, counts[1] + heavy];
                squares[0] += (1.0 - heavy) * x * x;
                squares[1] += heavy * x * x * 3.0 / (2.0 + (x / shape.scales[1]).powi(2));
            }
            let scales = [0, 1].map(|part| (squares[part] / counts[part]).sqrt());
            shape = Self { heavy: (counts[1] / (counts[0] + counts[1])).max(1e-3), scales };
        }
        shape
    }
}

/// A [`Shape`] at some location and scale.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub shape: Shape,
    pub location: f32,
    pub scale: f32,
}

/// The integrals of a kernel from minus infinity up to some point.
#[derive(Clone, Copy, Default)]
pub struct Integrals {
    /// 1 above the location. The probability is `step + tail`, kept apart so that a far tail keeps its digits.
    step: f32,
    tail: f32,
    /// The integral of the deviation from the location.
    moment: f32,
}

impl Integrals {
    /// The probability from here up to `end`.
    #[inline(always)]
    pub fn mass_to(self, end: Self) -> f32 {
        ((end.step - self.step) + (end.tail - self.tail)).max(1e-30)
    }
}

impl Kernel {
    #[inline(always)]
    pub fn integrals(&self, place: f32) -> Integrals {
        let Shape { heavy, scales } = self.shape;
        let x = (place - self.location) / self.scale;
        let (a, b) = (x.abs() / scales[0], x.abs() / scales[1]);
        // Abramowitz and Stegun's formula 7.1.26.
        let t = 1.0 / (1.0 + 0.327_591_1 * FRAC_1_SQRT_2 * a);
        let series = t * (0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))));
        let (bell, root) = (exp(-0.5 * a * a), (2.0 + b * b).sqrt());
        let tail = (1.0 - heavy) * 0.5 * series * bell + heavy / (root * (root + b));
        let moment = -self.scale * ((1.0 - heavy) * scales[0] * bell / TAU.sqrt() + heavy * scales[1] / root);
        if x > 0.0 { Integrals { step: 1.0, tail: -tail, moment } } else { Integrals { step: 0.0, tail, moment } }
    }

    /// The integrals at each of some `edges`.
    pub fn integrals_at(&self, edges: &[f32]) -> Vec<Integrals> {
        let mut all = vec![Integrals::default(); edges.len()];
        vectorized(
            #[inline(always)]
            || {
                for (integrals, &edge) in all.iter_mut().zip(edges) {
                    *integrals = self.integrals(edge);
                }
            },
        );
        all
    }

    pub fn density(&self, place: f32) -> f32 {
        self.shape.densities((place - self.location) / self.scale).iter().sum::<f32>() / self.scale
    }

    /// The mean between two `ends`, given the `integrals` at them.
    pub fn mean_between(&self, ends: [f32; 2], integrals: [Integrals; 2]) -> f32 {
        let mean = self.location + (integrals[1].moment - integrals[0].moment) / integrals[0].mass_to(integrals[1]);
        mean.max(ends[0]).min(ends[1])
    }

    /// The quantile at `level` of the part between two ends.
    pub fn quantile_between(&self, [mut low, mut high]: [f32; 2], level: f32) -> f32 {
        let first = self.integrals(low);
        let wanted = level * first.mass_to(self.integrals(high));
        for _ in 0..40 {
            let middle = 0.5 * (low + high);
            if high - low < 1e-4 * self.scale {
                break;
            }
            *(if first.mass_to(self.integrals(middle)) < wanted { &mut low } else { &mut high }) = middle;
        }
        0.5 * (low + high)
    }
}
