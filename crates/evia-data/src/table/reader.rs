//! Reads each column as the user, the model or else its own values say.

use super::field::{ANONYMOUS, may_keep};
use std::collections::{BTreeMap, BTreeSet};

use evia_stats::value_counts;
use rayon::prelude::*;

use super::cells::{Cells, NaValues, Numbers, Source};
use super::delimited::BLANKS;
use super::number::{MarkHints, Notation};
use super::spill::Spill;
use super::words::{list_first_few, name_key};
use super::{
    Column, DataFrame, Domain, Field, Fields, Kind, MAX_CATEGORIES, Origin, Sheet, Table, codes, infer, ordinal,
};
use crate::{Array, Problem, Reading, Values};

/// What is known of a column before its cells are read.
struct Spec<'a> {
    name: String,
    /// The kind that the user or the model gives it.
    kind: Option<Kind>,
    field: Option<&'a Field>,
    /// An absent column of the model's, which this one may be under another name.
    alias: Option<&'a Field>,
    for_scoring: bool,
    is_always_filled: bool,
}

pub(super) struct ColumnReader<'a> {
    specs: Vec<Spec<'a>>,
    named: bool,
    na: NaValues,
    decimal: Option<char>,
    notes: Vec<String>,
}

impl<'a> ColumnReader<'a> {
    pub fn new(names: Vec<String>, named: bool, reading: &Reading, model: Option<&'a Fields>) -> Problem<Self> {
        let for_scoring = reading.for_scoring;
        let kind = model.map(|_| Kind::Ignored);
        let spec = |name: &String| Spec {
            name: name.clone(),
            kind,
            field: None,
            alias: None,
            for_scoring,
            is_always_filled: reading.fill_all,
        };
        let mut specs: Vec<_> = names.iter().map(spec).collect();
        let mut notes = Vec::new();
        if let Some(model) = model {
            let (places, mut absent) = (model.locate(&names, named)?, Vec::new());
            for (field, place) in model.fields.iter().zip(&places) {
                match *place {
                    Some(place) => (specs[place].kind, specs[place].field) = (Some(field.kind), Some(field)),
                    None => absent.extend(field.kind.is_modelled().then_some(&field.name)),
                }
            }
            for (place, field) in model.aliases(&names, &places) {
                specs[place].alias = Some(field);
            }
            if !absent.is_empty() {
                notes
                    .push(format!("the model's columns {} are not here, and count as unknown", list_first_few(absent)));
            }
        }
        for (wanted, kind) in &reading.kinds {
            let place = find_column(&names, wanted)?;
            if model.is_some() && kind.is_modelled() && specs[place].kind != Some(*kind) {
                return Err(format!("the kind of `{wanted}` was fixed by training. Leave out ⟨kind⟩"));
            }
            (specs[place].kind, specs[place].alias) = (Some(*kind), None);
        }
        for wanted in &reading.fill {
            specs[find_column(&names, wanted)?].is_always_filled = true;
        }
        if let Some(model) = model
            && let Some(rule) = reading.rules.iter().find(|text| !model.describe_rules().contains(&text.trim()))
        {
            return Err(format!(
                "the rules were fixed by training, without `{rule}`. Leave out ⟨rule⟩, or train again with it"
            ));
        }
        let na = NaValues::new(reading.na.iter().chain(model.into_iter().flat_map(|model| &model.na)));
        Ok(Self { specs, named, na, decimal: reading.decimal, notes })
    }

    fn read_columns(&self, read: impl Fn(usize, &Spec, &mut Vec<String>) -> Problem<Column> + Sync) -> Problem<Table> {
        let one = |(index, spec): (usize, &Spec)| {
            if let Some(field) = spec.alias {
                let trial = Spec { name: spec.name.clone(), kind: Some(field.kind), field: Some(field), ..*spec };
                if read(index, &trial, &mut Vec::new()).is_ok_and(|column| field.suits(&column)) {
                    return Err(format!(
                        "it has `{}` in place of the model's column `{}`. Rename it, or drop it if it is \
                         something else",
                        spec.name, field.name
                    ));
                }
            }
            let mut notes = Vec::new();
            let mut column = read(index, spec, &mut notes).map_err(|problem| format!("`{}` {problem}", spec.name))?;
            (column.declared, column.is_always_filled) = (spec.kind.is_some(), spec.is_always_filled);
            if !column.kind.is_modelled() {
                let is_too_varied = column.labels.len() > MAX_CATEGORIES && 2 * column.labels.len() < column.gaps.len();
                column.has_too_many_categories = is_too_varied && spec.kind.is_none() && column.kind != Kind::Date;
                (column.values, column.labels, column.intervals, notes) =
                    (Vec::new().into(), Vec::new(), Vec::new(), Vec::new());
            }
            Ok((column, notes))
        };
        let all: Vec<Problem<_>> = self.specs.par_iter().enumerate().map(one).collect();
        let (columns, notes): (Vec<_>, Vec<_>) = all.into_iter().collect::<Problem<_>>()?;
        // A note that holds for several columns is given once.
        let mut subjects: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (spec, notes) in self.specs.iter().zip(notes) {
            notes.into_iter().for_each(|note| subjects.entry(note).or_default().push(&spec.name));
        }
        let own = subjects.iter().map(|(note, names)| format!("in {}, {note}", list_first_few(names)));
        let notes = self.notes.iter().cloned().chain(own).collect();
        Ok(Table { columns, named: self.named, notes, origin: Origin::Nothing })
    }

    pub fn of_array(&self, array: &Array) -> Problem<Table> {
        let spill = matches!(array.values, Values::Mapped(_)).then(|| Spill::of(array)).transpose();
        let spill = spill.map_err(|problem| format!("it {problem}"))?;
        self.read_columns(|column, spec, notes| {
            let mut values = match &spill {
                Some(spill) => spill.read(column)?,
                None => (0..array.rows()).map(|row| array.values.get(row * array.width() + column)).collect(),
            };
            values.iter_mut().filter(|value| self.na.has_number(**value)).for_each(|value| *value = f64::NAN);
            require_finite(&values)?;
            if let Some(Domain::Labels(_)) = spec.field.map(|field| &field.domain) {
                return Err("held text when the model was trained. Give the data as CSV".into());
            }
            let read = numeric(spec, values.iter().map(|value| value.is_nan()).collect(), values, notes)?;
            let Some(spill) = &spill else { return Ok(read) };
            Ok(Column { values: spill.keep(column, &read.values)?, ..read })
        })
    }

    pub fn of_frame(mut self, frame: &DataFrame) -> Problem<Table> {
        for (spec, series) in self.specs.iter_mut().zip(&frame.columns) {
            spec.kind = spec.kind.or_else(|| series.declared());
            if spec.kind.is_none_or(Kind::is_modelled) {
                require_finite(&series.values).map_err(|problem| format!("`{}` {problem}", spec.name))?;
            }
        }
        // A frame has its own mark for a missing value, so `NA` among two-letter codes is a code too.
        self.of_cells(|column| Source::Series(&frame.columns[column]), b',', |_| false)
    }

    pub fn of_sheet(&self, sheet: &Sheet) -> Problem<Table> {
        let na_elsewhere = |column: usize| {
            let is_other_na = |(index, cell)| index != column && cell == "NA";
            sheet.rows.iter().any(|&record| sheet.grid.cells(record).enumerate().any(is_other_na))
        };
        self.of_cells(|_| Source::Sheet(sheet), sheet.grid.separator(), na_elsewhere)
    }

    /// `na_elsewhere` tells whether any column but the given one spells a missing value as `NA`.
    fn of_cells<'b>(
        &'b self,
        source: impl Fn(usize) -> Source<'b> + Sync,
        separator: u8,
        na_elsewhere: impl Fn(usize) -> bool + Sync,
    ) -> Problem<Table> {
        let cells = |column: usize| Cells { source: source(column), column, na: &self.na };
        let hints_of = |column| if self.decimal.is_some() { MarkHints::default() } else { cells(column).hints() };
        let hints: Vec<MarkHints> = (0..self.specs.len()).into_par_iter().map(hints_of).collect();
        let votes = [0, 1].map(|mark| hints.iter().filter(|it| it.certain[mark] > it.certain[1 - mark]).count());
        self.read_columns(|column, spec, notes| {
            let (cells, hints) = (cells(column), &hints[column]);
            let sample = cells.sample();
            let comma = self.decimal_comma(hints, votes).or_else(|| spec.field?.decimal_comma(&sample, separator));
            let comma = comma.or_else(|| conventional_comma(hints, separator));
            let mut notation = Notation::of(&sample, comma.unwrap_or(false));
            notation.stated_unit = cells.stated_unit();
            if let Some(field) = spec.field.filter(|_| spec.kind.is_some_and(Kind::is_quantity)) {
                notes.extend(field.reconcile(&mut notation, &sample, cells.is_text())?);
            }
            let read = from_cells(spec, &cells, &notation, || na_elsewhere(column), notes)?;
            let ambiguous = match &hints.ambiguous {
                Some(cell) if comma.is_none() => Some(cell.into()),
                Some(_) if read.values.iter().any(|value| value.abs() >= 1000.0) => notation.stray_mark(cells.all()),
                _ => None,
            };
            match ambiguous.filter(|_| read.kind.is_quantity()) {
                Some(cell) => Err(format!(
                    "has numbers such as {cell}, where the mark may set off decimals or thousands. Say which is the \
                     decimal mark, with ⟨decimal ,⟩ or ⟨decimal .⟩, and correct any cells that use the other for it"
                )),
                None => Ok(Column { notation, ..read }),
            }
        })
    }

    /// Whether the decimal mark is a comma, by the user, the column's own cells or the other columns' `votes`.
    fn decimal_comma(&self, hints: &MarkHints, votes: [usize; 2]) -> Option<bool> {
        match (self.decimal, hints.certain, votes) {
            (Some(mark), ..) => Some(mark == ','),
            (_, [points, commas], _) if points + commas > 0 => Some(commas > points),
            (.., [points, commas]) => ((points == 0) != (commas == 0)).then_some(commas > 0),
        }
    }
}

/// Whether the decimal mark is a comma where nothing but convention says. None if that leaves it ambiguous.
fn conventional_comma(hints: &MarkHints, separator: u8) -> Option<bool> {
    match &hints.ambiguous {
        Some(cell) if separator != b',' && (cell.contains(',') || separator != BLANKS && hints.plain) => None,
        _ => Some(false),
    }
}

/// The index of the column that a user names, or numbers from 1.
pub fn find_column(names: &[String], wanted: &str) -> Problem<usize> {
    let by_name = names.iter().position(|name| name == wanted);
    let by_key = || names.iter().position(|name| name_key(name) == name_key(wanted));
    let by_number = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < names.len());
    let absent = || format!("it has no column `{wanted}`. Give a number from 1, or one of {}", list_first_few(names));
    by_name.or_else(by_key).or_else(by_number).ok_or_else(absent)
}

fn require_finite(values: &[f64]) -> Problem<()> {
    let refuse = |row: usize| Err(format!("is not finite in row {}. Write NaN for a gap, or drop the row", row + 1));
    values.iter().position(|value| value.is_infinite()).map_or(Ok(()), refuse)
}

fn from_cells(
    spec: &Spec,
    cells: &Cells,
    notation: &Notation,
    na_elsewhere: impl FnOnce() -> bool,
    notes: &mut Vec<String>,
) -> Problem<Column> {
    let numbers = cells.numbers(notation);
    let (is_numeric, known) = match (spec.field.map(|field| &field.domain), spec.kind) {
        (Some(Domain::Labels(labels)), _) => (false, &labels[..]),
        (Some(Domain::Scaled(_) | Domain::Steps(_)), _) => (true, &[][..]),
        (_, Some(kind)) => (kind.is_quantity() || numbers.unparsed.is_empty() && !cells.is_literal(), &[][..]),
        (_, None) => (infer::is_numeric(&numbers, cells), &[][..]),
    };
    if is_numeric {
        let kind = spec.kind.or_else(|| infer::of_labelling_numbers(&spec.name, &numbers.values, cells));
        let Numbers { values, gaps, mut unparsed } = numbers;
        // A censored cell that the user marks as missing is still on its side of the limit.
        let unread = (0..values.len()).filter(|&row| values[row].is_nan() && cells.is_text());
        let censored = Vec::from_iter(unread.filter_map(|row| Some((row, notation.parse_censored(&cells.at(row))?))));
        let written =
            BTreeSet::from_iter(censored.iter().filter(|(row, _)| !gaps[*row]).map(|&(row, _)| cells.at(row)));
        if !written.is_empty() {
            unparsed.retain(|row| censored.binary_search_by_key(row, |&(own, _)| own).is_err());
            notes.push(format!(
                "some cells are censored: {}. They stay as written, and count as values beyond that limit. Name them \
                 with ⟨na⟩ to fill them with such values",
                list_first_few(written)
            ));
        }

        if let Some(&first) = unparsed.first() {
            notes.push(format!(
                "some cells are not numbers: {}, from {}. They stay as written, and the model does not see \
                 them. Name them with ⟨na⟩ to fill them",
                list_first_few(unparsed.iter().map(|&row| cells.at(row)).collect::<BTreeSet<_>>()),
                cells.place(first)
            ));
        }
        let mut column = numeric(&Spec { name: spec.name.clone(), kind, ..*spec }, gaps, values, notes)?;
        if column.kind.is_quantity() && column.kind != Kind::Angle {
            column.intervals.extend(censored);
            column.intervals.sort_by_key(|&(row, _)| row);
        }
        return Ok(column);
    }

    // A model that could keep no label leaves it to the file at hand.
    let is_anonymous = known == [ANONYMOUS];
    let mut texts = cells.texts(if is_anonymous { &[] } else { known }, notation, na_elsewhere);
    let kind = spec.kind.unwrap_or_else(|| infer::of_text(&spec.name, &texts, cells));
    if is_anonymous {
        texts.put_rare_last();
        texts.labels.extend(texts.labels.is_empty().then(String::new));
    } else if spec.field.is_none() {
        check_count(kind, texts.labels.len())?;
        if kind == Kind::Ordinal {
            let problem =
                "has categories whose order cannot be told. Number them, as in `1 low`, or leave out its ⟨kind⟩";
            texts.sort_labels(
                &ordinal::ranks(&texts.labels).or_else(|| cells.declared_ranks(&texts.labels)).ok_or(problem)?,
            );
        }
        notes.extend(match kind.is_modelled().then(|| texts.put_rare_last()) {
            Some(0) => Some("no category has three rows to learn from, so gaps get the commonest".into()),
            common => describe_rare(texts.labels.iter().skip(common.unwrap_or(usize::MAX))),
        });
        notes.extend(texts.typo().map(|[typo, usual]| format!("`{typo}` comes once, and may be a slip for `{usual}`")));
    } else if texts.labels.len() > known.len() {
        let new = list_first_few(&texts.labels[known.len()..]);
        let fate = if spec.for_scoring { "count as surprising" } else { "stay as written, and count as unknown" };
        notes.push(format!("some categories are new to the model: {new}. They {fate}"));
    }
    if !texts.variants.is_empty() {
        notes.push(format!("other spellings count as the same categories: {}", list_first_few(&texts.variants)));
    }
    if texts.labels.iter().any(|label| label == "NA") && !cells.is_literal() {
        let note = "`NA` stands among codes of two letters, and is taken for one. Add ⟨na NA⟩ if it marks a gap";
        notes.push(note.into());
    }
    Ok(Column { labels: texts.labels, ..Column::new(spec.name.clone(), kind, texts.gaps, texts.values) })
}

/// A numeric column, with its kind settled and any missing-value codes set aside.
fn numeric(spec: &Spec, gaps: Vec<bool>, mut values: Vec<f64>, notes: &mut Vec<String>) -> Problem<Column> {
    let mut tally = value_counts(values.iter().copied());
    let mut codes = if spec.kind.is_none() || spec.field.is_some() { codes::find(&tally) } else { Vec::new() };
    if spec.for_scoring {
        codes.retain(|code| spec.field.is_none() && tally.iter().any(|&(value, count)| value == *code && count > 1));
    }
    if let Some(field) = spec.field {
        codes.retain(|code| !(field.bounds[0]..=field.bounds[1]).contains(code));
        codes.extend(&field.codes);
    }
    let known: usize = tally.iter().map(|(_, count)| count).sum();
    let (mut shared, mut found) = (Vec::new(), Vec::new());
    for (code, count) in tally.extract_if(.., |(value, _)| codes.contains(value)) {
        let is_shared = spec.field.map_or(codes::is_shared(count, known), |field| field.shared_codes.contains(&code));
        if is_shared { shared.push(code) } else { found.push(code) }
    }
    let intervals = values
        .iter()
        .enumerate()
        .filter(|(_, value)| shared.contains(value))
        .map(|(row, &code)| (row, [code; 2]))
        .collect();
    values.iter_mut().filter(|value| codes.contains(value)).for_each(|value| *value = f64::NAN);
    notes.extend(shared.iter().map(|code| {
        format!(
            "{code} looks like a code, and many rows have it. It has a probability of its own, and is never \
             averaged with the other values. Add ⟨na {code}⟩ if it marks a gap"
        )
    }));
    if !found.is_empty() {
        let listed = Vec::from_iter(found.iter().map(f64::to_string));
        let looks = if found.len() == 1 { "looks like a code" } else { "look like codes" };
        notes.push(format!(
            "{} {looks} for missing. Those cells stay as written, and the model does not see them. Add ⟨na {}⟩ to \
             fill them, or give a column its ⟨kind⟩ to take them as they are",
            listed.join(", "),
            listed.join(",")
        ));
    }
    if spec.kind.is_none() && codes::has_odd_zeros(&tally) {
        notes.push("0 lies far below the other values. Add ⟨na 0⟩ if it marks a gap".into());
    }
    let inferred = || if infer::is_angle(&spec.name, &tally) { Kind::Angle } else { infer::of_numbers(&tally) };
    let mut kind = spec.kind.unwrap_or_else(inferred);
    if spec.field.is_none() {
        check_count(kind, tally.len())?;
        if kind.is_modelled() && !kind.is_quantity() {
            let rare = Vec::from_iter(tally.iter().filter(|&&level| !may_keep(level, kind)).map(|it| it.0.to_string()));
            kind = if rare.len() == tally.len() { Kind::Identifier } else { kind };
            notes.extend(describe_rare(rare.iter()));
        }
        let is_invalid = |x: f64| {
            kind == Kind::Positive && x < 0.0
                || kind == Kind::Integer && x.fract() != 0.0
                || kind == Kind::Angle && !(-180.0..=360.0).contains(&x)
        };
        if let Some((value, _)) = tally.iter().find(|&&(value, _)| is_invalid(value)) {
            return Err(format!("holds {value}, so it is not {kind}. Give it the kind real"));
        }
    }
    Ok(Column { codes, intervals, ..Column::new(spec.name.clone(), kind, gaps, values) })
}

fn describe_rare<'a>(labels: impl Iterator<Item = &'a String>) -> Option<String> {
    let labels = Some(list_first_few(labels)).filter(|labels| !labels.is_empty())?;
    Some(format!("categories of only one or two rows stay as written, and the model does not learn them: {labels}"))
}

fn check_count(kind: Kind, distinct: usize) -> Problem<()> {
    match (kind, distinct) {
        (_, 0) if kind.is_modelled() => Err(format!("has no values of the kind {kind}. Leave out its ⟨kind⟩")),
        (Kind::Binary, 3..) => Err("has more than two values, so it is not binary. Give it the kind category".into()),
        (Kind::Category | Kind::Ordinal, _) if distinct > MAX_CATEGORIES => {
            Err(format!("is past the limit of {MAX_CATEGORIES} categories. Merge the rare ones, or ⟨ignore⟩ it"))
        }
        _ => Ok(()),
    }
}
