"""The groups of figures that `race` measures. Each takes a target and a `Size`, and yields names and costs."""
