//! A change of variables for each row of data that makes its target round.
//!
//! Under a density, the mean outer product of the gradients equals the mean negative Hessian. So the chains' own
//! gradients give a full preconditioner, at no cost in evaluations.

use burn::tensor::Tensor;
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

    /// Refits the basis to `gradients` seen under the present one, and returns `state` in the new variables.
    pub fn refit(&mut self, state: State, gradients: Vec<Matrix>) -> State {
        let [rows, latents, _] = self.basis.dims();
        let seen = Tensor::cat(gradients.into_iter().map(|it| by_row(it, rows)).collect(), 1);
        // The present basis counts as some draws, so that a short window cannot make the estimate singular.
        let (count, inertia) = (seen.dims()[1] as f32, 1.0 + latents as f32 / 4.0);
        let mut factors = values(seen.clone().swap_dims(1, 2).matmul(seen).reshape([rows, latents * latents]));
        factors.par_chunks_exact_mut(latents * latents).for_each(|products| {
            products.iter_mut().step_by(latents + 1).for_each(|diagonal| *diagonal += inertia);
            products.iter_mut().for_each(|entry| *entry /= count + inertia);
            invert_cholesky_factor(products, latents);
        });
        let factors = matrix(factors, latents).reshape([rows, latents, latents]);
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

/// Replaces P = L L' by the inverse of L, or by the identity if rounding or NaN left P without a factor.
fn invert_cholesky_factor(square: &mut [f32], size: usize) {
    let mut factor = vec![0.0f64; size * size];
    let mut inverse = vec![0.0f64; size * size];
    for i in 0..size {
        for j in 0..=i {
            let explained: f64 = (0..j).map(|k| factor[i * size + k] * factor[j * size + k]).sum();
            let rest = f64::from(square[i * size + j]) - explained;
            factor[i * size + j] = if i == j { rest.sqrt() } else { rest / factor[j * size + j] };
        }
        for j in 0..=i {
            let known: f64 = (j..i).map(|k| factor[i * size + k] * inverse[k * size + j]).sum();
            inverse[i * size + j] = (f64::from(i == j) - known) / factor[i * size + i];
        }
    }
    let sound = inverse.iter().all(|entry| entry.is_finite());
    for (index, entry) in square.iter_mut().enumerate() {
        *entry = if sound { inverse[index] as f32 } else { f32::from(index % (size + 1) == 0) };
    }
}
