//! A traced network, ready to run on any number of particles.

use crate::Matrix;
use crate::inverse::Operator;

/// Computes a step's result from its inputs.
pub type Compute = Box<dyn Fn(&[Matrix]) -> Matrix + Send + Sync>;

pub enum Step {
    /// The same row for each particle.
    Row(Box<Matrix>),
    /// A function of these slots. Slot 0 holds the latents, and slot i + 1 the result of step i.
    Map(Vec<usize>, Compute),
}

/// An operator whose output is the result of its last step.
pub struct Steps {
    pub shape: [usize; 2],
    pub steps: Vec<Step>,
}

impl Steps {
    /// Runs the steps, with `run` to call each function on its inputs.
    fn forward(&self, z: Matrix, mut run: impl FnMut(&Compute, Vec<Matrix>) -> Matrix) -> Matrix {
        let (rows, mut slots) = (z.dims()[0], vec![z]);
        for step in &self.steps {
            slots.push(match step {
                Step::Row(row) => Matrix::clone(row).expand([rows, row.dims()[1]]),
                Step::Map(inputs, compute) => run(compute, inputs.iter().map(|&it| slots[it].clone()).collect()),
            });
        }
        slots.pop().expect("the latents")
    }
}

impl Operator for Steps {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn apply(&self, z: Matrix) -> Matrix {
        self.forward(z, |compute, inputs| compute(&inputs))
    }

    /// Backpropagates one step at a time, so that a value which the output ignores adds nothing to the gradient.
    ///
    /// The branch that a `Where` does not take has a gradient of 0, but may have no finite derivative. In a single
    /// backward pass their product, NaN, would be added to the gradient of the branch that is taken.
    fn pull_back(&self, z: Matrix, seed: &mut dyn FnMut(Matrix) -> Matrix) -> Matrix {
        let (zeros, mut tape) = (z.zeros_like(), Vec::new());
        let output = self.forward(z, |compute, inputs| {
            let leaves = Vec::from_iter(inputs.into_iter().map(|it| it.autodiff().require_grad()));
            let output = compute(&leaves);
            tape.push((leaves, output.clone()));
            output.inner()
        });
        let mut gradients = vec![None; self.steps.len()];
        gradients.push(Some(seed(output)));
        for step in self.steps.iter().rev() {
            let own: Option<Matrix> = gradients.pop().flatten();
            let Step::Map(inputs, _) = step else { continue };
            let (Some((leaves, output)), Some(own)) = (tape.pop(), own) else { continue };
            let mut found = (output * own).sum().backward();
            for (&slot, leaf) in inputs.iter().zip(leaves) {
                let Some(part) = leaf.grad_remove(&mut found) else { continue };
                let part = part.clone().mask_fill(part.is_nan(), 0.0);
                gradients[slot] = Some(gradients[slot].take().into_iter().fold(part, Matrix::add));
            }
        }
        gradients.pop().flatten().unwrap_or(zeros)
    }
}
