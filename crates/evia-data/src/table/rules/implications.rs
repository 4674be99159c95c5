//! Finds columns that determine others, as a city does its country, and single values that do, as a dry day does its
//! rain.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::super::{MAX_CATEGORIES, MIN_SHARED};
use super::known::{Known, neighbours};
use super::{Constraint, Rule};

/// A number with more distinct values is a measurement, whose repeats are chance or belong to one subject.
const MAX_NUMERIC_KEYS: usize = 32;
/// The rows that a single value needs. In fewer, a strong association would often show no exception.
const MIN_ROWS: usize = 60;
/// The log odds against chance that a rule needs, beyond those for the number of rules tried.
const MIN_EVIDENCE: f64 = 18.0;

/// A column's repeated values, and each row's index among them. The index after the last stands for any other value.
struct Levels {
    values: Vec<f64>,
    indices: Vec<Option<u16>>,
}

impl Levels {
    fn of(column: &Known) -> Self {
        let total: usize = column.tally.iter().map(|(_, count)| count).sum();
        let least = if column.tally.len() <= MAX_CATEGORIES { MIN_SHARED } else { total / 20 };
        let values = Vec::from_iter(column.tally.iter().filter(|it| it.1 >= least).map(|it| it.0));
        let index =
            |value: f64| values.binary_search_by(|it| it.total_cmp(&(value + 0.0))).unwrap_or(values.len()) as u16;
        Self { indices: column.values.iter().map(|&value| (!value.is_nan()).then(|| index(value))).collect(), values }
    }
}

/// The rows with one value of the key.
struct Group {
    key: usize,
    rows: usize,
    /// The cell's commonest value among them, and its count there and in the whole table.
    commonest: usize,
    agreeing: usize,
    overall: usize,
}

/// The implications that hold in the known cells, other than those between two columns of one of these `equations`.
pub fn find(known: &[Known], equations: &[Rule]) -> Vec<Rule> {
    let levels = Vec::from_iter(known.iter().map(Levels::of));
    let joined = equations.iter().filter(|rule| matches!(rule.constraint, Constraint::Equation { .. }));
    let joined = Vec::from_iter(joined.map(|rule| rule.constraint.cells()));
    let is_discrete = |cell: &usize| !levels[*cell].values.is_empty() && known[*cell].tally.len() > 1;
    let discrete = Vec::from_iter((0..known.len()).filter(is_discrete));
    let from_key = |at: usize| {
        let others = neighbours(at, discrete.len(), known[0].values.len(), 200_000_000).map(|other| discrete[other]);
        let is_free = |cell: &usize| !joined.iter().any(|cells| cells.contains(cell) && cells.contains(&discrete[at]));
        Vec::from_iter(others.filter(is_free).filter_map(|cell| between(known, &levels, discrete[at], cell)))
    };
    let mut rules: Vec<Rule> = (0..discrete.len()).into_par_iter().flat_map_iter(from_key).collect();
    // Between two flags, a rule and its contrapositive say the same.
    let pairs = Vec::from_iter(rules.iter().map(|rule| rule.constraint.cells()));
    rules.retain(|rule| {
        let [key, cell] = rule.constraint.cells()[..] else { return true };
        key < cell || known[key].tally.len() + known[cell].tally.len() > 4 || !pairs.contains(&vec![cell, key])
    });
    // The rules with the most values are the most telling, and are listed first.
    rules.sort_by_key(|rule| {
        if let Constraint::Implication { pairs, .. } = &rule.constraint { Reverse(pairs.len()) } else { Reverse(0) }
    });
    rules
}

fn between(known: &[Known], levels: &[Levels], key: usize, cell: usize) -> Option<Rule> {
    let (keys, values) = (&levels[key].values, &levels[cell].values);
    let (mut counts, mut overall) = (vec![vec![0; values.len() + 1]; keys.len() + 1], vec![0; values.len() + 1]);
    for (a, b) in levels[key].indices.iter().zip(&levels[cell].indices).filter_map(|(a, b)| a.zip(*b)) {
        counts[usize::from(a)][usize::from(b)] += 1;
        overall[usize::from(b)] += 1;
    }
    let total: usize = overall.iter().sum();
    let group = |(key, counts): (usize, &Vec<usize>)| {
        let commonest = (0..values.len()).max_by_key(|&value| counts[value])?;
        Some(Group {
            key,
            rows: counts.iter().sum(),
            commonest,
            agreeing: counts[commonest],
            overall: overall[commonest],
        })
    };
    let groups =
        Vec::from_iter(counts[..keys.len()].iter().enumerate().filter_map(group).filter(|it| it.rows >= MIN_SHARED));
    let needed = MIN_EVIDENCE + 2.0 * (known.len() as f64).ln();

    let sum = |of: &dyn Fn(&Group) -> f64| groups.iter().map(of).sum::<f64>();
    let share = |group: &Group| group.overall.max(1) as f64 / total as f64;
    let (rows, broken) = (sum(&|it| it.rows as f64), sum(&|it| (it.rows - it.agreeing) as f64));
    let is_measured =
        known[key].field.kind.is_quantity() && (known[key].tally.len() > MAX_NUMERIC_KEYS || total < 8 * keys.len());
    // A key's first row agrees with itself, and is no evidence.
    let is_function = !is_measured
        && rows >= 0.7 * total as f64
        && broken <= rows * if values.len() > 2 { 0.025 } else { 0.01 }
        && broken <= 0.05 * sum(&|it| (it.rows - 1) as f64 * (1.0 - share(it)))
        && sum(&|it| -(it.agreeing.saturating_sub(1) as f64) * share(it).ln()) >= needed + 10.0 + 5.0 * broken;
    let is_implied = |group: &&Group| {
        let broken = group.rows - group.agreeing;
        if is_function {
            return group.agreeing >= MIN_SHARED.max(3 * broken);
        }
        // The exceptions that there would be, if these rows were like the others.
        let others = (total - group.rows) as f64;
        let expected =
            (1.0 - (group.overall - group.agreeing) as f64 / others.max(1.0)) * (group.rows as f64).min(others);
        group.rows >= MIN_ROWS
            && broken <= (group.rows / 100).min(3 + group.rows / 500)
            && expected >= needed + 15.0 * broken as f64
    };
    let pairs = Vec::from_iter(groups.iter().filter(is_implied).map(|it| (keys[it.key], values[it.commonest])));
    let (key_name, name) = (known[key].name(), known[cell].name());
    let clause = |same: &[(f64, f64)]| {
        let keys = Vec::from_iter(same.iter().map(|&(value, _)| known[key].spell(value)));
        format!("{name} is {} where {key_name} is {}", known[cell].spell(same[0].1), keys.join(" or "))
    };
    let text = match is_function {
        true => format!("{key_name} determines {name}"),
        false => {
            let mut by_value = pairs.clone();
            by_value.sort_by(|a, b| a.1.total_cmp(&b.1));
            Vec::from_iter(by_value.chunk_by(|a, b| a.1 == b.1).map(clause)).join(", and ")
        }
    };
    (!pairs.is_empty()).then_some(Rule { text, constraint: Constraint::Implication { key, cell, pairs } })
}
