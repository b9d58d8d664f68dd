//! The sides of a comparison, and their figures as the cells of a row.

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Side {
    Backburn,
    Balanced,
    Compiled,
    BurnAutodiff,
    BurnAutodiffBalanced,
    Candle,
    PyTorch,
    TorchCompile,
    Jax,
}

impl Side {
    pub fn label(self) -> &'static str {
        match self {
            Self::Backburn => "backburn",
            Self::Balanced => "backburn, balanced",
            Self::Compiled => "backburn, compiled",
            Self::BurnAutodiff => "burn-autodiff",
            Self::BurnAutodiffBalanced => "burn-autodiff, balanced",
            Self::Candle => "candle",
            Self::PyTorch => "PyTorch",
            Self::TorchCompile => "`torch.compile`",
            Self::Jax => "JAX",
        }
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Backburn | Self::Balanced | Self::Compiled)
    }

    /// Whether it has kernels of its own, in place of the inner backend's.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Candle | Self::PyTorch) || self.compiles()
    }

    /// Whether it is a peer that compiles the step. Such a side is only timed.
    pub fn compiles(self) -> bool {
        matches!(self, Self::TorchCompile | Self::Jax)
    }
}

/// Why a side has no figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    NotRun,
    Fails,
    Wrong,
}

/// A figure above this share of another does not beat it.
const TIE: f64 = 0.9;

/// What was measured of one side.
pub type Figure = (Side, Result<f64, Gap>);

/// Each figure with its ratio to that of `base`. A peer's is bold if it beats backburn's under the same strategy,
/// and the compiled step too if that is among them.
pub fn cells(figures: &[Figure], base: Side, show: fn(f64) -> String) -> Vec<String> {
    let of = |wanted: Side| figures.iter().find(|(side, _)| *side == wanted).and_then(|(_, figure)| figure.ok());
    let cell = |&(side, figure): &Figure| {
        let value = match figure {
            Ok(value) => value,
            Err(Gap::NotRun) => return "–".into(),
            Err(Gap::Fails) => return "fails".into(),
            Err(Gap::Wrong) => return "wrong".into(),
        };
        let text = match of(base).filter(|_| side != base) {
            Some(base) => with_ratio(&show(value), value / base),
            None => show(value),
        };
        let rival = if side == Side::BurnAutodiffBalanced { Side::Balanced } else { Side::Backburn };
        let best = [rival, Side::Compiled].into_iter().filter_map(of).reduce(f64::min);
        if !side.is_ours() && best.is_some_and(|ours| value < TIE * ours) { format!("**{text}**") } else { text }
    };
    figures.iter().map(cell).collect()
}

pub fn with_ratio(figure: &str, ratio: f64) -> String {
    format!("{figure} ({ratio:.*})", if ratio < 0.1 { 3 } else { 2 })
}

/// The ratio that a cell shows.
pub fn ratio_in(cell: &str) -> Option<f64> {
    cell.split(['(', ')']).nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(ours: f64, base: Result<f64, Gap>, pytorch: f64) -> Vec<String> {
        let figures = [(Side::Backburn, Ok(ours)), (Side::BurnAutodiff, base), (Side::PyTorch, Ok(pytorch))];
        cells(&figures, Side::BurnAutodiff, |value| value.to_string())
    }

    #[test]
    fn a_peer_that_wins_is_bold() {
        assert_eq!(row(4.0, Ok(40.0), 2.0), ["4 (0.10)", "40", "**2 (0.050)**"]);
        assert_eq!(ratio_in("**2 (0.050)**"), Some(0.05));
    }

    #[test]
    fn there_is_no_ratio_to_a_side_that_is_wrong() {
        assert_eq!(row(4.0, Err(Gap::Wrong), 8.0), ["4", "wrong", "8"]);
        assert_eq!(ratio_in("4"), None);
    }
}
