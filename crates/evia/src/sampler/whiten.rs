//! A change of variables for each row of data that makes its target round.
//!
//! On a Gaussian, a move changes the gradient by the precision times that move. So a few steps of the chains give a
//! full preconditioner at no cost in evaluations, long before they have crossed the target.

use burn::tensor::Tensor;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{LogDensity, State};
use crate::tensor::{Matrix, matrix, values};

/// A target seen through z = origin + u B, with a matrix B for each row of data.
pub struct Whitened<'a> {
    target: &'a dyn LogDensity,
    /// For each chain.
    origin: Matrix,
    /// `[rows, latents, latents]`.
    basis: Tensor<3>,
}

impl<'a> Whitened<'a> {
    /// Starts chains at `position`, where `scale` guesses each row's standard deviations.
    pub fn new(target: &'a dyn LogDensity, position: Matrix, scale: Matrix) -> (Self, State) {
        let identity = Matrix::eye(scale.dims()[1], &scale.device());
        let basis = scale.unsqueeze_dim::<3>(2) * identity.unsqueeze_dim::<3>(0);
        let whitened = Self { target, origin: position.clone(), basis };
        let state = whitened.at(position.zeros_like());
        (whitened, state)
    }

    /// The points of the target that the chains stand on.
    pub fn position(&self, state: &State) -> Matrix {
        self.origin.clone() + per_row(state.position.clone(), self.basis.clone())
    }

    /// Refits the basis to the chains' `path` under the present one, and returns its end in the new variables.
    pub fn refit(&mut self, mut path: Vec<State>) -> State {
        let [rows, latents, _] = self.basis.dims();
        let products = |of: fn(&State) -> Matrix| {
            let changes = path.windows(2).map(|pair| by_row(of(&pair[1]) - of(&pair[0]), rows));
            let changes = Tensor::cat(changes.collect(), 1);
            values(changes.clone().swap_dims(1, 2).matmul(changes).reshape([rows, latents * latents]))
        };
        let (mut factors, changes) = (products(|it| it.position.clone()), products(|it| it.gradient.clone()));
        factors.par_chunks_mut(latents * latents).zip(changes.par_chunks(latents * latents)).for_each(
            |(slot, changes)| {
                let basis = balance(slot, changes, latents).unwrap_or_else(|| DMatrix::identity(latents, latents));
                slot.copy_from_slice(basis.transpose().cast::<f32>().as_slice());
            },
        );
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

fn by_row(chains: Matrix, rows: usize) -> Tensor<3> {
    let [total, latents] = chains.dims();
    chains.reshape([rows, total / rows, latents])
}

/// Multiplies each chain's vector by its row's matrix.
fn per_row(chains: Matrix, matrices: Tensor<3>) -> Matrix {
    let shape = chains.dims();
    by_row(chains, matrices.dims()[0]).matmul(matrices).reshape(shape)
}

/// A matrix B for which B'B is the covariance S that solves S G S = Z, given the sums of outer products Z of some
/// moves and G of the changes in the gradient. There is none if no chain moved.
fn balance(moves: &[f32], changes: &[f32], size: usize) -> Option<DMatrix<f64>> {
    let [moves, changes] = [moves, changes].map(|products| {
        let products = DMatrix::from_row_slice(size, size, products).cast::<f64>();
        // The ridge keeps the present basis in directions that no move explored.
        DMatrix::identity(size, size) * (0.01 * products.trace() / size as f64) + products
    });
    let factor = changes.cholesky()?.unpack();
    let eigen = (factor.transpose() * moves * &factor).try_symmetric_eigen(1e-7, 100 * size)?;
    let roots = DMatrix::from_diagonal(&eigen.eigenvalues.map(|value| value.sqrt().sqrt()));
    let basis = factor.tr_solve_lower_triangular(&(eigen.eigenvectors * roots))?.transpose();
    basis.iter().all(|entry| entry.is_finite()).then_some(basis)
}
