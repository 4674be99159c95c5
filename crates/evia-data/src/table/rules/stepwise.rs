//! Robust forward selection: the few columns of which another is an exact linear function, if there are any.

use nalgebra::{DMatrix, DVector};

/// The most rows that a regression is fitted to.
const MAX_ROWS: usize = 300;
const MAX_TERMS: usize = 40;
/// The fraction of the rows that may be typing errors, and are left out of a fit.
const TRIMMED: f64 = 0.08;
/// The squared t statistic that a column needs to enter.
const MIN_F: f64 = 10.0;

/// A least-squares fit. Its coefficients and their standard errors start with the intercept's.
#[derive(Clone)]
pub struct Fit {
    pub terms: Vec<usize>,
    pub coefficients: Vec<f64>,
    pub errors: Vec<f64>,
    /// The standard deviation of the residual in the rows that were kept.
    pub sd: f64,
    rows: Vec<usize>,
}

/// Columns of about unit scale, with NaN for what is unknown or far out.
pub struct Design<'a>(pub &'a [Vec<f64>]);

impl Design<'_> {
    /// The intercept's column and those of some `terms`, in these `rows`.
    fn matrix(&self, rows: &[usize], terms: &[usize]) -> DMatrix<f64> {
        DMatrix::from_fn(
            rows.len(),
            terms.len() + 1,
            |at, term| if term == 0 { 1.0 } else { self.0[terms[term - 1]][rows[at]] },
        )
    }

    fn column(&self, rows: &[usize], column: usize) -> DVector<f64> {
        DVector::from_iterator(rows.len(), rows.iter().map(|&row| self.0[column][row]))
    }

    /// The fit of `target` on some `terms` by least trimmed squares, if enough rows have them all.
    pub fn fit(&self, target: usize, terms: Vec<usize>) -> Option<Fit> {
        let is_complete = |row: &usize| terms.iter().chain([&target]).all(|&column| !self.0[column][*row].is_nan());
        let all = Vec::from_iter((0..self.0[target].len()).filter(is_complete).take(MAX_ROWS));
        if all.len() < terms.len() + 10 {
            return None;
        }
        let (x, y) = (self.matrix(&all, &terms), self.column(&all, target));
        let (mut kept, mut found) = (Vec::from_iter(0..all.len()), None);
        for _ in 0..4 {
            let (own_x, own_y) = (x.select_rows(&kept), y.select_rows(&kept));
            let Some(factor) = (own_x.tr_mul(&own_x) + DMatrix::identity(x.ncols(), x.ncols()) * 1e-11).cholesky()
            else {
                break;
            };
            let coefficients = factor.solve(&own_x.tr_mul(&own_y));
            let residuals = (&y - &x * &coefficients).abs();
            let sd = (residuals.select_rows(&kept).norm_squared() / (kept.len() - x.ncols()) as f64).sqrt();
            found = Some((coefficients, factor, sd, kept.clone()));
            let cut =
                evia_stats::quantile(residuals.as_slice().to_vec(), 1.0 - TRIMMED as f32 - 0.5 / all.len() as f32);
            // Only rows far beyond the rest go, so a relation that is exact in a mere part of the rows stays noisy.
            let next = Vec::from_iter((0..all.len()).filter(|&at| residuals[at] <= 2.0 * cut + 1e-9));
            if std::mem::replace(&mut kept, next) == kept {
                break;
            }
        }
        let (coefficients, factor, sd, kept) = found?;
        let errors = factor.inverse().diagonal().iter().map(|variance| sd * variance.sqrt()).collect();
        Some(Fit {
            terms,
            coefficients: coefficients.data.into(),
            errors,
            sd,
            rows: kept.into_iter().map(|at| all[at]).collect(),
        })
    }

    /// The candidate that lowers the residual of a fit by the largest fraction, if that is more than chance would.
    fn best_addition(&self, target: usize, fit: &Fit, candidates: &[usize]) -> Option<usize> {
        let (x, y) = (self.matrix(&fit.rows, &fit.terms), self.column(&fit.rows, target));
        let residuals = y - &x * DVector::from_column_slice(&fit.coefficients);
        let (gram, points) = (x.tr_mul(&x) + DMatrix::identity(x.ncols(), x.ncols()) * 1e-11, x.transpose());
        let partial_correlation = |&candidate: &usize| {
            let (mut own, mut left, mut gram) = (self.column(&fit.rows, candidate), residuals.clone(), gram.clone());
            let mut rows = fit.rows.len();
            for at in 0..own.len() {
                if own[at].is_nan() {
                    gram.syger(-1.0, &points.column(at), &points.column(at), 1.0);
                    (own[at], left[at], rows) = (0.0, 0.0, rows - 1);
                }
            }
            let freedom = rows.checked_sub(x.ncols() + 9)? as f64 + 8.0;
            let factor = gram.cholesky()?;
            let [a, b] = [&own, &left].map(|it| factor.l_dirty().solve_lower_triangular(&x.tr_mul(it)));
            let (a, b) = (a?, b?);
            let spread = own.norm_squared() - a.norm_squared();
            let square = (own.dot(&left) - a.dot(&b)).powi(2) / (spread * (left.norm_squared() - b.norm_squared()));
            (spread > 1e-9 && square * freedom > MIN_F * (1.0 - square)).then_some((square, candidate))
        };
        let others = candidates.iter().filter(|candidate| !fit.terms.contains(candidate));
        others.filter_map(partial_correlation).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
    }

    /// Adds `candidates` to the regression of `target`, until `accept` makes something of a fit.
    pub fn search<T>(
        &self,
        target: usize,
        candidates: &[usize],
        mut accept: impl FnMut(&Fit) -> Option<T>,
    ) -> Option<T> {
        let mut fit = self.fit(target, Vec::new())?;
        for _ in 0..MAX_TERMS {
            let added = self.best_addition(target, &fit, candidates)?;
            fit = self.pruned(target, self.fit(target, [&fit.terms[..], &[added]].concat())?, added);
            if let Some(found) = accept(&fit) {
                return Some(found);
            }
        }
        None
    }

    /// A fit without the terms that have become needless, other than the `newest`. Each costs rows that have gaps.
    fn pruned(&self, target: usize, mut fit: Fit, newest: usize) -> Fit {
        loop {
            let strength = |at: usize| fit.coefficients[at + 1].abs() / fit.errors[at + 1].max(1e-7);
            let older =
                (0..fit.terms.len()).filter(|&at| fit.terms[at] != newest && strength(at).powi(2) < 0.8 * MIN_F);
            let Some(weakest) = older.min_by(|&a, &b| strength(a).total_cmp(&strength(b))) else { return fit };
            match self.fit(target, [&fit.terms[..weakest], &fit.terms[weakest + 1..]].concat()) {
                Some(smaller) => fit = smaller,
                None => return fit,
            }
        }
    }
}
