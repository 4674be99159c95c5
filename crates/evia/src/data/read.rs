//! Finds out what kind of file a path is, from its first bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::{Array, idx, npy};
use crate::{Error, Result};

/// Reads IDX (gzipped or not), npy or npz. `FILE.npz:NAME` picks one of an archive's arrays.
pub fn read(path: &Path) -> Result<Array> {
    let (file, name) = split_name(path);
    let mut reader = BufReader::new(File::open(file).map_err(Error::io("read", file))?);
    let array = match reader.fill_buf().map_err(Error::io("read", file))? {
        [b'P', b'K', 3, 4, ..] => npy::read_archive(reader, name),
        [0x1f, 0x8b, ..] => read_stream(BufReader::new(MultiGzDecoder::new(reader))),
        _ => read_stream(reader),
    };
    let array = array.map_err(|problem| Error::file(file, problem))?;
    if let Some((row, place)) = array.values.dtype().is_float().then(|| array.find(|it| !it.is_finite())).flatten() {
        let (row, place) = (row + 1, place + 1);
        return Err(Error::file(file, format!("value {place} of row {row} is not finite. Replace it or drop the row")));
    }
    Ok(array)
}

/// The file that a path refers to, and the array that it names within it.
pub(super) fn split_name(path: &Path) -> (&Path, Option<&str>) {
    match path.to_str().and_then(|text| text.rsplit_once(':')) {
        Some((file, name)) if !path.exists() && Path::new(file).is_file() => (Path::new(file), Some(name)),
        _ => (path, None),
    }
}

fn read_stream(mut reader: impl BufRead) -> std::result::Result<Array, String> {
    let mut start = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut start).map_err(damaged)?;
    let reader = start.chain(reader);
    match &start[..] {
        [] => Err("it is empty. Copy or save it again".into()),
        [0x93, b'N', ..] => npy::read(reader),
        start if idx::is_idx(start) => idx::read(reader),
        _ => Err("it is not an IDX, npy or npz file. Save the data with numpy.save".into()),
    }
}

pub(super) fn damaged(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "it is truncated. Copy or download it again".into(),
        _ => format!("it is truncated or damaged ({error}). Copy or download it again"),
    }
}
