//! Descriptive statistics.

use rand_distr::num_traits::Float;

/// The mean. No values give NaN.
pub fn average(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The mean and the sample standard deviation.
pub fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> [f64; 2] {
    let (mean, freedom) = (average(values.clone()), (values.len() as f64 - 1.0).max(1.0));
    [mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / freedom).sqrt()]
}

/// The mean and its standard error.
pub fn mean_and_error(values: &[f64]) -> [f64; 2] {
    let [mean, sd] = moments(values.iter().copied());
    [mean, sd / (values.len() as f64).sqrt()]
}

/// The median, the upper one for an even count. NaN sorts last, and no values give NaN.
pub fn median<T: Float>(values: Vec<T>) -> T {
    quantile(values, 0.5)
}

/// The quantile at `level`, without interpolation. NaN sorts last, and no values give NaN.
pub fn quantile<T: Float>(mut values: Vec<T>, level: f32) -> T {
    if values.is_empty() {
        return T::nan();
    }
    let index = ((values.len() as f32 * level) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(index, |a, b| a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))).1
}

/// The indices that sort some values in ascending order (argsort).
pub fn ascending(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}

/// The distinct values other than NaN, in ascending order, each with its count.
pub fn value_counts(values: impl IntoIterator<Item = f64>) -> Vec<(f64, usize)> {
    // Adding zero turns -0 into 0.
    let mut known: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).map(|value| value + 0.0).collect();
    known.sort_unstable_by(f64::total_cmp);
    known.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect()
}

/// The number with the fewest significant digits between two ends, and of several the nearest to `from`.
///
/// It stands in for a statistic that would otherwise be some person's exact value.
pub fn roundest(from: f64, to: f64) -> f64 {
    let top = from.abs().max(to.abs()).log10().ceil().clamp(-280.0, 308.0) as i32;
    let multiple = |power: i32| {
        let steps = from / 10f64.powi(power);
        // Parsing gives the nearest float, which a product need not be.
        format!("{}e{power}", if to < from { steps.floor() } else { steps.ceil() }).parse::<f64>().ok()
    };
    (top - 15..=top).rev().filter_map(multiple).find(|it| (from.min(to)..=from.max(to)).contains(it)).unwrap_or(from)
        + 0.0
}
