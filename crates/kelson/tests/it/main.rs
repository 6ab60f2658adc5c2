//! Tests of the whole product, through the `kelson` command and the embedded `Cluster`.

mod cluster;
mod envtest;
mod run;
mod serving;
mod support;
mod tls;
mod up;
