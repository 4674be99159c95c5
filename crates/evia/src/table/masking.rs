//! Which known cells the self-check hides. Random ones would flatter the model, so it copies real missingness patterns.

use evia_latent::{Key, Rows};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::TableRows;

/// The fraction of cells hidden in a table that has no missing values.
const MASK_RATE: f64 = 0.2;
/// The rows tried as the recipient of each pattern.
const TRIES: usize = 16;

/// A row with some of its known cells hidden.
pub struct Case {
    pub row: usize,
    pub hidden: Vec<usize>,
    /// The row whose gaps it copies.
    pub donor: Option<usize>,
}

/// Test cases among `recipients`, which are rows that some member held out.
pub fn cases(data: &TableRows, recipients: &[usize], key: Key) -> Vec<Case> {
    let (generator, cells) = (&mut key.generator(), 0..data.cells.len());
    let mut donors = Vec::from_iter((0..data.count()).filter(|&row| cells.clone().any(|cell| data.is_gap(row, cell))));
    donors.shuffle(generator);
    let is_known = |row: usize, cell: usize| !data.value(row, cell).is_nan();
    let case = |number: usize| {
        let donor = donors.get(number % donors.len().max(1)).copied();
        let is_masked = |cell| donor.map_or_else(|| generator.random_bool(MASK_RATE), |row| data.is_gap(row, cell));
        let pattern: Vec<bool> = cells.clone().map(is_masked).collect();
        let candidate = |&row: &usize| {
            let hidden: Vec<usize> = cells.clone().filter(|&cell| pattern[cell] && is_known(row, cell)).collect();
            let extra = cells.clone().filter(|&cell| !pattern[cell] && data.is_gap(row, cell)).count();
            (!hidden.is_empty()).then_some((extra, Case { row, hidden, donor }))
        };
        let tried: Vec<usize> = (0..TRIES).filter_map(|_| recipients.choose(generator).copied()).collect();
        let (extra, mut case) = tried.iter().filter_map(candidate).min_by_key(|(extra, _)| *extra)?;
        // The recipient's other gaps count towards the pattern's, or the test would be harder than the job.
        case.hidden.shuffle(generator);
        case.hidden.truncate(case.hidden.len().saturating_sub(extra).max(1));
        Some(case)
    };
    (0..(2 * recipients.len()).min(2000).min(500_000 / data.cells.len())).filter_map(case).collect()
}
