//! Finds out what kind of data a path holds, from its first bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::table::{self, DataFrame, Plain, Table, Typed, TypedFormat};
use crate::images::{self, Images};
use crate::{Array, Error, Reading, Result, Schema, idx, input, mapped, npy};

/// What a file or a folder holds.
#[derive(Debug)]
pub enum Data {
    /// An array of three or four axes, image files, or CIFAR's records.
    Images(Images),
    /// An array of two axes, text, a workbook, or a file of Parquet, Arrow, Stata or SPSS.
    Table(Table),
}

impl Data {
    /// The number of images or rows.
    pub fn count(&self) -> usize {
        match self {
            Self::Images(images) => images.array.rows(),
            Self::Table(table) => table.rows(),
        }
    }

    /// The table, or an error if the data is images.
    pub fn table(&self) -> Result<&Table> {
        if let Self::Table(table) = self { Ok(table) } else { Err(not_a_table()) }
    }

    /// Converts the data into its table, or fails if it is images.
    pub fn into_table(self) -> Result<Table> {
        if let Self::Table(table) = self { Ok(table) } else { Err(not_a_table()) }
    }

    /// Notes for the user on what was resized, skipped or set aside in reading.
    pub fn notes(&self) -> &[String] {
        match self {
            Self::Images(images) => &images.notes,
            Self::Table(table) => &table.notes,
        }
    }

    /// A hash of the values.
    pub fn fingerprint(&self) -> u64 {
        match self {
            Self::Images(images) => images.array.values.hash(self.count() as u64),
            Self::Table(table) => table.fingerprint(),
        }
    }

    /// The data in an array. `model` is the schema of the model that it is meant for, if there is one.
    pub fn from_array(array: Array, reading: &Reading, model: Option<&Schema>) -> Result<Self> {
        Self::interpret(Content::Array(array), reading, model).map_err(Error::Data)
    }

    /// The table in a data frame. `model` is the schema of the model that it is meant for, if there is one.
    pub fn from_frame(frame: DataFrame, reading: &Reading, model: Option<&Schema>) -> Result<Self> {
        table::from_frame(frame, reading, model.and_then(Schema::fields)).map(Self::Table).map_err(Error::Data)
    }

    fn interpret(content: Content, reading: &Reading, model: Option<&Schema>) -> Problem<Self> {
        let (pixels, fields) = (model.and_then(Schema::pixels), model.and_then(Schema::fields));
        match content {
            Content::Array(array) => match &array.shape[..] {
                shape if shape.contains(&0) => Err(format!("the array has the shape {shape:?}. Give it some values")),
                shape @ ([] | [_]) => Err(format!(
                    "the array has the shape {shape:?}, like a list of labels. Give a table [N, D] or images [N, H, W]"
                )),
                shape @ [_, _] if !pixels.is_some_and(|it| it.is_one_image(shape)) => {
                    table::from_array(array, reading, fields).map(Self::Table)
                }
                _ => images::from_array(array, reading, pixels).map(Self::Images),
            },
            Content::Text(bytes, extension) => table::from_text(bytes, &extension, reading, fields).map(Self::Table),
            Content::Workbook(bytes) => table::from_workbook(bytes, reading, fields).map(Self::Table),
            Content::Typed(typed) => table::from_typed(typed, reading, fields).map(Self::Table),
        }
    }
}

fn not_a_table() -> Error {
    Error::Data("the data holds images. Give a table".into())
}

/// A result whose error says what is wrong with a file and what to do, without naming the file.
pub type Problem<T> = std::result::Result<T, String>;

enum Content {
    Array(Array),
    /// The undecoded bytes, and the file's extension.
    Text(Vec<u8>, String),
    Workbook(Vec<u8>),
    Typed(Typed),
}

const MAX_TEXT_BYTES: u64 = 1 << 31;

/// Reads any data. `model` is the schema of the model that it is meant for, if there is one.
pub fn read(path: &Path, reading: &Reading, model: Option<&Schema>) -> Result<Data> {
    let content = match images::locate(path)? {
        Some(images::Found::Files { files, skipped }) => {
            return images::load(files, &skipped, reading, model.and_then(Schema::pixels)).map(Data::Images);
        }
        Some(images::Found::Cifar(array)) => Content::Array(array),
        None => map(path)?.map_or_else(|| content(path), |array| Ok(Content::Array(array)))?,
    };
    Data::interpret(content, reading, model).map_err(|problem| Error::file(path, problem))
}

/// Reads IDX (gzipped or not), npy or npz. `FILE.npz:NAME` picks one of an archive's arrays.
pub fn read_array(path: &Path) -> Result<Array> {
    match content(path)? {
        Content::Array(array) => Ok(array),
        _ => Err(Error::file(path, "it is not an IDX, npy or npz file. Save the data with numpy.save")),
    }
}

/// Reads an array or a table as plain numbers.
pub fn read_numbers(path: &Path, reading: &Reading) -> Result<Plain> {
    let has_overrides = !reading.na.is_empty() || !reading.kinds.is_empty();
    let found = match content(path)? {
        Content::Array(array) if array.shape.len() != 2 || !has_overrides => Ok(array.into()),
        Content::Array(array) => Plain::of(|it| table::from_array(array.clone(), it, None), reading),
        Content::Text(bytes, name) => Plain::of(|it| table::from_text(bytes.clone(), &name, it, None), reading),
        Content::Workbook(bytes) => Plain::of(|it| table::from_workbook(bytes.clone(), it, None), reading),
        Content::Typed(typed) => Plain::of(|it| table::from_typed(typed.clone(), it, None), reading),
    };
    found.map_err(|problem| Error::file(path, problem))
}

/// Memory-maps a file, if it is a large npy or IDX file.
fn map(path: &Path) -> Result<Option<Array>> {
    if !path.metadata().is_ok_and(|it| it.len() >= mapped::MIN_BYTES) {
        return Ok(None);
    }
    let mut reader = BufReader::new(File::open(path).map_err(Error::io("read", path))?);
    let found = match reader.fill_buf().map_err(Error::io("read", path))? {
        [0x93, b'N', ..] => npy::map(&mut reader),
        start if idx::is_idx(start) => idx::map(&mut reader),
        _ => Ok(None),
    };
    found.map_err(|problem| Error::file(path, problem))
}

fn content(path: &Path) -> Result<Content> {
    let (path, name) = split_name(path);
    identify(&input::open(path)?, path, name).map_err(|problem| Error::file(path, problem))
}

/// Reads a `file` according to its first bytes. `name` picks an array of an archive.
fn identify(file: &File, path: &Path, name: Option<&str>) -> Problem<Content> {
    let from_start = || {
        let mut reader = BufReader::new(file);
        reader.rewind().map(|()| reader).map_err(damaged)
    };
    let is_workbook = || zip::ZipArchive::new(file).is_ok_and(|it| it.index_for_name("[Content_Types].xml").is_some());
    let start = from_start()?.fill_buf().map_err(damaged)?.to_vec();
    if let Some(format) = TypedFormat::of(&start) {
        return format.read(from_start()?).map(Content::Typed);
    }
    match start[..] {
        [b'P', b'K', 3, 4, ..] if is_workbook() => {
            let mut bytes = Vec::new();
            from_start()?.read_to_end(&mut bytes).map(|_| Content::Workbook(bytes)).map_err(damaged)
        }
        [b'P', b'K', 3, 4, ..] => npy::read_archive(from_start()?, name).map(Content::Array),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Err("it is an old or encrypted workbook. Save it as xlsx or CSV".into()),
        [0x1f, 0x8b, ..] => {
            let unpacked = || Ok(BufReader::new(MultiGzDecoder::new(from_start()?)));
            // Counting first takes no memory, however much the file unpacks to.
            let size = || io::copy(&mut unpacked()?.take(MAX_TEXT_BYTES), &mut io::sink()).map_err(damaged);
            stream(unpacked, size, &path.with_extension(""))
        }
        _ => stream(from_start, || file.metadata().map(|it| it.len()).map_err(damaged), path),
    }
}

/// The file that a path refers to, and the array that it names within it.
pub fn split_name(path: &Path) -> (&Path, Option<&str>) {
    match path.to_str().and_then(|text| text.rsplit_once(':')) {
        Some((file, name)) if !path.exists() && Path::new(file).is_file() => (Path::new(file), Some(name)),
        _ => (path, None),
    }
}

/// A path's extension in lower case, which is empty if it has none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Reads npy, IDX or text from a stream, which `open` starts afresh. `size` gives its length, up to the limit on text.
fn stream<R: BufRead>(open: impl Fn() -> Problem<R>, size: impl Fn() -> Problem<u64>, path: &Path) -> Problem<Content> {
    let mut start = Vec::new();
    open()?.take(16).read_to_end(&mut start).map_err(damaged)?;
    match &start[..] {
        [] => Err("it is empty. Copy or save it again".into()),
        [0x93, b'N', ..] => npy::read(open()?).map(Content::Array),
        start if idx::is_idx(start) => idx::read(open()?).map(Content::Array),
        start if TypedFormat::of(start).is_some() => Err("its format cannot be read while gzipped. Unpack it".into()),
        _ if extension(path).starts_with("np") => Err("it is not a NumPy file. Save it with numpy.save".into()),
        _ if extension(path) == "safetensors" => Err("it holds a model's weights. Give data in its place".into()),
        _ => match size()? {
            MAX_TEXT_BYTES.. => Err("it is past the limit of 2 GB of text. Split it, or save it as Parquet".into()),
            size => {
                let mut bytes = Vec::with_capacity(size as usize);
                open()?.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
                Ok(Content::Text(bytes, extension(path)))
            }
        },
    }
}

pub(super) fn damaged(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "it is truncated. Copy or download it again".into(),
        _ => format!("it is truncated or damaged ({error}). Copy or download it again"),
    }
}
