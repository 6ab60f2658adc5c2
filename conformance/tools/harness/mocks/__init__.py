"""Stand-ins for what a server calls or writes to: webhooks, a proxy and a disk."""
