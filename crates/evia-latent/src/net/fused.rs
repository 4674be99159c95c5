//! A pass of the kernels as one differentiable Burn operation.

use std::fmt;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Flex};
use evia_kernels::Wanted;

use crate::{Matrix, matrix, values};

/// A backward pass (vector-Jacobian product): from the output's gradient to those of the input and the weights.
pub trait BackwardFn: FnOnce(Vec<f32>, Wanted) -> evia_kernels::Gradients + Send + 'static {}

impl<F: FnOnce(Vec<f32>, Wanted) -> evia_kernels::Gradients + Send + 'static> BackwardFn for F {}

/// Puts `output`, which the kernels computed from the values of `input` and `weights`, into their graph.
///
/// Weights that require no gradient need not be given.
pub fn attach(input: Matrix, weights: Option<Matrix>, output: Matrix, backward: impl BackwardFn) -> Matrix {
    let weights = weights.unwrap_or_else(|| matrix(vec![0.0], 1));
    let operation = Operation { backward, widths: [input.dims()[1], weights.dims()[1]] };
    let parents = [input, weights].map(|it| it.autodiff().try_into_primitive::<Autodiff<Flex>>().expect("on the CPU"));
    let nodes = parents.each_ref().map(|parent| parent.node());
    let prepared = operation.prepare::<NoCheckpointing>(nodes).compute_bound();
    Matrix::from_primitive::<Autodiff<Flex>>(prepared.stateless(primitive(output)))
}

fn primitive(matrix: Matrix) -> FloatTensor<Flex> {
    matrix.try_into_primitive::<Flex>().expect("on the CPU")
}

/// The closure is held here, where Burn consumes it once, because a `Backward::State` would have to be `Clone`.
struct Operation<F> {
    backward: F,
    widths: [usize; 2],
}

impl<F> fmt::Debug for Operation<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("State").finish_non_exhaustive()
    }
}

impl<F: BackwardFn> Backward<Flex, 2> for Operation<F> {
    type State = ();

    fn backward(self, Ops { parents, node, .. }: Ops<(), 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let seed = values(Matrix::from_primitive::<Flex>(gradients.consume::<Flex>(&node)));
        let found = (self.backward)(seed, Wanted { input: parents[0].is_some(), weights: parents[1].is_some() });
        for ((parent, gradient), width) in parents.into_iter().zip([found.input, found.weights]).zip(self.widths) {
            if let Some(parent) = parent {
                gradients.register::<Flex>(parent.id, primitive(matrix(gradient, width)));
            }
        }
    }
}
