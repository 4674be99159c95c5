//! A table as a plain matrix of numbers.

use super::header::numbered;
use super::number::is_number;
use super::words::{may_name_identifier, names_identifier, some_of};
use super::{Kind, Table};
use crate::data::read::Problem;
use crate::data::{Array, Reading};

/// The numbers of the table that `read` gives, with notes on it.
///
/// A first reading finds the columns that only label the rows. A second takes all the others as real numbers, since in
/// a matrix a column that counts is no identifier, and -999 is no code.
pub(in crate::data) fn numbers(
    read: impl Fn(&Reading) -> Problem<Table>,
    reading: &Reading,
) -> Problem<(Array, Vec<String>)> {
    let first = read(reading)?;
    let (labels, kept): (Vec<_>, Vec<_>) = first.columns.iter().zip(0..).partition(|&(_, at)| is_label(&first, at));
    let [labels, kept] = [labels, kept].map(|all| Vec::from_iter(all.into_iter().map(|(column, _)| column)));
    let filled = kept.iter().filter(|it| it.kind != Kind::Empty).map(|it| (it.name.clone(), Kind::Real));
    let table = read(&Reading { kinds: filled.collect(), ..reading.clone() })?;
    let columns: Vec<_> = table.columns.iter().filter(|it| kept.iter().any(|own| own.name == it.name)).collect();
    if columns.is_empty() {
        return Err("it has no column of numbers. Check it with `evia info`".into());
    }
    let mut values = Vec::with_capacity(table.rows() * columns.len());
    for (row, column) in (0..table.rows()).flat_map(|row| columns.iter().map(move |column| (row, column))) {
        let value = column.values.get(row).copied().unwrap_or(f64::NAN);
        if value.is_nan() && !column.gaps[row] {
            return Err(format!(
                "`{}` is not a number in row {}. Correct it, or name it with --na",
                column.name,
                row + 1
            ));
        }
        values.push(value);
    }
    let note = (!labels.is_empty())
        .then(|| format!("these columns are left out: {}", some_of(labels.iter().map(|it| &it.name))));
    Ok((Array { shape: vec![table.rows(), columns.len()], values: values.into() }, note.into_iter().collect()))
}

/// Whether a column holds words, or numbers under a blank name or one such as `id`.
fn is_label(table: &Table, at: usize) -> bool {
    let column = &table.columns[at];
    let has_words = table.sheet().is_some_and(|it| !is_number(&it.grid.cell(it.outline.rows[0], at)));
    let name = &column.name;
    let is_key = at == 0 && *name == numbered(0) || names_identifier(name);
    match column.kind {
        _ if table.named && is_key && column.values.iter().all(|value| value.fract() == 0.0) => true,
        Kind::Identifier => has_words || may_name_identifier(name),
        Kind::Date | Kind::Text | Kind::Ignored => true,
        _ => !column.labels.is_empty(),
    }
}
