//! Table 2: the time that each way of matching the prior adds to a plain autoencoder's step.

use std::time::{Duration, Instant};

use evia::Result;
use evia::config::{LikelihoodName, Profile};
use evia_latent::{Config, Key, Layout, Noise, Observed, Rows, Trainer};

use super::chart::Series;
use super::context::{Context, table_row};

const CELLS: usize = 256;
const SHARED: &str = "latent=8 hidden=256,256 encoder=point validation=0 warmup=0 learning_rate=1e-6";
const PLAIN: &str = "method=wae-mmd divergence_weight=0";
const EVIA: &str = "sampler=langevin step_size=0.005 start=encoder sampler_steps=4 particles=4";

/// One batch of noise, repeated, since the time does not depend on the values.
struct FixedBatch(Observed);

impl Rows for FixedBatch {
    fn count(&self) -> usize {
        self.0.rows()
    }

    fn batch(&self, _: usize, _: &[usize]) -> Observed {
        self.0.clone()
    }
}

/// The fastest step, in ms, of as many as fit in about a second.
fn time(ctx: &Context, batch: usize, settings: &str) -> Result<f64> {
    let layout = Layout::Image([1, 1, CELLS]);
    let data = FixedBatch(Observed::complete(Noise::new([Key::new(0)], batch).normal(CELLS)));
    let defaults =
        Config::suited_to(&Profile { rows: batch, layout: layout.clone(), likelihood: LikelihoodName::Gaussian });
    let config = ctx.overrides(&format!("steps=1000 {SHARED} batch_size={batch} {settings}"))?.resolve(defaults)?;
    let mut trainer = Trainer::with_random_split(config, &layout, &data)?;
    let (began, mut best) = (Instant::now(), Duration::MAX);
    while !trainer.is_done() && (trainer.progress.step < 4 || began.elapsed().as_secs() < 1) {
        let start = Instant::now();
        trainer.learn(1)?;
        best = best.min(start.elapsed());
    }
    Ok(1e3 * best.as_secs_f64())
}

/// Times some `methods` at each of the `sizes` of one setting. The batch has 128 rows unless that is the setting.
fn sweep(ctx: &mut Context, (key, symbol): (&str, &str), sizes: &[usize], methods: &[(&str, &str)]) -> Result<()> {
    let measure = |ctx: &Context, size: usize| {
        let batch = if key == "batch_size" { size } else { 128 };
        let plain = time(ctx, batch, PLAIN)?;
        let added = methods.iter().map(|(_, own)| Ok(time(ctx, batch, &format!("{own} {key}={size}"))? - plain));
        [Ok(plain)].into_iter().chain(added).collect::<Result<Vec<f64>>>()
    };
    let times = ctx.part::<Vec<_>>(key, |ctx| sizes.iter().map(|&size| measure(ctx, size)).collect())?;
    let Some(times) = times else { return Ok(()) };
    let logs = |column: usize| {
        Vec::from_iter(sizes.iter().zip(&times).map(|(&size, it)| ((size as f64).log2(), it[column].log2())))
    };
    let series: Vec<Series> =
        methods.iter().zip(1..).map(|((name, _), column)| (name.to_string(), logs(column))).collect();
    let slope = |(x0, y0): (f64, f64), (x1, y1): (f64, f64)| (y1 - y0) / (x1 - x0);
    let last = sizes.len() - 1;
    let powers = (0..=methods.len()).map(logs).map(|points| slope(points[last - 2], points[last])).collect();
    let labelled = sizes.iter().map(usize::to_string).zip(times.clone()).chain([("power".to_owned(), powers)]);
    let lines = labelled.map(|(label, times)| table_row(&[&label], times, 2));
    let columns = methods.iter().fold(format!("{symbol}, plain step"), |all, (name, _)| format!("{all}, {name} adds"));
    let caption = format!("Milliseconds against {symbol}, with the power of {symbol} over the last two doublings");
    ctx.table(key, &caption, &columns, lines.collect())?;
    ctx.chart(key, &format!("Added time against {symbol}"), [&format!("log2 {symbol}"), "log2 ms"], series)
}

pub fn run(ctx: &mut Context) -> Result<()> {
    let methods =
        [("wae-gan", "method=wae-gan"), ("wae-mmd", "method=wae-mmd"), ("sinkhorn", "method=sinkhorn"), ("evia", EVIA)];
    sweep(ctx, ("batch_size", "B"), &[32, 64, 128, 256, 512, 1024, 2048], &methods)?;
    sweep(ctx, ("sampler_steps", "T"), &[1, 2, 4, 8, 16, 32, 64], &methods[3..])?;
    sweep(ctx, ("particles", "m"), &[1, 2, 4, 8, 16, 32], &methods[3..])
}
