//! A fitted regression.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use evia::data::Reading;
use evia::run::Regressor;
use evia::task::{self, NewRows, Prediction, RegressionPlan, Watcher};
use pyo3::prelude::*;
use serde_json::json;

use crate::array::Numpy;
use crate::data::{Data, Source};
use crate::job::{self, exception};
use crate::request::{Request, save_run};

#[pyclass(frozen, module = "evia._native")]
pub struct Regression(Arc<Regressor>);

#[pymethods]
impl Regression {
    #[new]
    fn new(model: Vec<u8>) -> PyResult<Self> {
        Regressor::from_bytes(model).map(|it| Self(Arc::new(it))).map_err(exception)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.0.to_bytes().map_err(exception)?,))
    }

    #[staticmethod]
    fn fit(job: &Bound<PyAny>, data: &Data, request: Request, target: String) -> PyResult<Self> {
        let data = data.0.clone();
        job::run(job, move |link| {
            let (began, request) = (Instant::now(), request.resolve()?);
            let plan = RegressionPlan::new(data.table()?, &request.reading, &target)?;
            Ok(Self(Arc::new(plan.fit(&request.overrides, request.deadline(began), link)?)))
        })
    }

    #[staticmethod]
    fn load(job: &Bound<PyAny>, path: PathBuf) -> PyResult<Self> {
        job::run(job, move |_| Ok(Self(Arc::new(Regressor::load(&path)?))))
    }

    fn save(&self, py: Python, path: PathBuf, force: bool, estimator: &str) -> PyResult<()> {
        py.detach(|| save_run(path, force, estimator, |folder| self.0.save(folder))).map_err(exception)
    }

    /// The model's settings, schema, steps and target column, as JSON.
    fn about(&self) -> String {
        let Regressor { config, design, .. } = &*self.0;
        let (schema, step) = (json!({"table": design.fields}), config.optimiser.steps);
        json!({"config": self.0.settings(), "schema": schema, "step": step, "target": design.target}).to_string()
    }

    /// Predictions, as the columns of `evia regress`, with their names.
    fn predict(&self, job: &Bound<PyAny>, source: &Bound<PyAny>) -> PyResult<Vec<(&'static str, Numpy)>> {
        let (regressor, source) = (self.0.clone(), Source::of(source)?);
        job::run(job, move |link| {
            let read = |schema: &_| source.clone().read(&Reading::default(), Some(schema))?.into_table();
            let new = NewRows::of(&regressor.design, read)?;
            new.table.notes.iter().for_each(|note| link.warn(note));
            let found = task::predict(&regressor, &new, link.seed, link)?;
            let column = |at: usize| Vec::from_iter(found.iter().map(|it| it.figures()[at])).into();
            Ok(Prediction::columns(new.has_target).iter().enumerate().map(|(at, &name)| (name, column(at))).collect())
        })
    }
}
