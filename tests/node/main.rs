//! `kubefit node inspect` and `repair`, on root folders of the tests' own.

mod field_reports;
mod inspecting;
mod properties;
mod repairing;
mod root;
#[expect(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/run.rs"]
mod run;
#[path = "../cli/transcripts.rs"]
mod transcripts;
mod writing;

#[test]
fn the_manual_shows_real_output() {
    assert_eq!(transcripts::check_transcripts(include_str!("../../docs/node.md")), 2);
}
