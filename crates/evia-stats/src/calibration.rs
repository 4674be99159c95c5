//! How surprising held-out rows were, which turns a new row's surprise into a p-value.

use std::f32::consts::PI;

use serde::{Deserialize, Serialize};

use crate::quantile;

/// How unusual a row is among the model's own rows with the same gaps.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct AnomalyScore {
    /// By its evidence and by its blurred density, each roughly as a standard normal score. NaN if it has no cells.
    pub views: [f32; 2],
    /// Their correlation under those gaps.
    pub correlation: f32,
}

/// One number for each of some rows that the model scoring them had not seen. It holds none of their cells.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Calibration {
    /// Each view's centre and spread among those rows, which the model fits less well than its own.
    scales: [[f32; 2]; 2],
    /// Their statistics, in ascending order.
    statistics: Vec<f32>,
}

impl Calibration {
    /// From the surprises of held-out rows.
    pub fn new(surprises: &[AnomalyScore]) -> Self {
        let sound = || surprises.iter().filter(|it| (it.views[0] + it.views[1]).is_finite());
        let scale = |view: usize| {
            let all: Vec<f32> = sound().map(|it| it.views[view]).collect();
            // A few rows that are wild in one view must not mute it.
            let share = 0.95f32.min(1.0 - 4.0 / all.len() as f32).max(0.6);
            let [middle, high] = [0.5, share].map(|share| quantile(all.clone(), share));
            // Tukey's approximation to the normal quantile of that share.
            let normal = 4.91 * (share.powf(0.14) - (1.0 - share).powf(0.14));
            if high > middle { [middle, (high - middle) / normal] } else { [0.0, 1.0] }
        };
        let mut calibration = Self { scales: [0, 1].map(scale), statistics: Vec::new() };
        calibration.statistics = sound().map(|&it| calibration.statistic(it)).collect();
        calibration.statistics.sort_by(f32::total_cmp);
        calibration
    }

    /// The greater view, standardised by the mean and variance of the greater of two correlated normals.
    fn statistic(&self, AnomalyScore { views, correlation }: AnomalyScore) -> f32 {
        let [one, other] = [0, 1].map(|view| (views[view] - self.scales[view][0]) / self.scales[view][1]);
        let square = (1.0 - correlation) / PI;
        (one.max(other) - square.sqrt()) / (1.0 - square).sqrt()
    }

    /// The share of rows that are at least as surprising, counting this one unless it `is_among` them already.
    pub fn p_value(&self, surprise: AnomalyScore, is_among: bool) -> f64 {
        let statistic = self.statistic(surprise);
        self.share(self.statistics.len() - self.statistics.partition_point(|&other| other < statistic), is_among)
    }

    /// The smallest p-value that it can give.
    pub fn least_p_value(&self, is_among: bool) -> f64 {
        self.share(0, is_among)
    }

    fn share(&self, above: usize, is_among: bool) -> f64 {
        let own = usize::from(!is_among);
        (above + own).max(1) as f64 / (self.statistics.len() + own).max(1) as f64
    }
}
