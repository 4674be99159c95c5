//! Turns what the user states into rules, and checks them against the known cells.

use super::super::words::label_key;
use super::super::{Column, Domain, Field, list_first_few};
use super::formula::{Formula, Term};
use super::known::Known;
use super::parse::{Side, Statement, parse};
use super::{Constraint, Rule};
use crate::{Error, Problem, Result};

/// The fraction of the rows that may break a stated rule.
const MAX_BROKEN: f64 = 0.1;

/// The rules of one statement. It fails if that cannot be read, or if many rows break it.
pub fn read(text: &str, known: &[Known]) -> Result<Vec<Rule>> {
    let constraints = parse(text, known).and_then(|statement| constraints(&statement, known));
    let checked = constraints.and_then(|all| all.iter().try_for_each(|it| check(it, known)).map(|()| all));
    let shown = String::from_iter(text.trim().chars().take(200));
    let constraints = checked.map_err(|problem| Error::Setting(format!("the rule `{shown}` is refused: {problem}")))?;
    Ok(constraints.into_iter().map(|constraint| Rule { text: text.trim().to_owned(), constraint }).collect())
}

fn constraints(statement: &Statement, known: &[Known]) -> Problem<Vec<Constraint>> {
    let comparisons =
        statement.sides.windows(2).zip(&statement.comparisons).map(|(sides, &sign)| (&sides[0], sign, &sides[1]));
    let constraint = |(left, sign, right): (&Side, &str, &Side)| {
        if let Some(cell) = statement.applies {
            return not_applicable(cell, (left, sign, right), known);
        }
        let (lesser, greater) = if sign.starts_with('<') { (left, right) } else { (right, left) };
        let is_order = !["==", "!="].contains(&sign);
        let constraint = match (lesser, greater) {
            (Side::Formula(right), Side::Formula(left)) if sign == "==" => {
                Constraint::equation(left.minus(right), lone_cell(left).or(lone_cell(right)), known)
            }
            (Side::Formula(lesser), Side::Formula(greater)) if is_order => {
                Constraint::Inequality { formula: greater.minus(lesser), is_strict: sign.len() == 1 }
            }
            (&Side::Missing(cell), limit) if is_order => {
                Constraint::Missing { cell, interval: interval("<", sign, constant(limit)?) }
            }
            (limit, &Side::Missing(cell)) if is_order => {
                Constraint::Missing { cell, interval: interval(">", sign, constant(limit)?) }
            }
            _ => return Err("a category or `!=` belongs after `if`, and `missing` takes `<` or `>`".into()),
        };
        match constraint.cells().into_iter().find(|&cell| !known[cell].is_numeric()) {
            Some(cell) => Err(format!(
                "{} is of the kind {}, and has no arithmetic. Give it another ⟨kind⟩",
                known[cell].name(),
                known[cell].field.kind
            )),
            None if constraint.cells().is_empty() => {
                Err("it names no column. Put a name that is a number in backticks".into())
            }
            None => Ok(constraint),
        }
    };
    comparisons.map(constraint).collect()
}

fn lone_cell(formula: &Formula) -> Option<usize> {
    if let [Term::Cell(cell)] = formula.0[..] { Some(cell) } else { None }
}

fn constant(side: &Side) -> Problem<f64> {
    let value = if let Side::Formula(formula) = side {
        formula.cells().is_empty().then(|| formula.evaluate(&[]))
    } else {
        None
    };
    value
        .filter(|value| value.is_finite())
        .ok_or_else(|| "one side must be a column alone, and the other a number".into())
}

/// The values on one `side` of a `limit`, with the limit itself if the `sign` allows that.
fn interval(side: &str, sign: &str, limit: f64) -> [f64; 2] {
    match (side, sign.ends_with('=')) {
        ("<", true) => [f64::MIN, limit],
        ("<", false) => [f64::MIN, limit.next_down()],
        (_, true) => [limit, f64::MAX],
        (_, false) => [limit.next_up(), f64::MAX],
    }
}

/// The rule that a `cell` has no value unless a comparison holds.
fn not_applicable(cell: usize, (left, sign, right): (&Side, &str, &Side), known: &[Known]) -> Problem<Constraint> {
    let alone = |side: &Side| if let Side::Formula(formula) = side { lone_cell(formula) } else { None };
    let (key, other, is_swapped) = match (alone(left), alone(right)) {
        (Some(key), None) if key != cell => (key, right, false),
        (None, Some(key)) if key != cell => (key, left, true),
        _ => return Err("after `if`, compare one other column with a number, or with a category in quotes".into()),
    };
    let value = match (&known[key].field.domain, other) {
        (Domain::Labels(labels), Side::Label(label)) => {
            let place = labels.iter().position(|own| label_key(own) == label_key(label));
            place.ok_or_else(|| {
                format!("{} has no category `{label}`. It has {}", known[key].name(), list_first_few(labels))
            })? as f64
        }
        (Domain::Labels(labels), _) => {
            return Err(format!(
                "{} has the categories {}. Put one in quotes",
                known[key].name(),
                list_first_few(labels)
            ));
        }
        _ => constant(other)?,
    };
    let ranges = match sign {
        "==" => vec![interval("<", "<", value), interval(">", ">", value)],
        "!=" => vec![[value; 2]],
        _ if known[key].field.has_labels() && known[key].field.kind != super::super::Kind::Ordinal => {
            return Err(format!("the categories of {} have no order. Use `==` or `!=`", known[key].name()));
        }
        _ => vec![interval(
            if sign.starts_with('<') == is_swapped { "<" } else { ">" },
            if sign.len() == 1 { "=" } else { "" },
            value,
        )],
    };
    let applies = |row: &usize| {
        let value = known[key].values[*row];
        !value.is_nan() && !ranges.iter().any(|[low, high]| (*low..=*high).contains(&value))
    };
    let rows = Vec::from_iter((0..known[key].values.len()).filter(applies));
    let rate = (rows.iter().filter(|&&row| known[cell].gaps[row]).count() as f64 + 1.0) / (rows.len() as f64 + 2.0);
    Ok(Constraint::NotApplicable { cell, key, ranges, rate })
}

/// Refuses a constraint that many of the rows break by more than their rounding.
fn check(constraint: &Constraint, known: &[Known]) -> Problem<()> {
    let (cells, mut row, mut verdicts) = (constraint.cells(), vec![f64::NAN; known.len()], Vec::new());
    for at in 0..known[0].values.len() {
        cells.iter().for_each(|&cell| row[cell] = known[cell].values[at]);
        verdicts.extend(match constraint {
            Constraint::Equation { formula, cells, .. } => {
                let residual = formula.evaluate(&row);
                let slack = |&(cell, _): &(usize, i32)| {
                    // A count is exact.
                    let rounding = if known[cell].field.levels().is_some() && known[cell].decimals == 0 {
                        1e-6
                    } else {
                        known[cell].rounding(row[cell])
                    };
                    1.05 * rounding * formula.slope(&mut row, cell, known[cell].field.span()).abs()
                };
                residual.is_finite().then_some(residual.abs() > cells.iter().map(slack).sum())
            }
            Constraint::Inequality { formula, .. } => {
                Some(formula.evaluate(&row)).filter(|it| !it.is_nan()).map(|it| it < 0.0)
            }
            Constraint::NotApplicable { cell, key, ranges, .. } => {
                ranges.iter().any(|[low, high]| (low..=high).contains(&&row[*key])).then(|| !row[*cell].is_nan())
            }
            _ => None,
        });
    }
    let broken = verdicts.iter().filter(|&&is_broken| is_broken).count();
    match broken as f64 > (MAX_BROKEN * verdicts.len() as f64).max(f64::from(verdicts.len() > 3)) {
        true => Err(format!(
            "{broken} of the {} rows that could be checked break it. Correct it, or leave it out",
            verdicts.len()
        )),
        false => Ok(()),
    }
}

/// Makes a field's bounds follow a constraint on that field alone.
pub fn bound(constraint: &Constraint, modelled: &mut [(&mut Field, &Column)]) {
    match (constraint, &constraint.cells()[..]) {
        (&Constraint::Missing { cell, interval }, _) => {
            let (field, column) = &mut modelled[cell];
            field.make_room(column, interval);
        }
        (Constraint::Inequality { formula, .. }, &[cell]) if modelled[cell].0.levels().is_none() => {
            // Only a straight line has one root, with all that is allowed on one side of it.
            let is_straight = formula
                .0
                .iter()
                .all(|term| matches!(term, Term::Cell(_) | Term::Number(_) | Term::Negate | Term::Subtract));
            let (mut row, field) = (vec![0.0; modelled.len()], &mut modelled[cell].0);
            let at_zero = formula.evaluate(&row);
            row[cell] = 1.0;
            let slope = (formula.evaluate(&row) - at_zero).round();
            if is_straight && slope != 0.0 {
                field.limit(usize::from(slope < 0.0), -at_zero / slope + 0.0);
            }
        }
        _ => {}
    }
}
