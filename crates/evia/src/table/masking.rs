//! Which known cells are hidden to test a model. Random ones would flatter the model, so it copies real missingness
//! patterns.

use evia_data::table::Enforcer;
use evia_latent::{Key, Rows};
use evia_stats::Split;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::TableRows;
use super::row::Row;

/// The fraction of cells hidden in a table that has no missing values.
const MASK_RATE: f64 = 0.2;
/// The rows tried as the recipient of each pattern.
const TRIES: usize = 16;

/// A row with some of its known cells hidden.
pub struct Case {
    /// Only the members that held it out may answer for it.
    pub row: Row,
    pub hidden: Vec<usize>,
    /// The row whose gaps it copies.
    pub donor: Option<usize>,
}

/// At most `count` test cases, among the rows that some member holds out.
pub fn cases(data: &TableRows, split: &Split, count: usize, key: Key) -> Vec<Case> {
    let (generator, cells) = (&mut key.generator(), 0..data.cells.len());
    let (held_out, rules) = (split.held_out(), Enforcer::new(data.fields));
    let recipients = Vec::from_iter((0..data.count()).filter(|&row| held_out[row] != 0));
    let mut donors = Vec::from_iter((0..data.count()).filter(|&row| data.has_gap(row)));
    donors.shuffle(generator);
    let is_known = |row: usize, cell: usize| !data.value_or_code(row, cell).is_nan();
    let case = |number: usize| {
        let donor = donors.get(number % donors.len().max(1)).copied();
        let is_masked = |cell| donor.map_or_else(|| generator.random_bool(MASK_RATE), |row| data.is_gap(row, cell));
        let pattern: Vec<bool> = cells.clone().map(is_masked).collect();
        let candidate = |&row: &usize| {
            let hidden: Vec<usize> = cells.clone().filter(|&cell| pattern[cell] && is_known(row, cell)).collect();
            let extra = cells.clone().filter(|&cell| !pattern[cell] && data.is_gap(row, cell)).count();
            (!hidden.is_empty()).then_some((extra, row, hidden))
        };
        let tried: Vec<usize> = (0..TRIES).filter_map(|_| recipients.choose(generator).copied()).collect();
        let (extra, number, mut hidden) = tried.iter().filter_map(candidate).min_by_key(|(extra, ..)| *extra)?;
        // The recipient's other gaps count towards the pattern's, or the test would be harder than the job.
        hidden.shuffle(generator);
        hidden.truncate(hidden.len().saturating_sub(extra).max(1));
        let mut row = Row { members: held_out[number], ..Row::of(data, &rules, number) };
        row.hide(&hidden);
        Some(Case { row, hidden, donor })
    };
    (0..(2 * recipients.len()).min(count).min(250 * count / data.cells.len())).filter_map(case).collect()
}
