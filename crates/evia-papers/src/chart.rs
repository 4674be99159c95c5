//! Line charts, as SVG.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use evia::Result;
use evia::data::replace;
use plotters::coord::Shift;
use plotters::prelude::*;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
pub const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(140, 140, 140),
];

/// A name, and the points of its line.
pub type Series = (String, Vec<(f64, f64)>);

pub type Page<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type DrawResult = std::result::Result<(), DrawingAreaErrorKind<io::Error>>;

/// Writes an SVG file of this size, with what `draw` puts on a white page.
pub fn write_svg(path: &Path, size: (u32, u32), draw: impl FnOnce(&Page) -> DrawResult) -> Result<()> {
    replace(path, |file| {
        let mut text = String::new();
        let page = SVGBackend::with_string(&mut text, size).into_drawing_area();
        page.fill(&WHITE).and_then(|()| draw(&page)).and_then(|()| page.present()).map_err(io::Error::other)?;
        drop(page);
        file.write_all(text.as_bytes())
    })
}

/// Some lines on one pair of axes, with their legend beside them.
pub struct Chart<'a> {
    pub title: &'a str,
    /// The names of the horizontal and vertical axes.
    pub axes: [&'a str; 2],
    /// Labels for x = 0, 1, 2 and so on. If there are any, the points are not joined.
    pub categories: &'a [&'a str],
    /// The lines. Points that are not finite are left out.
    pub series: Vec<Series>,
}

impl Chart<'_> {
    pub fn write(&self, path: &Path) -> Result<()> {
        write_svg(path, (760, 400), |page| self.draw(page))
    }

    fn draw(&self, page: &Page) -> DrawResult {
        let finite = |(_, points): &Series| Vec::from_iter(points.iter().copied().filter(|(x, y)| (x + y).is_finite()));
        let (xs, ys): (Vec<f64>, Vec<f64>) = self.series.iter().flat_map(finite).unzip();
        let (left, legend) = page.split_horizontally(590);
        let mut chart = ChartBuilder::on(&left)
            .caption(self.title, ("sans-serif", 19))
            .margin(12)
            .x_label_area_size(42)
            .y_label_area_size(84)
            .build_cartesian_2d(span(&xs, if self.categories.is_empty() { 0.0 } else { 0.06 }), span(&ys, 0.04))?;
        let category =
            |&x: &f64| self.categories.get(x as usize).filter(|_| x.fract() == 0.0).unwrap_or(&"").to_string();
        let mut mesh = chart.configure_mesh();
        if !self.categories.is_empty() {
            mesh.x_label_formatter(&category);
        }
        mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.08)).label_style(("sans-serif", 14));
        mesh.x_desc(self.axes[0]).y_desc(self.axes[1]).x_labels(8.max(self.categories.len() + 2)).y_labels(8).draw()?;
        for ((series, colour), top) in self.series.iter().zip(COLOURS.iter().cycle()).zip((56..).step_by(22)) {
            match self.categories {
                [] => chart.draw_series(LineSeries::new(finite(series), colour.stroke_width(2)))?,
                _ => chart
                    .draw_series(finite(series).into_iter().map(|it| Circle::new(it, 5, colour.stroke_width(2))))?,
            };
            legend.draw(&PathElement::new([(0, top), (20, top)], colour.stroke_width(3)))?;
            legend.draw(&Text::new(series.0.as_str(), (26, top - 6), ("sans-serif", 15)))?;
        }
        Ok(())
    }
}

/// The range of some values, widened at each end by a `margin` of itself.
fn span(values: &[f64], margin: f64) -> Range<f64> {
    let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
    let room = if high > low { margin * (high - low) } else { 0.5 };
    low - room..high + room
}
