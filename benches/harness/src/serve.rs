//! The worker's end: one JSON answer for each line of standard input.
//!
//! | Request | Answer |
//! |---|---|
//! | `time` | [`Time`] |
//! | `memory` | [`Memory`]. It must come first, and taxes any `time` that follows |
//! | `launches` | [`Launches`], or `null` |
//! | `flops` | The floating-point operations of a step. Only PyTorch's worker knows them |
//! | `tensors FILE` | `null`, once [`Subject::tensors`] are in the file |
//! | `results FILE` | `null`, once the loss and the gradients are in the file |
//!
//! A worker that is given no argument prints the names of its workloads instead.

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::arrays::{self, Array};
use crate::meter;

/// Short steps are timed in bursts of about this many seconds.
const BURST: f64 = 0.02;

/// What a worker measures.
pub trait Subject {
    /// Runs one step to its end. If `read`, gives the loss and then the gradient of each trained tensor.
    fn step(&mut self, read: bool) -> Vec<Array>;

    /// The inputs and weights, from which a peer builds the same model.
    fn tensors(&self) -> Vec<Array> {
        Vec::new()
    }

    /// What one step asks of a GPU, if it runs on one.
    fn launches(&mut self) -> Option<Launches> {
        None
    }
}

/// The seconds of one step.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Time {
    /// On the processor, summed over all threads.
    pub cpu: f64,
    /// On the clock.
    pub wall: f64,
}

/// The heap in a step that is not the first.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Memory {
    /// The most bytes live above the parameters and data, gradients included.
    pub peak: isize,
}

/// The work that one step gives a GPU.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Launches {
    /// Kernels launched.
    pub kernels: usize,
    /// The sum of the sizes of all buffers that were reserved.
    pub bytes: f64,
}

/// Answers each line of standard input with one line.
pub fn answer(mut respond: impl FnMut(&str) -> Value) {
    for request in io::stdin().lines().map_while(Result::ok) {
        println!("{}", respond(&request));
    }
}

/// Prints the names of a worker's workloads.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> ExitCode {
    names.into_iter().for_each(|name| println!("{name}"));
    ExitCode::SUCCESS
}

/// Ends a worker that cannot follow its command line.
pub fn refuse(usage: &str) -> ExitCode {
    eprintln!("usage: {usage}. Without arguments, the workloads are listed");
    ExitCode::from(2)
}

/// Answers requests about what `make` builds. With `racers`, `time` is that of so many threads with a copy each.
pub fn serve(make: &(dyn Fn() -> Box<dyn Subject> + Sync), racers: Option<usize>) -> ExitCode {
    let (mut built, mut count) = (None, 1);
    answer(|request| {
        if request == "memory" {
            meter::start_counting();
        }
        let subject = &mut **built.get_or_insert_with(make);
        let save = |file, all: Vec<Array>| json!(arrays::write(Path::new(file), &all).expect("a writable file"));
        match request.split_once(' ').unwrap_or((request, "")) {
            ("time", "") => {
                let total = racers.map_or_else(|| burst(subject, count), |threads| race(threads, count, make));
                let each = Time { cpu: total.cpu / count as f64, wall: total.wall / count as f64 };
                count = ((BURST / each.wall).ceil() as usize).min(100 * count);
                json!(each)
            }
            ("memory", "") => json!(memory(subject)),
            ("launches", "") => json!(subject.launches()),
            ("tensors", file) => save(file, subject.tensors()),
            ("results", file) => save(file, subject.step(true)),
            _ => panic!("`{request}` is none of time, memory, launches, tensors FILE and results FILE"),
        }
    });
    ExitCode::SUCCESS
}

fn repeat(subject: &mut dyn Subject, count: usize) {
    (0..count).for_each(|_| drop(subject.step(false)));
}

fn burst(subject: &mut dyn Subject, count: usize) -> Time {
    let start = Instant::now();
    let cpu = meter::cpu_seconds(|| repeat(subject, count));
    Time { cpu, wall: start.elapsed().as_secs_f64() }
}

/// A race shows how long threads wait for each other, so both of its times are the clock's.
fn race(threads: usize, count: usize, make: &(dyn Fn() -> Box<dyn Subject> + Sync)) -> Time {
    let barrier = Barrier::new(threads);
    let run = || {
        let mut subject = make();
        barrier.wait();
        let start = Instant::now();
        repeat(&mut *subject, count);
        (start, Instant::now())
    };
    let (starts, ends): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        handles.into_iter().map(|handle| handle.join().expect("a racer")).unzip()
    });
    let wall = (*ends.iter().max().expect("a thread") - *starts.iter().min().expect("a thread")).as_secs_f64();
    Time { cpu: wall, wall }
}

fn memory(subject: &mut dyn Subject) -> Memory {
    // The first step also makes the backend's own lasting buffers.
    subject.step(false);
    let given = meter::live();
    meter::reset_peak();
    subject.step(false);
    Memory { peak: meter::peak() - given }
}
