//! Reads each column as the user, the model or else its own values say.

use std::collections::{BTreeMap, BTreeSet};

use evia_stats::tally;
use rayon::prelude::*;

use super::cells::{Cells, Extra, Numbers, Source};
use super::delimited::BLANKS;
use super::number::{Clues, Notation};
use super::spill::Spill;
use super::words::{name_key, some_of};
use super::{Column, DataFrame, Domain, Field, Fields, Kind, MOST_CATEGORIES, Origin, Sheet, Table, codes, infer};
use crate::{Array, Problem, Reading, Values};

/// What is known of a column before it is read.
struct Role<'a> {
    name: String,
    /// As the user or the model says.
    kind: Option<Kind>,
    field: Option<&'a Field>,
    /// An absent column of the model's, which this one may be under another name.
    alias: Option<&'a Field>,
    for_scoring: bool,
}

pub(super) struct Survey<'a> {
    roles: Vec<Role<'a>>,
    named: bool,
    extra: Extra,
    decimal: Option<char>,
    notes: Vec<String>,
}

impl<'a> Survey<'a> {
    pub fn new(names: Vec<String>, named: bool, reading: &Reading, model: Option<&'a Fields>) -> Problem<Self> {
        let role = |name: &String| Role {
            name: name.clone(),
            kind: None,
            field: None,
            alias: None,
            for_scoring: reading.for_scoring,
        };
        let mut roles: Vec<_> = names.iter().map(role).collect();
        let mut notes = Vec::new();
        if let Some(model) = model {
            roles.iter_mut().for_each(|role| role.kind = Some(Kind::Ignored));
            let (places, mut absent) = (model.locate(&names, named)?, Vec::new());
            for (field, place) in model.fields.iter().zip(&places) {
                match *place {
                    Some(place) => (roles[place].kind, roles[place].field) = (Some(field.kind), Some(field)),
                    None => absent.extend(field.kind.is_modelled().then_some(&field.name)),
                }
            }
            for (place, field) in model.aliases(&names, &places) {
                roles[place].alias = Some(field);
            }
            if !absent.is_empty() {
                notes.push(format!("the model's columns {} are not here, and count as unknown", some_of(absent)));
            }
        }
        for (wanted, kind) in &reading.kinds {
            let place = find_column(&names, wanted)?;
            if model.is_some() && kind.is_modelled() && roles[place].kind != Some(*kind) {
                return Err(format!("the kind of `{wanted}` was fixed by training. Leave out ⟨kind⟩"));
            }
            (roles[place].kind, roles[place].alias) = (Some(*kind), None);
        }
        let extra = Extra::new(reading.na.iter().chain(model.into_iter().flat_map(|model| &model.na)));
        Ok(Self { roles, named, extra, decimal: reading.decimal, notes })
    }

    fn gather(&self, read: impl Fn(usize, &Role, &mut Vec<String>) -> Problem<Column> + Sync) -> Problem<Table> {
        let one = |(index, role): (usize, &Role)| {
            if let Some(field) = role.alias {
                let trial = Role { name: role.name.clone(), kind: Some(field.kind), field: Some(field), ..*role };
                if read(index, &trial, &mut Vec::new()).is_ok_and(|column| field.suits(&column)) {
                    return Err(format!(
                        "it has `{}` in place of the model's column `{}`. Rename it, or drop it if it is something else",
                        role.name, field.name
                    ));
                }
            }
            let mut notes = Vec::new();
            let mut column = read(index, role, &mut notes).map_err(|problem| format!("`{}` {problem}", role.name))?;
            column.declared = role.kind.is_some();
            if !column.kind.is_modelled() {
                (column.values, column.labels, notes) = (Vec::new().into(), Vec::new(), Vec::new());
            }
            Ok((column, notes))
        };
        let all: Vec<Problem<_>> = self.roles.par_iter().enumerate().map(one).collect();
        let (columns, notes): (Vec<_>, Vec<_>) = all.into_iter().collect::<Problem<_>>()?;
        // A note that holds for several columns is given once.
        let mut subjects: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (role, notes) in self.roles.iter().zip(notes) {
            notes.into_iter().for_each(|note| subjects.entry(note).or_default().push(&role.name));
        }
        let own = subjects.iter().map(|(note, names)| format!("in {}, {note}", some_of(names)));
        let notes = self.notes.iter().cloned().chain(own).collect();
        Ok(Table { columns, named: self.named, notes, origin: Origin::Nothing })
    }

    pub fn of_array(&self, array: &Array) -> Problem<Table> {
        let spill = matches!(array.values, Values::Mapped(_)).then(|| Spill::of(array)).transpose();
        let spill = spill.map_err(|problem| format!("it {problem}"))?;
        self.gather(|column, role, notes| {
            let mut values = match &spill {
                Some(spill) => spill.read(column)?,
                None => (0..array.rows()).map(|row| array.values.get(row * array.width() + column)).collect(),
            };
            values.iter_mut().filter(|value| self.extra.has_number(**value)).for_each(|value| *value = f64::NAN);
            require_finite(&values)?;
            if let Some(Domain::Labels(_)) = role.field.map(|field| &field.domain) {
                return Err("held text when the model was trained. Give the data as CSV".into());
            }
            let read = numeric(role, values.iter().map(|value| value.is_nan()).collect(), values, notes)?;
            let Some(spill) = &spill else { return Ok(read) };
            Ok(Column { values: spill.keep(column, &read.values)?, ..read })
        })
    }

    pub fn of_frame(mut self, frame: &DataFrame) -> Problem<Table> {
        for (role, series) in self.roles.iter_mut().zip(&frame.columns) {
            role.kind = role.kind.or_else(|| series.declared());
            if role.kind.is_none_or(Kind::is_modelled) {
                require_finite(&series.values).map_err(|problem| format!("`{}` {problem}", role.name))?;
            }
        }
        // A frame has its own mark for a gap, so `NA` among codes of two letters is one of them.
        self.of_cells(|column| Source::Series(&frame.columns[column]), b',', |_| false)
    }

    pub fn of_sheet(&self, sheet: &Sheet) -> Problem<Table> {
        self.of_cells(
            |_| Source::Sheet(sheet),
            sheet.grid.separator(),
            |column| {
                let has_na =
                    |&record: &usize| sheet.grid.cells(record).enumerate().any(|it| it.0 != column && it.1 == "NA");
                sheet.outline.rows.iter().any(has_na)
            },
        )
    }

    /// `na_elsewhere` tells whether any column but the given one spells a gap as `NA`.
    fn of_cells<'b>(
        &'b self,
        source: impl Fn(usize) -> Source<'b> + Sync,
        separator: u8,
        na_elsewhere: impl Fn(usize) -> bool + Sync,
    ) -> Problem<Table> {
        let cells = |column: usize| Cells { source: source(column), column, extra: &self.extra };
        let clues_of = |column| if self.decimal.is_some() { Clues::default() } else { cells(column).clues() };
        let clues: Vec<Clues> = (0..self.roles.len()).into_par_iter().map(clues_of).collect();
        let votes = [0, 1].map(|mark| clues.iter().filter(|it| it.sure[mark] > it.sure[1 - mark]).count());
        self.gather(|column, role, notes| {
            let comma = self.decimal_comma(&clues[column], votes, separator);
            let cells = cells(column);
            let notation = Notation::of(&cells.sample(), comma.unwrap_or(false));
            let read = from_cells(role, &cells, &notation, || na_elsewhere(column), notes)?;
            match (comma, &clues[column].doubtful) {
                (None, Some(cell)) if read.kind.is_quantity() => Err(format!(
                    "has numbers such as {cell}, where the mark may set off decimals or thousands. Say which is the \
                     decimal mark, with ⟨decimal ,⟩ or ⟨decimal .⟩"
                )),
                _ => Ok(Column { notation, ..read }),
            }
        })
    }

    /// By the user's word, the column's own cells, the other columns' `votes`, or custom. None if it stays in doubt.
    fn decimal_comma(&self, clues: &Clues, votes: [usize; 2], separator: u8) -> Option<bool> {
        match (self.decimal, clues.sure, votes, &clues.doubtful) {
            (Some(mark), ..) => Some(mark == ','),
            (_, [points, commas], ..) if points + commas > 0 => Some(commas > points),
            (_, _, [points, commas], _) if (points == 0) != (commas == 0) => Some(commas > 0),
            (.., Some(cell)) if separator != b',' && (cell.contains(',') || separator != BLANKS && clues.plain) => None,
            _ => Some(false),
        }
    }
}

/// The place of the column that a user names, or numbers from 1.
pub fn find_column(names: &[String], wanted: &str) -> Problem<usize> {
    let by_number = wanted.parse::<usize>().ok().filter(|number| (1..=names.len()).contains(number));
    let place = names.iter().position(|name| name == wanted);
    let place = place.or_else(|| names.iter().position(|name| name_key(name) == name_key(wanted)));
    place
        .or(by_number.map(|number| number - 1))
        .ok_or_else(|| format!("it has no column `{wanted}`. Give a number from 1, or one of {}", some_of(names)))
}

fn require_finite(values: &[f64]) -> Problem<()> {
    let refuse = |row: usize| Err(format!("is not finite in row {}. Write NaN for a gap, or drop the row", row + 1));
    values.iter().position(|value| value.is_infinite()).map_or(Ok(()), refuse)
}

fn from_cells(
    role: &Role,
    cells: &Cells,
    notation: &Notation,
    na_elsewhere: impl FnOnce() -> bool,
    notes: &mut Vec<String>,
) -> Problem<Column> {
    let numbers = cells.numbers(notation);
    let (is_numeric, known) = match (role.field.map(|field| &field.domain), role.kind) {
        (Some(Domain::Labels(labels)), _) => (false, &labels[..]),
        (Some(Domain::Scaled(_) | Domain::Steps(_)), _) => (true, &[][..]),
        (_, Some(kind)) => (kind.is_quantity() || numbers.strays.is_empty() && !cells.is_literal(), &[][..]),
        (_, None) => (infer::is_numeric(&numbers, cells), &[][..]),
    };
    if is_numeric {
        let is_first = cells.column == 0;
        let kind = role.kind.or_else(|| infer::of_labelling_numbers(&role.name, is_first, &numbers, cells));
        let Numbers { values, gaps, strays } = numbers;
        if let Some(&first) = strays.first() {
            notes.push(format!(
                "some cells are not numbers: {}, from {}. They stay as written, and the model does not see \
                 them. Name them with ⟨na⟩ to fill them",
                some_of(strays.iter().map(|&row| cells.at(row)).collect::<BTreeSet<_>>()),
                cells.place(first)
            ));
        }
        return numeric(&Role { name: role.name.clone(), kind, ..*role }, gaps, values, notes);
    }

    let texts = cells.texts(known, notation, na_elsewhere);
    let kind = role.kind.unwrap_or_else(|| infer::of_text(&role.name, &texts, cells));
    if role.field.is_none() {
        check_count(kind, texts.labels.len())?;
        notes.extend(texts.slip().map(|[slip, usual]| format!("`{slip}` comes once, and may be a slip for `{usual}`")));
    } else if texts.labels.len() > known.len() {
        let new = some_of(&texts.labels[known.len()..]);
        let fate = if role.for_scoring { "count as surprising" } else { "stay as written, and count as unknown" };
        notes.push(format!("some categories are new to the model: {new}. They {fate}"));
    }
    if !texts.variants.is_empty() {
        notes.push(format!("other spellings count as the same categories: {}", some_of(&texts.variants)));
    }
    if texts.labels.iter().any(|label| label == "NA") && !cells.is_literal() {
        notes
            .push("`NA` stands among codes of two letters, and is taken for one. Add ⟨na NA⟩ if it marks a gap".into());
    }
    Ok(Column { labels: texts.labels, ..Column::new(role.name.clone(), kind, texts.gaps, texts.values) })
}

/// Sets aside what looks like a code for missing, and settles the kind.
fn numeric(role: &Role, gaps: Vec<bool>, mut values: Vec<f64>, notes: &mut Vec<String>) -> Problem<Column> {
    let mut tally = tally(values.iter().copied());
    let mut codes = if role.kind.is_none() || role.field.is_some() { codes::find(&tally) } else { Vec::new() };
    if role.for_scoring {
        codes.retain(|code| role.field.is_none() && tally.iter().any(|&(value, count)| value == *code && count > 1));
    }
    if let Some(field) = role.field {
        codes.retain(|code| !(field.bounds[0]..=field.bounds[1]).contains(code));
        codes.extend(&field.codes);
    }
    for (code, _) in tally.extract_if(.., |(value, _)| codes.contains(value)) {
        values.iter_mut().filter(|value| **value == code).for_each(|value| *value = f64::NAN);
        notes.push(format!(
            "{code} looks like a code for missing. Those cells stay as written, and the model does not see them. Add \
             ⟨na {code}⟩ to fill them, or give a column its ⟨kind⟩ to take them as they are"
        ));
    }
    if role.kind.is_none() && codes::has_odd_zeros(&tally) {
        notes.push("0 lies far below the other values. Add ⟨na 0⟩ if it marks a gap".into());
    }
    let kind = role.kind.unwrap_or_else(|| infer::of_numbers(&tally));
    if role.field.is_none() {
        check_count(kind, tally.len())?;
        let breaks =
            |value: f64| kind == Kind::Positive && value < 0.0 || kind == Kind::Integer && value.fract() != 0.0;
        if let Some((value, _)) = tally.iter().find(|&&(value, _)| breaks(value)) {
            return Err(format!("holds {value}, so it is not {kind}. Give it the kind real"));
        }
    }
    Ok(Column { codes, ..Column::new(role.name.clone(), kind, gaps, values) })
}

fn check_count(kind: Kind, different: usize) -> Problem<()> {
    match (kind, different) {
        (_, 0) if kind.is_modelled() => Err(format!("has no values of the kind {kind}. Leave out its ⟨kind⟩")),
        (Kind::Binary, 3..) => Err("has more than two values, so it is not binary. Give it the kind category".into()),
        (Kind::Category, _) if different > MOST_CATEGORIES => {
            Err(format!("is past the limit of {MOST_CATEGORIES} categories. Merge the rare ones, or ⟨ignore⟩ it"))
        }
        _ => Ok(()),
    }
}
