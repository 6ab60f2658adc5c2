//! A Kubernetes control plane in one binary.
