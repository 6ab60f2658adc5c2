"""Ways to talk to a server: plain requests, load, protobuf, and the Go programs."""
