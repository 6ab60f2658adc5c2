"""The larger checks and inputs of `strain`."""
