//! The map from a column's numbers to values that are roughly standard normal.

use crate::roundest;
use serde::{Deserialize, Serialize};

use crate::{moments, value_counts};

/// Training and the encoder clip at this many standard deviations. An outlier would swamp its row and its batch.
pub const MAX_Z_SCORE: f32 = 10.0;

/// y = (f((x - origin) / unit) - mean) / sd, where the transform f is asinh if `bent`, or else the identity.
///
/// With its origin at one end of the values, asinh is a logarithm that accepts zero. With its origin in their middle,
/// it compresses both tails.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Scaler {
    origin: f64,
    unit: f64,
    bent: bool,
    mean: f64,
    sd: f64,
}

/// Drops extreme outliers from [`value_counts`], and returns the rest with their 20th to 80th percentile range.
pub fn trim_outliers(mut counts: Vec<(f64, usize)>) -> (Vec<(f64, usize)>, f64) {
    let at = |level: f64| counts[((counts.len() - 1) as f64 * level).round() as usize].0;
    let (middle, spread) = (at(0.5), (at(0.8) / 2.0 - at(0.2) / 2.0).min(1e300) * 2.0);
    let spread = if spread > 0.0 { spread } else { middle.abs().max(1.0) };
    counts.retain(|(value, _)| (value - middle).abs() <= 1e5 * spread);
    (counts, spread)
}

/// A round number within some `distance` of a value.
fn near(value: f64, distance: f64) -> f64 {
    roundest((value - distance).max(f64::MIN), (value + distance).min(f64::MAX))
}

impl Scaler {
    /// The scaler under which some known `values` look most nearly normal.
    pub fn fit(values: impl IntoIterator<Item = f64>) -> Self {
        let (counts, spread) = trim_outliers(value_counts(values));
        let [low, middle, high] = [0, counts.len() / 2, counts.len() - 1].map(|place| counts[place].0);
        // These would be single rows' values, which a saved model must not hold.
        let low = roundest(low, low - 0.02 * spread).max(if low >= 0.0 { 0.0 } else { f64::MIN });
        let (middle, high) =
            (near(middle, 0.1 * spread), roundest(high, (high + 0.05 * (high - middle).max(spread)).min(f64::MAX)));
        let spread = near(spread, 0.1 * spread);
        // Each value counts once, or a spike at one end would reward an ever sharper transform.
        let count = counts.len().min(256);
        let points: Vec<_> = (0..count).map(|it| (counts[it * (counts.len() - 1) / (count - 1).max(1)].0, 1)).collect();
        let shaped = |origin: f64, unit: f64, bent: bool| Self { origin, unit, bent, mean: 0.0, sd: 1.0 };
        let log_likelihood = |scaler: Self| {
            let stretch = |x: f64| if scaler.bent { (x - scaler.origin).hypot(scaler.unit) } else { scaler.unit };
            let log_stretch: f64 = points.iter().map(|&(x, _)| stretch(x).ln()).sum();
            -scaler.standardised(&points).sd.ln() - log_stretch / count as f64
        };
        let linear = shaped(middle, spread, false);
        let floor = if (0.0..spread).contains(&low) { 0.0 } else { low };
        let shapes = [(floor, 1.0), (floor, 0.3), (floor, 0.1), (floor, 0.01), (high, 1.0), (high, 0.3), (middle, 0.5)];
        let candidates = shapes.map(|(origin, fraction)| shaped(origin, fraction * spread, true));
        let scored = candidates.map(|scaler| (log_likelihood(scaler), scaler));
        let threshold = log_likelihood(linear) + 0.05 + 4.0 / count as f64;
        let best = scored.into_iter().filter(|(score, _)| *score > threshold).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or(linear, |(_, scaler)| scaler).standardised(&counts).blurred()
    }

    /// The linear scaler, which only standardises.
    pub fn linear(values: impl IntoIterator<Item = f64>) -> Self {
        let (counts, spread) = trim_outliers(value_counts(values));
        let [origin, unit] = [counts[counts.len() / 2].0, spread].map(|value| near(value, 0.1 * spread));
        Self { origin, unit, bent: false, mean: 0.0, sd: 1.0 }.standardised(&counts).blurred()
    }

    /// The linear or the logarithmic scaler, for `values` beside which these many more are `censored` below and above.
    ///
    /// It is the one with the straighter normal probability plot (regression on order statistics).
    pub fn censored(mut values: Vec<f64>, [below, above]: [usize; 2], is_positive: bool) -> Self {
        values.sort_by(f64::total_cmp);
        let (linear, total) = (Self::linear(values.iter().copied()), (below + values.len() + above) as f64);
        let unit = roundest(0.01 * values[0], 0.02 * values[0]);
        if !is_positive || unit <= 0.0 {
            return linear;
        }
        let counts = value_counts(values.iter().copied());
        let logarithmic = Self { origin: 0.0, unit, bent: true, mean: 0.0, sd: 1.0 }.standardised(&counts).blurred();
        let straightness = |scaler: &Self| {
            let standard = Vec::from_iter(values.iter().map(|&value| scaler.standardise(value)));
            let [mean, sd] = moments(standard.iter().copied());
            // Tukey's lambda distribution stands in for the normal one.
            let score = |rank: usize| {
                let level = (rank as f64 + 0.5) / total;
                level.powf(0.14) - (1.0 - level).powf(0.14)
            };
            (below..).zip(standard).map(|(rank, value)| score(rank) * (value - mean) / sd).sum::<f64>()
        };
        if straightness(&logarithmic) > straightness(&linear) { logarithmic } else { linear }
    }

    /// Rounds the moments, which for a few rows could be solved for their values.
    fn blurred(self) -> Self {
        Self { mean: near(self.mean, 0.01 * self.sd), sd: near(self.sd, 0.01 * self.sd), ..self }
    }

    fn standardised(self, counts: &[(f64, usize)]) -> Self {
        let bent: Vec<_> = counts.iter().map(|&(value, count)| (self.transform(value), count as f64)).collect();
        let total: f64 = bent.iter().map(|(_, count)| count).sum();
        let mean = bent.iter().map(|(value, count)| value * count).sum::<f64>() / total;
        let sd = (bent.iter().map(|(value, count)| (value - mean).powi(2) * count).sum::<f64>() / total).sqrt();
        Self { mean, sd: if sd > 0.0 { sd } else { 1.0 }, ..self }
    }

    fn transform(&self, value: f64) -> f64 {
        let plain = (value - self.origin) / self.unit;
        if self.bent { plain.asinh() } else { plain }
    }

    /// Maps a value to the model's units. NaN stays NaN.
    pub fn standardise(&self, value: f64) -> f64 {
        (self.transform(value) - self.mean) / self.sd
    }

    /// The log of the derivative of [`Self::standardise`], where it gives this value.
    pub fn log_jacobian(&self, standard: f64) -> f64 {
        let bent = if self.bent { (self.mean + self.sd * standard).abs() } else { 0.0 };
        // log cosh, which must not overflow.
        -self.sd.ln() - self.unit.ln() - (bent + (0.5 + 0.5 * (-2.0 * bent).exp()).ln())
    }

    /// The expectation in the column's units, where the model's value is normal with this mean and standard deviation.
    pub fn expect(&self, mean: f32, sd: f32) -> f64 {
        let (centre, spread) = (self.mean + self.sd * f64::from(mean), self.sd * f64::from(sd));
        let plain = if self.bent { centre.sinh() * (0.5 * spread * spread).min(50.0).exp() } else { centre };
        self.origin + self.unit * plain
    }
}
