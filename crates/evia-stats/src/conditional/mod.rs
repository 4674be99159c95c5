//! The distribution of a table's cell, given any of the other cells of its row.
//!
//! A row is one of some centres plus a residual that is correlated across the columns: a mixture of Gaussians
//! (`gaussians`, `em`), whose conditionals are exact for every pattern of missing values. Trees then learn what that
//! still misses in each column (`predictor`). A [`Query`] gives each missing cell's [`CellDistribution`]. Observing a
//! draw of one cell before predicting the next gives a joint draw.

mod block;
mod censoring;
mod distribution;
mod em;
mod gaussians;
mod kernel;
mod masking;
mod partition;
mod predictor;
mod regress;
mod sweep;
mod tilt;
mod variable;

pub use distribution::CellDistribution;
pub use partition::is_joint;
pub use predictor::Opinion;
use serde::{Deserialize, Serialize};
pub use variable::Support;

use self::block::{Block, Given, Panel};
use self::variable::Variable;
use crate::Scaler;
use crate::random::Key;

/// The most components in a mixture, and so the most centres that a member can use.
pub const MAX_COMPONENTS: usize = 160;
/// The most trees in a forest.
pub const MAX_TREES: usize = 4096;

/// One variable of the rows to learn from.
pub struct Column {
    /// The values that it can take.
    pub support: Support,
    /// Values that many rows share and that stand for something other than a measurement.
    pub codes: Vec<f64>,
    /// Each row's value, or NaN.
    pub values: Vec<f64>,
    /// The rows whose value is NaN but known to lie in an interval.
    pub censored: Vec<(usize, [f64; 2])>,
    /// The scale of a number, if it is not to be fitted to the values.
    pub scaler: Option<Scaler>,
    /// A number that it shares with any neighbours that are only ever missing together.
    pub group: usize,
    /// Sets of variables that each determine this one. It is only ever predicted with one of every set missing.
    pub determinants: Vec<Vec<usize>>,
}

/// The rows to learn from, in random order.
pub struct Sample {
    /// The variables.
    pub columns: Vec<Column>,
    /// Each ensemble member's weight on each row, with a mean of about 1. It holds out those of weight zero.
    pub weights: Vec<Vec<f32>>,
    /// For each member, some rows at which its components start.
    pub centres: Vec<Vec<Vec<f64>>>,
}

impl Sample {
    fn rows(&self) -> usize {
        self.weights[0].len()
    }
}

/// An ensemble's model of every variable given the others.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Conditionals {
    blocks: Vec<Block>,
    /// Each variable's block, and its index there.
    places: Vec<(usize, usize)>,
    members: usize,
}

/// Which members answer a [`Query`].
#[derive(Clone, Copy, Debug)]
pub enum Members {
    /// Those with a bit here, or all of them if there is none.
    Among(u64),
    /// Those that stand for one draw of the model's parameters, for the multiple imputation with this number.
    Draw(usize),
}

impl Conditionals {
    /// Fits the model, with about this many `trees` in each forest. Each member must have a row and a centre.
    pub fn fit(mut sample: Sample, trees: usize, key: Key) -> Self {
        let members = sample.weights.len();
        sample.columns.iter_mut().for_each(censoring::choose_scale);
        let variables = Vec::from_iter(sample.columns.iter().map(Variable::fit));
        let (mut blocks, mut places) = (Vec::new(), vec![(0, 0); variables.len()]);
        for (block, columns) in partition::blocks(&sample, &variables).into_iter().enumerate() {
            columns.iter().enumerate().for_each(|(at, &column)| places[column] = (block, at));
            let mut own = Vec::from_iter(columns.iter().map(|&column| variables[column].clone()));
            censoring::complete(&mut sample, &columns, &mut own, key.with("censored").at(block));
            let trees = trees.next_multiple_of(members).min(MAX_TREES);
            blocks.push(Block::fit(columns, own, &sample, trees, key.at(block)));
        }
        Self { blocks, places, members }
    }

    /// Whether all the variables are modelled together. A wide table's are in blocks, which know nothing of each other.
    pub fn is_joint(&self) -> bool {
        self.blocks.len() == 1
    }

    /// A query that these `members` answer.
    pub fn query(&self, members: Members) -> Query<'_> {
        let (chosen, tilt) = match members {
            Members::Among(chosen) => (chosen, None),
            // The weights were fitted for two members at a time. A third's tilt is independent of their errors.
            Members::Draw(number) => {
                (1 << ((number + 1) % self.members) | 1 << ((number + 2) % self.members), Some(number % self.members))
            }
        };
        let parts = self.blocks.iter().map(|block| (block.panel(chosen, tilt), Given::default(), false));
        Query { model: self, parts: parts.collect(), row: Vec::new(), is_outside: false }
    }

    /// Whether it suits variables with these `supports` and this many `members`. That of a damaged file may not.
    pub fn is_valid(&self, supports: &[Support], members: usize) -> bool {
        let is_placed = |(column, &(block, at)): (usize, &(usize, usize))| {
            self.blocks.get(block).is_some_and(|block| block.columns.get(at) == Some(&column))
        };
        self.members == members
            && self.places.len() == supports.len()
            && self.blocks.iter().map(|block| block.columns.len()).sum::<usize>() == supports.len()
            && self.places.iter().enumerate().all(is_placed)
            && self.blocks.iter().all(|block| block.is_valid(supports, members))
    }
}

/// The model, conditioned on the known variables of one row at a time.
pub struct Query<'a> {
    model: &'a Conditionals,
    /// For each block: its members, their conditionals, and whether those are for the present row.
    parts: Vec<(Panel, Given, bool)>,
    row: Vec<f64>,
    is_outside: bool,
}

impl<'a> Query<'a> {
    /// Turns to a row, in which NaN is missing. One that `is_outside` the range of training is extrapolated to.
    pub fn condition(&mut self, row: Vec<f64>, is_outside: bool) {
        (self.row, self.is_outside) = (row, is_outside);
        self.parts.iter_mut().for_each(|(.., is_current)| *is_current = false);
    }

    /// The distribution of a variable that is missing, with any `opinion` of it blended in.
    pub fn predict(&mut self, variable: usize, opinion: Option<Opinion>) -> CellDistribution<'a> {
        let (block, at) = self.model.places[variable];
        let ((panel, given, is_current), block) = (&mut self.parts[block], &self.model.blocks[block]);
        if !std::mem::replace(is_current, true) {
            block.condition(given, panel, |column| self.row[column]);
        }
        block.predict(given, panel, at, opinion, self.is_outside)
    }

    /// Conditions further, on the `value` of a variable that was missing.
    pub fn observe(&mut self, variable: usize, value: f64) {
        let (block, at) = self.model.places[variable];
        let ((_, given, is_current), block) = (&mut self.parts[block], &self.model.blocks[block]);
        if value.is_nan() || !self.row[variable].is_nan() {
            return;
        }
        self.row[variable] = value;
        // After a block's last variable there is nothing left to predict.
        if *is_current && block.columns.iter().any(|&column| self.row[column].is_nan()) {
            block.observe(given, at, value);
        }
    }
}
