//! Reads new rows as a model's training table was written: with its decimal marks and in its units.

use std::borrow::Cow;

use super::Field;
use super::number::Notation;
use crate::Problem;

impl Field {
    /// Whether most of these cells lie within the bounds, once they are read in this `notation` and scaled.
    fn holds(&self, cells: &[Cow<str>], notation: &Notation, scale: f64) -> bool {
        let values = cells.iter().filter_map(|cell| notation.parse(cell));
        2 * values.filter(|value| (self.bounds[0]..=self.bounds[1]).contains(&(scale * value))).count() > cells.len()
    }

    /// Whether new `cells` have a decimal comma, where their own file does not say: by the reading that gives numbers
    /// like those of training, or else as in training.
    pub(super) fn decimal_comma(&self, cells: &[Cow<str>], separator: u8) -> Option<bool> {
        match [false, true].map(|comma| self.holds(cells, &Notation::of(cells, comma), 1.0)) {
            [point, comma] if point != comma && self.kind.is_quantity() => Some(comma),
            _ => (self.notation.as_ref()?.comma && separator != b',').then_some(true),
        }
    }

    /// Refuses new `cells` in another unit than that of training, and returns a note if that cannot be told.
    ///
    /// Cells that are text take the training table's unit if they show none in common, so that fills have it.
    pub(super) fn reconcile(&self, own: &mut Notation, cells: &[Cow<str>], is_text: bool) -> Problem<Option<String>> {
        let Some(trained) = &self.notation else { return Ok(None) };
        let (unit, expected) = (own.unit(), trained.unit());
        if unit.is_empty() && is_text {
            let adopted = own.with_unit_of(trained);
            if cells.is_empty() || cells.iter().any(|cell| own.parse(cell).is_none() && adopted.parse(cell).is_some()) {
                *own = adopted;
                return Ok(None);
            }
        }
        // A bare number beside percentages is one of them, or else a fraction.
        let scale = if expected == "%" { 100.0 } else { 0.01 };
        let is_clear = || self.holds(cells, own, 1.0) && !self.holds(cells, own, scale);
        let name = |unit: &str| if unit.is_empty() { "bare numbers".to_owned() } else { format!("`{unit}`") };
        match (unit.as_str(), expected.as_str()) {
            // Letter case parts only milli from mega.
            (a, b) if cells.is_empty() || a == b || a.eq_ignore_ascii_case(b) && !a.starts_with(['m', 'M']) => Ok(None),
            ("", "%") | ("%", "") if is_clear() => Ok(None),
            ("", other) if other != "%" => Ok(None),
            (other, "") if other != "%" && self.holds(cells, own, 1.0) => {
                Ok(Some(format!("the numbers are in `{unit}`, and are taken to be in the unit of the training table")))
            }
            _ => Err(format!(
                "has {} where the model was trained on {}. Convert the column, and write it as it was in training",
                name(&unit),
                name(&expected)
            )),
        }
    }
}
