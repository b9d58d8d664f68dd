//! Peak memory against step time, as an SVG file.

use std::error::Error;

use plotters::prelude::*;

pub struct Point {
    pub name: String,
    pub mebibytes: f64,
    pub time: f64,
    pub is_peer: bool,
}

const OURS: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const PEER: RGBColor = RGBColor(0xd5, 0x5e, 0x00);

pub fn draw(points: &[Point], file: &str) -> Result<(), Box<dyn Error>> {
    let highest = |measure: fn(&Point) -> f64| points.iter().map(measure).fold(0.0, f64::max);
    let fastest = points.iter().map(|point| point.time).fold(f64::MAX, f64::min);
    let area = SVGBackend::new(file, (760, 420)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("A 12-layer transformer with dropout: lower and further left is better", ("sans-serif", 18))
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(56)
        .build_cartesian_2d(
            0.0..1.2 * highest(|point| point.mebibytes),
            fastest - 0.1..highest(|point| point.time) + 0.1,
        )?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(("sans-serif", 14))
        .x_desc("peak MiB, less parameters and their gradients")
        .y_desc("step time / burn-autodiff's")
        .draw()?;
    chart.draw_series(points.iter().map(|point| {
        let colour = if point.is_peer { PEER } else { OURS };
        EmptyElement::at((point.mebibytes, point.time))
            + Circle::new((0, 0), 4, colour.filled())
            + Text::new(point.name.clone(), (8, -6), ("sans-serif", 14).into_font().color(&colour))
    }))?;
    Ok(area.present()?)
}
