//! The caller's end of a worker process, which turns a crash or a hang into an error.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::meter;

/// A worker that uses next to no CPU for this long is deadlocked.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// How the thread pools of rayon, matrixmultiply, OpenMP and MKL are sized.
const POOL_SIZES: [&str; 4] = ["RAYON_NUM_THREADS", "MATMUL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"];

/// A running worker. The process is ended when this is dropped.
pub struct Worker {
    child: Child,
    cpu_limit: f64,
    idle_limit: Duration,
    answers: Receiver<String>,
    stderr: Option<JoinHandle<String>>,
}

impl Worker {
    /// Starts `command` with so many threads for its kernels.
    ///
    /// A request may take `cpu_limit` seconds of CPU; unlike those on the clock, they do not depend on the load.
    pub fn start(command: &mut Command, threads: usize, cpu_limit: f64) -> io::Result<Self> {
        let mut child = command
            .envs(POOL_SIZES.map(|name| (name, threads.to_string())))
            .env("RUST_BACKTRACE", "0")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let stdout = BufReader::new(child.stdout.take().expect("piped"));
        let stderr = child.stderr.take().expect("piped");
        let (sender, answers) = channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let stderr = thread::spawn(|| io::read_to_string(stderr).unwrap_or_default());
        Ok(Self { child, cpu_limit, idle_limit: IDLE_LIMIT, answers, stderr: Some(stderr) })
    }

    /// Lets the worker be idle for as long as it may be busy, since it waits for a compiler.
    pub fn patient(mut self) -> Self {
        self.idle_limit = Duration::from_secs_f64(self.cpu_limit);
        self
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
            if used - cpu_at_start > self.cpu_limit {
                break format!("over {} s of CPU", self.cpu_limit);
            } else if used - cpu_when_busy > 0.05 {
                (busy_at, cpu_when_busy) = (Instant::now(), used);
            } else if busy_at.elapsed() > self.idle_limit {
                break format!("deadlock: idle for {:?}", self.idle_limit);
            }
        };
        let _ = self.child.kill();
        Err(cause)
    }

    /// Waits, for a second at most, until no thread of the worker runs. A pool may spin long after its last job.
    pub fn wait_until_idle(&self) {
        // Longer than a tick of the scheduler, at which another process's clock moves.
        const PAUSE: Duration = Duration::from_millis(12);
        let (cpu, start) = (|| meter::cpu_clock(self.child.id()), Instant::now());
        while start.elapsed() < Duration::from_secs(1) {
            let before = cpu();
            thread::sleep(PAUSE);
            if cpu() == before {
                break;
            }
        }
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
