//! Converts data from Python, and tables back to it.

use std::path::PathBuf;
use std::sync::Arc;

use evia::Result;
use evia::data::table::{DataFrame, Kind, Series, Table};
use evia::data::{self, Array, Reading, Schema};
use evia::task::Watcher;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::array::{Numpy, elements, from_numpy};
use crate::job;
use crate::model::Model;
use crate::request::Request;

/// A copy of what the user gave, which no longer needs the interpreter.
#[derive(Clone)]
pub enum Source {
    Path(PathBuf),
    Array(Array),
    Frame(DataFrame),
}

impl Source {
    /// Copies a path, an array, or a frame's column names with the values, texts and kind of each column.
    pub fn of(given: &Bound<PyAny>) -> PyResult<Self> {
        if given.is_instance_of::<PyString>() {
            return given.extract().map(Self::Path);
        }
        if !given.is_instance_of::<PyTuple>() {
            return from_numpy(given).map(Self::Array);
        }
        let (names, columns): (_, Vec<Bound<PyAny>>) = given.extract()?;
        let series = |column: Bound<PyAny>| {
            let (values, texts, kind): (Bound<PyAny>, _, Option<String>) = column.extract()?;
            Ok(Series { values: elements(&values)?, texts, kind: kind.and_then(|kind| kind.parse::<Kind>().ok()) })
        };
        Ok(Self::Frame(DataFrame { names, columns: columns.into_iter().map(series).collect::<PyResult<_>>()? }))
    }

    pub fn read(self, reading: &Reading, model: Option<&Schema>) -> Result<data::Data> {
        match self {
            Self::Path(path) => data::read(&path, reading, model),
            Self::Array(array) => data::Data::from_array(array, reading, model),
            Self::Frame(frame) => data::Data::from_frame(frame, reading, model),
        }
    }
}

/// Data as evia has read it.
#[pyclass(frozen, module = "evia._native")]
pub struct Data(pub Arc<data::Data>);

#[pymethods]
impl Data {
    /// Reads data for training, or as a trained `model` expects it.
    #[new]
    fn new(job: &Bound<PyAny>, source: &Bound<PyAny>, request: Request, model: Option<&Model>) -> PyResult<Self> {
        let (source, run) = (Source::of(source)?, model.map(|model| model.0.clone()));
        job::run(job, move |link| {
            let schema = run.as_ref().map(|run| run.fitted.schema());
            let data = source.read(&request.resolve()?.reading, schema.as_ref())?;
            schema.iter().try_for_each(|schema| schema.require_kind(&data))?;
            data.notes().iter().for_each(|note| link.warn(note));
            Ok(Self(Arc::new(data)))
        })
    }

    /// The name and kind of each of a table's columns.
    fn columns(&self) -> Vec<(String, String)> {
        let columns = self.0.table().into_iter().flat_map(|table| &table.columns);
        columns.map(|it| (it.name.clone(), it.kind.to_string())).collect()
    }

    /// The file of each image, if they came from files.
    fn files(&self) -> Vec<String> {
        let data::Data::Images(images) = &*self.0 else { return Vec::new() };
        images.files.iter().map(|file| file.display().to_string()).collect()
    }

    /// A description of the missing values that are not imputed, if there are any.
    fn unfilled(&self) -> Option<String> {
        self.0.table().ok()?.describe_unfilled().map(|cells| crate::wording::reword(&cells))
    }

    /// Formats values in the way that a column writes them.
    fn spell(&self, column: usize, values: Vec<f64>) -> PyResult<Vec<String>> {
        let column = &self.0.table().map_err(job::exception)?.columns[column];
        Ok(values.into_iter().map(|value| column.spell(value)).collect())
    }
}

/// For each column, its values and the labels that they index, if they do.
pub type Columns = Vec<(Numpy, Vec<String>)>;

/// Pairs the `values` for each of a table's columns with that column's labels.
pub fn columns(table: &Table, values: impl IntoIterator<Item = Vec<f64>>) -> Columns {
    table.columns.iter().zip(values).map(|(column, values)| (values.into(), column.labels.clone())).collect()
}
