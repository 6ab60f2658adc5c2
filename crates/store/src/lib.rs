//! Revisions, compare-and-swap, snapshots and watch history.
