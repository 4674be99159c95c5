//! The zip archive of XML parts that a workbook is (ECMA-376, part 2).

use std::io::{self, Cursor, Seek, Write};
use std::ops::Range;

use roxmltree::{Document, Node};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::Outcome;

/// The content type of an xlsx file's main part.
const PLAIN: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml";

/// What to put in place of a span of text.
pub type Edit = (Range<usize>, String);

/// `text` with some edits, none of which overlap. Insertions at one place keep their order.
pub fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let (mut result, mut copied) = (String::new(), 0);
    for (span, new) in edits {
        result.extend([&text[copied..span.start], &new]);
        copied = span.end;
    }
    result + &text[copied..]
}

pub struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

/// Names of parts ignore letter case.
fn key(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_lowercase()
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Outcome<Self> {
        Ok(Self(ZipArchive::new(Cursor::new(bytes))?))
    }

    fn name(&mut self, index: usize) -> Outcome<String> {
        Ok(key(&String::from_utf8_lossy(self.0.by_index_raw(index)?.name_raw())))
    }

    pub fn read(&mut self, part: &str) -> Outcome<String> {
        let index = (0..self.0.len()).find(|&index| self.name(index).is_ok_and(|name| name == part));
        Ok(io::read_to_string(self.0.by_index(index.ok_or("the workbook lacks a part")?)?)?)
    }

    /// The part to which one of the relationships of `part` leads.
    fn follow(&mut self, part: &str, is_wanted: impl Fn(&Node) -> bool) -> Outcome<String> {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let text = self.read(&format!("{folder}_rels/{file}.rels"))?;
        let document = Document::parse(&text)?;
        let target = document.descendants().filter(is_wanted).find_map(|it| it.attribute("Target"));
        let target = target.ok_or("the workbook lacks a relationship")?;
        Ok(key(&if target.starts_with('/') { target.to_owned() } else { format!("{folder}{target}") }))
    }

    /// The part that holds the sheet of this name.
    pub fn sheet_part(&mut self, name: &str) -> Outcome<String> {
        let book = self.follow("", |it| it.attribute("Type").is_some_and(|kind| kind.ends_with("/officeDocument")))?;
        let text = self.read(&book)?;
        let document = Document::parse(&text)?;
        let sheet = document.descendants().find(|it| it.has_tag_name("sheet") && it.attribute("name") == Some(name));
        let id = sheet.and_then(|sheet| sheet.attributes().find(|it| it.name() == "id"));
        let id = id.ok_or("the sheet has no part")?;
        self.follow(&book, |it| it.attribute("Id") == Some(id.value()))
    }

    /// Writes a copy in which one `part` has this `text`.
    pub fn write_with(mut self, part: &str, text: &str, out: impl Seek + Write) -> Outcome {
        let mut copy = ZipWriter::new(out);
        for index in 0..self.0.len() {
            let own = match self.name(index)? {
                name if is_left_out(&name) => continue,
                name if name == part => text.to_owned(),
                name if name.ends_with(".rels") || name == "[content_types].xml" => tidied(&self.read(&name)?)?,
                _ => {
                    copy.raw_copy_file(self.0.by_index_raw(index)?)?;
                    continue;
                }
            };
            // With today's date on it, the same result would not be the same bytes.
            let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
            copy.start_file(String::from_utf8_lossy(self.0.by_index_raw(index)?.name_raw()), options)?;
            copy.write_all(own.as_bytes())?;
        }
        Ok(copy.finish().map(drop)?)
    }
}

/// Excel refuses an xlsx file that has macros or a stale chain of calculations. It makes the chain afresh.
fn is_left_out(part: &str) -> bool {
    part.ends_with("calcchain.xml") || part.contains("vbaproject")
}

/// A list of parts without those that are left out. A template or a workbook with macros becomes a plain workbook.
fn tidied(text: &str) -> Outcome<String> {
    let document = Document::parse(text)?;
    let edit = |node: Node| match node.attribute("PartName").or(node.attribute("Target")) {
        Some(part) if is_left_out(&key(part)) => Some((node.range(), String::new())),
        _ => node.attributes().find(|it| it.value().ends_with(".main+xml")).map(|it| (it.range_value(), PLAIN.into())),
    };
    Ok(edited(text, document.descendants().filter_map(edit).collect()))
}
