//! `kubefit node inspect` and `repair`, on root folders of the tests' own.

mod field_reports;
mod inspecting;
mod other_files;
mod pinning;
mod properties;
mod repairing;
mod root;
#[expect(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/run.rs"]
mod run;
mod writing;
