//! Running a test on several ranks of this machine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, thread};

use backburn_mpi::Job;
use tempfile::TempDir;

/// Set for the ranks, to a folder that they share with the test.
const FOLDER: &str = "BACKBURN_TEST_FOLDER";

/// A job that hangs is stopped.
const OPTIONS: &str =
    "--allow-run-as-root --oversubscribe --bind-to none --timeout 120 --mca pml ob1 --mca mpi_yield_when_idle 1";

/// Shared memory and the loopback interface alone.
const LOCAL: &str = "--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo --mca btl";

/// How long a rank waits for the others.
const PATIENCE: Duration = Duration::from_secs(100);

pub struct Ranks {
    folder: TempDir,
}

pub struct Outcome {
    pub succeeded: bool,
    pub output: String,
}

impl Ranks {
    /// In a rank, runs `body` and gives `None`. In the test itself, gives the means to start the ranks.
    pub fn running(body: impl FnOnce(&Job, &Path)) -> Option<Self> {
        Self::waiting_for(PATIENCE, body)
    }

    /// Like [`running`](Self::running), for ranks that wait so long for each other.
    pub fn waiting_for(patience: Duration, body: impl FnOnce(&Job, &Path)) -> Option<Self> {
        let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else {
            return Some(Self { folder: TempDir::new().unwrap() });
        };
        body(&Job::start().unwrap().with_timeout(patience), &folder);
        None
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Two ranks share memory, and more use TCP.
    pub fn launch(&self, count: usize) -> Outcome {
        let transport = if count > 2 { "self,tcp" } else { "self,vader" };
        self.launch_by(Command::new("mpirun").args(LOCAL.split_whitespace()).arg(transport), count)
    }

    /// `mpirun` has the options of the network.
    pub fn launch_by(&self, mpirun: &mut Command, count: usize) -> Outcome {
        // Launchers that start at once race for their session folder.
        static ONE_JOB: Mutex<()> = Mutex::new(());
        let _alone = ONE_JOB.lock().unwrap_or_else(PoisonError::into_inner);
        let output = mpirun
            .args(OPTIONS.split_whitespace())
            .args(["-np", &count.to_string()])
            .arg(env::current_exe().unwrap())
            .args([
                "--exact",
                "--nocapture",
                "--include-ignored",
                thread::current().name().expect("a test's thread has its name"),
            ])
            .envs([(FOLDER, self.folder().as_os_str()), ("RAYON_NUM_THREADS", "1".as_ref())])
            .output()
            .expect("`mpirun` is installed");
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!text.contains("time limit"), "the job hung:\n{text}");
        Outcome { succeeded: output.status.success(), output: text }
    }

    #[track_caller]
    pub fn pass(&self, count: usize) {
        let Outcome { succeeded, output } = self.launch(count);
        assert!(succeeded && output.matches("1 passed").count() == count, "on {count} ranks:\n{output}");
        output.lines().filter(|line| line.contains("measured:")).for_each(|line| println!("{line}"));
    }
}

/// Runs `body` on each of these numbers of ranks.
#[track_caller]
pub fn on_ranks(counts: &[usize], body: impl FnOnce(&Job)) {
    if let Some(ranks) = Ranks::running(|job, _| body(job)) {
        counts.iter().for_each(|&count| ranks.pass(count));
    }
}
