//! Internal to kubefit: files and archives, read into model types.
