//! A report as a picture.

use core::fmt;

use super::{MemoryReport, Phase};
use crate::meta::byte_size;

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 300.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = HEIGHT - 40.0;

/// Colours that stay apart under the common kinds of colour blindness.
const PHASES: [(Phase, &str, &str); 3] = [
    (Phase::Forward, "forward", "#0072b2"),
    (Phase::Backward, "backward", "#009e73"),
    (Phase::Recompute, "recompute", "#e69f00"),
];

impl MemoryReport {
    /// The timeline and the budget, as a standalone SVG document.
    pub fn svg(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            writeln!(
                f,
                r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12" fill="#222">"##
            )?;
            writeln!(f, r##"<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>"##)?;
            let extra = 100.0 * self.recompute_ratio();
            let title = format_args!("Activation memory: {}; {extra:.1} % extra work", self.headline());
            writeln!(f, r#"<text x="{LEFT}" y="22" font-size="14">{title}</text>"#)?;
            self.draw_scale(f)?;
            self.draw_timeline(f)?;
            self.draw_budget(f)?;
            writeln!(f, "</svg>")
        })
    }

    /// A budget far above the peak is left out, since it would flatten the curve.
    fn drawn_budget(&self) -> Option<usize> {
        (self.budget / 4 <= self.peak).then_some(self.budget)
    }

    fn ceiling(&self) -> usize {
        self.peak.max(self.drawn_budget().unwrap_or(0)).max(1)
    }

    fn height_of(&self, bytes: usize) -> f64 {
        BOTTOM - (BOTTOM - TOP) * bytes as f64 / self.ceiling() as f64
    }

    fn draw_scale(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..=4).map(|quarter| self.ceiling() / 4 * quarter).try_for_each(|bytes| {
            let y = self.height_of(bytes);
            writeln!(f, r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#ddd"/>"##)?;
            writeln!(f, r#"<text x="{}" y="{:.1}" text-anchor="end">{}</text>"#, LEFT - 8.0, y + 4.0, byte_size(bytes))
        })
    }

    fn draw_timeline(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pace = (RIGHT - LEFT) / self.timeline().len().max(1) as f64;
        let legend = BOTTOM + 24.0;
        for (place, (phase, name, colour)) in PHASES.into_iter().enumerate() {
            write!(f, r#"<path fill="{colour}" d=""#)?;
            for (index, sample) in self.timeline().iter().enumerate().filter(|(_, sample)| sample.phase == phase) {
                let (x, y) = (LEFT + pace * index as f64, self.height_of(sample.bytes));
                write!(f, "M{x:.2} {BOTTOM}V{y:.1}H{:.2}V{BOTTOM}z", x + pace)?;
            }
            let x = LEFT + 100.0 * place as f64;
            writeln!(f, r#"M{x} {legend}v-10h10v10z"/><text x="{}" y="{legend}">{name}</text>"#, x + 16.0)?;
        }
        writeln!(f, r#"<text x="{RIGHT}" y="{legend}" text-anchor="end">allocations, in order</text>"#)
    }

    fn draw_budget(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(y) = self.drawn_budget().map(|budget| self.height_of(budget)) else { return Ok(()) };
        writeln!(f, r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#c00" stroke-dasharray="6 4"/>"##)?;
        writeln!(f, r##"<text x="{RIGHT}" y="{:.1}" text-anchor="end" fill="#c00">budget</text>"##, y - 5.0)
    }
}
