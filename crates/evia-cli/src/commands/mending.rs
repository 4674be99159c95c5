//! Filling holes in images and writing the results, for `inpaint` and `impute`.

use std::path::{Path, PathBuf};

use evia::Result;
use evia::data::images::{self, Images, Mask, Pixels};
use evia::data::{Array, Output};
use evia::posterior::HealthSummary;
use evia::report::write_grid;
use evia::run::Fitted;
use evia::task::{self, Inpainted};

use super::{IMAGE_FORMATS, write_images};
use crate::console::Console;
use crate::options::{Destination, Draws};

/// Where the posterior means go.
enum Target {
    /// An array or a grid, at the model's size.
    One(Output),
    /// A PNG for each image, at its own size, in a folder that may have to be made.
    Files(Vec<PathBuf>),
}

/// Holes in some images, and the checked places for what fills them.
pub(super) struct Mending<'a> {
    images: &'a Images,
    mask: Mask,
    target: Target,
    draws: Option<(usize, Output)>,
    sd: Option<Output>,
}

impl<'a> Mending<'a> {
    pub fn new(
        images: &'a Images,
        mask: Mask,
        inputs: &[&Path],
        to: &Destination,
        draws: &Draws,
        sd: Option<&Path>,
    ) -> Result<Self> {
        let target = if !images.files.is_empty() && (to.out.extension().is_none() || to.out.is_dir()) {
            Target::Files(images::restored_paths(images, inputs, &to.out, to.force)?)
        } else {
            match Output::new(&to.out, IMAGE_FORMATS, inputs, to.force)? {
                output if images.files.len() == 1 && output.format() == "png" => Target::Files(vec![to.out.clone()]),
                output => Target::One(output),
            }
        };
        let sd = sd.map(|path| Output::new(path, IMAGE_FORMATS, inputs, to.force)).transpose()?;
        let draws = draws.output(IMAGE_FORMATS, inputs, to)?;
        if let Some(sd) = &sd {
            sd.require_apart([&*to.out].into_iter().chain(draws.as_ref().map(|(_, output)| output.path())))?;
        }
        Ok(Self { images, mask, target, draws, sd })
    }

    pub fn run(self, fitted: &Fitted, seed: u64, console: &mut Console) -> Result<HealthSummary> {
        let holes = self.mask.holes(self.images, matches!(self.target, Target::Files(_)))?;
        let count = self.draws.as_ref().map(|(count, _)| *count);
        let Inpainted { mean, sd, draws, health } =
            task::inpaint(fitted, self.images.array.clone(), &holes, count, seed, console)?;
        match &self.target {
            Target::One(output) => write_images(output, &mean, fitted, None)?,
            Target::Files(paths) => {
                (0..)
                    .zip(paths)
                    .try_for_each(|(index, path)| images::restore(self.images, &self.mask, &mean, index, path))?;
            }
        }
        match self.draws.zip(draws) {
            Some(((count, output), draws)) if output.format() == "png" => {
                let shape = [&[mean.rows() * count], &mean.shape[1..]].concat();
                write_images(&output, &Array { shape, ..draws }, fitted, Some(count))?;
            }
            Some(((_, output), draws)) => output.write_array(&draws)?,
            None => {}
        }
        match self.sd {
            Some(output) if output.format() == "png" => write_grid(output.path(), &sd, &Pixels::spanning(&sd), None)?,
            Some(output) => output.write_array(&sd)?,
            None => {}
        }
        Ok(health)
    }
}
