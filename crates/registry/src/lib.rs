//! The verbs of the API: one write path, reads, admission and authorization.
