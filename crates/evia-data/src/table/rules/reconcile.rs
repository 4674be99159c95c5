//! Data reconciliation: moves a row's imputed numbers as little as will make its equations and inequalities hold.

use nalgebra::{DMatrix, DVector};

use super::super::Domain;
use super::super::field::round;
use super::{Constraint, Enforcer};

/// Whether two or more of an equation's `cells` are `free`. A lone one was derived, unless the others hold an error.
fn is_open(cells: &[(usize, i32)], free: &[(usize, f64)]) -> bool {
    cells.iter().filter(|(cell, _)| free.iter().any(|(own, _)| own == cell)).count() > 1
}

impl Enforcer<'_> {
    /// The decimal places of a cell. An equation may need more than the field has.
    fn decimals(&self, cell: usize) -> i32 {
        let needed = self.by_cell[cell].iter().filter_map(|constraint| match constraint {
            Constraint::Equation { cells, .. } => {
                cells.iter().find(|(own, _)| *own == cell).map(|&(_, decimals)| decimals)
            }
            _ => None,
        });
        needed.fold(self.fields[cell].decimals, i32::max)
    }

    /// The least and the greatest value that a rule may give a cell. A total may pass any that was seen, but not zero.
    fn range(&self, cell: usize) -> [f64; 2] {
        let field = self.fields[cell];
        let is_unbounded = field.kind.is_quantity() && self.is_total(cell) && !field.has_natural_limits();
        let [low, high] = field.range();
        if is_unbounded { [if low >= 0.0 { 0.0 } else { f64::MIN }, f64::MAX] } else { [low, high] }
    }

    /// The valid value of a cell that is nearest to one which a rule asks for.
    pub(super) fn nearest_valid(&self, cell: usize, value: f64) -> f64 {
        let (field, [low, high]) = (self.fields[cell], self.range(cell));
        match &field.domain {
            Domain::Steps(steps) if !field.kind.is_quantity() => {
                steps.iter().copied().min_by(|a, b| (a - value).abs().total_cmp(&(b - value).abs())).unwrap_or(value)
            }
            _ => round(value, self.decimals(cell)).max(low).min(high) + 0.0,
        }
    }

    /// Whether a cell is in an equation or an inequality.
    pub fn is_in_arithmetic(&self, cell: usize) -> bool {
        self.by_cell[cell].iter().any(|it| matches!(it, Constraint::Equation { .. } | Constraint::Inequality { .. }))
    }

    /// Makes a row keep its equations and inequalities, by moving the `free` cells. Each has its standard deviation.
    pub fn reconcile(&self, row: &mut [f64], mut free: Vec<(usize, f64)>) {
        let unit = |cell: usize| 10f64.powi(-self.decimals(cell));
        free.retain(|&(cell, _)| {
            self.is_in_arithmetic(cell) && !row[cell].is_nan() && !self.fields[cell].shared_codes.contains(&row[cell])
        });
        free.iter_mut().for_each(|(cell, sd)| *sd = sd.max(1e-6 * self.fields[*cell].span()));
        let is_missed = |constraint: &&Constraint| {
            let Constraint::Equation { formula, cells, .. } = constraint else {
                return Self::is_broken(constraint, row);
            };
            let own = free.iter().filter(|(cell, _)| cells.iter().any(|it| it.0 == *cell));
            let finest =
                own.map(|&(cell, sd)| unit(cell) * formula.slope(row, cell, sd).abs()).fold(f64::INFINITY, f64::min);
            is_open(cells, &free) && formula.evaluate(row).abs() > 0.501 * finest
        };
        if free.is_empty() || !self.constraints.iter().any(is_missed) {
            return;
        }
        let open = Vec::from_iter(self.constraints.iter().map(|it| match it {
            Constraint::Equation { cells, .. } => is_open(cells, &free) && !self.has_code(row, cells),
            _ => false,
        }));
        // The coarsest cells are rounded first, and the finer ones then take up the difference.
        free.sort_by(|a, b| (a.1 / unit(a.0)).total_cmp(&(b.1 / unit(b.0))));
        let before = Vec::from_iter(free.iter().map(|&(cell, _)| (cell, row[cell])));
        while !free.is_empty() {
            self.project(row, &free, &open);
            let is_outside =
                |&(cell, _): &(usize, f64)| !(self.range(cell)[0]..=self.range(cell)[1]).contains(&row[cell]);
            let (cell, _) = free.remove(free.iter().position(is_outside).unwrap_or(0));
            let candidates = [0.0, 1.0, -1.0].map(|steps| self.nearest_valid(cell, row[cell] + steps * unit(cell)));
            let keeps_order = |value: &f64| {
                row[cell] = *value;
                !self.by_cell[cell].iter().any(|constraint| Self::is_broken(constraint, row))
            };
            row[cell] = candidates.into_iter().find(keeps_order).unwrap_or(candidates[0]);
        }
        // Only an error among the known cells could ask for an absurd part, and it must not spread.
        if before.iter().any(|&(cell, old)| {
            !self.is_total(cell) && self.is_ordinary(cell, old) && !self.is_ordinary(cell, row[cell])
        }) {
            before.into_iter().for_each(|(cell, old)| row[cell] = old);
        }
    }

    /// The Gauss-Newton projection of the `free` cells onto the `open` equations, and onto any inequalities that are
    /// broken.
    fn project(&self, row: &mut [f64], free: &[(usize, f64)], open: &[bool]) {
        let mut is_active = open.to_vec();
        for _ in 0..12 {
            let (mut slopes, mut residuals) = (Vec::new(), Vec::new());
            for (constraint, is_active) in self.constraints.iter().zip(&mut is_active) {
                *is_active |= Self::is_broken(constraint, row);
                let (Constraint::Equation { formula, .. } | Constraint::Inequality { formula, .. }, true) =
                    (constraint, *is_active)
                else {
                    continue;
                };
                let is_in = |cell: usize| self.by_cell[cell].iter().any(|own| std::ptr::eq(*own, *constraint));
                let own = Vec::from_iter(
                    free.iter().map(|&(cell, sd)| if is_in(cell) { sd * formula.slope(row, cell, sd) } else { 0.0 }),
                );
                let size = own.iter().copied().fold(0.0, f64::hypot);
                let residual = formula.evaluate(row) / size;
                if residual.is_finite() && size.is_finite() {
                    slopes.extend(own.iter().map(|slope| slope / size));
                    residuals.push(residual);
                }
            }
            // The ridge settles equations that overlap, and disagree by the rounding of their known cells.
            let slopes = DMatrix::from_vec(free.len(), residuals.len(), slopes);
            let gram = slopes.tr_mul(&slopes) + DMatrix::identity(residuals.len(), residuals.len()) * 1e-7;
            let Some(factor) = gram.cholesky().filter(|_| !residuals.is_empty()) else { return };
            let steps = slopes * factor.solve(&DVector::from_vec(residuals));
            // A positive cell may be under a power, and must not cross zero on its way.
            let room = |(&(cell, sd), &step): (&(usize, f64), &f64)| match self.range(cell)[0] >= 0.0
                && self.fields[cell].levels().is_none()
                && row[cell] > 0.0
            {
                true if sd * step > 0.8 * row[cell] => 0.8 * row[cell] / (sd * step),
                _ => 1.0,
            };
            let damping = free.iter().zip(&steps).map(room).fold(1.0, f64::min);
            free.iter().zip(&steps).for_each(|(&(cell, sd), step)| row[cell] -= damping * sd * step);
            if steps.norm() < 1e-9 {
                return;
            }
        }
    }
}
