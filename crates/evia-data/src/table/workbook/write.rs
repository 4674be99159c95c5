//! A table as a workbook. Text is written as text, so nothing in it becomes a formula.

use std::io::{self, Seek, Write};

use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Worksheet};

use super::Outcome;
use super::splice::splice;
use crate::table::{Fills, Origin, Table, Value};

/// Writes a workbook of one sheet, which `fill` fills.
pub fn save(out: impl Write + Send, fill: impl FnOnce(&mut Worksheet) -> Outcome) -> io::Result<()> {
    let attempt = || -> Outcome {
        let mut book = rust_xlsxwriter::Workbook::new();
        // With today's date in it, the same result would not be the same bytes.
        book.set_properties(&DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?));
        fill(book.add_worksheet())?;
        Ok(book.save_to_writer(out)?)
    };
    attempt().map_err(io::Error::other)
}

/// The table with its titles. A workbook keeps all else that it holds.
pub fn write_whole(table: &Table, fills: &Fills, out: &mut (impl Seek + Write + Send)) -> io::Result<()> {
    if let Origin::Workbook(sheet, source) = &table.origin {
        return splice(source, &sheet.rows, table, fills, out).map_err(io::Error::other);
    }
    save(out, |sheet| {
        let Some(text) = table.sheet() else {
            sheet.write_row(0, 0, table.columns.iter().map(|column| &column.name).filter(|_| table.named))?;
            let first = usize::from(table.named);
            return (0..table.rows()).try_for_each(|row| put_row(sheet, [first + row, 0], table, row, fills));
        };
        for record in 0..text.grid.len() {
            match text.rows.binary_search(&record) {
                Ok(row) => put_row(sheet, [record, 0], table, row, fills)?,
                Err(_) => _ = sheet.write_row(record as u32, 0, text.grid.cells(record))?,
            }
        }
        Ok(())
    })
}

pub fn write_stacked(
    table: &Table,
    versions: impl Iterator<Item = (u32, Fills)>,
    out: impl Write + Send,
) -> io::Result<()> {
    save(out, |sheet| {
        sheet.write_row(0, 0, [".imp", ".id"].into_iter().chain(table.columns.iter().map(|it| it.name.as_str())))?;
        for (version, (number, fills)) in versions.enumerate() {
            for row in 0..table.rows() {
                let line = 1 + version * table.rows() + row;
                sheet.write_row(line as u32, 0, [number, row as u32 + 1])?;
                put_row(sheet, [line, 2], table, row, &fills)?;
            }
        }
        Ok(())
    })
}

fn put_row(sheet: &mut Worksheet, [line, first]: [usize; 2], table: &Table, row: usize, fills: &Fills) -> Outcome {
    let shown = |pattern: &str| Format::new().set_num_format(pattern);
    let fraction = |nanoseconds: i32| if nanoseconds == 0 { "" } else { ".000" };
    for column in 0..table.columns.len() {
        let (line, place) = (line as u32, (first + column) as u16);
        match table.fill(row, column, fills).unwrap_or_else(|| table.value(row, column)) {
            Value::Number(number) => sheet.write(line, place, number),
            // A spreadsheet keeps only 15 digits of a number, and has no dates before 1900 or finer than 1 ms.
            Value::Integer(number) if number.unsigned_abs() < 10u128.pow(15) => sheet.write(line, place, number as f64),
            Value::Date(date) if date.year() >= 1900 && date.subsec_nanosecond() % 1_000_000 == 0 => {
                let pattern = format!("yyyy-mm-dd hh:mm:ss{}", fraction(date.subsec_nanosecond()));
                let pattern = if date == date.start_of_day() { "yyyy-mm-dd" } else { &pattern };
                sheet.write_datetime_with_format(line, place, date, &shown(pattern))
            }
            Value::Time(time) => {
                let pattern = format!("hh:mm:ss{}", fraction(time.subsec_nanosecond()));
                sheet.write_datetime_with_format(line, place, time, &shown(&pattern))
            }
            Value::Duration(span) if !span.is_negative() && span.subsec_nanos() % 1_000_000 == 0 => {
                let pattern = format!("[hh]:mm:ss{}", fraction(span.subsec_nanos()));
                sheet.write_with_format(line, place, span.as_secs_f64() / 86_400.0, &shown(&pattern))
            }
            Value::Bool(flag) => sheet.write(line, place, flag),
            other => sheet.write(line, place, other.to_string()),
        }?;
    }
    Ok(())
}
