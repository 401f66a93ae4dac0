//! The output that the README and the manual show is the real one.

use crate::transcripts::check_transcripts;

#[test]
fn the_readme_shows_real_output() {
    assert_eq!(check_transcripts(include_str!("../../README.md")), 1);
}

#[test]
fn the_manual_shows_real_output() {
    assert_eq!(check_transcripts(include_str!("../../docs/plan.md")), 3);
}
