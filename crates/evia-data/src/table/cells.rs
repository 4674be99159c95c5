//! One column's cells, read as numbers or as categories.

use super::MIN_SHARED;
use evia_stats::ascending;
use std::borrow::Cow;

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;

use super::number::{MarkHints, Notation, unit_of};
use super::words::{is_date, is_missing, is_missing_number, label_key};
use super::{MAX_CATEGORIES, Series, Sheet, Value};

/// The user's spellings of a missing value.
#[derive(Debug)]
pub(super) struct NaValues {
    words: Vec<String>,
    numbers: Vec<f64>,
}

impl NaValues {
    pub fn new<'a>(spellings: impl Iterator<Item = &'a String>) -> Self {
        let words: Vec<String> = spellings.map(|spelling| spelling.trim().to_owned()).collect();
        Self { numbers: words.iter().filter_map(|word| Notation::default().parse(word)).collect(), words }
    }

    /// For a number that was never text. A code typed as 99.9 must match its nearest value in single precision.
    pub fn has_number(&self, value: f64) -> bool {
        self.numbers.iter().any(|&code| code == value || f64::from(code as f32) == value)
    }

    fn has(&self, text: &str, value: Option<f64>) -> bool {
        match value {
            Some(value) => self.numbers.contains(&value),
            None => self.words.iter().any(|word| word.eq_ignore_ascii_case(text)),
        }
    }
}

/// Where a column's cells are.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Sheet(&'a Sheet),
    Series(&'a Series),
}

pub(super) struct Cells<'a> {
    pub source: Source<'a>,
    pub column: usize,
    pub na: &'a NaValues,
}

/// A column read as numbers.
pub(super) struct Numbers {
    pub values: Vec<f64>,
    pub gaps: Vec<bool>,
    /// The rows that hold neither a number nor a missing value.
    pub unparsed: Vec<usize>,
}

/// A column read as text.
#[derive(Default)]
pub(super) struct Texts {
    pub values: Vec<f64>,
    pub gaps: Vec<bool>,
    /// The categories, each in its first spelling. Counting stops well past the limit on categories.
    pub labels: Vec<String>,
    pub counts: Vec<usize>,
    /// Other spellings that were taken for one of the labels.
    pub variants: Vec<String>,
}

impl Texts {
    /// Puts the labels in the order of their `ranks`.
    pub fn sort_labels(&mut self, ranks: &[f64]) {
        let order = ascending(ranks);
        let places = ascending(&Vec::from_iter(order.iter().map(|&label| label as f64)));
        self.values.iter_mut().filter(|it| !it.is_nan()).for_each(|value| *value = places[*value as usize] as f64);
        (self.labels, self.counts) = order.iter().map(|&it| (self.labels[it].clone(), self.counts[it])).unzip();
    }

    /// Puts the labels that too few rows share after the others, and returns the number of those others.
    pub fn put_rare_last(&mut self) -> usize {
        // If all are rare, the first is what gaps get.
        self.sort_labels(&Vec::from_iter(self.counts.iter().map(|&count| -(count.min(MIN_SHARED) as f64))));
        self.counts.partition_point(|&count| count >= MIN_SHARED)
    }

    /// A label that occurs once, and a common one at an edit distance of 1 from it.
    pub fn typo(&self) -> Option<[&str; 2]> {
        let words = |counts: Range<usize>| {
            let all = self.labels.iter().map(String::as_str).zip(&self.counts).take(MAX_CATEGORIES);
            all.filter(move |(label, count)| counts.contains(count) && (5..40).contains(&label.len()))
        };
        let mut pairs = words(1..2).flat_map(|(typo, _)| words(10..usize::MAX).map(move |(usual, _)| [typo, usual]));
        pairs.find(|[typo, usual]| !typo.contains(char::is_numeric) && strsim::osa_distance(typo, usual) == 1)
    }
}

impl<'a> Cells<'a> {
    pub fn at(&self, row: usize) -> Cow<'a, str> {
        match self.source {
            Source::Sheet(sheet) => sheet.grid.cell(sheet.rows[row], self.column),
            Source::Series(series) => series.text(row),
        }
    }

    fn rows(&self) -> usize {
        match self.source {
            Source::Sheet(sheet) => sheet.rows.len(),
            Source::Series(series) => series.values.len(),
        }
    }

    /// A row's line or number, for a message.
    pub fn place(&self, row: usize) -> String {
        match self.source {
            Source::Sheet(sheet) => format!("line {}", sheet.grid.line(sheet.rows[row])),
            Source::Series(_) => format!("row {}", row + 1),
        }
    }

    /// The cells, if they are held as numbers and need no parsing.
    fn typed(&self) -> Option<&'a [f64]> {
        if let Source::Series(Series { values, texts: None, .. }) = self.source { Some(values) } else { None }
    }

    /// Whether the cells are written out, so that they could carry a unit.
    pub fn is_text(&self) -> bool {
        self.typed().is_none()
    }

    /// The unit that stands below the column's name, or nothing.
    pub fn stated_unit(&self) -> String {
        if let Source::Sheet(sheet) = self.source { sheet.unit(self.column) } else { String::new() }
    }

    /// A cell that a worksheet holds as a number.
    fn stored_number(&self, row: usize) -> Option<f64> {
        let Source::Sheet(Sheet { grid, rows, .. }) = self.source else { return None };
        if let Value::Number(number) = grid.typed(rows[row], self.column)? { Some(*number) } else { None }
    }

    /// Whether the texts were declared to be categories, so that none is a number, a gap or another's spelling.
    pub fn is_literal(&self) -> bool {
        matches!(self.source, Source::Series(series) if series.is_literal())
    }

    /// The place of each label among a data frame's declared categories.
    pub fn declared_ranks(&self, labels: &[String]) -> Option<Vec<f64>> {
        let Source::Series(Series { texts: Some(texts), .. }) = self.source else { return None };
        let rank = |label: &String| {
            texts.iter().position(|own| own == label).filter(|_| self.is_literal()).map(|it| it as f64)
        };
        labels.iter().map(rank).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = Cow<'a, str>> {
        (0..self.rows()).map(|row| self.at(row))
    }

    /// The first cells that are not gaps.
    pub fn sample(&self) -> Vec<Cow<'a, str>> {
        self.all().filter(|cell| !is_missing(cell) && !self.na.has(cell, None)).take(1000).collect()
    }

    pub fn hints(&self) -> MarkHints {
        if self.typed().is_some() { MarkHints::default() } else { MarkHints::of(self.all(), unit_of(&self.sample())) }
    }

    pub fn are_dates(&self) -> bool {
        let sample = self.sample();
        5 * sample.iter().filter(|cell| is_date(cell)).count() > 4 * sample.len()
    }

    pub fn numbers(&self, notation: &Notation) -> Numbers {
        if let Some(values) = self.typed() {
            let values = Vec::from_iter(values.iter().map(|&x| if self.na.has_number(x) { f64::NAN } else { x }));
            return Numbers { gaps: values.iter().map(|value| value.is_nan()).collect(), values, unparsed: Vec::new() };
        }
        let rows = self.rows();
        let mut found = Numbers { values: vec![f64::NAN; rows], gaps: vec![false; rows], unparsed: Vec::new() };
        for row in 0..rows {
            let stored = self.stored_number(row).filter(|_| notation.accepts_bare_numbers());
            let cell = if stored.is_some() { Cow::from("") } else { self.at(row) };
            match stored.or_else(|| notation.parse(&cell)) {
                value if self.na.has(&cell, value) => found.gaps[row] = true,
                Some(value) => found.values[row] = value,
                None if is_missing_number(&cell) => found.gaps[row] = true,
                None => found.unparsed.push(row),
            }
        }
        found
    }

    /// The usual spellings of a missing value that are categories here: sodium, a minus among pluses, or `NA` among
    /// other codes of two capitals if nothing else in the file spells a missing value so.
    fn false_gaps(&self, na_elsewhere: impl FnOnce() -> bool) -> Vec<&'static str> {
        let sample = self.sample();
        let is_code = |cell: &Cow<str>| cell.len() == 2 && cell.bytes().all(|letter| letter.is_ascii_uppercase());
        let has_codes = sample.iter().all(is_code) && sample.iter().any(|cell| *cell != sample[0]);
        let mut words = vec!["Na", "Nan", "Nat"];
        if sample.iter().any(|cell| cell == "+") {
            words.extend(["-", "--"]);
        }
        if has_codes && self.all().any(|cell| cell == "NA") && !na_elsewhere() {
            words.push("NA");
        }
        words
    }

    /// Reads the cells as categories. `known` are a model's categories, which keep their indices.
    pub fn texts(&self, known: &[String], notation: &Notation, na_elsewhere: impl FnOnce() -> bool) -> Texts {
        let false_gaps = if known.is_empty() { self.false_gaps(na_elsewhere) } else { Vec::new() };
        let key = |text: &str| notation.parse(text).map_or_else(|| label_key(text), |value| value.to_string());
        let mut found = Texts { labels: known.to_vec(), counts: vec![0; known.len()], ..Texts::default() };
        let mut by_key: HashMap<String, usize> = known.iter().map(|label| key(label)).zip(0..).collect();
        let mut by_spelling: HashMap<Cow<str>, usize> = known.iter().map(Cow::from).zip(0..).collect();
        let mut is_spelt = vec![false; known.len()];
        for cell in self.all() {
            let mut place = by_spelling.get(&cell).copied();
            place.filter(|&it| known.get(it).is_some_and(|label| *label == cell)).inspect(|&it| is_spelt[it] = true);
            let is_usual = match self.is_literal() {
                true => cell.is_empty(),
                false => place.is_none() && is_missing(&cell) && !false_gaps.contains(&cell.as_ref()),
            };
            let is_gap = is_usual || self.na.has(&cell, notation.parse(&cell));
            if !is_gap && place.is_none() && by_spelling.len() < 40 * MAX_CATEGORIES {
                let own = match by_key.entry(key(&cell)) {
                    Entry::Occupied(other) => *other.get(),
                    Entry::Vacant(_) if self.is_literal() => found.labels.len(),
                    Entry::Vacant(free) => *free.insert(found.labels.len()),
                };
                if own == found.labels.len() {
                    found.labels.push(cell.to_string());
                    found.counts.push(0);
                } else {
                    found.variants.push(cell.to_string());
                }
                place = Some(*by_spelling.entry(cell).or_insert(own));
            }
            let place = place.filter(|_| !is_gap);
            place.into_iter().for_each(|place| found.counts[place] += 1);
            found.gaps.push(is_gap);
            found.values.push(place.map_or(f64::NAN, |place| place as f64));
        }
        // A model's category is written as this table spells it.
        for variant in &found.variants {
            let place = by_spelling[variant.as_str()];
            if place < known.len() && !std::mem::replace(&mut is_spelt[place], true) {
                found.labels[place].clone_from(variant);
            }
        }
        found
    }
}
