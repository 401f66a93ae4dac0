//! Internal to kubefit: what-if questions, asked of the engines.
