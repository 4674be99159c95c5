use std::path::PathBuf;

use clap::Args;
use evia::data::Data;
use evia::{Result, task};
use serde_json::json;

use super::{IMAGE_FORMATS, write_images};
use crate::console::Console;
use crate::options::{Destination, Global, Inference};

#[derive(Args)]
pub struct Reconstruct {
    /// Data of the kind that the model was trained on
    data: PathBuf,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    inference: Inference,
}

impl Reconstruct {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let (fitted, data) = self.inference.load(&self.data, console)?;
        let output = |formats| self.inference.outputs(&self.data, self.to.force, global).claim(&self.to.out, formats);
        let (shape, health) = match &data {
            Data::Images(images) => {
                let output = output(IMAGE_FORMATS)?;
                let (decoded, health) = task::reconstruct_images(&fitted, &images.array, global.seed(), console)?;
                let decoded = if output.format() == "png" { decoded } else { images.shaped_as_given(decoded) };
                write_images(&output, &decoded, &fitted, None)?;
                (decoded.shape, health)
            }
            Data::Table(table) => {
                let formats = table.formats();
                let output = output(&formats)?;
                table.check_output(&output, None)?;
                let (fills, health) = task::reconstruct_table(&fitted, table, global.seed(), console)?;
                table.write(&output, &fills)?;
                (vec![table.rows(), table.columns.len()], health)
            }
        };
        console.result(json!({"shape": shape, "sampler": health}), "");
        Ok(())
    }
}
