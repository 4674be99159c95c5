//! The evidence bounds, over the rows of an array of log weights.

use evia::bound::{clbo, effective_size, elbo, renyi};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::array::{Numpy, elements};

/// A bound for each run of `count` log weights, which are groups of `draws`.
#[pyfunction]
pub fn bound(name: &str, log_weights: &Bound<PyAny>, count: usize, draws: usize, temperature: f64) -> PyResult<Numpy> {
    let of_row: fn(&[f64], usize, f64) -> f64 = match name {
        "elbo" => |row, _, _| elbo(row),
        "renyi" => renyi,
        "clbo" => clbo,
        "effective_size" => |row, _, _| effective_size(row),
        _ => return Err(PyValueError::new_err(format!("there is no bound {name}"))),
    };
    let all: Vec<f64> = elements(log_weights)?;
    Ok(log_weights.py().detach(|| Vec::from_iter(all.chunks(count).map(|row| of_row(row, draws, temperature)))).into())
}
