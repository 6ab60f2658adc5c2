"""Starting the servers under test, and the namespaces and sandboxes that they run in."""
