//! A table as a workbook. Text is written as text, so nothing in it becomes a formula.

use std::io::{self, Seek, Write};

use rust_xlsxwriter::{DocProperties, ExcelDateTime, Worksheet};

use super::Outcome;
use super::splice::splice;
use crate::table::write::Cell;
use crate::table::{Fills, Origin, Table};

pub fn save(
    out: &mut (impl Write + Send),
    build: impl FnOnce(&mut rust_xlsxwriter::Workbook) -> Outcome,
) -> io::Result<()> {
    let attempt = || -> Outcome {
        let mut book = rust_xlsxwriter::Workbook::new();
        // With today's date in it, the same result would not be the same bytes.
        book.set_properties(&DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?));
        build(&mut book)?;
        Ok(book.save_to_writer(out)?)
    };
    attempt().map_err(io::Error::other)
}

/// The table with its titles. A workbook keeps all else that it holds.
pub fn write_whole(table: &Table, fills: &Fills, out: &mut (impl Seek + Write + Send)) -> io::Result<()> {
    if let Origin::Workbook(sheet, source) = &table.origin {
        return splice(source, &sheet.outline.rows, table, fills, out).map_err(io::Error::other);
    }
    save(out, |book| {
        let sheet = book.add_worksheet();
        let Some(text) = table.sheet() else {
            sheet.write_row(0, 0, table.columns.iter().map(|column| &column.name).filter(|_| table.named))?;
            let first = usize::from(table.named);
            return (0..table.rows()).try_for_each(|row| put_row(sheet, [first + row, 0], table, row, fills));
        };
        for record in 0..text.grid.len() {
            match text.outline.rows.binary_search(&record) {
                Ok(row) => put_row(sheet, [record, 0], table, row, fills)?,
                Err(_) => _ = sheet.write_row(record as u32, 0, text.grid.cells(record))?,
            }
        }
        Ok(())
    })
}

pub fn write_stacked(
    table: &Table,
    versions: impl Iterator<Item = Fills>,
    out: &mut (impl Write + Send),
) -> io::Result<()> {
    save(out, |book| {
        let sheet = book.add_worksheet();
        sheet.write_row(0, 0, [".imp", ".id"].into_iter().chain(table.columns.iter().map(|it| it.name.as_str())))?;
        for (version, fills) in versions.enumerate() {
            for row in 0..table.rows() {
                let line = 1 + version * table.rows() + row;
                sheet.write_row(line as u32, 0, [version as u32 + 1, row as u32 + 1])?;
                put_row(sheet, [line, 2], table, row, &fills)?;
            }
        }
        Ok(())
    })
}

fn put_row(sheet: &mut Worksheet, [line, first]: [usize; 2], table: &Table, row: usize, fills: &Fills) -> Outcome {
    for (index, column) in table.columns.iter().enumerate() {
        let (line, place) = (line as u32, (first + index) as u16);
        match (table.cell(row, index, fills), table.number(row, index, fills)) {
            (Cell::Number(value), _) => sheet.write_number(line, place, value),
            // An identifier such as 007, or one of 18 digits, is no number.
            (Cell::Written(text), Some(value))
                if column.kind.is_modelled() && column.labels.is_empty()
                    || text.len() < 16 && value.to_string() == text =>
            {
                sheet.write_number(line, place, value)
            }
            (Cell::Written(text), _) => sheet.write_string(line, place, text),
            (Cell::Label(text), _) => sheet.write_string(line, place, text),
        }?;
    }
    Ok(())
}
