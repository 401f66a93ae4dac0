//! The binary, run on files as a user runs it.

mod errors;
mod installing;
mod json;
#[cfg(unix)]
mod limits;
mod manifests;
mod pool_limits;
mod pools;
mod reports;
mod run;
mod text;
mod threads;
