//! Reports from a cluster's recording.

use super::{Client, History, HistoryQuery, Names, Request, Roles, Summary, UnusedRights};
use crate::{Cluster, Error};

impl Client {
    pub(crate) async fn history(&self, query: &HistoryQuery) -> anyhow::Result<History> {
        let HistoryQuery { resource, namespace, name, show_secrets } = query;
        let shows = show_secrets.to_string();
        self.get(
            "history",
            &[("resource", resource), ("namespace", namespace), ("name", name), ("showSecrets", &shows)],
        )
        .await
    }

    pub(crate) async fn requests(&self, user: Option<&str>, with_log: bool) -> anyhow::Result<Summary> {
        let query = user.map(|user| ("user", user)).into_iter().chain(with_log.then_some(("log", "true")));
        self.get("requests", &Vec::from_iter(query)).await
    }

    pub(crate) async fn roles(&self, user: &str, names: Names) -> anyhow::Result<Roles> {
        self.get("rbac", &[("user", user), ("anyName", &(names == Names::Any).to_string())]).await
    }

    pub(crate) async fn unused_rights(&self, user: &str) -> anyhow::Result<UnusedRights> {
        self.get("rbac", &[("user", user), ("unused", "true")]).await
    }
}

impl Cluster {
    /// Each revision of an object, as `kelson history` shows them.
    pub async fn history(&self, query: &HistoryQuery) -> Result<History, Error> {
        self.lab().history(query).await.map_err(Error)
    }

    /// Sums up a user's requests, as `kelson requests` does. The user of [`Cluster::client`] is `admin`.
    pub async fn requests(&self, user: &str) -> Result<Summary, Error> {
        self.lab().requests(Some(user), false).await.map_err(Error)
    }

    /// A user's requests one by one, oldest first. [`Summary::cut`] tells whether older ones have been dropped.
    pub async fn request_log(&self, user: &str) -> Result<Vec<Request>, Error> {
        self.lab().requests(Some(user), true).await.map(|summary| summary.log).map_err(Error)
    }

    /// The smallest roles that allow what a user has done, as `kelson rbac` prints them.
    pub async fn rbac(&self, user: &str, names: Names) -> Result<Roles, Error> {
        self.lab().roles(user, names).await.map_err(Error)
    }

    /// The rights that a user has and did not use, as `kelson rbac --unused` lists them.
    pub async fn unused_rights(&self, user: &str) -> Result<UnusedRights, Error> {
        self.lab().unused_rights(user).await.map_err(Error)
    }
}
