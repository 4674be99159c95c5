//! Long work on threads of its own, while the calling thread lets go of the interpreter and listens.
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

/// How often progress is passed on, and signals are looked for.
const PULSE: Duration = Duration::from_millis(50);

/// Something for the calling thread to do, given its `evia._job.Job`.
type Errand = Box<dyn FnOnce(&Bound<PyAny>) -> PyResult<()> + Send>;

/// The work's line to the calling thread.
#[derive(Clone)]
pub struct Link {
    pub seed: u64,
    errands: Sender<Errand>,
    reported: Instant,
}

fn abandon() -> ! {
    // Unlike a panic, this prints nothing.
    resume_unwind(Box::new(()))
}

impl Link {
    fn tell(&self, errand: impl FnOnce(&Bound<PyAny>) -> PyResult<()> + Send + 'static) {
        self.errands.send(Box::new(errand)).unwrap_or_else(|_| abandon());
    }

    /// Has the calling thread run `question`, and waits for the answer. An exception ends the job.
    pub fn ask<T: Send + 'static>(&self, question: impl FnOnce(Python) -> PyResult<T> + Send + 'static) -> T {
        let (reply, answer) = channel();
        self.tell(move |job| question(job.py()).map(|found| _ = reply.send(found)));
        answer.recv().unwrap_or_else(|_| abandon())
    }
}

impl Watcher for Link {
    fn caution(&mut self, text: &str) {
        let text = reword(text);
        self.tell(move |job| job.call_method1("warn", (text,)).map(drop));
    }

    fn reword(&self, message: &str) -> String {
        reword(message)
    }

    fn progress(&mut self, share: f64, status: &str) {
        if self.reported.elapsed() >= PULSE {
            let status = status.to_owned();
            self.tell(move |job| job.call_method1("progress", (share, status)).map(drop));
            self.reported = Instant::now();
        }
    }
}

/// Threads for one call. Rayon's global pool is never started, since a forked process would inherit it without its threads.
pub fn pool(threads: usize) -> PyResult<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    pool.map_err(|error| SettingError::new_err(format!("cannot start the threads: {error}. Lower `threads`")))
}

/// Does `work` for a Python `Job`.
pub fn run<T: Send + 'static>(
    job: &Bound<PyAny>,
    work: impl FnOnce(&mut Link) -> evia::Result<T> + Send + 'static,
) -> PyResult<T> {
    let pool = pool(job.getattr("threads")?.extract()?)?;
    let ((errands, mut inbox), (finish, result)) = (channel::<Errand>(), channel());
    let mut link = Link { seed: job.getattr("seed")?.extract()?, errands, reported: Instant::now() };
    pool.spawn(move || _ = finish.send(catch_unwind(AssertUnwindSafe(|| work(&mut link)))));
    loop {
        let inbox = &mut inbox;
        match job.py().detach(move || inbox.recv_timeout(PULSE)) {
            Ok(errand) => errand(job)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        job.py().check_signals()?;
    }
    match result.recv() {
        Ok(Ok(outcome)) => outcome.map_err(exception),
        _ => Err(PyRuntimeError::new_err(
            "evia met a fault of its own, which it wrote to standard error. Please report it",
        )),
    }
}

/// The Python exception with an error's message.
pub fn exception(error: Error) -> PyErr {
    let message = reword(&error.to_string());
    match error {
        Error::Io { source, .. } => std::io::Error::new(source.kind(), message).into(),
        Error::Setting(_) => SettingError::new_err(message),
        Error::Diverged { .. } => DivergedError::new_err(message),
        _ => DataError::new_err(message),
    }
}
