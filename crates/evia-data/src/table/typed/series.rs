//! Typed columns as the reader and the writers of other formats take them.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type, TimeUnit};
use arrow::util::display::array_value_to_string;
use jiff::SignedDuration;
use rayon::prelude::*;

use super::dictionary::{Categorical, has_labels, is_text};
use super::{Outcome, Typed};
use crate::Problem;
use crate::table::{DataFrame, Kind, Series, Value};

/// From here on, a float cannot hold every whole number.
const MAX_EXACT: f64 = (1u64 << 53) as f64;

fn nan_for_null(cells: impl Iterator<Item = Option<f64>>) -> Vec<f64> {
    cells.map(|cell| cell.unwrap_or(f64::NAN)).collect()
}

/// A column that is only copied, so that all that matters is which cells are missing.
fn carried(array: &ArrayRef, kind: Kind) -> Series {
    let nulls = array.logical_nulls();
    let cells = (0..array.len()).map(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(0.0));
    Series { values: nan_for_null(cells), texts: Some(vec![kind.to_string()]), kind: Some(kind) }
}

fn series(array: &ArrayRef) -> Outcome<Series> {
    let numbers = || cast(array, &DataType::Float64).map(|it| nan_for_null(it.as_primitive::<Float64Type>().iter()));
    Ok(match array.data_type() {
        kind if is_text(kind) || has_labels(kind) => {
            let Categorical { keys, levels, .. } = Categorical::of(std::slice::from_ref(array))?;
            let values = nan_for_null(keys.into_iter().map(|key| key.map(f64::from)));
            Series { values, texts: Some(levels), kind: has_labels(kind).then_some(Kind::Category) }
        }
        DataType::Dictionary(_, values) => {
            let plain = series(&cast(array, values)?)?;
            Series { kind: plain.kind.or(Some(Kind::Category)), ..plain }
        }
        DataType::Boolean => {
            Series { values: numbers()?, texts: Some(vec!["FALSE".into(), "TRUE".into()]), kind: None }
        }
        kind if kind.is_numeric() || kind.is_null() => {
            let values = numbers()?;
            let is_key = kind.is_integer() && values.iter().any(|value| value.abs() >= MAX_EXACT);
            if is_key { carried(array, Kind::Identifier) } else { Series { values, texts: None, kind: None } }
        }
        kind => carried(array, if kind.is_temporal() { Kind::Date } else { Kind::Text }),
    })
}

impl Typed {
    /// The columns that pandas stored its index in.
    fn index_columns(&self) -> Vec<serde_json::Value> {
        let pandas = self.batch.schema_ref().metadata().get("pandas");
        let pandas: serde_json::Value = pandas.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        pandas["index_columns"].as_array().cloned().unwrap_or_default()
    }

    pub fn frame(&self) -> Problem<DataFrame> {
        let names = Vec::from_iter(self.batch.schema_ref().fields().iter().map(|field| field.name().clone()));
        let index = self.index_columns();
        let column = |(name, array): (&String, &ArrayRef)| match index.contains(&name.as_str().into()) {
            true if !array.data_type().is_temporal() => Ok(carried(array, Kind::Identifier)),
            _ => series(array).map_err(|error| format!("`{name}` cannot be read ({error}). Give it another type")),
        };
        let columns = names.par_iter().zip(self.batch.columns()).map(column).collect::<Problem<_>>()?;
        Ok(DataFrame { names: Some(names), columns })
    }

    /// A cell with its type.
    pub fn value(&self, row: usize, place: usize) -> Value<'_> {
        value(self.batch.column(place), row)
    }
}

fn value(array: &ArrayRef, row: usize) -> Value<'_> {
    let number = |number: f64| if number.is_nan() { Value::Empty } else { Value::Number(number) };
    let shown = || Cow::from(array_value_to_string(array, row).unwrap_or_default());
    match array.data_type() {
        kind if kind.is_null() || array.is_null(row) => Value::Empty,
        DataType::Float64 => number(array.as_primitive::<Float64Type>().value(row)),
        // The shortest digits that stand for it, and not those of its binary expansion.
        DataType::Float32 => {
            number(array.as_primitive::<Float32Type>().value(row).to_string().parse().unwrap_or(f64::NAN))
        }
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Utf8 => Value::Text(array.as_string::<i32>().value(row).into()),
        DataType::LargeUtf8 => Value::Text(array.as_string::<i64>().value(row).into()),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(_, None) => {
            shown().parse().map_or_else(|_| Value::Text(shown()), Value::Date)
        }
        DataType::Time32(_) | DataType::Time64(_) => shown().parse().map_or_else(|_| Value::Text(shown()), Value::Time),
        DataType::Duration(unit) => {
            let span = match unit {
                TimeUnit::Second => SignedDuration::from_secs,
                TimeUnit::Millisecond => SignedDuration::from_millis,
                TimeUnit::Microsecond => SignedDuration::from_micros,
                TimeUnit::Nanosecond => SignedDuration::from_nanos,
            };
            Value::Duration(span(array.to_data().buffer::<i64>(0)[row]))
        }
        kind if kind.is_integer() => Value::parse(shown(), false),
        kind if kind.is_numeric() && shown().len() <= 16 => number(shown().parse().unwrap_or(f64::NAN)),
        _ => Value::Text(shown()),
    }
}
