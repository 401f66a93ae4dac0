//! `kubefit autoscaler` on a real API server, with the real workload controllers and
//! kube-scheduler. The test kit plays the metrics API and the kubelet, resizes included.

mod app;
mod restarts;
mod restraint;
mod sizing;
mod starting;
mod webhook;
mod world;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
