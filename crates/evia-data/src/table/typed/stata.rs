//! Stata's dta files, with their value labels, missing values and dates.

use std::io::{BufRead, Seek};
use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Float64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use arrow::datatypes::DataType;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::long_string_ref::LongStringRef;
use dta::stata::dta::long_string_table::LongStringTable;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use dta::stata::temporal::TemporalKind;
use jiff::civil::date;
use jiff::{Span, Unit};

use super::dictionary::{convert, labelled};
use super::{Outcome, check_size};

/// The days from Stata's origin, the start of 1960, to Arrow's.
const ORIGIN: i64 = 3653;

/// One variable's cells, of which it has only one sort.
#[derive(Clone, Default)]
struct Cells {
    numbers: Vec<Option<f64>>,
    texts: Vec<String>,
    long_texts: Vec<LongStringRef>,
}

pub fn read(reader: impl BufRead + Seek) -> Outcome<RecordBatch> {
    let reader = DtaReader::new().from_reader(reader).read_header()?;
    check_size(reader.header().observation_count(), reader.header().variable_count() as usize)?;
    let mut characteristics = reader.read_schema()?;
    characteristics.skip_to_end()?;
    let mut records = characteristics.into_record_reader()?;
    let variables = records.schema().variables().to_vec();
    if variables.is_empty() {
        return Err("it has no variables".into());
    }
    let mut columns = vec![Cells::default(); variables.len()];
    while let Some(record) = records.read_record()? {
        // `.` and `.a` to `.z` are all missing.
        for (cells, value) in columns.iter_mut().zip(record.values()) {
            match value {
                Value::Byte(number) => cells.numbers.push(number.present().map(f64::from)),
                Value::Int(number) => cells.numbers.push(number.present().map(f64::from)),
                Value::Long(number) => cells.numbers.push(number.present().map(f64::from)),
                Value::Float(number) => cells.numbers.push(number.present().map(f64::from)),
                Value::Double(number) => cells.numbers.push(number.present()),
                Value::String(text) => cells.texts.push(text.to_string()),
                Value::LongStringRef(reference) => cells.long_texts.push(*reference),
            }
        }
    }
    let (mut reader, mut long_texts) = (records.into_long_string_reader()?, LongStringTable::for_reading());
    reader.read_remaining_into(&mut long_texts)?;
    let (encoding, mut labels) = (reader.encoding(), ValueLabelTable::new());
    reader.into_value_label_reader()?.read_remaining_into(&mut labels)?;

    let column = |(variable, cells): (&Variable, Cells)| {
        let long_text =
            |reference| Some(long_texts.get(reference)?.data_str(encoding)?.trim_end_matches('\0').to_owned());
        let texts = cells.texts.into_iter().map(Some).chain(cells.long_texts.iter().map(long_text));
        let array = match cells.numbers.is_empty() {
            true => Arc::new(StringArray::from_iter(texts.map(|text| text.filter(|text| !text.is_empty())))),
            false => numeric(variable, cells.numbers, &labels)?,
        };
        Ok((variable.name().to_owned(), array, true))
    };
    Ok(RecordBatch::try_from_iter_with_nullable(
        variables.iter().zip(columns).map(column).collect::<Outcome<Vec<_>>>()?,
    )?)
}

fn numeric(variable: &Variable, numbers: Vec<Option<f64>>, labels: &ValueLabelTable) -> Outcome<ArrayRef> {
    let entries = labels.get(variable.value_label_name()).map_or(&[][..], |set| set.entries());
    // The labels of the missing values come after every number.
    let entries = entries.iter().filter(|entry| entry.value() <= 2_147_483_620);
    if let Some(array) = labelled(&numbers, entries.map(|entry| (entry.value().into(), entry.label())).collect())? {
        return Ok(array);
    }
    let counts = || numbers.iter().map(|number| number.map(|number| number.floor() as i64));
    // A period is given its first day.
    let first_days = |per_year: i64, days: i64, months: i64| -> ArrayRef {
        let day = |count: i64| {
            let (years, periods) = (count.div_euclid(per_year), count.rem_euclid(per_year));
            let span = Span::new().try_years(years).ok()?;
            let within = Span::new().months(periods * months).days(periods * days);
            let first = date(1960, 1, 1).checked_add(span).ok()?.checked_add(within);
            Some(first.ok()?.since((Unit::Day, date(1970, 1, 1))).ok()?.get_days())
        };
        Arc::new(Date32Array::from_iter(counts().map(|count| day(count?))))
    };
    Ok(match TemporalKind::from_format(variable.format()) {
        Some(TemporalKind::Date) => {
            Arc::new(Date32Array::from_iter(counts().map(|days| days?.saturating_sub(ORIGIN).try_into().ok())))
        }
        Some(TemporalKind::DateTime | TemporalKind::DateTimeLeap) => {
            Arc::new(TimestampMillisecondArray::from_iter(counts().map(|it| it?.checked_sub(86_400_000 * ORIGIN))))
        }
        Some(TemporalKind::Week) => first_days(52, 7, 0),
        Some(TemporalKind::Month) => first_days(12, 0, 1),
        Some(TemporalKind::Quarter) => first_days(4, 0, 3),
        Some(TemporalKind::HalfYear) => first_days(2, 0, 6),
        _ => {
            let kind = match variable.variable_type() {
                VariableType::Byte => DataType::Int8,
                VariableType::Int => DataType::Int16,
                VariableType::Long => DataType::Int32,
                VariableType::Float => DataType::Float32,
                _ => DataType::Float64,
            };
            convert(&Float64Array::from(numbers), &kind)?
        }
    })
}
