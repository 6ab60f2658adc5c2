"""Making requests for two servers, and comparing their answers."""
