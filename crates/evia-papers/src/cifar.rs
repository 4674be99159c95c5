//! Table 1 and Figure 6: the conditional inpainter on CIFAR-10 and CIFAR-100, against Laplace interpolation.

use evia::data::{self, Array, Data, Reading};
use evia::report::write_grid;
use evia::run::Fitted;
use evia::{Error, Result, task};
use evia_latent::inpainter::{Masks, draw_masks};
use evia_latent::{Key, Noise, values};
use rayon::prelude::*;

use super::Context;
use super::benchmark::{Benchmark, Method};

const SIDE: usize = 32;
const PIXELS: usize = SIDE * SIDE;
const SHOWN: usize = 16;
const COLUMNS: &[(&str, usize)] = &[("block l1", 1), ("block SSE", 1), ("pixels l1", 1), ("pixels SSE", 2)];

fn settings(ctx: &Context) -> String {
    let usual = "network=unet learning_rate=0.004 warmup=0.5 masks=published steps=3000 checkpoint_every=5000";
    let shared = ctx.scale(usual, "preset:paper-cifar");
    // One completion of each image, as in the paper.
    format!("{shared} chains=1 validation=0.005")
}

fn methods(ctx: &Context) -> Vec<Method> {
    [
        ("aae", "method=aae"),
        ("wae", "method=wae-gan"),
        ("evia", ""),
        ("evia-no-critic", "critic_steps=0"),
        ("evia-no-refinement", "sampler_steps=0"),
    ]
    .map(|(name, own)| (name, format!("{} {own}", settings(ctx))))
    .into()
}

/// Solves Laplace's equation in the holes of one image, by successive over-relaxation.
fn interpolate(image: &mut [f32], holes: &[bool]) {
    let stride = 3 * SIDE as isize;
    let cells = Vec::from_iter((0..3 * PIXELS).filter(|cell| holes[cell / 3]));
    cells.iter().for_each(|&cell| image[cell] = 0.0);
    for &cell in cells.iter().cycle().take(150 * cells.len()) {
        let (row, column) = (cell / 3 / SIDE, cell / 3 % SIDE);
        let sides = [(row > 0, -stride), (row + 1 < SIDE, stride), (column > 0, -3), (column + 1 < SIDE, 3)];
        let offsets = sides.iter().filter_map(|&(exists, offset)| exists.then_some(offset));
        let neighbours = offsets.map(|offset| image[cell.wrapping_add_signed(offset)]);
        image[cell] += 1.8 * (neighbours.clone().sum::<f32>() / neighbours.count() as f32 - image[cell]);
    }
}

/// Test images scaled from -1 to 1, with two masks for each: a block, and scattered pixels.
struct TestSet {
    array: Array,
    images: Vec<f32>,
    holes: [Vec<bool>; 2],
}

fn signed(array: &Array) -> Vec<f32> {
    (0..array.rows() * array.width()).map(|at| array.values.get(at) as f32 / 127.5 - 1.0).collect()
}

impl TestSet {
    fn new(array: Array) -> Self {
        let draw = |kind| draw_masks(kind, [SIDE, SIDE, 1], &mut Noise::new([Key::new(0).with("test")], array.rows()));
        let holes =
            [Masks::Block, Masks::Pixels].map(|kind| values(draw(kind)).into_iter().map(|it| it == 0.0).collect());
        Self { images: signed(&array), holes, array }
    }

    /// The first `count` images under one kind of mask, inpainted by a model or else by interpolation.
    fn fill(&self, fitted: Option<&Fitted>, kind: usize, count: usize) -> Result<Vec<f32>> {
        let (holes, mut images) = (&self.holes[kind][..count * PIXELS], self.images[..count * 3 * PIXELS].to_vec());
        let Some(fitted) = fitted else {
            let pairs = images.par_chunks_mut(3 * PIXELS).zip(holes.par_chunks(PIXELS));
            pairs.for_each(|(image, holes)| interpolate(image, holes));
            return Ok(images);
        };
        Ok(signed(&task::inpaint(fitted, self.bytes(&images), holes, None, 0, &mut ())?.mean))
    }

    fn bytes(&self, images: &[f32]) -> Array {
        let levels: Vec<u8> = images.iter().map(|it| ((it + 1.0) * 127.5).round() as u8).collect();
        Array { shape: vec![images.len() / (3 * PIXELS), SIDE, SIDE, 3], values: levels.into() }
    }

    /// The L1 error and the sum of squared errors per image (Eq. 37), for each kind of mask.
    fn errors(&self, fitted: Option<&Fitted>) -> Result<Vec<f64>> {
        let count = self.array.rows();
        let of_kind = |kind: usize| {
            let errors =
                self.fill(fitted, kind, count)?.into_iter().zip(&self.images).map(|(a, b)| f64::from(a - b).abs());
            Ok([1, 2].map(|power| errors.clone().map(|it| it.powi(power)).sum::<f64>() / count as f64))
        };
        Ok([of_kind(0)?, of_kind(1)?].concat())
    }
}

fn compare(ctx: &mut Context, name: &str, test: &str) -> Result<()> {
    let training = &ctx.data()?.join(name);
    let test = match data::read(&training.join(test), &Reading::default(), None)? {
        Data::Images(images) => TestSet::new(images.array),
        Data::Table(_) => return Err(Error::Data(format!("{test} is not CIFAR's binary file. Download it again"))),
    };
    let plain = test.errors(None)?;
    let count = test.array.rows();
    let caption = format!(
        "On {} test images, Laplace interpolation has {:.1} and {:.1} on blocks, and {:.1} and {:.2} on pixels.",
        count, plain[0], plain[1], plain[2], plain[3]
    );
    let evaluate = &|fitted: &Fitted| test.errors(Some(fitted));
    let methods = methods(ctx);
    let seeds = ctx.scale(3, 1);
    let benchmark = Benchmark { name, training, methods, seeds, reference: "wae", columns: COLUMNS, evaluate };
    let models = benchmark.run(ctx, &caption)?;
    if ctx.scale(true, false) {
        let methods = vec![("evia", format!("{} steps=12000 warmup=0.9", settings(ctx)))];
        let longer = Benchmark { name: &format!("{name}-long"), methods, seeds: 1, ..benchmark };
        longer.run(ctx, "One longer run, refined in its last tenth.")?;
    }
    let Some(pixels) = models.first().and_then(|(_, fitted)| fitted.pixels().ok()) else { return Ok(()) };

    let count = SHOWN.min(count);
    let shown = Vec::from_iter(models.iter().filter(|(name, _)| !name.contains('-')));
    for (kind, label) in ["block", "pixels"].into_iter().enumerate() {
        let originals = &test.images[..count * 3 * PIXELS];
        let masked = originals.iter().enumerate().map(|(cell, &it)| if test.holes[kind][cell / 3] { 0.0 } else { it });
        let mut lines = vec![originals.to_vec(), masked.collect(), test.fill(None, kind, count)?];
        for (_, fitted) in &shown {
            lines.push(test.fill(Some(fitted), kind, count)?);
        }
        let caption = shown.iter().fold("Originals, holes, Laplace".to_owned(), |all, (name, _)| all + ", " + name);
        let path = ctx.figure(&format!("{name}-{label}.png"), &caption);
        write_grid(&path, &test.bytes(&lines.concat()), pixels, Some(count))?;
    }
    Ok(())
}

pub fn run(ctx: &mut Context) -> Result<()> {
    compare(ctx, "cifar10", "test_batch.bin")?;
    compare(ctx, "cifar100", "test.bin")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolation_restores_a_harmonic_image() {
        let saddle = |cell: usize| ((cell / 3 / SIDE) as f32 - 12.0) * ((cell / 3 % SIDE) as f32 - 15.0) / 400.0;
        let holes =
            Vec::from_iter((0..PIXELS).map(|at| (8..24).contains(&(at / SIDE)) && (5..21).contains(&(at % SIDE))));
        let mut image = Vec::from_iter((0..3 * PIXELS).map(saddle));
        interpolate(&mut image, &holes);
        assert!(image.iter().enumerate().all(|(cell, it)| (it - saddle(cell)).abs() < 1e-4));
    }
}
