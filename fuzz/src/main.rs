//! Feeds libFuzzer's inputs to the target that `KUBEFIT_FUZZ` names. `fuzz/run` starts it.

#![no_main]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let name = std::env::var("KUBEFIT_FUZZ").unwrap_or_default();
    targets::ALL.iter().find(|it| it.0 == name).expect("a target's name in KUBEFIT_FUZZ").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
