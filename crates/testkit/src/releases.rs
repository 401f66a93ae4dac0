//! Downloading the programs from their official releases.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use ureq::Agent;

use crate::Program;
use crate::client::tls;
use crate::versions::{HELM_VERSION, KUBERNETES_VERSION, PROMETHEUS_VERSION};

const ETCD_VERSION: &str = "3.6.4";

pub(crate) struct Releases {
    agent: Agent,
    /// The URL of the folder with each Kubernetes program and its `.sha256`.
    kubernetes: String,
    etcd: Archive,
    prometheus: Archive,
    helm: Archive,
}

struct Archive {
    /// The URL of the folder with both files.
    folder: String,
    name: String,
    checksums: String,
}

impl Releases {
    pub fn official() -> io::Result<Self> {
        let arch = match (OS, ARCH) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            _ => return Err(io::Error::other(format!("there is no release for {OS} on {ARCH}"))),
        };
        let config = Agent::config_builder()
            .tls_config(tls().build())
            .https_only(true)
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_global(Some(Duration::from_secs(900)));
        Ok(Self {
            agent: config.build().new_agent(),
            kubernetes: format!("https://dl.k8s.io/release/v{KUBERNETES_VERSION}/bin/linux/{arch}"),
            etcd: Archive {
                folder: format!(
                    "https://github.com/etcd-io/etcd/releases/download/v{ETCD_VERSION}"
                ),
                name: format!("etcd-v{ETCD_VERSION}-linux-{arch}.tar.gz"),
                checksums: "SHA256SUMS".into(),
            },
            prometheus: Archive {
                folder: format!(
                    "https://github.com/prometheus/prometheus/releases/download/v{PROMETHEUS_VERSION}"
                ),
                name: format!("prometheus-{PROMETHEUS_VERSION}.linux-{arch}.tar.gz"),
                checksums: "sha256sums.txt".into(),
            },
            helm: Archive {
                folder: "https://get.helm.sh".into(),
                name: format!("helm-v{HELM_VERSION}-linux-{arch}.tar.gz"),
                checksums: format!("helm-v{HELM_VERSION}-linux-{arch}.tar.gz.sha256sum"),
            },
        })
    }

    pub fn download(&self, programs: &[Program], folder: &Path) -> io::Result<()> {
        for &program in programs {
            let contents = match program {
                Program::Etcd => self.unpack(&self.etcd, program.name())?,
                Program::Prometheus | Program::Promtool => {
                    self.unpack(&self.prometheus, program.name())?
                }
                _ => self.kubernetes_program(program.name())?,
            };
            save_program(folder, program.name(), &contents)?;
        }
        Ok(())
    }

    pub fn helm(&self) -> io::Result<Vec<u8>> {
        self.unpack(&self.helm, "helm")
    }

    fn unpack(&self, archive: &Archive, program: &str) -> io::Result<Vec<u8>> {
        let Archive { folder, name, checksums } = archive;
        let sums = self.fetch_text(&format!("{folder}/{checksums}"))?;
        let sum = sums.lines().find(|line| line.ends_with(name));
        let sum = sum.ok_or_else(|| io::Error::other(format!("{name} has no checksum")))?;
        let packed = self.fetch_verified(&format!("{folder}/{name}"), sum)?;
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(&packed[..])).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() && entry.path()?.ends_with(program) {
                let mut contents = Vec::new();
                entry.read_to_end(&mut contents)?;
                return Ok(contents);
            }
        }
        Err(io::Error::other(format!("{name} holds no {program}")))
    }

    /// `checksum` is a line as `sha256sum` prints it, with or without the file's name.
    fn fetch_verified(&self, url: &str, checksum: &str) -> io::Result<Vec<u8>> {
        let contents = self.fetch(url)?;
        if checksum.split_whitespace().next() == Some(&sha256(&contents)) {
            Ok(contents)
        } else {
            Err(io::Error::other(format!("{url} does not match its checksum")))
        }
    }

    pub fn kubernetes_program(&self, name: &str) -> io::Result<Vec<u8>> {
        let url = format!("{}/{name}", self.kubernetes);
        self.fetch_verified(&url, &self.fetch_text(&format!("{url}.sha256"))?)
    }

    fn fetch_text(&self, url: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.fetch(url)?).into_owned())
    }

    fn fetch(&self, url: &str) -> io::Result<Vec<u8>> {
        let reply = self.agent.get(url).call();
        reply
            .and_then(|reply| reply.into_body().into_with_config().read_to_vec())
            .map_err(|error| io::Error::other(format!("cannot download {url}: {error}")))
    }
}

pub(crate) fn save_program(folder: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join(name), contents)?;
    fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))
}

pub(crate) fn sha256(contents: &[u8]) -> String {
    digest(&SHA256, contents).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    fn published() -> HashMap<String, Vec<u8>> {
        let packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut archive = tar::Builder::new(packer);
        for name in ["etcdctl", "etcd", "prometheus", "promtool"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            archive.append_data(&mut header, format!("etcd-v3/{name}"), name.as_bytes()).unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap();
        let sums = format!("{}  other.zip\n{}  etcd.tar.gz\n", sha256(b""), sha256(&archive));
        let mut files =
            HashMap::from([("/SHA256SUMS".into(), sums.into()), ("/etcd.tar.gz".into(), archive)]);
        for name in Program::CONTROL_PLANE.map(Program::name) {
            files.insert(format!("/{name}"), name.into());
            files.insert(format!("/{name}.sha256"), sha256(name.as_bytes()).into());
        }
        files
    }

    fn serve(files: HashMap<String, Vec<u8>>) -> Releases {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let file = files.get(request[0].split(' ').nth(1).unwrap());
                let status = if file.is_some() { "200 OK" } else { "404 Not Found" };
                write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n").unwrap();
                stream.write_all(file.map_or(&[], Vec::as_slice)).unwrap();
            }
        });
        let agent = Agent::config_builder().proxy(None).build().new_agent();
        let archive = || Archive {
            folder: url.clone(),
            name: "etcd.tar.gz".into(),
            checksums: "SHA256SUMS".into(),
        };
        Releases { agent, etcd: archive(), prometheus: archive(), helm: archive(), kubernetes: url }
    }

    #[test]
    fn every_program_arrives_ready_to_run() {
        let folder = tempfile::tempdir().unwrap();
        let programs = [&Program::CONTROL_PLANE[..], &Program::MONITORING].concat();
        serve(published()).download(&programs, folder.path()).unwrap();
        for name in programs.into_iter().map(Program::name) {
            let path = folder.path().join(name);
            assert_eq!(fs::read_to_string(&path).unwrap(), name);
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o755);
        }
    }

    #[test]
    fn a_damaged_download_is_refused_by_name() {
        for name in ["/etcd.tar.gz", "/kube-scheduler"] {
            let (folder, mut files) = (tempfile::tempdir().unwrap(), published());
            files.get_mut(name).unwrap().pop();
            let error = serve(files)
                .download(&Program::CONTROL_PLANE, folder.path())
                .unwrap_err()
                .to_string();
            assert!(error.ends_with(&format!("{name} does not match its checksum")), "{error}");
        }
    }

    #[test]
    fn a_download_without_a_checksum_is_refused() {
        let (folder, mut files) = (tempfile::tempdir().unwrap(), published());
        files.remove("/kube-apiserver.sha256");
        let error =
            serve(files).download(&Program::CONTROL_PLANE, folder.path()).unwrap_err().to_string();
        assert!(error.contains("kube-apiserver.sha256") && error.contains("404"), "{error}");
        assert!(!folder.path().join("kube-apiserver").exists());
    }
}
