"""What `upstream` needs to run the conformance suite of Kubernetes."""
