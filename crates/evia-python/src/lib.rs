//! The native half of the Python package. It only carries values across: `python/evia` is what users see.

mod array;
mod bounds;
mod compare;
mod data;
mod job;
mod model;
mod regression;
mod request;
mod solve;
mod wording;

use pyo3::pymodule;

/// Faster than the system allocator at reusing a step's buffers. It serves this module alone, not the interpreter.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule(module = "evia")]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::model::{Model, TrainingRows};
    #[pymodule_export]
    use crate::{bounds::bound, compare::compare, data::Data, regression::Regression, solve::solve};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs a command line, and returns its exit code.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| evia_cli::run(arguments))
    }

    #[pyfunction]
    fn is_regression(py: Python, run: PathBuf) -> PyResult<bool> {
        let (saved, _) = py.detach(|| evia::run::open(&run)).map_err(crate::job::exception)?;
        Ok(matches!(saved, evia::run::Saved::Regression(_)))
    }

    /// Rubin's rules for one parameter: the fields of [`evia::stats::Pooled`], in their order.
    #[pyfunction]
    fn pool(estimates: Vec<f64>, variances: Vec<f64>, complete_df: f64, level: f64) -> Vec<f64> {
        let it = evia::stats::pool(&estimates, &variances, complete_df, level);
        vec![it.estimate, it.std_error, it.statistic, it.df, it.p_value, it.lower, it.upper, it.fmi]
    }

    #[pyfunction]
    fn write_text(path: PathBuf, text: &str) -> PyResult<()> {
        evia::data::write_file(&path, text).map_err(crate::job::exception)
    }
}
