//! The predicted peak of the transformer's step, beside the allocator's.

use backburn::program::{Feeds, Tracer};
use backburn::{Error, Trace};
use backburn_harness::meter;
use backburn_workloads::models::{Spec, Workload, transformer};
use burn_flex::Flex;

use crate::verdict;

pub fn report() -> Result<bool, Error> {
    let Some(Spec::Transformer { batch, seq, width, layers, vocab }) =
        Workload::named("transformer").map(|workload| workload.spec)
    else {
        unreachable!("the workload is a transformer")
    };
    let forward = Tracer::<Trace<Flex>>::capture(&Default::default(), |tracer| {
        let twin = transformer::task(batch, seq, width, layers, vocab);
        let loss = (twin.loss)(&tracer.module("model", twin.module));
        tracer.output("loss", loss);
    })?;
    let step = forward.gradient(&["loss"], &["model"])?;
    let inferred = step.infer(&[])?;

    meter::start_counting();
    let before = meter::live();
    let model = transformer::task::<Flex>(batch, seq, width, layers, vocab).module;
    let feeds = Feeds::new().module("model", &model);
    meter::reset_peak();
    step.eval_all(feeds)?;
    let (predicted, measured) = (inferred.peak_bytes() as f64, (meter::peak() - before) as f64);
    println!("step of the transformer: {inferred}; the allocator's peak is {:.1} MiB", measured / f64::from(1 << 20));
    Ok(verdict("  predicted / measured", predicted / measured, 0.9..=1.1))
}
