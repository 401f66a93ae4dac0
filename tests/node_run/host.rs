//! A state folder of a test's own, and the runs in it.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use kubefit_pin::CpuSet;
use rustix::thread::{CpuSet as Mask, sched_getaffinity, sched_setaffinity};
use tempfile::TempDir;

pub const REPORT: &str = "grep Cpus_allowed_list /proc/self/status | cut -f2";
/// Reports, then lives until its input closes.
pub const HOLD: &str = "grep Cpus_allowed_list /proc/self/status | cut -f2; read -r line";

pub struct Host {
    folder: TempDir,
    pub cpus: CpuSet,
}

impl Host {
    /// Confines the test's thread, and so its runs, to two CPUs.
    pub fn new() -> Self {
        let allowed = sched_getaffinity(None).unwrap();
        let two: Vec<_> = (0..Mask::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).take(2).collect();
        assert_eq!(two.len(), 2, "these tests need two CPUs");
        let mut mask = Mask::new();
        two.iter().for_each(|&cpu| mask.set(cpu));
        sched_setaffinity(None, &mask).unwrap();
        Self { folder: TempDir::new().unwrap(), cpus: two.iter().map(|&cpu| cpu as u32).collect() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn kubefit(&self, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
        command.args(["node", "run", "--state-dir", "state", "--root-dir", "kubelet"]);
        command.args(flags.split(' ')).arg("--").current_dir(&self.folder);
        command
    }

    pub fn command(&self, flags: &str, script: &str) -> Command {
        let mut command = self.kubefit(flags);
        command.args(["sh", "-c", script]);
        command
    }

    pub fn start(&self, flags: &str, script: &str) -> Run {
        let mut command = self.command(flags, script);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Run { child: command.spawn().unwrap() }
    }
}

pub struct Run {
    pub child: Child,
}

impl Run {
    /// Waits for the command's report.
    pub fn cpus(&mut self) -> CpuSet {
        let report = line(self.child.stdout.as_mut().unwrap());
        assert!(!report.is_empty(), "no report: {}", self.notice());
        report.parse().unwrap()
    }

    pub fn notice(&mut self) -> String {
        line(self.child.stderr.as_mut().unwrap())
    }

    pub fn finish(mut self) -> CpuSet {
        let cpus = self.cpus();
        assert!(self.child.wait().unwrap().success());
        cpus
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn line(pipe: impl Read) -> String {
    BufReader::new(pipe).lines().next().transpose().unwrap().unwrap_or_default()
}

pub fn refusal(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{message}");
    message
}
