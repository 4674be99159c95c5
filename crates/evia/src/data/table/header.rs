//! Which record holds the column names.

use std::collections::HashSet;

use super::Fields;
use super::grid::Grid;
use super::number::{Notation, is_number};
use super::words::{is_missing_number, name_key};

/// The records that are searched for a header, and that show which columns hold numbers.
const SEARCHED: usize = 200;

/// The name of a column that has none.
pub(super) fn numbered(column: usize) -> String {
    format!("column {}", column + 1)
}

/// The top of a grid, with what its columns mostly hold.
pub(super) struct Top<'a> {
    grid: &'a Grid,
    records: Vec<usize>,
    numeric: Vec<usize>,
    /// The number of columns that hold anything.
    used: usize,
}

fn is_word(cell: &str) -> bool {
    !is_missing_number(cell) && !is_number(cell)
}

impl<'a> Top<'a> {
    pub fn new(grid: &'a Grid, width: usize) -> Self {
        let records: Vec<usize> = (0..grid.len()).filter(|&record| grid.filled(record) > 0).take(SEARCHED).collect();
        let count = |column: usize, test: fn(&str) -> bool| {
            records
                .iter()
                .filter(|&&record| grid.width(record) + 1 >= width && test(&grid.cell(record, column)))
                .count()
        };
        let numeric = (0..width).filter(|&it| count(it, is_number) >= count(it, is_word).saturating_sub(1).max(1));
        let used = (0..width).filter(|&column| count(column, |cell| !cell.is_empty()) > 0).count();
        Self { grid, numeric: numeric.collect(), used, records }
    }

    /// How many of a record's cells are words and how many numbers, in the columns of numbers.
    fn mix(&self, record: usize) -> [usize; 2] {
        [is_word, is_number].map(|test| self.numeric.iter().filter(|&&it| test(&self.grid.cell(record, it))).count())
    }

    /// Whether a record has words and no numbers where the numbers go, as a line of units does.
    pub fn is_wordy(&self, record: usize) -> bool {
        let bracketed = self.grid.cells(record).any(|cell| cell.starts_with(['(', '[']));
        matches!(self.mix(record), [words, 0] if words > 1 || words == 1 && bracketed)
    }

    /// Whether its numbers rise as years, wavelengths or pandas' own column numbers do, unlike the next record's.
    fn is_scale(&self, record: usize) -> bool {
        let numbers = |record: usize| -> Vec<f64> {
            self.grid.cells(record).filter_map(|cell| Notation::default().parse(&cell)).collect()
        };
        let rises = |numbers: &[f64]| numbers.len() > 1 && numbers.is_sorted_by(|a, b| a < b);
        let own = numbers(record);
        let counts = own.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
        let next = (record + 1..self.grid.len()).take(3).map(numbers).collect::<Vec<_>>();
        let years = own.iter().all(|year| year.fract() == 0.0 && (1900.0..2100.0).contains(year));
        let is_odd =
            |next: &Vec<f64>| next.iter().any(|value| value.fract() != 0.0 || !(1900.0..2100.0).contains(value));
        rises(&own)
            && (years && next.iter().any(is_odd)
                || counts && own[0] == 0.0 && own.len() > 2 && !next.contains(&own)
                || own.len() > 7 && !next.iter().any(|it| rises(it)))
    }

    /// The record that has most of a model's names.
    fn by_names(&self, model: &Fields) -> Option<usize> {
        let known: HashSet<String> = model.fields.iter().map(|field| name_key(&field.name)).collect();
        self.records.iter().copied().find(|&record| {
            let hits = self.grid.cells(record).filter(|it| !it.is_empty() && known.contains(&name_key(it))).count();
            2 * hits > self.used.min(known.len())
        })
    }

    /// In a table of nothing but text, the first full record, unless its cells come again below it.
    fn among_text(&self) -> Option<usize> {
        let first = self.records.iter().copied().find(|&record| 4 * self.grid.filled(record) > 3 * self.used)?;
        let recurs = |column: &usize| {
            let own = self.grid.cell(first, *column);
            let others = self.records.iter().filter(|&&record| record > first);
            own.is_empty() || others.into_iter().any(|&record| self.grid.cell(record, *column) == own)
        };
        (2 * (0..self.grid.width(first)).filter(recurs).count() <= self.grid.width(first)).then_some(first)
    }

    /// The fullest of the records above the data that have words where the numbers go.
    pub fn header(&self, model: Option<&Fields>) -> Option<usize> {
        if let Some(record) = model.filter(|model| model.named).and_then(|model| self.by_names(model)) {
            return Some(record);
        }
        if self.numeric.is_empty() {
            return self.among_text();
        }
        let variety = |record: usize| self.grid.cells(record).filter(|it| !it.is_empty()).collect::<HashSet<_>>().len();
        let (mut best, mut data_rows) = (None, 0);
        for &record in &self.records {
            let [words, numbers] = self.mix(record);
            let is_full = 2 * self.grid.filled(record) > self.used;
            // A line of export details can look like data, so a plain header may follow a few.
            let is_header = match data_rows {
                0 => words >= numbers.max(1) || (best.is_none() || words > 0) && self.is_scale(record),
                _ => words == self.numeric.len() && self.grid.follows_break(record),
            };
            if is_header && is_full {
                let beats = |other: usize| {
                    let is_fresh =
                        self.grid.follows_break(record) && !self.grid.cells(record).eq(self.grid.cells(other));
                    variety(record) + usize::from(is_fresh) > variety(other)
                };
                best = best.filter(|&other| !beats(other)).or(Some(record));
            } else if numbers > 0 && is_full {
                data_rows += 1;
            }
            if data_rows > 3 {
                break;
            }
        }
        best
    }
}

/// A name for each of `width` columns, no two alike. With `shifted`, the header has none for the first, as R writes.
pub(super) fn names(grid: &Grid, header: Option<usize>, width: usize, shifted: bool) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |column: usize| {
        let written = header.zip(column.checked_sub(shifted.into())).map(|(record, cell)| grid.cell(record, cell));
        let mut name = written.filter(|name| !name.is_empty()).map_or_else(|| numbered(column), String::from);
        while !taken.insert(name.clone()) {
            name = format!("{name} ({})", numbered(column));
        }
        name
    };
    (0..width).map(name).collect()
}
