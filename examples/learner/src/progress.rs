//! A line for each epoch. Without its terminal interface, burn-train prints one for each batch.

use burn_train::metric::MetricDefinition;
use burn_train::renderer::{
    EvaluationName, EvaluationProgress, MetricState, MetricsRenderer, MetricsRendererEvaluation,
    MetricsRendererTraining, ProgressType, TrainingProgress,
};

pub struct EachEpoch;

impl MetricsRendererTraining for EachEpoch {
    fn update_train(&mut self, _: MetricState) {}

    fn update_valid(&mut self, _: MetricState) {}

    fn render_train(
        &mut self,
        TrainingProgress { global_progress, iteration, .. }: TrainingProgress,
        _: Vec<ProgressType>,
    ) {
        if iteration == Some(1) {
            println!("epoch {}/{}", global_progress.items_processed, global_progress.items_total);
        }
    }

    fn render_valid(&mut self, _: TrainingProgress, _: Vec<ProgressType>) {}
}

impl MetricsRendererEvaluation for EachEpoch {
    fn update_test(&mut self, _: EvaluationName, _: MetricState) {}

    fn render_test(&mut self, _: EvaluationProgress, _: Vec<ProgressType>) {}
}

impl MetricsRenderer for EachEpoch {
    fn manual_close(&mut self) {}

    fn register_metric(&mut self, _: MetricDefinition) {}
}
