//! Who gets in, and how far.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Client;
use kube::config::AuthInfo;
use serde_json::{Value, json};

use crate::support::{Reply, client_of, complaint, config_of, get, kelson, printed, send, up};

const QUIET: [&str; 2] = ["--in-memory", "--controllers=none"];
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

async fn client_with(kubeconfig: &Path, auth_info: AuthInfo) -> Client {
    let mut config = config_of(kubeconfig).await;
    config.auth_info = auth_info;
    config.try_into().unwrap()
}

async fn bearer(kubeconfig: &Path, token: &str) -> Client {
    client_with(kubeconfig, AuthInfo { token: Some(token.into()), ..AuthInfo::default() }).await
}

async fn create(client: &Client, path: &str, body: Value) -> Value {
    let reply = send(client, &format!("POST {path}"), &[], Some(&body)).await;
    assert_eq!(reply.code, 201, "{path}: {}", reply.text);
    reply.json()
}

async fn who_am_i(client: &Client, headers: &[(&str, &str)]) -> Reply {
    send(client, "POST /apis/authentication.k8s.io/v1/selfsubjectreviews", headers, Some(&json!({}))).await
}

fn openssl(folder: &Path, arguments: &str) {
    printed(Command::new("openssl").args(arguments.split(' ')).current_dir(folder));
}

/// Every operation in OpenAPI, and every other page with every method.
async fn routes(admin: &Client) -> Vec<(String, String)> {
    let mut routes = Vec::new();
    for (template, item) in get(admin, "/openapi/v2").await.json()["paths"].as_object().unwrap() {
        let path = template.replace("{namespace}", "default").replace("{name}", "default").replace("{path}", "a");
        let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
        routes.extend(methods.map(|method| (method.to_uppercase(), path.clone())));
    }
    let listed = get(admin, "/").await.json();
    let unlisted = ["/", "/metrics", "/metrics/slis", "/logs/", "/debug/pprof/", "/readyz/ping", "/openapi/v3/api/v1"];
    for page in listed["paths"].as_array().unwrap().iter().filter_map(Value::as_str).chain(unlisted) {
        routes.extend(["GET", "POST", "PUT", "PATCH", "DELETE"].map(|method| (method.to_owned(), page.to_owned())));
    }
    routes
}

#[tokio::test]
async fn strangers_get_only_what_kubernetes_gives_them() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("tokens"), "secret,nobody,1").unwrap();
    let (_server, kubeconfig) = up(home.path(), &[QUIET[0], QUIET[1], "--token-auth-file=tokens"]);
    let anonymous = client_with(&kubeconfig, AuthInfo::default()).await;
    let (nobody, impostor) = (bearer(&kubeconfig, "secret").await, bearer(&kubeconfig, "wrong").await);

    let routes = routes(&client_of(&kubeconfig).await).await;
    assert!(routes.len() > 900, "only {} routes", routes.len());
    for (method, path) in routes {
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let is_public = method == "GET" && matches!(segments[..], ["healthz" | "livez" | "readyz" | "version"]);
        let is_for_all_users = match (method.as_str(), &segments[..]) {
            ("GET", ["api"] | ["api", _] | ["apis"] | ["apis", _] | ["apis", _, _] | ["openapi", ..]) => true,
            ("POST", ["apis", _, _, resource]) => resource.starts_with("selfsubject"),
            _ => is_public,
        };
        let line = format!("{method} {path}");
        let code = async |client| send(client, &line, &[], None).await.code;
        assert_eq!(code(&anonymous).await, if is_public { 200 } else { 403 }, "anonymous {line}");
        assert_eq!(code(&nobody).await != 403, is_for_all_users, "nobody {line}");
        assert_eq!(code(&impostor).await, 401, "impostor {line}");
    }
}

#[tokio::test]
async fn a_right_ends_with_the_write_that_revokes_it() {
    let home = tempfile::tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &QUIET);
    let admin = client_of(&kubeconfig).await;
    let lists_nodes = async || send(&admin, "GET /api/v1/nodes", &[("impersonate-user", "ann")], None).await.code;
    let binding = json!({
        "metadata": {"name": "ann"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": "ann"}],
    });
    for _ in 0..20 {
        create(&admin, &format!("{RBAC}/clusterrolebindings"), binding.clone()).await;
        assert_eq!(lists_nodes().await, 200);
        send(&admin, &format!("DELETE {RBAC}/clusterrolebindings/ann"), &[], None).await;
        assert_eq!(lists_nodes().await, 403);
    }
}

#[tokio::test]
async fn a_restart_repairs_default_roles_unless_they_opt_out() {
    let home = tempfile::tempdir().unwrap();
    let flags = ["--data-dir=data", "--controllers=none"];
    let (server, kubeconfig) = up(home.path(), &flags);
    let admin = client_of(&kubeconfig).await;
    let roles = [("system:discovery", "true"), ("system:basic-user", "false")];
    for (role, updates) in roles {
        let annotations = json!({"rbac.authorization.kubernetes.io/autoupdate": updates});
        let patch = json!({"metadata": {"annotations": annotations}, "rules": null});
        let merge = [("content-type", "application/merge-patch+json")];
        assert_eq!(send(&admin, &format!("PATCH {RBAC}/clusterroles/{role}"), &merge, Some(&patch)).await.code, 200);
    }
    drop(server);

    let (_server, kubeconfig) = up(home.path(), &flags);
    let admin = client_of(&kubeconfig).await;
    for (role, updates) in roles {
        let rules = &get(&admin, &format!("{RBAC}/clusterroles/{role}")).await.json()["rules"];
        assert_eq!(rules.is_array(), updates == "true", "{role}");
    }
}

#[tokio::test]
async fn tokens_work_with_each_form_of_key_and_survive_a_rotation() {
    let home = tempfile::tempdir().unwrap();
    let keys = [
        ("genrsa -traditional -out rsa.key 2048", "rsa.key", "RS256"),
        ("ecparam -name prime256v1 -genkey -out p256.key", "p256.key", "ES256"),
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384 -out p384.key", "p384.key", "ES384"),
    ];
    let mut earlier: Option<(&str, String)> = None;
    let mut retired: Option<String> = None;
    for (generate, key, algorithm) in keys {
        openssl(home.path(), generate);
        let signing = format!("--service-account-signing-key-file={key}");
        let trusted = format!("--service-account-key-file={}", earlier.as_ref().map_or(key, |(key, _)| key));
        let (_server, kubeconfig) = up(home.path(), &["--data-dir=data", "--controllers=none", &signing, &trusted]);
        let admin = client_of(&kubeconfig).await;
        let accounts = "/api/v1/namespaces/default/serviceaccounts";
        let name = algorithm.to_lowercase();
        create(&admin, accounts, json!({"metadata": {"name": name}})).await;
        let granted = create(&admin, &format!("{accounts}/{name}/token"), json!({})).await;
        let token = granted["status"]["token"].as_str().unwrap().to_owned();
        assert_eq!(get(&admin, "/openid/v1/jwks").await.json()["keys"][0]["alg"], algorithm);

        let expected = [(Some(&token), 201), (earlier.as_ref().map(|(_, token)| token), 201), (retired.as_ref(), 401)];
        for (token, code) in expected.into_iter().filter_map(|(token, code)| Some((token?, code))) {
            assert_eq!(who_am_i(&bearer(&kubeconfig, token).await, &[]).await.code, code, "signing with {key}");
        }
        retired = earlier.replace((key, token)).map(|(_, token)| token);
    }
}

/// A client certificate that `ca.crt` in the folder has signed.
fn certificate(folder: &Path, name: &str) -> AuthInfo {
    certificate_with(folder, name, "")
}

/// `more` follows the common name in openssl's arguments.
fn certificate_with(folder: &Path, name: &str, more: &str) -> AuthInfo {
    let subject = format!("-subj /CN={name}{more} -keyout {name}.key -out {name}.crt");
    let client = "-addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth";
    openssl(folder, &format!("req -x509 -newkey rsa:2048 -nodes -CA ca.crt -CAkey ca.key {subject} {client}"));
    let read = |extension| BASE64_STANDARD.encode(std::fs::read(folder.join(name).with_extension(extension)).unwrap());
    AuthInfo {
        client_certificate_data: Some(read("crt")),
        client_key_data: Some(read("key").into()),
        ..AuthInfo::default()
    }
}

#[tokio::test]
async fn only_an_allowed_proxy_may_name_the_user() {
    let home = tempfile::tempdir().unwrap();
    openssl(home.path(), "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out ca.crt");
    let flags = [
        "--requestheader-client-ca-file=ca.crt",
        "--requestheader-allowed-names=proxy",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
    ];
    let (_server, kubeconfig) = up(home.path(), &[&QUIET[..], &flags].concat());
    let claim = [("x-remote-user", "ann"), ("x-remote-group", "ops")];

    let proxy = client_with(&kubeconfig, certificate(home.path(), "proxy")).await;
    let user = &who_am_i(&proxy, &claim).await.json()["status"]["userInfo"];
    assert_eq!(*user, json!({"username": "ann", "groups": ["ops", "system:authenticated"]}));
    assert_eq!(who_am_i(&proxy, &[]).await.code, 401, "a proxy is nobody itself");
    let other = client_with(&kubeconfig, certificate(home.path(), "other")).await;
    assert_eq!(who_am_i(&other, &claim).await.code, 401);
    assert_eq!(who_am_i(&client_with(&kubeconfig, AuthInfo::default()).await, &claim).await.code, 403);
    assert_eq!(who_am_i(&client_of(&kubeconfig).await, &claim).await.json()["status"]["userInfo"]["username"], "admin");
}

#[tokio::test]
async fn the_gates_for_uids_decide_what_is_read_and_what_is_published() {
    let home = tempfile::tempdir().unwrap();
    openssl(home.path(), "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out ca.crt");
    // The attribute that holds a UID in a certificate's subject.
    std::fs::write(
        home.path().join("uid.cnf"),
        "oid_section=o\n[o]\nk8sUid=1.3.6.1.4.1.57683.2\n[req]\ndistinguished_name=d\n[d]\n",
    )
    .unwrap();
    let holder = certificate_with(home.path(), "ann", "/k8sUid=42 -config uid.cnf");
    for is_on in [true, false] {
        let gates = format!("--feature-gates=AllowParsingUserUIDFromCertAuth={is_on},RemoteRequestHeaderUID={is_on}");
        let (_server, kubeconfig) = up(home.path(), &[QUIET[0], QUIET[1], "--client-ca-file=ca.crt", &gates]);
        let reply = who_am_i(&client_with(&kubeconfig, holder.clone()).await, &[]).await.json();
        let user = &reply["status"]["userInfo"];
        assert_eq!((user["username"].as_str(), user["uid"].as_str()), (Some("ann"), is_on.then_some("42")));
        let published = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
        let published = get(&client_of(&kubeconfig).await, published).await.json();
        assert_eq!(published["data"]["requestheader-uid-headers"].is_string(), is_on);
    }
}

#[tokio::test]
async fn the_page_of_flags_names_a_file_of_secrets_and_shows_none() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("tokens"), "hunter2,nobody,1").unwrap();
    let (_server, kubeconfig) = up(home.path(), &[QUIET[0], QUIET[1], "--token-auth-file=tokens"]);
    let page = get(&client_of(&kubeconfig).await, "/flagz").await.text;
    assert!(page.contains("\ntoken-auth-file=tokens\n") && !page.contains("hunter2"), "{page}");
}

#[tokio::test]
async fn always_allow_lets_in_any_user_but_no_stranger() {
    let home = tempfile::tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &[QUIET[0], QUIET[1], "--authorization-mode=AlwaysAllow"]);
    let admin = client_of(&kubeconfig).await;
    assert_eq!(send(&admin, "GET /api/v1/secrets", &[("impersonate-user", "ann")], None).await.code, 200);
    assert_eq!(get(&client_with(&kubeconfig, AuthInfo::default()).await, "/api/v1/secrets").await.code, 401);
}

#[test]
fn a_bad_access_flag_says_what_is_wrong() {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("junk"), "junk").unwrap();
    let cases = [
        ("--authorization-mode=ABAC", "supports the modes"),
        ("--authorization-mode=Webhook", "needs --authorization-webhook-config-file"),
        ("--service-account-signing-key-file=junk", "no PEM private key"),
        ("--service-account-key-file=junk", "--service-account-key-file junk"),
        ("--service-account-max-token-expiration=5m", "at least 1h"),
        ("--requestheader-allowed-names=a", "--requestheader-client-ca-file"),
    ];
    for (flag, expected) in cases {
        let said = complaint(kelson(home.path()).args(["up", "--secure-port=0", "--in-memory", flag]));
        assert!(said.contains(expected), "{flag}: {said}");
    }
}
