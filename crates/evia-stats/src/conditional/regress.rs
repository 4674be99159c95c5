//! The small regressions that combine a cell's predictors. Each is pulled towards a default, which few rows leave
//! alone.

use evia_kernels::math::exp;
use nalgebra::{DMatrix, DVector};

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The weights of a blend, which are not negative and sum to 1, that minimise the weighted squares of its error.
///
/// `errors` has a row for each case, with each predictor's error. The weights are pulled towards `prior`.
pub fn blend(errors: &[Vec<f32>], prior: &[f32], prior_rows: f32) -> Vec<f32> {
    let size = prior.len();
    let mut gram = DMatrix::<f64>::zeros(size, size);
    for case in errors {
        let centre = dot(case, prior);
        // The blend's error is that of the prior's blend plus a step, and only steps that matter are penalised.
        let case = DVector::from_iterator(size, case.iter().map(|&it| f64::from(it)));
        gram.ger(1.0, &case, &case, 1.0);
        let steps = case.add_scalar(-f64::from(centre));
        gram.ger(f64::from(prior_rows) / errors.len() as f64, &steps, &steps, 1.0);
    }
    let mut weights = DVector::from_iterator(size, prior.iter().map(|&it| f64::from(it)));
    for _ in 0..30 {
        for (a, b) in (0..size).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let slope = (gram.column(a) - gram.column(b)).dot(&weights);
            let curvature = gram[(a, a)] + gram[(b, b)] - 2.0 * gram[(a, b)] + 1e-12;
            let step = (-slope / curvature).max(-weights[a]).min(weights[b]);
            (weights[a], weights[b]) = (weights[a] + step, weights[b] - step);
        }
    }
    weights.iter().map(|&weight| weight as f32).collect()
}

/// Maximises a log likelihood, less `penalty` times half the squared distance from `prior`, by Newton's method.
///
/// `evaluate` gives the log likelihood, and adds its gradient and its information matrix to the arguments.
fn newton(
    prior: &[f32],
    penalty: f64,
    evaluate: impl Fn(&[f32], &mut DVector<f64>, &mut DMatrix<f64>) -> f64,
) -> Vec<f32> {
    let (size, prior) = (prior.len(), DVector::from_column_slice(prior));
    let (mut best, mut best_value, mut step) = (prior.clone(), f64::MIN, DVector::zeros(size));
    for _ in 0..12 {
        let trial = &best + &step;
        let offset = (&trial - &prior).cast::<f64>();
        let (mut gradient, mut information) = (-penalty * &offset, DMatrix::identity(size, size) * penalty);
        let value = evaluate(trial.as_slice(), &mut gradient, &mut information) - 0.5 * penalty * offset.norm_squared();
        let Some(factor) = information.cholesky().filter(|_| value > best_value) else {
            step *= 0.3;
            continue;
        };
        let next = factor.solve(&gradient);
        (best, best_value) = (trial, value);
        if next.dot(&gradient) < 0.1 {
            break;
        }
        step = next.cast();
    }
    best.data.into()
}

/// The coefficients of the log scale of some `residuals` on their `features`, by a likelihood with Laplace's tails.
pub fn log_scale(features: &[Vec<f32>], residuals: &[f32], prior: &[f32]) -> Vec<f32> {
    newton(prior, 4.0, |coefficients, gradient, information| {
        let term = |(features, residual): (&Vec<f32>, &f32)| {
            let log_scale = dot(features, coefficients);
            // A normal variable's mean absolute value is 0.8 of its standard deviation.
            let size = f64::from(residual.abs() * exp(-log_scale) / 0.8).min(10.0);
            let features = DVector::from_column_slice(features).cast::<f64>();
            gradient.axpy(size - 1.0, &features, 1.0);
            information.ger(1.0, &features, &features, 1.0);
            -size - f64::from(log_scale)
        };
        features.iter().zip(residuals).map(term).sum()
    })
}

/// The softmax over some bins of a weighted sum of `features`, each of which has a value for every bin in turn.
pub fn softmax(features: &[f32], coefficients: &[f32], biases: &[f32]) -> Vec<f32> {
    let mut logits = biases.to_vec();
    for (feature, coefficient) in features.chunks(biases.len()).zip(coefficients) {
        logits.iter_mut().zip(feature).for_each(|(logit, value)| *logit += coefficient * value);
    }
    let peak = logits.iter().copied().fold(f32::MIN, f32::max);
    evia_kernels::vectorized(
        #[inline(always)]
        || {
            for logit in &mut logits {
                *logit = exp(*logit - peak);
            }
        },
    );
    let inverse = logits.iter().sum::<f32>().recip();
    logits.iter_mut().for_each(|term| *term *= inverse);
    logits
}

/// The coefficients and the biases of [`softmax`] for some cases, each with its features and its true bin.
pub fn log_linear_pool(cases: &[(Vec<f32>, usize)], bins: usize, prior: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let (mut coefficients, mut biases, mut observed) = (prior.to_vec(), vec![0.0; bins], vec![1.0; bins]);
    cases.iter().for_each(|&(_, bin)| observed[bin] += 1.0);
    for round in 0..5 {
        // Iterative proportional fitting gives each bin its true share of the rows.
        let mut expected = vec![1.0; bins];
        for (features, _) in cases {
            expected.iter_mut().zip(softmax(features, &coefficients, &biases)).for_each(|(sum, p)| *sum += p);
        }
        (0..bins).for_each(|bin| biases[bin] += f32::ln(observed[bin] / expected[bin]));
        if round != 1 && round != 2 {
            continue;
        }
        coefficients = newton(prior, 20.0, |coefficients, gradient, information| {
            let (mut total, mut centred, mut weighted) = (0.0, Vec::new(), Vec::new());
            for (features, truth) in cases {
                let probabilities = softmax(features, coefficients, &biases);
                total += f64::from(probabilities[*truth]).ln();
                centred.clear();
                for (a, feature) in features.chunks(bins).enumerate() {
                    let mean = dot(feature, &probabilities);
                    gradient[a] += f64::from(feature[*truth] - mean);
                    centred.extend(feature.iter().map(|value| value - mean));
                    weighted.clear();
                    weighted.extend(centred[a * bins..].iter().zip(&probabilities).map(|(value, p)| value * p));
                    // Cholesky's method reads only the lower triangle.
                    (0..=a).for_each(|b| information[(a, b)] += f64::from(dot(&weighted, &centred[b * bins..])));
                }
            }
            total
        });
    }
    (coefficients, biases)
}
