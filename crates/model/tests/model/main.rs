//! The model's behaviour, from JSON as people and API servers write it.

mod admission;
mod autoscalers;
mod budgets;
mod config;
mod controllers;
mod demand;
mod errors;
mod fixtures;
mod immutable;
mod json;
mod kinds;
mod ledger;
mod operands;
mod pods;
mod quantity;
mod quotas;
mod resizing;
mod security;
mod selector;
mod storage;
mod template_hash;
mod workloads;
