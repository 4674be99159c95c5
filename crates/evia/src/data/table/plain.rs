//! A table as a plain matrix of numbers.

use super::words::some_of;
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
    let is_label = |kind: Kind, labels: &[String]| match kind {
        Kind::Identifier | Kind::Date | Kind::Text => first.named,
        Kind::Ignored => true,
        _ => !labels.is_empty(),
    };
    let (labels, kept): (Vec<_>, Vec<_>) = first.columns.iter().partition(|it| is_label(it.kind, &it.labels));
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
