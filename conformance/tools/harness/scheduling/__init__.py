"""Random clusters, and how two schedulers are compared on them."""
