apiVersion: v2
name: site
description: One workload of each kind, for a cluster with simulated nodes
version: 1.0.0
