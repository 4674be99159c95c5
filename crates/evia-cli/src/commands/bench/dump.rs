//! A folder of arrays, named `STAGE.MEMBER.NAME.npy`, with a `plan.json` that describes them.

use std::io::Write;
use std::path::PathBuf;

use evia::Result;
use evia::data::{Array, Output, replace};
use evia_latent::{Matrix, Visitor, values};
use serde_json::Value;

pub struct Dump(pub PathBuf);

impl Dump {
    pub fn plan(&self, plan: Value) -> Result<()> {
        replace(&self.0.join("plan.json"), |file| write!(file, "{plan}"))
    }

    pub fn matrix(&self, name: &str, matrix: Matrix) -> Result<()> {
        self.array(name, &matrix.dims(), values(matrix))
    }

    /// Writes every array that `walk` visits, unless it is empty.
    pub fn state(&self, stage: &str, walk: impl FnOnce(&mut Visitor)) -> Result<()> {
        let mut outcome = Ok(());
        walk(&mut |name, shape, values| {
            if outcome.is_ok() && !values.is_empty() {
                outcome = self.array(&format!("{stage}.{name}"), shape, values.to_vec());
            }
        });
        outcome
    }

    fn array(&self, name: &str, shape: &[usize], values: Vec<f32>) -> Result<()> {
        let output = Output::new(&self.0.join(format!("{name}.npy")), &["npy"])?;
        output.write_array(&Array { shape: shape.to_vec(), values: values.into() })
    }
}
