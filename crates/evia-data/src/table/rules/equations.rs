//! Finds columns that are weighted sums of others, or products of their powers.

use std::cmp::Reverse;

use evia_stats::{median, moments, quantile, roundest};
use rayon::prelude::*;

use super::formula::{Formula, Term};
use super::known::{Known, neighbours};
use super::stepwise::{Design, Fit};
use super::{Constraint, Rule};

/// The most rows in which an equation is sought and checked.
const MAX_ROWS: usize = 4000;
/// The fraction of the rows that may break an equation.
const MAX_BROKEN: f64 = 0.04;

/// A linear relation among columns, or among their logarithms: `subject = constant + sum of weight * cell`.
#[derive(Clone)]
struct Relation {
    subject: usize,
    constant: f64,
    terms: Vec<(usize, f64)>,
}

/// The numeric columns, as they are or as logarithms.
struct Space<'a> {
    known: &'a [Known<'a>],
    is_logarithmic: bool,
    /// Each column's values and the most that rounding can have moved them. It is empty if the column takes no part.
    columns: Vec<Vec<[f64; 2]>>,
    /// Each column's mean and standard deviation.
    moments: Vec<[f64; 2]>,
    /// The standardised values, without those so far out that one typing error among them would hide a relation.
    standard: Vec<Vec<f64>>,
}

/// The equations that hold in the known cells, other than those that the `stated` rules have.
pub fn find(known: &[Known], stated: &[Rule]) -> Vec<Rule> {
    let mut rules = stated.to_vec();
    for is_logarithmic in [false, true] {
        let space = Space::new(known, is_logarithmic);
        let mut free = Vec::from_iter(space.columns.iter().map(|column| !column.is_empty()));
        let search = |target: usize, free: &[bool]| {
            let candidates =
                Vec::from_iter(neighbours(target, known.len(), 3000, 10_000_000).filter(|&other| free[other]));
            free[target].then(|| {
                Design(&space.standard).search(target, &candidates, |fit| space.accept(target, fit, &candidates))
            })?
        };
        // A derived column usually follows those that it is derived from.
        let found: Vec<_> = (0..known.len())
            .into_par_iter()
            .rev()
            .filter_map(|target| Some((target, search(target, &free)?)))
            .collect();
        for (target, relation) in found {
            // Each equation uses up its subject, so that none follows from the others.
            let is_new = relation.cells().all(|cell| free[cell]);
            let Some(relation) = (if is_new { Some(relation) } else { search(target, &free) }) else { continue };
            free[relation.subject] = false;
            let rule = space.rule(&relation);
            let is_same = |other: &Rule| {
                matches!(other.constraint, Constraint::Equation { .. })
                    && other.constraint.cells() == rule.constraint.cells()
            };
            rules.extend((!rules.iter().any(is_same)).then_some(rule));
        }
    }
    rules.split_off(stated.len())
}

impl Relation {
    fn cells(&self) -> impl Iterator<Item = usize> {
        self.signed().map(|(cell, _)| cell)
    }

    /// Every cell with its weight, with all on one side.
    fn signed(&self) -> impl Iterator<Item = (usize, f64)> {
        self.terms.iter().copied().chain([(self.subject, -1.0)])
    }
}

/// The simplest number within `reach` of a value: whole, a small fraction, or else short in decimals.
fn simplest(value: f64, reach: f64) -> f64 {
    let fraction = |over: u32| (value * f64::from(over)).round() / f64::from(over);
    let mut fractions = (1..=12).filter(|&over| f64::from(over * over) * reach < 0.2).map(fraction);
    fractions.find(|it| (it - value).abs() <= reach).unwrap_or_else(|| roundest(value - reach, value + reach)) + 0.0
}

impl<'a> Space<'a> {
    fn new(known: &'a [Known<'a>], is_logarithmic: bool) -> Self {
        let mut space = Self { known, is_logarithmic, columns: Vec::new(), moments: Vec::new(), standard: Vec::new() };
        for column in known {
            let cell = |&value: &f64| match is_logarithmic {
                _ if column.field.shared_codes.contains(&value) => [f64::NAN; 2],
                true if value > 0.0 => [value.ln(), column.rounding(value) / (value - column.rounding(value))],
                true => [f64::NAN; 2],
                false => [value, column.rounding(value)],
            };
            let cells = Vec::from_iter(column.values.iter().step_by(column.values.len().div_ceil(MAX_ROWS)).map(cell));
            let values = Vec::from_iter(cells.iter().map(|[value, _]| *value).filter(|value| !value.is_nan()));
            let [low, high] = [0.05, 0.95].map(|level| quantile(values.clone(), level));
            let is_near = |value: &f64| low == high || (low - (high - low)..=high + (high - low)).contains(value);
            let [mean, sd] = moments(Vec::from_iter(values.into_iter().filter(is_near)).into_iter());
            let takes_part = column.is_numeric() && sd.is_normal() && (!is_logarithmic || column.tally[0].0 >= 0.0);
            let standard = cells.iter().map(|[value, _]| if is_near(value) { (value - mean) / sd } else { f64::NAN });
            space.standard.push(standard.collect());
            space.moments.push([mean, sd]);
            space.columns.push(if takes_part { cells } else { Vec::new() });
        }
        space
    }

    /// The relation that a fit stands for, if it holds to within rounding.
    fn accept(&self, target: usize, fit: &Fit, candidates: &[usize]) -> Option<Relation> {
        // No relation that passes the checks leaves more than this.
        if fit.sd > 0.1 {
            return None;
        }
        let [mean, sd] = self.moments[target];
        let relation = |snap: fn(f64, f64) -> f64| {
            let weight = |(at, &cell): (usize, &usize)| {
                let [value, error] = [&fit.coefficients, &fit.errors].map(|it| it[at + 1] * sd / self.moments[cell][1]);
                (cell, snap(value, (4.0 * error).max(1e-6 * value.abs())))
            };
            let mut terms =
                Vec::from_iter(fit.terms.iter().enumerate().map(weight).filter(|&(_, weight)| weight != 0.0));
            terms.sort_by_key(|&(cell, _)| cell);
            let mut relation = Relation { subject: target, constant: 0.0, terms };
            let offset = -median(self.residuals(&relation).map(|(_, residual)| residual).collect());
            let reach =
                (fit.sd * sd * 8.0 / (self.residuals(&relation).count() as f64).sqrt()).max(1e-9 * mean.abs().max(sd));
            relation.constant =
                if self.is_logarithmic { snap(offset.exp(), reach * offset.exp()).ln() } else { snap(offset, reach) };
            relation
        };
        // Exact weights could be solved for the values of a few rows.
        let roughly: fn(f64, f64) -> f64 = |value, reach| roundest(value - 0.05 * reach, value + 0.05 * reach);
        let holding = |relation: Relation| {
            let relation = self.completed(relation, candidates);
            self.holds(&relation).then_some(relation)
        };
        [simplest, roughly].into_iter().map(relation).find_map(holding).map(|relation| self.oriented(relation))
    }

    /// Each row that has all of a relation's cells, with what the right side exceeds the left by.
    fn residuals(&self, relation: &Relation) -> impl Iterator<Item = (usize, f64)> {
        let residual = move |row: usize| {
            relation.signed().map(|(cell, weight)| weight * self.columns[cell][row][0]).sum::<f64>() + relation.constant
        };
        (0..self.columns[relation.subject].len())
            .map(move |row| (row, residual(row)))
            .filter(|(_, residual)| !residual.is_nan())
    }

    /// How far a row may miss a relation. At `level` 0 nothing was rounded, at 1 the subject, and at 2 every cell.
    fn tolerance(&self, relation: &Relation, row: usize, level: usize) -> f64 {
        let term = |(cell, weight): (usize, f64)| {
            let [value, rounding] = self.columns[cell][row];
            let is_rounded = level == 2 || level == 1 && cell == relation.subject;
            weight.abs() * (1e-9 * value.abs() + if is_rounded { 1.05 * rounding } else { 0.0 })
        };
        relation.signed().map(term).sum::<f64>() + 1e-9 * self.moments[relation.subject][1]
    }

    /// A relation with any terms that are zero in nearly every row, and so were taken for errors.
    fn completed(&self, mut relation: Relation, candidates: &[usize]) -> Relation {
        let broken = |relation: &Relation| {
            Vec::from_iter(
                self.residuals(relation).filter(|&(row, residual)| residual.abs() > self.tolerance(relation, row, 0)),
            )
        };
        for &cell in candidates {
            let (before, value) = (broken(&relation), |row: usize| self.columns[cell][row][0]);
            if before.is_empty() || 4 * before.len() > self.residuals(&relation).count() {
                break;
            }
            let weight = median(
                before.iter().map(|&(row, residual)| -residual / value(row)).filter(|it| it.is_finite()).collect(),
            );
            if weight.is_finite() && relation.cells().all(|own| own != cell) {
                let mut wider = relation.clone();
                wider.terms.push((cell, simplest(weight, 1e-6 * weight.abs())));
                let tested = before.iter().filter(|&&(row, _)| !value(row).is_nan()).count();
                relation = if broken(&wider).len() + 2 <= tested { wider } else { relation };
            }
        }
        relation
    }

    /// Whether a relation holds in nearly every row, and far more closely than chance would make it.
    fn holds(&self, relation: &Relation) -> bool {
        let residuals = Vec::from_iter(self.residuals(relation));
        let column = |cell: usize| residuals.iter().map(move |&(row, _)| self.columns[cell][row][0]);
        let spread = |(cell, weight): (usize, f64)| moments(column(cell))[1].min(self.moments[cell][1]) * weight.abs();
        // A column that is nearly constant agrees with anything, so only its other rows are evidence.
        let varying = |cell: usize| {
            residuals.len() - evia_stats::value_counts(column(cell)).iter().map(|it| it.1).max().unwrap_or(0)
        };
        let mut counts = Vec::from_iter(relation.cells().map(varying));
        counts.sort_by_key(|&count| Reverse(count));
        let Some(&evidence) = counts.get(1) else { return false };
        let own = spread((relation.subject, 1.0));
        let unit = median(residuals.iter().map(|&(row, _)| 2.0 * self.columns[relation.subject][row][1]).collect());

        // Coarse cells leave room for a curve that merely fits well, and its powers are no simple fractions.
        let is_simple = !self.is_logarithmic || relation.terms.iter().all(|(_, power)| (12.0 * power).fract() == 0.0);
        (0..3).any(|level| {
            let tolerances = Vec::from_iter(residuals.iter().map(|&(row, _)| self.tolerance(relation, row, level)));
            let broken =
                residuals.iter().zip(&tolerances).filter(|((_, residual), limit)| residual.abs() > **limit).count();
            let tolerance = median(tolerances);
            let surprise = (1.0 + 2.5 * own / unit.max(2.0 * tolerance)).ln().max(1.5);
            let needed = 25.0 + relation.terms.len() as f64 * (self.known.len() as f64).ln().min(surprise);
            broken as f64 <= (MAX_BROKEN * residuals.len() as f64).max(f64::from(residuals.len() >= 20))
                && 5 * broken <= evidence
                && (evidence * if level == 0 { relation.terms.len().min(3) } else { 1 })
                    .min(residuals.len())
                    .saturating_sub(relation.terms.len() + 1) as f64
                    * surprise
                    >= needed
                && own >= [1.0, 8.0, 16.0][level] * tolerance
                && (level < 2 || is_simple)
                && relation.signed().all(|term| spread(term) >= tolerance)
        })
    }

    /// A relation with the total as its subject, if it is a sum of three or more.
    fn oriented(&self, relation: Relation) -> Relation {
        let positive = Vec::from_iter(relation.terms.iter().filter(|(_, weight)| *weight > 0.0));
        let (&[&(subject, 1.0)], 3..) = (&positive[..], relation.terms.len()) else { return relation };
        let mut terms = Vec::from_iter(
            relation.signed().filter(|&(cell, _)| cell != subject).map(|(cell, weight)| (cell, -weight)),
        );
        terms.sort_by_key(|&(cell, _)| cell);
        Relation { subject, constant: -relation.constant, terms }
    }

    fn rule(&self, relation: &Relation) -> Rule {
        let Relation { subject, ref terms, .. } = *relation;
        let constant = if self.is_logarithmic { relation.constant.exp() } else { relation.constant };
        let constant = roundest(constant * (1.0 - 1e-13), constant * (1.0 + 1e-13));
        let [inner, outer] =
            if self.is_logarithmic { [Term::Power, Term::Multiply] } else { [Term::Multiply, Term::Add] };
        let steps = terms.iter().flat_map(|&(cell, weight)| [Term::Cell(cell), Term::Number(weight), inner, outer]);
        let right = Formula(std::iter::once(Term::Number(constant)).chain(steps).collect());
        let constraint =
            Constraint::equation(Formula(vec![Term::Cell(subject)]).minus(&right), Some(subject), self.known);
        Rule { text: self.describe(relation, constant), constraint }
    }

    fn describe(&self, relation: &Relation, constant: f64) -> String {
        let name = |cell: usize| self.known[cell].name();
        let short = |value: f64| roundest(value * (1.0 - 2e-7), value * (1.0 + 2e-7));
        let mut terms = relation.terms.clone();
        if !self.is_logarithmic && terms.iter().all(|&(_, weight)| weight == -1.0) {
            let mut cells = Vec::from_iter(relation.cells());
            cells.sort_unstable();
            return format!("{} = {constant}", Vec::from_iter(cells.into_iter().map(name)).join(" + "));
        }
        terms.sort_by_key(|&(cell, weight)| (weight < 0.0, cell));
        let term = |&(cell, weight): &(usize, f64)| match (self.is_logarithmic, weight < 0.0, short(weight.abs())) {
            (true, is_negative, 1.0) => format!(" {} {}", if is_negative { '/' } else { '*' }, name(cell)),
            (true, is_negative, power) => format!(" {} {}^{power}", if is_negative { '/' } else { '*' }, name(cell)),
            (false, is_negative, 1.0) => format!(" {} {}", if is_negative { '-' } else { '+' }, name(cell)),
            (false, is_negative, weight) => {
                format!(" {} {weight} * {}", if is_negative { '-' } else { '+' }, name(cell))
            }
        };
        let right = format!("{}{}", short(constant), String::from_iter(terms.iter().map(term)));
        let plain = right.strip_prefix(if self.is_logarithmic { "1 * " } else { "0 + " });
        format!("{} = {}", name(relation.subject), plain.unwrap_or(&right))
    }
}
