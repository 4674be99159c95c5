//! The forward map of an inverse problem, and the cost of Eq. 15 under it.

use evia_stats::mixture::Support;
use nalgebra::{DMatrix, DVector};

use crate::{LogDensity, Matrix, Observed, State, doubles, matrix, singles};

/// A differentiable map from d latents to D values, applied to each row of a matrix.
pub trait Operator: Sync {
    /// The numbers of outputs and of latents, D and d.
    fn shape(&self) -> [usize; 2];

    /// A(z). Unless [`Self::pull_back`] is written too, it must be made of Burn's operations.
    fn apply(&self, z: Matrix) -> Matrix;

    /// The vector-Jacobian product: the gradient in `z` of a function of A(z), whose own gradient `seed` computes.
    fn pull_back(&self, z: Matrix, seed: &mut dyn FnMut(Matrix) -> Matrix) -> Matrix {
        let z = z.autodiff().require_grad();
        let output = self.apply(z.clone());
        let mut gradients = (output.clone() * seed(output.inner())).sum().backward();
        z.grad_remove(&mut gradients).expect("the operator depends on the latents")
    }

    /// The operator as a matrix and an offset, if it is affine. Gaussian priors then have posteriors in closed form.
    fn affine(&self) -> Option<&Affine> {
        None
    }
}

/// Any function of Burn tensors, such as a module's `forward`.
pub struct Function<F> {
    /// The numbers of outputs and of latents, D and d.
    pub shape: [usize; 2],
    /// From `[rows, d]` to `[rows, D]`.
    pub function: F,
}

impl<F: Fn(Matrix) -> Matrix + Sync> Operator for Function<F> {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn apply(&self, z: Matrix) -> Matrix {
        (self.function)(z)
    }
}

/// A(z) = M z + offset.
#[derive(Clone, Debug)]
pub struct Affine {
    pub(super) matrix: DMatrix<f64>,
    pub(super) offset: DVector<f64>,
    /// The transposed matrix and the offset, in single precision.
    rounded: [Matrix; 2],
}

impl Affine {
    /// The matrix with these row-major `entries` and a column for each of the `latents`.
    pub fn matrix(entries: &[f64], latents: usize) -> Self {
        let rows = entries.len() / latents;
        Self::new(DMatrix::from_row_slice(rows, latents, entries), DVector::zeros(rows))
    }

    /// The matrix and offset of an operator that is known to be affine.
    pub fn of(operator: &dyn Operator) -> Self {
        // Long probes keep the offset's rounding out of the matrix.
        const PROBE_LENGTH: f32 = 1024.0;
        let [cells, latents] = operator.shape();
        let offset = DVector::from_vec(doubles(operator.apply(matrix(vec![0.0; latents], latents))));
        let probes = Vec::from_iter((0..latents * latents).map(|at| PROBE_LENGTH * f32::from(at % (latents + 1) == 0)));
        let images = probes.chunks(32 * latents).flat_map(|it| doubles(operator.apply(matrix(it.to_vec(), latents))));
        let mut columns = DMatrix::from_iterator(cells, latents, images);
        columns.column_iter_mut().for_each(|mut column| column -= &offset);
        Self::new(columns / f64::from(PROBE_LENGTH), offset)
    }

    pub(super) fn new(entries: DMatrix<f64>, offset: DVector<f64>) -> Self {
        let rounded = [entries.as_slice(), offset.as_slice()].map(|it| singles(it.iter().copied(), offset.len()));
        Self { matrix: entries, offset, rounded }
    }
}

impl Operator for Affine {
    fn shape(&self) -> [usize; 2] {
        self.matrix.shape().into()
    }

    fn apply(&self, z: Matrix) -> Matrix {
        z.matmul(self.rounded[0].clone()) + self.rounded[1].clone()
    }

    fn pull_back(&self, z: Matrix, seed: &mut dyn FnMut(Matrix) -> Matrix) -> Matrix {
        seed(self.apply(z)).matmul(self.rounded[0].clone().transpose())
    }

    fn affine(&self) -> Option<&Affine> {
        Some(self)
    }
}

/// An operator that takes standardised latents, and gives its values in units of their noise.
pub(super) struct Rescaled<'a> {
    pub operator: &'a dyn Operator,
    pub centre: Matrix,
    pub scale: Matrix,
    pub noise: Matrix,
}

impl Operator for Rescaled<'_> {
    fn shape(&self) -> [usize; 2] {
        self.operator.shape()
    }

    fn apply(&self, z: Matrix) -> Matrix {
        self.operator.apply(z * self.scale.clone() + self.centre.clone()) / self.noise.clone()
    }

    fn pull_back(&self, z: Matrix, seed: &mut dyn FnMut(Matrix) -> Matrix) -> Matrix {
        let seed = &mut |output: Matrix| seed(output / self.noise.clone()) / self.noise.clone();
        self.operator.pull_back(z * self.scale.clone() + self.centre.clone(), seed) * self.scale.clone()
    }
}

/// An operator whose latents are first reflected into a region. A prior that spills over the region's edges is
/// thereby folded back at them, and chains never meet a wall.
pub(super) struct Folded<'a> {
    pub operator: &'a dyn Operator,
    pub support: &'a Support,
}

impl Folded<'_> {
    fn fold(&self, z: Matrix) -> (Matrix, Vec<Vec<usize>>) {
        let mut points = doubles(z);
        let paths = self.support.fold(&mut points);
        (singles(points, self.shape()[1]), paths)
    }
}

impl Operator for Folded<'_> {
    fn shape(&self) -> [usize; 2] {
        self.operator.shape()
    }

    fn apply(&self, z: Matrix) -> Matrix {
        self.operator.apply(self.fold(z).0)
    }

    fn pull_back(&self, z: Matrix, seed: &mut dyn FnMut(Matrix) -> Matrix) -> Matrix {
        let (folded, paths) = self.fold(z);
        let mut gradients = doubles(self.operator.pull_back(folded, seed));
        self.support.unfold(&mut gradients, &paths);
        singles(gradients, self.shape()[1])
    }
}

/// -|x - A(z)|^2 / 2 over the known cells. There is one observation for all particles, or one for each.
pub(super) struct Misfit<'a> {
    pub operator: &'a dyn Operator,
    pub observed: Observed,
}

/// The rows that an operator takes at once. A network keeps all its activations for the backward pass.
pub(super) fn rows_at_once(operator: &dyn Operator) -> usize {
    ((1 << 16) / operator.shape()[0]).clamp(1, 4096).next_multiple_of(32)
}

impl LogDensity for Misfit<'_> {
    fn at(&self, position: Matrix) -> State {
        let (rows, size) = (position.dims()[0], rows_at_once(self.operator));
        let (mut log_densities, mut gradients) = (Vec::new(), Vec::new());
        for first in (0..rows).step_by(size) {
            let own = |all: Matrix| if all.dims()[0] == 1 { all } else { all.narrow(0, first, size.min(rows - first)) };
            gradients.push(self.operator.pull_back(own(position.clone()), &mut |output| {
                let residual = own(self.observed.values()) - output;
                let residual = self.observed.mask().map(own).into_iter().fold(residual, Matrix::mul);
                log_densities.push(residual.clone().square().sum_dim(1) * -0.5);
                residual
            }));
        }
        State { position, log_density: Matrix::cat(log_densities, 0), gradient: Matrix::cat(gradients, 0) }
    }
}
