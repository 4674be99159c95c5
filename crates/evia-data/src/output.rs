//! Atomic writing of files, and the checks on an output's path.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::iter;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Array, Dtype, Error, Result, STANDARD_STREAM, distributed, extension, npy};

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

/// `path`, and then each place to which a symbolic link leads from there. The last need not exist.
fn hops(path: &Path) -> impl Iterator<Item = PathBuf> {
    // As many as Linux follows.
    iter::successors(Some(path.to_owned()), |link| Some(folder_of(link).join(fs::read_link(link).ok()?))).take(41)
}

/// The one name of the place that a path leads to, which need not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    let last = hops(path).last().unwrap_or_default();
    let in_folder = || Some(fs::canonicalize(folder_of(&last)).ok()?.join(last.file_name()?));
    fs::canonicalize(&last).ok().or_else(in_folder).unwrap_or(last)
}

/// Whether a path is standard output, another open descriptor, a pipe or a device. These are written, not replaced.
pub fn is_stream(path: &Path) -> bool {
    let is_descriptor = |hop: PathBuf| hop.starts_with("/dev/fd") || hop.starts_with("/proc/self/fd");
    path == Path::new(STANDARD_STREAM)
        || hops(path).any(is_descriptor)
        || fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// A hidden file in `folder`, created as any other file would be, and not private as temporary files are.
fn partial_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(PARTIAL_PREFIX).make_in(folder, |path| File::create_new(path))
}

/// Replaces the file that `path` leads to with what `write` writes. A failure or a kill leaves the old file as it was.
///
/// A [stream](is_stream) gets the bytes once they are complete. In a [`distributed`] job, only the root writes.
pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        write(&mut writer).and_then(|()| writer.flush())
    };
    let attempt = || {
        if is_stream(path) {
            let mut whole = tempfile::tempfile()?;
            fill(&whole)?;
            whole.rewind()?;
            return send(whole, path);
        }
        let target = resolve(path);
        let partial = partial_in(folder_of(&target))?;
        if let Ok(old) = fs::metadata(&target) {
            partial.as_file().set_permissions(old.permissions())?;
        }
        fill(partial.as_file())?;
        partial.as_file().sync_all()?;
        Ok(partial.persist(target).map(drop)?)
    };
    if distributed::is_root() { attempt().map_err(Error::io("write", path)) } else { Ok(()) }
}

fn send(mut whole: File, stream: &Path) -> io::Result<()> {
    let mut out: Box<dyn Write> = match stream == Path::new(STANDARD_STREAM) {
        true => Box::new(io::stdout().lock()),
        false => Box::new(File::options().append(true).open(stream)?),
    };
    match io::copy(&mut whole, &mut out).and_then(|_| out.flush()) {
        // A reader that has gone away, as `head` does, is no failure.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Atomically replaces the file at `path` with these bytes, as [`replace`] does.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(bytes.as_ref()))
}

/// Refuses a folder in which no file can be made. Only trying tells, since more than its mode may forbid it.
pub fn require_writable(folder: &Path) -> Result<()> {
    distributed::is_root().then(|| partial_in(folder)).transpose().map(drop).map_err(Error::io("write in", folder))
}

/// An output's path, checked before the work begins.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    extension: String,
}

impl Output {
    /// Refuses an extension not among `formats`, and a place where no file can be written.
    ///
    /// A [stream](is_stream) without an extension gets the first format that is text, or else the first.
    pub fn new(path: &Path, formats: &[&str]) -> Result<Self> {
        let mut extension = extension(path);
        if is_stream(path) && extension.is_empty() {
            extension = formats.iter().find(|format| !format.starts_with("np")).unwrap_or(&formats[0]).to_string();
        }
        if !formats.contains(&extension.as_str()) {
            let listed = Vec::from_iter(formats.iter().copied().filter(|format| !format.is_empty())).join(", .");
            return Err(Error::file(
                path,
                format!("this result cannot be written in that format. End it in .{listed}"),
            ));
        }
        if !is_stream(path) {
            let target = resolve(path);
            if target.is_dir() || target.is_symlink() || !folder_of(&target).is_dir() {
                return Err(Error::file(path, "no file can be written there. Name a file in a folder that exists"));
            }
            require_writable(folder_of(&target))?;
        }
        Ok(Self { path: path.to_owned(), extension })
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
