//! One cell of a table, with its type.

use std::borrow::Cow;
use std::fmt;

use jiff::civil::{DateTime, Time};

/// A cell as its file holds it. Models see only `f64`, which would lose an identifier's digits and a date's type.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// A blank cell.
    Empty,
    /// A floating-point number.
    Number(f64),
    /// A whole number with all its digits.
    Integer(i128),
    /// True or false.
    Bool(bool),
    /// A date, with any time of day, in no time zone.
    Date(DateTime),
    /// A time of day.
    Time(Time),
    /// Any other content.
    Text(Cow<'a, str>),
}

impl<'a> Value<'a> {
    /// The value that would be written as exactly this `text`, so that `007` and `1.50` stay text.
    pub(super) fn parse(text: Cow<'a, str>, is_date: bool) -> Self {
        let number = || text.parse().ok().filter(|it: &f64| it.is_finite() && text.len() < 16).map(Self::Number);
        let date = || text.parse().ok().filter(|_| is_date).map(Self::Date);
        let found = text.parse().ok().map(Self::Integer).or_else(number).or_else(date);
        found.filter(|value| value.to_string() == text).unwrap_or(Self::Text(text))
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Number(number) => number.fmt(out),
            Self::Integer(number) => number.fmt(out),
            Self::Bool(flag) => out.write_str(if *flag { "TRUE" } else { "FALSE" }),
            Self::Date(date) if date.time() == Time::midnight() => date.date().fmt(out),
            Self::Date(date) => write!(out, "{} {}", date.date(), date.time()),
            Self::Time(time) => time.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}
