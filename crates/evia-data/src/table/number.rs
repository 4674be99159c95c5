//! Numbers as people write them: with either decimal mark, grouped digits, a currency or a per cent sign.

use super::grid::commonest;
use super::words::is_date;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// What may stand before or after the digits.
const SYMBOLS: [&str; 19] = [
    "R$", "US$", "$", "€", "£", "¥", "₹", "%", "CHF", "EUR", "USD", "GBP", "kr", "zł", "Kč", "Ft", " ", "\u{a0}",
    "\u{202f}",
];

/// Whether a number is negative, and the number without its sign. Accountants put a negative one in brackets.
fn unsign(text: &str) -> (bool, &str) {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let trailing = text.strip_suffix('-').filter(|rest| rest.ends_with(|last: char| last.is_ascii_digit()));
    let negative = bracketed.or(text.strip_prefix(['-', '−'])).or(trailing);
    (negative.is_some(), negative.or(text.strip_prefix('+')).unwrap_or(text))
}

/// Takes off symbols for as long as `strip` finds one.
fn without_symbols<'a>(mut text: &'a str, strip: impl Fn(&'a str, &str) -> Option<&'a str>) -> &'a str {
    while let Some(rest) = SYMBOLS.iter().find_map(|symbol| strip(text, symbol)) {
        text = rest;
    }
    text
}

/// How a column writes its numbers.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(super) struct Notation {
    /// Whether its decimal mark is a comma.
    pub comma: bool,
    prefix: String,
    suffix: String,
    /// What nearly every cell has after its number, as in `12 kg`.
    unit: String,
    /// The unit that stands below the column's name.
    pub stated_unit: String,
    /// The decimals that every number has, as in 22.0 or 4.50.
    min_decimals: usize,
}

/// A cell cut at the edges of its digits.
struct Parts<'a> {
    negative: bool,
    prefix: &'a str,
    digits: &'a str,
    suffix: &'a str,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        let is_digit = |letter: char| letter.is_ascii_digit();
        let (outer, text) = unsign(text);
        if text.starts_with(is_digit) && text.ends_with(is_digit) {
            return Self { negative: outer, prefix: "", digits: text, suffix: "" };
        }
        let rest = without_symbols(text, |it, symbol| it.strip_prefix(symbol));
        let prefix = &text[..text.len() - rest.len()];
        let (rest, suffix) = rest.split_at(without_symbols(rest, |it, symbol| it.strip_suffix(symbol)).len());
        let (inner, digits) = match rest {
            // Accountants write zero as a dash.
            "-" if !prefix.is_empty() || !suffix.is_empty() => (false, "0"),
            _ if outer => (false, rest),
            _ => unsign(rest),
        };
        Self { negative: outer || inner, prefix, digits, suffix }
    }

    /// The value, if the digits make sense with this decimal mark.
    fn value(&self, comma: bool) -> Option<f64> {
        let (mark, other) = if comma { (',', '.') } else { ('.', ',') };
        if !self.digits.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
            return None;
        }
        let (whole, rest) = self.digits.split_once(mark).unwrap_or((self.digits, ""));
        let grouping = [other, '\'', '’', ' ', '\u{a0}', '\u{202f}'];
        let size: f64 = if whole.contains(grouping) {
            let groups: Vec<&str> = whole.split(grouping).collect();
            let (first, last) = (groups[0], groups[groups.len() - 1]);
            let middle = groups[1..groups.len() - 1].iter().all(|group| (2..=3).contains(&group.len()));
            let is_grouped = middle && first.len() <= 3 && !first.starts_with('0') && last.len() == 3;
            is_grouped.then(|| format!("{}.{rest}", groups.concat()))?.parse().ok()?
        } else if comma {
            self.digits.replace(',', ".").parse().ok()?
        } else {
            self.digits.parse().ok()?
        };
        size.is_finite().then_some(if self.negative { -size } else { size })
    }
}

/// The word that follows the number in nearly all of these cells, with any space before it.
pub(super) fn unit_of(cells: &[impl AsRef<str>]) -> &str {
    let units = cells.iter().map(AsRef::as_ref).filter(|cell| !is_number(cell) && !is_date(cell)).filter_map(|cell| {
        let (number, unit) = cell.split_at(cell.find(|it: char| !it.is_ascii_digit() && !".,-+".contains(it))?);
        let is_word = unit.trim_start().starts_with(|it: char| it.is_alphabetic() || it == '°');
        // A lone capital, as in 12A, is more often part of a name.
        let is_code = unit.len() == 1 && unit.starts_with(char::is_uppercase);
        (is_number(number) && is_word && !is_code).then_some(unit)
    });
    commonest(units).filter(|&(_, count)| 5 * count >= 4 * cells.len()).map_or("", |(unit, _)| unit)
}

fn without_unit<'a>(cell: &'a str, unit: &str) -> &'a str {
    cell.strip_suffix(unit.trim_start()).unwrap_or(cell).trim_end()
}

/// Whether a cell is a number with either decimal mark.
pub(super) fn is_number(text: &str) -> bool {
    Notation::default().parse_any(&Parts::of(text)).is_some()
}

/// What a column's cells say of its decimal mark.
#[derive(Debug, Default)]
pub(super) struct MarkHints {
    /// The number of cells that parse only with a point, and only with a comma.
    pub certain: [usize; 2],
    /// A cell such as 1,234, which has a different value with each.
    pub ambiguous: Option<String>,
    /// Whether some number has no mark at all.
    pub plain: bool,
}

impl MarkHints {
    pub fn of(cells: impl Iterator<Item = impl AsRef<str>>, unit: &str) -> Self {
        let mut hints = Self::default();
        for cell in cells {
            let parts = Parts::of(without_unit(cell.as_ref(), unit));
            if !parts.digits.contains(['.', ',']) {
                hints.plain = hints.plain || parts.value(false).is_some();
                continue;
            }
            match [false, true].map(|comma| parts.value(comma).is_some()) {
                [true, true] => _ = hints.ambiguous.get_or_insert_with(|| cell.as_ref().to_owned()),
                [false, false] => {}
                [_, comma] => hints.certain[usize::from(comma)] += 1,
            }
            if hints.certain.contains(&200) {
                break;
            }
        }
        hints
    }
}

impl Notation {
    /// The notation of most of these cells.
    pub fn of(cells: &[impl AsRef<str>], comma: bool) -> Self {
        let unit = unit_of(cells);
        let mut notation = Self { comma, unit: unit.to_owned(), ..Self::default() };
        let parts = cells.iter().map(|cell| Parts::of(without_unit(cell.as_ref(), unit)));
        let numbers: Vec<_> = parts.filter(|parts| notation.parse_any(parts).is_some()).collect();
        if let Some(((prefix, suffix), _)) = commonest(numbers.iter().map(|it| (it.prefix, it.suffix))) {
            (notation.prefix, notation.suffix) = (prefix.to_owned(), suffix.to_owned());
        }
        let decimals = |it: &Parts| match it.digits.split_once(if comma { ',' } else { '.' }) {
            Some((_, rest)) if !rest.contains(['e', 'E']) => rest.len(),
            _ => 0,
        };
        notation.min_decimals = numbers.iter().map(decimals).min().filter(|&min| min <= 8).unwrap_or(0);
        notation
    }

    /// The currency, per cent sign or unit of the numbers. It is empty if they are bare.
    pub fn unit(&self) -> String {
        let own = String::from_iter([&self.prefix, &self.suffix, &self.unit].map(|part| part.trim()));
        if own.is_empty() { self.stated_unit.clone() } else { own }
    }

    /// What a model remembers. The number of decimals is the file's own, and a data frame has none.
    pub fn without_decimals(&self) -> Self {
        Self { min_decimals: 0, ..self.clone() }
    }

    /// This notation, with the symbols and the unit of an `other`.
    pub fn with_unit_of(&self, other: &Self) -> Self {
        Self { comma: self.comma, min_decimals: self.min_decimals, ..other.clone() }
    }

    /// A cell such as 1.703 among others such as 1,864. Read as thousands, it would dwarf them all.
    pub fn stray_mark<'a>(&self, cells: impl Iterator<Item = Cow<'a, str>>) -> Option<Cow<'a, str>> {
        let (mut grouped, mut largest, mut has_decimals) = (None::<(f64, Cow<str>)>, 0f64, false);
        for cell in cells {
            let parts = Parts::of(without_unit(&cell, &self.unit));
            match [self.comma, !self.comma].map(|comma| parts.value(comma).map(f64::abs)) {
                [Some(size), Some(other)] if size > other => {
                    grouped = grouped.filter(|(least, _)| *least <= size).or(Some((size, cell)));
                }
                [own, other] => {
                    let size = own.or(other).unwrap_or(0.0);
                    (largest, has_decimals) = (largest.max(size), has_decimals || size.fract() != 0.0);
                }
            }
        }
        grouped.filter(|(least, _)| has_decimals && *least > 10.0 * largest).map(|(_, cell)| cell)
    }

    /// A cell that makes sense only with the other mark is read with that one.
    fn parse_any(&self, parts: &Parts) -> Option<f64> {
        parts.value(self.comma).or_else(|| parts.value(!self.comma))
    }

    /// Whether a bare number is in the column's units. Among percentages it might be a fraction.
    pub fn accepts_bare_numbers(&self) -> bool {
        !self.suffix.contains('%')
    }

    /// A cell's value. One in another currency, or a fraction among percentages, has none.
    pub fn parse(&self, text: &str) -> Option<f64> {
        let parts = Parts::of(without_unit(text, &self.unit));
        let symbols = [parts.prefix.trim(), parts.suffix.trim()];
        let fits =
            symbols == [self.prefix.trim(), self.suffix.trim()] || symbols == ["", ""] && self.accepts_bare_numbers();
        fits.then(|| self.parse_any(&parts))?
    }

    /// The interval of a cell such as `<0.8` or `≥ 150`, which is open at one end.
    pub fn parse_censored(&self, text: &str) -> Option<[f64; 2]> {
        let rest = text.strip_prefix(['<', '≤', '>', '≥'])?;
        let limit = self.parse(rest.trim_start_matches('=').trim_start())?;
        let is_strict = text.starts_with(['<', '>']) && !rest.starts_with('=');
        Some(match text.starts_with(['<', '≤']) {
            true => [f64::MIN, if is_strict { limit.next_down() } else { limit }],
            false => [if is_strict { limit.next_up() } else { limit }, f64::MAX],
        })
    }

    pub fn format(&self, value: f64) -> String {
        let size = value.abs();
        let mut digits =
            if size == 0.0 || (1e-7..1e16).contains(&size) { size.to_string() } else { format!("{size:e}") };
        if !digits.contains('e') && digits.split_once('.').map_or(0, |(_, rest)| rest.len()) < self.min_decimals {
            digits = format!("{size:.*}", self.min_decimals);
        }
        let digits = if self.comma { digits.replace('.', ",") } else { digits };
        format!("{}{}{digits}{}{}", if value < 0.0 { "-" } else { "" }, self.prefix, self.suffix, self.unit)
    }
}
