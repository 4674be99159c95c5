//! Plots of a plane, side by side, as SVG.

use std::io::{self, Write};
use std::path::Path;

use evia::Result;
use evia::data::replace;
use plotters::prelude::*;

use super::chart::COLOURS;

/// The width of a panel, and the height of the legend.
const SIZES: [u32; 2] = [270, 28];

/// Some points in one colour.
#[derive(Clone, Debug)]
pub struct Marks {
    /// Their place in the legend.
    pub kind: usize,
    /// Both coordinates of each in turn.
    pub points: Vec<f32>,
    /// Whether they are a path, with a dot at its end.
    pub is_path: bool,
}

/// One plot.
#[derive(Clone, Debug, Default)]
pub struct Panel {
    /// What it shows.
    pub title: String,
    /// A density on a grid, from the bottom row up, or nothing.
    pub shade: Vec<Vec<f64>>,
    /// What is drawn over it.
    pub marks: Vec<Marks>,
}

/// Plots on the same axes, with one legend.
#[derive(Debug)]
pub struct Panels<'a> {
    /// The plots, row by row.
    pub panels: Vec<Panel>,
    /// How many are in a row.
    pub columns: usize,
    /// How far each axis goes either side of zero. Points beyond are left out.
    pub reach: [f32; 2],
    /// The name of each kind of mark.
    pub legend: &'a [&'a str],
}

impl Panels<'_> {
    /// Writes them as an SVG file.
    pub fn write(&self, path: &Path) -> Result<()> {
        replace(path, |file| file.write_all(self.svg().map_err(io::Error::other)?.as_bytes()))
    }

    fn svg(&self) -> std::result::Result<String, DrawingAreaErrorKind<io::Error>> {
        let ([across, up], rows) = (self.reach, self.panels.len().div_ceil(self.columns));
        let height = ((SIZES[0] - 40) as f32 * up / across) as u32 + 62;
        let mut text = String::new();
        let size = (SIZES[0] * self.columns as u32, height * rows as u32 + SIZES[1]);
        let page = SVGBackend::with_string(&mut text, size).into_drawing_area();
        page.fill(&WHITE)?;
        let (legend, body) = page.split_vertically(SIZES[1]);
        let mut left = 20;
        for (name, colour) in self.legend.iter().zip(COLOURS) {
            legend.draw(&Circle::new((left, 15), 5, colour.filled()))?;
            legend.draw(&Text::new(*name, (left + 10, 9), ("sans-serif", 15)))?;
            left += 40 + 7 * name.chars().count() as i32;
        }
        for (panel, area) in self.panels.iter().zip(body.split_evenly((rows, self.columns))) {
            let mut chart = ChartBuilder::on(&area)
                .caption(&panel.title, ("sans-serif", 15))
                .margin(6)
                .x_label_area_size(22)
                .y_label_area_size(28)
                .build_cartesian_2d(-across..across, -up..up)?;
            let peak = panel.shade.iter().flatten().copied().fold(0.0, f64::max);
            for (row, cells) in panel.shade.iter().enumerate() {
                let corner = |column: usize, row: usize| {
                    let shares = [column as f32 / cells.len() as f32, row as f32 / panel.shade.len() as f32];
                    (across * (2.0 * shares[0] - 1.0), up * (2.0 * shares[1] - 1.0))
                };
                // The root lets the tails show.
                let depths = cells.iter().map(|it| (0.7 * (it / peak).sqrt() * 100.0).round() / 100.0).enumerate();
                chart.draw_series(depths.filter(|(_, depth)| *depth > 0.02).map(|(column, depth)| {
                    Rectangle::new([corner(column, row), corner(column + 1, row + 1)], BLACK.mix(depth).filled())
                }))?;
            }
            let label = |it: &f32| it.to_string();
            let mut mesh = chart.configure_mesh();
            mesh.disable_mesh().x_labels(5).y_labels(5).x_label_formatter(&label).y_label_formatter(&label).draw()?;
            for Marks { kind, points, is_path } in &panel.marks {
                let points =
                    points.chunks(2).map(|it| (it[0], it[1])).filter(|(x, y)| x.abs() < across && y.abs() < up);
                let colour = COLOURS[kind % COLOURS.len()];
                if *is_path {
                    chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(1)))?;
                    chart.draw_series(points.clone().next_back().map(|it| Circle::new(it, 3, colour.filled())))?;
                } else {
                    chart.draw_series(points.map(|it| Circle::new(it, 1, colour.mix(0.7).filled())))?;
                }
            }
        }
        page.present()?;
        drop((legend, body, page));
        Ok(text)
    }
}
