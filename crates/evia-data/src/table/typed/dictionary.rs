//! Columns of labels, whose levels have an order that must survive reading and writing.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int32Array, LargeStringArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::DataType;

use super::Outcome;

pub fn is_text(kind: &DataType) -> bool {
    matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

/// Whether a type is a dictionary of texts, as a categorical column of pandas, Polars or R is.
pub fn has_labels(kind: &DataType) -> bool {
    matches!(kind, DataType::Dictionary(_, values) if is_text(values))
}

/// Converts an array, and fails where a value would be lost.
pub fn convert(array: &dyn Array, kind: &DataType) -> Outcome<ArrayRef> {
    Ok(cast_with_options(array, kind, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Each cell's index among some distinct levels.
#[derive(Default)]
pub struct Categorical {
    pub keys: Vec<Option<i32>>,
    pub levels: Vec<String>,
    places: HashMap<String, i32>,
}

impl Categorical {
    /// Arrays of texts or dictionaries of them, one after another. A dictionary's levels keep their order.
    pub fn of(pieces: &[ArrayRef]) -> Outcome<Self> {
        let mut all = Self::default();
        for piece in pieces {
            let dictionary = piece.as_any_dictionary_opt();
            let texts = cast(dictionary.map_or(piece, |it| it.values()), &DataType::LargeUtf8)?;
            let places = Vec::from_iter(texts.as_string::<i64>().iter().map(|text| Some(all.level(text?))));
            match dictionary {
                Some(_) if places.is_empty() => all.keys.extend(vec![None; piece.len()]),
                Some(dictionary) => {
                    let keys = dictionary.normalized_keys().into_iter().enumerate();
                    all.keys.extend(keys.map(|(row, key)| places[key].filter(|_| piece.is_valid(row))));
                }
                None => all.keys.extend(places),
            }
        }
        Ok(all)
    }

    /// The index of a level, which is added if it is new.
    pub fn level(&mut self, label: &str) -> i32 {
        if let Some(&place) = self.places.get(label) {
            return place;
        }
        self.levels.push(label.to_owned());
        *self.places.entry(label.to_owned()).or_insert(self.levels.len() as i32 - 1)
    }

    /// The cells as a dictionary of this `kind`, with wider keys if its own are too few for the levels.
    pub fn into_array(self, kind: &DataType) -> Outcome<ArrayRef> {
        let DataType::Dictionary(keys, values) = kind else { return Err("a dictionary was expected".into()) };
        let fits = convert(&Int32Array::from(vec![self.levels.len().saturating_sub(1) as i32]), keys).is_ok();
        let array =
            DictionaryArray::try_new(Int32Array::from(self.keys), Arc::new(LargeStringArray::from(self.levels)))?;
        convert(&array, &DataType::Dictionary(if fits { keys.clone() } else { DataType::Int32.into() }, values.clone()))
    }
}

/// Codes as their labels, in the order of the codes, if each has one. A scale with only its ends labelled stays
/// numbers.
pub fn labelled(codes: &[Option<f64>], mut labels: Vec<(f64, &str)>) -> Outcome<Option<ArrayRef>> {
    labels.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut cells = Categorical::default();
    for (code, label) in &labels {
        // Two codes are two levels, even under one label.
        let is_taken = label.is_empty() || cells.places.contains_key(*label);
        cells.level(&if is_taken { format!("{label} ({code})") } else { label.to_string() });
    }
    let place = |code: f64| labels.binary_search_by(|label| label.0.total_cmp(&code)).ok().map(|place| place as i32);
    let keys = codes.iter().map(|code| code.map_or(Some(None), |code| place(code).map(Some))).collect();
    match keys {
        Some(keys) if !labels.is_empty() && cells.levels.len() == labels.len() => {
            let kind = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            Categorical { keys, ..cells }.into_array(&kind).map(Some)
        }
        _ => Ok(None),
    }
}
