//! The model's behaviour, from JSON as people and API servers write it.

mod admission;
mod autoscalers;
mod budgets;
mod config;
mod demand;
mod errors;
mod fixtures;
mod json;
mod kinds;
mod ledger;
mod pods;
mod quantity;
mod quotas;
mod resizing;
mod selector;
mod storage;
mod template_hash;
mod workloads;
