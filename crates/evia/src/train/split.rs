//! Which rows each refit learns from, and which it never sees.

use std::borrow::Borrow;

use rand::seq::SliceRandom;

use crate::config::Config;
use crate::random::Key;

/// How many times the refits count a row, in an order of the row's own. As in a bootstrap, the counts' variance is
/// about their squared mean, so the refits differ as fits to fresh data would. Unlike it, every row is left out of
/// some, and so can test them.
const COUNTS: [usize; 8] = [2, 0, 1, 4, 0, 2, 1, 6];

/// The rows that train and the rows held out, each in random order.
#[derive(Clone, Debug)]
pub struct Split {
    /// At least one row. A row may come several times.
    pub training: Vec<usize>,
    /// Perhaps none.
    pub validation: Vec<usize>,
}

impl Split {
    /// The split of each refit in a run with these settings.
    pub fn all(rows: usize, config: &Config) -> Vec<Self> {
        let generator = &mut Key::new(config.seed).with("split").generator();
        let mut order: Vec<usize> = (0..rows).collect();
        order.shuffle(generator);
        if config.refits == 1 {
            let validation = order.split_off(rows - (rows as f64 * config.validation) as usize);
            return vec![Self { training: order, validation }];
        }
        let mut splits = vec![Self { training: Vec::new(), validation: Vec::new() }; config.refits];
        let mut counts: Vec<usize> = COUNTS.into_iter().cycle().take(config.refits).collect();
        for row in order {
            counts.shuffle(generator);
            for (split, &count) in splits.iter_mut().zip(&counts) {
                split.training.extend(std::iter::repeat_n(row, count));
                split.validation.extend((count == 0).then_some(row));
            }
        }
        for split in &mut splits {
            if split.training.is_empty() {
                split.training = std::mem::take(&mut split.validation);
            }
            split.training.shuffle(generator);
        }
        splits
    }

    /// For each of `rows`, a bit for each refit that holds it out.
    pub fn held_out(splits: &[impl Borrow<Self>], rows: usize) -> Vec<u64> {
        let mut bits = vec![0; rows];
        for (refit, split) in splits.iter().enumerate() {
            split.borrow().validation.iter().for_each(|&row| bits[row] |= 1 << refit);
        }
        bits
    }

    /// The number of refits that hold out any one row, if one does.
    pub fn judges(config: &Config) -> usize {
        COUNTS.into_iter().cycle().take(config.refits).filter(|&count| count == 0).count().max(1)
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
