//! Draws the ratios of a table of times, as SVG.

use anyhow::Result;
use plotters::prelude::*;

use super::cells::{Side, ratio_in};
use super::page::Table;

/// Okabe and Ito's colours, which the colour-blind can tell apart. The last is drawn on top.
const SERIES: [(Side, RGBColor); 4] = [
    (Side::PyTorch, RGBColor(0xd5, 0x5e, 0x00)),
    (Side::Candle, RGBColor(0x00, 0x9e, 0x73)),
    (Side::Balanced, RGBColor(0x56, 0xb4, 0xe9)),
    (Side::Backburn, RGBColor(0x00, 0x42, 0x82)),
];

const FONT: (&str, i32) = ("sans-serif", 15);

pub fn svg(table: &Table) -> Result<String> {
    let mut svg = String::new();
    draw(table, &mut svg)?;
    Ok(svg)
}

fn draw(table: &Table, svg: &mut String) -> Result<()> {
    // From the bottom up, and without the rows that burn-autodiff cannot run.
    let rows: Vec<_> = table.rows.iter().rev().filter(|row| row.iter().any(|cell| ratio_in(cell).is_some())).collect();
    let ratios = || rows.iter().flat_map(|row| row.iter()).filter_map(|cell| ratio_in(cell));
    let span = (ratios().fold(0.5, f64::min) / 2.0).max(1e-4)..ratios().fold(1.0, f64::max) * 2.0;
    let top = rows.len() as i32;

    let area = SVGBackend::with_string(svg, (760, 150 + 26 * top as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("A training step on one thread: further left is faster", ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(110)
        .build_cartesian_2d(span.log_scale(), -1..top)?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .label_style(FONT)
        .x_desc("time / burn-autodiff's on burn-flex")
        .x_label_formatter(&|ratio| format!("{}", *ratio as f32))
        .y_labels(rows.len() + 2)
        .y_label_formatter(&|&height| rows.get(height as usize).map_or_else(String::new, |row| row[0].clone()))
        .draw()?;
    chart.draw_series([PathElement::new([(1.0, -1), (1.0, top)], BLACK)])?;

    for (side, colour) in SERIES {
        let Some(column) = table.heading.iter().position(|label| label == side.label()) else { continue };
        let points = rows.iter().zip(0..).filter_map(|(row, height)| Some((ratio_in(row.get(column)?)?, height)));
        let series = chart.draw_series(points.map(|point| Circle::new(point, 5, colour.filled())))?;
        series.label(side.label()).legend(move |(x, y)| Circle::new((x + 10, y), 5, colour.filled()));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::LowerLeft).label_font(FONT).border_style(BLACK).draw()?;
    Ok(area.present()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rows_with_a_ratio_are_drawn_and_their_names_stay_text() {
        let markdown = "| Workload | backburn |\n|---|---|\n| <lstm> | 4 ms (0.25) |\n| audio | 9 ms |";
        let svg = svg(&Table::parse(markdown)).unwrap();
        assert!(svg.contains("&lt;lstm&gt;") && !svg.contains("audio"), "{svg}");
    }
}
