//! A real Prometheus on loopback, which scrapes nothing and holds a history that a test made.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{Port, Process, Program};

/// Points by series, in the order of time.
#[derive(Default)]
pub struct Backfill(BTreeMap<String, BTreeMap<i64, f64>>);

impl Backfill {
    /// `labels` are as between the braces, and `time` is in Unix seconds.
    pub fn add(&mut self, metric: &str, labels: &str, time: i64, value: f64) {
        self.0.entry(format!("{metric}{{{labels}}}")).or_default().insert(time, value);
    }

    fn open_metrics(&self) -> String {
        let mut text = String::new();
        for (series, points) in &self.0 {
            for (time, value) in points {
                writeln!(text, "{series} {value} {time}").expect("write to a string");
            }
        }
        text + "# EOF\n"
    }
}

pub struct Prometheus {
    _process: Process,
    port: Port,
    scheme: &'static str,
    folder: TempDir,
}

impl Prometheus {
    pub fn start(history: &Backfill, flags: &[&str]) -> Self {
        Self::start_in(backfilled(history), "http", flags)
    }

    /// With a certificate that only [`Self::ca_file`] vouches for.
    pub fn start_with_tls(history: &Backfill) -> Self {
        let names = rcgen::CertificateParams::new(["127.0.0.1".into()]).expect("name the server");
        Self::start_with_certificate(history, &names)
    }

    /// With a self-signed certificate, which is in [`Self::ca_file`].
    pub fn start_with_certificate(history: &Backfill, params: &rcgen::CertificateParams) -> Self {
        let (folder, key) = (backfilled(history), rcgen::KeyPair::generate().expect("make a key"));
        let certificate = params.self_signed(&key).expect("make a certificate");
        for (name, text) in [
            ("server.crt", certificate.pem()),
            ("server.key", key.serialize_pem()),
            ("web.yml", "tls_server_config: {cert_file: server.crt, key_file: server.key}".into()),
        ] {
            fs::write(folder.path().join(name), text).expect("write Prometheus' TLS settings");
        }
        Self::start_in(folder, "https", &["--web.config.file=web.yml"])
    }

    pub fn url(&self) -> String {
        self.port.url(self.scheme)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("server.crt")
    }

    fn start_in(folder: TempDir, scheme: &'static str, flags: &[&str]) -> Self {
        let port = Port::reserve();
        fs::write(folder.path().join("config.yml"), "{}").expect("write Prometheus' settings");
        let mut command = Command::new(Program::Prometheus.path());
        command
            .current_dir(folder.path())
            .args(["--config.file=config.yml", "--storage.tsdb.path=data"])
            .arg("--storage.tsdb.retention.time=100y")
            .arg(format!("--web.listen-address=127.0.0.1:{}", port.number))
            .args(flags);
        let mut process = Process::spawn(&mut command, folder.path().join("prometheus.log"));
        process.wait_for_log("Server is ready to receive web requests");
        Self { _process: process, port, scheme, folder }
    }
}

fn backfilled(history: &Backfill) -> TempDir {
    let folder = tempfile::tempdir().expect("make a folder");
    fs::write(folder.path().join("history.txt"), history.open_metrics()).expect("write a history");
    let output = Command::new(Program::Promtool.path())
        .current_dir(folder.path())
        .args(["tsdb", "create-blocks-from", "--max-block-duration=1000h", "openmetrics"])
        .args(["history.txt", "data"])
        .output()
        .expect("run promtool");
    assert!(output.status.success(), "promtool: {}", String::from_utf8_lossy(&output.stderr));
    folder
}
