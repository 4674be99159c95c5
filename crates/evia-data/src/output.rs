//! Atomic writing of files, and the checks on an output's path.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::read::split_name;
use crate::{Array, Dtype, Error, Result, distributed, extension, images, npy};

/// The start of the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".evia-partial-";

/// The file that marks a run folder, and keeps a second run out of it.
pub const LOCK: &str = ".lock";

pub(super) fn is_run_folder(path: &Path) -> bool {
    path.join(LOCK).exists()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether two paths lead to one place, which need not exist yet.
pub(super) fn is_same(one: &Path, other: &Path) -> bool {
    let resolve = |path: &Path| {
        fs::canonicalize(path).ok().or_else(|| Some(fs::canonicalize(folder_of(path)).ok()?.join(path.file_name()?)))
    };
    resolve(one).is_some_and(|one| resolve(other) == Some(one))
}

/// Replaces the file at `path` with what `write` writes. A failure or a kill leaves the old file as it was.
///
/// In a [`distributed`] job, only the root writes.
pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    if !distributed::is_root() {
        return Ok(());
    }
    let attempt = || {
        // Created as any other file would be, and not private as temporary files are.
        let create = |path: &Path| File::create_new(path);
        let partial = tempfile::Builder::new().prefix(PARTIAL_PREFIX).make_in(folder_of(path), create)?;
        if let Ok(old) = fs::metadata(path) {
            partial.as_file().set_permissions(old.permissions())?;
        }
        let mut writer = BufWriter::new(partial.as_file());
        write(&mut writer)?;
        writer.flush()?;
        drop(writer);
        partial.as_file().sync_all()?;
        partial.persist(path)?;
        Ok(())
    };
    attempt().map_err(Error::io("write", path))
}

/// Atomically replaces the file at `path` with these bytes, as [`replace`] does.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(bytes.as_ref()))
}

/// An output's path, checked before the work begins.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    extension: String,
}

impl Output {
    /// Refuses an extension not among `formats`, a missing folder and, unless `force`, an input or an image in one.
    pub fn new(path: &Path, formats: &[&str], inputs: &[&Path], force: bool) -> Result<Self> {
        let extension = extension(path);
        if !formats.contains(&extension.as_str()) {
            let problem = format!("this result cannot be written in that format. End it in .{}", formats.join(", ."));
            return Err(Error::file(path, problem));
        }
        if path.is_dir() || !folder_of(path).is_dir() {
            return Err(Error::file(path, "no file can be written there. Name a file in a folder that exists"));
        }
        let is_among =
            |input: &&Path| match input.is_dir() && !is_run_folder(input) && extension == "png" && path.exists() {
                true => images::files_in(input).is_ok_and(|(files, _)| files.iter().any(|file| is_same(file, path))),
                false => is_same(split_name(input).0, path),
            };
        if !force && inputs.iter().any(is_among) {
            return Err(Error::file(path, "it is also an input. Choose another name, or add ⟨force⟩ to replace it"));
        }
        Ok(Self { path: path.to_owned(), extension })
    }

    /// Refuses a path that is also among the command's other outputs.
    pub fn require_distinct<'a>(&self, mut others: impl Iterator<Item = &'a Path>) -> Result<()> {
        match others.any(|other| is_same(other, &self.path)) {
            true => Err(Error::file(&self.path, "two results would be written there. Give each its own name")),
            false => Ok(()),
        }
    }

    /// The extension, in lower case.
    pub fn format(&self) -> &str {
        &self.extension
    }

    /// The path of the file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes an array as npz, as csv with a line for each row, or else as npy.
    pub fn write_array(&self, array: &Array) -> Result<()> {
        replace(&self.path, |file| match self.format() {
            "npz" => npy::write_archive(array, file),
            "csv" => write_numbers(array, file),
            _ => npy::write(array, file),
        })
    }
}

fn write_numbers(array: &Array, writer: impl Write) -> io::Result<()> {
    let single = array.values.dtype() == Dtype::F32;
    let mut table = csv::Writer::from_writer(writer);
    for row in 0..array.rows() {
        let mut cells = Vec::new();
        array.each_in_row(row, |value| cells.push(if single { (value as f32).to_string() } else { value.to_string() }));
        table.write_record(cells)?;
    }
    table.flush()
}
