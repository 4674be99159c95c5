//! A run's history as `metrics.csv`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evia_data::replace;
use evia_latent::train::{History, Record};

use super::{RunFile, RunFolder};
use crate::Result;

impl RunFolder {
    /// Replaces `metrics.csv`.
    pub fn write_metrics(&self, history: &History) -> Result<()> {
        let names = BTreeSet::from_iter(history.records.iter().flat_map(|it| it.figures.keys()).map(String::as_str));
        replace(&self.file(RunFile::Metrics), |writer| {
            let mut table = csv::Writer::from_writer(writer);
            table.write_record(["step"].iter().chain(&names))?;
            for record in &history.records {
                let cell = |name: &&str| record.figures.get(*name).map(f32::to_string).unwrap_or_default();
                table.write_record([record.step.to_string()].into_iter().chain(names.iter().map(cell)))?;
            }
            table.flush()
        })
    }
}

/// The history in a run folder, if it has a readable one.
pub fn read_metrics(folder: &Path) -> Option<History> {
    let record = |line: csv::Result<BTreeMap<String, Option<f64>>>| {
        let mut line = line.ok()?;
        let step = line.remove("step")?? as usize;
        Some(Record { step, figures: line.into_iter().filter_map(|(name, it)| Some((name, it? as f32))).collect() })
    };
    let mut history = History::default();
    let mut table = csv::Reader::from_path(RunFile::Metrics.within(folder)).ok()?;
    history.records = table.deserialize().map(record).collect::<Option<_>>()?;
    Some(history)
}
