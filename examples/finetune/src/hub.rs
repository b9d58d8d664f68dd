//! Fetches a model into Hugging Face's cache, which `HF_HOME` can move.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFResult};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::storage::{CONFIG, TOKENIZER, WEIGHTS};

pub const DISTILGPT2: &str = "distilbert/distilgpt2";
pub const SMOLLM2: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// A fixed commit keeps the results repeatable, and lets a cached copy be used without the network.
const REVISIONS: [(&str, &str); 2] =
    [(DISTILGPT2, "2290a62682d06624634c1f46a6ad5be0f47f38aa"), (SMOLLM2, "12fd25f77366fa6b3b4b768ec3050bf629380bac")];

/// The folder that holds the files of `model`: itself, or their download if it is no folder and reads as `OWNER/NAME`.
pub fn locate(model: &Path) -> Result<PathBuf> {
    let Some((owner, name)) = repository(model) else { return Ok(model.into()) };
    let pinned = REVISIONS.iter().find(|(known, _)| model == Path::new(known));
    fetch_files(owner, name, pinned.map_or("main", |(_, revision)| revision)).map_err(|error| {
        anyhow!(
            "{owner}/{name} is no folder, and cannot be downloaded: {error}\nCheck the name and the network, or put \
             its {CONFIG}, {TOKENIZER} and {WEIGHTS} in a folder and pass --model DIR."
        )
    })
}

/// A path into a folder that exists is taken for a slip, and is not sent to the hub.
fn repository(model: &Path) -> Option<(&str, &str)> {
    let (owner, name) = model.to_str()?.split_once('/')?;
    let is_name = |part: &str| part.starts_with(char::is_alphanumeric) && !part.contains(['/', '\\', ':']);
    (is_name(owner) && is_name(name) && !Path::new(owner).exists()).then_some((owner, name))
}

fn fetch_files(owner: &str, name: &str, revision: &str) -> HFResult<PathBuf> {
    let repository = HFClientSync::new()?.model(owner, name);
    let fetch = |file| repository.download_file().filename(file).revision(revision).progress(Bar::new(file)).send();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_owner_and_a_name_that_are_not_on_the_disk_mean_a_download() {
        assert_eq!(repository(Path::new(DISTILGPT2)), Some(("distilbert", "distilgpt2")));
        for path in ["model", "./model", "../model", "/model", "models/", "a/b/c", "src/missing"] {
            assert_eq!(repository(Path::new(path)), None, "{path}");
        }
    }
}
