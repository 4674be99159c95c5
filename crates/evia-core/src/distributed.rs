//! Data parallelism across processes (ranks). Until a program calls [`join`] it is the only rank, at no cost.
//!
//! Every rank must call the same tasks in the same order, from one thread at a time. Each takes a part of the rows,
//! and all end with the same model and the same results. Only the root, rank 0, writes files.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The collective operations between ranks, as in MPI. Each call returns once all ranks have made it.
pub trait Link: Send + Sync {
    /// All-reduce: replaces `values` by their sums over the ranks, with the same bits on every rank.
    fn sum(&self, values: &mut [f32]);

    /// All-gather: every rank's message, in rank order.
    fn gather(&self, message: &[u8]) -> Vec<Vec<u8>>;
}

struct Group {
    rank: usize,
    size: usize,
    link: Box<dyn Link>,
}

static GROUP: OnceLock<Group> = OnceLock::new();

/// Makes this process, for the rest of its life, this `rank` among `size`. Rank 0 is the root.
pub fn join(rank: usize, size: usize, link: Box<dyn Link>) {
    if size > 1 {
        GROUP.get_or_init(|| Group { rank, size, link });
    }
}

/// This process's rank, from 0.
pub fn rank() -> usize {
    GROUP.get().map_or(0, |group| group.rank)
}

/// The number of ranks.
pub fn size() -> usize {
    GROUP.get().map_or(1, |group| group.size)
}

/// Whether this is rank 0, which writes the files.
pub fn is_root() -> bool {
    rank() == 0
}

/// Waits for all ranks, and fails unless they have the same `value`. `what` names it in the error.
pub fn require_same(what: &str, value: &impl Serialize) -> Result<()> {
    let Some(group) = GROUP.get() else { return Ok(()) };
    let all = group.link.gather(&encode(value));
    let Some(rank) = all.iter().position(|theirs| *theirs != all[0]) else { return Ok(()) };
    let remedy = "Give every rank one command, and files that they all see";
    Err(Error::Data(format!("ranks 0 and {rank} do not have the same {what}. {remedy}")))
}

/// This rank's part of `count` items.
pub fn part(count: usize) -> Range<usize> {
    rank() * count / size()..(rank() + 1) * count / size()
}

/// The weighted mean of `values` over the ranks. The ranks' weights must sum to 1.
pub fn average(values: &[f32], weight: f32) -> Cow<'_, [f32]> {
    let Some(group) = GROUP.get().filter(|_| !values.is_empty()) else { return values.into() };
    let mut sums: Vec<f32> = values.iter().map(|value| value * weight).collect();
    group.link.sum(&mut sums);
    sums.into()
}

/// Every rank's items, in rank order.
pub fn gather<T: DeserializeOwned + Serialize>(own: Vec<T>) -> Vec<T> {
    let Some(group) = GROUP.get() else { return own };
    let decode = |message: Vec<u8>| postcard::from_bytes::<Vec<T>>(&message).expect("the members are in step");
    group.link.gather(&encode(&own)).into_iter().flat_map(decode).collect()
}

/// The root's value. Whatever decides what happens next goes through here, since clocks and roundings differ.
pub fn broadcast<T: DeserializeOwned + Serialize>(own: T) -> T {
    gather(vec![own]).swap_remove(0)
}

/// Runs `work` on this rank's part of the `items`, and passes all ranks' results to `consume` in order.
///
/// A part is whole runs of `chunk` items, so that its work rounds as it would in one process.
pub fn share<I, T: DeserializeOwned + Serialize, R>(
    items: &[I],
    chunk: usize,
    work: impl FnOnce(&[I], &mut dyn FnMut(T)) -> R,
    mut consume: impl FnMut(T),
) -> R {
    if size() == 1 {
        return work(items, &mut consume);
    }
    let Range { start, end } = part(items.len().div_ceil(chunk));
    let mut own = Vec::new();
    let outcome = work(&items[start * chunk..items.len().min(end * chunk)], &mut |result| own.push(result));
    gather(own).into_iter().for_each(consume);
    outcome
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data")
}
