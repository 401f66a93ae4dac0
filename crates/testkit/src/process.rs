//! A child process that ends with its owner.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::{wait_for, wait_until};

const LINES_SHOWN: usize = 25;
/// Linux reports CPU time in hundredths of a second, whatever its own tick.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Stop,
    Continue,
    Terminate,
    Interrupt,
}

/// Killed on drop. If the test is failing, the end of its log is printed.
#[must_use = "the process is killed when this is dropped"]
pub struct Process {
    child: Child,
    log: PathBuf,
}

/// What a program took, from its start to its end.
pub struct Cost {
    pub elapsed: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

impl Process {
    /// As [`Self::spawn`], and waits for its end. Linux only.
    pub fn measure(command: &mut Command, log: PathBuf) -> (Self, Cost) {
        let started = Instant::now();
        let process = Self::spawn(command, log);
        // The kernel keeps an ended process's CPU time until it is reaped, but not its peak memory.
        let mut peak_bytes = 0;
        while let Some(bytes) = process.peak_memory_bytes() {
            peak_bytes = bytes;
            std::thread::sleep(Duration::from_millis(2));
        }
        let cost = Cost { elapsed: started.elapsed(), cpu: process.cpu_time(), peak_bytes };
        (process, cost)
    }

    /// Starts `command`, with both of its outputs going to `log`.
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).expect("create a log file");
        // Nothing that a test starts may find a cluster, or a proxy, of the machine's own.
        for name in ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"] {
            command.env_remove(name);
        }
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.stdin(Stdio::null()).stdout(file.try_clone().expect("share the log")).stderr(file);
        let child =
            command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self { child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// All that it has written so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask after a child process")
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("the process that logs to {} ended: {status}", self.log.display());
        }
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for("a process to end", || self.exit_status())
    }

    /// Fails at once if it ends without having written `words`.
    #[track_caller]
    pub fn wait_for_log(&mut self, words: &str) {
        wait_until(&format!("{words:?} in {}", self.log.display()), || {
            let status = self.exit_status();
            let is_written = self.log().contains(words);
            assert!(is_written || status.is_none(), "it ended without writing {words:?}");
            is_written
        });
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        // Once a child has been waited for, its id may be another process's.
        self.assert_running();
        let name = match signal {
            Signal::Stop => "STOP",
            Signal::Continue => "CONT",
            Signal::Terminate => "TERM",
            Signal::Interrupt => "INT",
        };
        let sent = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.id())).status();
        assert!(sent.is_ok_and(|status| status.success()), "cannot send SIG{name}");
    }

    /// Ends it at once, as a crash would.
    pub fn kill(&mut self) {
        // Either call fails only if the process has ended already.
        self.child.kill().ok();
        self.child.wait().ok();
    }

    /// User and system time so far, over all threads. Linux only.
    pub fn cpu_time(&self) -> Duration {
        let stat = self.kernel_file("stat");
        let (_, after_name) = stat.rsplit_once(')').expect("a process name in brackets");
        let times = after_name.split_whitespace().skip(11).take(2);
        TICK * times.map(|ticks| ticks.parse::<u32>().expect("a count of ticks")).sum::<u32>()
    }

    /// The most memory that it has had resident; `None` once it has ended. Linux only.
    pub fn peak_memory_bytes(&self) -> Option<u64> {
        self.memory("VmHWM:")
    }

    /// Without the program's own code, which the kernel may drop and so hide a leak.
    pub fn anonymous_bytes(&self) -> Option<u64> {
        self.memory("RssAnon:")
    }

    fn memory(&self, field: &str) -> Option<u64> {
        let status = self.kernel_file("status");
        let line = status.lines().find_map(|line| line.strip_prefix(field))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    }

    fn kernel_file(&self, name: &str) -> String {
        let path = format!("/proc/{}/{name}", self.id());
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("---- the end of {} ----", self.log.display());
            for line in log.lines().skip(log.lines().count().saturating_sub(LINES_SHOWN)) {
                eprintln!("{line:.400}");
            }
        }
    }
}
