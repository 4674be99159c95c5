//! A pass of the kernels as one differentiable Burn operation.

use std::fmt;
use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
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
    let widths = [input.dims()[1], weights.dims()[1]];
    let parents = [input, weights].map(|it| it.autodiff().try_into_primitive::<Autodiff<Flex>>().expect("on the CPU"));
    let nodes = parents.each_ref().map(|parent| parent.node());
    Matrix::from_primitive::<Autodiff<Flex>>(
        match Operation.prepare::<NoCheckpointing>(nodes).compute_bound().stateful() {
            OpsKind::Tracked(operation) => operation
                .finish(State { backward: Arc::new(Mutex::new(Some(Box::new(backward)))), widths }, primitive(output)),
            OpsKind::UnTracked(operation) => operation.finish(primitive(output)),
        },
    )
}

fn primitive(matrix: Matrix) -> FloatTensor<Flex> {
    matrix.try_into_primitive::<Flex>().expect("on the CPU")
}

#[derive(Debug)]
struct Operation;

#[derive(Clone)]
struct State {
    /// Burn wants a state that it can clone, though it runs each backward step once.
    backward: Arc<Mutex<Option<Box<dyn BackwardFn>>>>,
    widths: [usize; 2],
}

impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("State").finish_non_exhaustive()
    }
}

impl Backward<Flex, 2> for Operation {
    type State = State;

    fn backward(self, operation: Ops<State, 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let Ops { parents, node, state } = operation;
        let seed = values(Matrix::from_primitive::<Flex>(gradients.consume::<Flex>(&node)));
        let backward = state.backward.lock().ok().and_then(|mut slot| slot.take()).expect("one backward pass");
        let found = backward(seed, Wanted { input: parents[0].is_some(), weights: parents[1].is_some() });
        for ((parent, gradient), width) in parents.into_iter().zip([found.input, found.weights]).zip(state.widths) {
            if let Some(parent) = parent {
                gradients.register::<Flex>(parent.id, primitive(matrix(gradient, width)));
            }
        }
    }
}
