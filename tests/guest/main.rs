//! The node commands and the chart, on a real kubelet and containerd.
//!
//! A boot takes a minute, so the parts share one guest. `GUEST_PARTS=state,chart` runs only those.

mod chart;
mod pinning;
mod pods;
mod state;

use std::process::Command;
use std::time::Instant;

use kubefit_testkit::guest::{Archive, Guest, in_isolation};
use serde_json::json;

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");
const IMAGE: &str = "kubefit.invalid/kubefit";

#[test]
#[ignore = "it boots an emulated machine: cargo test --test guest -- --ignored"]
fn on_a_real_kubelet() {
    let started = Instant::now();
    in_isolation("on_a_real_kubelet", |guest| {
        install(guest);
        let parts =
            [("state", state::run as fn(&Guest)), ("pinning", pinning::run), ("chart", chart::run)];
        let chosen = std::env::var("GUEST_PARTS").ok();
        for (name, part) in
            parts.into_iter().filter(|(name, _)| chosen.as_ref().is_none_or(|it| it.contains(name)))
        {
            eprintln!("[{:4} s] {name}", started.elapsed().as_secs());
            part(guest);
        }
    });
}

/// As an image, and on the guest's `PATH` from that image's files.
fn install(guest: &Guest) {
    let stripped = guest.plane.new_file("kubefit", "stripped");
    assert!(
        Command::new("strip").arg(KUBEFIT).arg("-o").arg(&stripped).status().unwrap().success()
    );
    let files = Archive::default().file("usr/local/bin/kubefit", std::fs::read(&stripped).unwrap());
    let config = json!({"Entrypoint": ["/usr/local/bin/kubefit"], "User": "65532:65532"});
    guest.load_image(
        &format!("{IMAGE}:{}", env!("CARGO_PKG_VERSION")),
        files.libraries_of(&stripped),
        config,
    );
    guest.run("mkdir -p /usr/local/bin; ln $(find /var/lib/containerd -name kubefit -type f) /usr/local/bin");
    eprintln!("{}", guest.run("containerd --version; kubelet --version; kubefit --version"));
}
