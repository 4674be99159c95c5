//! One cell of a table, with its type.

use jiff::SignedDuration;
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
    /// An elapsed time, which may be longer than a day.
    Duration(SignedDuration),
    /// Any other content.
    Text(Cow<'a, str>),
}

impl<'a> Value<'a> {
    /// The value that would be written as exactly this `text`, so that `007` and `1.50` stay text.
    pub(super) fn parse(text: Cow<'a, str>, is_date: bool) -> Self {
        let number = || text.parse().ok().filter(|it: &f64| it.is_finite() && text.len() < 16).map(Self::Number);
        let date = || text.parse().ok().filter(|_| is_date).map(Self::Date);
        let found = text.parse().ok().map(Self::Integer).or_else(number).or_else(date);
        // A fraction of a second is shown in whole milliseconds.
        let is_exact = |value: &Self| match value.to_string().strip_prefix(text.as_ref()) {
            Some(rest) => rest.is_empty() || is_date && text.contains('.') && rest.bytes().all(|digit| digit == b'0'),
            None => false,
        };
        found.filter(is_exact).unwrap_or(Self::Text(text))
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
            Self::Date(date) => write!(out, "{} {}", date.date(), Self::Time(date.time())),
            Self::Time(time) => Self::Duration(time.duration_since(Time::midnight())).fmt(out),
            Self::Duration(span) => {
                let (sign, span) = (if span.is_negative() { "-" } else { "" }, span.unsigned_abs());
                let (seconds, fraction) = (span.as_secs(), format!(".{:09}", span.subsec_nanos()));
                let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
                write!(out, "{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
            }
            Self::Text(text) => text.fmt(out),
        }
    }
}
