//! Models ranked by their evidence.

use evia::data::Reading;
use evia::task::{self, Candidate, Watcher};
use pyo3::prelude::*;
use serde_json::json;

use crate::data::Source;
use crate::job;
use crate::model::Model;

/// Compares models, each given with its name and its data. Returns the comparison as JSON and as text.
#[pyfunction]
pub fn compare(job: &Bound<PyAny>, models: Vec<(String, PyRef<Model>, Bound<PyAny>)>) -> PyResult<(String, String)> {
    let owned = models.into_iter().map(|(name, model, data)| Ok((name, model.0.fitted.clone(), Source::of(&data)?)));
    let owned = owned.collect::<PyResult<Vec<_>>>()?;
    job::run(job, move |link| {
        let candidates = owned.into_iter().map(|(name, fitted, source)| {
            Ok(Candidate { data: source.read(&Reading::default(), Some(&fitted.schema()))?, name, fitted })
        });
        let candidates = candidates.collect::<evia::Result<Vec<_>>>()?;
        candidates.iter().take(1).flat_map(|it| it.data.notes()).for_each(|note| link.warn(note));
        let comparison = task::compare(&candidates, link.seed, link)?;
        Ok((json!(comparison).to_string(), comparison.to_string()))
    })
}
