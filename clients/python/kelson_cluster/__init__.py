"""Throwaway Kubernetes clusters for tests. With pytest, ask for the fixture `kelson`."""

from kelson_cluster._cluster import Cluster, start
from kelson_cluster._program import KelsonError

__all__ = ["Cluster", "KelsonError", "start"]
