//! Which record holds the column names.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Fields;
use super::delimited::BLANKS;
use super::grid::Grid;
use super::number::{Notation, is_number};
use super::words::{is_censored, is_date, is_missing_number, name_key};

/// The number of records that are searched for a header, and that show which columns hold numbers.
const MAX_RECORDS: usize = 200;

/// The name of a column that has none.
pub(super) fn numbered(column: usize) -> String {
    format!("column {}", column + 1)
}

/// The first records of a grid, with which of its columns mostly hold numbers.
pub(super) struct Preview<'a> {
    grid: &'a Grid,
    records: Vec<usize>,
    numeric: Vec<usize>,
    /// The number of columns that hold anything.
    used: usize,
    /// The usual number of cells in a record.
    width: usize,
}

/// Whether a cell could be a name or a unit.
fn is_word(cell: &str) -> bool {
    !is_missing_number(cell) && !is_number(cell) && !is_censored(cell)
}

/// The index of a record's first name: 1 after a comment's `#` that stands alone, or else 0.
pub(super) fn first_name(grid: &Grid, record: usize) -> usize {
    usize::from(grid.separator() == BLANKS && grid.cell(record, 0) == "#")
}

impl<'a> Preview<'a> {
    pub fn new(grid: &'a Grid, width: usize) -> Self {
        let records: Vec<usize> = (0..grid.len()).filter(|&record| grid.filled(record) > 0).take(MAX_RECORDS).collect();
        let count = |column: usize, test: fn(&str) -> bool| {
            let is_match = |record: usize| grid.width(record) + 1 >= width && test(&grid.cell(record, column));
            records.iter().filter(|&&record| is_match(record)).count()
        };
        let numeric = (0..width).filter(|&it| count(it, is_number) >= count(it, is_word).saturating_sub(1).max(1));
        let used = (0..width).filter(|&column| count(column, |cell| !cell.is_empty()) > 0).count();
        Self { grid, numeric: numeric.collect(), used, width, records }
    }

    /// How many of a record's cells are words and how many numbers, in the columns of numbers.
    fn mix(&self, record: usize) -> [usize; 2] {
        [is_word, is_number].map(|test| self.numeric.iter().filter(|&&it| test(&self.grid.cell(record, it))).count())
    }

    /// Whether a record carries on the header, as a line of units does: it has words of its own where the numbers go.
    pub fn continues_header(&self, record: usize) -> bool {
        let recurs = |&column: &usize| {
            let own = self.grid.cell(record, column);
            is_word(&own) && self.records.iter().any(|&it| it > record && self.grid.cell(it, column) == own)
        };
        // Quantities without a unit get a dash, which in other files is a gap.
        let has_dash = |record: usize| self.grid.cells(record).any(|cell| cell == "-");
        if has_dash(record) && self.grid.cells(record).all(|cell| cell.is_empty() || cell == "-") {
            return !self.records.iter().any(|&other| other > record && has_dash(other));
        }
        // One word alone might be a note in a row of data.
        let is_marked = self.grid.cells(record).any(|cell| cell.starts_with(['(', '[', '{', ':']))
            || self.grid.cell(record, 0).is_empty();
        matches!(self.mix(record), [words, 0] if words > 1 || words == 1 && is_marked)
            && !self.numeric.iter().any(recurs)
    }

    /// Whether a record's numbers run as years, wavelengths or pandas' own column numbers do, unlike those below it.
    fn is_axis(&self, record: usize) -> bool {
        let notation = Notation::default();
        let numbers = |record: usize| Vec::from_iter(self.grid.cells(record).filter_map(|cell| notation.parse(&cell)));
        let is_run = |numbers: &[f64]| numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b);
        let is_whole = |value: &f64| value.fract() == 0.0;
        let is_year = |value: &f64| is_whole(value) && (1900.0..2100.0).contains(value);
        let (own, next) = (numbers(record), Vec::from_iter((record + 1..self.grid.len()).take(8).map(numbers)));
        let below = next.concat();
        let mostly = |test: &dyn Fn(&f64) -> bool| 5 * below.iter().filter(|it| test(it)).count() > 3 * below.len();
        let has_fractions = own.iter().all(is_whole) && mostly(&|value| !is_whole(value));
        let counts = own.len() > 1 && own.windows(2).all(|pair| pair[1] - pair[0] == 1.0) && !next.contains(&own);
        let has_corner = self.grid.cell(record, 0).is_empty();
        !own.is_empty()
            && is_run(&own)
            && (own.iter().all(is_year) && mostly(&|value| !(1500.0..2500.0).contains(value))
                || counts && own[0] == 0.0 && (own.len() > 2 || has_fractions || has_corner)
                || counts && own[0] == 1.0 && has_corner && own.len() > 2
                || own.len() > 2 && next.len() > 2 && has_fractions
                || own.len() > 7 && !next.iter().any(|it| is_run(it)))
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
            own.is_empty() || self.records.iter().any(|&later| later > first && self.grid.cell(later, *column) == own)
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
        let grid = self.grid;
        let variety =
            |record: usize| grid.cells(record).filter(|it| !it.is_empty() && it != "#").collect::<HashSet<_>>().len();
        let is_comment = |record: usize| grid.cell(record, 0).starts_with('#');
        // Of two lines as full, the first is the header and the second its units, unless the first is a title.
        let beats = |record: usize, earlier: usize| {
            let has_date = |cell: Cow<str>| is_date(&cell) && !is_number(&cell);
            let is_title = is_comment(earlier)
                || grid.cells(earlier).any(has_date) && self.mix(earlier)[0] == 1
                || grid.follows_break(record)
                || (earlier + 1..record).any(|between| self.mix(between)[1] > 0);
            let is_repeat = grid.cells(record).eq(grid.cells(earlier));
            variety(record) + usize::from(is_title && !is_repeat && self.mix(record)[1] == 0) > variety(earlier)
        };
        let (mut best, mut data_rows) = (None, 0);
        for (place, &record) in self.records.iter().enumerate() {
            let [words, numbers] = self.mix(record);
            let fits = !is_comment(record) || grid.width(record) - first_name(grid, record) == self.width;
            let is_full = 2 * grid.filled(record) > self.used && fits;
            let leads_data = self.records.get(place + 1).is_some_and(|&next| self.mix(next)[1] > 0);
            // A line of export details can look like data, so a plain header may follow a few.
            let is_header = match data_rows {
                0 => words >= numbers.max(1) || (best.is_none() || words > 0) && self.is_axis(record),
                _ => words == self.numeric.len() && grid.follows_break(record) && leads_data,
            };
            if is_header && is_full {
                best = best.filter(|&earlier| !beats(record, earlier)).or(Some(record));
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
    distinct((0..width).map(|column| {
        header.zip(column.checked_sub(shifted.into())).map(|(record, cell)| {
            let name = grid.cell(record, cell + first_name(grid, record));
            name.strip_prefix("# ").filter(|_| cell == 0).unwrap_or(&name).to_owned()
        })
    }))
}

/// The names as `written`, made unique: a column with no name, or with another's, gets its number.
pub(super) fn distinct(written: impl Iterator<Item = Option<String>>) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |(column, written): (usize, Option<String>)| {
        let mut name = written.filter(|name| !name.is_empty()).unwrap_or_else(|| numbered(column));
        while !taken.insert(name.clone()) {
            name = format!("{name} ({})", numbered(column));
        }
        name
    };
    written.enumerate().map(name).collect()
}
