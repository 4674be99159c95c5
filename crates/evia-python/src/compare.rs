//! Models ranked by their evidence.

use evia::data::Reading;
use evia::task::{self, Entrant, Watcher};
use pyo3::prelude::*;
use serde_json::json;

use crate::data::Source;
use crate::job;
use crate::model::Model;

/// Takes each model's name and the data for it. Gives the comparison as JSON and as text.
#[pyfunction]
pub fn compare(job: &Bound<PyAny>, models: Vec<(String, PyRef<Model>, Bound<PyAny>)>) -> PyResult<(String, String)> {
    let owned =
        models.into_iter().map(|(name, model, source)| Ok((name, model.0.fitted.clone(), Source::of(&source)?)));
    let owned = owned.collect::<PyResult<Vec<_>>>()?;
    job::run(job, move |link| {
        let entrants = owned.into_iter().map(|(name, fitted, source)| {
            Ok(Entrant { data: source.read(&Reading::default(), Some(&fitted.schema()))?, name, fitted })
        });
        let entrants = entrants.collect::<evia::Result<Vec<_>>>()?;
        entrants.iter().take(1).flat_map(|it| it.data.notes()).for_each(|note| link.warn(note));
        let comparison = task::compare(&entrants, link.seed, link)?;
        Ok((json!(comparison).to_string(), comparison.to_string()))
    })
}
