//! The rules that a table's rows obey: found in its known cells (`equations`, `implications`, `applicability`) or
//! stated by the user (`parse`), and then kept in every value that a model gives (`enforce`, `reconcile`).
//!
//! A rule refers to a column by its index among the modelled ones. A row has each one's number or level, or NaN.

mod applicability;
mod enforce;
mod equations;
mod formula;
mod implications;
mod known;
mod parse;
mod reconcile;
mod stated;
mod stepwise;

pub use enforce::Enforcer;
use serde::{Deserialize, Serialize};

use self::formula::Formula;
use self::known::Known;
use super::{Field, Table};
use crate::Result;

/// Something that holds in the known rows, but for rounding and a few errors.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Rule {
    /// The rule in words, or as the user wrote it.
    pub text: String,
    constraint: Constraint,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Constraint {
    /// The formula is zero. Each of its `cells` has the decimal places that the file gives it. The `subject` is the
    /// cell that stands alone on one side.
    Equation { formula: Formula, cells: Vec<(usize, i32)>, subject: Option<usize> },
    /// The formula is at least zero, or above it.
    Inequality { formula: Formula, is_strict: bool },
    /// Where the `key` has the first value of a pair, the `cell` has the second. The pairs are in ascending order.
    Implication { key: usize, cell: usize, pairs: Vec<(f64, f64)> },
    /// The `cell` has no value where the `key` lies in one of these `ranges`. Elsewhere it is missing at this `rate`.
    NotApplicable { cell: usize, key: usize, ranges: Vec<[f64; 2]>, rate: f64 },
    /// Each missing value of the `cell` lies in this `interval`.
    Missing { cell: usize, interval: [f64; 2] },
    /// A field's limits, which the field itself keeps.
    Bounds,
}

impl Constraint {
    fn equation(formula: Formula, subject: Option<usize>, known: &[Known]) -> Self {
        // Digits beyond these are the noise of floating point.
        let decimals =
            |cell: usize| known[cell].decimals.min(11 - known[cell].field.magnitude()).max(known[cell].field.decimals);
        Self::Equation {
            cells: formula.cells().into_iter().map(|cell| (cell, decimals(cell))).collect(),
            formula,
            subject,
        }
    }

    fn cells(&self) -> Vec<usize> {
        match self {
            Self::Equation { formula, cells, .. } => {
                formula.cells().into_iter().chain(cells.iter().map(|it| it.0)).collect()
            }
            Self::Inequality { formula, .. } => formula.cells(),
            Self::Implication { key, cell, .. } | Self::NotApplicable { cell, key, .. } => vec![*key, *cell],
            Self::Missing { cell, .. } => vec![*cell],
            Self::Bounds => Vec::new(),
        }
    }
}

impl Rule {
    /// Whether it fits these modelled `fields`, as a rule of a damaged file may not.
    pub(super) fn is_valid(&self, fields: &[&Field]) -> bool {
        self.constraint.cells().iter().all(|&cell| cell < fields.len())
            && match &self.constraint {
                Constraint::Implication { cell, pairs, .. } => {
                    pairs.iter().all(|&(_, value)| fields[*cell].is_value(value))
                }
                Constraint::NotApplicable { .. } | Constraint::Missing { .. } | Constraint::Bounds => true,
                arithmetic => arithmetic.cells().iter().all(|&cell| !fields[cell].has_labels()),
            }
    }
}

/// The rules that the user `stated`, and then those found in the table. Stated bounds go into the `fields` too.
pub(super) fn of(table: &Table, fields: &mut [Field], stated: &[String]) -> Result<Vec<Rule>> {
    let known = Known::of(table, fields);
    let mut rules = Vec::new();
    for text in stated {
        rules.extend(stated::read(text, &known)?);
    }
    let given = rules.len();
    rules.extend(equations::find(&known, &rules));
    rules.extend(applicability::find(&known, &rules));
    rules.extend(implications::find(&known, &rules));
    rules.extend(known.iter().filter_map(describe_bounds));
    let mut modelled = Vec::from_iter(fields.iter_mut().zip(&table.columns).filter(|(field, _)| field.is_modelled()));
    rules[..given].iter().for_each(|rule| stated::bound(&rule.constraint, &mut modelled));
    let is_overruled = |rule: &Rule| match rule.constraint {
        Constraint::NotApplicable { cell, .. } => modelled[cell].1.is_always_filled,
        _ => false,
    };
    rules.retain(|rule| !is_overruled(rule));
    Ok(rules)
}

/// The limits of a column whose values pile up at one, or come close to a natural one.
fn describe_bounds(column: &Known) -> Option<Rule> {
    let (field, tally) = (column.field, &column.tally[..]);
    let [(low, lows), (_, seconds), .., (_, lasts), (high, highs)] = *tally else { return None };
    let total: usize = tally.iter().map(|(_, count)| count).sum();
    let is_pile = |count: usize, next: usize| count >= 10.max(total / 50) && count >= 5 * next;
    let is_filled =
        field.limits.iter().all(Option::is_some) && high - low > 0.9 * field.span() && field.has_natural_limits();
    let lower = field.limits[0].filter(|&limit| is_filled || limit == low && is_pile(lows, seconds));
    let upper = field.limits[1].filter(|&limit| is_filled || limit == high && is_pile(highs, lasts));
    let text = match (lower, upper, column.name()) {
        _ if field.levels().is_some() || !column.is_numeric() => return None,
        (Some(lower), Some(upper), name) => format!("{lower} <= {name} <= {upper}"),
        (Some(lower), None, name) => format!("{name} >= {lower}"),
        (None, upper, name) => format!("{name} <= {}", upper?),
    };
    Some(Rule { text, constraint: Constraint::Bounds })
}
