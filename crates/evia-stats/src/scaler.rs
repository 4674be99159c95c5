//! The map from a column's numbers to values that are roughly standard normal.

use serde::{Deserialize, Serialize};

use crate::tally;

/// The most standard deviations that training and the encoder see. A wild value would swamp its row and its batch.
pub const FARTHEST: f32 = 10.0;

/// y = (bend((x - origin) / unit) - mean) / sd, where the bend is asinh or nothing.
///
/// With its origin at one end of the values, asinh is a logarithm that accepts zero. With its origin in their middle,
/// it draws in both tails.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Scaler {
    origin: f64,
    unit: f64,
    bent: bool,
    mean: f64,
    sd: f64,
}

/// A column's different values in ascending order without any that is absurdly far out, and the spread of their bulk.
pub fn bulk(mut tally: Vec<(f64, usize)>) -> (Vec<(f64, usize)>, f64) {
    let at = |share: f64| tally[((tally.len() - 1) as f64 * share).round() as usize].0;
    let (middle, spread) = (at(0.5), (at(0.8) / 2.0 - at(0.2) / 2.0).min(1e300) * 2.0);
    let spread = if spread > 0.0 { spread } else { middle.abs().max(1.0) };
    tally.retain(|(value, _)| (value - middle).abs() <= 1e5 * spread);
    (tally, spread)
}

impl Scaler {
    /// The scaler under which some known `values` look most nearly normal.
    pub fn fit(values: impl IntoIterator<Item = f64>) -> Self {
        let (tally, spread) = bulk(tally(values));
        let [low, middle, high] = [0, tally.len() / 2, tally.len() - 1].map(|place| tally[place].0);
        // Each value counts once, or a spike at one end would reward an ever sharper bend.
        let shown = tally.len().min(256);
        let points: Vec<_> = (0..shown).map(|it| (tally[it * (tally.len() - 1) / (shown - 1).max(1)].0, 1)).collect();
        let shaped = |origin: f64, unit: f64, bent: bool| Self { origin, unit, bent, mean: 0.0, sd: 1.0 };
        let log_likelihood = |scaler: Self| {
            let stretch = |x: f64| if scaler.bent { (x - scaler.origin).hypot(scaler.unit) } else { scaler.unit };
            -scaler.standardised(&points).sd.ln()
                - points.iter().map(|it| stretch(it.0).ln()).sum::<f64>() / shown as f64
        };
        let straight = shaped(middle, spread, false);
        let floor = if (0.0..spread).contains(&low) { 0.0 } else { low };
        let shapes = [(floor, 1.0), (floor, 0.3), (floor, 0.1), (floor, 0.01), (high, 1.0), (high, 0.3), (middle, 0.5)];
        let bent =
            shapes.map(|(origin, share)| shaped(origin, share * spread, true)).map(|it| (log_likelihood(it), it));
        let to_beat = log_likelihood(straight) + 0.05 + 4.0 / shown as f64;
        let best = bent.into_iter().filter(|(score, _)| *score > to_beat).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or(straight, |(_, scaler)| scaler).standardised(&tally)
    }

    /// The scaler that only standardises.
    pub fn straight(values: impl IntoIterator<Item = f64>) -> Self {
        let (tally, unit) = bulk(tally(values));
        Self { origin: tally[tally.len() / 2].0, unit, bent: false, mean: 0.0, sd: 1.0 }.standardised(&tally)
    }

    fn standardised(self, tally: &[(f64, usize)]) -> Self {
        let bent: Vec<_> = tally.iter().map(|&(value, count)| (self.bend(value), count as f64)).collect();
        let total: f64 = bent.iter().map(|(_, count)| count).sum();
        let mean = bent.iter().map(|(value, count)| value * count).sum::<f64>() / total;
        let sd = (bent.iter().map(|(value, count)| (value - mean).powi(2) * count).sum::<f64>() / total).sqrt();
        Self { mean, sd: if sd > 0.0 { sd } else { 1.0 }, ..self }
    }

    fn bend(&self, value: f64) -> f64 {
        let plain = (value - self.origin) / self.unit;
        if self.bent { plain.asinh() } else { plain }
    }

    /// A number in the model's units. NaN stays NaN.
    pub fn standardise(&self, value: f64) -> f64 {
        (self.bend(value) - self.mean) / self.sd
    }

    /// The log of the derivative of [`Self::standardise`], where it gives this value.
    pub fn log_jacobian(&self, standard: f64) -> f64 {
        let bent = if self.bent { (self.mean + self.sd * standard).abs() } else { 0.0 };
        // log cosh, which must not overflow.
        -self.sd.ln() - self.unit.ln() - (bent + (0.5 + 0.5 * (-2.0 * bent).exp()).ln())
    }

    /// The expected number, where the model's value is normal with this mean and standard deviation.
    pub fn expect(&self, mean: f32, sd: f32) -> f64 {
        let (centre, spread) = (self.mean + self.sd * f64::from(mean), self.sd * f64::from(sd));
        let plain = if self.bent { centre.sinh() * (0.5 * spread * spread).min(50.0).exp() } else { centre };
        self.origin + self.unit * plain
    }
}
