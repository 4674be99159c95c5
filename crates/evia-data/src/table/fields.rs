//! The schema of a table, and how another table's columns are matched to it.

use std::collections::{HashMap, HashSet};

use evia_stats::{Fold, Scaler};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::words::{list_first_few, name_key};
use super::{Column, Domain, Enforcer, Field, Origin, Rule, Table, rules};
use crate::{Error, Problem, Reading, Result};

/// The most cells to which a scaler is fitted.
const SCALER_SAMPLE: usize = 8192;

/// What a model remembers of its table.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Fields {
    /// Every column, in the file's order.
    pub fields: Vec<Field>,
    /// Whether the file named them.
    pub named: bool,
    /// The user's spellings of a missing value, which hold for new rows too.
    pub na: Vec<String>,
    /// The rules that its rows obey.
    #[serde(default)]
    pub rules: Vec<Rule>,
}

impl Fields {
    /// The fields and the rules of a table, with no scalers yet.
    pub fn of(table: &Table, reading: &Reading) -> Result<Self> {
        let fields = table.columns.par_iter().map(|column| Field::of(column, true)).collect();
        let mut fields = Self { fields, named: table.named, na: reading.na.clone(), rules: Vec::new() };
        if fields.width() == 0 {
            return Err(Error::Data(format!(
                "the table ({}) has no column of numbers or categories. See how it is read with ⟨info⟩, and \
                 correct that with ⟨separator⟩, ⟨header⟩ or ⟨kind⟩",
                table.form()
            )));
        }
        fields.rules = rules::of(table, &mut fields.fields, &reading.rules)?;
        let rules = Enforcer::new(&fields);
        let is_empty =
            |&(cell, _): &(usize, &Field)| rules.missing_interval(cell).is_some_and(|[low, high]| low > high);
        if let Some((_, Field { name, .. })) = fields.modelled().enumerate().find(is_empty) {
            return Err(Error::Setting(format!("the rules leave no value for the gaps of `{name}`. Correct them")));
        }
        Ok(fields)
    }

    /// Fits each ensemble member's scalers to its own training rows.
    pub fn fit_scalers(&mut self, table: &Table, folds: &[Fold]) {
        self.fields.par_iter_mut().zip(&table.columns).for_each(|(field, column)| {
            let Domain::Scaled(scalers) = &mut field.domain else { return };
            scalers.extend(folds.iter().map(|fold| {
                let known = fold.training.iter().map(|&row| column.values[row]).filter(|value| !value.is_nan());
                let sample: Vec<f64> = known.take(SCALER_SAMPLE).collect();
                Scaler::fit(if sample.is_empty() { field.bounds.to_vec() } else { sample })
            }));
        });
    }

    /// The fields that the model sees, in its order.
    pub fn modelled(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.is_modelled())
    }

    /// The number of modelled fields.
    pub fn width(&self) -> usize {
        self.modelled().count()
    }

    /// Whether the fields are valid for an ensemble of this size, as those of a damaged file may not be.
    pub fn are_valid(&self, members: usize) -> bool {
        let is_valid = |field: &Field| match &field.domain {
            Domain::Scaled(scalers) => scalers.len() == members && field.bounds[0] <= field.bounds[1],
            Domain::Labels(_) if field.kind.is_quantity() => false,
            _ => field.levels() != Some(0) && field.bounds[0] <= field.bounds[1],
        };
        let modelled = Vec::from_iter(self.modelled());
        !modelled.is_empty()
            && self.fields.iter().all(is_valid)
            && self.rules.iter().all(|rule| rule.is_valid(&modelled))
    }

    /// The rules in words. A statement with two comparisons is there once.
    pub fn describe_rules(&self) -> Vec<&str> {
        let mut texts = Vec::from_iter(self.rules.iter().map(|rule| rule.text.as_str()));
        texts.dedup();
        texts
    }

    /// Each field's index among a file's columns: by name, or by position if either side has no names.
    pub(super) fn locate(&self, names: &[String], named: bool) -> Problem<Vec<Option<usize>>> {
        if !named || !self.named {
            let mut places = 0..;
            let next_place = |field: &Field| if field.is_modelled() { places.next() } else { None };
            return match names.len() {
                count if count == self.fields.len() => Ok((0..count).map(Some).collect()),
                count if count == self.width() => Ok(self.fields.iter().map(next_place).collect()),
                count => Err(format!(
                    "it has {count} columns, and the model was trained on {}. Without names on both sides they are \
                     matched by position: give the same columns",
                    self.fields.len()
                )),
            };
        }
        let mut places = vec![None; self.fields.len()];
        let mut taken = vec![false; names.len()];
        for key in [str::to_owned, name_key] {
            let free = names.iter().enumerate().rev().filter(|&(place, _)| !taken[place]);
            let mut free: HashMap<String, usize> = free.map(|(place, name)| (key(name), place)).collect();
            for (field, place) in self.fields.iter().zip(&mut places).filter(|(_, place)| place.is_none()) {
                *place = free.remove(&key(&field.name));
                place.iter().for_each(|&place| taken[place] = true);
            }
        }
        if !self.fields.iter().zip(&places).any(|(field, place)| field.kind.is_modelled() && place.is_some()) {
            let wanted = list_first_few(self.modelled().map(|field| &field.name));
            return Err(format!("it has none of the model's columns, which are {wanted}. Check its header"));
        }
        Ok(places)
    }

    /// The columns that may be absent fields under other names: they stand beside the field's neighbour, or one name
    /// contains the other. `places` is the result of [`Self::locate`].
    pub(super) fn aliases(&self, names: &[String], places: &[Option<usize>]) -> Vec<(usize, &Field)> {
        let is_absent = |&at: &usize| self.fields[at].kind.is_modelled() && places[at].is_none();
        let absent = (0..self.fields.len()).filter(is_absent).map(|at| (at, name_key(&self.fields[at].name)));
        let absent: Vec<_> = absent.collect();
        let alias = |place: usize| {
            let own = name_key(&names[place]);
            let follows = |at: usize| at > 0 && place > 0 && places[at - 1] == Some(place - 1);
            let precedes = |at: usize| places.get(at + 1) == Some(&Some(place + 1));
            let is_like = |key: &str| key.len().min(own.len()) > 2 && (own.contains(key) || key.contains(&own));
            let (at, _) = absent.iter().find(|(at, key)| is_like(key) || follows(*at) || precedes(*at))?;
            Some((place, &self.fields[*at]))
        };
        let taken: HashSet<usize> = places.iter().flatten().copied().collect();
        (0..names.len()).filter(|place| !taken.contains(place)).filter_map(alias).collect()
    }

    /// Each field's index among the columns of a table, if it is there.
    pub fn places(&self, table: &Table) -> Result<Vec<Option<usize>>> {
        let names: Vec<String> = table.columns.iter().map(|column| column.name.clone()).collect();
        self.locate(&names, table.named).map_err(Error::Data)
    }

    /// A new table with these values of the modelled fields. NaN is an empty cell.
    pub fn table(&self, values: Vec<Vec<f64>>) -> Table {
        let column = |(field, values): (&Field, Vec<f64>)| Column {
            labels: if let Domain::Labels(labels) = &field.domain { labels.clone() } else { Vec::new() },
            ..Column::new(field.name.clone(), field.kind, values.iter().map(|value| value.is_nan()).collect(), values)
        };
        let columns = self.modelled().zip(values).map(column).collect();
        Table { columns, named: self.named, notes: Vec::new(), origin: Origin::Nothing }
    }
}
