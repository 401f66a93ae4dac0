//! `kubefit scheduler` against a real control plane, while things go wrong.

mod audit;
mod burst;
mod crashes;
mod history;
mod network;
mod races;
mod restores;
mod retries;
mod stage;
