//! CPU sets, topologies, the static policy and the topology manager.

mod counts;
mod cpu_sets;
mod machines;
mod picking;
mod properties;
mod topologies;
