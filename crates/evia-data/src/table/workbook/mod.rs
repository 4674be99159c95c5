//! xlsx workbooks. A sheet becomes a grid of typed cells, with a record for each of its rows.

mod package;
mod splice;
mod write;

use calamine::Dimensions;
use jiff::SignedDuration;
use std::collections::HashMap;
use std::io::Cursor;

use calamine::{Data, DataType, Reader, SheetType, SheetVisible, Xlsx};
use jiff::civil::{Date, Time};
pub(crate) use write::save;
pub(super) use write::{write_stacked, write_whole};

use super::grid::Grid;
use super::number::MarkHints;
use super::words::list_first_few;
use super::{Outcome, Value, check_width};
use crate::Problem;

pub(crate) const MAX_SHEET_ROWS: usize = 1 << 20;
/// The most cells in the rectangle that a sheet's values span.
const MAX_CELLS: usize = 100_000_000;
const MAX_MERGED_BYTES: usize = 1 << 30;

#[derive(Debug)]
pub(super) struct Workbook {
    bytes: Vec<u8>,
    /// The name of the table's sheet.
    pub sheet: String,
    /// The decimal mark of the numbers that it holds as text.
    pub decimal: char,
}

type Book<'a> = Xlsx<Cursor<&'a [u8]>>;

/// A cell that holds something.
struct Entry {
    row: u32,
    column: u32,
    /// Empty for a formula that was saved without its result.
    value: Data,
    formula: Option<String>,
    /// The index of the cell's style in the workbook.
    style: usize,
}

fn unreadable(error: impl std::fmt::Display) -> String {
    format!("it is not a sound xlsx workbook ({error}). Save it again as xlsx or CSV")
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
        if value != Data::Empty || formula.is_some() {
            entries.push(Entry { row, column, value, formula, style });
        }
    }
    entries.sort_by_key(|entry| (entry.row, entry.column));
    Ok(entries)
}

/// A cell's content, unless it is blank. A formula that was saved without its result is no gap to fill.
fn typed(Entry { value, formula, .. }: Entry) -> Option<Value<'static>> {
    Some(match value {
        Data::Empty => Value::Text(format!("={}", formula?).into()),
        Data::Float(number) => Value::Number(number),
        Data::Int(number) => Value::Integer(number.into()),
        Data::Bool(flag) => Value::Bool(flag),
        Data::DateTime(stamp) if stamp.is_datetime() => {
            let (year, month, day, hour, minute, second, milli) = stamp.to_ymd_hms_milli();
            let nanos = 1_000_000 * i32::from(milli);
            let time = Time::new(hour as i8, minute as i8, second as i8, nanos).unwrap_or_default();
            // Excel has a 29 February 1900, which no calendar has.
            let date = Date::new(year as i16, month as i8, day as i8).map(|date| Value::Date(date.to_datetime(time)));
            if stamp.as_f64() < 1.0 { Value::Time(time) } else { date.unwrap_or(Value::Number(stamp.as_f64())) }
        }
        Data::DateTime(span) => {
            Value::Duration(SignedDuration::from_millis((span.as_f64() * 86_400_000.0).round() as i64))
        }
        other => Value::Text(Some(other.to_string()).filter(|text| !text.trim().is_empty())?.into()),
    })
}

/// Gives each merged range's value to all of its cells. A text that is alone in its row stays so, as it is a heading.
fn spread_merged(rows: &mut [Vec<(usize, Value<'static>)>], width: usize, ranges: &[Dimensions]) -> Problem<()> {
    let (mut added, mut bytes) = (Vec::new(), 0);
    for &Dimensions { start: (top, left), end: (bottom, right) } in ranges {
        let [top, left, bottom, right] = [top, left, bottom, right].map(|place| place as usize);
        let Some(own) = rows.get(top) else { continue };
        let Ok(anchor) = own.binary_search_by_key(&left, |cell| cell.0).map(|at| &own[at].1) else { continue };
        if right > left && own.len() == 1 && matches!(anchor, Value::Text(_)) {
            continue;
        }
        let (lines, columns) = (top..rows.len().min(bottom + 1), left..width.min(right + 1));
        bytes += lines.len() * columns.len() * (2 * size_of::<Value>() + anchor.to_string().len());
        if bytes > MAX_MERGED_BYTES {
            return Err("its merged cells would take over 1 GB once repeated. Unmerge those outside the table".into());
        }
        added.extend(lines.flat_map(|line| columns.clone().map(move |column| (line, column, anchor.clone()))));
    }
    added.into_iter().for_each(|(line, column, value)| rows[line].push((column, value)));
    for row in rows.iter_mut().filter(|_| !ranges.is_empty()) {
        // A spreadsheet shows the merged value, whatever a cell under it still holds.
        row.reverse();
        row.sort_by_key(|cell| cell.0);
        row.dedup_by_key(|cell| cell.0);
    }
    Ok(())
}

impl Workbook {
    /// Opens the `wanted` sheet, or else the fullest visible one. Returns its cells, with a note on the choice.
    pub fn open(bytes: Vec<u8>, wanted: Option<&str>, decimal: Option<char>) -> Problem<(Self, Grid, Option<String>)> {
        let mut book = Xlsx::new(Cursor::new(&bytes[..])).map_err(unreadable)?;
        let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let sheets = Vec::from_iter(sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)));
        let listed = list_first_few(sheets.iter().map(|(name, _)| name));
        let mut chosen: Option<(String, Vec<Entry>)> = None;
        for (name, visible) in &sheets {
            if wanted.map_or(*visible, |wanted| wanted.to_lowercase() == name.to_lowercase()) {
                let entries = entries(&mut book, name)?;
                chosen = chosen.filter(|(_, fullest)| fullest.len() >= entries.len()).or(Some((name.clone(), entries)));
            }
        }
        let (sheet, entries) = chosen.ok_or_else(|| format!("it has no such sheet. Give ⟨sheet⟩ one of {listed}"))?;
        let note = (wanted.is_none() && sheets.len() > 1)
            .then(|| format!("of the sheets {listed}, `{sheet}` is the fullest. Choose another with ⟨sheet⟩"));

        let width = entries.iter().map(|entry| entry.column as usize + 1).max().unwrap_or(0);
        let height = entries.last().map_or(0, |entry| entry.row + 1);
        check_width(width)?;
        if width * height as usize > MAX_CELLS || height as usize > MAX_SHEET_ROWS {
            return Err(format!("its sheet spans more than {MAX_CELLS} cells. Delete those far from the table"));
        }
        let [points, commas] = MarkHints::of(entries.iter().filter_map(|entry| entry.value.get_string()), "").certain;
        let decimal = decimal.unwrap_or(if commas > points { ',' } else { '.' });
        let mut rows = vec![Vec::new(); height as usize];
        for entry in entries {
            let (row, column) = (entry.row as usize, entry.column as usize);
            rows[row].extend(typed(entry).map(|value| (column, value)));
        }
        spread_merged(&mut rows, width, &book.merge_cells_by_sheet_name(&sheet).map_err(unreadable)?)?;
        Ok((Self { bytes, sheet, decimal }, Grid::Typed { rows, width, decimal }, note))
    }
}
