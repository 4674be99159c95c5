//! How data was read and what was found in it, in words.

use evia_data::table::{Column, Kind, Table, list_first_few};
use evia_data::{Data, Schema};

/// The most columns that are listed one by one.
const LISTED: usize = 60;

/// The data's size and form, each column's kind, and the notes on it.
pub fn describe(data: &Data) -> String {
    data.notes().iter().fold(describe_form(data), |text, note| format!("{text}\nnote: {note}"))
}

/// The data's size and form, and each column's kind.
pub(crate) fn describe_form(data: &Data) -> String {
    match data {
        Data::Images(images) => {
            let shape: Vec<String> = images.array.shape[1..].iter().map(usize::to_string).collect();
            format!("{} images of {}, as {}", data.count(), shape.join("x"), images.array.values.dtype().name())
        }
        Data::Table(table) => columns(table).join("\n"),
    }
}

/// The rules that a table's model keeps, up to a `limit`, if there are any.
pub fn describe_rules(schema: &Schema, limit: usize) -> Option<String> {
    let Schema::Table(fields) = schema else { return None };
    let rules = Some(fields.describe_rules()).filter(|rules| !rules.is_empty())?;
    let mut lines = vec!["rules that every fill and draw will keep:".to_owned()];
    lines.extend(rules.iter().take(limit).map(|rule| format!("  {}", rule.replace(char::is_control, " "))));
    lines.extend(
        (rules.len() > limit)
            .then(|| format!("  and {} more, which the report and ⟨info⟩ on the model list", rules.len() - limit)),
    );
    Some(lines.join("\n"))
}

/// The outcome of the classifier two-sample test.
pub(crate) fn describe_auc(auc: f64) -> String {
    format!(
        "a classifier tells this model's rows from held-out real ones with a ROC-AUC of {auc:.2}, where 0.5 is not \
         at all and 1 is always"
    )
}

fn columns(table: &Table) -> Vec<String> {
    let mut lines = vec![format!("{} rows by {} columns: {}", table.rows(), table.columns.len(), table.form())];
    let name = |column: &Column| column.name.replace(char::is_control, " ");
    let width = table.columns.iter().take(LISTED).map(|it| name(it).chars().count()).max().unwrap_or(0).min(40);
    for column in table.columns.iter().take(LISTED) {
        let detail = if column.kind.is_modelled() { list_first_few(&column.labels) } else { "carried through".into() };
        let line = format!("  {:width$}  {:10} {:7} gaps  {detail}", name(column), column.kind, column.gap_count());
        lines.push(line.trim_end().to_owned());
    }
    let mut others: Vec<(Kind, usize)> = Vec::new();
    for column in table.columns.iter().skip(LISTED) {
        match others.iter_mut().find(|(kind, _)| *kind == column.kind) {
            Some((_, count)) => *count += 1,
            None => others.push((column.kind, 1)),
        }
    }
    lines.extend(others.iter().map(|(kind, count)| format!("  and {count} more: {kind}")));
    lines
}
