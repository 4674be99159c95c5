//! Elementary functions without branches or library calls, so that loops over lanes vectorise. NaN stays NaN.

use std::f32::consts::{LN_2, LOG2_E};

#[inline(always)]
fn polynomial<const N: usize>(x: f32, descending: [f32; N]) -> f32 {
    let mut sum = descending[0];
    for coefficient in &descending[1..] {
        sum = sum.mul_add(x, *coefficient);
    }
    sum
}

/// e^x to a relative error of 3e-7. It saturates beyond ±40, which keeps later products clear of overflow and of
/// slow denormals.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
    const DRAWS_PER_ROUND: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let x = x.clamp(-40.0, 40.0);
    let shifted = x.mul_add(LOG2_E, DRAWS_PER_ROUND);
    let power = shifted - DRAWS_PER_ROUND;
    let rest = power.mul_add(-LN_2_LOW, power.mul_add(-LN_2_HIGH, x));
    let series = polynomial(rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// log(1 + x) for x between -0.5 and 1, by the series of the inverse hyperbolic tangent.
#[inline(always)]
fn ln_1p_near_zero(x: f32) -> f32 {
    let s = x / (2.0 + x);
    s * polynomial(s * s, [2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0])
}

/// The natural logarithm of a positive normal number.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let power = (x.to_bits() as i32).wrapping_sub(0.75f32.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((power << 23) as u32));
    let log = power as f32 * LN_2 + ln_1p_near_zero(mantissa - 1.0);
    if x < f32::INFINITY { log } else { x }
}

/// 1 / (1 + e^-x).
#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// log(1 + e^x) and its derivative, the sigmoid, from one exponential.
#[inline(always)]
pub fn softplus_and_sigmoid(x: f32) -> (f32, f32) {
    let small = exp(-x.abs());
    let (linear, numerator) = if x > 0.0 { (x, 1.0) } else { (0.0, small) };
    (linear + ln_1p_near_zero(small), numerator / (1.0 + small))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agree_with_double_precision() {
        let close = |ours: f32, truth: f64| (f64::from(ours) - truth).abs() <= 6e-7 * truth.abs();
        for x in (-3900..3900).map(|i| i as f32 * 0.0101) {
            let wide = f64::from(x);
            let (softplus, grad) = softplus_and_sigmoid(x);
            assert!(close(exp(x), wide.exp()), "exp({x})");
            assert!(close(ln(x.exp()), f64::from(x.exp()).ln()), "ln(exp({x}))");
            assert!(close(softplus, wide.exp().ln_1p()), "softplus({x})");
            assert!(close(grad, 1.0 / (1.0 + (-wide).exp())) && close(sigmoid(x), f64::from(grad)), "sigmoid({x})");
        }
    }

    #[test]
    fn keep_nan() {
        let (softplus, grad) = softplus_and_sigmoid(f32::NAN);
        assert!([exp(f32::NAN), ln(f32::NAN), sigmoid(f32::NAN), softplus, grad].iter().all(|y| y.is_nan()));
    }
}
