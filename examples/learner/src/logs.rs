//! The logs of the metrics. burn-train 0.21 files the first epoch of a resumed run as epoch 1, over the real one.

use std::path::Path;

use burn_train::logger::{FileMetricLogger, MetricLogger};
use burn_train::metric::store::{EpochSummary, MetricsUpdate, Split};
use burn_train::metric::{MetricDefinition, NumericEntry};

pub struct Logs {
    files: FileMetricLogger,
    first_epoch: usize,
}

impl Logs {
    pub fn new(dir: &Path, first_epoch: usize) -> Self {
        Self { files: FileMetricLogger::new(dir), first_epoch }
    }
}

impl MetricLogger for Logs {
    fn log(&mut self, update: MetricsUpdate, epoch: usize, split: &Split) {
        self.files.log(update, epoch.max(self.first_epoch), split);
    }

    fn read_numeric(&mut self, name: &str, epoch: usize, split: &Split) -> Result<Vec<NumericEntry>, String> {
        self.files.read_numeric(name, epoch, split)
    }

    fn log_metric_definition(&mut self, definition: MetricDefinition) {
        self.files.log_metric_definition(definition);
    }

    fn log_epoch_summary(&mut self, summary: EpochSummary) {
        self.files.log_epoch_summary(summary);
    }
}
