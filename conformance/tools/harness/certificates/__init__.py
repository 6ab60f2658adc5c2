"""Client certificates in many forms, and what Kubernetes makes of each."""
