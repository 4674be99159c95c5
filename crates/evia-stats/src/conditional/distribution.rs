//! The distribution of one cell, given the known cells of its row.

use super::Variable;
use super::kernel::{Kernel, Shape};
use super::variable::Axis;

/// A cell's distribution: a probability for each level, shared value or stretch of values, and a density within each
/// stretch. A value is a number in the column's units, or the index of a level.
#[derive(Clone, Debug)]
pub struct CellDistribution<'a> {
    probabilities: Vec<f32>,
    number: Option<(&'a Axis, Kernel)>,
    /// The least and the greatest value, on the standard scale.
    ends: [f32; 2],
}

impl<'a> CellDistribution<'a> {
    pub(super) fn new(variable: &'a Variable, probabilities: Vec<f32>, kernel: Option<Kernel>) -> Self {
        let ends = variable.axis.as_ref().map_or([0.0; 2], |axis| [axis.edges[0], axis.edges[variable.bins()]]);
        Self { probabilities, number: variable.axis.as_ref().zip(kernel), ends }
    }

    /// The distribution of a variable in a row of which nothing is known.
    pub(super) fn marginal(variable: &'a Variable) -> Self {
        let kernel = Kernel { shape: Shape::fit(&[]), location: 0.0, scale: 1.0 };
        Self::new(variable, variable.fractions.clone(), Some(kernel))
    }

    /// The one value of a bin, or NaN for a stretch.
    fn atom(&self, bin: usize) -> f64 {
        self.number.map_or(bin as f64, |(axis, _)| axis.atoms[bin])
    }

    /// The edges of the bins, with the outer ones moved to the ends.
    fn edges(&self, axis: &Axis) -> Vec<f32> {
        let mut edges = Vec::from_iter(axis.edges.iter().map(|edge| edge.max(self.ends[0]).min(self.ends[1])));
        (edges[0], edges[axis.atoms.len()]) = self.ends.into();
        edges
    }

    /// The mean within each bin. One that is too unlikely to matter has any value within it.
    fn bin_means(&self) -> Vec<f64> {
        let mut means = Vec::from_iter((0..self.probabilities.len()).map(|bin| self.atom(bin)));
        if let Some((axis, kernel)) = self.number {
            let edges = self.edges(axis);
            let integrals = kernel.integrals_at(&edges);
            for (bin, mean) in means.iter_mut().enumerate().filter(|(_, mean)| mean.is_nan()) {
                *mean =
                    axis.value(kernel.mean_between([edges[bin], edges[bin + 1]], [integrals[bin], integrals[bin + 1]]));
            }
        }
        means
    }

    /// The expected value of a function of the cell, to the resolution of the bins.
    pub fn expect(&self, function: impl Fn(f64) -> f64) -> f64 {
        self.bin_means().into_iter().zip(&self.probabilities).map(|(value, &p)| f64::from(p) * function(value)).sum()
    }

    /// The best guess: the likeliest level of a category, or the mean of a number.
    ///
    /// A code is never averaged with measurements. It is the guess if it is likelier than all of them together.
    pub fn estimate(&self) -> f64 {
        let likeliest = |bins: &mut dyn Iterator<Item = usize>| {
            bins.max_by(|&a, &b| self.probabilities[a].total_cmp(&self.probabilities[b]))
        };
        let Some((axis, _)) = self.number else {
            return likeliest(&mut (0..self.probabilities.len())).map_or(f64::NAN, |level| level as f64);
        };
        let is_code = |bin: &usize| axis.codes.iter().any(|(code, _)| *code == axis.atoms[*bin]);
        let (mut sum, mut total) = (0.0, 0.0);
        for (bin, mean) in self.bin_means().into_iter().enumerate().filter(|(bin, _)| !is_code(bin)) {
            sum += f64::from(self.probabilities[bin]) * mean;
            total += f64::from(self.probabilities[bin]);
        }
        let code = likeliest(&mut (0..axis.atoms.len()).filter(is_code));
        code.filter(|&bin| f64::from(self.probabilities[bin]) > total).map_or(sum / total, |bin| axis.atoms[bin])
    }

    /// The standard deviation, roughly: that between the bins, with the width of a narrow kernel added.
    pub fn spread(&self) -> f64 {
        let mean = self.expect(|value| value);
        let within = self.number.map_or(0.0, |(axis, kernel)| {
            let step = kernel.scale.min(0.05);
            axis.value(kernel.location + step) - axis.value(kernel.location)
        });
        let size = mean.abs().max(within).max(f64::MIN_POSITIVE);
        (size * self.expect(|value| ((value - mean) / size).powi(2)).sqrt()).hypot(within)
    }

    /// The quantile at a `level` from 0 to 1. At a uniform random level, that is a draw.
    pub fn quantile(&self, level: f64) -> f64 {
        let (mut left, mut bin) = (level as f32, 0);
        for (next, &probability) in self.probabilities.iter().enumerate().filter(|(_, it)| **it > 0.0) {
            bin = next;
            left -= probability;
            if left < 0.0 {
                break;
            }
        }
        match self.number.filter(|_| self.atom(bin).is_nan()) {
            Some((axis, kernel)) => {
                let (edges, level) = (self.edges(axis), (1.0 + left / self.probabilities[bin]).clamp(0.0, 1.0));
                axis.value(kernel.quantile_between([edges[bin], edges[bin + 1]], level))
            }
            None => self.atom(bin),
        }
    }

    /// The log probability of a level or a shared value, or else the log density in the column's units.
    pub fn log_density(&self, value: f64) -> f64 {
        let Some((axis, kernel)) = self.number else {
            return self.probabilities.get(value as usize).map_or(0.0, |&it| f64::from(it)).ln();
        };
        let (place, edges) = (axis.place(value), self.edges(axis));
        let bin = axis.bin_at(place);
        let within = match axis.atoms[bin] {
            atom if atom == value => 0.0,
            atom if !atom.is_nan() || place < self.ends[0] || place > self.ends[1] => f64::NEG_INFINITY,
            _ => {
                let mass = kernel.integrals(edges[bin]).mass_to(kernel.integrals(edges[bin + 1]));
                f64::from(kernel.density(place) / mass).ln() + axis.log_jacobian(place)
            }
        };
        f64::from(self.probabilities[bin]).ln() + within
    }

    /// The probability of each level of a category, or of each bin of a number.
    pub fn probabilities(&self) -> &[f32] {
        &self.probabilities
    }

    /// Multiplies the probability of each level or shared value by its `likelihood`. Other values have that of NaN.
    ///
    /// Nothing changes if that would leave no probability.
    pub fn reweigh(&mut self, mut likelihood: impl FnMut(f64) -> f64) {
        let weights = (0..self.probabilities.len()).map(|bin| likelihood(self.atom(bin)) as f32).collect();
        self.scale_by(weights);
    }

    fn scale_by(&mut self, mut weights: Vec<f32>) -> bool {
        weights.iter_mut().zip(&self.probabilities).for_each(|(weight, probability)| *weight *= probability);
        let total: f32 = weights.iter().sum();
        if total > 0.0 {
            self.probabilities = weights.into_iter().map(|weight| weight / total).collect();
        }
        total > 0.0
    }

    /// Conditions a number on lying from `low` to `high`. Nothing changes if it cannot.
    pub fn truncate(&mut self, [low, high]: [f64; 2]) {
        let Some((axis, kernel)) = self.number else { return };
        let (whole, before) = (kernel.integrals_at(&self.edges(axis)), self.ends);
        self.ends = [before[0].max(axis.place(low)), before[1].min(axis.place(high))];
        let edges = self.edges(axis);
        let part = kernel.integrals_at(&edges);
        let kept = |(bin, atom): (usize, &f64)| match atom.is_nan() {
            true if edges[bin] < edges[bin + 1] => {
                part[bin].mass_to(part[bin + 1]) / whole[bin].mass_to(whole[bin + 1])
            }
            _ => f32::from((low..=high).contains(atom)),
        };
        if self.ends[0] > self.ends[1] || !self.scale_by(axis.atoms.iter().enumerate().map(kept).collect()) {
            self.ends = before;
        }
    }

    /// Lets the outer bins reach as far as the kernel does, for a row that lies beyond those of training.
    pub(super) fn extend(&mut self) {
        if let Some((_, Kernel { location, scale, .. })) = self.number {
            self.ends = [self.ends[0].min(location - 4.0 * scale), self.ends[1].max(location + 4.0 * scale)];
        }
    }
}
