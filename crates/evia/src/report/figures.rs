//! The page's figures: the curves, the latent space and a table's marginals.

use evia_latent::train::{History, Record};
use image::{Rgba, RgbaImage};
use serde::Serialize;

use super::grid::encode;
use super::plot::{Plot, around};
use crate::run::{Bins, ColumnView, LatentView, Png};

/// A plot or a bar chart, with its title and caption.
#[derive(Default, Serialize)]
pub(super) struct Figure {
    title: String,
    caption: String,
    plot: Option<Plot>,
    /// What lies behind the plot, and the value at either end of its colours.
    backdrop: Option<(Png, String)>,
    bars: Vec<Bars>,
}

impl Figure {
    pub fn of(title: &str, caption: &str, plot: Plot) -> Self {
        Self { title: title.into(), caption: caption.into(), plot: Some(plot), ..Self::default() }
    }
}

/// One category's real and generated frequencies: as text, and as percentages of the longest bar.
#[derive(Serialize)]
struct Bars {
    name: String,
    real: Option<(String, f64)>,
    generated: Option<(String, f64)>,
}

/// A title, a caption, and the metrics that share the plot, each with its name in the legend.
type Curve = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const CURVES: [Curve; 7] = [
    (
        "Loss",
        "Lower is better. If the held-out loss rises while the other falls, the model is learning its rows by heart.",
        &[("validation_loss", "held-out rows"), ("training_loss", "training rows")],
    ),
    ("Squared error of a pixel", "On held-out images, with black at 0 and white at 1.", &[("validation_mse", "")]),
    ("Share of moves accepted", "By the sampler in training, which starts after the warm-up.", &[("acceptance", "")]),
    ("Step size", "Of the sampler in training.", &[("step_size", "")]),
    ("Critic's gap", "Its estimate of the distance from the data's latents to the prior.", &[("critic_gap", "")]),
    ("Distance from the prior", "Of a batch's latents.", &[("prior_distance", "")]),
    ("Distance from a Gaussian", "Of the implicit posterior, in nats.", &[("ratio_divergence", "")]),
];

pub(super) fn curves(history: &History) -> Vec<Figure> {
    let last = history.records.last().map_or(0.0, |record| record.step as f64);
    let points = |name: &str| {
        let point = |record: &Record| Some([record.step as f64, f64::from(*record.figures.get(name)?)]);
        history.records.iter().filter_map(point).collect::<Vec<_>>()
    };
    let figure = |(title, caption, lines): Curve| {
        let all: Vec<_> = lines.iter().map(|(name, legend)| (*legend, points(name))).collect();
        // The first steps are so much worse that they would flatten the rest.
        let settled = all.iter().flat_map(|(_, points)| points).filter(|[step, _]| *step >= 0.05 * last);
        let heights: Vec<f64> = settled.map(|[_, value]| *value).collect();
        all.iter().any(|(_, points)| points.len() > 1).then(|| {
            let axes = Plot::new([0.0..1.02 * last, around(heights)], 0.55, "step");
            let lines = all.into_iter().zip(["first", "second"]);
            Figure::of(
                title,
                caption,
                lines.fold(axes, |plot, ((legend, points), colour)| plot.line(colour, legend, points)),
            )
        })
    };
    CURVES.into_iter().filter_map(figure).collect()
}

pub(super) fn latent_space(view: &LatentView, latents: usize) -> Vec<Figure> {
    let reach = f64::from(view.reach);
    // Points on a line would hide one another, so they are spread upwards.
    let points = |all: &[[f32; 2]]| {
        let spread = |at: usize| reach * (1.8 * (at as f64 + 0.5) / all.len() as f64 - 0.9);
        let point = |(at, &[x, y]): (usize, &[f32; 2])| [x.into(), if latents == 1 { spread(at) } else { y.into() }];
        all.iter().enumerate().map(point).collect::<Vec<_>>()
    };
    let plane = match latents {
        1 => "The one latent runs across, and the height means nothing.".into(),
        2 => "The axes are the two latents.".into(),
        _ if view.spreads.is_empty() => format!("The axes are the first two of the {latents} latents."),
        _ => format!("Of {latents} directions, these are the two in which the data spreads most."),
    };
    let axes = Plot::new([-reach..reach, -reach..reach], 1.0, "");
    let plot = axes.dots("plain", "prior", points(&view.prior)).dots("dark", "particles", points(&view.particles));
    let backdrop = landscape(&view.critic);
    let key = " The critic is high where the prior has mass that the particles lack, and low where they crowd.";
    let colours = if backdrop.is_some() { key } else { "" };
    let mut figures = vec![Figure {
        title: "Prior and particles".into(),
        caption: format!("Samples are decoded from the prior, so the particles should cover it. {plane}{colours}"),
        plot: Some(plot),
        backdrop,
        ..Figure::default()
    }];
    if view.spreads.len() > 1 {
        let line = |which: usize| (1..).zip(&view.spreads).map(move |(axis, it)| [f64::from(axis), it[which].into()]);
        let top = view.spreads.as_flattened().iter().copied().fold(0.0, f32::max);
        let axes = Plot::new([0.0..view.spreads.len() as f64 + 0.5, 0.0..1.1 * f64::from(top)], 1.0, "direction");
        figures.push(Figure {
            title: "Spread in each direction".into(),
            caption: "Standard deviations, from the widest direction to the narrowest. The lines should lie together."
                .into(),
            plot: Some(axes.line("plain", "prior", line(1)).line("dark", "the data's latents", line(0))),
            ..Figure::default()
        });
    }
    figures
}

/// A heat map of the critic in two colours, which fade where it is near its mean.
fn landscape(critic: &[f32]) -> Option<(Png, String)> {
    let side = Some(critic.len().isqrt()).filter(|&side| side > 0)?;
    // The floor makes a nearly constant critic look flat.
    let end = critic.iter().fold(0.1f32, |end, value| end.max(value.abs()));
    let image = RgbaImage::from_fn(side as u32, side as u32, |x, y| {
        let value = critic[y as usize * side + x as usize] / end;
        let [red, green, blue] = if value > 0.0 { [230, 120, 20] } else { [30, 130, 210] };
        Rgba([red, green, blue, (190.0 * value.abs()) as u8])
    });
    Some((encode(image.into()), format!("{end:.2}")))
}

/// A column's real values beside its `generated` or imputed ones.
pub(super) fn marginal(ColumnView { name, bins, real, .. }: &ColumnView, generated: &[f64]) -> Figure {
    let (title, top) = (name.clone(), real.iter().chain(generated).copied().fold(0.0, f64::max));
    match bins {
        &Bins::Even([low, high]) => {
            let percents = |fractions: &[f64]| Vec::from_iter(fractions.iter().map(|fraction| 100.0 * fraction));
            let axes = Plot::new([low..high, 0.0..108.0 * top], 0.45, "");
            let plot = axes.histogram("first", &percents(real)).histogram("second", &percents(generated));
            Figure { title, plot: Some(plot), ..Figure::default() }
        }
        Bins::Named(names) => {
            let bars = |(at, name): (usize, &String)| {
                let bar = |fractions: &[f64]| fractions.get(at).map(|&it| (percent(it), (100.0 * it / top).round()));
                Bars { name: name.clone(), real: bar(real), generated: bar(generated) }
            };
            Figure { title, bars: names.iter().enumerate().map(bars).collect(), ..Figure::default() }
        }
    }
}

pub(super) fn percent(fraction: f64) -> String {
    format!("{:.*}%", usize::from(fraction > 0.0 && fraction < 0.0095), 100.0 * fraction)
}
