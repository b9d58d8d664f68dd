//! Model-agnostic meta-learning on sine waves: `cargo run --release --example maml`.
//!
//! A network learns weights from which a few gradient steps fit a new wave. Its loss is measured after those steps, so
//! training differentiates through them. The baseline is trained on the same waves without them.

use std::f32::consts::PI;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use backburn::{Error, Parameters, grad};
use backburn_examples::{Curve, Mlp, Plot, Settings, Stroke, Training, check_in_f64};
use burn::prelude::{Backend, Tensor};
use burn::tensor::{DType, Distribution};
use clap::Parser;
use fastrand::Rng;

/// The points that a network is shown of a new wave.
const SHOTS: usize = 10;
/// Waves are seen from `-REACH` to `REACH`.
const REACH: f32 = 5.0;
const WAVES_PER_STEP: usize = 4;
const TEST_WAVES: usize = 200;
/// Of the adapted baseline's error.
const LARGEST_SHARE: f32 = 0.25;

type Network = Mlp<Training>;
/// One row for each point.
type Column = Tensor<Training, 2>;

#[derive(Parser)]
#[command(name = "maml", about = "Meta-learns sine waves, and checks that it adapts better than joint training")]
struct Options {
    #[command(flatten)]
    training: Settings,

    #[command(flatten)]
    adaptation: Adaptation,

    /// Where to write the plot
    #[arg(long, value_name = "FILE", default_value = "target/maml.svg")]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::Args)]
struct Adaptation {
    /// Gradient steps on a new wave
    #[arg(long, value_name = "N", default_value_t = 3)]
    inner_steps: usize,

    /// Their learning rate
    #[arg(long, value_name = "RATE", default_value_t = 0.01)]
    inner_rate: f32,
}

/// One task: `amplitude * sin(x - phase)`.
struct Wave {
    amplitude: f32,
    phase: f32,
    /// Where the wave is shown.
    support: Column,
    /// Where the fit is judged.
    query: Column,
}

impl Wave {
    fn random(rng: &mut Rng, dtype: DType) -> Self {
        let anywhere = Distribution::Uniform((-REACH).into(), REACH.into());
        let points = || Column::random([SHOTS, 1], anywhere, &Default::default()).cast(dtype);
        Self { amplitude: 0.1 + 4.9 * rng.f32(), phase: PI * rng.f32(), support: points(), query: points() }
    }

    fn at(&self, x: &Column) -> Column {
        (x.clone() - self.phase).sin() * self.amplitude
    }

    fn squared_error(&self, network: &Network, x: &Column) -> Tensor<Training, 1> {
        (network.forward(x.clone()) - self.at(x)).square().mean()
    }
}

impl Adaptation {
    /// The network after gradient steps on the wave. Its weights stay functions of the original ones.
    fn apply(self, network: &Network, wave: &Wave) -> Result<Network, Error> {
        let mut weights = Parameters::of(network);
        for _ in 0..self.inner_steps {
            let slopes = grad(&wave.squared_error(&weights.bind(network), &wave.support), &weights)?;
            weights = weights.zip_map(&slopes, |weight, slope| weight - slope * self.inner_rate);
        }
        Ok(weights.bind(network))
    }

    /// The mean error that is left after adapting to each wave.
    fn loss(self, network: &Network, waves: &[Wave]) -> Result<Tensor<Training, 1>, Error> {
        let errors = waves.iter().map(|wave| Ok(wave.squared_error(&self.apply(network, wave)?, &wave.query)));
        Ok(Tensor::cat(errors.collect::<Result<_, Error>>()?, 0).mean())
    }
}

fn main() -> Result<()> {
    let Options { training, adaptation, out } = Options::parse();
    let device = Default::default();
    Training::seed(&device, training.seed);
    let mut rng = Rng::with_seed(training.seed);
    let mut waves = |count, dtype| (0..count).map(|_| Wave::random(&mut rng, dtype)).collect::<Vec<_>>();
    let untrained = Network::new(&[1, 40, 40, 1], &device);

    // A first-order shortcut would learn too, but would fail here.
    let precise = waves(1, DType::F64);
    check_in_f64(&untrained, |network| adaptation.loss(network, &precise).expect("the network has second derivatives"))
        .context("the gradient through the adaptation disagrees with finite differences")?;
    println!("the gradient through the adaptation agrees with finite differences");

    let mut train = |name, adaptation: Adaptation| {
        println!("{name}:");
        training.minimise(untrained.clone(), |network| adaptation.loss(network, &waves(WAVES_PER_STEP, DType::F32)))
    };
    let baseline = train("baseline", Adaptation { inner_steps: 0, ..adaptation })?;
    let maml = train("MAML", adaptation)?;

    let unseen = waves(TEST_WAVES, DType::F32);
    plot(&maml, &baseline, adaptation, &unseen[0])?.save(&out)?;
    let error = adaptation.loss(&maml, &unseen)?.into_scalar();
    let baseline_error = adaptation.loss(&baseline, &unseen)?.into_scalar();
    println!("squared error after adapting: {error:.3}, against the baseline's {baseline_error:.3}");
    ensure!(error <= LARGEST_SHARE * baseline_error, "it is above {LARGEST_SHARE} of the baseline's; try more --steps");
    Ok(())
}

fn plot(maml: &Network, baseline: &Network, adaptation: Adaptation, wave: &Wave) -> Result<Plot, Error> {
    let grid: [_; 101] = std::array::from_fn(|index| [REACH * (index as f32 / 50.0 - 1.0)]);
    let x = Column::from_floats(grid, &Default::default());
    let curve =
        |label, stroke, x: &Column, y: Column| Curve::new(label, stroke, x.to_data().iter(), y.to_data().iter());
    let fit = |label, network: Network| curve(label, Stroke::Result, &x, network.forward(x.clone()));
    let curves = vec![
        fit("MAML, adapted", adaptation.apply(maml, wave)?),
        fit("baseline, adapted", adaptation.apply(baseline, wave)?),
        curve("the wave", Stroke::Reference, &x, wave.at(&x)),
        curve("the points shown", Stroke::Dots, &wave.support, wave.at(&wave.support)),
    ];
    Ok(Plot { title: "Fitting an unseen wave in a few gradient steps", axes: ["x", "y"], curves })
}
