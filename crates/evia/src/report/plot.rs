//! Small plots for the page, as the paths and ticks of an SVG that its style sheet colours.

use std::ops::Range;

use serde::Serialize;

/// The width of a plot, which suits a phone.
const WIDTH: f64 = 340.0;
/// The room at the top, right, bottom and left.
const MARGINS: [f64; 4] = [8.0, 14.0, 36.0, 46.0];

#[derive(Serialize)]
pub(super) struct Plot {
    size: [f64; 2],
    /// The left, top, width and height of the area within the axes.
    area: [f64; 4],
    /// Each tick's position and label, along the horizontal and the vertical axis.
    ticks: [Vec<(f64, String)>; 2],
    /// The name of the horizontal axis.
    axis: &'static str,
    layers: Vec<Layer>,
    #[serde(skip)]
    ranges: [Range<f64>; 2],
}

#[derive(Serialize)]
struct Layer {
    class: String,
    /// The name in the legend.
    name: &'static str,
    /// The SVG path, relative to the top left corner of the area.
    path: String,
}

impl Plot {
    /// Axes over these ranges, around an area whose height is `aspect` times its width.
    pub fn new(ranges: [Range<f64>; 2], aspect: f64, axis: &'static str) -> Self {
        let [top, right, bottom, left] = MARGINS;
        let width = WIDTH - left - right;
        let area = [left, top, width, (aspect * width).round()];
        let size = [WIDTH, top + area[3] + bottom];
        let ranges = ranges.map(widened);
        let mut plot = Self { size, area, ticks: Default::default(), axis, layers: vec![], ranges };
        plot.ticks = [0, 1].map(|axis| {
            ticks(&plot.ranges[axis]).into_iter().map(|(value, label)| (plot.place(axis, value), label)).collect()
        });
        plot
    }

    fn place(&self, axis: usize, value: f64) -> f64 {
        let Range { start, end } = self.ranges[axis];
        let fraction = ((value - start) / (end - start)).clamp(-1e3, 1e3);
        (10.0 * self.area[2 + axis] * if axis == 0 { fraction } else { 1.0 - fraction }).round() / 10.0
    }

    fn places(&self, points: impl IntoIterator<Item = [f64; 2]>) -> Vec<String> {
        let finite = points.into_iter().filter(|[x, y]| x.is_finite() && y.is_finite());
        finite.map(|[x, y]| format!("{} {}", self.place(0, x), self.place(1, y))).collect()
    }

    fn with(mut self, class: String, name: &'static str, path: String) -> Self {
        self.layers.extend((!path.is_empty()).then_some(Layer { class, name, path }));
        self
    }

    /// Adds a line, in the style sheet's `colour`.
    pub fn line(self, colour: &str, name: &'static str, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let places = self.places(points);
        let path = if places.len() < 2 { String::new() } else { format!("M{}", places.join("L")) };
        self.with(format!("line {colour}"), name, path)
    }

    /// Adds a dot at each point.
    pub fn dots(self, colour: &str, name: &'static str, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let path = self.places(points).iter().map(|place| format!("M{place}h0")).collect();
        self.with(format!("dots {colour}"), name, path)
    }

    /// Adds a histogram, whose bins divide the horizontal axis evenly.
    pub fn histogram(self, colour: &str, heights: &[f64]) -> Self {
        let (Range { start, end }, bins) = (self.ranges[0].clone(), heights.len());
        let edge = |bin: usize| start + (end - start) * bin as f64 / bins as f64;
        let tops = heights.iter().enumerate().flat_map(|(bin, &height)| [[edge(bin), height], [edge(bin + 1), height]]);
        let corners = self.places([[start, 0.0]].into_iter().chain(tops).chain([[end, 0.0]]));
        let path = if bins == 0 { String::new() } else { format!("M{}", corners.join("L")) };
        self.with(format!("bins {colour}"), "", path)
    }
}

/// The range of some values, with a little room at each end.
pub(super) fn around(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    let [low, high] = finite.fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(value), high.max(value)]);
    if low > high { 0.0..1.0 } else { low - 0.06 * (high - low)..high + 0.06 * (high - low) }
}

/// A range that is wide enough to divide by.
fn widened(Range { start, end }: Range<f64>) -> Range<f64> {
    let room = if end - start > 1e-14 * start.abs() { 0.0 } else { 0.1 * start.abs().max(1.0) };
    start - room..end + room
}

/// Two to five round values, each with as many digits as tell it from the next.
fn ticks(&Range { start, end }: &Range<f64>) -> Vec<(f64, String)> {
    let min_step = (end - start) / 5.0;
    let power = min_step.log10().floor();
    let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * 10f64.powf(power) >= min_step);
    let (factor, power) = factor.map_or((1.0, power + 1.0), |factor| (factor, power));
    let (step, size) = (factor * 10f64.powf(power), start.abs().max(end.abs()));
    let label = |value: f64| match size {
        _ if value == 0.0 => "0".to_owned(),
        1e-3..1e7 => format!("{value:.*}", -power as usize),
        _ => format!("{value:.*e}", (size.log10().floor() - power).min(16.0) as usize),
    };
    let values = (0..6).map(|count| ((start / step).ceil() + f64::from(count)) * step).filter(|&value| value <= end);
    let all: Vec<_> = values.map(|value| (value, label(value))).collect();
    let is_crowded = all.iter().any(|(_, label)| label.len() > 7);
    all.into_iter().step_by(if is_crowded { 2 } else { 1 }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn a_label_reads_as_its_tick(centre in -3.0..3.0, size in -30..30, narrowness in 0.0..11.0) {
            let scale = 10f64.powi(size);
            let (start, span): (f64, f64) = (centre * scale, scale * 0.1f64.powf(narrowness));
            let found = ticks(&(start..start + span));
            prop_assert!(!found.is_empty());
            for (value, label) in found {
                prop_assert!((value - start - span / 2.0).abs() < 0.501 * span);
                prop_assert!((label.parse::<f64>().unwrap() - value).abs() < 1e-3 * span, "{label} for {value}");
            }
        }
    }
}
