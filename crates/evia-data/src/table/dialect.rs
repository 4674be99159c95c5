//! A text file's encoding and separator.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::delimited::{BLANKS, Delimited};
use super::grid::{Grid, commonest};
use super::number::is_number;
use super::words::is_missing_number;
use crate::Problem;

#[derive(Clone, Debug)]
pub(super) struct Dialect {
    pub encoding: &'static Encoding,
    pub byte_order_mark: bool,
    pub line_end: &'static str,
    /// The file's extension, in lower case.
    pub extension: String,
    /// The characters that would not be encoded as the file has them, by their span in the decoded text. A legacy
    /// encoding may have two codes for one character, or codes that the library reads and does not write.
    irregular: Vec<(Range<usize>, Box<[u8]>)>,
    /// The file's bytes for each of those characters.
    spellings: HashMap<String, Box<[u8]>>,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            encoding: UTF_8,
            byte_order_mark: false,
            line_end: "\n",
            extension: String::new(),
            irregular: Vec::new(),
            spellings: HashMap::new(),
        }
    }
}

impl Dialect {
    pub fn decode(mut bytes: Vec<u8>, extension: String) -> Problem<(String, Self)> {
        let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or_else(|| {
            let sample = &bytes[Encoding::ascii_valid_up_to(&bytes).saturating_sub(16)..];
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&sample[..sample.len().min(1 << 20)], false);
            (detector.guess(None, Utf8Detection::Allow), 0)
        });
        bytes.drain(..mark);
        let mut irregular = Vec::new();
        let text = match encoding.decode_without_bom_handling_and_without_replacement(&bytes) {
            Some(Cow::Owned(text)) => {
                if ![UTF_16LE, UTF_16BE].contains(&encoding) && *encoding.encode(&text).0 != *bytes {
                    irregular = irregular_characters(encoding, &bytes);
                }
                Some(text)
            }
            Some(Cow::Borrowed(_)) => String::from_utf8(bytes).ok(),
            None => None,
        };
        let is_binary = |text: &String| {
            let controls = text.bytes().take(4096).filter(|&byte| byte < b'\t' || (14..27).contains(&byte)).count();
            controls > 1 + text.len().min(4096) / 50
        };
        let text = text.filter(|text| !is_binary(text)).ok_or(
            "it is not text in one encoding, nor a workbook, an array or an image. Save a table as CSV in UTF-8",
        )?;
        let line_end = match text.find(['\r', '\n']).map(|at| &text[at..]) {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(rest) if rest.starts_with('\r') => "\r",
            _ => "\n",
        };
        let spellings = irregular.iter().map(|(span, bytes)| (text[span.clone()].to_owned(), bytes.clone())).collect();
        Ok((text, Self { encoding, byte_order_mark: mark > 0, line_end, extension, irregular, spellings }))
    }

    pub fn write_bom(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write(if self.byte_order_mark { "\u{feff}" } else { "" }, out)
    }

    /// Writes a `span` of the file's own `text`, with the bytes that it had.
    pub fn copy(&self, text: &str, span: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        let later = &self.irregular[self.irregular.partition_point(|(own, _)| own.start < span.start)..];
        let mut copied = span.start;
        for (own, bytes) in later.iter().take_while(|(own, _)| own.end <= span.end) {
            self.encode(&text[copied..own.start], out)?;
            out.write_all(bytes)?;
            copied = own.end;
        }
        self.encode(&text[copied..span.end], out)
    }

    /// Writes new text, with the file's own codes for its characters.
    pub fn write(&self, mut text: &str, out: &mut dyn Write) -> io::Result<()> {
        while !self.spellings.is_empty() && !text.is_empty() {
            // Four codes of Big5 stand for a letter and its accent together.
            let [one, two] = [1, 2].map(|count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at));
            let own = [two, one].into_iter().find_map(|end| Some((end, self.spellings.get(&text[..end])?)));
            match own {
                Some((_, bytes)) => out.write_all(bytes)?,
                None => self.encode(&text[..one], out)?,
            }
            text = &text[own.map_or(one, |(end, _)| end)..];
        }
        self.encode(text, out)
    }

    fn encode(&self, text: &str, out: &mut dyn Write) -> io::Result<()> {
        // The library decodes UTF-16, but does not encode it.
        if [UTF_16LE, UTF_16BE].contains(&self.encoding) {
            let order = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return text.encode_utf16().try_for_each(|unit| out.write_all(&order(unit)));
        }
        if let (bytes, _, false) = self.encoding.encode(text) {
            return out.write_all(&bytes);
        }
        let problem = "cannot hold one of the model's categories, so the input must be saved as UTF-8";
        Err(io::Error::other(format!("{} {problem}", self.encoding.name())))
    }
}

/// The characters of some valid `bytes` that do not encode back to them, by their span in the decoded text.
fn irregular_characters(encoding: &'static Encoding, bytes: &[u8]) -> Vec<(Range<usize>, Box<[u8]>)> {
    let (mut decoder, mut character) = (encoding.new_decoder_without_bom_handling(), String::with_capacity(32));
    let (mut found, mut start, mut offset) = (Vec::new(), 0, 0);
    for end in 1..=bytes.len() {
        let _ = decoder.decode_to_string(&bytes[end - 1..end], &mut character, false);
        if !character.is_empty() {
            if *encoding.encode(&character).0 != bytes[start..end] {
                found.push((offset..offset + character.len(), bytes[start..end].into()));
            }
            (start, offset) = (end, offset + character.len());
            character.clear();
        }
    }
    found
}

pub(super) fn separator_name(separator: u8) -> String {
    match separator {
        BLANKS => "blanks".into(),
        b'\t' => "tabs".into(),
        _ => format!("`{}`", separator as char),
    }
}

/// The separator that cuts the first lines into equal numbers of cells, and leaves the most numbers whole.
pub(super) fn find_separator(text: &str) -> u8 {
    if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named @ ..128, b'\r' | b'\n', ..] = text.as_bytes() {
        return *named;
    }
    let mut length = 0;
    let lines = text.split_inclusive(['\n', '\r']).take(400).take_while(|line| {
        length += line.len();
        length < 1 << 20 || length == line.len()
    });
    let mut head: String = lines.collect();
    if head.len() < text.len() && head.matches('"').count() % 2 == 1 {
        head.push('"');
    }
    let mut lines = head.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    if lines.next().is_some_and(|first| !first.contains([',', ';', '\t', '|', ' ']))
        && lines.all(|line| is_number(line) || is_missing_number(line.trim_matches('"')))
    {
        return b';';
    }
    let score = |separator: u8| {
        let grid = match Delimited::new(head.clone(), separator) {
            Ok(text) => Grid::Text(text),
            // If it is the right one, reading with it will name the fault.
            Err(_) => return (separator != BLANKS && head.contains(separator as char)).then_some((1, true, 0)),
        };
        let (width, agreeing) = commonest((0..grid.len()).map(|record| grid.width(record)).filter(|&it| it > 1))?;
        let records = || (0..grid.len()).filter(|&record| grid.width(record) == width);
        let is_run =
            |cell: &str| !is_number(cell) && cell.contains([' ', '\t']) && cell.split_whitespace().all(is_number);
        let runs = records().filter(|&record| grid.cells(record).any(|cell| is_run(&cell))).count();
        let numbers = records().flat_map(|record| grid.cells(record)).filter(|cell| is_number(cell)).count();
        let is_explicit = separator != BLANKS;
        if is_explicit && 2 * runs > agreeing {
            return Some((1, false, 0));
        }
        // Title lines may outnumber a short table's rows, so the last lines count as much as all.
        let is_even = 4 * agreeing >= 3 * grid.len() || (agreeing > 1 && grid.width(grid.len() - 1) == width);
        let is_plausible = is_explicit && (2 * agreeing >= grid.len() || agreeing > 1);
        let rank = if is_even && (is_explicit || numbers > 0) { 2 } else { usize::from(is_plausible) };
        (rank > 0).then_some((rank, is_explicit, 100 * numbers / (agreeing * width) + 100 * agreeing / grid.len()))
    };
    // Of equals, the last wins: a comma is the likeliest to be there for another reason.
    let scored = [BLANKS, b',', b'|', b';', b'\t'].into_iter().filter_map(|it| Some((score(it)?, it)));
    scored.max_by_key(|&(score, _)| score).map_or(b',', |(_, separator)| separator)
}
