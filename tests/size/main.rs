//! `kubefit size` and `plan --usage`, run on files as a user runs them.

mod acting;
mod advice;
mod backtest;
mod folder;
#[path = "../cli/run.rs"]
#[expect(dead_code, reason = "shared with the tests of the other commands")]
mod run;
#[path = "../cli/transcripts.rs"]
mod transcripts;

#[test]
fn the_manual_shows_real_output() {
    assert_eq!(transcripts::check_transcripts(include_str!("../../docs/size.md")), 4);
}
