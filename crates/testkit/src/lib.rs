//! A real control plane and generated clusters, for kubefit's tests and benchmarks.
