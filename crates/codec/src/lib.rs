//! JSON, YAML and protobuf, driven by a schema.
