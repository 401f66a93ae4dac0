//! Whether a kubelet is running on a root folder. One that is would overwrite a repair.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use crate::error::Error;

/// Plugins keep sockets under the root too, and theirs outlive the kubelet.
const SOCKETS: [&str; 3] =
    ["device-plugins/kubelet.sock", "pod-resources/kubelet.sock", "kubelet.sock"];
const PATIENCE: Duration = Duration::from_secs(5);

pub fn require_stopped(root: &Path) -> Result<(), Error> {
    for socket in SOCKETS.map(|it| root.join(it)) {
        let (sender, outcome) = mpsc::channel();
        let path = socket.clone();
        // Connecting waits for as long as the listener's queue is full.
        std::thread::spawn(move || sender.send(connect(&path)));
        let socket = socket.display();
        let cause = match outcome.recv_timeout(PATIENCE) {
            Ok(Err(error)) if shows_no_listener(&error) => continue,
            Ok(Err(error)) => format!("cannot tell whether a kubelet listens on {socket}: {error}"),
            Ok(Ok(())) | Err(_) => format!("a kubelet is running: it listens on {socket}"),
        };
        let help = "nothing was written; stop the kubelet (containers keep running), and try again";
        return Err(Error::Refused { cause, help });
    }
    Ok(())
}

fn shows_no_listener(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionRefused, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | ConnectionRefused)
}

#[cfg(unix)]
fn connect(socket: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileTypeExt;
    use std::os::unix::net::UnixStream;

    if !socket.metadata()?.file_type().is_socket() {
        return Err(ErrorKind::NotFound.into());
    }
    match (UnixStream::connect(socket), socket.parent()) {
        // An address holds about 100 bytes. An open folder gives a deep socket a short one.
        (Err(error), Some(folder)) if error.kind() == ErrorKind::InvalidInput => {
            let folder = std::fs::File::open(folder)?;
            let short = format!("/proc/self/fd/{}/kubelet.sock", folder.as_raw_fd());
            if Path::new(&short).exists() {
                UnixStream::connect(short).map(drop)
            } else {
                Err(error)
            }
        }
        (outcome, _) => outcome.map(drop),
    }
}

#[cfg(not(unix))]
fn connect(socket: &Path) -> io::Result<()> {
    socket.symlink_metadata().and(Err(ErrorKind::Unsupported.into()))
}
