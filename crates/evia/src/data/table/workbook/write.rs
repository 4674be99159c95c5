//! A table as a workbook. Text is written as text, so nothing in it becomes a formula.

use std::io::{self, Cursor, Write};

use calamine::{Data, Reader, Xlsx};
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Formula, Worksheet};

use super::{Workbook, entries, text_of, worksheets};
use crate::data::table::write::Cell;
use crate::data::table::{Fills, Origin, Table};

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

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

/// The table with its titles. A workbook also keeps its other sheets, its formulas and its number formats.
pub fn write_whole(table: &Table, fills: &Fills, out: &mut (impl Write + Send)) -> io::Result<()> {
    save(out, |book| {
        if let Origin::Workbook(_, source) = &table.origin {
            return copy(source, table, fills, book);
        }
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

fn copy(source: &Workbook, table: &Table, fills: &Fills, book: &mut rust_xlsxwriter::Workbook) -> Outcome {
    let mut original = Xlsx::new(Cursor::new(&source.bytes[..]))?;
    for (name, formula) in original.defined_names().iter().filter(|(name, _)| !name.starts_with("_xl")) {
        book.define_name(name, &format!("={formula}"))?;
    }
    for (name, visible) in worksheets(&original) {
        let sheet = book.add_worksheet().set_name(&name)?.set_hidden(!visible).set_active(name == source.sheet);
        let (entries, codes) = entries(&mut original, &name)?;
        let formats: Vec<Format> = codes.iter().map(|code| Format::new().set_num_format(code)).collect();
        let plain = Format::new();
        sheet.set_formula_result_default("");
        // A fill takes the format and the type of the last cell like it in its column.
        let mut models = vec![(&plain, false); table.columns.len()];
        for entry in &entries {
            let (row, column, format) = (entry.row, entry.column as u16, formats.get(entry.style).unwrap_or(&plain));
            match (&entry.formula, &entry.value) {
                (Some(formula), value) => {
                    let result =
                        if let Data::DateTime(stamp) = value { stamp.as_f64().to_string() } else { text_of(value) };
                    sheet.write_formula_with_format(row, column, Formula::new(formula).set_result(result), format)
                }
                (_, Data::Int(value)) => sheet.write_number_with_format(row, column, *value as f64, format),
                (_, Data::Float(value)) => sheet.write_number_with_format(row, column, *value, format),
                (_, Data::Bool(flag)) => sheet.write_boolean_with_format(row, column, *flag, format),
                (_, Data::DateTime(stamp)) => {
                    let shift = if original.has_1904_epoch() && stamp.is_datetime() { 1462.0 } else { 0.0 };
                    sheet.write_number_with_format(row, column, stamp.as_f64() + shift, format)
                }
                (_, other) => sheet.write_string_with_format(row, column, text_of(other), format),
            }?;
            if let (Some(model), Data::Float(_) | Data::Bool(_)) = (models.get_mut(column as usize), &entry.value) {
                *model = (format, matches!(entry.value, Data::Bool(_)));
            }
        }
        let records = table.sheet().filter(|_| name == source.sheet).map_or(&[][..], |it| &it.outline.rows);
        for (row, &record) in records.iter().enumerate() {
            for (index, &(format, is_flag)) in models.iter().enumerate() {
                let (line, place) = (record as u32, index as u16);
                match table.fill(row, index, fills) {
                    Some(Cell::Number(value)) => sheet.write_number_with_format(line, place, value, format),
                    Some(Cell::Label(flag @ ("TRUE" | "FALSE"))) if is_flag => sheet.write(line, place, flag == "TRUE"),
                    Some(Cell::Label(text)) => sheet.write_string(line, place, text),
                    _ => continue,
                }?;
            }
        }
    }
    Ok(())
}
