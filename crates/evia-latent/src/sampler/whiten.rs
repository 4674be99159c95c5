//! Whitening, or preconditioning: a linear change of variables for each row of data that makes its target isotropic.
//!
//! On a Gaussian, a move changes the gradient by the precision times that move. So a few steps of the chains give a
//! full preconditioner at no cost in evaluations, long before they have crossed the target.

use burn::tensor::Tensor;
use evia_stats::fisher_factor;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{LogDensity, State};
use crate::{Matrix, doubles, from_points, matrix, mean_copies, repeat_rows, values};

/// An affine map z = centre + u B for each row of data, which takes the standard normal to a fitted Gaussian.
#[derive(Debug)]
pub struct Ellipsoids {
    pub(crate) centres: Matrix,
    /// `[rows, latents, latents]`.
    bases: Tensor<3>,
    /// log |det B|.
    pub log_volumes: Vec<f64>,
}

impl Ellipsoids {
    /// Maps equally many successive points for each row.
    pub fn place(&self, points: Matrix) -> Matrix {
        repeat_rows(self.centres.clone(), points.dims()[0] / self.log_volumes.len())
            + per_row(points, self.bases.clone())
    }
}

/// A target seen through z = origin + u B, with a matrix B for each row of data.
pub struct Whitened<'a> {
    target: &'a dyn LogDensity,
    /// The origin of each chain.
    origin: Matrix,
    /// `[rows, latents, latents]`.
    basis: Tensor<3>,
}

impl<'a> Whitened<'a> {
    /// Starts chains at `position`, where `scale` estimates each row's standard deviations.
    pub fn new(target: &'a dyn LogDensity, position: Matrix, scale: Matrix) -> (Self, State) {
        let whitened = Self { target, origin: position.clone(), basis: diagonal(scale) };
        let state = whitened.at(position.zeros_like());
        (whitened, state)
    }

    /// Like [`Self::new`], but all of a row's chains share one origin, so that distances between them are kept.
    pub fn shared(target: &'a dyn LogDensity, position: Matrix, scale: Matrix) -> (Self, State) {
        let chains = position.dims()[0] / scale.dims()[0];
        let origin = repeat_rows(mean_copies(position.clone(), chains), chains);
        let offset = (position - origin.clone()) / repeat_rows(scale.clone(), chains);
        let whitened = Self { target, origin, basis: diagonal(scale) };
        let state = whitened.at(offset);
        (whitened, state)
    }

    /// One basis for all the chains of `state`, which whitens their gradients. Unlike the covariance of their
    /// positions, that does not grow with the distance between modes.
    pub fn from_gradients(target: &'a dyn LogDensity, state: State) -> (Self, State) {
        let [chains, latents] = state.gradient.dims();
        let gradients = DMatrix::from_vec(latents, chains, doubles(state.gradient.clone()));
        let mut information = &gradients * gradients.transpose() / chains as f64;
        let variances = DMatrix::from_diagonal(&information.diagonal().add_scalar(1e-12));
        // Few chains cannot estimate the correlations between latents.
        information = if chains >= 3 * latents { information + variances * 1e-7 } else { variances };
        let mut basis = DMatrix::identity(latents, latents);
        information.cholesky().inspect(|factor| factor.l_dirty().solve_lower_triangular_unchecked_mut(&mut basis));
        Self { target, origin: state.position.clone(), basis: from_points(&basis).unsqueeze() }.moved(state)
    }

    /// Keeps the basis, and moves the origin to a `state` of the target. Returns that state in the new variables too.
    pub fn moved(&self, state: State) -> (Self, State) {
        let gradient = per_row(state.gradient, self.basis.clone().swap_dims(1, 2));
        let inner = State { position: state.position.zeros_like(), log_density: state.log_density, gradient };
        (Self { target: self.target, origin: state.position, basis: self.basis.clone() }, inner)
    }

    /// The target seen through `shapes`, by `chains` successive chains to a row.
    pub fn over(target: &'a dyn LogDensity, shapes: &Ellipsoids, chains: usize) -> Self {
        Self { target, origin: repeat_rows(shapes.centres.clone(), chains), basis: shapes.bases.clone() }
    }

    /// The Gaussians that fit each row's chains at these states. On a Gaussian target, a few more states than latents
    /// give it all but exactly.
    ///
    /// On a curved or multimodal target, that fit is too narrow. `covering` widens it to reach the states.
    pub fn ellipsoids(&self, states: &[State], covering: bool) -> Ellipsoids {
        let [rows, latents, _] = self.basis.dims();
        let gather = |of: &dyn Fn(&State) -> Matrix| {
            doubles(Matrix::cat(states.iter().map(|state| by_row(of(state), rows).flatten::<2>(1, 2)).collect(), 1))
        };
        let (points, gradients) = (gather(&|state| self.position(state)), gather(&|state| state.gradient.clone()));
        let (mut centres, mut bases, mut log_volumes) = (Vec::new(), Vec::new(), Vec::new());
        let each = points.chunks(points.len() / rows).zip(gradients.chunks(points.len() / rows));
        let old_bases = doubles(self.basis.clone().flatten::<2>(1, 2));
        for (basis, (points, gradients)) in old_bases.chunks(latents * latents).zip(each) {
            let centred = |all: &[f64]| {
                let all = DMatrix::from_row_slice(all.len() / latents, latents, all);
                let mean = all.row_mean();
                (DMatrix::from_fn(all.nrows(), latents, |row, at| all[(row, at)] - mean[at]), mean)
            };
            let ((points, mean), (gradients, mean_gradient)) = (centred(points), centred(gradients));
            let basis = DMatrix::from_row_slice(latents, latents, basis);
            let whitened = basis.clone().try_inverse().map(|inverse| points * inverse);
            let factor = whitened.and_then(|points| {
                let factor = fisher_factor(points.tr_mul(&points), gradients.tr_mul(&gradients))?;
                if covering { Some(widening(points * factor.clone().try_inverse()?)? * factor) } else { Some(factor) }
            });
            let factor = factor.unwrap_or_else(|| DMatrix::identity(latents, latents));
            // The mean gradient is zero at the true mean. Far from it, a Newton step would overshoot.
            let (newton, basis) = (mean_gradient * factor.transpose(), factor * basis);
            let newton = &newton * if covering { 0.0 } else { ((latents as f64).sqrt() / newton.norm()).min(1.0) };
            centres.extend((mean + newton * &basis).iter().map(|&it| it as f32));
            log_volumes.push(basis.clone().lu().u().diagonal().iter().map(|it| it.abs().ln()).sum());
            bases.extend(basis.transpose().iter().map(|&it| it as f32));
        }
        let bases = matrix(bases, latents).reshape([rows, latents, latents]);
        Ellipsoids { centres: matrix(centres, latents), bases, log_volumes }
    }

    /// The chains' positions in the target's own variables.
    pub fn position(&self, state: &State) -> Matrix {
        self.origin.clone() + per_row(state.position.clone(), self.basis.clone())
    }

    /// Adapts the basis to the chains' `path` under the present one, and returns its end in the new variables.
    pub fn adapt_basis(&mut self, mut path: Vec<State>) -> State {
        let [rows, latents, _] = self.basis.dims();
        let products = |of: fn(&State) -> Matrix| {
            let changes = path.windows(2).map(|pair| by_row(of(&pair[1]) - of(&pair[0]), rows));
            let changes = Tensor::cat(changes.collect(), 1);
            values(changes.clone().swap_dims(1, 2).matmul(changes).reshape([rows, latents * latents]))
        };
        let (mut factors, changes) = (products(|it| it.position.clone()), products(|it| it.gradient.clone()));
        let each = factors.par_chunks_mut(latents * latents).zip(changes.par_chunks(latents * latents));
        each.for_each(|(slot, changes)| {
            let [moves, changes] = [&*slot, changes].map(|all| DMatrix::from_row_slice(latents, latents, all).cast());
            let basis = fisher_factor(moves, changes).unwrap_or_else(|| DMatrix::identity(latents, latents));
            slot.copy_from_slice(basis.transpose().cast::<f32>().as_slice());
        });
        let factors = matrix(factors, latents).reshape([rows, latents, latents]);
        let state = path.pop().expect("a path of at least two states");
        self.origin = self.position(&state);
        self.basis = factors.clone().matmul(self.basis.clone());
        let gradient = per_row(state.gradient, factors.swap_dims(1, 2));
        State { position: state.position.zeros_like(), log_density: state.log_density, gradient }
    }
}

impl LogDensity for Whitened<'_> {
    fn at(&self, position: Matrix) -> State {
        let inner = self.target.at(self.origin.clone() + per_row(position.clone(), self.basis.clone()));
        let gradient = per_row(inner.gradient, self.basis.clone().swap_dims(1, 2));
        State { position, log_density: inner.log_density, gradient }
    }
}

/// Stretches a standard normal along the principal axes on which some centred points have a variance above 2.
fn widening(points: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let eigen = (points.tr_mul(&points) / points.nrows() as f64).try_symmetric_eigen(1e-7, 100 * points.ncols())?;
    let stretches = DMatrix::from_diagonal(&eigen.eigenvalues.map(|variance| (variance / 2.0).max(1.0).sqrt()));
    Some(stretches * eigen.eigenvectors.transpose())
}

fn diagonal(scale: Matrix) -> Tensor<3> {
    let identity = Matrix::eye(scale.dims()[1], &scale.device());
    scale.unsqueeze_dim::<3>(2) * identity.unsqueeze_dim::<3>(0)
}

fn by_row(chains: Matrix, rows: usize) -> Tensor<3> {
    let [total, latents] = chains.dims();
    chains.reshape([rows, total / rows, latents])
}

/// Multiplies each chain's vector by its row's matrix.
fn per_row(chains: Matrix, matrices: Tensor<3>) -> Matrix {
    let shape = chains.dims();
    by_row(chains, matrices.dims()[0]).matmul(matrices).reshape(shape)
}
