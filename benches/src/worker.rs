//! Worker processes: one side, one workload or case, one JSON answer per request line.
//!
//! To profile one by hand: `yes time | head -50 | perf record backburn-benches worker burn-autodiff lstm`.

use crate::{Options, meter, step, stress};
use backburn_benches::models::Workload;
use burn::tensor::backend::AutodiffBackend;
use burn_autodiff::checkpoint::strategy::BalancedCheckpointing;
use serde::de::DeserializeOwned;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

#[cfg(not(feature = "ndarray"))]
pub type Inner = burn_flex::Flex;
#[cfg(feature = "ndarray")]
pub type Inner = burn_ndarray::NdArray;

/// The CPU seconds one request may take; unlike wall time, they do not depend on the load.
const CPU_LIMIT: f64 = 20.0;
/// A worker that uses next to no CPU for this long is deadlocked.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// What a worker measures.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Backburn,
    BurnAutodiff,
    /// The forward pass on the inner backend, which no decorator can beat.
    Floor,
}

impl Side {
    pub const ALL: [Self; 3] = [Self::Backburn, Self::BurnAutodiff, Self::Floor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Backburn => "backburn",
            Self::BurnAutodiff => "burn-autodiff",
            Self::Floor => "floor",
        }
    }
}

/// The worker's end. `options.names` is the side and the workload or case.
pub fn serve(options: &Options) -> Result<(), String> {
    fn with<B: AutodiffBackend>(name: &str) {
        match Workload::named(name) {
            Some(workload) => step::serve(&workload, step::trainer::<B>),
            None => answer(|_| serde_json::to_string(&stress::run::<B>(name))),
        }
    }
    let [side, name] = options.names.as_slice() else {
        return Err("usage: backburn-benches worker backburn|burn-autodiff|floor NAME".into());
    };
    let side = Side::ALL.into_iter().find(|known| known.name() == side).ok_or(format!("no side is called {side}"))?;
    match (side, options.balanced) {
        (Side::Backburn, false) => with::<backburn::Autodiff<Inner, backburn::NoCheckpointing>>(name),
        (Side::Backburn, true) => with::<backburn::Autodiff<Inner, backburn::BalancedCheckpointing>>(name),
        (Side::BurnAutodiff, false) => with::<burn_autodiff::Autodiff<Inner>>(name),
        (Side::BurnAutodiff, true) => with::<burn_autodiff::Autodiff<Inner, BalancedCheckpointing>>(name),
        (Side::Floor, _) => {
            step::serve(&Workload::named(name).ok_or(format!("no workload is called {name}"))?, step::floor)
        }
    }
    Ok(())
}

/// Answers each line of standard input with one line.
pub fn answer(mut respond: impl FnMut(&str) -> serde_json::Result<String>) {
    for request in io::stdin().lines().map_while(Result::ok) {
        println!("{}", respond(&request).expect("answers are plain data"));
    }
}

/// The parent's end. The process is ended when this is dropped.
pub struct Worker {
    side: Side,
    child: Child,
    answers: Receiver<String>,
    stderr: Option<JoinHandle<String>>,
}

impl Worker {
    pub fn start(side: Side, name: &str, options: &Options) -> Self {
        let mut child = Command::new(std::env::current_exe().expect("own path"))
            .args(["worker", side.name(), name])
            .args(options.balanced.then_some("--balanced"))
            .env("RAYON_NUM_THREADS", "1")
            .env("MATMUL_NUM_THREADS", "1")
            .env("RUST_BACKTRACE", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("start a worker");
        let stdout = BufReader::new(child.stdout.take().expect("piped"));
        let stderr = child.stderr.take().expect("piped");
        let (sender, answers) = channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let stderr = thread::spawn(|| io::read_to_string(stderr).unwrap_or_default());
        Self { side, child, answers, stderr: Some(stderr) }
    }

    /// The worker's answer, or why there was none.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &str) -> Result<T, String> {
        let pid = self.child.id();
        let cpu = || meter::cpu_clock(pid).unwrap_or(0.0);
        let cpu_at_start = cpu();
        let (mut busy_at, mut cpu_when_busy) = (Instant::now(), cpu_at_start);
        // A dead worker is reported below, through its closed output.
        let _ = writeln!(self.child.stdin.as_ref().expect("piped"), "{request}");
        let cause = loop {
            match self.answers.recv_timeout(Duration::from_millis(250)) {
                Ok(line) => return serde_json::from_str(&line).map_err(|error| error.to_string()),
                Err(RecvTimeoutError::Disconnected) => break self.last_words(),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let used = cpu();
            if used - cpu_at_start > CPU_LIMIT {
                break format!("over {CPU_LIMIT} s of CPU");
            } else if used - cpu_when_busy > 0.05 {
                (busy_at, cpu_when_busy) = (Instant::now(), used);
            } else if busy_at.elapsed() > IDLE_LIMIT {
                break format!("deadlock: idle for {IDLE_LIMIT:?}");
            }
        };
        let _ = self.child.kill();
        Err(format!("{}: {cause}", self.side.name()))
    }

    fn last_words(&mut self) -> String {
        let status = self.child.wait().expect("wait for a worker");
        let stderr = self.stderr.take().and_then(|reader| reader.join().ok());
        let stderr = stderr.unwrap_or_default();
        let mut lines = stderr.lines();
        let last = lines.rfind(|line| !line.is_empty() && !line.starts_with("note:"));
        format!("{} ({status})", last.unwrap_or("died"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
