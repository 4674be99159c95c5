//! Measures the time that a run spends on training steps, across stops and resumes.

use std::path::PathBuf;
use std::time::Instant;

use evia::Result;
use evia::data::write_file;
use evia::task::Watcher;
use serde_json::json;

/// The seconds between two entries of the log.
const LOG_INTERVAL: f64 = 5.0;

pub struct Stopwatch<'a> {
    watcher: &'a mut dyn Watcher,
    file: PathBuf,
    /// Fractions of the run, each with the seconds that it took to get there, in order.
    log: Vec<[f64; 2]>,
    /// When this process's latest step ended.
    last_step: Option<Instant>,
}

impl<'a> Stopwatch<'a> {
    /// Forwards notes and progress to `watcher`, and continues the log in `file`, if there is one.
    pub fn new(watcher: &'a mut dyn Watcher, file: PathBuf) -> Self {
        let log = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { watcher, file, log: log.unwrap_or_default(), last_step: None }
    }

    fn seconds(&self) -> f64 {
        self.log.last().map_or(0.0, |entry| entry[1])
    }

    fn save(&self) -> Result<()> {
        write_file(&self.file, json!(self.log).to_string())
    }

    pub fn stop(self) -> Result<f64> {
        self.save().map(|()| self.seconds())
    }
}

impl Watcher for Stopwatch<'_> {
    fn note(&mut self, text: &str) {
        self.watcher.note(text);
    }

    fn progress(&mut self, fraction: f64, status: &str) {
        self.watcher.progress(fraction, status);
    }

    fn stepped(&mut self, fraction: f64, status: &str) {
        self.watcher.stepped(fraction, status);
        let Some(before) = self.last_step.replace(Instant::now()) else {
            // The steps since the last checkpoint are taken again, and must not count twice.
            self.log.retain(|entry| entry[0] < fraction);
            self.log.extend([[fraction, self.seconds()]; 2]);
            return;
        };
        let entry = [fraction, self.seconds() + before.elapsed().as_secs_f64()];
        self.log.pop();
        let is_due = entry[1] >= self.seconds() + LOG_INTERVAL || fraction == 1.0;
        self.log.extend(std::iter::repeat_n(entry, 1 + usize::from(is_due)));
        if is_due {
            // If this fails, so will the same write when the run ends.
            let _ = self.save();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_run_keeps_the_time_of_the_steps_that_it_does_not_repeat() {
        let folder = tempfile::tempdir().unwrap();
        let (file, watcher) = (folder.path().join("seconds.json"), &mut ());
        std::fs::write(&file, "[[0.2, 100], [0.4, 200], [0.6, 300]]").unwrap();
        assert_eq!(Stopwatch::new(watcher, file.clone()).stop().unwrap(), 300.0);
        let mut stopwatch = Stopwatch::new(watcher, file);
        stopwatch.stepped(0.5, "step 50/100");
        assert_eq!(stopwatch.stop().unwrap(), 200.0);
    }
}
