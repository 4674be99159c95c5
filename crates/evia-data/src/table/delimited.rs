//! Text cut into records and cells. Each cell stays where it was in the text, so that it can be copied as written.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::{MAX_COLUMNS, check_width};
use crate::Problem;

/// The separator that stands for any run of spaces and tabs.
pub(super) const BLANKS: u8 = b' ';

#[derive(Debug)]
pub(super) struct Delimited {
    pub text: String,
    pub separator: u8,
    /// For each record, where it starts and then where each of its cells ends.
    bounds: Vec<u32>,
    /// Where each record's bounds start, and where the last one's end.
    records: Vec<u32>,
}

impl Delimited {
    /// Lines with nothing but blanks are not records.
    pub fn new(text: String, separator: u8) -> Problem<Self> {
        let bytes: Cow<[u8]> = match separator {
            BLANKS if text.contains('\t') => text.replace('\t', " ").into_bytes().into(),
            _ => text.as_bytes().into(),
        };
        if u32::try_from(2 * bytes.len()).is_err() {
            return Err("it is past the limit of 2 GB of text. Split it".into());
        }
        let skip = |at: usize, set: &[u8]| at + bytes[at..].iter().take_while(|byte| set.contains(byte)).count();
        let (mut reader, mut unused) = (ReaderBuilder::new().delimiter(separator).build(), [0; 4096]);
        // At the start of its input, the parser would drop a second byte-order mark.
        reader.read_field(b"\n", &mut unused);
        let (mut bounds, mut records, mut at) = (Vec::new(), vec![0], 0);
        while skip(at, b" \r\n") < bytes.len() {
            let indent = bytes[at..skip(at, b" \r\n")].iter().rev().take_while(|&&byte| byte == b' ').count();
            at = skip(at, b" \r\n") - indent;
            let (first, mut ended) = (bounds.len(), false);
            bounds.push(at as u32);
            while !ended {
                // The parser would not see a quote behind a space.
                let start = skip(at, b" ");
                at = start;
                let end = loop {
                    let (result, taken, _) = reader.read_field(&bytes[at..], &mut unused);
                    at += taken;
                    match result {
                        ReadFieldResult::Field { record_end } => ended = record_end,
                        ReadFieldResult::End => ended = true,
                        _ => continue,
                    }
                    break at - taken.min(1);
                };
                let cell = bytes[start..end].trim_ascii_end();
                if cell.starts_with(b"\"") && cell.contains(&b'\n') && !cell[1..].ends_with(b"\"") {
                    let line = line_at(&text, start);
                    return Err(format!("the quote on line {line} is not closed. Close or remove it"));
                }
                if separator != BLANKS || start < end {
                    bounds.push(end as u32);
                }
                if bounds.len() - first > MAX_COLUMNS + 1 {
                    check_width(MAX_COLUMNS + 1)?;
                }
            }
            records.push(bounds.len() as u32);
        }
        drop(bytes);
        Ok(Self { text, separator, bounds, records })
    }

    pub fn len(&self) -> usize {
        self.records.len() - 1
    }

    fn bounds(&self, record: usize) -> &[u32] {
        &self.bounds[self.records[record] as usize..self.records[record + 1] as usize]
    }

    pub fn width(&self, record: usize) -> usize {
        self.bounds(record).len() - 1
    }

    /// Where a record lies in the text, without its line end.
    pub fn extent(&self, record: usize) -> Range<usize> {
        self.bounds(record)[0] as usize..self.bounds(record)[self.width(record)] as usize
    }

    /// Where a cell lies in the text, with its quotes but without blanks around it, if the record has that cell.
    pub fn span(&self, record: usize, column: usize) -> Option<Range<usize>> {
        let &[before, end] = self.bounds(record).get(column..)?.first_chunk()?;
        let rest = self.text[before as usize + column.min(1)..end as usize].trim_start();
        let start = end as usize - rest.len();
        Some(start..start + rest.trim_end().len())
    }

    /// A cell's content, without its quotes.
    pub fn written(&self, record: usize, column: usize) -> Cow<'_, str> {
        let raw = self.span(record, column).map_or("", |span| &self.text[span]);
        match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if inner.contains('"') => inner.replace("\"\"", "\"").into(),
            inner => inner.unwrap_or(raw).into(),
        }
    }

    /// Whether blank lines lie above a record, which must not be the first.
    pub fn follows_blank_line(&self, record: usize) -> bool {
        let between = &self.text[self.extent(record - 1).end..self.extent(record).start];
        line_at(between, between.len()) > 2
    }

    /// The line on which a record starts, from 1. It takes a pass over the text.
    pub fn line(&self, record: usize) -> usize {
        line_at(&self.text, self.extent(record).start)
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    let count = |end: u8| text.as_bytes()[..offset].iter().filter(|&&byte| byte == end).count();
    1 + count(b'\n').max(count(b'\r'))
}
