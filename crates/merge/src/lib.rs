//! Patches, managed fields and server-side apply.
