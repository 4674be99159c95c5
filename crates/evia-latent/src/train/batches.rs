//! Which rows each step sees.

use rand::seq::SliceRandom;

use crate::{Key, Observed};

/// Data that can be gathered by row number.
pub trait Rows: Sync {
    /// The number of rows.
    fn count(&self) -> usize;

    /// These rows, in this order and in the units of this ensemble member.
    fn batch(&self, member: usize, rows: &[usize]) -> Observed;
}

/// Minibatches from shuffled epochs. The rows left over differ from epoch to epoch.
pub(crate) struct Batches {
    size: usize,
    key: Key,
    shuffled: Option<(usize, Vec<usize>)>,
}

impl Batches {
    pub fn new(size: usize, key: Key) -> Self {
        Self { size, key, shuffled: None }
    }

    /// `rows` must be the same at every call.
    pub fn at(&mut self, step: usize, rows: &[usize]) -> Vec<usize> {
        let size = self.size.min(rows.len());
        let per_epoch = rows.len() / size;
        let epoch = step / per_epoch;
        self.shuffled.take_if(|(shuffled_for, _)| *shuffled_for != epoch);
        let (_, order) = self.shuffled.get_or_insert_with(|| {
            let mut order = rows.to_vec();
            order.shuffle(&mut self.key.at(epoch).generator());
            (epoch, order)
        });
        order[step % per_epoch * size..][..size].to_vec()
    }
}
