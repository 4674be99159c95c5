//! Labels that stand alone in their row: the headings of sections, and footnotes.
//!
//! Such a row may also be data of which only a name is known. What tells them apart is whether the label is like the
//! others in its column, and how often the table has gaps.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::grid::Grid;
use super::number::is_number;
use super::words::{is_censored, is_date, is_missing_number};

/// The most rows from which rates are estimated.
const SAMPLE: usize = 5000;

/// Whether a text has digits, whether it has letters, and its number of words.
fn form(text: &str) -> (bool, bool, usize) {
    (text.contains(char::is_numeric), text.contains(char::is_alphabetic), text.split_whitespace().count())
}

/// How many of some `rows` would have nothing in any of these `columns`, if gaps were independent.
pub(super) fn expected_blank_rows(grid: &Grid, rows: &[usize], columns: impl Iterator<Item = usize>) -> f64 {
    let sample = &rows[..rows.len().min(SAMPLE)];
    let blank = |column: usize| sample.iter().filter(|&&record| grid.cell(record, column).is_empty()).count();
    let mut expected = rows.len() as f64;
    for column in columns {
        expected *= blank(column) as f64 / sample.len().max(1) as f64;
        if expected < 1e-6 {
            break;
        }
    }
    expected
}

/// The records among `rows` that are headings or footnotes, in order.
pub(super) fn find(grid: &Grid, width: usize, rows: &[usize]) -> Vec<usize> {
    let (mut lone, mut fuller) = (BTreeMap::<usize, Vec<usize>>::new(), Vec::new());
    for &record in rows {
        let mut cells = grid.cells(record).enumerate().filter(|(_, cell)| !cell.is_empty());
        let is_words = |it: &str| !(is_number(it) || is_missing_number(it) || is_censored(it));
        match (cells.next(), cells.next()) {
            (Some((column, cell)), None) if is_words(&cell) => lone.entry(column).or_default().push(record),
            (Some(_), _) => fuller.push(record),
            _ => {}
        }
    }
    let mut found = Vec::new();
    for (column, mut records) in lone.into_iter().filter(|_| width > 1 && fuller.len() > 2) {
        let others: Vec<Cow<str>> = fuller.iter().map(|&record| grid.cell(record, column)).collect();
        let seen: HashSet<&str> = others.iter().map(AsRef::as_ref).collect();
        let are_dates = others.iter().take(5).all(|cell| is_date(cell));
        let label = |record: usize| grid.cell(record, column);
        records.retain(|&record| !(seen.contains(label(record).as_ref()) || are_dates && is_date(&label(record))));

        let mut forms = HashMap::<_, usize>::new();
        others.iter().filter(|cell| !cell.is_empty()).for_each(|cell| *forms.entry(form(cell)).or_default() += 1);
        // Good and Turing's estimate of the probability that a cell of data has a new form.
        let novelty = (forms.values().filter(|&&count| count == 1).count() as f64 + 0.5) / others.len() as f64;
        let longest = forms.keys().map(|&(.., words)| words).max().unwrap_or(0);
        let expected = expected_blank_rows(grid, &fuller, (0..width).filter(|&other| other != column));

        // Headings begin at the top, and each has data below it. An identifier such as P017 is no heading.
        let is_heading = |&record: &usize| {
            let is_code = |word: &str| matches!(form(word), (true, true, _));
            let next = rows[rows.partition_point(|&it| it <= record)..].iter().find(|&&it| grid.filled(it) > 0);
            next.is_some_and(|next| fuller.binary_search(next).is_ok()) && !label(record).split(' ').any(is_code)
        };
        let headings = Vec::from_iter(records.iter().copied().filter(is_heading));
        let has_sections = headings.len() > 1 && headings[0] < fuller[0] && expected < 0.5;
        found.extend(records.iter().copied().filter(|&record| {
            let own = form(&label(record));
            let is_unlike = !forms.contains_key(&own) && novelty < 0.2 && expected * novelty < 0.05;
            has_sections && headings.binary_search(&record).is_ok() || is_unlike || own.2 > longest + 1
        }));
    }
    found.sort_unstable();
    found
}
