//! Finds questions that do not apply to a group: a column that is empty throughout it, and mostly known elsewhere.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::super::{Kind, MAX_CATEGORIES};
use super::known::{Known, neighbours};
use super::{Constraint, Rule};

/// The rows that a group needs.
const MIN_ROWS: usize = 20;
/// The most that the rows outside a group may be missing. Nearer to all, missing at random would look the same.
const MAX_RATE: f64 = 0.6;

/// The rows with one value of the key, and how many of them lack the cell.
#[derive(Clone, Copy, Default)]
struct Count {
    rows: usize,
    gaps: usize,
}

impl Count {
    fn of<'a>(counts: impl IntoIterator<Item = &'a (f64, Self)>) -> Self {
        counts
            .into_iter()
            .fold(Self::default(), |sum, (_, own)| Self { rows: sum.rows + own.rows, gaps: sum.gaps + own.gaps })
    }

    /// Whether all are missing, but for a typing error or so.
    fn is_empty(self) -> bool {
        self.rows - self.gaps <= (self.rows / 60).min(3 + self.rows / 300)
    }

    fn rate(self) -> f64 {
        (self.gaps as f64 + 1.0) / (self.rows as f64 + 2.0)
    }
}

/// The groups that each column does not apply to, unless one of the `stated` rules explains its missing values.
pub fn find(known: &[Known], stated: &[Rule]) -> Vec<Rule> {
    let is_explained = |cell: usize| {
        let explains = |rule: &Rule| match rule.constraint {
            Constraint::NotApplicable { cell: own, .. } | Constraint::Missing { cell: own, .. } => own == cell,
            _ => false,
        };
        stated.iter().any(explains)
    };
    let for_cell = |cell: usize| {
        let (mut rows, mut rules) = (Vec::from_iter(0..known[cell].gaps.len()), Vec::new());
        let is_key = |key: &usize| {
            let kind = known[*key].field.kind;
            known[*key].tally.len() <= MAX_CATEGORIES && (kind == Kind::Integer || known[*key].field.levels().is_some())
        };
        let keys = neighbours(cell, known.len(), rows.len(), 20_000_000).filter(is_key);
        while !is_explained(cell) && rows.iter().filter(|&&row| known[cell].gaps[row]).count() >= MIN_ROWS {
            let found = keys.clone().filter_map(|key| by_key(known, &rows, cell, key));
            let Some((_, rule)) = found.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            if let Constraint::NotApplicable { key, ranges, .. } = &rule.constraint {
                rows.retain(|&row| !ranges.iter().any(|[low, high]| (low..=high).contains(&&known[*key].values[row])));
            }
            rules.push(rule);
        }
        rules
    };
    (0..known.len()).into_par_iter().flat_map_iter(for_cell).collect()
}

/// The rule by which a `key` explains the gaps of a `cell` in these `rows`, with the log odds against chance.
fn by_key(known: &[Known], rows: &[usize], cell: usize, key: usize) -> Option<(f64, Rule)> {
    let (column, mut counts) = (&known[key], BTreeMap::<usize, Count>::new());
    for &row in rows.iter().filter(|&&row| !column.values[row].is_nan()) {
        let count = counts.entry(column.tally.partition_point(|it| it.0 < column.values[row])).or_default();
        *count = Count { rows: count.rows + 1, gaps: count.gaps + usize::from(known[cell].gaps[row]) };
    }
    let counts = Vec::from_iter(counts.into_iter().map(|(at, count)| (column.tally[at].0, count)));
    let is_clear = |count: Count, rest: Count| count.is_empty() && count.rows >= MIN_ROWS && rest.rate() <= MAX_RATE;

    let (name, key_name) = (known[cell].name(), column.name());
    let (ranges, group) = if column.field.kind.is_quantity() {
        // The edge must be sharp. Where gaps only grow commoner towards one end, they are missing at random.
        let edge = |counts: &[(f64, Count)]| {
            let run = counts.iter().take_while(|(_, count)| 10 * count.gaps >= 8 * count.rows).count();
            let next = (run + 1..=counts.len()).map(|end| Count::of(&counts[run..end])).find(|it| it.rows >= 10)?;
            let is_sharp = next.rate() <= Count::of(&counts[run..]).rate().min(MAX_RATE) + 0.15;
            let last = run
                .checked_sub(1)
                .filter(|_| is_sharp && is_clear(Count::of(&counts[..run]), Count::of(&counts[run..])))?;
            Some(counts[last].0)
        };
        let below = edge(&counts).map(|last| (vec![[f64::MIN, last]], format!("{key_name} <= {last}")));
        let above = || {
            edge(&Vec::from_iter(counts.iter().rev().copied()))
                .map(|first| (vec![[first, f64::MAX]], format!("{key_name} >= {first}")))
        };
        below.or_else(above)?
    } else {
        let (empty, rest): (Vec<_>, Vec<_>) = counts.iter().partition(|(_, count)| count.is_empty());
        let is_unlikely = |count: Count| -(count.gaps as f64) * Count::of(&rest).rate().ln() >= 9.0;
        let empty = Vec::from_iter(
            empty.into_iter().filter(|(_, count): &(f64, Count)| count.rows >= 5 && is_unlikely(*count)),
        );
        let labels = Vec::from_iter(empty.iter().map(|&(value, _)| column.spell(value)));
        let ranges = empty.iter().map(|&(value, _)| [value; 2]).collect();
        is_clear(Count::of(&empty), Count::of(&rest))
            .then(|| (ranges, format!("{key_name} is {}", labels.join(" or "))))?
    };
    let is_inside = |(value, _): &&(f64, Count)| ranges.iter().any(|[low, high]| (low..=high).contains(&value));
    let (inside, outside) =
        (Count::of(counts.iter().filter(is_inside)), Count::of(counts.iter().filter(|it| !is_inside(it))));
    let evidence = (-(inside.gaps as f64) * outside.rate().ln())
        .min(-((outside.rows - outside.gaps) as f64) * (1.0 - inside.rate()).ln());
    let constraint = Constraint::NotApplicable {
        cell,
        key,
        ranges,
        rate: evia_stats::roundest(0.9 * outside.rate(), 1.1 * outside.rate()),
    };
    let rule = Rule { text: format!("{name} does not apply where {group}"), constraint };
    (evidence >= 20.0 + 2.0 * (known.len() as f64).ln()).then_some((evidence, rule))
}
