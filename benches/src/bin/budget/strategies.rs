//! The `strategies` command: every strategy on the transformer, beside burn-autodiff's two.

use backburn::checkpoint::strategy::{Candidate, CheckpointStrategy, OpKind};
use backburn::{Autodiff, BalancedCheckpointing, with_budget};
use backburn_harness::units::{bytes, seconds};
use burn::tensor::backend::AutodiffBackend;
use burn_autodiff::checkpoint::strategy as peer;
use burn_flex::Flex;

use crate::measure::{Variant, compare, peak, step};
use crate::models::transformer;
use crate::plot::{Point, draw};

#[derive(Clone, Copy, Debug, Default)]
struct KeepProducts;

impl CheckpointStrategy for KeepProducts {
    fn recomputes(op: &Candidate) -> bool {
        !matches!(op.kind(), OpKind::Matmul | OpKind::Linear | OpKind::Conv)
    }
}

fn variant<A: AutodiffBackend>(regions: bool) -> Variant<'static> {
    let mut model = transformer::<A>(regions);
    Box::new(move || step(&mut *model))
}

pub fn report(file: Option<&String>) -> Result<(), String> {
    let mut plain = variant::<Autodiff<Flex>>(false);
    let (_, everything) = (plain(), peak(&mut plain));
    let mut rows = vec![
        ("burn-autodiff".to_string(), variant::<burn_autodiff::Autodiff<Flex>>(false)),
        (
            "burn-autodiff, balanced".into(),
            variant::<burn_autodiff::Autodiff<Flex, peer::BalancedCheckpointing>>(false),
        ),
        ("no checkpointing".into(), plain),
        ("balanced".into(), variant::<Autodiff<Flex, BalancedCheckpointing>>(false)),
        ("keep products".into(), variant::<Autodiff<Flex, KeepProducts>>(false)),
        ("a region per layer".into(), variant::<Autodiff<Flex>>(true)),
    ];
    for percent in [50, 25, 15] {
        let mut step = variant::<Autodiff<Flex>>(false);
        rows.push((
            format!("budget {percent} %"),
            Box::new(move || with_budget(everything * percent / 100, &mut step).0),
        ));
    }
    let (names, mut variants): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    println!("| strategy | peak | step | time / burn-autodiff's |\n|---|---|---|---|");
    let mut points = Vec::new();
    for (name, own) in names.into_iter().zip(compare(&mut variants)) {
        println!("| {name} | {} | {} | {:.2} |", bytes(own.peak as isize), seconds(own.seconds), own.slowdown);
        let is_peer = name.starts_with("burn-autodiff");
        points.push(Point { name, mebibytes: own.peak as f64 / f64::from(1 << 20), time: own.slowdown, is_peer });
    }
    file.map_or(Ok(()), |file| draw(&points, file).map_err(|error| format!("cannot draw {file}: {error}")))
}
