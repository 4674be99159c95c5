//! Inverse problems, whose operator may be a Python function.

use std::sync::Arc;
use std::time::Instant;

use evia::data::Array;
use evia::inverse::{Given, Operator, ProblemReader};
use evia::task::{Problem, Watcher};
use evia::tensor::{Matrix, matrix, values};
use pyo3::prelude::*;
use pyo3::types::PyList;
use serde_json::json;

use crate::array::{Numpy, elements, from_numpy};
use crate::data::Source;
use crate::job::{self, Link};
use crate::request::Request;

/// An `evia._operator.Function`, which the calling thread runs for us.
struct Callback {
    function: Arc<Py<PyAny>>,
    shape: [usize; 2],
    link: Link,
}

fn numpy(rows: Matrix) -> Numpy {
    Numpy(Array { shape: rows.dims().to_vec(), values: values(rows).into() })
}

impl Callback {
    /// The value, and the function that pulls a gradient back through it.
    fn forward(&self, z: Matrix) -> (Matrix, Py<PyAny>) {
        let (function, z) = (self.function.clone(), numpy(z));
        let (value, pull) = self.link.ask(move |py| {
            let (value, pull): (Bound<PyAny>, Py<PyAny>) = function.bind(py).call1((z,))?.extract()?;
            Ok((elements(&value)?, pull))
        });
        (matrix(value, self.shape[0]), pull)
    }
}

impl Operator for Callback {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn apply(&self, z: Matrix) -> Matrix {
        self.forward(z).0
    }

    fn pull_back(&self, z: Matrix, seed: &mut dyn FnMut(Matrix) -> Matrix) -> Matrix {
        let (value, pull) = self.forward(z);
        let seed = numpy(seed(value));
        matrix(self.link.ask(move |py| elements(&pull.into_bound(py).call1((seed,))?)), self.shape[1])
    }
}

fn given<'a>(name: &'a str, source: &'a Source) -> Given<'a> {
    match source {
        Source::Path(path) => Given::Path(path),
        Source::Array(array) => Given::Array(name, array.clone()),
        Source::Frame(_) => unreachable!("the package hands over a frame's numbers"),
    }
}

/// The draws, and what else was found as JSON. A mixture comes as a list that holds its JSON.
#[pyfunction]
pub fn solve(
    job: &Bound<PyAny>,
    observations: &Bound<PyAny>,
    operator: &Bound<PyAny>,
    noise: Vec<f64>,
    prior: &Bound<PyAny>,
    draws: usize,
    request: Request,
) -> PyResult<(Numpy, String)> {
    enum Map {
        Function(Py<PyAny>, [usize; 2]),
        Given(Source),
    }
    enum Prior {
        Mixture(String),
        Given(Source),
    }
    let operator = match operator.is_callable() {
        true => Map::Function(operator.clone().unbind(), operator.getattr("shape")?.extract()?),
        false => Map::Given(Source::of(operator)?),
    };
    let prior = match prior.is_instance_of::<PyList>() {
        true => Prior::Mixture(prior.get_item(0)?.extract()?),
        false => Prior::Given(Source::of(prior)?),
    };
    let observations = from_numpy(observations)?;
    job::run(job, move |link| {
        let (request, mut reader) = (request.resolve()?, ProblemReader::default());
        let deadline = request.deadline(Instant::now());
        let operator = &*match operator {
            Map::Function(function, shape) => {
                Box::new(Callback { function: function.into(), shape, link: link.clone() })
            }
            Map::Given(source) => reader.operator(given("the operator", &source))?,
        };
        let observations = reader.observations(Given::Array("the observations", observations), operator)?;
        let prior = &match prior {
            Prior::Mixture(json) => ProblemReader::mixture(&json),
            Prior::Given(source) => reader.prior(given("the prior", &source), operator),
        }?;
        reader.notes.iter().for_each(|note| link.warn(note));
        let it = Problem { operator, noise: &noise, prior }.solve(
            &observations,
            draws,
            &request.overrides,
            deadline,
            link,
        )?;
        it.warnings().for_each(|warning| link.warn(&warning));
        let facts =
            json!({"exact": it.is_exact, "prior": it.learned, "unexplained": it.unexplained, "doubtful": it.doubtful});
        Ok((Numpy(it.draws), facts.to_string()))
    })
}
