//! Which rows each member of an ensemble trains on, and which it holds out.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

use crate::random::{Generator, Key};

/// The weights that the members give a row, shuffled for each row. As in a bootstrap, their variance is about their
/// squared mean, so members differ as fits to fresh data would. Unlike a bootstrap, some members hold out every row.
const WEIGHTS: [u8; 8] = [2, 0, 1, 4, 0, 2, 1, 6];

/// A weight for each row under each member. A member holds out the rows of weight 0, and repeats the others.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Split {
    /// The number of rows.
    pub rows: usize,
    /// Each member's weights in turn. A saved model stores them as an array, outside its header.
    #[serde(skip)]
    pub weights: Vec<u8>,
    /// The random streams that shuffle all rows, and then each member's repeated rows.
    shuffles: [Generator; 2],
    /// Whether the weights follow from the rows' content, so that a model need not keep them.
    #[serde(default)]
    pub is_by_content: bool,
}

/// One member's rows, each list in random order.
#[derive(Clone, Debug, Default)]
pub struct Fold {
    /// The rows that it trains on, each as many times as its weight.
    pub training: Vec<usize>,
    /// The rows that it holds out. There may be none.
    pub validation: Vec<usize>,
}

fn shuffled(rows: usize, generator: &mut Generator) -> Vec<usize> {
    let mut order = Vec::from_iter(0..rows);
    order.shuffle(generator);
    order
}

fn weights_of(hash: u64, copy: usize, members: usize, seed: u64) -> Vec<u8> {
    let mut weights = Vec::from_iter(WEIGHTS.into_iter().cycle().take(members));
    weights.shuffle(&mut Key::new(seed).with(hash.to_le_bytes()).at(copy).generator());
    weights
}

impl Split {
    /// Weights drawn independently for each row. A lone member holds out the fraction `validation` of the rows.
    pub fn random(rows: usize, members: usize, validation: f64, seed: u64) -> Self {
        let first = Key::new(seed).with("split").generator();
        let (mut generator, mut weights) = (first.clone(), vec![0; members * rows]);
        let order = shuffled(rows, &mut generator);
        if members == 1 {
            order[..rows - (rows as f64 * validation) as usize].iter().for_each(|&row| weights[row] = 1);
        } else {
            let mut own = Vec::from_iter(WEIGHTS.into_iter().cycle().take(members));
            for row in order {
                own.shuffle(&mut generator);
                own.iter().enumerate().for_each(|(member, &weight)| weights[member * rows + row] = weight);
            }
        }
        Self { rows, weights, shuffles: [first, generator], is_by_content: false }.with_rows_for_all()
    }

    /// Weights drawn from a hash of each row. The members that hold a row out can then be found for any row at all,
    /// with no record of which rows there were.
    ///
    /// Only a row's first copy follows its hash alone, so that those members still learn how common it is.
    pub fn by_content(hashes: impl ExactSizeIterator<Item = u64>, members: usize, seed: u64) -> Self {
        let (rows, mut copies) = (hashes.len(), HashMap::new());
        let mut weights = vec![0; members * rows];
        for (row, hash) in hashes.enumerate() {
            let copy = *copies.entry(hash).and_modify(|copy| *copy += 1).or_insert(0);
            (0..).zip(weights_of(hash, copy, members, seed)).for_each(|(member, it)| weights[member * rows + row] = it);
        }
        let shuffles = [0, 1].map(|stream| Key::new(seed).with("split").at(stream).generator());
        Self { rows, weights, shuffles, is_by_content: true }.with_rows_for_all()
    }

    /// Under [`Self::by_content`], a bit for each member that holds out the row with this `hash`.
    pub fn held_out_by_content(hash: u64, members: usize, seed: u64) -> u64 {
        (0..).zip(weights_of(hash, 0, members, seed)).map(|(member, weight)| u64::from(weight == 0) << member).sum()
    }

    /// Among a few rows a member may have drawn none, and then takes them all.
    fn with_rows_for_all(mut self) -> Self {
        self.weights.chunks_mut(self.rows).filter(|own| own.iter().all(|&it| it == 0)).for_each(|own| own.fill(1));
        self
    }

    /// The split of rows that no member was trained on.
    pub fn unseen(rows: usize, members: usize, key: Key) -> Self {
        Self {
            rows,
            weights: vec![0; members * rows],
            shuffles: [key.generator(), key.generator()],
            is_by_content: false,
        }
    }

    /// Whether each of this many `members` has a row to train on, which a damaged file may not ensure.
    pub fn is_valid(&self, members: usize) -> bool {
        let is_whole = self.rows > 0 && self.rows.checked_mul(members) == Some(self.weights.len());
        is_whole && self.weights.chunks(self.rows).all(|own| own.iter().any(|&weight| weight > 0))
    }

    /// Each member's rows.
    pub fn folds(&self) -> Vec<Fold> {
        let [mut first, mut second] = self.shuffles.clone();
        let order = shuffled(self.rows, &mut first);
        let mut folds = vec![Fold::default(); self.weights.len() / self.rows];
        for (fold, weights) in folds.iter_mut().zip(self.weights.chunks(self.rows)) {
            for &row in &order {
                fold.training.extend(std::iter::repeat_n(row, weights[row].into()));
                fold.validation.extend((weights[row] == 0).then_some(row));
            }
            // A row's copies lie together. A lone member has none.
            if weights.len() < self.weights.len() {
                fold.training.shuffle(&mut second);
            }
        }
        folds
    }

    /// For each row, a bit for each member that holds it out.
    pub fn held_out(&self) -> Vec<u64> {
        let mut bits = vec![0; self.rows];
        for (member, weights) in self.weights.chunks(self.rows).enumerate() {
            bits.iter_mut().zip(weights).for_each(|(bits, &weight)| *bits |= u64::from(weight == 0) << member);
        }
        bits
    }

    /// How many of an ensemble's `members` hold out a row that is held out at all.
    pub fn out_of_fold_members(members: usize) -> usize {
        WEIGHTS.into_iter().cycle().take(members).filter(|&weight| weight == 0).count().max(1)
    }
}
