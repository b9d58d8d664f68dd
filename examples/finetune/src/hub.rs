//! Fetches distilgpt2 into Hugging Face's cache, which `HF_HOME` can move.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFResult};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::storage::{CONFIG, TOKENIZER, WEIGHTS};

const OWNER: &str = "distilbert";
const NAME: &str = "distilgpt2";

/// A fixed commit keeps the results repeatable, and lets a cached copy be used without the network.
const REVISION: &str = "2290a62682d06624634c1f46a6ad5be0f47f38aa";

/// Returns the folder that holds the model's files.
pub fn download() -> Result<PathBuf> {
    fetch_files().map_err(|error| {
        anyhow!(
            "cannot download {OWNER}/{NAME}: {error}\nCheck the network, or put its {CONFIG}, {TOKENIZER} and \
             {WEIGHTS} in a folder and pass --model DIR."
        )
    })
}

fn fetch_files() -> HFResult<PathBuf> {
    let repository = HFClientSync::new()?.model(OWNER, NAME);
    let fetch = |file| repository.download_file().filename(file).revision(REVISION).progress(Bar::new(file)).send();
    fetch(CONFIG)?;
    fetch(TOKENIZER)?;
    Ok(fetch(WEIGHTS)?.parent().expect("a file lies in a folder").to_owned())
}

/// Shows one download on stderr, when that is a terminal.
struct Bar(ProgressBar);

impl Bar {
    fn new(file: &'static str) -> Self {
        let style = ProgressStyle::with_template("downloading {msg} [{wide_bar}] {bytes}/{total_bytes}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid").progress_chars("=> "));
        Self(bar.with_message(file).with_finish(ProgressFinish::AndClear))
    }
}

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                files.iter().for_each(|file| self.0.set_position(file.bytes_completed))
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => self.0.set_position(*bytes_completed),
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}
