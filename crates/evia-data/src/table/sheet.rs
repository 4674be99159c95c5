//! Which records are rows of data, among titles, units, empty rows, notes and totals.

use super::Fields;
use super::delimited::BLANKS;
use super::grid::{Grid, commonest};
use super::header::{self, Preview};
use super::headings;
use super::number::is_number;
use super::words::{is_missing_number, names_statistic, names_total};
use crate::Problem;

/// The most cells that rows which end early may leave out.
const MAX_OMITTED_CELLS: usize = 20_000_000;

/// A grid of cells, and where the table lies in it.
#[derive(Debug)]
pub(super) struct Sheet {
    pub grid: Grid,
    /// The record with the names.
    pub header: Option<usize>,
    pub names: Vec<String>,
    /// The record of each row of data.
    pub rows: Vec<usize>,
    /// The record that gives the columns' units below their names.
    units: Option<usize>,
    /// The records below the header that are not data: units, headings, notes and totals.
    others: Vec<usize>,
}

impl Sheet {
    /// Finds the table, with its header on the user's `header_line` if given. Also returns notes on what is not data.
    pub fn new(grid: Grid, header_line: Option<usize>, model: Option<&Fields>) -> Problem<(Self, Vec<String>)> {
        let widths = (0..grid.len()).take(1000).map(|record| grid.width(record));
        let usual = commonest(widths.clone().filter(|&width| width > 1)).filter(|&(_, n)| n > 1 || grid.len() < 3);
        let usual = usual.map_or(1, |(width, _)| width);
        let preview = Preview::new(&grid, usual);
        let header = match header_line {
            None => preview.header(model),
            Some(0) => None,
            Some(line) => {
                let absent = || format!("no row starts on line {line}. Give ⟨header⟩ the line with the names");
                Some((0..grid.len().min(line).min(1000)).find(|&record| grid.line(record) == line).ok_or_else(absent)?)
            }
        };
        let named = header.map(|record| grid.width(record) - header::first_name(&grid, record));
        let width = usual.max(named.unwrap_or(0));
        let (mut rows, mut notes) = (Vec::from_iter(header.map_or(0, |record| record + 1)..grid.len()), Vec::new());

        // Each cell that is written takes a byte, so only rows that end early can make so many.
        if grid.text().is_some_and(|it| rows.len() * width > MAX_OMITTED_CELLS + it.text.len()) {
            return Err(format!("most of its lines end long before its {width} columns do. Check the export"));
        }
        let mut others = set_aside(&grid, &preview, header, width, &mut rows);
        let units = header.map(|it| it + 1).filter(|it| others.contains(it) && preview.continues_header(*it));
        let headings = headings::find(&grid, width, &rows);
        others.extend(rows.extract_if(.., |record| headings.binary_search(record).is_ok()));
        let empty = drop_empty(&grid, width, &mut rows);
        if let Some(&first) = empty.first() {
            let (count, line) = (empty.len(), grid.line(first));
            notes.push(format!("empty rows, which stay empty: {count}, the first on line {line}"));
        }
        if rows.is_empty() {
            return Err("it has no rows of data. Check the export, or add ⟨header 0⟩ if its only line is data".into());
        }
        notes.extend(check_widths(&grid, &rows, width)?);

        let last_used = rows.iter().filter(|&&record| !grid.cell(record, width - 1).is_empty()).count();
        let shifted = 2 * last_used > rows.len() && named == Some(width - 1);
        if grid.separator() == BLANKS && named.is_some_and(|named| named + 1 < width) {
            return Err("its header has fewer names than its rows have cells. Separate the cells with commas".into());
        }
        Ok((Self { names: header::names(&grid, header, width, shifted), grid, header, rows, units, others }, notes))
    }

    /// Takes these rows, which are in order, out of the data.
    pub fn set_aside(&mut self, rows: &[usize]) {
        let records = Vec::from_iter(rows.iter().map(|&row| self.rows[row]));
        self.others.extend(self.rows.extract_if(.., |record| records.binary_search(record).is_ok()));
    }

    /// A note on the lines that are not data, if there are any.
    pub fn describe_others(&self) -> Option<String> {
        let (count, line) = (self.others.len(), self.grid.line(*self.others.iter().min()?));
        Some(format!("lines kept as titles, units, notes or totals: {count}, the first on line {line}"))
    }

    /// The unit that stands below a column's name, or nothing. A longer text there is a description.
    pub fn unit(&self, column: usize) -> String {
        let cell = self.units.map(|record| self.grid.cell(record, column)).unwrap_or_default();
        let unit = cell.trim_matches(['(', ')', '[', ']', '-', ' ']);
        if unit.chars().count() <= 12 { unit.to_owned() } else { String::new() }
    }
}

/// Takes the records that are not data out of `rows`, and returns them.
fn set_aside(grid: &Grid, preview: &Preview, header: Option<usize>, width: usize, rows: &mut Vec<usize>) -> Vec<usize> {
    let is_remark = |record: usize| {
        let first = grid.cell(record, 0);
        !is_missing_number(&first) && !is_number(&first) && width > 1 && grid.filled(record) == 1
    };
    let is_comment = |record: usize| {
        let first = grid.cell(record, 0);
        first.starts_with('#') && (grid.width(record) != width || first == "#" || first.starts_with("# "))
    };
    let repeats_header = |record: usize| header.is_some_and(|header| grid.cells(header).eq(grid.cells(record)));
    let is_other = |at: usize| grid.width(at) == 1 && is_remark(at) || is_comment(at) || repeats_header(at);
    let mut others: Vec<usize> = rows.extract_if(.., |&mut record| is_other(record)).collect();

    let is_subheading = |&(place, &record): &(usize, &usize)| match header {
        Some(header) => {
            record == header + 1 + place && (preview.continues_header(record) || place > 0 && is_remark(record))
        }
        None => width > 2 && is_remark(record) || preview.continues_header(record),
    };
    let leading = rows.iter().enumerate().take(4).take_while(is_subheading).count();
    others.extend(rows.drain(..leading));

    // A record's first cell, unless the same comes again in its column and so is just a value.
    let label = |record: usize, rows: &[usize]| {
        let (column, label) = grid.cells(record).enumerate().find(|(_, cell)| !cell.is_empty())?;
        rows.iter().all(|&other| other == record || grid.cell(other, column) != label).then_some(label)
    };
    let is_marked = |record: usize| grid.cell(record, 0).starts_with('*') || grid.cell(record, 0).contains(": ");
    let is_footnote = |record: usize| {
        is_marked(record) && !is_marked(rows[0])
            || is_remark(record) && grid.follows_break(record) && grid.cell(record, 0).contains(' ')
    };
    let mut footer: Vec<usize> = rows.iter().rev().copied().filter(|&it| grid.filled(it) > 0).take(20).collect();
    let is_summary = |record: usize| label(record, rows).is_some_and(|it| names_total(&it) || names_statistic(&it));
    footer.truncate(footer.iter().take_while(|&&record| is_footnote(record) || is_summary(record)).count());
    // Alone, a last row called Max is a person.
    let is_total = |record: usize| label(record, rows).is_some_and(|label| names_total(&label));
    if !footer.iter().any(|&record| is_total(record)) {
        footer.truncate(footer.iter().take_while(|&&record| is_footnote(record)).count());
    }
    footer.extend(rows.first().filter(|&&first| rows.len() > 2 && is_total(first)));
    others.extend(rows.extract_if(.., |record| footer.contains(record)));
    others
}

/// Takes the rows of bare separators out of `rows` and returns them, unless gaps are so common that whole rows of them
/// are to be expected.
fn drop_empty(grid: &Grid, width: usize, rows: &mut Vec<usize>) -> Vec<usize> {
    let is_empty = |record: usize| grid.cells(record).all(|cell| cell.is_empty());
    let filled = Vec::from_iter(rows.iter().copied().filter(|&record| !is_empty(record)));
    let is_expected = width == 1 || headings::expected_blank_rows(grid, &filled, 0..width) >= 0.02;
    let trailing = rows.iter().rev().take_while(|&&record| is_empty(record)).count();
    let kept = if is_expected { rows.len() - if trailing > 2 { trailing } else { 0 } } else { 0 };
    rows.extract_if(kept.., |&mut record| is_empty(record)).collect()
}

/// Refuses a row whose cells cannot be matched to the columns. One that ends early has gaps at its end.
fn check_widths(grid: &Grid, rows: &[usize], width: usize) -> Problem<Option<String>> {
    let is_short = |&&record: &&usize| grid.width(record) < width;
    let is_unclear = |record: &&usize| match grid.separator() {
        BLANKS => grid.width(**record) != width,
        _ => grid.cells(**record).skip(width).any(|cell| !cell.is_empty()),
    };
    if let Some(&record) = rows.iter().filter(|&&record| grid.width(record) != width).find(is_unclear) {
        return Err(format!(
            "line {} has {} cells, and the table has {width} columns. Quote any cell that holds the separator, write \
             NA in an empty one, or name the separator with ⟨separator⟩",
            grid.line(record),
            grid.width(record)
        ));
    }
    let Some(&first) = rows.iter().find(is_short) else { return Ok(None) };
    let (count, line) = (rows.iter().filter(is_short).count(), grid.line(first));
    // Where no other row ends early and no line break follows, the last value may be cut as well.
    if rows.len() > 2 && grid.text().is_some_and(|it| it.extent(first).end == it.text.len()) {
        return Err(format!(
            "it ends in the middle of line {line}, so it looks truncated. Copy it again, or add that line's last \
             separators"
        ));
    }
    Ok(Some(format!("rows that end early, whose last cells count as gaps: {count}, the first on line {line}")))
}
