//! The tasks that are specific to tables.

mod blend;
mod complete;
pub mod impute;
mod kernel_density;
mod masking;
mod predictive;
pub mod realism;
mod residual;
mod row;
pub mod sample;
pub mod selfcheck;
pub mod summary;
mod variables;
mod worst_cell;

use crate::dataset::hash;
use evia_data::table::{Column, Domain, Field, Fields, Table};
use evia_latent::density::Slot;
use evia_latent::{Autoencoder, Config, Key, Observed, Rows};
pub use kernel_density::KernelDensity;
pub use residual::Residual;

use crate::dataset::Effort;
use crate::score::{RowEvidence, Scorer, WorstCell};
use crate::{Dataset, Result};

/// The likelihood slot of each modelled column: a number, or some levels.
pub fn slots(fields: &Fields) -> Vec<Slot> {
    fields.modelled().map(|field| field.levels().map_or(Slot::Number, Slot::Levels)).collect()
}

/// A table seen through a model's fields.
pub struct TableRows<'a> {
    pub table: &'a Table,
    pub fields: &'a Fields,
    /// For each of the model's cells, its field and the index of its column, if the table has it.
    pub cells: Vec<(&'a Field, Option<usize>)>,
}

impl<'a> TableRows<'a> {
    /// Matches a table's columns to a model's `fields`.
    pub fn new(fields: &'a Fields, table: &'a Table) -> Result<Self> {
        let cells = fields.fields.iter().zip(fields.places(table)?).filter(|(field, _)| field.is_modelled());
        let cells = cells.map(|(field, place)| (field, place.filter(|&it| table.columns[it].kind.is_modelled())));
        Ok(Self { table, fields, cells: cells.collect() })
    }

    pub fn field(&self, cell: usize) -> &'a Field {
        self.cells[cell].0
    }

    pub fn column(&self, cell: usize) -> Option<&'a Column> {
        self.cells[cell].1.map(|place| &self.table.columns[place])
    }

    pub fn has_column(&self, cell: usize) -> bool {
        self.cells[cell].1.is_some()
    }

    /// A cell's value in the file's units, or NaN if it is unknown.
    pub fn value(&self, row: usize, cell: usize) -> f64 {
        self.cells[cell].1.map_or(f64::NAN, |place| self.table.modelled_value(row, place))
    }

    /// Like [`Self::value`], but a code that many rows share is a value too.
    pub fn value_or_code(&self, row: usize, cell: usize) -> f64 {
        let value = self.value(row, cell);
        self.column(cell).filter(|_| value.is_nan()).and_then(|column| column.shared_code(row)).unwrap_or(value)
    }

    /// Whether a cell is a missing value to impute.
    pub fn is_gap(&self, row: usize, cell: usize) -> bool {
        self.column(cell).is_some_and(|column| column.gaps[row])
    }

    pub fn has_gap(&self, row: usize) -> bool {
        (0..self.cells.len()).any(|cell| self.is_gap(row, cell))
    }

    /// Some rows in a member's units, in row-major order, with NaN for what is unknown.
    pub fn encode(&self, member: usize, rows: &[usize]) -> Vec<f32> {
        let cells = rows.iter().flat_map(|&row| (0..self.cells.len()).map(move |cell| (row, cell)));
        cells.map(|(row, cell)| self.field(cell).encode(member, self.value(row, cell))).collect()
    }

    /// Encodes some rows without clipping, by [`Field::measure`]. Also returns each row's log Jacobian.
    pub fn measure(&self, member: usize, rows: &[usize]) -> (Vec<f32>, Vec<f64>) {
        let (mut cells, mut log_jacobians) = (Vec::new(), vec![0.0; rows.len()]);
        for (&row, sum) in rows.iter().zip(&mut log_jacobians) {
            for (cell, (field, _)) in self.cells.iter().enumerate() {
                let (value, log_jacobian) = field.measure(member, self.value(row, cell));
                cells.push(value);
                *sum += log_jacobian;
            }
        }
        (cells, log_jacobians)
    }
}

impl Rows for TableRows<'_> {
    fn count(&self) -> usize {
        self.table.rows()
    }

    fn batch(&self, member: usize, rows: &[usize]) -> Observed {
        Observed::with_gaps(self.encode(member, rows), self.cells.len())
    }
}

impl Dataset for TableRows<'_> {
    fn width(&self) -> usize {
        self.cells.len()
    }

    fn values(&self, row: usize) -> Vec<f64> {
        (0..self.cells.len()).map(|cell| self.value(row, cell)).collect()
    }

    fn hash(&self, row: usize) -> u64 {
        // The index of a label that the model does not know depends on the file.
        hash(self.cells.iter().zip(self.values(row)).map(|((field, _), value)| match &field.domain {
            Domain::Labels(labels) if value >= labels.len() as f64 => -1.0,
            _ => value,
        }))
    }

    fn known_cells(&self, row: usize) -> usize {
        (0..self.cells.len()).filter(|&cell| !self.value(row, cell).is_nan()).count()
    }

    fn unclipped(&self, _: &Config, member: usize, rows: &[usize]) -> (Observed, Vec<f64>) {
        let (cells, log_jacobians) = self.measure(member, rows);
        (Observed::with_gaps(cells, self.cells.len()), log_jacobians)
    }

    fn log_jacobian(&self, _: &Config, member: usize, cell: usize, value: f32) -> f64 {
        self.field(cell).log_jacobian(member, value)
    }

    fn worst_cells(&self, scorer: &Scorer, rows: &[usize], evidence: &[RowEvidence]) -> Vec<Option<WorstCell>> {
        worst_cell::find(scorer, self, rows, evidence)
    }

    fn kernel_density(&self, model: &Autoencoder, member: usize, key: Key) -> Option<KernelDensity<'_>> {
        Some(KernelDensity::new(model, member, self, key))
    }

    fn effort(&self, _: usize) -> Effort {
        let calibration_rows = 100_000 / self.cells.len();
        Effort { calibration_rows, reference_rows: 512, reference_draws: 8, chunk_factor: 4 }
    }
}
