//! The metrics of a run, averaged between validations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::method::Metrics;

/// One line of the history.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Record {
    /// The steps taken.
    pub step: usize,
    /// The mean of each metric since the last line.
    pub figures: BTreeMap<String, f32>,
}

/// The lines so far, and the sums towards the next.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct History {
    /// The finished lines.
    pub records: Vec<Record>,
    open: BTreeMap<String, (f64, usize)>,
}

impl History {
    pub(super) fn add(&mut self, metrics: Metrics) {
        for (name, value) in metrics.into_iter().filter(|(_, value)| value.is_finite()) {
            let (sum, count) = self.open.entry(name.to_owned()).or_default();
            *sum += f64::from(value);
            *count += 1;
        }
    }

    pub(super) fn close(&mut self, step: usize) {
        let means = std::mem::take(&mut self.open).into_iter().map(|(name, (sum, n))| (name, (sum / n as f64) as f32));
        self.records.push(Record { step, figures: means.collect() });
    }

    /// The latest value of a metric.
    pub fn latest(&self, name: &str) -> Option<f32> {
        self.records.last()?.figures.get(name).copied()
    }
}
