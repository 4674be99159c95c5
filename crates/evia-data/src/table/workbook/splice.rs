//! Splices imputed values into a workbook's sheet, so that its styles, comments and charts stay as they were.

use std::collections::BTreeMap;
use std::io::{Cursor, Seek, Write};
use std::ops::Range;

use calamine::{Data, Reader, Xlsx};
use quick_xml::escape::escape;
use roxmltree::{Document, Node};
use rust_xlsxwriter::utility::{column_name_to_number, row_col_to_cell};

use super::package::{Edit, Package, edited};
use super::{Entry, Outcome, Workbook, entries};
use crate::table::{Fills, Table, Value};

/// The row and the column, from 0, of a reference such as `B7`.
fn place_of(name: &str) -> Option<[usize; 2]> {
    let (letters, digits) = name.split_at(name.find(|it: char| it.is_ascii_digit())?);
    Some([digits.parse::<usize>().ok()?.checked_sub(1)?, column_name_to_number(&letters.to_uppercase()).into()])
}

/// A sheet's rows or a row's cells, by their indices from 0.
struct Indexed<'a>(BTreeMap<usize, Node<'a, 'a>>);

impl<'a> Indexed<'a> {
    /// The children with this `tag`. One without a reference follows the one before.
    fn among(parent: Node<'a, 'a>, tag: &str, read: impl Fn(&str) -> Option<usize>) -> Self {
        let indexed = parent.children().filter(|it| it.has_tag_name(tag)).scan(0, |next, node| {
            let place = node.attribute("r").and_then(&read).unwrap_or(*next);
            *next = place.saturating_add(1);
            Some((place, node))
        });
        Self(indexed.collect())
    }

    fn rows(data: Node<'a, 'a>) -> Self {
        Self::among(data, "row", |number| number.parse::<usize>().ok()?.checked_sub(1))
    }

    /// The cells of one of these rows. A row that is absent has none.
    fn cells(&self, line: usize) -> Self {
        let cells = |&row| Self::among(row, "c", |name| Some(place_of(name)?[1]));
        self.0.get(&line).map_or(Self(BTreeMap::new()), cells)
    }

    /// The span of XML that a node at this index replaces, which is empty if there is none yet.
    fn span(&self, place: usize) -> Range<usize> {
        let end = self.0.values().next_back().map_or(0, |last| last.range().end);
        match self.0.range(place..).next() {
            Some((&own, node)) if own == place => node.range(),
            Some((_, next)) => next.range().start..next.range().start,
            None => end..end,
        }
    }
}

/// How a column's known cells are stored.
#[derive(Clone, Copy, Default)]
struct CellFormat {
    style: usize,
    is_bool: bool,
}

/// The cells of a sheet that get a fill.
struct Filled<'a> {
    lines: &'a [usize],
    table: &'a Table,
    fills: &'a Fills,
}

impl Filled<'_> {
    fn contains(&self, [line, column]: [usize; 2]) -> bool {
        self.lines.binary_search(&line).is_ok_and(|row| self.table.fill(row, column, self.fills).is_some())
    }

    /// Whether any of these cells is in the range of a `formula`.
    fn intersects(&self, formula: Node) -> bool {
        let corners = formula.attribute("ref").and_then(|range| range.split_once(':'));
        let Some(([top, left], [bottom, right])) = corners.and_then(|(a, b)| place_of(a).zip(place_of(b))) else {
            return false;
        };
        let below = &self.lines[self.lines.partition_point(|&line| line < top)..];
        let mut own = below.iter().take_while(|&&line| line <= bottom);
        own.any(|&line| (left..self.table.columns.len().min(right + 1)).any(|column| self.contains([line, column])))
    }
}

/// Writes `source` with some fills. `lines` has the sheet's row for each of the table's.
pub fn splice(source: &Workbook, lines: &[usize], table: &Table, fills: &Fills, out: impl Seek + Write) -> Outcome {
    let entries = entries(&mut Xlsx::new(Cursor::new(&source.bytes[..]))?, &source.sheet)?;
    let mut formats = vec![CellFormat::default(); table.columns.len()];
    for entry in &entries {
        let (Ok(row), column) = (lines.binary_search(&(entry.row as usize)), entry.column as usize) else { continue };
        if table.columns.get(column).is_some_and(|it| !it.gaps[row]) {
            formats[column] = CellFormat { style: entry.style, is_bool: matches!(entry.value, Data::Bool(_)) };
        }
    }

    let mut package = Package::open(&source.bytes)?;
    let part = package.sheet_part(&source.sheet)?;
    let text = package.read(&part)?;
    let document = Document::parse(&text)?;
    let data = document.descendants().find(|it| it.has_tag_name("sheetData")).ok_or("the sheet has no rows")?;
    let prefix = data.tag_name().namespace().and_then(|uri| data.lookup_prefix(uri));
    let (prefix, rows) = (&prefix.map(|it| format!("{it}:")).unwrap_or_default(), Indexed::rows(data));

    let mut edits = Vec::new();
    for (row, &line) in lines.iter().enumerate() {
        let cells = rows.cells(line);
        let own = formats.iter().enumerate().filter_map(|(column, &format)| {
            let style = cells.0.get(&column).and_then(|it| it.attribute("s")?.parse().ok()).filter(|&style| style > 0);
            let format = CellFormat { style: style.unwrap_or(format.style), ..format };
            Some((cells.span(column), cell(prefix, [line, column], table.fill(row, column, fills)?, format)))
        });
        let own = Vec::from_iter(own);
        if !cells.0.is_empty() {
            edits.extend(own);
        } else if !own.is_empty() {
            let own = String::from_iter(own.into_iter().map(|(_, xml)| xml));
            let kept = rows.0.get(&line).into_iter().flat_map(Node::attributes).filter(|it| it.name() != "r");
            let kept = String::from_iter(kept.flat_map(|it| [" ", &text[it.range()]]));
            edits.push((rows.span(line), format!(r#"<{prefix}row r="{}"{kept}>{own}</{prefix}row>"#, line + 1)));
        }
    }
    edits.extend(formula_edits(&entries, &rows, prefix, Filled { lines, table, fills }));
    // Formulas that use the fills are worked out again when the workbook is opened.
    let old = data.next_sibling_element().filter(|it| it.has_tag_name("sheetCalcPr"));
    let span = old.map_or(data.range().end..data.range().end, |it| it.range());
    edits.push((span, format!(r#"<{prefix}sheetCalcPr fullCalcOnLoad="1"/>"#)));
    package.write_with(&part, &edited(&text, edits), out)
}

/// The edits that keep the remaining formulas valid, and stop them from overwriting imputed cells.
fn formula_edits(entries: &[Entry], rows: &Indexed, prefix: &str, filled: Filled) -> Vec<Edit> {
    let mut edits = Vec::new();
    let is_filled = |entry: &&Entry| filled.contains([entry.row as usize, entry.column as usize]);
    let (lost, kept): (Vec<_>, Vec<_>) = entries.iter().filter(|entry| entry.formula.is_some()).partition(is_filled);
    for line in kept.chunk_by(|a, b| a.row == b.row) {
        let cells = rows.cells(line[0].row as usize);
        for (entry, &cell) in line.iter().filter_map(|it| Some((it, cells.0.get(&(it.column as usize))?))) {
            let Some(formula) = cell.children().find(|it| it.has_tag_name("f")) else { continue };
            match (formula.attribute("t"), &entry.formula) {
                // The one cell that has the text of a shared formula may have been filled.
                (Some("shared"), Some(own)) if !lost.is_empty() => {
                    edits.push((formula.range(), format!("<{prefix}f>{}</{prefix}f>", escape(own))));
                }
                // An array formula would overwrite the fills among its results, so those become plain values.
                (Some("array"), _) if filled.intersects(formula) => {
                    let spill = cell.attribute_node("cm").map(|it| it.range());
                    edits.extend(spill.into_iter().chain([formula.range()]).map(|span| (span, String::new())));
                }
                _ => {}
            }
        }
    }
    edits
}

fn cell(prefix: &str, [line, column]: [usize; 2], fill: Value, CellFormat { style, is_bool }: CellFormat) -> String {
    let value = |value: f64| format!("<{prefix}v>{value}</{prefix}v>");
    let string = |text: &str| {
        // XML cannot hold most control characters.
        let spell = |it: char| if it < ' ' && it != '\n' { format!("_x{:04X}_", u32::from(it)) } else { it.into() };
        let text = escape(String::from_iter(text.chars().map(spell)));
        ("inlineStr", format!(r#"<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>"#))
    };
    let (kind, content) = match fill {
        Value::Number(number) => ("n", value(number)),
        Value::Text(flag) if is_bool && (flag == "TRUE" || flag == "FALSE") => ("b", value(f64::from(flag == "TRUE"))),
        other => string(&other.to_string()),
    };
    let place = row_col_to_cell(line as u32, column as u16);
    format!(r#"<{prefix}c r="{place}" s="{style}" t="{kind}">{content}</{prefix}c>"#)
}
