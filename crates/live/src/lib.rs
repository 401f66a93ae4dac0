//! Internal to kubefit: watches, writes and the live loops.
