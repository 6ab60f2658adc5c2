//! Reads a list in pages whose size in bytes is bounded.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, Result, api::unreadable, resource::escape};
use crate::objects::or_default;

const MAX_PAGE_ITEMS: usize = 500;
const MAX_PAGE_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
pub(super) struct Page<'a> {
    pub metadata: Cursor,
    #[serde(borrow, default, deserialize_with = "or_default")]
    items: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Cursor {
    pub resource_version: String,
    r#continue: String,
}

impl Api {
    /// Reads a whole list, whose `query` ends in `?` or `&`, and returns its version.
    pub(super) async fn pages(&self, query: &str, visit: &mut (dyn FnMut(&RawValue) + Send)) -> Result<String> {
        let (mut limit, mut resume) = (MAX_PAGE_ITEMS, String::new());
        loop {
            // The smallest page has to do, since a server may ignore the limit.
            let max_bytes = if limit > 1 { MAX_PAGE_BYTES } else { usize::MAX };
            let Some(body) = self.read_up_to(&format!("{query}limit={limit}{resume}"), max_bytes).await? else {
                limit = (limit / 8).max(1);
                continue;
            };
            let page: Page = serde_json::from_slice(&body).map_err(|error| unreadable(query, &error))?;
            page.items.into_iter().for_each(&mut *visit);
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            resume = format!("&continue={}", escape(&page.metadata.r#continue));
            if body.len() < MAX_PAGE_BYTES / 4 {
                limit = MAX_PAGE_ITEMS.min(limit * 2);
            }
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::HashMap, convert::Infallible, sync::Arc};

    use http::{Request, Response};
    use kube::client::Body;
    use parking_lot::Mutex;

    use super::*;

    #[tokio::test]
    async fn pages_shrink_for_large_objects_and_grow_again() {
        let size = |index: usize| if index < 9 { 1_000_000 } else { 1 };
        let limits = Arc::new(Mutex::new(Vec::new()));
        let asked = limits.clone();
        let serve = move |request: Request<Body>| {
            let query = form_urlencoded::parse(request.uri().query().unwrap().as_bytes());
            let query: HashMap<_, usize> = query.map(|(name, value)| (name, value.parse().unwrap())).collect();
            let start = query.get("continue").copied().unwrap_or(0);
            let end = (start + query["limit"]).min(40);
            asked.lock().push(query["limit"]);
            let items = Vec::from_iter((start..end).map(|index| format!("\"{}\"", "x".repeat(size(index))))).join(",");
            let token = if end < 40 { end.to_string() } else { String::new() };
            let page = format!(r#"{{"metadata":{{"continue":"{token}"}},"items":[{items}]}}"#);
            async { Ok::<_, Infallible>(Response::new(Body::from(page.into_bytes()))) }
        };
        let (api, mut seen) = (Api::new(kube::Client::new(tower::service_fn(serve), "default"), "test"), Vec::new());
        api.pages("/api/v1/secrets?", &mut |item| seen.push(item.get().len() - 2)).await.unwrap();
        assert_eq!(seen, Vec::from_iter((0..40).map(size)));
        assert_eq!(*limits.lock(), [500, 62, 7, 7, 14, 28]);
    }
}
