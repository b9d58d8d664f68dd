//! The bytes that are alive at each step, as bars that link to their steps.

use core::fmt::{self, Display};

use super::Survey;
use crate::meta::byte_size;

/// Where there are more steps, a bar stands for the highest of several.
const MOST_BARS: usize = 600;
const HEIGHT: f64 = 100.0;

impl Survey<'_> {
    pub(super) fn timeline(&self) -> impl Display {
        fmt::from_fn(|f| {
            let (timeline, peak) = (&self.costs.timeline, self.costs.peak().max(1) as f64);
            let per_bar = timeline.len().div_ceil(MOST_BARS).max(1);
            let bars = timeline.len().div_ceil(per_bar).max(1);
            write!(f, "<svg class=timeline viewBox=\"0 0 {bars} {HEIGHT}\" preserveAspectRatio=none>")?;
            for (bar, alive) in timeline.chunks(per_bar).enumerate() {
                let Some((number, &bytes)) = (bar * per_bar..).zip(alive).max_by_key(|(_, bytes)| **bytes) else {
                    continue;
                };
                let (step, height) = (&self.program.steps[number], bytes as f64 / peak * HEIGHT);
                let (value, pass) =
                    (step.results.start, if self.program.is_backward(number) { "backward" } else { "forward" });
                write!(f, "<a href=\"#v{value}\"><title>%{value} {}: {}</title>", step.op.name(), byte_size(bytes))?;
                write!(f, "<rect class={pass} x={bar} y={:.1} width=1 height=\"{height:.1}\"/></a>", HEIGHT - height)?;
            }
            let fed = self.costs.feeds as f64 / peak * HEIGHT;
            write!(f, "<rect class=feeds y={:.1} width={bars} height=\"{fed:.1}\"/></svg>", HEIGHT - fed)
        })
    }
}
