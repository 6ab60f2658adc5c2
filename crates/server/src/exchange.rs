//! The record of one request, which is written when the request ends, however it ends.

use std::sync::Arc;
use std::time::Instant;

use kelson_registry::Attributes;

use crate::metrics::Series;
use crate::{Request, Response, Server, attributes};

/// Stands for the answer to a client that hung up before it got one.
const CLIENT_GONE: u16 = 499;

pub(crate) struct Exchange {
    began: Instant,
    code: u16,
    /// Known once the request is authorized.
    series: Option<Arc<Series>>,
    is_long_running: bool,
}

impl Exchange {
    pub fn begin() -> Self {
        Self { began: Instant::now(), code: CLIENT_GONE, series: None, is_long_running: false }
    }

    pub fn authorized(&mut self, server: &Server, attributes: &Attributes, request: &mut Request) {
        let series = server.requests().of(server.registry(), attributes, request);
        self.is_long_running = attributes::is_long_running(attributes);
        if self.is_long_running {
            series.open.inc();
        }
        self.series = Some(series);
    }

    /// A watch or a stream ends with its body, and any other request here.
    pub fn answered(mut self, server: &Server, mut response: Response) -> Response {
        self.code = response.status().as_u16();
        self.series.get_or_insert_with(|| server.requests().of_strangers());
        if self.is_long_running {
            response.body_mut().hold(self);
        }
        response
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(series) = &self.series else { return };
        series.record(self.code, self.began.elapsed());
        if self.is_long_running {
            series.open.dec();
        }
    }
}
