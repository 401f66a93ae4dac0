//! What a guest is made of: Debian's packages, unpacked once into the cache.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::Program;
use crate::debian::{run, unpack_release};
use crate::programs::{cache_folder, install_once};
use crate::releases::{Releases, save_program};
use crate::versions::KUBERNETES_VERSION;

/// It has containerd 1.7. `GUEST_SUITE=forky` takes the runtime from the next, which has 2.
const SUITE: &str = "trixie";
const RUNTIME: [&str; 6] =
    ["containerd", "crun", "containernetworking-plugins", "busybox-static", "mount", "util-linux"];
/// In the order of loading. Those that a kernel lacks are built into it.
const MODULES: &str = "virtio virtio_ring virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci \
    virtio_blk failover net_failover dimlib virtio_net crc16 crc32c_generic mbcache jbd2 ext4 overlay veth";

pub(super) struct Parts {
    machine: PathBuf,
    pub disk: PathBuf,
}

impl Parts {
    pub fn find_or_install() -> io::Result<Self> {
        let cache = cache_folder().map_err(io::Error::other)?;
        let suite = env::var("GUEST_SUITE").unwrap_or_else(|_| SUITE.into());
        let home = cache.join(format!("guest-{suite}-kubelet-{KUBERNETES_VERSION}"));
        let parts =
            Self { machine: cache.join(format!("guest-machine-{SUITE}")), disk: home.join("disk") };
        install_once(&parts.machine, install_machine)?;
        install_once(&home, |folder| parts.make_disk(&suite, folder))?;
        Ok(parts)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.machine.join(name)
    }

    /// It runs with the C library that it came with.
    pub fn program(&self, path: &str) -> Command {
        let libraries = self.path("usr/lib/x86_64-linux-gnu");
        let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
        command.arg("--library-path").arg(libraries).arg(self.path(path));
        command
    }

    pub fn busybox(&self) -> PathBuf {
        self.path("usr/bin/busybox")
    }

    fn applets(&self) -> io::Result<Vec<String>> {
        let listed = Command::new(self.busybox()).arg("--list").output()?.stdout;
        Ok(String::from_utf8_lossy(&listed)
            .lines()
            .filter(|it| *it != "busybox")
            .map(Into::into)
            .collect())
    }

    /// The first files that the kernel sees, made in `folder`.
    pub fn make_initrd(&self, folder: &Path) -> io::Result<PathBuf> {
        let root = folder.join("initrd");
        save_program(&root, "init", include_bytes!("init.sh"))?;
        fs::copy(self.busybox(), root.join("busybox"))?;
        run(Command::new("cp").arg("-R").arg(self.path("modules")).arg(&root))?;
        let pack = "./busybox find . | ./busybox cpio -o -H newc >../initrd.cpio";
        run(Command::new("sh").args(["-c", pack]).current_dir(&root))?;
        Ok(folder.join("initrd.cpio"))
    }

    fn make_disk(&self, suite: &str, folder: &Path) -> io::Result<()> {
        eprintln!("making the guest's disk from Debian {suite}");
        let root = folder.join("root");
        unpack_release(suite, &RUNTIME, "", &root)?;
        let merged =
            ["bin", "sbin", "lib", "lib64"].map(|name| (name.to_owned(), format!("usr/{name}")));
        let applets =
            self.applets()?.into_iter().map(|name| (format!("usr/bin/{name}"), "busybox".into()));
        for (link, target) in merged.into_iter().chain(applets) {
            if root.join(&link).symlink_metadata().is_err() {
                symlink(target, root.join(link))?;
            }
        }
        let kubelet = fs::read(Program::ApiServer.path().with_file_name("kubelet"));
        let kubelet = kubelet.or_else(|_| Releases::official()?.kubernetes_program("kubelet"))?;
        save_program(&root.join("usr/bin"), "kubelet", &kubelet)?;
        let mut format = self.program("usr/sbin/mke2fs");
        run(format
            .args(["-q", "-t", "ext4", "-O", "^has_journal", "-d"])
            .arg(&root)
            .arg(folder.join("disk"))
            .arg("4G"))?;
        fs::remove_dir_all(root)
    }
}

fn install_machine(folder: &Path) -> io::Result<()> {
    eprintln!("installing QEMU and a kernel for the tests");
    unpack_release(SUITE, &["qemu-system-x86", "e2fsprogs", "busybox-static"], "", folder)?;
    let unpacked = folder.join("linux");
    unpack_release(SUITE, &["linux-image-cloud-amd64"], "linux-image", &unpacked)?;
    let script = format!(
        "set -e; mv linux/boot/vmlinuz-* kernel; mkdir modules; number=10
        for name in {MODULES}; do
          number=$((number + 1))
          for found in $(find linux -name $name.ko.xz); do usr/bin/busybox xzcat $found >modules/$number.ko; done
        done"
    );
    run(Command::new("sh").args(["-c", &script]).current_dir(folder))?;
    fs::remove_dir_all(unpacked)
}
