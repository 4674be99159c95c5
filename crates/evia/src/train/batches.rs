//! Which rows each step sees.

use rand::seq::SliceRandom;

use crate::config::Config;
use crate::density::Observed;
use crate::random::Key;

/// Data that can be gathered by row number, in the model's units.
pub trait Rows: Sync {
    /// The number of rows.
    fn count(&self) -> usize;

    /// These rows, in this order.
    fn batch(&self, rows: &[usize]) -> Observed;
}

/// The rows that train and the rows held out, each in random order.
#[derive(Clone, Debug)]
pub struct Split {
    /// At least one row.
    pub training: Vec<usize>,
    /// Perhaps none.
    pub validation: Vec<usize>,
}

impl Split {
    /// The split that a run with these settings makes.
    pub fn new(rows: usize, config: &Config) -> Self {
        let mut training: Vec<usize> = (0..rows).collect();
        training.shuffle(&mut Key::new(config.seed).with("split").generator());
        let validation = training.split_off(rows - (rows as f64 * config.validation) as usize);
        Self { training, validation }
    }

    /// A few training rows, on which a blow-up shows without being mistaken for overfitting.
    pub(super) fn probe(&self) -> &[usize] {
        &self.training[..self.training.len().min(64)]
    }

    /// As many validation rows as are worth the time.
    pub(super) fn validation_sample(&self) -> &[usize] {
        &self.validation[..self.validation.len().min(512)]
    }
}

/// Shuffled passes over some rows. No batch holds a row twice, and the rows left over differ from pass to pass.
pub(super) struct Batches {
    rows: Vec<usize>,
    size: usize,
    key: Key,
    shuffled: Option<(usize, Vec<usize>)>,
}

impl Batches {
    pub fn new(rows: Vec<usize>, size: usize, key: Key) -> Self {
        Self { size: size.min(rows.len()), rows, key, shuffled: None }
    }

    pub fn at(&mut self, step: usize) -> Vec<usize> {
        let per_pass = self.rows.len() / self.size;
        let pass = step / per_pass;
        self.shuffled.take_if(|(held, _)| *held != pass);
        let (_, order) = self.shuffled.get_or_insert_with(|| {
            let mut order = self.rows.clone();
            order.shuffle(&mut self.key.at(pass).generator());
            (pass, order)
        });
        order[step % per_pass * self.size..][..self.size].to_vec()
    }
}
