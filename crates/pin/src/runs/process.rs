//! Names a process so that neither a reboot nor a reused PID can give it a double.

use std::{fmt, fs, io, iter};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub pid: u32,
    /// In clock ticks since boot.
    started: u64,
    boot: String,
}

impl Process {
    pub fn current() -> io::Result<Self> {
        Self::with_parent("self").map(|(process, _)| process)
    }

    /// The inverse of `to_string`.
    pub fn parse(text: &str) -> Option<Self> {
        let (pid, rest) = text.split_once('.')?;
        let (started, boot) = rest.split_once('.')?;
        Some(Self { pid: pid.parse().ok()?, started: started.parse().ok()?, boot: boot.to_owned() })
    }

    pub fn is_alive(&self) -> bool {
        Self::with_parent(self.pid).is_ok_and(|(process, _)| process == *self)
    }

    pub fn is_us_or_an_ancestor(&self) -> bool {
        iter::successors(Self::with_parent("self").ok(), |(_, parent)| {
            Self::with_parent(parent).ok()
        })
        .any(|(process, _)| process == *self)
    }

    fn with_parent(pid: impl fmt::Display) -> io::Result<(Self, u32)> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let stat = fs::read(format!("/proc/{pid}/stat"))?;
        Self::from_stat(&String::from_utf8_lossy(&stat), boot.trim())
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// `None` for one that has ended and waits for its parent to notice.
    fn from_stat(stat: &str, boot: &str) -> Option<(Self, u32)> {
        let pid = stat.split_once(' ')?.0.parse().ok()?;
        // The name before this bracket may hold anything. proc(5) numbers what follows from 3.
        let rest = stat.rsplit_once(')')?.1;
        let field = |number: usize| rest.split_whitespace().nth(number - 3);
        let (state, parent, threads, started) = (field(3)?, field(4)?, field(20)?, field(22)?);
        if matches!(state, "Z" | "X") && matches!(threads, "0" | "1") {
            return None;
        }
        let process = Self { pid, started: started.parse().ok()?, boot: boot.to_owned() };
        Some((process, parent.parse().ok()?))
    }
}

impl fmt::Display for Process {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.pid, self.started, self.boot)
    }
}
