//! Conformal calibration: the anomaly scores of held-out rows turn a new row's score into a p-value.

use crate::roundest;
use std::f32::consts::PI;

use serde::{Deserialize, Serialize};

use crate::quantile;

/// How anomalous a row is, compared with the model's own rows under the same pattern of missing values.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct AnomalyScore {
    /// Two approximate z-scores, of the row's evidence and of its smoothed density. NaN if all its cells are missing.
    pub views: [f32; 2],
    /// The correlation between the two z-scores under that pattern of missing values.
    pub correlation: f32,
}

/// The null distribution of the anomaly statistic, from out-of-fold rows. It holds none of their cells.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Calibration {
    /// Each view's location and scale among the held-out rows, which the model fits less well than its own.
    scales: [[f32; 2]; 2],
    /// For each held-out row, a number between its statistic and the next greater one, in ascending order.
    statistics: Vec<f32>,
}

impl Calibration {
    /// Calibrates on the scores of held-out rows.
    pub fn new(scores: &[AnomalyScore]) -> Self {
        let finite = || scores.iter().filter(|score| (score.views[0] + score.views[1]).is_finite());
        let scale = |view: usize| {
            let all: Vec<f32> = finite().map(|score| score.views[view]).collect();
            // Quantiles, so that a few outliers in one view do not inflate its scale.
            let level = 0.95f32.min(1.0 - 4.0 / all.len() as f32).max(0.6);
            let [median, high] = [0.5, level].map(|level| quantile(all.clone(), level));
            // Tukey's lambda approximation to the normal quantile at that level.
            let normal = 4.91 * (level.powf(0.14) - (1.0 - level).powf(0.14));
            if high > median { [median, (high - median) / normal] } else { [0.0, 1.0] }
        };
        let mut calibration = Self { scales: [0, 1].map(scale), statistics: Vec::new() };
        calibration.statistics = finite().map(|&score| calibration.statistic(score)).collect();
        calibration.statistics.sort_by(f32::total_cmp);
        // A row's exact statistic would show that it was in the data. Any cut below the next one ranks it the same.
        let (mut next, mut cut) = (f32::INFINITY, 0.0);
        for statistic in calibration.statistics.iter_mut().rev() {
            if *statistic < next {
                let (own, gap) = (f64::from(*statistic), f64::from(next - *statistic).min(1.0));
                let rounded = roundest(own + 0.25 * gap, own + 0.75 * gap) as f32;
                (cut, next) = (if rounded < next { rounded } else { *statistic }, *statistic);
            }
            *statistic = cut;
        }
        calibration
    }

    /// The larger view, standardised by the mean and variance of the maximum of two correlated normals.
    fn statistic(&self, AnomalyScore { views, correlation }: AnomalyScore) -> f32 {
        let [one, other] = [0, 1].map(|view| (views[view] - self.scales[view][0]) / self.scales[view][1]);
        let square = (1.0 - correlation) / PI;
        (one.max(other) - square.sqrt()) / (1.0 - square).sqrt()
    }

    /// The fraction of rows that are at least as anomalous, counting this one unless it `is_among` them already.
    pub fn p_value(&self, score: AnomalyScore, is_among: bool) -> f64 {
        let statistic = self.statistic(score);
        let below = self.statistics.partition_point(|&other| other < statistic);
        self.tail_fraction(self.statistics.len() - below, is_among)
    }

    /// The smallest value that [`Self::p_value`] can return.
    pub fn min_p_value(&self, is_among: bool) -> f64 {
        self.tail_fraction(0, is_among)
    }

    fn tail_fraction(&self, above: usize, is_among: bool) -> f64 {
        let own = usize::from(!is_among);
        (above + own).max(1) as f64 / (self.statistics.len() + own).max(1) as f64
    }
}
