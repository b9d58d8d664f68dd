//! Curves on one pair of axes, as an SVG file.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use plotters::data::float::FloatPrettyPrinter;
use plotters::element::DashedPathElement;
use plotters::prelude::*;

/// Colours that stay apart for colour-blind readers.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0x00, 0x72, 0xb2), RGBColor(0xd5, 0x5e, 0x00), RGBColor(0x00, 0x9e, 0x73), RGBColor(0xcc, 0x79, 0xa7)];
const FONT: (&str, u32) = ("sans-serif", 16);
// In pixels.
const DASH: u32 = 6;
const GAP: u32 = 5;
const RADIUS: u32 = 4;

/// How a curve is drawn.
#[derive(Clone, Copy, Debug)]
pub enum Stroke {
    /// A line in the next colour, for a result.
    Result,
    /// A dashed black line, for what results are compared with.
    Reference,
    /// Black dots, for data.
    Dots,
}

/// A series of points.
#[derive(Clone, Debug)]
pub struct Curve {
    label: String,
    stroke: Stroke,
    points: Vec<(f32, f32)>,
}

impl Curve {
    /// A curve through each `x` and its `y`, if that is finite. An empty label keeps it out of the legend.
    pub fn new(
        label: impl Into<String>,
        stroke: Stroke,
        x: impl IntoIterator<Item = f32>,
        y: impl IntoIterator<Item = f32>,
    ) -> Self {
        Self { label: label.into(), stroke, points: x.into_iter().zip(y).filter(|(_, y)| y.is_finite()).collect() }
    }
}

/// A chart.
#[derive(Clone, Debug)]
pub struct Plot {
    /// What it shows.
    pub title: &'static str,
    /// The names of the horizontal and the vertical axis.
    pub axes: [&'static str; 2],
    /// Drawn in this order.
    pub curves: Vec<Curve>,
}

impl Plot {
    /// Writes the chart to `file`, whose folder is made if need be.
    pub fn save(&self, file: &Path) -> Result<()> {
        let mut svg = String::new();
        self.draw(&mut svg)?;
        (file.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(file, svg))
            .with_context(|| format!("cannot write {}; name another file with --out", file.display()))?;
        println!("plot: {}", file.display());
        Ok(())
    }

    fn draw(&self, svg: &mut String) -> Result<()> {
        let area = SVGBackend::with_string(svg, (760, 420)).into_drawing_area();
        area.fill(&WHITE)?;
        // The legend goes into the room above the curves.
        let heights = self.span(|point| point.1);
        let height = heights.end - heights.start;
        let mut chart = ChartBuilder::on(&area)
            .caption(self.title, (FONT.0, 20))
            .margin(16)
            .margin_right(32)
            .x_label_area_size(44)
            .y_label_area_size(56)
            .build_cartesian_2d(
                self.span(|point| point.0),
                heights.start - 0.05 * height..heights.end + 0.5 * height,
            )?;
        let numbers = FloatPrettyPrinter { allow_scientific: false, min_decimal: 0, max_decimal: 2 };
        chart
            .configure_mesh()
            .disable_mesh()
            .label_style(FONT)
            .x_label_formatter(&|&x| numbers.print(x.into()))
            .x_desc(self.axes[0])
            .y_desc(self.axes[1])
            .draw()?;

        let mut colours = COLOURS.iter().cycle();
        for Curve { label, stroke, points } in &self.curves {
            let style = match stroke {
                Stroke::Result => colours.next().expect("the colours cycle").stroke_width(3),
                Stroke::Reference | Stroke::Dots => BLACK.filled(),
            };
            let points = points.iter().copied();
            let series = match stroke {
                Stroke::Result => chart.draw_series(LineSeries::new(points, style)),
                Stroke::Reference => chart.draw_series(DashedLineSeries::new(points, DASH, GAP, style)),
                Stroke::Dots => chart.draw_series(points.map(|point| Circle::new(point, RADIUS, style))),
            }?;
            if !label.is_empty() {
                let line = |(x, y)| [(x, y), (x + 20, y)];
                match stroke {
                    Stroke::Result => series.legend(move |at| PathElement::new(line(at), style)),
                    Stroke::Reference => series.legend(move |at| DashedPathElement::new(line(at), DASH, GAP, style)),
                    Stroke::Dots => series.legend(move |(x, y)| Circle::new((x + 10, y), RADIUS, style)),
                }
                .label(label);
            }
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).label_font(FONT).draw()?;
        Ok(area.present()?)
    }

    fn span(&self, coordinate: fn(&(f32, f32)) -> f32) -> Range<f32> {
        let values = || self.curves.iter().flat_map(|curve| &curve.points).map(coordinate);
        values().fold(f32::MAX, f32::min)..values().fold(f32::MIN, f32::max)
    }
}
