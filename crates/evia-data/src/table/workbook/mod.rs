//! xlsx workbooks. A sheet is read as CSV with a record for each of its rows, so that it is surveyed as text is.

mod package;
mod splice;
mod write;

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{Data, DataType, Reader, SheetType, SheetVisible, Xlsx};
pub(crate) use write::save;
pub(super) use write::{write_stacked, write_whole};

use super::check_width;
use super::number::Clues;
use super::words::some_of;
use crate::read::Problem;

/// The most rows in a sheet.
pub(crate) const MOST_ROWS: usize = 1 << 20;
/// The most cells in the rectangle that a sheet's values span.
const MOST_CELLS: usize = 100_000_000;

#[derive(Debug)]
pub(super) struct Workbook {
    bytes: Vec<u8>,
    /// The name of the table's sheet.
    pub sheet: String,
    /// The decimal mark of the numbers that it holds as text. Its true numbers are spelled to match.
    pub decimal: char,
}

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Book<'a> = Xlsx<Cursor<&'a [u8]>>;

/// A cell that holds something.
struct Entry {
    row: u32,
    column: u32,
    /// Empty for a formula that was saved without its result.
    value: Data,
    formula: Option<String>,
    /// Its place in the workbook's styles.
    style: usize,
}

fn unreadable(error: impl std::fmt::Display) -> String {
    format!("it is not a sound xlsx workbook ({error}). Save it again as xlsx or CSV")
}

fn worksheets(book: &Book) -> Vec<(String, bool)> {
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
}

/// A sheet's cells row by row.
fn entries(book: &mut Book, sheet: &str) -> Problem<Vec<Entry>> {
    let (mut formulas, mut reader) = (HashMap::new(), book.worksheet_cells_reader(sheet).map_err(unreadable)?);
    while let Some(cell) = reader.next_formula().map_err(unreadable)? {
        formulas.extend((!cell.get_value().is_empty()).then(|| (cell.get_position(), cell.get_value().clone())));
    }
    drop(reader);
    let mut reader = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let mut entries = Vec::new();
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(unreadable)? {
        let ((row, column), value) = (cell.get_position(), Data::from(cell.get_value().clone()));
        let formula = formulas.remove(&(row, column));
        entries.extend((value != Data::Empty || formula.is_some()).then_some(Entry {
            row,
            column,
            value,
            formula,
            style,
        }));
    }
    entries.sort_by_key(|entry| (entry.row, entry.column));
    Ok(entries)
}

fn text_of(value: &Data) -> String {
    match value {
        Data::Bool(flag) => flag.to_string().to_uppercase(),
        Data::DateTime(stamp) if stamp.is_datetime() => match stamp.to_ymd_hms_milli() {
            (_, _, _, hour, minute, second, _) if stamp.as_f64() < 1.0 => format!("{hour:02}:{minute:02}:{second:02}"),
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => other.to_string(),
    }
}

impl Workbook {
    /// Opens the sheet that is `wanted`, or else the fullest on show. Returns it as CSV, with a note on the choice.
    pub fn open(
        bytes: Vec<u8>,
        wanted: Option<&str>,
        decimal: Option<char>,
    ) -> Problem<(Self, String, Option<String>)> {
        let mut book = Xlsx::new(Cursor::new(&bytes[..])).map_err(unreadable)?;
        let sheets = worksheets(&book);
        let listed = some_of(sheets.iter().map(|(name, _)| name));
        let mut chosen: Option<(String, Vec<Entry>)> = None;
        for (name, visible) in &sheets {
            if wanted.map_or(*visible, |wanted| wanted.to_lowercase() == name.to_lowercase()) {
                let entries = entries(&mut book, name)?;
                chosen = chosen.filter(|(_, most)| most.len() >= entries.len()).or(Some((name.clone(), entries)));
            }
        }
        let (sheet, entries) = chosen.ok_or_else(|| format!("it has no such sheet. Give ⟨sheet⟩ one of {listed}"))?;
        let note = (wanted.is_none() && sheets.len() > 1)
            .then(|| format!("of the sheets {listed}, `{sheet}` is the fullest. Choose another with ⟨sheet⟩"));

        let width = entries.iter().map(|entry| entry.column as usize + 1).max().unwrap_or(0);
        let height = entries.last().map_or(0, |entry| entry.row + 1);
        check_width(width)?;
        if width * height as usize > MOST_CELLS {
            return Err(format!("its sheet spans more than {MOST_CELLS} cells. Delete those far from the table"));
        }
        let [points, commas] = Clues::of(entries.iter().filter_map(|entry| entry.value.get_string()), "").sure;
        let decimal = decimal.unwrap_or(if commas > points { ',' } else { '.' });
        let spell = |value: &Data| match value {
            Data::Float(number) => number.to_string().replace('.', &decimal.to_string()),
            other => text_of(other),
        };
        let (mut text, mut entries) = (csv::Writer::from_writer(Vec::new()), entries.iter().peekable());
        for row in 0..height {
            let mut cells = vec![String::new(); width];
            while let Some(entry) = entries.next_if(|entry| entry.row == row) {
                // A formula without a result is no gap to fill.
                let unknown = entry.formula.as_ref().filter(|_| entry.value == Data::Empty);
                cells[entry.column as usize] = unknown.map_or_else(|| spell(&entry.value), |it| format!("={it}"));
            }
            // Blanks alone would not make a record, and the rows below would lose their places.
            cells.iter_mut().filter(|cell| cell.trim().is_empty()).for_each(String::clear);
            text.write_record(cells).map_err(unreadable)?;
        }
        let text = String::from_utf8(text.into_inner().map_err(unreadable)?).map_err(unreadable)?;
        Ok((Self { bytes, sheet, decimal }, text, note))
    }
}
