//! How far a column's imputed values may go.

use evia_stats::{roundest, value_counts};

use super::field::round;
use super::{Column, Domain, Field, Kind};

impl Field {
    /// Widens the bounds for values that are only known to lie in an `interval`, which is open at one end.
    pub(super) fn make_room(&mut self, column: &Column, [low, high]: [f64; 2]) {
        if !self.kind.is_quantity() || self.kind == Kind::Angle {
            return;
        }
        if self.levels().is_some() {
            let (bounds, limits) = bounds(&value_counts(column.values.iter().copied()), self.kind, self.decimals);
            (self.domain, self.bounds, self.limits) = (Domain::Scaled(Vec::new()), bounds, limits);
        }
        let (reach, [least, most]) = (1.5 * self.span(), self.bounds);
        if low == f64::MIN && high < f64::MAX {
            self.limits[0] = (least >= 0.0 && high > 0.0).then_some(0.0);
            self.bounds[0] = roundest(least.min(high) - reach, least.min(high) - 1.1 * reach)
                .max(self.limits[0].unwrap_or(f64::MIN));
        } else if high == f64::MAX {
            self.limits[1] = self.limits[1].filter(|&limit| limit > low && self.has_natural_limits());
            self.bounds[1] =
                roundest(most.max(low) + reach, most.max(low) + 1.1 * reach).min(self.limits[1].unwrap_or(f64::MAX));
        }
    }

    /// Sets the lower (0) or the upper (1) limit.
    pub(super) fn limit(&mut self, end: usize, limit: f64) {
        self.limits[end] = Some(limit);
        self.bounds = self.bounds.map(|bound| if end == 0 { bound.max(limit) } else { bound.min(limit) });
    }

    /// Whether its limits are those of a proportion, a percentage or a correlation.
    pub(super) fn has_natural_limits(&self) -> bool {
        matches!(self.limits, [Some(0.0), Some(1.0 | 100.0)] | [Some(-1.0), Some(1.0)])
    }

    /// The ends of the values that a row may plausibly have. One beyond them is taken for an error.
    pub fn reach(&self) -> [f64; 2] {
        let [low, high] = self.bounds;
        [(low - 3.0 * self.span()).max(f64::MIN), (high + 3.0 * self.span()).min(f64::MAX)]
    }

    /// The ends of the values that a rule or an extrapolation may give.
    pub fn range(&self) -> [f64; 2] {
        [0, 1].map(|end| self.limits[end].unwrap_or(self.reach()[end]))
    }

    /// The number of digits before the decimal mark in its largest values.
    pub(super) fn magnitude(&self) -> i32 {
        self.bounds[0].abs().max(self.bounds[1].abs()).log10().ceil().max(-300.0) as i32
    }
}

/// The bounds and the limits. The bounds are the range seen, widened by up to half. An end that many cells share is a
/// limit, and so are -1, 0, 1 and 100 for values that stay within them.
pub(super) fn bounds(tally: &[(f64, usize)], kind: Kind, decimals: i32) -> ([f64; 2], [Option<f64>; 2]) {
    let ((low, lows), (high, highs)) = (tally[0], tally[tally.len() - 1]);
    let known: usize = tally.iter().map(|(_, count)| count).sum();
    let is_pile = |count: usize| count >= 5 && count * tally.len() > known;
    let reach = |count: usize| if is_pile(count) { 0.0 } else { high / 2.0 - low / 2.0 };
    let (mut min, mut max) = ((low - reach(lows)).max(f64::MIN), (high + reach(highs)).min(f64::MAX));
    let mut natural = [None; 2];
    if kind != Kind::Real && low >= 0.0 {
        min = min.max(low / 2.0);
        natural = [Some(0.0), [1.0, 100.0].into_iter().find(|&limit| high <= limit)];
    } else if high <= 0.0 {
        (max, natural[1]) = (max.min(high / 2.0), Some(0.0));
    } else if low >= -1.0 && high <= 1.0 && known >= 10 {
        natural = [Some(-1.0), Some(1.0)];
    }
    // Values that come nowhere near an upper limit say nothing of whether there is one.
    natural[1] = natural[1].filter(|&limit| limit <= max.max(0.0));
    (min, max) = (min.max(natural[0].unwrap_or(min)), max.min(natural[1].unwrap_or(max)));
    let limits = [is_pile(lows).then_some(low).or(natural[0]), is_pile(highs).then_some(high).or(natural[1])];
    let min = round(min, decimals);
    let ends = [if low > 0.0 && min == 0.0 { low } else { min.min(low) }, round(max, decimals).max(high)];
    // The exact ends would give away the extreme values.
    let blurred = |end: f64, seen: f64| round(roundest(end, 0.75 * end + 0.25 * seen), decimals);
    ([blurred(ends[0], low).clamp(ends[0], low), blurred(ends[1], high).clamp(high, ends[1])], limits)
}
