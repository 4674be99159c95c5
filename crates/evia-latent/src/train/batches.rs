//! Which rows each step sees.

use rand::seq::SliceRandom;

use crate::{Key, Observed};

/// Data that can be gathered by row number.
pub trait Rows: Sync {
    /// The number of rows.
    fn count(&self) -> usize;

    /// These rows, in this order and in the units of this refit.
    fn batch(&self, member: usize, rows: &[usize]) -> Observed;
}

/// Shuffled passes over some rows. The rows left over differ from pass to pass.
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
        let per_pass = rows.len() / size;
        let pass = step / per_pass;
        self.shuffled.take_if(|(held, _)| *held != pass);
        let (_, order) = self.shuffled.get_or_insert_with(|| {
            let mut order = rows.to_vec();
            order.shuffle(&mut self.key.at(pass).generator());
            (pass, order)
        });
        order[step % per_pass * size..][..size].to_vec()
    }
}
