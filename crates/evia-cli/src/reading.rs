//! The flags that say how to read data.

use clap::Args;
use evia::data::Reading;
use evia::data::table::Kind;

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadingFlags {
    /// Extra codes for a missing value, such as -200. Numbers match by value
    #[arg(long, value_name = "VALUE,...", value_delimiter = ',', allow_hyphen_values = true)]
    na: Vec<String>,
    /// Set a column's type: real, positive, integer, angle, binary, category, ordinal, identifier, date or text; may
    /// be repeated
    #[arg(long, value_name = "COL=KIND", value_parser = kind)]
    kind: Vec<(String, Kind)>,
    /// Leave these columns out of the model and copy them unchanged, by name or by number from 1
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    ignore: Vec<String>,
    /// State what holds in every row, such as "total = price * count" or "missing(lead) < 0.8"; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    rule: Vec<String>,
    /// Fill these columns even in rows that they seem not to apply to
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    fill: Vec<String>,
    /// The line with the column names, or 0 if there is none
    #[arg(long, value_name = "LINE")]
    header: Option<u32>,
    /// The field separator: one character, `tab` or `space`
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<char>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = [".", ","])]
    decimal: Option<String>,
    /// The sheet to read from an Excel workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Resize images to a square with this side, or to HEIGHTxWIDTH
    #[arg(long, value_parser = size)]
    size: Option<[usize; 2]>,
    /// Centre-crop images with a different aspect ratio instead of stretching them
    #[arg(long)]
    crop: bool,
}

fn kind(text: &str) -> Result<(String, Kind), String> {
    let (column, kind) = text.rsplit_once('=').ok_or("write it as COLUMN=KIND")?;
    Ok((column.trim().to_owned(), kind.parse()?))
}

fn separator(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().ok().filter(|it: &char| it.is_ascii() && !"\"\r\n".contains(*it)).ok_or("give one character"),
    }
}

fn size(text: &str) -> Result<[usize; 2], &'static str> {
    let (height, width) = text.split_once(['x', 'X']).unwrap_or((text, text));
    match [height, width].map(str::parse) {
        [Ok(height @ 1..), Ok(width @ 1..)] => Ok([height, width]),
        _ => Err("give a side such as 64, or a height and a width such as 48x64"),
    }
}

impl ReadingFlags {
    pub fn reading(&self) -> Reading {
        let ignored = self.ignore.iter().map(|column| (column.trim().to_owned(), Kind::Ignored));
        Reading {
            na: self.na.clone(),
            kinds: self.kind.iter().cloned().chain(ignored).collect(),
            header: self.header.map(|line| line as usize),
            separator: self.separator,
            decimal: self.decimal.as_ref().and_then(|mark| mark.chars().next()),
            sheet: self.sheet.clone(),
            size: self.size,
            crop: self.crop,
            rules: self.rule.clone(),
            fill: self.fill.iter().map(|column| column.trim().to_owned()).collect(),
            ..Reading::default()
        }
    }
}
