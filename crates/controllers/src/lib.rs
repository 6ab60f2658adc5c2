//! The controllers, as ordinary clients of the API.
