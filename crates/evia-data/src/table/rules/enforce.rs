//! What the rules say of a row's missing cells, given its known ones.

use super::super::{Field, Fields};
use super::Constraint;
use super::formula::Formula;

/// A model's rules, arranged by the cells that they bear on.
pub struct Enforcer<'a> {
    pub(super) fields: Vec<&'a Field>,
    pub(super) constraints: Vec<&'a Constraint>,
    /// For each cell, the constraints that it is in.
    pub(super) by_cell: Vec<Vec<&'a Constraint>>,
}

fn implied(pairs: &[(f64, f64)], key: f64) -> Option<f64> {
    // Data in single precision has other last digits.
    let at = pairs.partition_point(|&(own, _)| own < key - 1e-7 * key.abs());
    pairs.get(at).filter(|&&(own, _)| is_same(own, key)).map(|&(_, value)| value)
}

fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-7 * a.abs()
}

fn is_within(ranges: &[[f64; 2]], value: f64) -> bool {
    ranges.iter().any(|[low, high]| (*low..=*high).contains(&value))
}

impl<'a> Enforcer<'a> {
    /// The enforcer of the rules among these `fields`.
    pub fn new(fields: &'a Fields) -> Self {
        let constraints = Vec::from_iter(fields.rules.iter().map(|rule| &rule.constraint));
        let mut by_cell: Vec<Vec<&Constraint>> = vec![Vec::new(); fields.width()];
        for &constraint in &constraints {
            let mut cells = constraint.cells();
            cells.sort_unstable();
            cells.dedup();
            cells.into_iter().for_each(|cell| by_cell[cell].push(constraint));
        }
        Self { fields: fields.modelled().collect(), constraints, by_cell }
    }

    /// Whether a cell is in any rule.
    pub fn binds(&self, cell: usize) -> bool {
        !self.by_cell[cell].is_empty()
    }

    /// Whether a cell's value decides that of another, or whether another applies.
    pub fn is_key(&self, cell: usize) -> bool {
        let is_key = |it: &&Constraint| match it {
            Constraint::Implication { key, .. } | Constraint::NotApplicable { key, .. } => *key == cell,
            _ => false,
        };
        self.by_cell[cell].iter().any(is_key)
    }

    /// Whether a cell stands alone on one side of an equation, as a total does.
    pub(super) fn is_total(&self, cell: usize) -> bool {
        let is_total = |it: &&Constraint| match it {
            Constraint::Equation { subject, cells, .. } => *subject == Some(cell) && cells.len() > 1,
            _ => false,
        };
        self.by_cell[cell].iter().any(is_total)
    }

    /// Each cell's largest share in the spread of any of its equations, which is 1 for a total and 0 outside them.
    ///
    /// The cell with the largest should be derived from the others. A narrow ratio of two wide draws would be far off.
    pub fn leverages(&self) -> Vec<f64> {
        let (mut leverages, mut row) =
            (vec![0.0; self.fields.len()], Vec::from_iter((0..self.fields.len()).map(|cell| self.start(cell))));
        for constraint in &self.constraints {
            let Constraint::Equation { formula, cells, .. } = constraint else { continue };
            let spread = |&(cell, _): &(usize, i32)| {
                (formula.slope(&mut row, cell, self.fields[cell].span()) * self.fields[cell].span()).abs()
            };
            let spreads = Vec::from_iter(cells.iter().map(spread));
            let widest = spreads.iter().copied().fold(0.0, f64::max);
            cells
                .iter()
                .zip(spreads)
                .for_each(|(&(cell, _), spread)| leverages[cell] = f64::max(leverages[cell], spread / widest));
        }
        leverages
    }

    /// The other cells of each of a cell's equations.
    pub fn determinants(&self, cell: usize) -> impl Iterator<Item = Vec<usize>> {
        let equations = self.by_cell[cell].iter().filter(|it| matches!(it, Constraint::Equation { .. }));
        equations.map(move |equation| equation.cells().into_iter().filter(|&other| other != cell).collect())
    }

    /// The cells in groups that no rule joins.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups = Vec::from_iter((0..self.fields.len()).map(|cell| vec![cell]));
        for cells in self.constraints.iter().map(|constraint| constraint.cells()).filter(|cells| cells.len() > 1) {
            let joined =
                groups.extract_if(.., |group| group.iter().any(|cell| cells.contains(cell))).flatten().collect();
            groups.push(joined);
        }
        groups
    }

    /// Whether a cell should have a value in this row.
    pub fn applies(&self, row: &[f64], cell: usize) -> bool {
        let excludes = |it: &&Constraint| match it {
            Constraint::NotApplicable { cell: own, key, ranges, .. } => *own == cell && is_within(ranges, row[*key]),
            _ => false,
        };
        !self.by_cell[cell].iter().any(excludes)
    }

    /// The interval that the user gave for the missing values of a cell.
    pub fn missing_interval(&self, cell: usize) -> Option<[f64; 2]> {
        let intervals = self.by_cell[cell]
            .iter()
            .filter_map(|it| if let Constraint::Missing { interval, .. } = it { Some(*interval) } else { None });
        intervals.reduce(|a, b| [a[0].max(b[0]), a[1].min(b[1])])
    }

    /// Gives a value to every missing cell that the others determine, and returns those cells.
    pub fn derive(&self, row: &mut [f64]) -> Vec<usize> {
        let mut derived = Vec::new();
        while let Some((cell, value)) = self.constraints.iter().find_map(|constraint| self.consequence(constraint, row))
        {
            row[cell] = value;
            derived.push(cell);
        }
        derived
    }

    /// A missing cell that one constraint determines, with its value.
    fn consequence(&self, constraint: &Constraint, row: &mut [f64]) -> Option<(usize, f64)> {
        match constraint {
            Constraint::Implication { key, cell, pairs } if row[*cell].is_nan() => {
                Some((*cell, implied(pairs, row[*key])?))
            }
            Constraint::Equation { formula, cells, .. } if !self.has_code(row, cells) => {
                let mut missing = cells.iter().filter(|(cell, _)| row[*cell].is_nan());
                let (&(cell, _), None) = (missing.next()?, missing.next()) else { return None };
                let root = self.root(formula, row, cell)?;
                // Ordinary cells that ask for an absurd part hold a typing error, which must not spread.
                let is_absurd = !self.is_total(cell)
                    && !self.is_ordinary(cell, root)
                    && cells.iter().all(|&(other, _)| other == cell || self.is_ordinary(other, row[other]));
                Some((cell, self.nearest_valid(cell, root))).filter(|(_, value)| value.is_finite() && !is_absurd)
            }
            _ => None,
        }
    }

    /// Whether a value is within a cell's bounds, or as near as rounding may leave it.
    pub(super) fn is_ordinary(&self, cell: usize, value: f64) -> bool {
        let field = self.fields[cell];
        // A few steps say little of which others there could be.
        let margin = if field.levels().is_some() && field.kind.is_quantity() { 0.5 } else { 0.05 } * field.span();
        (field.bounds[0] - margin..=field.bounds[1] + margin).contains(&value)
    }

    /// Whether any of these `cells` holds a code, which no arithmetic applies to.
    pub(super) fn has_code(&self, row: &[f64], cells: &[(usize, i32)]) -> bool {
        cells.iter().any(|&(cell, _)| self.fields[cell].shared_codes.contains(&row[cell]))
    }

    /// The value of a cell that makes a formula zero. A square has a negative root too, so a positive one comes first.
    fn root(&self, formula: &Formula, row: &mut [f64], cell: usize) -> Option<f64> {
        let mut floors = (self.fields[cell].bounds[0] >= 0.0).then_some(0.0).into_iter().chain([f64::MIN]);
        floors.find_map(|floor| formula.root(row, cell, self.start(cell), floor, self.fields[cell].span()))
    }

    /// Where the search for a cell's value starts. It is off the middle, which is often zero and so a pole.
    fn start(&self, cell: usize) -> f64 {
        let [low, high] = self.fields[cell].bounds;
        0.45 * low + 0.55 * high
    }

    /// The interval that the inequalities leave to a missing cell, if they bear on it in this row.
    pub fn interval(&self, row: &mut [f64], cell: usize) -> Option<[f64; 2]> {
        let (span, mut interval) = (self.fields[cell].span(), None);
        for constraint in &self.by_cell[cell] {
            let Constraint::Inequality { formula, is_strict } = constraint else { continue };
            let Some(root) = self.root(formula, row, cell) else { continue };
            row[cell] = root;
            let is_lower = formula.slope(row, cell, span) > 0.0;
            row[cell] = f64::NAN;
            let margin = 1e-9 * root.abs().max(span) * if *is_strict { 1.0 } else { -1.0 };
            let [low, high]: &mut [f64; 2] = interval.get_or_insert([f64::MIN, f64::MAX]);
            if is_lower { *low = low.max(root + margin) } else { *high = high.min(root - margin) }
        }
        interval
    }

    /// How well a `value` of a missing cell agrees with the rest of its row: 0 if it breaks a rule, and at most 1.
    ///
    /// NaN stands for any value that no rule names. `is_gap` tells the cells that the file left empty.
    pub fn likelihood(&self, row: &mut [f64], cell: usize, value: f64, is_gap: &dyn Fn(usize) -> bool) -> f64 {
        let (before, mut likelihood) = (std::mem::replace(&mut row[cell], value), 1.0);
        for constraint in &self.by_cell[cell] {
            likelihood *= match constraint {
                Constraint::Implication { key, cell: other, pairs } => match implied(pairs, row[*key]) {
                    Some(implied) if *other != cell && row[*other].is_nan() => {
                        self.likelihood(row, *other, implied, is_gap)
                    }
                    implied => f64::from(implied.is_none_or(|implied| is_same(implied, row[*other]))),
                },
                // That a question went unanswered is itself a sign that it did not apply.
                Constraint::NotApplicable { cell: other, key, ranges, rate } if *key == cell => {
                    match is_within(ranges, value) {
                        false if is_gap(*other) => *rate,
                        is_excluded => f64::from(!is_excluded || is_gap(*other) || row[*other].is_nan()),
                    }
                }
                Constraint::Inequality { .. } => f64::from(!Self::is_broken(constraint, row)),
                _ => 1.0,
            };
        }
        row[cell] = before;
        likelihood
    }

    /// Whether a constraint is an inequality that a row has all the cells of, and breaks.
    pub(super) fn is_broken(constraint: &Constraint, row: &[f64]) -> bool {
        let Constraint::Inequality { formula, is_strict } = constraint else { return false };
        let value = formula.evaluate(row);
        value < 0.0 || *is_strict && value == 0.0
    }
}
