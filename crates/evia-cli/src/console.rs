//! Progress and messages on standard error, results on standard output.

use std::collections::HashSet;
use std::io::{self, ErrorKind, IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use evia::task::Watcher;
use evia::{Error, distributed};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use serde_json::Value;

use crate::options::Global;
use crate::wording::reword;

const TICKS: u64 = 10_000;
/// How often progress is written to a log, which cannot redraw a bar.
const LOG_EVERY: Duration = Duration::from_secs(20);

static CATCHING: AtomicBool = AtomicBool::new(false);
static STOP: AtomicBool = AtomicBool::new(false);

pub struct Console {
    bar: Option<ProgressBar>,
    logged: Instant,
    quiet: bool,
    json: bool,
    printed: io::Result<()>,
    warnings: HashSet<String>,
}

impl Console {
    pub fn new(global: &Global) -> Self {
        Self {
            bar: None,
            logged: Instant::now(),
            quiet: global.quiet,
            json: global.json,
            printed: Ok(()),
            warnings: HashSet::new(),
        }
    }

    /// While `catching`, the first Ctrl-C asks training to save and stop. Any other ends the program.
    ///
    /// An MPI launcher gives its ranks no time to save, so with several ranks the last checkpoint stands.
    pub fn catch_interrupts(&self, catching: bool) {
        CATCHING.store(catching && distributed::size() == 1, Ordering::Relaxed);
        // If this fails, either it is set already, or the signal ends the program and the last checkpoint stands.
        let _ = ctrlc::set_handler(|| {
            if STOP.swap(true, Ordering::Relaxed) || !CATCHING.load(Ordering::Relaxed) {
                std::process::exit(130);
            }
        });
    }

    pub fn was_stopped(&self) -> bool {
        STOP.load(Ordering::Relaxed)
    }

    /// Prints a message that `--quiet` does not hide.
    pub fn announce(&mut self, label: &str, text: &str) {
        self.say(&format!("{label}: {text}"));
    }

    /// Says why the command failed. Any rank prints this, since it may be the only one that knows.
    pub fn fail(&mut self, error: &Error) {
        self.clear();
        let place = if distributed::is_root() { String::new() } else { format!(" on rank {}", distributed::rank()) };
        let _ = stderr().write_all(reword(&format!("error{place}: {error}\n")).as_bytes());
    }

    /// Prints the command's result, as JSON or else as `text`.
    pub fn result(&mut self, json: Value, text: &str) {
        self.clear();
        if distributed::is_root() {
            let text = if self.json { format!("{json}\n") } else { reword(text) };
            self.printed = stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush());
        }
    }

    /// Fails if the result could not be printed. A reader that has gone away, as `head` does, is no failure.
    pub fn finish(&mut self) -> evia::Result<()> {
        match std::mem::replace(&mut self.printed, Ok(())) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            printed => printed.map_err(Error::io("write", "standard output".as_ref())),
        }
    }

    fn say(&mut self, text: &str) {
        self.clear();
        if distributed::is_root() {
            let _ = writeln!(stderr(), "{}", reword(text));
        }
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Watcher for Console {
    fn note(&mut self, text: &str) {
        if !self.quiet {
            self.say(text);
        }
    }

    fn warn(&mut self, text: &str) {
        // The fills and the draws of one table have the same warnings.
        if self.warnings.insert(text.to_owned()) {
            self.announce("warning", text);
        }
    }

    fn reword(&self, message: &str) -> String {
        reword(message)
    }

    fn progress(&mut self, fraction: f64, status: &str) {
        if self.quiet || !distributed::is_root() {
            return;
        }
        let position = (fraction * TICKS as f64) as u64;
        if self.bar.as_ref().is_some_and(|bar| position < bar.position()) {
            self.clear();
        }
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {eta} left  {wide_msg}");
            let bar = ProgressBar::new(TICKS).with_style(style.expect("a valid template")).with_position(position);
            bar.reset_eta();
            bar
        });
        bar.set_position(position);
        bar.set_message(status.to_owned());
        if !stderr().is_terminal() && self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            let _ = writeln!(stderr(), "{:3.0}%  {:#} left  {status}", 100.0 * fraction, HumanDuration(bar.eta()));
        }
    }

    fn wants_stop(&self) -> bool {
        self.was_stopped()
    }
}
