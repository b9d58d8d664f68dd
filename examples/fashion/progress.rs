//! Reports on training: a line on stdout for each epoch, and a bar on stderr when that is a terminal.

use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::memory::Peak;
use crate::options::{InnerBackend, Options};

pub struct Progress {
    bar: ProgressBar,
    started: Instant,
    memory: Peak,
    /// The allocator cannot see tensors that live on a device.
    memory_is_host_only: bool,
    epochs: usize,
    /// Counted from 1, as are the lines.
    epoch: usize,
    /// Of the current epoch.
    loss_sum: f64,
    /// Of the current epoch.
    step_times: Vec<Duration>,
}

impl Progress {
    pub fn start(options: &Options, steps_per_epoch: usize) -> Self {
        let style = ProgressStyle::with_template("[{wide_bar}] {pos}/{len}  {msg}").expect("the template is valid");
        Self {
            bar: ProgressBar::new(steps_per_epoch as u64).with_style(style.progress_chars("=> ")),
            started: Instant::now(),
            memory: Peak::from_now(),
            memory_is_host_only: options.backend == InnerBackend::Wgpu,
            epochs: options.epochs,
            epoch: 1,
            loss_sum: 0.0,
            step_times: Vec::new(),
        }
    }

    pub fn record_step(&mut self, loss: f64, time: Duration) {
        self.loss_sum += loss;
        self.step_times.push(time);
        self.bar.set_message(self.status(time));
        self.bar.inc(1);
    }

    /// Prints the epoch's mean loss and its median step time, which a GPU's first, compiling steps do not distort.
    pub fn finish_epoch(&mut self) {
        self.step_times.sort_unstable();
        let status = self.status(self.step_times[self.step_times.len() / 2]);
        self.bar.finish_and_clear();
        println!("{status}");

        self.epoch += 1;
        self.loss_sum = 0.0;
        self.step_times.clear();
        if self.epoch <= self.epochs {
            self.bar.reset();
        }
    }

    pub fn finish(self) {
        let scope = if self.memory_is_host_only { "host memory only, without the device's" } else { "heap" };
        println!("training time: {:.1} s", self.started.elapsed().as_secs_f64());
        println!("peak memory: {} above the loaded images ({scope})", self.peak());
    }

    fn status(&self, step_time: Duration) -> String {
        let Self { epoch, epochs, .. } = self;
        let loss = self.loss_sum / self.step_times.len() as f64;
        let milliseconds = step_time.as_secs_f64() * 1e3;
        let label = if self.memory_is_host_only { "host peak" } else { "peak" };
        format!("epoch {epoch}/{epochs}  loss {loss:.3}  step {milliseconds:.1} ms  {label} {}", self.peak())
    }

    fn peak(&self) -> HumanBytes {
        HumanBytes(self.memory.bytes() as u64)
    }
}
