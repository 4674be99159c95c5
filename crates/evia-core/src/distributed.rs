//! Several processes that run one job. Unless a program joins a team, it is a team of one and nothing here costs anything.
//!
//! Every member must call the same tasks in the same order, from one thread at a time. Each takes a part of the rows,
//! and all end with the same model and the same results. Only the leader writes files.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// How the members reach one another. Each call returns once all have made it.
pub trait Link: Send + Sync {
    /// Replaces `values` by their sums over the team, to the same bits on every member.
    fn sum(&self, values: &mut [f32]);

    /// Every member's message, in the order of their ranks.
    fn gather(&self, message: &[u8]) -> Vec<Vec<u8>>;
}

struct Team {
    rank: usize,
    size: usize,
    link: Box<dyn Link>,
}

static TEAM: OnceLock<Team> = OnceLock::new();

/// Makes this process, for the rest of its life, the member with this `rank` among `size`. Rank 0 leads.
pub fn join(rank: usize, size: usize, link: Box<dyn Link>) {
    if size > 1 {
        TEAM.get_or_init(|| Team { rank, size, link });
    }
}

/// This member's number, from 0.
pub fn rank() -> usize {
    TEAM.get().map_or(0, |team| team.rank)
}

/// The number of members.
pub fn size() -> usize {
    TEAM.get().map_or(1, |team| team.size)
}

/// Whether this is the member that writes.
pub fn is_root() -> bool {
    rank() == 0
}

/// Waits for all members, and fails unless they have the same `value`. `what` names it in the error.
pub fn require_same(what: &str, value: &impl Serialize) -> Result<()> {
    let Some(team) = TEAM.get() else { return Ok(()) };
    let all = team.link.gather(&encode(value));
    match all.iter().position(|theirs| *theirs != all[0]) {
        None => Ok(()),
        Some(rank) => Err(Error::Data(format!(
            "ranks 0 and {rank} do not have the same {what}. Give every rank one command, and files that they all see"
        ))),
    }
}

/// This member's part of `count` items.
pub fn part(count: usize) -> Range<usize> {
    rank() * count / size()..(rank() + 1) * count / size()
}

/// The sum over the team of each member's `values` times its `weight`. The weights must sum to 1.
pub fn average(values: &[f32], weight: f32) -> Cow<'_, [f32]> {
    let Some(team) = TEAM.get().filter(|_| !values.is_empty()) else { return values.into() };
    let mut sums: Vec<f32> = values.iter().map(|value| value * weight).collect();
    team.link.sum(&mut sums);
    sums.into()
}

/// Every member's items, in the order of their ranks.
pub fn gather<T: DeserializeOwned + Serialize>(own: Vec<T>) -> Vec<T> {
    let Some(team) = TEAM.get() else { return own };
    let decode = |message: Vec<u8>| postcard::from_bytes::<Vec<T>>(&message).expect("the members are in step");
    team.link.gather(&encode(&own)).into_iter().flat_map(decode).collect()
}

/// The leader's value. Whatever decides what happens next goes through here, since clocks and roundings differ.
pub fn broadcast<T: DeserializeOwned + Serialize>(own: T) -> T {
    gather(vec![own]).swap_remove(0)
}

/// Has `work` make results from this member's part of the `items`, and hands `consume` all members' in order.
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
    let (mut own, Range { start, end }) = (Vec::new(), part(items.len().div_ceil(chunk)));
    let outcome = work(&items[start * chunk..items.len().min(end * chunk)], &mut |result| own.push(result));
    gather(own).into_iter().for_each(consume);
    outcome
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data")
}
