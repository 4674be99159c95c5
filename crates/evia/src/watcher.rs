//! How a long job tells its caller what is happening.

/// Receives the messages and progress of a long job, and may stop it. `()` ignores everything.
///
/// Messages may name options, which [`crate::reword`] puts in a front end's own terms.
pub trait Watcher {
    /// Reports what is being done.
    fn note(&mut self, _text: &str) {}

    /// Reports something about the data that bears on the result. The user must see it, even when notes are hidden.
    fn warn(&mut self, text: &str) {
        self.note(&format!("warning: {text}"));
    }

    /// Reports a check that the model or its sampler failed. The user must see that too.
    fn warn_of_fit(&mut self, text: &str) {
        self.warn(text);
    }

    /// A message in this front end's terms, for text that is written to a file.
    fn reword(&self, message: &str) -> String {
        message.to_owned()
    }

    /// Reports the fraction of the current stage that is done, with a short status.
    fn progress(&mut self, _fraction: f64, _status: &str) {}

    /// Reports progress after some steps of training.
    fn stepped(&mut self, fraction: f64, status: &str) {
        self.progress(fraction, status);
    }

    /// Whether training should save its state and stop. All processes of a distributed job must agree.
    fn wants_stop(&self) -> bool {
        false
    }
}

impl Watcher for () {}
