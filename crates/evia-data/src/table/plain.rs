//! A table as a plain matrix of numbers.

use std::collections::HashMap;

use super::header::numbered;
use super::number::is_number;
use super::words::{list_first_few, may_name_identifier, name_key, names_identifier};
use super::{Kind, Table};
use crate::{Array, Problem, Reading};

/// An array or a table as numbers, with NaN for missing values.
pub struct Plain {
    /// The values.
    pub array: Array,
    /// The columns' names, if they have any.
    pub names: Vec<String>,
    /// The cells of each column that only labels the rows.
    pub labels: Vec<Vec<String>>,
    /// Notes for the user on how it was read, and what was left out.
    pub notes: Vec<String>,
}

impl From<Array> for Plain {
    fn from(array: Array) -> Self {
        Self { array, names: Vec::new(), labels: Vec::new(), notes: Vec::new() }
    }
}

impl Plain {
    /// The numbers of the table that `read` gives.
    ///
    /// A first reading finds the columns that only label the rows. A second takes all the others as real numbers, since
    /// in a matrix a column that counts is no identifier, and -999 is no code.
    pub fn of(read: impl Fn(&Reading) -> Problem<Table>, reading: &Reading) -> Problem<Self> {
        let mut first = read(reading)?;
        let mut reading = reading.clone();
        if reading.header.is_none() && has_data_as_names(&first)? {
            reading.header = Some(0);
            first = read(&reading)?;
        }
        // A separator at the end of each line leaves a last column with no name and no values.
        let is_blank = |at: usize| first.columns[at].kind == Kind::Empty && first.columns[at].name == numbered(at);
        let is_spare = |&at: &usize| first.sheet().is_some() && is_blank(at);
        let width = first.columns.len() - (0..first.columns.len()).rev().take_while(is_spare).count();
        let (labels, kept): (Vec<usize>, Vec<usize>) = (0..width).partition(|&at| is_label(&first, at));
        if kept.is_empty() {
            return Err("it has no column of numbers. Check it with ⟨info⟩".into());
        }
        let filled = kept.iter().map(|&at| &first.columns[at]).filter(|it| it.kind != Kind::Empty);
        let table = read(&Reading { kinds: filled.map(|it| (it.name.clone(), Kind::Real)).collect(), ..reading })?;
        let columns: Vec<_> = kept.iter().map(|&at| &table.columns[at]).collect();
        let mut values = Vec::with_capacity(table.rows() * columns.len());
        for (row, column) in (0..table.rows()).flat_map(|row| columns.iter().map(move |column| (row, column))) {
            let value = column.values.get(row).copied().unwrap_or(f64::NAN);
            if value.is_nan() && !column.gaps[row] {
                let problem = format!("is not a number in row {}. Correct it, or name it with ⟨na⟩", row + 1);
                return Err(format!("`{}` {problem}", column.name));
            }
            values.push(value);
        }
        let left_out = list_first_few(labels.iter().map(|&at| &first.columns[at].name));
        let left_out = (!labels.is_empty()).then(|| format!("these columns are left out: {left_out}"));
        let cells = |&at: &usize| {
            first.sheet().map(|sheet| sheet.rows.iter().map(|&row| sheet.grid.cell(row, at).into_owned()).collect())
        };
        let form = table.named.then(|| format!("it is read as {}", table.form()));
        Ok(Self {
            array: Array { shape: vec![table.rows(), columns.len()], values: values.into() },
            names: columns.iter().filter(|_| table.named).map(|it| it.name.clone()).collect(),
            labels: labels.iter().filter_map(cells).collect(),
            notes: form.into_iter().chain(table.notes.iter().cloned()).chain(left_out).collect(),
        })
    }
}

/// For each of the `wanted` names, its place among `names`, if it is just once in both.
///
/// Case, spaces and punctuation count only where they tell two names apart, as in `x+` and `x-`.
pub fn find_names(wanted: &[String], names: &[String]) -> Vec<Option<usize>> {
    let by = |key: fn(&str) -> String| {
        let [own, others] = [wanted, names].map(|all| {
            let mut places = HashMap::new();
            for (at, name) in all.iter().enumerate() {
                places.entry(key(name)).and_modify(|place| *place = None).or_insert(Some(at));
            }
            places
        });
        Vec::from_iter(wanted.iter().map(|name| key(name)).map(|key| own[&key].and(*others.get(&key)?)))
    };
    // In a number, the sign and the point are no mere punctuation.
    let loosely = by(|name| if is_number(name) { name.to_owned() } else { name_key(name) });
    by(str::to_owned).into_iter().zip(loosely).map(|(exact, loose)| exact.or(loose)).collect()
}

/// Whether numbers that were taken for names are a row of data, as a decay curve or the first row of a blur is.
fn has_data_as_names(table: &Table) -> Problem<bool> {
    let names = || table.columns.iter().filter(|it| it.kind != Kind::Empty).map(|it| it.name.as_str());
    // pandas numbers its columns from 0.
    if !table.named || !names().all(is_number) || names().zip(0..).all(|(name, at)| name == at.to_string()) {
        return Ok(false);
    }
    match names().all(|name| name.parse::<i64>().is_ok()) {
        true => Err("its first row could be names or data. Add ⟨header 0⟩ if it is data, or else ⟨header 1⟩".into()),
        false => Ok(true),
    }
}

/// Whether a column holds words, or numbers under a blank name or one such as `id`.
fn is_label(table: &Table, at: usize) -> bool {
    let column = &table.columns[at];
    let has_words = table.sheet().is_some_and(|sheet| !is_number(&sheet.grid.cell(sheet.rows[0], at)));
    let name = &column.name;
    let is_key = at == 0 && *name == numbered(0) || names_identifier(name);
    match column.kind {
        _ if table.named && is_key && column.values.iter().all(|value| value.fract() == 0.0) => true,
        Kind::Identifier => has_words || may_name_identifier(name),
        Kind::Date | Kind::Text | Kind::Ignored => true,
        _ => !column.labels.is_empty(),
    }
}
