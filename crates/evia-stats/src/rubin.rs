//! Rubin's rules, which pool the analyses of several completed tables.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::{average, moments};

/// The pooled inference on one parameter.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Pooled {
    /// The mean of the estimates.
    pub estimate: f64,
    /// The root of the total variance, within the tables and between them.
    pub std_error: f64,
    /// The estimate over its standard error.
    pub statistic: f64,
    /// The degrees of freedom, by Barnard and Rubin (1999).
    pub df: f64,
    /// The two-sided p-value of the hypothesis that the parameter is zero.
    pub p_value: f64,
    /// The lower end of the confidence interval.
    pub lower: f64,
    /// The upper end.
    pub upper: f64,
    /// The fraction of missing information.
    pub fmi: f64,
}

/// Pools two or more `estimates` with their `variances`, and gives an interval at the confidence `level`.
///
/// `complete_df` is the degrees of freedom that the analysis would have if nothing were missing. It may be infinite.
pub fn pool(estimates: &[f64], variances: &[f64], complete_df: f64, level: f64) -> Pooled {
    let (count, [estimate, sd]) = (estimates.len() as f64, moments(estimates.iter().copied()));
    let between = (1.0 + 1.0 / count) * sd * sd;
    let total = average(variances.iter().copied()) + between;
    let lambda = if between > 0.0 { between / total } else { 0.0 };
    let observed_df = (1.0 - 2.0 / (complete_df + 3.0)) * complete_df * (1.0 - lambda);
    let df = 1.0 / (lambda * lambda / (count - 1.0) + 1.0 / observed_df);
    let (std_error, fmi) = (total.sqrt(), lambda + (1.0 - lambda) * 2.0 / (df + 3.0));
    let statistic = estimate / std_error;
    // Beyond this the distribution is normal to six digits, and its quantile is slow to converge.
    let student = StudentsT::new(0.0, 1.0, df.min(1e6)).ok();
    let p_value = student.filter(|_| !statistic.is_nan()).map_or(f64::NAN, |it| 2.0 * it.sf(statistic.abs()));
    let reach = std_error * student.map_or(f64::NAN, |it| it.inverse_cdf(0.5 + level / 2.0));
    Pooled { estimate, std_error, statistic, df, p_value, lower: estimate - reach, upper: estimate + reach, fmi }
}
