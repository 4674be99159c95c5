//! The steps that compute a network's output, with runs of layers joined for the fused kernels.

use std::rc::Rc;

use super::constant::Constant;
use super::element::Element;
use super::layout::Selection;
use super::steps::{Compute, Step, Steps};
use super::{Problem, Value, count, ensure};
use crate::net::{Activation, Engine, Layer, activate};
use crate::{Matrix, Network, indices, len_of, matrix};

pub const MIXES_EXAMPLES: &str = "it does not treat the examples of a batch apart and alike. Export a batch of one";

/// A variable: a value that depends on the latents. It has a row for each particle, which holds one whole example.
#[derive(Clone)]
pub struct Var {
    /// 0 for the latents, and i + 1 for the result of step i.
    pub slot: usize,
    /// Its shape in the graph. The values of the batch's examples follow one another in it.
    pub shape: Vec<usize>,
    pub element: Element,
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

    /// For each place in the example, its column.
    fn columns(&self) -> Vec<usize> {
        let mut columns = vec![0; self.order.len()];
        self.order.iter().enumerate().for_each(|(column, &place)| columns[place] = column);
        columns
    }
}

/// A step, or a run of layers that may still grow.
enum Draft {
    Layers { input: usize, layers: Vec<Layer>, weights: Vec<f32> },
    Other(Step),
}

pub struct Program {
    steps: Vec<Draft>,
    /// The number of examples in the graph's values. It is 1 unless the export fixed a larger batch.
    pub batch: usize,
    /// Whether any step is not an affine map.
    pub is_nonlinear: bool,
    /// The weights and the values for one example, so far.
    pub size: usize,
}

impl Program {
    pub fn new(batch: usize) -> Self {
        Self { steps: Vec::new(), batch, is_nonlinear: false, size: 0 }
    }

    /// The run of layers that ends in `var`, if nothing else needs that value.
    fn open_run(&mut self, var: &Var) -> Option<(&mut Vec<Layer>, &mut Vec<f32>)> {
        match self.steps.get_mut(var.slot.checked_sub(1).filter(|_| !var.is_shared)?)? {
            Draft::Layers { layers, weights, .. } => Some((layers, weights)),
            Draft::Other(_) => None,
        }
    }

    fn push(&mut self, like: Var, step: Draft) -> Var {
        self.steps.push(step);
        self.size += like.order.len();
        Var { slot: self.steps.len(), is_shared: false, ..like }
    }

    /// Adds a function of these `slots`, whose result has the shape and order of `like`.
    pub fn step(&mut self, like: Var, slots: Vec<usize>, compute: Compute) -> Var {
        self.push(like, Draft::Other(Step::Map(slots, compute)))
    }

    /// Applies a nonlinear function to each value.
    pub fn map(&mut self, var: Var, function: impl Fn(Matrix) -> Matrix + Send + Sync + 'static) -> Var {
        self.is_nonlinear = true;
        let slots = vec![var.slot];
        self.step(var, slots, Box::new(move |x| function(x[0].clone())))
    }

    /// The first example's part of some values for the whole batch, which must be alike for all the others.
    fn shared<T: Copy>(&self, mut all: Vec<T>, is_alike: impl Fn(T, T) -> bool) -> Problem<Vec<T>> {
        ensure(!all.is_empty(), "it leaves no values")?;
        ensure(all.len().is_multiple_of(self.batch), MIXES_EXAMPLES)?;
        let len = all.len() / self.batch;
        ensure(all.iter().zip(&all[len..]).all(|(&one, &next)| is_alike(one, next)), MIXES_EXAMPLES)?;
        all.truncate(len);
        Ok(all)
    }

    /// One example's values of a constant that is broadcast to `shape`.
    pub fn per_example(&self, constant: &Constant, shape: &[usize]) -> Problem<Vec<f64>> {
        match shape {
            // Most constants have no axis for the batch, and need not be spread over it.
            [first, rest @ ..] if *first == self.batch && constant.shape.iter().rev().nth(rest.len()) <= Some(&1) => {
                constant.broadcast(&[&[1], rest].concat())
            }
            _ => self.shared(constant.broadcast(shape)?, |a, b| a.to_bits() == b.to_bits()),
        }
    }

    /// A constant as a step, with the shape and order of `like`.
    pub fn constant(&mut self, constant: &Constant, like: &Var) -> Problem<Var> {
        let row = matrix(like.arrange(&self.per_example(constant, &like.shape)?), like.order.len());
        Ok(self.push(like.clone(), Draft::Other(Step::Row(row.into()))))
    }

    /// Any value as a variable of its own shape.
    pub fn variable(&mut self, value: &Value) -> Problem<Var> {
        match value {
            Value::Var(var) => Ok(var.clone()),
            Value::Constant(it) => {
                let order = (0..it.values.len() / self.batch).collect();
                self.constant(
                    it,
                    &Var { slot: 0, shape: it.shape.clone(), element: it.element, order, is_shared: true },
                )
            }
        }
    }

    /// Takes a `selection` from the values of some variables.
    pub fn select(&mut self, vars: &[Var], selection: Selection) -> Problem<Var> {
        count(&[selection.sources.len().max(vars.iter().map(|it| len_of(&it.shape)).sum())])?;
        // For each value of the inputs: its example, and its column when the variables stand side by side.
        let (mut places, mut width) = (Vec::new(), 0);
        for columns in vars.iter().map(Var::columns) {
            places.extend((0..self.batch).flat_map(|example| columns.iter().map(move |it| (example, width + it))));
            width += columns.len();
        }
        let follows = |one: usize, next: usize| places[next] == (places[one].0 + 1, places[one].1);
        let sources = self.shared(selection.sources, follows)?;
        let like = Var { shape: selection.shape, order: (0..sources.len()).collect(), ..vars[0].clone() };
        let columns = indices(sources.into_iter().map(|source| places[source].1));
        let slots = vars.iter().map(|it| it.slot).collect();
        Ok(self.step(like, slots, Box::new(move |x| Matrix::cat(x.to_vec(), 1).select(1, columns.clone()))))
    }

    /// A variable in a `shape` to which it can be broadcast.
    pub fn broadcast(&mut self, var: Var, shape: &[usize]) -> Problem<Var> {
        if len_of(shape) == len_of(&var.shape) {
            return Ok(Var { shape: shape.to_vec(), ..var });
        }
        let selection = Selection::broadcast(&var.shape, shape)?;
        self.select(&[var], selection)
    }

    /// Applies a layer. `output` gives the result's shape and order.
    pub fn layer(&mut self, var: &Var, layer: Layer, mut own: Vec<f32>, output: Var) -> Var {
        self.size += own.len() + output.order.len();
        let Some((layers, weights)) = self.open_run(var) else {
            return self.push(output, Draft::Layers { input: var.slot, layers: vec![layer], weights: own });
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
        self.map(var, move |x| activate(activation, x))
    }

    /// `var * scale + shift`, with constants in the example's order.
    pub fn rescale(&mut self, var: Var, scale: &[f64], shift: &[f64]) -> Var {
        let [scale, shift] = [scale, shift].map(|it| var.arrange(it));
        if let Some((layers, weights)) = self.open_run(&var) {
            let last = layers[layers.len() - 1];
            let is_by_channel = |all: &[f32]| all.chunks(last.outputs).all(|pixel| all.starts_with(pixel));
            // One infinite weight would spoil the gradients of the other outputs too.
            let fits = is_by_channel(&scale) && is_by_channel(&shift) && scale.iter().all(|it| it.is_finite());
            if last.activation == Activation::Identity && fits {
                let own = weights.iter_mut().rev().take(last.weight_count());
                own.zip(scale.iter().rev().cycle()).for_each(|(weight, scale)| *weight *= scale);
                let biases = weights.iter_mut().rev();
                biases.zip(shift[..last.outputs].iter().rev()).for_each(|(bias, shift)| *bias += shift);
                return var;
            }
        }
        let (slots, [scale, shift]) = (vec![var.slot], [scale, shift].map(|it| matrix(it, var.order.len())));
        self.step(var, slots, Box::new(move |x| x[0].clone() * scale.clone() + shift.clone()))
    }

    /// Permutes a variable's columns into another order.
    pub fn reorder(&mut self, var: Var, order: Rc<[usize]>) -> Var {
        if var.order == order {
            return var;
        }
        let columns = var.columns();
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
        let (slots, sources) = (vec![var.slot], indices(sources));
        self.step(Var { order, ..var }, slots, Box::new(move |x| x[0].clone().select(1, sources.clone())))
    }

    /// The steps from this many `latents` to `output`.
    pub fn finish(mut self, latents: usize, output: Var) -> Steps {
        let cells = output.order.len();
        let last = self.reorder(output, (0..cells).collect()).slot;
        let build = |draft| match draft {
            Draft::Other(step) => step,
            Draft::Layers { input, layers, weights } => {
                let network = Network::new(layers, weights, Engine::Fused);
                Step::Map(vec![input], Box::new(move |x| network.forward(x[0].clone())))
            }
        };
        Steps { shape: [cells, latents], steps: self.steps.into_iter().take(last).map(build).collect() }
    }
}
