//! A line on the terminal while a command has been at work for over a second.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

const QUIET: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// The stages count together, as several short ones are as long a wait.
static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The line is erased when this is dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(stage: &'static str) -> Self {
        let (started, (stop, stopped)) = (*STARTED, mpsc::channel());
        let show = move || {
            let spinner = ProgressBar::new_spinner();
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if started.elapsed() > QUIET {
                    spinner.set_message(format!("{stage} ({} s)", started.elapsed().as_secs()));
                    spinner.tick();
                }
            }
            spinner.finish_and_clear();
        };
        Self(io::stderr().is_terminal().then(|| (stop, thread::spawn(show))))
    }

    /// Starts with the first write: until then, a credential plugin may be using the terminal.
    pub fn of_writing<W: Write>(stage: &'static str, out: W) -> impl Write + use<W> {
        Writing { stage, out, progress: None }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

struct Writing<W> {
    stage: &'static str,
    out: W,
    progress: Option<Progress>,
}

impl<W: Write> Write for Writing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.progress.get_or_insert_with(|| Progress::start(self.stage));
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
