//! The objects that kelson keeps in a cluster for its nodes.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kelson_controllers::real_nodes::{
    AGENT_GROUP, DNS_PORT, DNS_SERVICE, JOINING_GROUP, LOCAL_VOLUMES, NODE_KEY, PROVISIONER,
};
use serde_json::{Value, json};

use super::api::holds;
use super::settings::{CLIENT_AUTHORITY, CONFIG_MAPS, SERVER_AUTHORITY, SETTINGS};
use super::{Api, BuiltIn, Settings};

const RBAC: &str = "rbac.authorization.k8s.io";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const SERVICES: &str = "/api/v1/namespaces/kube-system/services";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";
const CLASS: &str = "local";
const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";

/// Makes the objects that these settings call for, and removes kelson's own where a part is turned off.
pub async fn install(admin: &Api, settings: &Settings) -> Result<()> {
    let rights = rights().into_iter().map(async |(plural, object)| {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let namespace = if object["metadata"]["namespace"].is_null() { "" } else { "/namespaces/kube-system" };
        let applied = admin.apply(&format!("/apis/{RBAC}/v1{namespace}/{plural}/{name}"), &object).await;
        applied.with_context(|| format!("cannot apply {plural}/{name}"))
    });
    let [name, key] = SETTINGS;
    let data = json!({key: serde_json::to_string_pretty(settings)?});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(name), "data": data});
    let publish =
        async { admin.apply(&format!("{CONFIG_MAPS}/{name}"), &map).await.context("cannot publish the settings") };
    futures::try_join!(
        futures::future::try_join_all(rights),
        async { keep_dns_service(admin, settings).await.context("cannot set up the DNS Service") },
        async { keep_storage_class(admin, settings).await.context("cannot set up the class of local volumes") },
    )?;
    publish.await.map(drop)
}

fn metadata(name: &str) -> Value {
    json!({"name": name, "labels": {MANAGED_BY: "kelson"}})
}

fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][MANAGED_BY] == "kelson"
}

/// Each with the plural of its kind.
fn rights() -> Vec<(&'static str, Value)> {
    let object = |kind: &str, name: &str, mut fields: Value| {
        let mut metadata = metadata(name);
        if !kind.starts_with("Cluster") {
            metadata["namespace"] = "kube-system".into();
        }
        json_patch::merge(
            &mut fields,
            &json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata}),
        );
        fields
    };
    let binding = |kind: &str, name: &str, role: &str, groups: &[&str]| {
        let subjects: Value =
            groups.iter().map(|name| json!({"apiGroup": RBAC, "kind": "Group", "name": name})).collect();
        let fields = json!({"roleRef": {"apiGroup": RBAC, "kind": kind, "name": role}, "subjects": subjects});
        object(&format!("{kind}Binding"), name, fields)
    };
    let bound = |name, role, group| ("clusterrolebindings", binding("ClusterRole", name, role, &[group]));
    let settings = json!({"rules": [
        {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"],
         "resourceNames": [SETTINGS[0], SERVER_AUTHORITY[0], CLIENT_AUTHORITY[0]]},
    ]});
    let volumes =
        json!({"rules": [{"apiGroups": [""], "resources": ["persistentvolumes"], "verbs": ["get", "list", "watch"]}]});
    let metrics = json!({
        "metadata": {"labels": {format!("{RBAC}/aggregate-to-view"): "true"}},
        "rules": [{"apiGroups": ["metrics.k8s.io"], "resources": ["pods", "nodes"], "verbs": ["get", "list"]}],
    });
    let renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    vec![
        ("roles", object("Role", "kelson:node-settings", settings)),
        (
            "rolebindings",
            binding("Role", "kelson:node-settings", "kelson:node-settings", &[JOINING_GROUP, "system:nodes"]),
        ),
        ("clusterroles", object("ClusterRole", "kelson:node-volumes", volumes)),
        ("clusterroles", object("ClusterRole", "kelson:metrics-reader", metrics)),
        bound("kelson:node-volumes", "kelson:node-volumes", AGENT_GROUP),
        bound("kelson:node-proxier", "system:node-proxier", AGENT_GROUP),
        bound("kelson:node-joining", "system:node-bootstrapper", JOINING_GROUP),
        bound("kelson:node-renewal", renewal, "system:nodes"),
    ]
}

async fn keep_dns_service(admin: &Api, settings: &Settings) -> Result<()> {
    let (path, is_wanted) = (format!("{SERVICES}/{DNS_SERVICE}"), settings.has(BuiltIn::Dns));
    match admin.get(&path).await? {
        Some(theirs) if !is_ours(&theirs) => {
            ensure!(!is_wanted, "kube-system/{DNS_SERVICE} is not kelson's: delete it, or pass --disable=dns");
        }
        Some(ours) if !is_wanted || ours["spec"]["clusterIP"] != settings.dns.to_string() => {
            _ = admin.delete(&path).await?
        }
        _ => {}
    }
    if is_wanted {
        let port = |name, protocol| json!({"name": name, "protocol": protocol, "port": 53, "targetPort": DNS_PORT});
        let spec = json!({"clusterIP": settings.dns, "ports": [port("dns", "UDP"), port("dns-tcp", "TCP")]});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(DNS_SERVICE), "spec": spec});
        admin.apply(&path, &service).await.context("pass a free address of the Service range as --cluster-dns")?;
    }
    Ok(())
}

/// A class of this name stays as its users have left it.
async fn keep_storage_class(admin: &Api, settings: &Settings) -> Result<()> {
    let list = admin.get(CLASSES).await?.unwrap_or_default();
    let classes = || list["items"].as_array().into_iter().flatten();
    match (classes().find(|class| class["metadata"]["name"] == CLASS), settings.has(BuiltIn::LocalVolumes)) {
        (Some(class), false) if is_ours(class) => admin.delete(&format!("{CLASSES}/{CLASS}")).await.map(drop),
        (None, true) => {
            let has_default = classes().any(|class| class["metadata"]["annotations"][IS_DEFAULT] == "true");
            let mut class = json!({
                "metadata": metadata(CLASS),
                "provisioner": PROVISIONER,
                "volumeBindingMode": "WaitForFirstConsumer",
                "allowedTopologies": [{"matchLabelExpressions": [{"key": LOCAL_VOLUMES, "values": ["true"]}]}],
            });
            class["metadata"]["annotations"][IS_DEFAULT] = (!has_default).to_string().into();
            admin.create(CLASSES, &class).await.map(drop)
        }
        _ => Ok(()),
    }
}

/// Makes sure that the Node exists, is this machine's, and says what the machine offers.
///
/// With `own_address`, it takes over a Node that has no other address: that of the server's machine before a reset.
pub(crate) async fn register(
    api: &Api,
    name: &str,
    key: &str,
    volumes: &Path,
    own_address: Option<Ipv4Addr>,
) -> Result<()> {
    let mut node = json!({"metadata": {
        "name": name,
        "labels": {LOCAL_VOLUMES: "true"},
        "annotations": {NODE_KEY: key, LOCAL_VOLUMES: volumes.to_str().context("--node-dir is not valid UTF-8")?},
    }});
    let path = format!("/api/v1/nodes/{name}");
    let Some(present) = api.get(&path).await? else { return api.create("/api/v1/nodes", &node).await.map(drop) };
    let mut addresses =
        present["status"]["addresses"].as_array().into_iter().flatten().filter(|it| it["type"] == "InternalIP");
    let is_free = match (present["metadata"]["annotations"][NODE_KEY].as_str(), own_address) {
        (Some(holder), _) if holder == key => true,
        (_, Some(own)) => addresses.all(|it| it["address"] == own.to_string()),
        // Its own kubelet has registered it again.
        (holder, None) => holder.is_none(),
    };
    ensure!(is_free, "the node {name} is another machine now: run `kelson node reset`, and pass another --node-name");
    if holds(&present, &node) {
        return Ok(());
    }
    node["metadata"]["uid"] = present["metadata"]["uid"].clone();
    api.merge(&path, &node).await.map(drop)
}
