//! Rows of totals, found by their arithmetic, so that it does not matter what they are called.
//!
//! A row of data can equal a sum by chance. So each match gets a rough probability of that, and rows count as totals
//! only if all their matches together would be a great coincidence.

use evia_stats::{average, moments};

use super::Table;

/// The most probable coincidence that may be a subtotal, among others that make it certain.
const CANDIDATE: f64 = 0.05;
/// The most probable coincidence that counts at the end of a table, where totals are expected, and elsewhere.
const AT_THE_END: f64 = 2e-3;
const ELSEWHERE: f64 = 1e-6;
/// The most rows under one subtotal.
const MAX_GROUP: usize = 5000;
/// The most subtotals back to which a total of totals may reach, unless it reaches back to the first row.
const MAX_NESTED: usize = 64;
const SAMPLE: usize = 1000;

/// A column of quantities.
struct Amounts<'a> {
    values: &'a [f64],
    sample: Vec<f64>,
    /// The place of the last decimal that is written.
    resolution: f64,
}

/// What some rows of one column add up to.
#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    known: usize,
    nonzero: usize,
    gaps: usize,
    /// The greatest absolute value.
    largest: f64,
    last: f64,
}

impl Sum {
    fn of(value: f64) -> Self {
        match value.is_nan() {
            true => Self { gaps: 1, ..Self::default() },
            false => Self {
                total: value,
                known: 1,
                nonzero: (value != 0.0).into(),
                gaps: 0,
                largest: value.abs(),
                last: value,
            },
        }
    }

    fn and(self, next: Self) -> Self {
        Self {
            total: self.total + next.total,
            known: self.known + next.known,
            nonzero: self.nonzero + next.nonzero,
            gaps: self.gaps + next.gaps,
            largest: self.largest.max(next.largest),
            last: if next.known > 0 { next.last } else { self.last },
        }
    }

    /// Whether `value` is larger than any term, as a total usually is. So is the next term of a series that doubles.
    fn is_exceeded_by(&self, value: f64) -> bool {
        value.abs() > self.largest && (self.known < 4 || self.last.abs() < 0.45 * value.abs())
    }
}

impl<'a> Amounts<'a> {
    fn new(values: &'a [f64]) -> Self {
        let sample = values.iter().step_by(values.len().div_ceil(SAMPLE)).copied().filter(|value| !value.is_nan());
        let sample: Vec<f64> = sample.collect();
        let fits = |&step: &f64| sample.iter().all(|value| (value / step - (value / step).round()).abs() < 1e-6);
        let resolution = (0..9).map(|decimals| 0.1f64.powi(decimals)).find(fits).unwrap_or(0.0);
        Self { values, sample, resolution }
    }

    /// If `value` is the `sum`, the probability that a row of data would come as near.
    fn chance_of_sum(&self, value: f64, sum: &Sum) -> Option<f64> {
        let (excess, exact) = (value - sum.total, (self.resolution / 2.0).max(1e-9 * value.abs()));
        // Three standard deviations of the rounding errors, if the terms were summed before they were rounded.
        let rounding = exact + 0.87 * self.resolution * (sum.known as f64).sqrt();
        // The terms may also have been summed before some were lost.
        let lost = if sum.known >= 4 * sum.gaps { sum.gaps as f64 * sum.largest } else { 0.0 };
        let window = match excess.abs() {
            _ if sum.nonzero < 2 || value == 0.0 => return None,
            miss if miss <= exact => 2.0 * exact,
            miss if miss <= rounding => 2.0 * rounding,
            miss if miss <= lost + rounding && excess * value > 0.0 && sum.is_exceeded_by(value) => lost + rounding,
            _ => return None,
        };
        let as_large = self.sample.iter().filter(|other| other.abs() >= 0.7 * value.abs()).count().max(1);
        Some((2.0 * window / value.abs()).min(1.0) * as_large as f64 / self.sample.len().max(1) as f64)
    }

    /// If `value` is the mean of the `sum`'s terms, the probability that a row of data would come as near.
    fn chance_of_mean(&self, value: f64, sum: &Sum) -> Option<f64> {
        let [_, sd] = moments(self.sample.iter().copied());
        let window = self.resolution.max(1e-9 * value.abs());
        let is_mean = sum.known >= 5 && sd > 0.0 && (value - sum.total / sum.known as f64).abs() <= 0.51 * window;
        // A common value, such as the middle of a scale, is no coincidence.
        let frequency = average(self.sample.iter().map(|&other| f64::from(other == value)));
        is_mean.then(|| (window / sd).max(frequency - 1.0 / self.sample.len() as f64).min(1.0))
    }
}

/// The probability that some of this many `columns` match by chance, given that of each one that does.
fn joint(chances: &[f64], columns: usize) -> f64 {
    let ways = |taken: usize| (columns - taken) as f64 / (taken + 1) as f64;
    chances.iter().enumerate().map(|(taken, chance)| chance * ways(taken)).product()
}

struct Search<'a> {
    columns: Vec<Amounts<'a>>,
    /// Whether some column could say that a row is a subtotal. Among bare numbers nobody would recognise one.
    has_labels: bool,
}

impl Search<'_> {
    /// Each column that has a value in the `row`, with that value and the column's sum.
    fn cells<'b>(&'b self, row: usize, sums: &'b [Sum]) -> impl Iterator<Item = (&'b Amounts<'b>, f64, &'b Sum)> {
        let cells = self.columns.iter().zip(sums).map(move |(column, sum)| (column, column.values[row], sum));
        cells.filter(|(_, value, sum)| !value.is_nan() && sum.known > 0)
    }

    /// If the `row` holds these `sums`, the probability of that by chance. Its other cells may be means or ratios.
    fn chance_of_total(&self, row: usize, sums: &[Sum]) -> Option<f64> {
        let (mut chances, mut tested, mut stands_out) = (Vec::new(), 0, false);
        for (column, value, sum) in self.cells(row, sums) {
            let chance = column.chance_of_sum(value, sum);
            stands_out |= chance.is_some() && sum.is_exceeded_by(value);
            chances.extend(chance);
            tested += 1;
        }
        let needed = if sums[0].known + sums[0].gaps < 5 { tested / 2 + 1 } else { usize::div_ceil(tested, 8) };
        (stands_out && chances.len() >= needed).then(|| joint(&chances, tested))
    }

    fn chance_of_means(&self, row: usize, sums: &[Sum]) -> Option<f64> {
        let cells = self.cells(row, sums);
        let chances: Option<Vec<f64>> = cells.map(|(column, value, sum)| column.chance_of_mean(value, sum)).collect();
        chances.filter(|chances| self.has_labels && chances.len() > 1).map(|chances| chances.iter().product())
    }

    /// The last rows, in this `order`, if they are the totals or the means of all the others.
    fn footer(&self, order: &[usize]) -> Vec<usize> {
        let data = order.len().saturating_sub(2);
        let sum =
            |column: &Amounts| order[..data].iter().fold(Sum::default(), |it, &at| it.and(Sum::of(column.values[at])));
        let mut sums: Vec<Sum> = self.columns.iter().map(sum).collect();
        let mut found = Vec::new();
        for &row in &order[data..] {
            let is_total = self.chance_of_total(row, &sums).is_some_and(|chance| chance < AT_THE_END);
            if is_total || self.chance_of_means(row, &sums).is_some_and(|chance| chance < 0.1 * AT_THE_END) {
                found.push(row);
            } else {
                self.add(row, &mut sums);
            }
        }
        found
    }

    fn add(&self, row: usize, sums: &mut [Sum]) {
        sums.iter_mut().zip(&self.columns).for_each(|(sum, column)| *sum = sum.and(Sum::of(column.values[row])));
    }

    /// The rows that are the totals of the groups before them in this `order`, and the totals of those.
    fn subtotals(&self, order: &[usize]) -> Vec<usize> {
        let empty = vec![Sum::default(); self.columns.len()];
        let merged = |a: &[Sum], b: &[Sum]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a.and(*b)));
        let (mut group, mut all, mut earlier) = (empty.clone(), empty.clone(), Vec::<Vec<Sum>>::new());
        let (mut found, mut chance) = (Vec::new(), 1.0);
        for &row in order {
            let repeats = || self.cells(row, &group).all(|(_, value, sum)| value == sum.total);
            let own = match group[0].known + group[0].gaps {
                0 => {
                    let nested = earlier.iter().rev().take(MAX_NESTED).scan(empty.clone(), |sums, one| {
                        *sums = merged(one, sums);
                        Some(sums.clone())
                    });
                    nested.chain([all.clone()]).find_map(|sums| self.chance_of_total(row, &sums))
                }
                // The total of one row repeats it, which is no evidence of its own.
                1 => (self.cells(row, &group).next().is_some() && repeats()).then_some(1.0),
                MAX_GROUP.. => break,
                _ => self.chance_of_total(row, &group).filter(|&chance| chance < CANDIDATE),
            };
            let Some(own) = own else {
                self.add(row, &mut group);
                continue;
            };
            found.push(row);
            chance *= own.min(1.0);
            all = merged(&all, &group);
            earlier.drain(..earlier.len().saturating_sub(MAX_NESTED));
            earlier.push(std::mem::replace(&mut group, empty.clone()));
        }
        let bound = if found.last() == order.last() { AT_THE_END } else { ELSEWHERE };
        if self.has_labels && chance < bound { found } else { Vec::new() }
    }
}

/// The rows of a table that are totals or means of the rows above or below them, in order.
pub(super) fn find(table: &Table) -> Vec<usize> {
    let (quantities, others): (Vec<_>, Vec<_>) = table.columns.iter().partition(|column| column.kind.is_quantity());
    let has_labels = !others.is_empty() || quantities.iter().any(|it| it.values.iter().any(|value| value.is_nan()));
    let columns = quantities.into_iter().map(|column| Amounts::new(&column.values)).collect();
    let search = Search { columns, has_labels };
    if search.columns.is_empty() {
        return Vec::new();
    }
    let (mut order, mut found) = (Vec::from_iter(0..table.rows()), Vec::new());
    for _ in ["downwards", "upwards"] {
        for look in [Search::subtotals, Search::footer] {
            found.extend(look(&search, &order));
            found.sort_unstable();
            order.retain(|row| found.binary_search(row).is_err());
        }
        order.reverse();
    }
    found
}
