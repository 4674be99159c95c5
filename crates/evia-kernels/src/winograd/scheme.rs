//! Winograd's minimal filters (Lavin and Gray, 2016): four outputs along an axis from `POINTS` products.

use pulp::Simd;

use crate::Lanes;

/// The outputs along an axis of a patch.
pub const SIDE: usize = 4;

/// outputs = `outputs` ((`taps` w) * (`inputs` x)), where the weights w are `POINTS - 3` long.
pub struct Scheme<const POINTS: usize> {
    pub inputs: [[f32; POINTS]; POINTS],
    pub taps: [[f32; 3]; POINTS],
    pub outputs: [[f32; POINTS]; SIDE],
}

/// F(4, 2), at 0, 1, -1, 2 and infinity.
pub const TWO_TAPS: Scheme<5> = Scheme {
    inputs: [
        [2.0, -1.0, -2.0, 1.0, 0.0],
        [0.0, -2.0, -1.0, 1.0, 0.0],
        [0.0, 2.0, -3.0, 1.0, 0.0],
        [0.0, -1.0, 0.0, 1.0, 0.0],
        [0.0, 2.0, -1.0, -2.0, 1.0],
    ],
    taps: [
        [0.5, 0.0, 0.0],
        [-0.5, -0.5, 0.0],
        [-1.0 / 6.0, 1.0 / 6.0, 0.0],
        [1.0 / 6.0, 1.0 / 3.0, 0.0],
        [0.0, 1.0, 0.0],
    ],
    outputs: [
        [1.0, 1.0, 1.0, 1.0, 0.0],
        [0.0, 1.0, -1.0, 2.0, 0.0],
        [0.0, 1.0, 1.0, 4.0, 0.0],
        [0.0, 1.0, -1.0, 8.0, 1.0],
    ],
};

/// F(4, 3), at 0, 1, -1, 2, -2 and infinity.
pub const THREE_TAPS: Scheme<6> = Scheme {
    inputs: [
        [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
        [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
        [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
        [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
        [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
        [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
    ],
    taps: [
        [0.25, 0.0, 0.0],
        [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
        [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
        [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
        [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
        [0.0, 0.0, 1.0],
    ],
    outputs: [
        [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
        [0.0, 1.0, -1.0, 2.0, -2.0, 0.0],
        [0.0, 1.0, 1.0, 4.0, 4.0, 0.0],
        [0.0, 1.0, -1.0, 8.0, -8.0, 1.0],
    ],
};

/// Applies `matrix` along both axes of a square, which `read` gives and `write` takes by row and column.
///
/// The matrix must be a constant, so that its zeros and ones fold away.
#[inline(always)]
pub fn both_ways<'a, S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    matrix: &[[f32; FROM]; TO],
    halfway: &mut [[Lanes; TO]; FROM],
    read: impl Fn(usize, usize) -> &'a Lanes,
    mut write: impl FnMut(usize, usize, &Lanes),
) {
    for (row, out) in halfway.iter_mut().enumerate() {
        along(simd, matrix, std::array::from_fn(|column| read(row, column)), out);
    }
    let mut line = [Lanes::ZERO; TO];
    #[expect(clippy::needless_range_loop, reason = "it indexes the inner axis")]
    for column in 0..TO {
        along(simd, matrix, std::array::from_fn(|row| &halfway[row][column]), &mut line);
        for (row, lanes) in line.iter().enumerate() {
            write(row, column, lanes);
        }
    }
}

#[inline(always)]
fn along<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    matrix: &[[f32; FROM]; TO],
    line: [&Lanes; FROM],
    out: &mut [Lanes; TO],
) {
    for vector in 0..crate::LANES / S::F32_LANES {
        let mut terms = [simd.splat_f32s(0.0); FROM];
        for (term, lanes) in terms.iter_mut().zip(line) {
            *term = S::as_simd_f32s(&lanes.0).0[vector];
        }
        for (factors, out) in matrix.iter().zip(&mut *out) {
            // Adding minus zero changes nothing, so the first term needs no addition.
            let mut sum = simd.splat_f32s(-0.0);
            for (&factor, &term) in factors.iter().zip(&terms) {
                if factor != 0.0 {
                    sum = simd.mul_add_e_f32s(simd.splat_f32s(factor), term, sum);
                }
            }
            S::as_mut_simd_f32s(&mut out.0).0[vector] = sum;
        }
    }
}
