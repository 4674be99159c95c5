use evia::data::is_stream;
use evia::task::Outputs;
use std::path::{Path, PathBuf};

use clap::Args;
use evia::data::images::{self, Images, Mask, Pixels};
use evia::data::{Array, Data, Output};
use evia::posterior::HealthSummary;
use evia::report::write_grid;
use evia::run::Fitted;
use evia::task::{self, Inpainted};
use evia::{Error, Result};
use serde_json::json;

use super::{IMAGE_FORMATS, write_images};
use crate::console::Console;
use crate::options::{Destination, Draws, Global, Inference};

#[derive(Args)]
pub struct Inpaint {
    /// Images: a file, a folder or an array. With a folder as --out, each file is written there at its own size
    data: PathBuf,
    /// A file or folder of masks (one, or one per image; non-zero marks a hole), block:SIDE or pixels:FRACTION
    #[arg(long, value_name = "M")]
    mask: PathBuf,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    draws: Draws,
    /// Also write each pixel's posterior standard deviation: a map of uncertainty
    #[arg(long, value_name = "FILE")]
    sd_out: Option<PathBuf>,
    #[command(flatten)]
    inference: Inference,
}

impl Inpaint {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let mask = Mask::parse(&self.mask, global.seed())?;
        let (fitted, data) = self.inference.load(&self.data, console)?;
        let Data::Images(images) = &data else {
            return Err(Error::Data("this takes images and a model of them. For a table, use `evia impute`".into()));
        };
        self.sd_out.iter().try_for_each(|_| task::require_uncertainty(&fitted))?;
        let outputs = self.inference.outputs(&self.data, self.to.force, global).reading([&self.mask]);
        let inpainting =
            Inpainting::new(images, mask, &self.data, outputs, &self.to.out, &self.draws, self.sd_out.as_deref())?;
        let health = inpainting.run(&fitted, global.seed(), console)?;
        console.result(json!({"shape": images.array.shape, "sampler": health}), "");
        Ok(())
    }
}

/// Where the posterior means go.
enum Target {
    /// An array or a grid, at the model's size.
    One(Output),
    /// A PNG or a TIFF for each file, at its own size, in a folder that may have to be made.
    Files(Vec<PathBuf>),
}

/// An inpainting job whose output paths have been checked. `impute` uses it for images too.
pub(super) struct Inpainting<'a> {
    images: &'a Images,
    mask: Mask,
    target: Target,
    draws: Option<(usize, Output)>,
    sd: Option<Output>,
}

impl<'a> Inpainting<'a> {
    pub fn new(
        images: &'a Images,
        mask: Mask,
        input: &Path,
        outputs: Outputs,
        out: &Path,
        draws: &Draws,
        sd: Option<&Path>,
    ) -> Result<Self> {
        let outputs = &mut outputs.reading(&images.files);
        let is_folder = out.extension().is_none() && !is_stream(out) || out.is_dir();
        let target = if !images.files.is_empty() && is_folder {
            let paths = images::restored_paths(images, input, out)?;
            outputs.claim_in(out, &paths)?;
            Target::Files(paths)
        } else {
            let tiff: &[&str] = if images.file_count() == 1 { &["tif", "tiff"] } else { &[] };
            let output = outputs.claim(out, &[IMAGE_FORMATS, tiff].concat())?;
            if tiff.contains(&output.format()) || images.files.len() == 1 && output.format() == "png" {
                let paths = vec![out.to_owned()];
                images::require_restorable(images, &paths)?;
                Target::Files(paths)
            } else {
                Target::One(output)
            }
        };
        let sd = sd.map(|path| outputs.claim(path, IMAGE_FORMATS)).transpose()?;
        let draws = draws.output(IMAGE_FORMATS, outputs)?;
        Ok(Self { images, mask, target, draws, sd })
    }

    pub fn run(self, fitted: &Fitted, seed: u64, console: &mut Console) -> Result<HealthSummary> {
        let holes = self.mask.holes(self.images, matches!(self.target, Target::Files(_)))?;
        let count = self.draws.as_ref().map(|(count, _)| *count);
        let Inpainted { mean, sd, draws, health } =
            task::inpaint(fitted, self.images.array.clone(), &holes, count, seed, console)?;
        let as_given = |array| self.images.shaped_as_given(array);
        let shape = mean.shape.clone();
        match &self.target {
            Target::One(output) if output.format() == "png" => write_images(output, &mean, fitted, None)?,
            Target::One(output) => output.write_array(&as_given(mean))?,
            Target::Files(paths) => images::restore(self.images, &self.mask, &mean, paths)?,
        }
        match self.draws.zip(draws) {
            Some(((count, output), draws)) if output.format() == "png" => {
                let shape = [&[shape[0] * count], &shape[1..]].concat();
                write_images(&output, &Array { shape, ..draws }, fitted, Some(count))?;
            }
            Some(((_, output), draws)) => output.write_array(&as_given(draws))?,
            None => {}
        }
        match self.sd {
            Some(output) if output.format() == "png" => write_grid(output.path(), &sd, &Pixels::spanning(&sd), None)?,
            Some(output) => output.write_array(&as_given(sd))?,
            None => {}
        }
        Ok(health)
    }
}
