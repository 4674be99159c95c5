//! Inverse problems, whose operator may be a Python function.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use evia::data::Array;
use evia::inverse::{Given, Operator, ProblemReader};
use evia::task::{Problem, Solution, Watcher};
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
    /// The operator's value at `z`, and its vector-Jacobian product (VJP) function there.
    fn forward(&self, z: Matrix) -> (Matrix, Py<PyAny>) {
        let (function, z) = (self.function.clone(), numpy(z));
        let (value, vjp) = self.link.ask(move |py| {
            let (value, vjp): (Bound<PyAny>, Py<PyAny>) = function.bind(py).call1((z,))?.extract()?;
            Ok((elements(&value)?, vjp))
        });
        (matrix(value, self.shape[0]), vjp)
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
        let (value, vjp) = self.forward(z);
        let seed = numpy(seed(value));
        matrix(self.link.ask(move |py| elements(&vjp.into_bound(py).call1((seed,))?)), self.shape[1])
    }
}

fn given<'a>(name: &'a str, source: &'a Source, names: [Vec<String>; 2]) -> Given<'a> {
    match source {
        Source::Path(path) => Given::Path(path),
        Source::Array(array) => Given::Named(name, array.clone(), names),
        Source::Frame(_) => unreachable!("the package hands over a frame's numbers"),
    }
}

/// Returns the posterior samples, and diagnostics as JSON. A mixture prior is passed as a list that holds its JSON.
///
/// `names` has the labels of the frames among the inputs.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "one for each input")]
pub fn solve(
    job: &Bound<PyAny>,
    observations: &Bound<PyAny>,
    operator: &Bound<PyAny>,
    noise: Vec<f64>,
    prior: &Bound<PyAny>,
    names: HashMap<String, Vec<String>>,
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
        let names = |key: &str| names.get(key).cloned().unwrap_or_default();
        let deadline = request.deadline(Instant::now());
        let operator = &*match operator {
            Map::Function(function, shape) => {
                Box::new(Callback { function: function.into(), shape, link: link.clone() })
            }
            Map::Given(source) => reader.operator(given("the operator", &source, ["latents", "sensors"].map(names)))?,
        };
        let observations = Given::Named("the observations", observations, [names("observations"), Vec::new()]);
        let observations = reader.observations(observations, operator)?;
        let noise = reader.noise(&noise, &names("noise"))?;
        let prior = &match prior {
            Prior::Mixture(json) => ProblemReader::mixture(&json),
            Prior::Given(source) => {
                reader.prior(given("the prior", &source, [names("examples"), Vec::new()]), operator)
            }
        }?;
        reader.notes.iter().for_each(|note| link.warn(note));
        let problem = Problem { operator, noise: &noise, prior };
        let solution = problem.solve(&observations, draws, &request.overrides, deadline, link)?;
        solution.warnings().for_each(|warning| link.warn(&warning));
        let Solution { draws, learned, is_exact, unexplained, doubtful } = solution;
        let facts = json!({"exact": is_exact, "prior": learned, "unexplained": unexplained, "doubtful": doubtful});
        Ok((Numpy(draws), facts.to_string()))
    })
}
