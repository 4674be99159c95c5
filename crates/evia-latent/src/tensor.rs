//! Small helpers over Burn's tensors.

use burn::tensor::{Int, Tensor, TensorData};
pub use evia_core::Visitor;
use nalgebra::DMatrix;

use crate::device;

/// A matrix with one row for each datum or particle.
pub type Matrix = Tensor<2>;

/// Row-major `values` as a matrix `width` wide.
pub fn matrix(values: Vec<f32>, width: usize) -> Matrix {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), &device::current())
}

pub(crate) fn indices(positions: impl IntoIterator<Item = usize>) -> Tensor<1, Int> {
    let positions: Vec<i32> = positions.into_iter().map(|position| position as i32).collect();
    let shape = [positions.len()];
    Tensor::from_data(TensorData::new(positions, shape), &device::current())
}

/// The entries in row-major order.
pub fn values(matrix: Matrix) -> Vec<f32> {
    device::count_read_back();
    matrix.inner().try_into_vec_as().expect("the device can be read")
}

/// The entries in row-major order, in double precision.
pub fn doubles(matrix: Matrix) -> Vec<f64> {
    values(matrix).into_iter().map(f64::from).collect()
}

/// Row-major `values` in double precision, rounded to a matrix `width` wide.
pub fn singles(values: impl IntoIterator<Item = f64>, width: usize) -> Matrix {
    matrix(values.into_iter().map(|value| value as f32).collect(), width)
}

/// A matrix as `evia_stats` takes it.
pub fn to_points(matrix: Matrix) -> DMatrix<f64> {
    let [rows, width] = matrix.dims();
    DMatrix::from_row_slice(rows, width, &doubles(matrix))
}

/// The inverse of [`to_points`].
pub fn from_points(points: &DMatrix<f64>) -> Matrix {
    singles(Vec::from(points.transpose().data), points.ncols())
}

/// The given `rows` of a matrix, in that order.
pub fn select_rows(matrix: Matrix, rows: &[usize]) -> Matrix {
    matrix.inner().select(0, indices(rows.iter().copied()))
}

/// The given `rows` of row-major values that are `width` wide, in that order.
pub(crate) fn pick(all: &[f32], width: usize, rows: &[usize]) -> Vec<f32> {
    rows.iter().flat_map(|row| &all[row * width..][..width]).copied().collect()
}

/// The mean of each run of `copies` rows.
pub fn mean_copies(matrix: Matrix, copies: usize) -> Matrix {
    sum_copies(matrix, copies) / copies as f32
}

/// The mean of all entries.
pub fn mean(matrix: Matrix) -> f32 {
    device::count_read_back();
    matrix.inner().mean().into_scalar()
}

/// Each row `copies` times in succession.
pub fn repeat_rows(matrix: Matrix, copies: usize) -> Matrix {
    if copies == 1 {
        return matrix;
    }
    let [rows, width] = matrix.dims();
    Tensor::cat(vec![matrix; copies], 1).reshape([rows * copies, width])
}

/// The sum of each run of `copies` rows: the adjoint of [`repeat_rows`].
pub fn sum_copies(matrix: Matrix, copies: usize) -> Matrix {
    if copies == 1 {
        return matrix;
    }
    let [rows, width] = matrix.dims();
    matrix.reshape([rows / copies, copies, width]).sum_dim(1).reshape([rows / copies, width])
}

/// The log of the sum of the exponentials along each row.
pub fn log_sum_exp(matrix: Matrix) -> Matrix {
    let peak = matrix.clone().detach().max_dim(1);
    (matrix - peak.clone()).exp().sum_dim(1).log() + peak
}

/// The squared distance from each row of `from` to each row of `to`.
pub fn squared_distances(from: &Matrix, to: &Matrix) -> Matrix {
    let [from_norms, to_norms] = [from, to].map(|points| points.clone().square().sum_dim(1));
    (from_norms + to_norms.transpose() - from.clone().matmul(to.clone().transpose()) * 2.0).clamp_min(0.0)
}

/// Visits the arrays of each ensemble member, with the member's number before their names.
pub fn visit_numbered<T>(members: &mut [T], walk: impl Fn(&mut T, &mut Visitor), visitor: &mut Visitor) {
    for (number, member) in members.iter_mut().enumerate() {
        walk(member, &mut |name, shape, values| visitor(&format!("{number}.{name}"), shape, values));
    }
}

/// The total number of values in the arrays that `walk` visits.
pub fn count_values(walk: impl FnOnce(&mut Visitor)) -> usize {
    let mut count = 0;
    walk(&mut |_, _, values| count += values.len());
    count
}
