//! Files whose columns have types: Parquet, Arrow, Stata and SPSS. Each is held as an Arrow record batch.

mod dictionary;
mod load;
mod parquet;
mod series;
mod spss;
mod stata;
mod write;

use std::cell::Cell;
use std::fs::File;
use std::io::BufReader;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use arrow::array::RecordBatch;
pub(crate) use write::write_entries;
pub(super) use write::write_versions;

use super::Outcome;
use crate::Problem;

/// The extensions under which a typed file can be written.
pub(crate) const FORMATS: [&str; 3] = ["parquet", "arrow", "feather"];
/// The most cells in a typed file, which may take far less room on the disk than in memory.
const MAX_CELLS: u64 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(crate) enum TypedFormat {
    Parquet,
    ArrowFile,
    ArrowStream,
    Stata,
    Spss,
}

/// The content of a typed file.
#[derive(Clone, Debug)]
pub(crate) struct Typed {
    batch: RecordBatch,
    format: TypedFormat,
}

impl TypedFormat {
    /// The format of a file that has this `start`.
    pub fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [b'P', b'A', b'R', b'1', ..32, ..] => Self::Parquet,
            [0xff, 0xff, 0xff, 0xff, ..] => Self::ArrowStream,
            // Before release 117 there is only a version, a byte order and a file type.
            [102..=115, ..=2, 1, ..] => Self::Stata,
            _ if start.starts_with(b"ARROW1\0\0") => Self::ArrowFile,
            _ if start.starts_with(b"<stata_dta>") => Self::Stata,
            _ if start.starts_with(b"$FL2") || start.starts_with(b"$FL3") => Self::Spss,
            _ => return None,
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Parquet => "Parquet",
            Self::ArrowFile | Self::ArrowStream => "Arrow",
            Self::Stata => "Stata",
            Self::Spss => "SPSS",
        }
    }

    pub fn read(self, reader: BufReader<&File>) -> Problem<Typed> {
        let batch = without_panic(|| match self {
            Self::Parquet => parquet::read(reader.get_ref().try_clone()?),
            Self::ArrowFile => load::file(reader),
            Self::ArrowStream => load::stream(reader),
            Self::Stata => stata::read(reader),
            Self::Spss => spss::read(reader),
        });
        let explain = |error: Box<dyn std::error::Error + Send + Sync>| match error.downcast::<PastLimit>() {
            Ok(limit) => limit.0,
            Err(error) => format!("it is a truncated or damaged {} file ({error}). Copy or save it again", self.name()),
        };
        Ok(Typed { batch: batch.map_err(explain)?, format: self })
    }
}

impl Typed {
    /// The format's name, for a message.
    pub fn form(&self) -> String {
        format!("{} data", self.format.name())
    }
}

/// The refusal of a file that may well be sound.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct PastLimit(String);

fn check_size(rows: u64, columns: usize) -> Outcome {
    super::check_width(columns).map_err(PastLimit)?;
    match rows.saturating_mul(columns as u64) {
        ..=MAX_CELLS => Ok(()),
        _ => Err(PastLimit("it is past the limit of 2^30 cells. Use a part of it".into()).into()),
    }
}

/// Runs another crate's parser, for which a panic is just a way to reject a damaged file.
fn without_panic<T>(parse: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    thread_local!(static IS_PARSING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |details| _ = (!IS_PARSING.get()).then(|| usual(details))));
    });
    IS_PARSING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_PARSING.set(false);
    outcome.unwrap_or_else(|_| Err("its parts do not agree".into()))
}
