//! Whole jobs, as the command line runs them.

mod budget;
mod compare;
mod forecast;
mod hide;
mod impute;
mod infer;
mod inpaint;
mod regress;
mod run;
mod sample;
mod score;
mod selfcheck;
mod session;
mod solve;
mod summary;
mod train;

use std::time::{Duration, Instant};

pub use compare::{Comparison, Difference, Entrant, Standing, compare};
pub use impute::{imputations, impute, reconstruct_table};
pub use infer::{encode, reconstruct_images};
pub use inpaint::{Inpainted, inpaint};
use rayon::prelude::*;
pub use regress::{Accuracy, NewRows, Prediction, RegressionPlan, accuracy, predict};
pub use run::Run;
pub use sample::{decode_images, decode_table, interpolate_images, sample_images, sample_table};
pub use score::{Acquaintance, Culprit, RowScore, Scores, evidences, score};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use session::Trained;
pub use solve::{Problem, Solution};
pub use summary::summarise;
pub use train::{Purpose, TrainRequest, deadline, resume, train, train_for, train_in_memory};

pub use crate::run::ColumnCheck;
use crate::tensor::len_of;
use crate::{Error, Result, team};

/// Hears from a long job, and may stop it. `()` hears nothing.
pub trait Watcher {
    /// What is being done.
    fn note(&mut self, _text: &str) {}

    /// Something about the data that may change how far a result is trusted.
    fn caution(&mut self, text: &str) {
        self.note(&format!("note: {text}"));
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

/// The most values in a result.
const MOST_VALUES: usize = 1 << 30;

/// Refuses a result of this shape if it would not fit in memory.
pub fn check_size(shape: &[usize], remedy: &str) -> Result<()> {
    match len_of(shape) {
        ..=MOST_VALUES => Ok(()),
        _ => Err(Error::Data(format!("a result of shape {shape:?} is past the limit of 2^30 values. {remedy}"))),
    }
}

/// How many rows to take at once, when each becomes `values_per_row` values.
fn chunk_rows(values_per_row: usize) -> usize {
    ((1 << 19) / values_per_row).clamp(4, 256)
}

/// Runs `work` on chunks of `size` of the `items` on all threads, and hands `consume` the results in order.
fn in_chunks<I: Sync, T: Send>(
    items: &[I],
    size: usize,
    watcher: &mut dyn Watcher,
    status: &str,
    work: impl Fn(&[I]) -> T + Sync,
    mut consume: impl FnMut(T),
) {
    let (mut done, mut chunks_each) = (0, 1);
    while done < items.len() {
        watcher.progress(done as f64 / items.len() as f64, status);
        let (wave, start) =
            ((chunks_each * size * rayon::current_num_threads()).min(items.len() - done), Instant::now());
        items[done..][..wave].par_chunks(size).map(&work).collect::<Vec<T>>().into_iter().for_each(&mut consume);
        done += wave;
        // Long waves waste less on uneven chunks, but the watcher must not wait long to hear.
        if start.elapsed() < Duration::from_secs(1) {
            chunks_each = (2 * chunks_each).min(8);
        }
    }
}

/// The same, where each member of a team takes a part of the items.
fn in_shared_chunks<I: Sync, T: DeserializeOwned + Send + Serialize>(
    items: &[I],
    size: usize,
    watcher: &mut dyn Watcher,
    status: &str,
    work: impl Fn(&[I]) -> T + Sync,
    consume: impl FnMut(T),
) {
    team::share(items, size, |own, emit| in_chunks(own, size, watcher, status, work, emit), consume);
}

fn needs(kind: &str) -> Error {
    Error::Data(format!("this takes a model that was trained on {kind}"))
}
