//! Arrays to and from NumPy, through the buffer protocol.

use evia::data::{Array, Values};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

/// The elements in row-major order.
pub fn elements<T: Element>(array: &Bound<PyAny>) -> PyResult<Vec<T>> {
    PyBuffer::get(array)?.to_vec(array.py())
}

/// A copy of an aligned array in the machine's byte order.
pub fn from_numpy(array: &Bound<PyAny>) -> PyResult<Array> {
    let name: String = array.getattr("dtype")?.getattr("name")?.extract()?;
    let values = match name.as_str() {
        "uint8" => Values::U8(elements(array)?),
        "int8" => Values::I8(elements(array)?),
        "uint16" => Values::U16(elements(array)?),
        "int16" => Values::I16(elements(array)?),
        "uint32" => Values::U32(elements(array)?),
        "int32" => Values::I32(elements(array)?),
        "uint64" => Values::U64(elements(array)?),
        "int64" => Values::I64(elements(array)?),
        "float32" => Values::F32(elements(array)?),
        "float64" => Values::F64(elements(array)?),
        _ => return Err(PyTypeError::new_err(format!("the array holds {name}. Give it numbers"))),
    };
    Ok(Array { shape: array.getattr("shape")?.extract()?, values })
}

/// An array that becomes a NumPy array when it is returned to Python.
pub struct Numpy(pub Array);

impl From<Vec<f64>> for Numpy {
    fn from(values: Vec<f64>) -> Self {
        Self(Array { shape: vec![values.len()], values: values.into() })
    }
}

impl<'py> IntoPyObject<'py> for Numpy {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let Array { shape, values } = self.0;
        let flat = (PyByteArray::new(py, &values.bytes()), values.dtype().name());
        py.import("numpy")?.call_method1("frombuffer", flat)?.call_method1("reshape", (shape,))
    }
}
