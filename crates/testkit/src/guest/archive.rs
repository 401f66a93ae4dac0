//! Files for the guest, and container images made of them.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

use crate::releases::sha256;

pub struct Archive(Builder<Vec<u8>>);

impl Default for Archive {
    fn default() -> Self {
        Self(Builder::new(Vec::new()))
    }
}

fn header(kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_mode(0o755);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

impl Archive {
    pub fn file(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let (path, content) = (path.trim_start_matches('/'), content.as_ref());
        self.0
            .append_data(&mut header(EntryType::Regular, content.len()), path, content)
            .expect("a path");
        self
    }

    pub fn link(mut self, path: &str, target: &str) -> Self {
        self.0.append_link(&mut header(EntryType::Symlink, 0), path, target).expect("a path");
        self
    }

    /// The shared libraries that a program of this machine needs, each at its own path.
    pub fn libraries_of(self, program: &Path) -> Self {
        let listed = Command::new("ldd").arg(program).output().expect("run ldd").stdout;
        let listed = String::from_utf8_lossy(&listed);
        let paths = listed.split_whitespace().filter(|word| word.starts_with('/'));
        paths.fold(self, |all, path| all.file(path, std::fs::read(path).expect("a library")))
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.0.into_inner().expect("an archive in memory")
    }

    /// As `docker save` writes it, with these files as its one layer.
    pub(super) fn into_image(self, name: &str, config: Value) -> Vec<u8> {
        let layer = self.finish();
        let layers = json!({"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&layer))]});
        let config =
            json!({"os": "linux", "architecture": "amd64", "config": config, "rootfs": layers});
        let manifest =
            json!([{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]);
        let image =
            Self::default().file("layer.tar", layer).file("config.json", config.to_string());
        image.file("manifest.json", manifest.to_string()).finish()
    }
}
