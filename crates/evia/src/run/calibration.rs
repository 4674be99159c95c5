//! How surprising held-out rows were, which turns a new row's surprise into a p-value.

use serde::{Deserialize, Serialize};

/// One number for each of some rows that the model scoring them had not seen. It holds none of their cells.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Calibration {
    /// In ascending order.
    surprises: Vec<f32>,
    /// A hash of the training data, by which it is told from new data.
    pub training_data: u64,
}

impl Calibration {
    /// From the surprises of held-out rows.
    pub fn new(surprises: impl Iterator<Item = f32>, training_data: u64) -> Self {
        let mut surprises: Vec<f32> = surprises.filter(|surprise| surprise.is_finite()).collect();
        surprises.sort_by(f32::total_cmp);
        Self { surprises, training_data }
    }

    /// The share of rows that are at least as surprising, counting this one unless it `is_among` them already.
    pub fn p_value(&self, surprise: f32, is_among: bool) -> f64 {
        let (count, own) = (self.surprises.len(), usize::from(!is_among));
        let above = count - self.surprises.partition_point(|&other| other < surprise);
        (above + own).max(1) as f64 / (count + own).max(1) as f64
    }
}
