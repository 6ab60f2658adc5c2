"""The checks behind `tools/production`."""
