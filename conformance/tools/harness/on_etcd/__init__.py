"""The checks of servers on etcd, which `on-etcd` and `beside-reference` run."""
