//! Finds a beacon from its noisy distances to two receivers, with an operator that works out its own gradient.
//!
//! Two circles cross twice, so the posterior has two modes, and a point estimate would miss one.

use evia::config::Overrides;
use evia::inverse::{LatentPrior, Operator};
use evia::task::Problem;
use evia::tensor::{Matrix, matrix};

/// From a position to its distance from each receiver.
struct Ranges {
    receivers: Vec<[f32; 2]>,
}

impl Ranges {
    fn offsets(&self, z: Matrix) -> impl Iterator<Item = Matrix> {
        self.receivers.iter().map(move |receiver| z.clone() - matrix(receiver.to_vec(), 2))
    }
}

impl Operator for Ranges {
    fn shape(&self) -> [usize; 2] {
        [self.receivers.len(), 2]
    }

    fn apply(&self, z: Matrix) -> Matrix {
        Matrix::cat(self.offsets(z).map(|offset| offset.square().sum_dim(1).sqrt()).collect(), 1)
    }

    // Without this, Burn would differentiate `apply`.
    fn pull_back(&self, z: Matrix, seed: &mut dyn FnMut(Matrix) -> Matrix) -> Matrix {
        let ranges = self.apply(z.clone());
        let pulls = seed(ranges.clone()) / ranges.clamp_min(1e-9);
        let each = self.offsets(z.clone()).enumerate().map(|(at, offset)| offset * pulls.clone().narrow(1, at, 1));
        each.fold(z.zeros_like(), |sum, own| sum + own)
    }
}

fn main() -> evia::Result<()> {
    let operator = &Ranges { receivers: vec![[-1.0, 0.0], [1.0, 0.0]] };
    let problem = Problem { operator, noise: &[0.02], prior: &LatentPrior::Normal };
    // The beacon is at (0.5, 1).
    let draws = problem.solve(&[1.803, 1.118], 2000, &Overrides::default(), None, &mut ())?.draws;

    let points: Vec<[f64; 2]> = (0..2000).map(|draw| [0, 1].map(|axis| draws.values.get(2 * draw + axis))).collect();
    for side in [1.0, -1.0] {
        let mode: Vec<_> = points.iter().filter(|[_, y]| y * side > 0.0).collect();
        let [x, y] = [0, 1].map(|axis| mode.iter().map(|point| point[axis]).sum::<f64>() / mode.len() as f64);
        println!("{}% of the draws lie around ({x:.2}, {y:.2})", mode.len() / 20);
        assert!((x - 0.5).hypot(y - side) < 0.02 && mode.len().abs_diff(1000) < 100);
    }
    Ok(())
}
