//! Ranks on several hosts. Those are network namespaces of the test's own, on a bridge, so it needs root and iproute2.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use backburn::prelude::*;
use backburn_mpi::{DataParallel, Job, Sharded};
use burn::module::{Module, Param};
use burn::optim::{AdamConfig, SgdConfig};
use burn::record::{FullPrecisionSettings, NamedMpkBytesRecorder};
use burn::tensor::Tensor;

use crate::launch::{Outcome, Ranks};
use crate::models::A;

const SUBNET: &str = "10.77.0";
/// The numbers of the model, and the bytes that a slow link carries in a second.
const NUMBERS: usize = 1 << 18;
const RATE: usize = 1 << 20;
/// How long a rank waits for the others, and how long the whole job may then take to end.
const PATIENCE: Duration = Duration::from_secs(15);
const LIMIT: Duration = Duration::from_secs(25);

/// The launcher takes a host for lost after eleven seconds of silence.
const KEEPALIVE: &str =
    "--mca oob_tcp_keepalive_time 5 --mca oob_tcp_keepalive_intvl 2 --mca oob_tcp_keepalive_probes 3";

/// A hub with the bridge and the launcher, and hosts that are numbered from 1.
struct Network {
    prefix: String,
    hosts: usize,
}

fn run(line: &str) -> String {
    let mut words = line.split_whitespace();
    let output = Command::new(words.next().unwrap()).args(words).output().expect("iproute2 is installed");
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Network {
    fn new(name: &str, hosts: usize) -> Self {
        let network = Self { prefix: format!("backburn-{}-{name}", process::id()), hosts };
        let Self { prefix, .. } = &network;
        for host in 0..=hosts {
            run(&format!("ip netns add {prefix}-{host}"));
            run(&format!("ip -n {prefix}-{host} link set lo up"));
        }
        network.on_hub("link add hub up type bridge");
        network.on_hub(&format!("address add {SUBNET}.254/24 dev hub"));
        for host in 1..=hosts {
            network
                .on_hub(&format!("link add port{host} up master hub type veth peer name wire netns {prefix}-{host}"));
            run(&format!("ip -n {prefix}-{host} address add {SUBNET}.{host}/24 dev wire"));
            run(&format!("ip -n {prefix}-{host} link set wire up"));
            run(&format!("tc -n {prefix}-{host} qdisc add dev wire root tbf rate {RATE}bps burst 16k latency 2s"));
        }
        network
    }

    fn on_hub(&self, command: &str) {
        run(&format!("ip -n {}-0 {command}", self.prefix));
    }

    /// One rank on each host. In place of SSH, the launcher gets a script that enters the host's namespace.
    fn launch(&self, ranks: &Ranks) -> Outcome {
        let (Self { prefix, hosts }, agent) = (self, ranks.folder().join("enter"));
        let script = format!(
            "#!/bin/sh\nhost=${{1##*.}}; shift\nexec ip netns exec {prefix}-$host unshare --uts sh -c \"hostname host$host; $*\"\n"
        );
        fs::write(&agent, script).unwrap();
        fs::set_permissions(&agent, fs::Permissions::from_mode(0o755)).unwrap();
        let addresses = Vec::from_iter((1..=*hosts).map(|host| format!("{SUBNET}.{host}"))).join(",");
        let options = format!(
            "netns exec {prefix}-0 mpirun --host {addresses} --mca btl self,tcp --mca btl_tcp_if_include {SUBNET}.0/24 \
             --mca oob_tcp_if_include {SUBNET}.0/24 {KEEPALIVE} --mca plm_rsh_no_tree_spawn 1 --mca plm_rsh_agent"
        );
        ranks.launch_by(Command::new("ip").args(options.split_whitespace()).arg(agent), *hosts)
    }

    /// The processes that run this program.
    fn ranks(&self) -> Vec<String> {
        let is_rank =
            |process: &&str| fs::read_link(format!("/proc/{process}/exe")).ok() == std::env::current_exe().ok();
        self.processes().split_whitespace().filter(is_rank).map(String::from).collect()
    }

    fn processes(&self) -> String {
        (0..=self.hosts).map(|host| run(&format!("ip netns pids {}-{host}", self.prefix))).collect()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        let _ = Command::new("kill").arg("-KILL").args(self.processes().split_whitespace()).output();
        (0..=self.hosts).for_each(|host| drop(run(&format!("ip netns delete {}-{host}", self.prefix))));
    }
}

fn model() -> Param<Tensor<A, 2>> {
    Param::from_tensor(Tensor::ones([NUMBERS / 64, 64], &Default::default()))
}

/// Three steps with a checkpoint after each. The last rank tells when it begins the second step, and the second save.
fn train(job: &Job, folder: &Path) {
    let (path, recorder, mut model) =
        (folder.join("shards"), NamedMpkBytesRecorder::<FullPrecisionSettings>::new(), model());
    let mut sharded = Sharded::new(job, &model, AdamConfig::new().init()).with_bucket_bytes(1 << 18);
    let mut first = 0;
    if let Some((record, step)) = sharded.load(&path, &recorder, &Default::default()).unwrap() {
        (model, first) = (model.load_record(record), step);
    }
    let tell = |step: usize, what: &str| {
        if step == 1 && job.rank() + 1 == job.ranks() {
            fs::write(folder.join(what), process::id().to_string()).unwrap();
        }
    };
    for step in first..3 {
        tell(step, "step");
        let gradients = sharded.backward(&model, model.val().square().sum().pass(), 1).unwrap();
        sharded.step(0.1, &mut model, gradients).unwrap();
        tell(step, "save");
        sharded.save(&path, &recorder, (model.clone().into_record(), step + 1)).unwrap();
    }
    // Three steps of Adam from one, on the gradient `2 w`.
    assert!((model.val().mean().into_scalar() - 0.7016).abs() < 1e-4);
    fs::write(folder.join("first"), first.to_string()).unwrap();
}

/// Lets `strike` at the job, given the process of its last rank, just after that has told of `moment`.
fn assert_ends_and_resumes(name: &str, moment: &str, strike: impl Fn(&Network, &str) + Sync) {
    let Some(ranks) = Ranks::waiting_for(PATIENCE, train) else { return };
    let network = Network::new(name, 3);
    let (outcome, struck) = thread::scope(|scope| {
        let striker = scope.spawn(|| {
            let told = |_| {
                thread::sleep(Duration::from_millis(100));
                fs::read_to_string(ranks.folder().join(moment)).ok().filter(|process| !process.is_empty())
            };
            let process = (0..600).find_map(told).expect("the job gets that far");
            thread::sleep(Duration::from_millis(200));
            strike(&network, &process);
            Instant::now()
        });
        (network.launch(&ranks), striker.join())
    });
    let struck = struck.unwrap_or_else(|_| panic!("{}", outcome.output));
    while !network.ranks().is_empty() && struck.elapsed() < LIMIT {
        thread::sleep(Duration::from_millis(100));
    }
    println!("measured: the launcher and all ranks have ended {:.1?} after the {name}", struck.elapsed());
    assert!(!outcome.succeeded && struck.elapsed() < LIMIT, "{}", outcome.output);
    drop(network);

    let Outcome { succeeded, output } = Network::new(name, 2).launch(&ranks);
    assert!(succeeded, "{output}");
    assert_eq!(fs::read_to_string(ranks.folder().join("first")).unwrap(), "1");
}

#[test]
#[ignore = "it needs root"]
fn a_sharded_job_ends_when_a_link_is_cut_and_resumes_on_fewer_hosts() {
    assert_ends_and_resumes("cut", "step", |network, _| network.on_hub("link set port3 nomaster"));
}

#[test]
#[ignore = "it needs root"]
fn a_sharded_job_ends_when_a_rank_is_killed_in_a_save_and_resumes_from_the_save_before() {
    assert_ends_and_resumes("kill", "save", |_, process| drop(run(&format!("kill -KILL {process}"))));
}

/// The bytes that this host has sent.
fn sent() -> f64 {
    fs::read_to_string("/sys/class/net/wire/statistics/tx_bytes").unwrap().trim().parse().unwrap()
}

#[test]
#[ignore = "it needs root"]
fn a_slow_link_carries_the_bytes_of_the_cost_model() {
    let ranks = Ranks::running(|job, _| {
        let measure = |name: &str, share: f64, step: &mut dyn FnMut()| {
            step();
            job.sum([0.0]).unwrap();
            let (before, start) = (sent(), Instant::now());
            step();
            job.sum([0.0]).unwrap();
            let ranks = job.ranks() as f64;
            let (bytes, seconds) = (job.sum([sent() - before]).unwrap()[0] / ranks, start.elapsed().as_secs_f64());
            let model = share * 2.0 * (ranks - 1.0) / ranks * (4 * NUMBERS) as f64;
            if job.rank() == 0 {
                let [bytes, time] = [bytes, seconds * RATE as f64].map(|own| own / model);
                println!(
                    "measured: {name} on {ranks} hosts: {bytes:.2} of the model's bytes, and {time:.2} of its time"
                );
            }
            assert!((0.95..1.15).contains(&(bytes / model)), "{name}: {bytes} bytes, not {model}");
        };
        let (mut model, mut parallel) = (model(), DataParallel::new(job));
        measure("DataParallel", 1.0, &mut || drop(parallel.backward(&model, model.val().sum().pass(), 1).unwrap()));
        let [whole, other] =
            [(); 2].map(|()| Sharded::new(job, &model, SgdConfig::new().init_fused()).with_bucket_bytes(1 << 17));
        for (name, share, mut sharded) in
            [("Sharded", 1.0, whole), ("Sharded in bf16", 0.75, other.with_bf16_gradients())]
        {
            measure(name, share, &mut || {
                let gradients = sharded.backward(&model, model.val().sum().pass(), 1).unwrap();
                sharded.step(0.1, &mut model, gradients).unwrap();
            });
        }
    });
    for (ranks, hosts) in ranks.iter().flat_map(|ranks| [(ranks, 2), (ranks, 4)]) {
        let Outcome { succeeded, output } = Network::new("slow", hosts).launch(ranks);
        output.lines().filter(|line| line.contains("measured:")).for_each(|line| println!("{line}"));
        assert!(succeeded, "{output}");
    }
}
