//! What the lab needs from whoever runs the cluster, since the server knows neither controllers nor other clusters.

use futures::future::BoxFuture;
use kelson_meta::ApiError;
use serde_json::Value;

pub trait Controls: Send + Sync {
    /// Makes a fork, and describes it with its kubeconfig.
    fn fork(&self) -> BoxFuture<'_, Result<Value, ApiError>>;

    /// Describes each fork, oldest first.
    fn forks(&self) -> Vec<Value>;

    /// Describes the fork once it has ended, if there was one of this name.
    fn delete_fork<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Option<Value>>;

    /// The controllers that have work now, each with its keys.
    fn outstanding(&self) -> Vec<(&'static str, Vec<String>)>;

    /// Starts a fork's controllers that watch this resource, and waits until they have listed it. It is absent in a
    /// cluster whose controllers all started with it.
    fn start_watchers_of<'a>(&'a self, group: &'a str, resource: &'a str) -> Option<BoxFuture<'a, ()>>;

    /// Returns once a fork's garbage collector watches every resource.
    fn start_collector(&self) -> BoxFuture<'_, ()>;
}
