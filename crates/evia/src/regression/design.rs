//! The design matrix: a table as the inputs and the target of a regression.

use evia_data::Reading;
use evia_data::table::{Domain, Field, Fields, Table, find_column};
use evia_latent::density::Slot;
use evia_latent::regression::Examples;
use evia_stats::Scaler;
use serde::{Deserialize, Serialize};

use crate::table::{TableRows, slots};
use crate::{Error, Result};

/// The most inputs, where a column of categories has one for each.
const MAX_INPUTS: usize = 2000;
const MIN_ROWS: usize = 5;

/// How a regression encodes a table's columns as inputs and a target.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Design {
    /// The table's columns, the target included.
    pub fields: Fields,
    /// The target's index among the `fields`.
    pub target: usize,
    /// For each modelled column, whether it had missing values. If so, it gets a missingness indicator as an input.
    flagged: Vec<bool>,
}

impl Design {
    /// The design for predicting the column `target`, and the rows that have it as examples.
    pub fn fit(table: &Table, reading: &Reading, target: &str) -> Result<(Self, Examples)> {
        let refuse = |problem: String| Err(Error::Data(problem));
        let names: Vec<String> = table.columns.iter().map(|column| column.name.clone()).collect();
        let target = find_column(&names, target).map_err(|problem| Error::Data(format!("the table: {problem}")))?;
        let (name, kind) = (&names[target], table.columns[target].kind);
        if !kind.is_quantity() {
            return refuse(format!(
                "the target `{name}` was read as {kind}. For numbers add ⟨kind {name}=real⟩, and to predict a \
                 category use ⟨impute⟩"
            ));
        }
        if !reading.rules.is_empty() {
            return refuse("a regression keeps no rules. Leave out ⟨rule⟩, or fill the target with ⟨impute⟩".into());
        }
        let fields = table.columns.iter().map(|column| Field::of(column, false)).collect();
        let mut fields = Fields { fields, named: table.named, na: reading.na.clone(), rules: Vec::new() };
        let targets = &table.columns[target].values;
        let usable = |&row: &usize| !targets[row].is_nan() && !fields.fields[target].is_outlier(targets[row]);
        let rows: Vec<usize> = (0..table.rows()).filter(usable).collect();
        if rows.len() < MIN_ROWS || !matches!(fields.fields[target].domain, Domain::Scaled(_)) {
            return refuse(format!("the target `{name}` must vary, over at least {MIN_ROWS} rows. Add more rows"));
        }
        for (field, column) in fields.fields.iter_mut().zip(&table.columns) {
            if let Domain::Scaled(scalers) = &mut field.domain {
                let known: Vec<f64> = rows.iter().map(|&row| column.values[row]).filter(|it| !it.is_nan()).collect();
                scalers.push(Scaler::linear(if known.is_empty() { field.bounds.to_vec() } else { known }));
            }
        }
        let data = TableRows::new(&fields, table)?;
        let has_gaps = |cell| rows.iter().any(|&row| data.field(cell).encode(0, data.value(row, cell)).is_nan());
        let flagged = (0..data.cells.len()).map(has_gaps).collect();
        let design = Self { fields, target, flagged };
        let width = design.width();
        if width == 0 {
            return refuse(format!("no column beside `{name}` holds numbers or categories. Check with ⟨info⟩"));
        }
        if width > MAX_INPUTS {
            return refuse(format!("the columns make {width} inputs, past the limit of {MAX_INPUTS}. ⟨ignore⟩ some"));
        }
        if width * rows.len() > 1 << 30 {
            let problem = "the rows times the inputs are past the limit of 2^30. Use fewer rows, or ⟨ignore⟩ columns";
            return refuse(problem.into());
        }
        let data = TableRows::new(&design.fields, table)?;
        let inputs = rows.iter().flat_map(|&row| design.inputs(&data, row)).collect();
        let targets = rows.iter().map(|&row| design.scaler().standardise(targets[row]) as f32).collect();
        Ok((design, Examples { inputs, targets }))
    }

    /// Whether the design is consistent, as one from a damaged file may not be.
    pub fn is_valid(&self) -> bool {
        let has_scaler = |field: &Field| matches!(&field.domain, Domain::Scaled(scalers) if scalers.len() == 1);
        self.fields.fields.get(self.target).is_some_and(has_scaler)
            && self.fields.are_valid(1)
            && self.flagged.len() == self.fields.width()
            && (1..=MAX_INPUTS).contains(&self.width())
    }

    /// The target's field.
    pub fn target(&self) -> &Field {
        &self.fields.fields[self.target]
    }

    /// Whether a user's name or number for a column means the target.
    pub fn predicts(&self, column: &str) -> bool {
        let names: Vec<String> = self.fields.fields.iter().map(|field| field.name.clone()).collect();
        find_column(&names, column) == Ok(self.target)
    }

    /// The target's index among the modelled columns.
    pub fn target_cell(&self) -> usize {
        self.fields.fields[..self.target].iter().filter(|field| field.is_modelled()).count()
    }

    /// The scaler from the target's units to the network's.
    pub fn scaler(&self) -> Scaler {
        let Domain::Scaled(scalers) = &self.target().domain else { unreachable!("a target is a number") };
        scalers[0]
    }

    /// The fields of a file that lacks the target.
    pub fn without_target(&self) -> Fields {
        let mut fields = self.fields.clone();
        fields.fields.remove(self.target);
        fields
    }

    /// `table`'s cells in the order of the fields, whether or not it `has_target`.
    pub fn rows<'a>(&'a self, table: &'a Table, has_target: bool) -> Result<TableRows<'a>> {
        if has_target {
            return TableRows::new(&self.fields, table);
        }
        let mut places = Vec::from_iter(TableRows::new(&self.without_target(), table)?.cells.iter().map(|cell| cell.1));
        places.insert(self.target_cell(), None);
        Ok(TableRows { table, fields: &self.fields, cells: self.fields.modelled().zip(places).collect() })
    }

    /// The number of inputs.
    pub fn width(&self) -> usize {
        let (slots, target) = (slots(&self.fields), self.target_cell());
        let encoded = |cell: usize| if let Slot::Levels(count) = slots[cell] { count } else { 1 };
        let predictors = (0..slots.len()).filter(|&cell| cell != target);
        predictors.map(|cell| encoded(cell) + usize::from(self.flagged[cell])).sum()
    }

    /// A row's inputs: numbers standardised and categories one-hot. A missing value with no indicator is NaN.
    pub fn inputs(&self, data: &TableRows, row: usize) -> Vec<f32> {
        let (mut inputs, target) = (Vec::new(), self.target_cell());
        for (cell, (field, _)) in data.cells.iter().enumerate().filter(|(cell, _)| *cell != target) {
            let (value, flagged) = (field.encode(0, data.value(row, cell)), self.flagged[cell]);
            let missing = if flagged { 0.0 } else { f32::NAN };
            let known = |input: f32| if value.is_nan() { missing } else { input };
            match field.levels() {
                Some(count) => inputs.extend((0..count).map(|it| known(f32::from(it as f32 == value)))),
                _ => inputs.push(known(value)),
            }
            inputs.extend(flagged.then_some(f32::from(value.is_nan())));
        }
        inputs
    }
}
