//! An operator on kube-rs, for `conformance/tools/explore`. A Widget gets an entry in the namespace `registry`, which a
//! finalizer removes. The argument names a bug to plant.
#![allow(clippy::disallowed_methods, reason = "an operator has no cluster's clock")]

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, WatchEvent};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

struct Operator {
    widgets: Api<DynamicObject>,
    entries: Api<ConfigMap>,
    bug: String,
}

impl Operator {
    /// Its first list may come from any server's cache, as that of an informer does.
    async fn follow(&self) -> Result<()> {
        let list = self.widgets.list(&ListParams::default().match_any()).await?;
        for widget in &list {
            self.handle(widget).await?;
        }
        let version = list.metadata.resource_version.unwrap_or_default();
        let mut events = pin!(self.widgets.watch(&Default::default(), &version).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(widget) | WatchEvent::Modified(widget) => self.handle(&widget).await?,
                WatchEvent::Error(error) => bail!(error),
                WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => {}
            }
        }
        Ok(())
    }

    async fn handle(&self, seen: &DynamicObject) -> Result<()> {
        let live = self.widgets.get_opt(&seen.name_any()).await?;
        let outcome = match live {
            Some(widget) if widget.metadata.deletion_timestamp.is_some() => self.finalize(&widget).await,
            Some(widget) => self.provide(&widget).await,
            None if self.bug == "trusts-cache" && seen.metadata.deletion_timestamp.is_none() => self.enter(seen).await,
            None => Ok(()),
        };
        if self.bug == "no-requeue" { Ok(()) } else { outcome }
    }

    async fn provide(&self, widget: &DynamicObject) -> Result<()> {
        if widget.finalizers().is_empty() {
            self.set_finalizers(widget, &["example.com/entry"]).await?;
        }
        let size = &widget.data["spec"]["size"];
        if widget.data["status"]["size"] != *size {
            self.enter(widget).await?;
            let status = Patch::Merge(json!({"status": {"size": size}}));
            self.widgets.patch_status(&widget.name_any(), &PatchParams::default(), &status).await?;
        }
        Ok(())
    }

    async fn enter(&self, widget: &DynamicObject) -> Result<()> {
        let data = json!({"size": widget.data["spec"]["size"].to_string()});
        let entry = Patch::Apply(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": widget.name_any()}, "data": data}),
        );
        self.entries.patch(&widget.name_any(), &PatchParams::apply("widgets"), &entry).await?;
        Ok(())
    }

    async fn finalize(&self, widget: &DynamicObject) -> Result<()> {
        let lets_go_early = self.bug == "lets-go-early";
        if lets_go_early {
            self.set_finalizers(widget, &[]).await?;
        }
        if self.entries.get_opt(&widget.name_any()).await?.is_some() {
            self.entries.delete(&widget.name_any(), &Default::default()).await?;
        }
        if lets_go_early { Ok(()) } else { self.set_finalizers(widget, &[]).await }
    }

    async fn set_finalizers(&self, widget: &DynamicObject, finalizers: &[&str]) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"finalizers": finalizers}}));
        self.widgets.patch(&widget.name_any(), &PatchParams::default(), &patch).await?;
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let client = Client::try_default().await?;
    let widget = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v1", "Widget"));
    let operator = Operator {
        widgets: Api::default_namespaced_with(client.clone(), &widget),
        entries: Api::namespaced(client, "registry"),
        bug: std::env::args().nth(1).unwrap_or_default(),
    };
    loop {
        if let Err(error) = operator.follow().await {
            eprintln!("{error}");
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
