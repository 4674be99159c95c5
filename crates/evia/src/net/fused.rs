//! A whole chain as one differentiable Burn operation.

use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Flex};
use evia_kernels::{Packed, Recording, Wanted};

use crate::tensor::{Matrix, matrix, values};

/// `packed` must hold the values of `weights`, which is passed only for its place in the graph.
pub fn forward(packed: &Arc<Packed>, input: Matrix, weights: Matrix, width: usize) -> Matrix {
    let rows = values(input.clone());
    if !input.is_tracked() && !weights.is_tracked() {
        return matrix(packed.forward(&rows), width);
    }
    let widths = [input.dims()[1], weights.dims()[1]];
    let parents = [input, weights].map(|it| it.autodiff().try_into_primitive::<Autodiff<Flex>>().expect("on the CPU"));
    let (output, recording) = packed.record(&rows);
    let output = primitive(matrix(output, width));
    let nodes = parents.each_ref().map(|parent| parent.node());
    Matrix::from_primitive::<Autodiff<Flex>>(match Chain.prepare::<NoCheckpointing>(nodes).compute_bound().stateful() {
        OpsKind::Tracked(operation) => {
            let recording = Arc::new(Mutex::new(Some(recording)));
            operation.finish(State { packed: Arc::clone(packed), recording, widths }, output)
        }
        OpsKind::UnTracked(operation) => operation.finish(output),
    })
}

fn primitive(matrix: Matrix) -> FloatTensor<Flex> {
    matrix.try_into_primitive::<Flex>().expect("on the CPU")
}

#[derive(Debug)]
struct Chain;

#[derive(Clone, Debug)]
struct State {
    packed: Arc<Packed>,
    /// Burn wants a state that it can clone, though it runs each backward step once.
    recording: Arc<Mutex<Option<Recording>>>,
    widths: [usize; 2],
}

impl Backward<Flex, 2> for Chain {
    type State = State;

    fn backward(self, operation: Ops<State, 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let Ops { parents, node, state } = operation;
        let seed = values(Matrix::from_primitive::<Flex>(gradients.consume::<Flex>(&node)));
        let recording = state.recording.lock().ok().and_then(|mut slot| slot.take()).expect("one backward pass");
        let wanted = Wanted { input: parents[0].is_some(), weights: parents[1].is_some() };
        let found = state.packed.backward(recording, &seed, wanted);
        for ((parent, gradient), width) in parents.into_iter().zip([found.input, found.weights]).zip(state.widths) {
            if let Some(parent) = parent {
                gradients.register::<Flex>(parent.id, primitive(matrix(gradient, width)));
            }
        }
    }
}
