//! The steps that compute a network's output, with runs of layers joined for the fused kernels.

use std::rc::Rc;

use crate::net::{Activation, Engine, Layer, activate};
use crate::{Matrix, Network, indices, matrix};

/// A variable: a value that depends on the latents. It has a row for each particle, which holds one whole example.
#[derive(Clone)]
pub struct Var {
    /// 0 for the latents, and i + 1 for the result of step i.
    pub slot: usize,
    pub shape: Vec<usize>,
    /// For each column, its place in the example. The kernels keep channels last, and ONNX keeps them first.
    pub order: Rc<[usize]>,
    /// Whether more than one node reads it, so that it must stay as it is.
    pub is_shared: bool,
}

impl Var {
    /// A row of constants, given in the example's order, to go with its columns.
    pub fn arrange(&self, values: &[f64]) -> Vec<f32> {
        self.order.iter().map(|&place| values[place] as f32).collect()
    }
}

/// Computes a step's result from the latents and the results of all earlier steps.
pub type Compute = Box<dyn Fn(&[Matrix]) -> Matrix + Send + Sync>;

enum Step {
    Layers { input: usize, layers: Vec<Layer>, weights: Vec<f32> },
    Other(Compute),
}

#[derive(Default)]
pub struct Program {
    steps: Vec<Step>,
    /// Whether any step is not an affine map.
    pub is_nonlinear: bool,
    /// The weights and the values for one example, so far.
    pub size: usize,
}

impl Program {
    /// The run of layers that ends in `var`, if nothing else needs that value.
    fn open_run(&mut self, var: &Var) -> Option<(&mut Vec<Layer>, &mut Vec<f32>)> {
        match self.steps.get_mut(var.slot.checked_sub(1).filter(|_| !var.is_shared)?)? {
            Step::Layers { layers, weights, .. } => Some((layers, weights)),
            Step::Other(_) => None,
        }
    }

    fn push(&mut self, like: Var, step: Step) -> Var {
        self.steps.push(step);
        self.size += like.order.len();
        Var { slot: self.steps.len(), is_shared: false, ..like }
    }

    /// Adds a nonlinear step, whose result has the shape and order of `like`.
    pub fn nonlinear(&mut self, like: Var, compute: Compute) -> Var {
        self.is_nonlinear = true;
        self.push(like, Step::Other(compute))
    }

    /// Adds an affine step, whose result has the shape and order of `like`.
    pub fn affine(&mut self, like: Var, compute: Compute) -> Var {
        self.push(like, Step::Other(compute))
    }

    /// Applies a layer. `output` gives the result's shape and order.
    pub fn layer(&mut self, var: &Var, layer: Layer, mut own: Vec<f32>, output: Var) -> Var {
        self.size += own.len() + output.order.len();
        let Some((layers, weights)) = self.open_run(var) else {
            return self.push(output, Step::Layers { input: var.slot, layers: vec![layer], weights: own });
        };
        layers.push(layer);
        weights.append(&mut own);
        Var { slot: var.slot, is_shared: false, ..output }
    }

    pub fn activate(&mut self, var: Var, activation: Activation) -> Var {
        self.is_nonlinear = true;
        let last = self.open_run(&var).and_then(|(layers, _)| layers.last_mut());
        if let Some(layer) = last.filter(|layer| layer.activation == Activation::Identity) {
            layer.activation = activation;
            return var;
        }
        let slot = var.slot;
        self.nonlinear(var, Box::new(move |slots| activate(activation, slots[slot].clone())))
    }

    /// `var * scale + shift`, with constants in the example's order.
    pub fn rescale(&mut self, var: Var, scale: &[f64], shift: &[f64]) -> Var {
        let [scale, shift] = [scale, shift].map(|it| var.arrange(it));
        if let Some((layers, weights)) = self.open_run(&var) {
            let last = layers[layers.len() - 1];
            let is_by_channel = |all: &[f32]| all.chunks(last.outputs).all(|pixel| all.starts_with(pixel));
            if last.activation == Activation::Identity && is_by_channel(&scale) && is_by_channel(&shift) {
                let own = weights.iter_mut().rev().take(last.weight_count());
                own.zip(scale.iter().rev().cycle()).for_each(|(weight, scale)| *weight *= scale);
                let biases = weights.iter_mut().rev();
                biases.zip(shift[..last.outputs].iter().rev()).for_each(|(bias, shift)| *bias += shift);
                return var;
            }
        }
        let (slot, [scale, shift]) = (var.slot, [scale, shift].map(|it| matrix(it, var.order.len())));
        self.affine(var, Box::new(move |slots| slots[slot].clone() * scale.clone() + shift.clone()))
    }

    /// Permutes a variable's columns into another order.
    pub fn reorder(&mut self, var: Var, order: Rc<[usize]>) -> Var {
        if var.order == order {
            return var;
        }
        let mut columns = vec![0; order.len()];
        var.order.iter().enumerate().for_each(|(column, &place)| columns[place] = column);
        let sources: Vec<usize> = order.iter().map(|&place| columns[place]).collect();
        let run = self.open_run(&var).filter(|(layers, _)| layers[layers.len() - 1].outputs == order.len());
        if let Some((layers, weights)) = run {
            // A dense layer can give its outputs in any order.
            let first = weights.len() - layers[layers.len() - 1].weight_count();
            for row in weights[first..].chunks_mut(order.len()) {
                let moved: Vec<f32> = sources.iter().map(|&source| row[source]).collect();
                row.copy_from_slice(&moved);
            }
            return Var { order, ..var };
        }
        let (slot, sources) = (var.slot, indices(sources));
        self.affine(Var { order, ..var }, Box::new(move |slots| slots[slot].clone().select(1, sources.clone())))
    }

    /// The function from the latents to `output`.
    pub fn finish(mut self, output: Var) -> impl Fn(Matrix) -> Matrix + Sync {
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
