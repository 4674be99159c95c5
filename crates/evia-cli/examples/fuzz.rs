//! A target for libFuzzer, which `scripts/fuzz` builds. `EVIA_FUZZ_FILE` is where each case is written, and its
//! extension chooses the reader.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use evia::config::Overrides;
use evia::data::table::Fills;
use evia::data::{self, Data, Output, Reading};
use evia::inverse::ProblemReader;
use evia::task::Plan;

static FILE: LazyLock<PathBuf> = LazyLock::new(|| std::env::var_os("EVIA_FUZZ_FILE").expect("a path").into());

/// Reads data, prepares it for training, and writes a table back with every gap filled.
fn read_and_write(path: &Path) -> evia::Result<()> {
    let found = data::read(path, &Reading::default(), None)?;
    let plan = Plan::new(&found, &Reading::default(), &Overrides::default())?;
    plan.rows(&found)?.batch(0, &[0]);
    let Data::Table(table) = data::read(path, &Reading::default(), Some(&plan.schema))? else { return Ok(()) };
    let fill = |&is_gap: &bool| if is_gap { 0.0 } else { f64::NAN };
    let fills = table.columns.iter().map(|it| it.gaps.iter().filter(|_| it.kind.is_modelled()).map(fill).collect());
    let output = if data::extension(path) == "npy" { path.with_extension("csv") } else { path.to_owned() };
    table.write(&Output::new(&output, &table.formats())?, &Fills(fills.collect()))
}

libfuzzer_sys::fuzz_target!(
    // With one thread, a case always takes the same path.
    init: rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().expect("a pool"),
    |bytes: &[u8]| {
        std::fs::write(&*FILE, bytes).expect("a place for the case");
        // A refusal is a right answer.
        let _ = match data::extension(&FILE).as_str() {
            "onnx" => ProblemReader::default().operator(FILE.as_path()).map(drop),
            _ => read_and_write(&FILE),
        };
    }
);
