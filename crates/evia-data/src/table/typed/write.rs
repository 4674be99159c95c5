//! Writes any table as Parquet or Arrow. A typed file's untouched columns are passed on as they are.

use std::borrow::Borrow;
use std::io::{self, Write};
use std::iter;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use arrow::ipc::writer::FileWriter;
use rayon::prelude::*;

use super::dictionary::{Categorical, convert, has_labels, is_text};
use super::{Outcome, parquet};
use crate::Entry;
use crate::table::{Column, Fills, Kind, Origin, Table, Value};

/// Cells in the narrowest type that holds them all. Numbers become integers only if they `may_be_whole`.
fn array_of(cells: &[Value], may_be_whole: bool, text: impl Fn(usize) -> String) -> Outcome<ArrayRef> {
    fn each<T>(cells: &[Value], read: impl Fn(&Value) -> Option<T>) -> Option<Vec<Option<T>>> {
        cells.iter().map(|cell| if *cell == Value::Empty { Some(None) } else { read(cell).map(Some) }).collect()
    }
    let whole = |cell: &Value| match *cell {
        Value::Integer(number) => number.try_into().ok(),
        Value::Number(number) => Some(number as i64).filter(|&it| may_be_whole && it as f64 == number && it < i64::MAX),
        _ => None,
    };
    let real = |cell: &Value| match *cell {
        Value::Integer(number) => Some(number as f64).filter(|&it| it as i128 == number),
        Value::Number(number) => Some(number),
        _ => None,
    };
    let flag = |cell: &Value| match cell {
        Value::Bool(flag) => Some(*flag),
        Value::Text(text) if text.len() <= 5 => text.to_lowercase().parse().ok(),
        _ => None,
    };
    if let Some(numbers) = each(cells, whole).filter(|numbers| numbers.iter().any(Option::is_some)) {
        return Ok(Arc::new(Int64Array::from(numbers)));
    } else if let Some(numbers) = each(cells, real) {
        return Ok(Arc::new(Float64Array::from(numbers)));
    } else if let Some(flags) = each(cells, flag) {
        return Ok(Arc::new(BooleanArray::from(flags)));
    }
    let texts = |text: &dyn Fn(usize) -> String| {
        StringArray::from_iter((0..cells.len()).map(|row| (cells[row] != Value::Empty).then(|| text(row))))
    };
    let dates = each(cells, |cell| if let Value::Date(date) = cell { Some(*date) } else { None });
    let kind = match dates.as_ref().map(|dates| dates.iter().flatten()) {
        Some(dates) if dates.clone().all(|date| *date == date.start_of_day()) => DataType::Date32,
        Some(dates) if dates.clone().all(|date| date.nanosecond() == 0) => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        _ => return Ok(Arc::new(texts(&text))),
    };
    convert(&texts(&|row| cells[row].to_string()), &kind)
}

/// A table before it is filled.
fn batch_of(table: &Table) -> Outcome<RecordBatch> {
    if let Origin::Typed(typed) = &table.origin {
        return Ok(typed.batch.clone());
    }
    let array = |(place, column): (usize, &Column)| {
        let cell = |row: usize| if column.gaps[row] { Value::Empty } else { table.value(row, place) };
        let cells = Vec::from_iter((0..table.rows()).map(cell));
        let text = |row: usize| match table.sheet() {
            Some(sheet) => sheet.grid.written(sheet.rows[row], place).into_owned(),
            None => cells[row].to_string(),
        };
        Ok((column.name.clone(), array_of(&cells, !matches!(column.kind, Kind::Real | Kind::Positive), text)?))
    };
    named(table.columns.par_iter().enumerate().map(array).collect::<Outcome<Vec<_>>>()?)
}

fn named(columns: Vec<(String, ArrayRef)>) -> Outcome<RecordBatch> {
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, array)| (name, array, true)))?)
}

/// The least and the greatest number of a type.
fn range_of(kind: &DataType) -> [f64; 2] {
    let size = 256f64.powi(kind.primitive_width().unwrap_or(8) as i32);
    match *kind {
        DataType::Decimal128(digits, scale) | DataType::Decimal256(digits, scale) => {
            [-1.0, 1.0].map(|sign| sign * (10f64.powi(digits.min(15).into()) - 1.0) / 10f64.powi(scale.into()))
        }
        _ if kind.is_unsigned_integer() => [0.0, size - 1.0],
        _ if kind.is_signed_integer() => [-size / 2.0, size / 2.0 - 1.0],
        _ => [f64::MIN, f64::MAX],
    }
}

/// A column with some fills. Its type depends only on the column, so that all versions of a table share it.
fn filled(array: &ArrayRef, column: &Column, fills: &[f64]) -> Outcome<ArrayRef> {
    let fills = || fills.iter().map(|&fill| Some(fill).filter(|fill| !fill.is_nan()));
    let (own, is_filled) = (array.data_type(), BooleanArray::from_iter(fills().map(|fill| Some(fill.is_some()))));
    if has_labels(own) && !column.labels.is_empty() {
        let mut cells = Categorical::of(std::slice::from_ref(array))?;
        column.labels.iter().for_each(|label| _ = cells.level(label));
        for (row, fill) in fills().enumerate().filter_map(|(row, fill)| Some((row, fill?))) {
            cells.keys[row] = Some(cells.level(&column.spell(fill)));
        }
        return cells.into_array(own);
    }
    let plain = if let DataType::Dictionary(_, values) = own { values } else { own };
    let is_fractional = matches!(column.kind, Kind::Real | Kind::Positive);
    let has_words = column.labels.iter().any(|it| !["true", "false"].contains(&it.to_lowercase().as_str()));
    let kind = match plain {
        DataType::Boolean if !has_words => plain,
        _ if !is_text(plain) && !column.labels.is_empty() => &DataType::Utf8,
        _ if plain.is_null() || plain.is_integer() && is_fractional => &DataType::Float64,
        _ => plain,
    };
    let [low, high] = range_of(kind);
    let new: ArrayRef = match is_text(kind) || !column.labels.is_empty() {
        true => Arc::new(StringArray::from_iter(fills().map(|fill| Some(column.spell(fill?))))),
        false => Arc::new(Float64Array::from_iter(fills().map(|fill| Some(fill?.clamp(low, high))))),
    };
    let merged = zip(&is_filled, &convert(&new, kind)?, &convert(array, kind)?)?;
    if kind == plain && !has_labels(own) { convert(&merged, own) } else { Ok(merged) }
}

/// A batch with some fills, after any `leading` columns.
fn version(
    table: &Table,
    batch: &RecordBatch,
    fills: &Fills,
    leading: Vec<(&str, Int64Array)>,
) -> Outcome<RecordBatch> {
    let column = |(place, array): (usize, &ArrayRef)| match fills.0.get(place).filter(|fills| !fills.is_empty()) {
        Some(fills) => filled(array, &table.columns[place], fills),
        None => Ok(Arc::clone(array)),
    };
    let own: Vec<ArrayRef> = batch.columns().par_iter().enumerate().map(column).collect::<Outcome<_>>()?;
    let (mut metadata, mut fields, mut arrays) = (batch.schema_ref().metadata().clone(), Vec::new(), Vec::new());
    for (name, numbers) in leading {
        fields.push(Field::new(name, DataType::Int64, false));
        arrays.push(Arc::new(numbers) as ArrayRef);
    }
    for (field, array) in batch.schema_ref().fields().iter().zip(own) {
        if field.data_type() != array.data_type() {
            // pandas would try to convert the column back.
            metadata.remove("pandas");
        }
        fields.push(Field::clone(field).with_data_type(array.data_type().clone()));
        arrays.push(array);
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new_with_metadata(fields, metadata)), arrays)?)
}

fn write(
    format: &str,
    mut batches: impl Iterator<Item = Outcome<RecordBatch>>,
    out: impl Write + Send,
) -> io::Result<()> {
    let attempt = || -> Outcome {
        let first = batches.next().ok_or("there is nothing to write")??;
        let (schema, mut batches) = (first.schema(), iter::once(Ok(first)).chain(batches));
        if format == "parquet" {
            return parquet::write(schema, batches, out);
        }
        let mut file = FileWriter::try_new(out, &schema)?;
        batches.try_for_each(|batch| Outcome::Ok(file.write(&batch?)?))?;
        Ok(file.finish()?)
    };
    attempt().map_err(io::Error::other)
}

/// Writes a table once for each of its `versions`. If they are `stacked`, the columns `.imp` and `.id` come first.
pub fn write_versions(
    table: &Table,
    versions: impl Iterator<Item = (u32, impl Borrow<Fills>)>,
    stacked: bool,
    format: &str,
    out: impl Write + Send,
) -> io::Result<()> {
    let (batch, rows) = (batch_of(table).map_err(io::Error::other)?, table.rows());
    let numbers = |number| vec![(".imp", Int64Array::from_value(number, rows)), (".id", (1..=rows as i64).collect())];
    let leading = |number: u32| if stacked { numbers(number.into()) } else { Vec::new() };
    write(format, versions.map(|(number, fills)| version(table, &batch, fills.borrow(), leading(number))), out)
}

/// Writes a table of results.
pub fn write_entries(names: &[String], lines: &[Vec<Entry>], format: &str, out: impl Write + Send) -> io::Result<()> {
    let array = |(place, name): (usize, &String)| {
        let cell = |line: &'_ Vec<Entry>| match line[place].clone() {
            Entry::Number(number) if number.is_nan() => Value::Empty,
            Entry::Number(number) => Value::Number(number),
            Entry::Text(text) => Value::Text(text.into()),
        };
        let cells = Vec::from_iter(lines.iter().map(cell));
        let is_count = ["row", "draw", "n_observed"].contains(&name.as_str());
        Ok((name.clone(), array_of(&cells, is_count, |row| cells[row].to_string())?))
    };
    write(format, iter::once(names.iter().enumerate().map(array).collect::<Outcome<_>>().and_then(named)), out)
}
