//! Arithmetic on a row's cells.

use serde::{Deserialize, Serialize};

/// One step of a [`Formula`].
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    Number(f64),
    /// The modelled cell with this index.
    Cell(usize),
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Negate,
    Sqrt,
    Log,
    Exp,
    Abs,
}

/// An expression in postfix order. Unlike a tree, it has no depth that a file's reader would have to limit.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Formula(pub Vec<Term>);

impl Formula {
    /// The value in a row. It is NaN if a cell that it needs is.
    pub fn evaluate(&self, row: &[f64]) -> f64 {
        let mut stack = Vec::with_capacity(8);
        for term in &self.0 {
            let mut pop = || stack.pop().unwrap_or(f64::NAN);
            let value = match *term {
                Term::Number(number) => number,
                Term::Cell(cell) => row[cell],
                Term::Negate => -pop(),
                Term::Sqrt => pop().sqrt(),
                Term::Log => pop().ln(),
                Term::Exp => pop().exp(),
                Term::Abs => pop().abs(),
                binary => match (pop(), pop(), binary) {
                    (right, left, Term::Add) => left + right,
                    (right, left, Term::Subtract) => left - right,
                    (right, left, Term::Multiply) => left * right,
                    (right, left, Term::Divide) => left / right,
                    (right, left, _) => left.powf(right),
                },
            };
            stack.push(value);
        }
        stack.pop().unwrap_or(f64::NAN)
    }

    /// The cells that it reads, in ascending order.
    pub fn cells(&self) -> Vec<usize> {
        let mut cells = Vec::from_iter(
            self.0.iter().filter_map(|term| if let Term::Cell(cell) = term { Some(*cell) } else { None }),
        );
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    /// This formula less an `other`.
    pub fn minus(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0, &[Term::Subtract]].concat())
    }

    /// The derivative by one cell, whose values vary on this `scale`. The row is left as it was.
    pub fn slope(&self, row: &mut [f64], cell: usize, scale: f64) -> f64 {
        let value = row[cell];
        let step = 1e-6 * value.abs().max(scale);
        let [below, above] = [value - step, value + step].map(|moved| {
            row[cell] = moved;
            self.evaluate(row)
        });
        row[cell] = value;
        (above - below) / (2.0 * step)
    }

    /// The value of a cell that makes this zero, by a damped Newton's method from `start` that stays above a `floor`.
    ///
    /// The row is left as it was.
    pub fn root(&self, row: &mut [f64], cell: usize, start: f64, floor: f64, scale: f64) -> Option<f64> {
        let (before, mut value, mut found) = (row[cell], start, None);
        for _ in 0..60 {
            row[cell] = value;
            let residual = self.evaluate(row);
            let step = residual / self.slope(row, cell, 1e-3 * scale);
            if !step.is_finite() || step.abs() <= 1e-10 * value.abs().max(scale) {
                found = step.is_finite().then_some(value - step);
                break;
            }
            let is_better = |trial: &f64| {
                row[cell] = *trial;
                *trial > floor && self.evaluate(row).abs() < residual.abs()
            };
            // Nothing is better once the residual is down to the rounding of the other terms.
            let Some(next) = (0..30).map(|halvings| value - step / f64::from(1 << halvings)).find(is_better) else {
                found = (step.abs() <= 1e-5 * scale).then_some(value);
                break;
            };
            value = next;
        }
        row[cell] = before;
        found
    }
}
