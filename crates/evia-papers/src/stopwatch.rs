//! The time that a run has spent on its steps, over all of its sittings.

use std::path::PathBuf;
use std::time::Instant;

use evia::Result;
use evia::data::write_file;
use evia::task::Watcher;
use serde_json::json;

/// The seconds between two entries of the log.
const EVERY: f64 = 5.0;

pub struct Stopwatch<'a> {
    watcher: &'a mut dyn Watcher,
    file: PathBuf,
    /// Shares of the run, with the seconds in which it reached them. The last is the latest.
    log: Vec<[f64; 2]>,
    /// When this sitting's latest step ended.
    ticked: Option<Instant>,
}

impl<'a> Stopwatch<'a> {
    /// Passes all on to `watcher`, and carries on from the log in `file`, if there is one.
    pub fn new(watcher: &'a mut dyn Watcher, file: PathBuf) -> Self {
        let log = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { watcher, file, log: log.unwrap_or_default(), ticked: None }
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

    fn progress(&mut self, share: f64, status: &str) {
        self.watcher.progress(share, status);
    }

    fn stepped(&mut self, share: f64, status: &str) {
        self.watcher.stepped(share, status);
        let Some(before) = self.ticked.replace(Instant::now()) else {
            // The steps since the last checkpoint are taken again, and must not count twice.
            self.log.retain(|entry| entry[0] < share);
            self.log.extend([[share, self.seconds()]; 2]);
            return;
        };
        let entry = [share, self.seconds() + before.elapsed().as_secs_f64()];
        self.log.pop();
        let is_due = entry[1] >= self.seconds() + EVERY || share == 1.0;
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
