//! Describe and reconcile Kubernetes Services on any cluster.
