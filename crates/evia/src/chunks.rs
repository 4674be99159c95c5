//! Work on many rows, in chunks that bound its memory and are shared among threads and processes.

use std::time::{Duration, Instant};

use evia_core::len_of;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, Watcher, distributed};

const MAX_RESULT_VALUES: usize = 1 << 30;

/// Refuses a result of this shape if it would not fit in memory.
pub fn check_size(shape: &[usize], remedy: &str) -> Result<()> {
    match len_of(shape) {
        ..=MAX_RESULT_VALUES => Ok(()),
        _ => Err(Error::Data(format!("a result of shape {shape:?} is past the limit of 2^30 values. {remedy}"))),
    }
}

/// How many rows to take at once, when each becomes `values_per_row` values.
pub fn chunk_rows(values_per_row: usize) -> usize {
    ((1 << 19) / values_per_row).clamp(4, 256)
}

/// Runs `work` on chunks of `size` of the `items` on all threads, and hands `consume` the results in order.
pub fn in_chunks<I: Sync, T: Send>(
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
        let wave = (chunks_each * size * rayon::current_num_threads()).min(items.len() - done);
        let start = Instant::now();
        items[done..][..wave].par_chunks(size).map(&work).collect::<Vec<T>>().into_iter().for_each(&mut consume);
        done += wave;
        // Long waves waste less on uneven chunks, but the watcher must not wait long to hear.
        if start.elapsed() < Duration::from_secs(1) {
            chunks_each = (2 * chunks_each).min(8);
        }
    }
}

/// Like [`in_chunks`], but each process of a distributed job takes a part of the items.
pub fn in_shared_chunks<I: Sync, T: DeserializeOwned + Send + Serialize>(
    items: &[I],
    size: usize,
    watcher: &mut dyn Watcher,
    status: &str,
    work: impl Fn(&[I]) -> T + Sync,
    consume: impl FnMut(T),
) {
    distributed::share(items, size, |own, emit| in_chunks(own, size, watcher, status, work, emit), consume);
}
