//! The binary, run on files as a user runs it.

mod errors;
mod json;
mod manifests;
mod readme;
mod reports;
mod run;
mod text;
mod transcripts;
