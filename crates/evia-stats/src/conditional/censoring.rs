//! Learning from values that are only known to lie in an interval, such as those below a detection limit.
//!
//! They are drawn from a multivariate Tobit model, by stochastic EM, and then count as known. Leaving them out would
//! teach the model that such values never occur.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::kernel::{Kernel, Shape};
use super::{Column, Sample, Support, Variable};
use crate::random::Key;
use crate::{MAX_Z_SCORE, Scaler, mean_and_covariance};

/// Chooses the scale of a column with censored values. What is left of it would look more skewed than it is.
pub fn choose_scale(column: &mut Column) {
    let Support::Between([low, _]) = column.support else { return };
    let known = Vec::from_iter(column.values.iter().copied().filter(|it| !it.is_nan() && !column.codes.contains(it)));
    if !column.censored.is_empty() && known.len() > 2 {
        let below = column.censored.iter().filter(|(_, [_, high])| high.is_finite()).count();
        column.scaler = Some(Scaler::censored(known, [below, column.censored.len() - below], low >= 0.0));
    }
}

/// Gives each censored value in these `columns` of a sample a value, and fits their `variables` again.
pub fn complete(sample: &mut Sample, columns: &[usize], variables: &mut [Variable], key: Key) {
    if columns.iter().all(|&column| sample.columns[column].censored.is_empty()) {
        return;
    }
    let (rows, width) = (sample.rows(), variables.iter().map(Variable::width).sum());
    let (mut points, mut starts) = (DMatrix::<f64>::zeros(rows, width), Vec::new());
    // The rows in which each of the Gaussian's variables is unknown, with any interval.
    let mut unknown: Vec<Vec<(usize, Option<[f32; 2]>)>> = Vec::new();
    for (variable, column) in variables.iter().zip(columns.iter().map(|&column| &sample.columns[column])) {
        let (first, mut intervals) = (unknown.len(), vec![None; rows]);
        if let (Some(axis), Support::Between([low, high])) = (&variable.axis, &column.support) {
            let place = |value: f64| axis.place(value.clamp(*low, *high)).clamp(-3.0 * MAX_Z_SCORE, 3.0 * MAX_Z_SCORE);
            column.censored.iter().for_each(|&(row, interval)| intervals[row] = Some(interval.map(place)));
        }
        for (row, &value) in column.values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            (first..).zip(variable.encoded(value)).for_each(|(at, value)| points[(row, at)] = value.into());
        }
        let own = (0..rows).filter(|&row| column.values[row].is_nan()).map(|row| (row, intervals[row]));
        unknown.resize(first + variable.width(), own.collect());
        starts.push(first);
    }

    let (generator, shape) = (&mut key.generator(), Shape::NORMAL);
    for _ in 0..(2_000_000 / (rows * width)).clamp(40, 300) {
        let (mean, covariance) = mean_and_covariance(&points);
        let ridge = DMatrix::identity(width, width) * (1e-4 + 0.1 * width as f64 / rows as f64);
        let Some(precision) = (covariance + ridge).try_inverse() else { break };
        for (at, unknown) in unknown.iter().enumerate() {
            let (slopes, variance) = (precision.column(at), precision[(at, at)].recip());
            let (sums, offset) = (&points * slopes, slopes.dot(&mean));
            for &(row, interval) in unknown {
                let (location, scale) = (points[(row, at)] - variance * (sums[row] - offset), variance.sqrt());
                let kernel = Kernel { shape, location: location as f32, scale: scale as f32 };
                points[(row, at)] = match interval {
                    Some(ends) => kernel.quantile_between(ends, generator.random()).into(),
                    None => location + scale * generator.sample::<f64, _>(StandardNormal),
                };
            }
        }
    }

    for ((variable, &column), first) in variables.iter_mut().zip(columns).zip(starts) {
        let column = &mut sample.columns[column];
        if let (Some(axis), Support::Between([low, high]), false) =
            (&variable.axis, &column.support, column.censored.is_empty())
        {
            for &(row, _) in &column.censored {
                column.values[row] = axis.value(points[(row, first)] as f32).clamp(*low, *high);
            }
            *variable = Variable::fit(column);
        }
    }
}
