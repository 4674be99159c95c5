//! The steps that compute a network's output, with runs of layers joined for the fused kernels.

use std::rc::Rc;

use crate::net::{Activation, Engine, Layer, activate};
use crate::{Matrix, Network, indices, matrix};

/// A value that depends on the latents. It has a row for each particle, which holds one whole example.
#[derive(Clone)]
pub struct Flow {
    /// 0 for the latents, and i + 1 for the result of step i.
    pub slot: usize,
    pub shape: Vec<usize>,
    /// For each column, its place in the example. The kernels keep channels last, and ONNX keeps them first.
    pub order: Rc<[usize]>,
    /// Whether more than one node reads it, so that it must stay as it is.
    pub is_shared: bool,
}

impl Flow {
    /// A row of constants, given in the example's order, to go with its columns.
    pub fn arrange(&self, values: &[f64]) -> Vec<f32> {
        self.order.iter().map(|&place| values[place] as f32).collect()
    }
}

/// A result, from those of all the steps before it.
pub type Compute = Box<dyn Fn(&[Matrix]) -> Matrix + Send + Sync>;

enum Step {
    Layers { input: usize, layers: Vec<Layer>, weights: Vec<f32> },
    Other(Compute),
}

#[derive(Default)]
pub struct Program {
    steps: Vec<Step>,
    /// Whether any step is more than an affine map.
    pub is_curved: bool,
    /// The weights and the values for one example, so far.
    pub size: usize,
}

impl Program {
    /// The run of layers that ends in `flow`, if nothing else needs that value.
    fn open_run(&mut self, flow: &Flow) -> Option<(&mut Vec<Layer>, &mut Vec<f32>)> {
        match self.steps.get_mut(flow.slot.checked_sub(1).filter(|_| !flow.is_shared)?)? {
            Step::Layers { layers, weights, .. } => Some((layers, weights)),
            Step::Other(_) => None,
        }
    }

    fn push(&mut self, like: Flow, step: Step) -> Flow {
        self.steps.push(step);
        self.size += like.order.len();
        Flow { slot: self.steps.len(), is_shared: false, ..like }
    }

    /// A step whose result has the shape and order of `like`.
    pub fn curve(&mut self, like: Flow, compute: Compute) -> Flow {
        self.is_curved = true;
        self.push(like, Step::Other(compute))
    }

    /// The same for a step that is affine.
    pub fn straight(&mut self, like: Flow, compute: Compute) -> Flow {
        self.push(like, Step::Other(compute))
    }

    /// Applies a layer. `output` gives the result's shape and order.
    pub fn layer(&mut self, flow: &Flow, layer: Layer, mut own: Vec<f32>, output: Flow) -> Flow {
        self.size += own.len() + output.order.len();
        let Some((layers, weights)) = self.open_run(flow) else {
            return self.push(output, Step::Layers { input: flow.slot, layers: vec![layer], weights: own });
        };
        layers.push(layer);
        weights.append(&mut own);
        Flow { slot: flow.slot, is_shared: false, ..output }
    }

    pub fn activate(&mut self, flow: Flow, activation: Activation) -> Flow {
        self.is_curved = true;
        let last = self.open_run(&flow).and_then(|(layers, _)| layers.last_mut());
        if let Some(layer) = last.filter(|layer| layer.activation == Activation::Identity) {
            layer.activation = activation;
            return flow;
        }
        let slot = flow.slot;
        self.curve(flow, Box::new(move |slots| activate(activation, slots[slot].clone())))
    }

    /// `flow * scale + shift`, with constants in the example's order.
    pub fn rescale(&mut self, flow: Flow, scale: &[f64], shift: &[f64]) -> Flow {
        let [scale, shift] = [scale, shift].map(|it| flow.arrange(it));
        if let Some((layers, weights)) = self.open_run(&flow) {
            let last = layers[layers.len() - 1];
            let is_by_channel =
                [&scale, &shift].iter().all(|it| it.chunks(last.outputs).all(|own| it.starts_with(own)));
            if last.activation == Activation::Identity && is_by_channel {
                let own = weights.iter_mut().rev().take(last.weight_count());
                own.zip(scale.iter().rev().cycle()).for_each(|(weight, scale)| *weight *= scale);
                weights
                    .iter_mut()
                    .rev()
                    .zip(shift[..last.outputs].iter().rev())
                    .for_each(|(bias, shift)| *bias += shift);
                return flow;
            }
        }
        let (slot, [scale, shift]) = (flow.slot, [scale, shift].map(|it| matrix(it, flow.order.len())));
        self.straight(flow, Box::new(move |slots| slots[slot].clone() * scale.clone() + shift.clone()))
    }

    /// The same value, with its columns in another order.
    pub fn reorder(&mut self, flow: Flow, order: Rc<[usize]>) -> Flow {
        if flow.order == order {
            return flow;
        }
        let mut columns = vec![0; order.len()];
        flow.order.iter().enumerate().for_each(|(column, &place)| columns[place] = column);
        let sources: Vec<usize> = order.iter().map(|&place| columns[place]).collect();
        if let Some((layers, weights)) = self.open_run(&flow).filter(|it| it.0[it.0.len() - 1].outputs == order.len()) {
            // A dense layer can give its outputs in any order.
            let first = weights.len() - layers[layers.len() - 1].weight_count();
            for row in weights[first..].chunks_mut(order.len()) {
                let moved: Vec<f32> = sources.iter().map(|&source| row[source]).collect();
                row.copy_from_slice(&moved);
            }
            return Flow { order, ..flow };
        }
        let (slot, sources) = (flow.slot, indices(sources));
        self.straight(Flow { order, ..flow }, Box::new(move |slots| slots[slot].clone().select(1, sources.clone())))
    }

    /// The function from the latents to `output`.
    pub fn finish(mut self, output: Flow) -> impl Fn(Matrix) -> Matrix + Sync {
        let places = (0..output.order.len()).collect();
        let last = self.reorder(output, places).slot;
        let build = |step| match step {
            Step::Other(compute) => compute,
            Step::Layers { input, layers, weights } => {
                let network = Network::new(layers, weights, Engine::Fused);
                Box::new(move |slots: &[Matrix]| network.forward(slots[input].clone()))
            }
        };
        let steps: Vec<Compute> = self.steps.into_iter().map(build).collect();
        move |z| {
            let mut slots = vec![z];
            for step in &steps[..last] {
                slots.push(step(&slots));
            }
            slots.swap_remove(last)
        }
    }
}
