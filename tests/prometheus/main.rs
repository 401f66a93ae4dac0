//! `kubefit size --prometheus`, against a real Prometheus with a backfilled history.

mod access;
mod history;
mod kills;
mod run;
mod usage;
