//! Counts kernel launches and reserved buffers, which CubeCL shows only in its log.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use backburn_harness::serve::Launches;
use burn::tensor::backend::Backend;
use cubecl_runtime::config::{CubeClRuntimeConfig, RuntimeConfig};
use log::{Level, LevelFilter, Log, Metadata, Record};
use serde_json::json;

use crate::Inner;

/// The log is written by a thread of its own and cannot be flushed. It has caught up once it is silent for this long.
const SILENCE: Duration = Duration::from_millis(150);

/// `None` until [`listen`].
static SEEN: Mutex<Option<Launches>> = Mutex::new(None);

struct Listener;

impl Log for Listener {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() == Level::Info && metadata.target().starts_with("cubecl")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata())
            && let Some(seen) = SEEN.lock().expect("no holder panics").as_mut()
        {
            note(seen, &record.args().to_string());
        }
    }

    fn flush(&self) {}
}

fn note(seen: &mut Launches, line: &str) {
    if line.starts_with("Executing ") {
        seen.kernels += 1;
    } else if let Some(size) = line.strip_prefix("[Main GPU Memory] Reserved memory ") {
        seen.bytes += bytes(size).expect("a size such as `1.50 MB`");
    }
}

fn bytes(text: &str) -> Option<f64> {
    let mut words = text.split(' ');
    let (number, unit) = (words.next()?.parse::<f64>().ok()?, words.next()?);
    let thousands = ["B", "KB", "MB", "GB"].iter().position(|&known| known == unit)?;
    Some(number * 1000f64.powi(thousands as i32))
}

/// Turns the log on. It must come before the device's first use.
pub fn listen() {
    let config = json!({
        "profiling": { "logger": { "level": "minimal", "log": "info" } },
        // The persistent pool does not log the size of a new buffer.
        "memory": { "logger": { "level": "full", "log": "info" }, "persistent_memory": "disabled" },
    });
    CubeClRuntimeConfig::set(serde_json::from_value(config).expect("CubeCL knows these settings"));
    log::set_logger(&Listener).expect("there is no other logger");
    log::set_max_level(LevelFilter::Info);
    *SEEN.lock().expect("no holder panics") = Some(Launches::default());
}

/// What `work` asks of the device, or `None` if the log shows nothing of it.
pub fn count(work: impl FnOnce()) -> Option<Launches> {
    let before = settled()?;
    work();
    let after = settled()?;
    let added = Launches { kernels: after.kernels - before.kernels, bytes: after.bytes - before.bytes };
    (added.kernels > 0 && added.bytes > 0.0).then_some(added)
}

fn settled() -> Option<Launches> {
    Inner::sync(&Default::default()).expect("the device works");
    let seen = || *SEEN.lock().expect("no holder panics");
    loop {
        let earlier = seen();
        thread::sleep(SILENCE);
        if seen() == earlier {
            return earlier;
        }
    }
}
