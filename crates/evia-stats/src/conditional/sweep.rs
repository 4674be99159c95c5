//! The sweep operator on many symmetric matrices at once, one in each vector lane.

use evia_kernels::math::ln;
use evia_kernels::{LANES, Lanes, each_lane};

/// No pivot is taken to be nearer zero, whatever rounding has made of it.
const MIN_PIVOT: f32 = 1e-5;

/// Where a row starts in a packed lower triangle, and so also the size of a triangle with that many rows.
#[inline(always)]
pub fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// The place of an entry in a packed lower triangle.
#[inline(always)]
pub fn entry(a: usize, b: usize) -> usize {
    start(a.max(b)) + a.min(b)
}

#[inline(always)]
pub fn splat(value: f32) -> Lanes {
    Lanes([value; LANES])
}

/// Adds `a * b` to `sum`.
#[inline(always)]
pub fn add_product(sum: &mut Lanes, a: &Lanes, b: &Lanes) {
    [*sum] = each_lane!(|lane| [a[lane].mul_add(b[lane], sum[lane])]);
}

/// Sweeps a packed matrix on a `pivot` that should have this `sign`, and adds the log of its size to `log_det`.
///
/// Sweeping every pivot of a positive definite matrix leaves minus its inverse. `column` is scratch space with an
/// element for each row.
#[inline(always)]
pub fn sweep(matrix: &mut [Lanes], pivot: usize, sign: f32, column: &mut [Lanes], log_det: &mut Lanes) {
    for (row, value) in column.iter_mut().enumerate() {
        *value = matrix[entry(row, pivot)];
    }
    let (diagonal, sum) = (column[pivot], *log_det);
    let [inverse, total] = each_lane!(|lane| {
        let size = (sign * diagonal[lane]).max(MIN_PIVOT);
        [sign / size, sum[lane] + ln(size)]
    });
    *log_det = total;
    for (row, value) in column.iter().enumerate() {
        let [factor, scaled] = each_lane!(|lane| [-value[lane] * inverse[lane], value[lane] * inverse[lane]]);
        if row != pivot {
            for (target, other) in matrix[start(row)..][..=row].iter_mut().zip(&*column) {
                add_product(target, &factor, other);
            }
        }
        matrix[entry(row, pivot)] = scaled;
    }
    [matrix[entry(pivot, pivot)]] = each_lane!(|lane| [-inverse[lane]]);
}
