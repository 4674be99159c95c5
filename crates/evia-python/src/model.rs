//! A fitted model of a table or of images, and the library's tasks on it.

use std::path::PathBuf;
use std::sync::Arc;

use evia::data::images::{Images, Mask, restored_array};
use evia::data::table::Table;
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
use crate::request::{Request, keep};
use crate::wording::Silent;

#[pyclass(frozen, module = "evia._native")]
pub struct Model(pub Arc<Run>);

/// New data: images, or the modelled columns of a table.
#[derive(IntoPyObject)]
enum Made {
    Images(Numpy),
    Table(Columns),
}

impl From<Table> for Made {
    fn from(table: Table) -> Self {
        Self::Table(columns(&table, table.columns.iter().map(|column| column.values.to_vec())))
    }
}

#[derive(IntoPyObject)]
enum Cell {
    Number(f64),
    Text(String),
}

/// The names of a score's parts, each figure for all rows, and each row's culprit.
type Scored = ([&'static str; 10], Vec<Numpy>, Vec<Option<(String, Cell, Cell)>>);

fn scored(Scores { rows, .. }: Scores) -> Scored {
    let figures = (0..7).map(|figure| Vec::from_iter(rows.iter().map(|row| row.figures()[figure])).into()).collect();
    let cell = |entry| match entry {
        Entry::Number(value) => Cell::Number(value),
        Entry::Text(text) => Cell::Text(text),
    };
    let culprits = rows.into_iter().map(|row| row.culprit.map(|it| (it.column, cell(it.observed), cell(it.expected))));
    (RowScore::COLUMNS, figures, culprits.collect())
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
    fn on<T: Send + 'static>(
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
    /// From what [`Self::__getnewargs__`] gave. The model has the format of its file, so it opens in later releases.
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
    fn fit(job: &Bound<PyAny>, data: &Data, request: Request, will_score: bool) -> PyResult<Self> {
        let (data, purpose) = (data.0.clone(), if will_score { Purpose::Score } else { Purpose::Keep });
        job::run(job, move |link| {
            Ok(Self(Arc::new(task::train_in_memory(&request.resolve()?, &data, purpose, link)?.into())))
        })
    }

    #[staticmethod]
    fn load(job: &Bound<PyAny>, path: PathBuf) -> PyResult<Self> {
        job::run(job, move |_| Ok(Self(Arc::new(Run::load(&path)?))))
    }

    fn save(&self, py: Python, path: PathBuf, force: bool, estimator: &str) -> PyResult<()> {
        // This is no job, since it must not be abandoned half way.
        let pool = job::pool(0)?;
        py.detach(|| pool.install(|| keep(path, force, estimator, |folder| self.0.save(folder, &mut Silent))))
            .map_err(exception)
    }

    /// What is known of it, as JSON.
    fn about(&self) -> String {
        let Run { fitted, history, summary } = &*self.0;
        let (health, self_check) = summary.as_ref().map(|it| (it.health, &it.self_check)).unzip();
        json!({
            "config": fitted.config, "schema": fitted.schema(), "step": fitted.step, "history": history.records,
            "health": health, "self_check": self_check,
            "least_p_value": fitted.calibration.as_ref().map(|it| it.least_p_value(false)),
        })
        .to_string()
    }

    /// The same model, with other settings for its sampler.
    fn resampled(&self, request: Request) -> PyResult<Self> {
        let mut run = Run::clone(&self.0);
        let config = request.resolve().and_then(|it| it.overrides.apply_at_inference(&run.fitted.config));
        run.fitted.config = config.map_err(exception)?;
        // It was measured under the old settings.
        run.summary.iter_mut().for_each(|summary| summary.health = None);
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

    /// For each of the training table's columns, its place among those of `data`.
    fn places(&self, data: &Data) -> PyResult<Vec<Option<usize>>> {
        let places = |fields: &data::table::Fields| fields.places(data.0.table()?);
        self.0.fitted.fields().map_or(Ok(Vec::new()), places).map_err(exception)
    }

    fn encode(&self, job: &Bound<PyAny>, data: &Data, draws: Option<usize>) -> PyResult<Numpy> {
        self.on(job, data, move |fitted, data, link| Ok(Numpy(task::encode(fitted, data, draws, link.seed, link)?.0)))
    }

    fn decode(&self, job: &Bound<PyAny>, latents: &Bound<PyAny>) -> PyResult<Made> {
        let (run, latents) = (self.0.clone(), from_numpy(latents)?);
        job::run(job, move |_| match run.fitted.pixels().ok() {
            Some(_) => Ok(Made::Images(Numpy(task::decode_images(&run.fitted, &latents)?))),
            None => task::decode_table(&run.fitted, &latents).map(Made::from),
        })
    }

    fn sample(&self, job: &Bound<PyAny>, count: usize) -> PyResult<Made> {
        let run = self.0.clone();
        job::run(job, move |link| match run.fitted.pixels().ok() {
            Some(_) => Ok(Made::Images(Numpy(task::sample_images(&run.fitted, count, link.seed)?))),
            None => task::sample_table(&run.fitted, count, link.seed).map(Made::from),
        })
    }

    /// Images, or a table's fills for every cell.
    fn reconstruct(&self, job: &Bound<PyAny>, data: &Data) -> PyResult<Made> {
        self.on(job, data, |fitted, data, link| match data {
            data::Data::Images(it) => {
                Ok(Made::Images(Numpy(task::reconstruct_images(fitted, &it.array, link.seed, link)?.0)))
            }
            data::Data::Table(it) => {
                Ok(Made::Table(columns(it, task::reconstruct_table(fitted, it, link.seed, link)?.0.0)))
            }
        })
    }

    /// The fills of a table's gaps: their means, or some `draws`. A column has none, or NaN wherever it stays.
    fn impute(&self, job: &Bound<PyAny>, data: &Data, draws: Option<usize>) -> PyResult<Vec<Columns>> {
        self.on(job, data, move |fitted, data, link| {
            let table = data.table()?;
            Ok(match draws {
                Some(count) => {
                    task::check_size(&[count, table.rows(), table.columns.len()], "Ask for fewer draws or rows")?;
                    task::imputations(fitted, table, count, link.seed, link)?.map(|it| columns(table, it.0)).collect()
                }
                None => vec![columns(table, task::impute(fitted, table, link.seed, link)?.0.0)],
            })
        })
    }

    /// The mean, the standard deviation and any draws.
    fn inpaint(
        &self,
        job: &Bound<PyAny>,
        data: &Data,
        mask: Option<&Bound<PyAny>>,
        draws: Option<usize>,
    ) -> PyResult<(Numpy, Numpy, Option<Numpy>)> {
        let mask = mask.map(Source::of).transpose()?;
        self.on(job, data, move |fitted, data, link| {
            let (mask, images, seed) = (holes(mask, link.seed)?, images(data)?, link.seed);
            let found = task::inpaint(fitted, images.array.clone(), &mask.holes(images, false)?, draws, seed, link)?;
            Ok((Numpy(found.mean), Numpy(found.sd), found.draws.map(Numpy)))
        })
    }

    /// Each file's image at its own size, with its holes filled.
    fn mend(&self, job: &Bound<PyAny>, data: &Data, mask: &Bound<PyAny>) -> PyResult<Vec<Numpy>> {
        let mask = Source::of(mask)?;
        self.on(job, data, move |fitted, data, link| {
            let (mask, images) = (holes(Some(mask), link.seed)?, images(data)?);
            let found = task::inpaint(fitted, images.array.clone(), &mask.holes(images, true)?, None, link.seed, link)?;
            (0..data.count()).map(|index| restored_array(images, &mask, &found.mean, index).map(Numpy)).collect()
        })
    }

    fn evidence(&self, job: &Bound<PyAny>, data: &Data) -> PyResult<Numpy> {
        self.on(job, data, |fitted, data, link| {
            let found = task::evidences(fitted, data, &Vec::from_iter(0..data.count()), link.seed, link)?;
            Ok(Vec::from_iter(found.iter().map(|it| it.log_evidence)).into())
        })
    }

    /// The scores of the training data, and what tells its rows from new ones.
    fn acquaint(&self, job: &Bound<PyAny>, data: &Data) -> PyResult<(Acquaintance, Scored)> {
        self.on(job, data, |fitted, data, link| {
            let (known, scores) = task::TrainingRows::make(fitted, data, link.seed, link)?;
            Ok((Acquaintance(Arc::new(known)), scored(scores)))
        })
    }

    fn score(&self, job: &Bound<PyAny>, data: &Data, known: Option<&Acquaintance>) -> PyResult<Scored> {
        let known = known.map(|known| known.0.clone());
        self.on(job, data, move |fitted, data, link| match known {
            Some(known) => known.score(fitted, data, link.seed, link).map(scored),
            None => task::score(fitted, data, false, link.seed, link).map(scored),
        })
    }
}

// Pickles of a detector name this class, so the name is part of the saved format.
#[pyclass(frozen, module = "evia._native")]
pub struct Acquaintance(Arc<task::TrainingRows>);

#[pymethods]
impl Acquaintance {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        serde_json::from_str(json)
            .map(|it| Self(Arc::new(it)))
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn __getnewargs__(&self) -> (String,) {
        (json!(*self.0).to_string(),)
    }
}
