//! One variable of a table: its scale, and the bins that its values fall in.

use serde::{Deserialize, Serialize};

use super::Column;
use crate::forest::MIN_LEAF;
use crate::{MAX_Z_SCORE, Scaler, roundest, value_counts};

/// The most indicators that a category has. Further levels share them.
const MAX_INDICATORS: usize = 32;
const MAX_BINS: usize = 256;

/// The number of indicators that stand for a category with this many `levels`.
pub(super) fn indicators(levels: usize) -> usize {
    if levels <= 2 { 1 } else { levels.min(MAX_INDICATORS) }
}

/// What is known of a variable before its values are seen.
#[derive(Clone, Debug)]
pub enum Support {
    /// A category with this many levels. A value is the index of one.
    Levels(usize),
    /// Only these numbers, in ascending order.
    Steps(Vec<f64>),
    /// Any number from the first to the second.
    Between([f64; 2]),
}

/// A variable's scale and bins.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Variable {
    /// The fraction of the rows in each bin. Each level of a category is a bin.
    pub(super) fractions: Vec<f32>,
    /// None for a category.
    pub(super) axis: Option<Axis>,
}

/// The bins of a number.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Axis {
    scaler: Scaler,
    /// The edges of the bins, on the standard scale. The first and the last bound the variable.
    pub edges: Vec<f32>,
    /// For a bin that holds one value which many rows share, that value. NaN for any other.
    pub atoms: Vec<f64>,
    /// A shared value far from all others, such as 999 for "never", with its place on the standard scale.
    pub codes: Vec<(f64, f32)>,
}

impl Axis {
    /// The bins for the distinct values of a number, with their counts.
    fn new(tally: &[(f64, usize)], scaler: Scaler, codes: &[f64], bounds: [f64; 2], are_all_atoms: bool) -> Self {
        let (measured, coded): (Vec<(f64, usize)>, Vec<_>) = tally.iter().partition(|it| !codes.contains(&it.0));
        let [low, high] = [measured[0].0, measured[measured.len() - 1].0];
        let place = |value: f64| scaler.standardise(value).clamp(-1e4, 1e4) as f32;
        // A code sits just beyond the measurements, where it cannot bend their relations with other variables.
        let code_place = |code: f64| {
            let nearer =
                coded.iter().filter(|it| (it.0 > high) == (code > high) && (it.0 - low).abs() < (code - low).abs());
            let offset = 1.0 + 0.5 * nearer.count() as f32;
            if code > high { place(high).ceil() + offset } else { place(low).floor() - offset }
        };
        let codes = coded.iter().map(|&(code, _)| (code, code_place(code)));
        let mut axis = Self { scaler, edges: Vec::new(), atoms: Vec::new(), codes: codes.collect() };

        let known: usize = tally.iter().map(|(_, count)| count).sum();
        let per_bin = (known as f32 / (known as f32).sqrt().clamp(1.0, 60.0)) as usize;
        let is_atom = |&(value, count): &(f64, usize)| {
            are_all_atoms || count >= (per_bin / 2).max(MIN_LEAF) || coded.contains(&(value, count))
        };
        let mut bins: Vec<&[(f64, usize)]> = Vec::new();
        for stretch in tally.chunk_by(|a, b| !is_atom(a) && !is_atom(b)) {
            let total: usize = stretch.iter().map(|(_, count)| count).sum();
            let (parts, mut sum, mut first) = ((total / per_bin.max(MIN_LEAF)).max(1), 0, 0);
            for (at, (_, count)) in stretch.iter().enumerate() {
                if (sum + count) * parts / total > sum * parts / total {
                    bins.push(&stretch[std::mem::replace(&mut first, at + 1)..=at]);
                }
                sum += count;
            }
        }
        axis.atoms = bins.iter().map(|bin| if is_atom(&bin[0]) { bin[0].0 } else { f64::NAN }).collect();
        let inner = bins.windows(2).map(|pair| {
            let [below, above] = [pair[0][pair[0].len() - 1].0, pair[1][0].0].map(|it| f64::from(axis.place(it)));
            // The midpoint would give away a row's value beside an atom.
            roundest(0.55 * below + 0.45 * above, 0.45 * below + 0.55 * above) as f32
        });
        // A pile-up at an end takes all that lies beyond it.
        let end = |atom: f64, bound: f64, sign: f32| if atom.is_nan() { place(bound) } else { sign * 1e5 };
        let (first, last) = (end(axis.atoms[0], bounds[0], -1.0), end(axis.atoms[bins.len() - 1], bounds[1], 1.0));
        let mut edges = Vec::from_iter(std::iter::once(first).chain(inner).chain([last]));
        edges.sort_by(f32::total_cmp);
        axis.edges = edges;
        axis
    }

    /// A value on the standard scale.
    pub fn place(&self, value: f64) -> f32 {
        let code = self.codes.iter().find(|(code, _)| *code == value);
        code.map_or_else(|| self.scaler.standardise(value).clamp(-1e4, 1e4) as f32, |&(_, place)| place)
    }

    /// The value at a place on the standard scale.
    pub fn value(&self, place: f32) -> f64 {
        self.scaler.expect(place, 0.0)
    }

    /// The log of the derivative of [`Self::place`], where it gives this `place`.
    pub fn log_jacobian(&self, place: f32) -> f64 {
        self.scaler.log_jacobian(place.into())
    }

    /// A typical place in each bin.
    pub fn centres(&self) -> Vec<f32> {
        let centre = |(ends, &atom): (&[f32], &f64)| {
            // The rows of a wide outer bin crowd at its inner edge.
            let inset = (0.5 * (ends[1] - ends[0])).min(0.4);
            if atom.is_nan() { 0f32.max(ends[0] + inset).min(ends[1] - inset) } else { self.place(atom) }
        };
        self.edges.windows(2).zip(&self.atoms).map(centre).map(|it| it.clamp(-4.0, 4.0)).collect()
    }

    pub fn bin_at(&self, place: f32) -> usize {
        self.edges[1..self.atoms.len()].partition_point(|&edge| edge < place)
    }
}

impl Variable {
    /// The variable that suits a column's values.
    pub(super) fn fit(Column { support, codes, values, scaler, .. }: &Column) -> Self {
        let measured = || values.iter().copied().filter(|value| !value.is_nan() && !codes.contains(value));
        let axis = match support {
            Support::Levels(_) => None,
            Support::Steps(steps) => {
                let tally = value_counts(steps.iter().chain(codes).copied());
                let inside = measured().filter(|value| (steps[0]..=steps[steps.len() - 1]).contains(value));
                Some(Axis::new(&tally, Scaler::linear(inside.chain(steps.clone())), codes, [0.0; 2], true))
            }
            Support::Between(bounds) => {
                let mut known = Vec::from_iter(measured().filter(|value| (bounds[0]..=bounds[1]).contains(value)));
                // So few values would show in the model.
                if known.len() < MIN_LEAF {
                    known = bounds.to_vec();
                }
                let coded = values.iter().copied().filter(|value| codes.contains(value));
                let tally = value_counts(known.iter().copied().chain(coded));
                Some(Axis::new(&tally, scaler.unwrap_or_else(|| Scaler::fit(known)), codes, *bounds, false))
            }
        };
        let bins =
            if let Support::Levels(levels) = support { *levels } else { axis.as_ref().map_or(0, |it| it.atoms.len()) };
        let (mut variable, mut counts) = (Self { fractions: vec![0.0; bins], axis }, vec![0.5; bins]);
        values.iter().filter(|value| !value.is_nan()).for_each(|&value| counts[variable.bin(value)] += 1.0);
        let total: f32 = counts.iter().sum();
        variable.fractions = counts.into_iter().map(|count| count / total).collect();
        variable
    }

    pub(super) fn bins(&self) -> usize {
        self.fractions.len()
    }

    pub(super) fn bin(&self, value: f64) -> usize {
        self.axis.as_ref().map_or((value as usize).min(self.bins() - 1), |axis| axis.bin_at(axis.place(value)))
    }

    /// The number of the Gaussians' variables that stand for this one.
    pub(super) fn width(&self) -> usize {
        if self.axis.is_some() { 1 } else { indicators(self.bins()) }
    }

    /// A value in the Gaussians' variables.
    pub(super) fn encoded(&self, value: f64) -> Vec<f32> {
        let mut out = vec![0.0; self.width()];
        self.encode(value, &mut out);
        out
    }

    /// Writes a known value in the Gaussians' variables: a number on the standard scale, or a level's indicators.
    pub(super) fn encode(&self, value: f64, out: &mut [f32]) {
        match (&self.axis, out) {
            (Some(axis), out) => out[0] = axis.place(value).clamp(-MAX_Z_SCORE, MAX_Z_SCORE),
            (None, [only]) => *only = value as f32,
            (None, out) => {
                out.fill(0.0);
                out[value as usize % MAX_INDICATORS] = 1.0;
            }
        }
    }

    /// Each level's probability, given the expected values of its `indicators`. It may lie outside 0 to 1.
    pub(super) fn level_probabilities(&self, indicators: &[f32]) -> impl Iterator<Item = f32> {
        (0..self.bins()).map(move |level| match indicators {
            [second] if level == 0 => 1.0 - second,
            [second] => *second,
            _ => {
                let sharers = self.fractions[level % MAX_INDICATORS..].iter().step_by(MAX_INDICATORS);
                indicators[level % MAX_INDICATORS] * self.fractions[level] / sharers.sum::<f32>()
            }
        })
    }

    /// The least variance of a Gaussian in this variable. Without it a component would collapse onto a repeated value.
    pub(super) fn variance_floor(&self) -> f32 {
        let Some(axis) = &self.axis else { return 0.08 };
        let places = Vec::from_iter(axis.atoms.iter().map(|&atom| axis.place(atom)));
        let spacing = |bin: usize| {
            let inner = &axis.edges[1..self.bins()];
            let nearest = inner.iter().map(|edge| 2.0 * (edge - places[bin]).abs()).fold(1.0, f32::min);
            self.fractions[bin] * nearest * nearest
        };
        let shared = (0..self.bins()).filter(|&bin| !axis.atoms[bin].is_nan());
        let peak: f32 = shared.clone().map(|bin| self.fractions[bin].powi(2)).sum();
        1e-4 + 0.01 * shared.map(spacing).sum::<f32>() + 0.003 * peak
    }

    /// Whether the parts fit one another, as those of a damaged file may not.
    pub(super) fn is_valid(&self) -> bool {
        let is_valid = |axis: &Axis| {
            axis.atoms.len() == self.bins() && axis.edges.len() == self.bins() + 1 && axis.edges.is_sorted()
        };
        (1..=MAX_BINS).contains(&self.bins()) && self.axis.as_ref().is_none_or(is_valid)
    }
}
