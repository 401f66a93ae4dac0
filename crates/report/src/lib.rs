//! Internal to kubefit: answers as text and JSON.
