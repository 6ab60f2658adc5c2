//! `kelson join-config`. That a kubelet accepts its files is shown in `conformance/journeys/real-node`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{client_of, complaint, config_of, get, kelson, printed, send, up};

#[tokio::test]
async fn the_files_fit_the_cluster_and_hold_the_least_rights() {
    let home = tempfile::tempdir().unwrap();
    let flags = ["--controllers=none", "--cluster-domain=corp.test", "--service-cluster-ip-range=10.7.0.0/20"];
    let (_server, kubeconfig) = up(home.path(), &flags);
    let server = format!("--server={}", config_of(&kubeconfig).await.cluster_url);
    let commands = printed(kelson(home.path()).args(["join-config", "n1", &server]));
    assert!(commands.contains("--hostname-override=n1 --config=/etc/kubernetes/kubelet.yaml"), "{commands}");

    let file = |name: &str| home.path().join("n1").join(name);
    let kubelet = kelson_codec::yaml::parse(&std::fs::read(file("kubelet.yaml")).unwrap()).unwrap().value;
    assert_eq!((&kubelet["clusterDomain"], &kubelet["clusterDNS"]), (&json!("corp.test"), &json!(["10.7.0.10"])));
    for (name, user, may_read) in [
        ("bootstrap.kubeconfig", "system:bootstrap:", "/apis/certificates.k8s.io/v1/certificatesigningrequests"),
        ("kube-proxy.kubeconfig", "system:kube-proxy", "/apis/discovery.k8s.io/v1/endpointslices"),
    ] {
        assert_eq!(file(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let client = client_of(&file(name)).await;
        let review =
            send(&client, "POST /apis/authentication.k8s.io/v1/selfsubjectreviews", &[], Some(&json!({}))).await;
        assert!(review.json()["status"]["userInfo"]["username"].as_str().unwrap().starts_with(user), "{}", review.text);
        assert_eq!((get(&client, may_read).await.code, get(&client, "/api/v1/secrets").await.code), (200, 403));
    }

    let mistakes: [(&[&str], &str); 4] = [
        (&["n1", &server], "n1 is in the way"),
        (&["N_2", &server], "invalid value 'N_2'"),
        (&["n2", &server, "--token-ttl=0s"], "--token-ttl must be"),
        (&["n2", "--server=192.0.2.1"], "must be a URL"),
    ];
    for (arguments, expected) in mistakes {
        let said = complaint(kelson(home.path()).arg("join-config").args(arguments));
        assert!(said.contains(expected), "{said}");
    }
}

#[tokio::test]
async fn a_cluster_without_bootstrap_tokens_is_named_and_keeps_none() {
    let home = tempfile::tempdir().unwrap();
    let (_server, kubeconfig) = up(home.path(), &["--controllers=none", "--enable-bootstrap-token-auth=false"]);
    let said = complaint(kelson(home.path()).args(["join-config", "n1", "--server=https://localhost"]));
    assert!(said.contains("--enable-bootstrap-token-auth"), "{said}");
    assert_eq!(get(&client_of(&kubeconfig).await, "/api/v1/secrets").await.json()["items"], json!([]));
}
