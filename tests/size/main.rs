//! `kubefit size` and `plan --usage`, run on files as a user runs them.

mod acting;
mod advice;
mod backtest;
mod folder;
mod limits;
#[path = "../cli/run.rs"]
#[expect(dead_code, reason = "shared with the tests of the other commands")]
mod run;
