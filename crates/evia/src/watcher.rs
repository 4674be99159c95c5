//! How a long job tells its caller what is happening.

/// Receives the messages and progress of a long job, and may stop it. `()` ignores everything.
///
/// Messages may name options, which [`crate::reword`] puts in a front end's own terms.
pub trait Watcher {
    /// What is being done.
    fn note(&mut self, _text: &str) {}

    /// Something about the data that may change how far a result is trusted.
    fn caution(&mut self, text: &str) {
        self.note(&format!("note: {text}"));
    }

    /// Something that the user must see, even when notes are hidden.
    fn warn(&mut self, text: &str) {
        self.caution(text);
    }

    /// A message in this front end's terms, for text that is written to a file.
    fn reword(&self, message: &str) -> String {
        message.to_owned()
    }

    /// The share of the present stage that is done, and a few words on it.
    fn progress(&mut self, _share: f64, _status: &str) {}

    /// The same, after some steps of training.
    fn stepped(&mut self, share: f64, status: &str) {
        self.progress(share, status);
    }

    /// Whether training should save its state and stop. A team's members must all say the same.
    fn wants_stop(&self) -> bool {
        false
    }
}

impl Watcher for () {}
