//! Runs long work on a thread pool, while the calling thread releases the GIL and handles its messages.
//!
//! Only the calling thread ever runs Python. When it leaves with an exception, as on Ctrl-C, it does not wait: the work
//! unwinds when it next tries to report. No job writes a file, so that loses nothing.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use evia::Error;
use evia::task::Watcher;
use pyo3::exceptions::PyRuntimeError;
use pyo3::import_exception;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::wording::reword;

import_exception!(evia._errors, DataError);
import_exception!(evia._errors, DivergedError);
import_exception!(evia._errors, SettingError);

/// How often progress is forwarded and signals are checked.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A closure for the calling thread to run, given its `evia._job.Job`.
type Message = Box<dyn FnOnce(&Bound<PyAny>) -> PyResult<()> + Send>;

/// A worker's channel to the calling thread.
#[derive(Clone)]
pub struct Link {
    pub seed: u64,
    messages: Sender<Message>,
    reported: Instant,
}

fn abandon() -> ! {
    // Unlike a panic, this prints nothing.
    resume_unwind(Box::new(()))
}

impl Link {
    fn send(&self, message: impl FnOnce(&Bound<PyAny>) -> PyResult<()> + Send + 'static) {
        self.messages.send(Box::new(message)).unwrap_or_else(|_| abandon());
    }

    /// Has the calling thread run `question`, and waits for the answer. An exception ends the job.
    pub fn ask<T: Send + 'static>(&self, question: impl FnOnce(Python) -> PyResult<T> + Send + 'static) -> T {
        let (reply, answer) = channel();
        self.send(move |job| question(job.py()).map(|found| _ = reply.send(found)));
        answer.recv().unwrap_or_else(|_| abandon())
    }
}

impl Watcher for Link {
    fn warn(&mut self, text: &str) {
        let text = reword(text);
        self.send(move |job| job.call_method1("warn", (text,)).map(drop));
    }

    fn warn_of_fit(&mut self, text: &str) {
        let text = reword(text);
        self.send(move |job| job.call_method1("warn_of_fit", (text,)).map(drop));
    }

    fn reword(&self, message: &str) -> String {
        reword(message)
    }

    fn progress(&mut self, fraction: f64, status: &str) {
        if self.reported.elapsed() >= POLL_INTERVAL {
            let status = status.to_owned();
            self.send(move |job| job.call_method1("progress", (fraction, status)).map(drop));
            self.reported = Instant::now();
        }
    }
}

/// A pool for one call. Rayon's global pool is never started: a forked process would inherit it without its threads.
pub fn pool(threads: usize) -> PyResult<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    pool.map_err(|error| SettingError::new_err(format!("cannot start the threads: {error}. Lower `threads`")))
}

/// Runs `work` with the seed and threads of a Python `Job`, which receives its progress and warnings.
pub fn run<T: Send + 'static>(
    job: &Bound<PyAny>,
    work: impl FnOnce(&mut Link) -> evia::Result<T> + Send + 'static,
) -> PyResult<T> {
    let pool = pool(job.getattr("threads")?.extract()?)?;
    let ((messages, mut inbox), (finish, result)) = (channel::<Message>(), channel());
    let mut link = Link { seed: job.getattr("seed")?.extract()?, messages, reported: Instant::now() };
    pool.spawn(move || _ = finish.send(catch_unwind(AssertUnwindSafe(|| work(&mut link)))));
    loop {
        let inbox = &mut inbox;
        match job.py().detach(move || inbox.recv_timeout(POLL_INTERVAL)) {
            Ok(message) => message(job)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        job.py().check_signals()?;
    }
    let bug = "evia met a fault of its own, which it wrote to standard error. Please report it";
    let Ok(Ok(outcome)) = result.recv() else { return Err(PyRuntimeError::new_err(bug)) };
    outcome.map_err(exception)
}

/// Converts an error to the matching Python exception.
pub fn exception(error: Error) -> PyErr {
    let message = reword(&error.to_string());
    match error {
        Error::Io { source, .. } => std::io::Error::new(source.kind(), message).into(),
        Error::Setting(_) => SettingError::new_err(message),
        Error::Diverged { .. } => DivergedError::new_err(message),
        _ => DataError::new_err(message),
    }
}
