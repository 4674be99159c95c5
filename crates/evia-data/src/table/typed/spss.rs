//! SPSS's sav and zsav files, with their value labels and declared missing values.

use std::io::{Read, Seek};
use std::sync::Arc;

use ambers::{MissingSpec, SpssMetadata, Value};
use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch, StringArray};
use arrow::datatypes::Float64Type;

use super::dictionary::labelled;
use super::{Outcome, check_size, load};

pub fn read(reader: impl Read + Seek) -> Outcome<RecordBatch> {
    let mut scanner = ambers::scan_sav_from_reader(reader, 100_000)?;
    let declared = scanner.metadata().number_rows.and_then(|rows| u64::try_from(rows).ok());
    check_size(declared.unwrap_or(0), scanner.metadata().number_columns)?;
    let schema = Arc::new(scanner.schema());
    let batch = load::join(schema, std::iter::from_fn(|| scanner.next_batch().map_err(Into::into).transpose()))?;
    if let Some(rows) = declared.filter(|&rows| rows != batch.num_rows() as u64) {
        return Err(format!("it has {} of its {rows} rows", batch.num_rows()).into());
    }
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    let columns =
        names.zip(batch.columns()).map(|(name, array)| Ok((name, decoded(name, array, scanner.metadata())?, true)));
    Ok(RecordBatch::try_from_iter_with_nullable(columns.collect::<Outcome<Vec<_>>>()?)?)
}

/// A variable without its declared missing values, and with its labels in place of its codes.
fn decoded(name: &str, array: &ArrayRef, metadata: &SpssMetadata) -> Outcome<ArrayRef> {
    let missing = metadata.variable_missing_values.get(name).map_or(&[][..], Vec::as_slice);
    let labels = metadata.variable_value_labels.get(name);
    if let Some(texts) = array.as_string_view_opt() {
        let is_missing =
            |text: &str| missing.iter().any(|it| matches!(it, MissingSpec::StringValue(own) if own == text));
        let label =
            |text: &str| labels.and_then(|all| all.get(&Value::String(text.into())).cloned()).unwrap_or(text.into());
        let cells = texts.iter().map(|text| text.filter(|text| !text.is_empty() && !is_missing(text)).map(label));
        return Ok(Arc::new(StringArray::from_iter(cells)));
    }
    let Some(numbers) = array.as_primitive_opt::<Float64Type>() else { return Ok(Arc::clone(array)) };
    let is_valid = |number: &f64| {
        !missing.iter().any(|spec| match *spec {
            MissingSpec::Value(code) => code == *number,
            MissingSpec::Range { lo, hi } => (lo..=hi).contains(number),
            MissingSpec::StringValue(_) => false,
        })
    };
    let numbers = Vec::from_iter(numbers.iter().map(|number| number.filter(is_valid)));
    let labels = labels.into_iter().flatten().filter_map(|(code, label)| match code {
        Value::Numeric(code) if is_valid(code) => Some((*code, label.as_str())),
        _ => None,
    });
    Ok(labelled(&numbers, labels.collect())?.unwrap_or_else(|| Arc::new(Float64Array::from(numbers))))
}
