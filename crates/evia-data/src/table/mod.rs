//! Tables as people save them.
//!
//! Text (`dialect`, `delimited`) or a `workbook` becomes a `grid` of cells, in which the `header` and the rows of data
//! are found (`sheet`), apart from `headings` and `totals`. The `reader` then parses each column (`cells`, `number`,
//! `words`) and gives it a kind (`infer`, `codes`). [`Fields`] is what a model remembers of the columns and of their
//! `rules`. Results are spliced into the original text, so observed cells come back as written. A `typed` file needs no
//! search for its rows, and is read as a data frame is.

mod bounds;
mod cells;
mod codes;
mod column;
mod delimited;
mod dialect;
mod field;
mod fields;
mod frame;
mod grid;
mod header;
mod headings;
mod infer;
mod number;
mod ordinal;
mod plain;
mod reader;
mod rules;
mod sheet;
mod spill;
mod splice;
mod totals;
mod typed;
mod units;
mod value;
mod words;
mod workbook;
mod write;

pub use column::{Column, Kind};
pub use field::{Domain, Field};
pub use fields::Fields;
pub use frame::{DataFrame, Series};
pub(super) use grid::commonest;
pub use plain::{Plain, find_names};
pub use reader::find_column;
pub use rules::{Enforcer, Rule};
pub use spill::Store;
pub(super) use typed::{FORMATS as TYPED_FORMATS, Typed, TypedFormat, write_entries};
pub use value::Value;
pub use words::{as_plain_text, list_first_few};
pub(super) use workbook::{MAX_SHEET_ROWS, save as save_workbook};
pub use write::{FORMATS, Fills};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::delimited::Delimited;
use self::dialect::Dialect;
use self::grid::Grid;
use self::reader::ColumnReader;
use self::sheet::Sheet;
use self::workbook::Workbook;
use crate::{Array, Problem, Reading, Values};

const MAX_COLUMNS: usize = 10_000;
const MAX_CATEGORIES: usize = 256;
/// A value that fewer rows share may identify a person, so a model does not keep it.
const MIN_SHARED: usize = 3;

/// The result of another crate's reader or writer.
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Columns of equal length, with what they were read from.
#[derive(Debug)]
pub struct Table {
    /// Every column, in the file's order.
    pub columns: Vec<Column>,
    /// Whether the names are the file's own, and not `column 1` and so on.
    pub named: bool,
    /// Notes for the user on how the table was read.
    pub notes: Vec<String>,
    origin: Origin,
}

#[derive(Debug)]
enum Origin {
    Text(Sheet, Dialect),
    Workbook(Sheet, Workbook),
    Array(Array),
    Frame(DataFrame),
    Typed(Typed),
    /// Drawn from a model.
    Nothing,
}

impl Table {
    /// The number of rows of data.
    pub fn rows(&self) -> usize {
        self.columns[0].gaps.len()
    }

    /// A short description of the file's format and header.
    pub fn form(&self) -> String {
        let header = |sheet: &Sheet| match sheet.header {
            Some(record) => format!("names on line {}", sheet.grid.line(record)),
            None => "no header".into(),
        };
        match &self.origin {
            Origin::Text(sheet, dialect) => {
                let separator = dialect::separator_name(sheet.grid.separator());
                format!("{} text separated by {separator}, {}", dialect.encoding.name(), header(sheet))
            }
            Origin::Workbook(sheet, workbook) => format!("the sheet `{}`, {}", workbook.sheet, header(sheet)),
            Origin::Array(array) => format!("an array of {}", array.values.dtype().name()),
            Origin::Frame(_) => "a data frame".into(),
            Origin::Typed(typed) => typed.form(),
            Origin::Nothing => "drawn from a model".into(),
        }
    }

    /// The number of missing cells that a model would impute.
    pub fn gap_count(&self) -> usize {
        self.columns.iter().filter(|column| column.kind.is_modelled()).map(Column::gap_count).sum()
    }

    /// The columns that are not modelled and have missing values, which therefore stay missing.
    pub fn unfilled(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.kind.is_modelled() && column.gap_count() > 0)
    }

    /// A description of the cells that imputation leaves without a value, if there are any.
    pub fn describe_unfilled(&self) -> Option<String> {
        let mut each = Vec::new();
        for column in self.columns.iter().filter(|column| column.kind.is_modelled()) {
            let observed = column.intervals.iter().filter(|(row, _)| !column.gaps[*row]).count();
            let count = column
                .values
                .iter()
                .filter(|value| value.is_nan())
                .count()
                .saturating_sub(column.gap_count() + observed);
            each.extend((count > 0).then(|| format!("{count} in {:?}", column.name)));
        }
        each.last_mut().into_iter().for_each(|last| *last += " (codes or words, which ⟨na⟩ would fill)");
        each.extend(self.unfilled().map(|it| format!("{} in {:?} ({})", it.gap_count(), it.name, it.why_carried())));
        (!each.is_empty()).then(|| each.join(", "))
    }

    /// A hash of the values.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint_of((0..self.columns.len()).map(Some))
    }

    /// A hash of the columns at these indices. An absent one counts as one that is not modelled.
    pub(super) fn fingerprint_of(&self, places: impl Iterator<Item = Option<usize>>) -> u64 {
        let values = places.map(|place| place.map_or(&[][..], |place| &self.columns[place].values));
        values.fold(self.rows() as u64, |seed, values| xxh3_64_with_seed(bytemuck::cast_slice(values), seed))
    }

    /// A cell with its type, whether or not its column is modelled.
    pub fn value(&self, row: usize, place: usize) -> Value<'_> {
        let (column, index) = (&self.columns[place], row * self.columns.len() + place);
        let number = |number: f64| if number.is_nan() { Value::Empty } else { Value::Number(number) };
        let Sheet { grid, rows, .. } = match &self.origin {
            Origin::Text(sheet, _) | Origin::Workbook(sheet, _) => sheet,
            Origin::Array(Array { values, .. }) => {
                return values.integer(index).map_or_else(|| number(values.get(index)), Value::Integer);
            }
            Origin::Frame(DataFrame { columns, .. }) => {
                let series = &columns[place];
                return if series.texts.is_some() { Value::Text(series.text(row)) } else { number(series.values[row]) };
            }
            Origin::Typed(typed) => return typed.value(row, place),
            Origin::Nothing => return column.typed(column.values[row]),
        };
        let record = rows[row];
        let parse = || Value::parse(grid.written(record, place), column.kind == Kind::Date);
        match grid.typed(record, place).map_or_else(parse, Value::clone) {
            value @ (Value::Text(_) | Value::Number(_)) if column.kind.is_modelled() && column.labels.is_empty() => {
                column.notation.parse(&grid.cell(record, place)).map_or(value, Value::Number)
            }
            value => value,
        }
    }

    /// A cell of [`Column::values`]. A mapped array reads it from its own row, which is contiguous on the disk.
    pub fn modelled_value(&self, row: usize, place: usize) -> f64 {
        let column = &self.columns[place];
        let Origin::Array(Array { values: file @ Values::Mapped(_), .. }) = &self.origin else {
            return column.values[row];
        };
        let value = file.get(row * self.columns.len() + place);
        if column.gaps[row] || column.codes.contains(&value) { f64::NAN } else { value }
    }

    fn sheet(&self) -> Option<&Sheet> {
        if let Origin::Text(sheet, _) | Origin::Workbook(sheet, _) = &self.origin { Some(sheet) } else { None }
    }
}

pub(super) fn from_array(array: Array, reading: &Reading, model: Option<&Fields>) -> Problem<Table> {
    check_width(array.width())?;
    let names = (0..array.width()).map(header::numbered).collect();
    let table = ColumnReader::new(names, false, reading, model)?.of_array(&array)?;
    Ok(Table { origin: Origin::Array(array), ..table })
}

pub(super) fn from_frame(frame: DataFrame, reading: &Reading, model: Option<&Fields>) -> Problem<Table> {
    check_width(frame.columns.len())?;
    frame.check()?;
    let names = header::distinct((0..frame.columns.len()).map(|at| Some(frame.names.as_ref()?[at].trim().to_owned())));
    let table = ColumnReader::new(names, frame.names.is_some(), reading, model)?.of_frame(&frame)?;
    Ok(Table { origin: Origin::Frame(frame), ..table })
}

pub(super) fn from_typed(typed: Typed, reading: &Reading, model: Option<&Fields>) -> Problem<Table> {
    let table = from_frame(typed.frame()?, reading, model)?;
    Ok(Table { origin: Origin::Typed(typed), ..table })
}

pub(super) fn from_text(bytes: Vec<u8>, extension: &str, reading: &Reading, model: Option<&Fields>) -> Problem<Table> {
    let (text, dialect) = Dialect::decode(bytes, extension.to_owned())?;
    let separator = reading.separator.map_or_else(|| dialect::find_separator(&text), |chosen| chosen as u8);
    let (sheet, table) = from_grid(Grid::Text(Delimited::new(text, separator)?), reading, model)?;
    Ok(Table { origin: Origin::Text(sheet, dialect), ..table })
}

pub(super) fn from_workbook(bytes: Vec<u8>, reading: &Reading, model: Option<&Fields>) -> Problem<Table> {
    let (workbook, grid, note) = Workbook::open(bytes, reading.sheet.as_deref(), reading.decimal)?;
    let reading = Reading { decimal: Some(workbook.decimal), ..reading.clone() };
    let (sheet, mut table) = from_grid(grid, &reading, model)?;
    table.notes.extend(note);
    Ok(Table { origin: Origin::Workbook(sheet, workbook), ..table })
}

fn from_grid(grid: Grid, reading: &Reading, model: Option<&Fields>) -> Problem<(Sheet, Table)> {
    let (mut sheet, notes) = Sheet::new(grid, reading.header, model)?;
    let reader = ColumnReader::new(sheet.names.clone(), sheet.header.is_some(), reading, model)?;
    let mut table = reader.of_sheet(&sheet)?;
    let totals = totals::find(&table);
    if !totals.is_empty() {
        sheet.set_aside(&totals);
        table = reader.of_sheet(&sheet)?;
    }
    let notes = sheet.describe_others().into_iter().chain(notes).chain(table.notes).collect();
    Ok((sheet, Table { notes, ..table }))
}

fn check_width(columns: usize) -> Problem<()> {
    match columns {
        ..=MAX_COLUMNS => Ok(()),
        _ => Err(format!("it has more than {MAX_COLUMNS} columns, which is the limit. Drop some")),
    }
}
