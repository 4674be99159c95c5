//! A fitted model of a table or of images, and the library's tasks on it.

use std::path::PathBuf;
use std::sync::Arc;

use evia::data::images::{Images, Mask, restored_arrays};
use evia::data::table::{Fills, Table};
use evia::data::{self, Entry};
use evia::run::{Fitted, History, Summary};
use evia::task::{self, Purpose, RowScore, Run, Scores};
use evia::{Error, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;

use crate::array::{Numpy, from_numpy};
use crate::data::{Columns, Data, Source, columns};
use crate::job::{self, Link, exception};
use crate::request::{Request, save_run};
use crate::wording::Silent;

#[pyclass(frozen, module = "evia._native")]
pub struct Model(pub Arc<Run>);

/// A decoder's output: images, or the modelled columns of a table.
#[derive(IntoPyObject)]
enum Decoded {
    Images(Numpy),
    Table(Columns),
}

impl From<Table> for Decoded {
    fn from(table: Table) -> Self {
        Self::Table(columns(&table, table.columns.iter().map(|column| column.values.to_vec())))
    }
}

#[derive(IntoPyObject)]
enum Cell {
    Number(f64),
    Text(String),
}

/// The score columns' names, the numeric columns, and each row's most anomalous cell (column, observed, expected).
type Scored = ([&'static str; 10], Vec<Numpy>, Vec<Option<(String, Cell, Cell)>>);

fn scored(Scores { rows, .. }: Scores) -> Scored {
    let figures = (0..7).map(|figure| Vec::from_iter(rows.iter().map(|row| row.figures()[figure])).into()).collect();
    let cell = |entry| match entry {
        Entry::Number(value) => Cell::Number(value),
        Entry::Text(text) => Cell::Text(text),
    };
    let worst = rows.into_iter().map(|row| row.worst_cell.map(|it| (it.column, cell(it.observed), cell(it.expected))));
    (RowScore::COLUMNS, figures, worst.collect())
}

fn purpose_of(name: &str) -> Purpose {
    match name {
        "fill" => Purpose::Fill(0),
        "score" => Purpose::Score,
        _ => Purpose::Keep,
    }
}

fn images(data: &data::Data) -> Result<&Images> {
    match data {
        data::Data::Images(images) => Ok(images),
        data::Data::Table(_) => Err(Error::Data("the data is a table. Give images".into())),
    }
}

fn holes(mask: Option<Source>, seed: u64) -> Result<Mask> {
    match mask {
        Some(Source::Path(path)) => Mask::parse(&path, seed),
        Some(Source::Array(array)) => Mask::from_array(&array),
        _ => Ok(Mask::none()),
    }
}

impl Model {
    fn run_on<T: Send + 'static>(
        &self,
        job: &Bound<PyAny>,
        data: &Data,
        work: impl FnOnce(&Fitted, &data::Data, &mut Link) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (run, data) = (self.0.clone(), data.0.clone());
        job::run(job, move |link| work(&run.fitted, &data, link))
    }
}

#[pymethods]
impl Model {
    /// Unpickles what [`Self::__getnewargs__`] gave. The model is in its file format, so later releases can open it.
    #[new]
    fn new(model: Vec<u8>, history: &str, summary: &str) -> PyResult<Self> {
        let history: History = serde_json::from_str(history).unwrap_or_default();
        let summary: Option<Summary> = serde_json::from_str(summary).unwrap_or_default();
        Ok(Self(Arc::new(Run { fitted: Fitted::from_bytes(model).map_err(exception)?, history, summary })))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>, String, String)> {
        let Run { fitted, history, summary } = &*self.0;
        Ok((fitted.to_bytes().map_err(exception)?, json!(history).to_string(), json!(summary).to_string()))
    }

    #[staticmethod]
    fn fit(job: &Bound<PyAny>, data: &Data, request: Request, purpose: &str) -> PyResult<Self> {
        let (data, purpose) = (data.0.clone(), purpose_of(purpose));
        let trained = job::run(job, move |link| task::train_in_memory(&request.resolve()?, &data, purpose, link))?;
        Ok(Self(Arc::new(trained.into())))
    }

    #[staticmethod]
    fn load(job: &Bound<PyAny>, path: PathBuf, purpose: &str) -> PyResult<Self> {
        let purpose = purpose_of(purpose);
        job::run(job, move |link| {
            Ok(Self(Arc::new(Run::load(&path).inspect(|run| run.warn_of_faults(purpose, link))?)))
        })
    }

    fn save(&self, py: Python, path: PathBuf, force: bool, estimator: &str) -> PyResult<()> {
        // Not run as a job, since Ctrl-C must not abandon it half way.
        let pool = job::pool(0)?;
        let save = || save_run(path, force, estimator, |folder| self.0.save(folder, &mut Silent));
        py.detach(|| pool.install(save)).map_err(exception)
    }

    /// The model's settings, schema, training history and diagnostics, as JSON.
    fn about(&self) -> String {
        let Run { fitted, history, summary } = &*self.0;
        let (health, self_check) = summary.as_ref().map(|it| (it.health, &it.self_check)).unzip();
        json!({
            "config": fitted.config, "schema": fitted.schema(), "step": fitted.step, "history": history.records,
            "health": health, "self_check": self_check,
            "least_p_value": fitted.min_p_value(), "sample_auc": summary.as_ref().and_then(|it| it.sample_auc),
            "rules": fitted.fields().map(|fields| fields.describe_rules()).unwrap_or_default(),
        })
        .to_string()
    }

    /// A copy of the model, with other settings for its sampler.
    fn resampled(&self, request: Request) -> PyResult<Self> {
        let mut run = Run::clone(&self.0);
        request.resolve().and_then(|it| run.override_sampler(&it.overrides)).map_err(exception)?;
        Ok(Self(Arc::new(run)))
    }

    fn report(&self, job: &Bound<PyAny>, data: Option<&Data>) -> PyResult<String> {
        let (run, data) = (self.0.clone(), data.map(|data| data.0.clone()));
        job::run(job, move |link| match data {
            Some(data) => {
                let summary = task::summarise(&run.fitted, Some(("", &data)), link)?;
                Ok(evia::report::page(&run.fitted, &run.history, &summary, link))
            }
            None => run.report(link),
        })
    }

    /// For each of the training table's columns, its index among those of `data`.
    fn places(&self, data: &Data) -> PyResult<Vec<Option<usize>>> {
        let places = |fields: &data::table::Fields| fields.places(data.0.table()?);
        self.0.fitted.fields().map_or(Ok(Vec::new()), places).map_err(exception)
    }

    fn encode(&self, job: &Bound<PyAny>, data: &Data, draws: Option<usize>) -> PyResult<Numpy> {
        self.run_on(job, data, move |fitted, data, link| {
            Ok(Numpy(task::encode(fitted, data, draws, link.seed, link)?.0))
        })
    }

    fn decode(&self, job: &Bound<PyAny>, latents: &Bound<PyAny>) -> PyResult<Decoded> {
        let (run, latents) = (self.0.clone(), from_numpy(latents)?);
        job::run(job, move |_| match run.fitted.pixels().ok() {
            Some(_) => Ok(Decoded::Images(Numpy(task::decode_images(&run.fitted, &latents)?))),
            None => task::decode_table(&run.fitted, &latents).map(Decoded::from),
        })
    }

    fn sample(&self, job: &Bound<PyAny>, count: usize) -> PyResult<Decoded> {
        let run = self.0.clone();
        job::run(job, move |link| {
            run.warn_of_samples(link);
            match run.fitted.pixels().ok() {
                Some(_) => Ok(Decoded::Images(Numpy(task::sample_images(&run.fitted, count, link.seed)?))),
                None => task::sample_table(&run.fitted, count, link.seed).map(Decoded::from),
            }
        })
    }

    /// Reconstructs images, or every cell of a table.
    fn reconstruct(&self, job: &Bound<PyAny>, data: &Data) -> PyResult<Decoded> {
        self.run_on(job, data, |fitted, data, link| match data {
            data::Data::Images(images) => {
                let (decoded, _) = task::reconstruct_images(fitted, &images.array, link.seed, link)?;
                Ok(Decoded::Images(Numpy(images.shaped_as_given(decoded))))
            }
            data::Data::Table(table) => {
                let (Fills(values), _) = task::reconstruct_table(fitted, table, link.seed, link)?;
                Ok(Decoded::Table(columns(table, values)))
            }
        })
    }

    /// Imputations for a table: the posterior means, or some `draws`. A column is empty, or NaN where it is unchanged.
    fn impute(&self, job: &Bound<PyAny>, data: &Data, draws: Option<usize>) -> PyResult<Vec<Columns>> {
        self.run_on(job, data, move |fitted, data, link| {
            let table = data.table()?;
            let Some(count) = draws else {
                let (Fills(means), _) = task::impute(fitted, table, link.seed, link)?;
                return Ok(vec![columns(table, means)]);
            };
            task::check_size(&[count, table.rows(), table.columns.len()], "Ask for fewer draws or rows")?;
            let imputations = task::imputations(fitted, table, count, link.seed, link)?;
            Ok(imputations.map(|Fills(values)| columns(table, values)).collect())
        })
    }

    /// The inpainted images' posterior mean, standard deviation and any draws.
    fn inpaint(
        &self,
        job: &Bound<PyAny>,
        data: &Data,
        mask: Option<&Bound<PyAny>>,
        draws: Option<usize>,
    ) -> PyResult<(Numpy, Numpy, Option<Numpy>)> {
        let mask = mask.map(Source::of).transpose()?;
        self.run_on(job, data, move |fitted, data, link| {
            let (mask, images, seed) = (holes(mask, link.seed)?, images(data)?, link.seed);
            let found = task::inpaint(fitted, images.array.clone(), &mask.holes(images, false)?, draws, seed, link)?;
            let as_given = |array| Numpy(images.shaped_as_given(array));
            Ok((as_given(found.mean), as_given(found.sd), found.draws.map(as_given)))
        })
    }

    /// Inpaints each file's image at its own size.
    fn mend(&self, job: &Bound<PyAny>, data: &Data, mask: &Bound<PyAny>) -> PyResult<Vec<Numpy>> {
        let mask = Source::of(mask)?;
        self.run_on(job, data, move |fitted, data, link| {
            let (mask, images) = (holes(Some(mask), link.seed)?, images(data)?);
            let found = task::inpaint(fitted, images.array.clone(), &mask.holes(images, true)?, None, link.seed, link)?;
            Ok(restored_arrays(images, &mask, &found.mean)?.into_iter().map(Numpy).collect())
        })
    }

    fn evidence(&self, job: &Bound<PyAny>, data: &Data) -> PyResult<Numpy> {
        self.run_on(job, data, |fitted, data, link| {
            let found = task::evidences(fitted, data, &Vec::from_iter(0..data.count()), link.seed, link)?;
            Ok(Vec::from_iter(found.iter().map(|it| it.log_evidence)).into())
        })
    }

    /// Scores the training data, and returns with the scores the model that they calibrate.
    fn score_training_data(&self, job: &Bound<PyAny>, data: &Data) -> PyResult<(Self, Scored)> {
        let (mut run, data) = (Run::clone(&self.0), data.0.clone());
        job::run(job, move |link| {
            let scores = task::score_training_data(&mut run.fitted, &data, link.seed, link)?;
            Ok((Self(Arc::new(run)), scored(scores)))
        })
    }

    fn score(&self, job: &Bound<PyAny>, data: &Data, known: Option<&TrainingRows>) -> PyResult<Scored> {
        let known = known.map(|known| known.0.clone());
        self.run_on(job, data, move |fitted, data, link| match known {
            Some(known) => known.score(fitted, data, link.seed, link).map(scored),
            None => task::score(fitted, data, false, link.seed, link).map(scored),
        })
    }
}

// Pickles of format 4 name this class, so its Python name is part of the saved format.
#[pyclass(frozen, module = "evia._native", name = "Acquaintance")]
pub struct TrainingRows(Arc<task::TrainingRows>);

#[pymethods]
impl TrainingRows {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let rows = serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Self(Arc::new(rows)))
    }

    fn __getnewargs__(&self) -> (String,) {
        (json!(*self.0).to_string(),)
    }
}
