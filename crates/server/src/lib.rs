//! TLS, authentication, routing, negotiation and discovery.
