//! Internal to kubefit: the placement engine.
