//! A client that is made again when the files of its credentials change.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use kelson_clock::real::{self, Instant};
use kelson_config::kubeconfig::{Credentials, Secrets};
use parking_lot::Mutex;

const READ_AGAIN_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Renewed<T> {
    credentials: Credentials,
    current: Mutex<Option<(Instant, Secrets, Arc<T>)>>,
}

impl<T> Renewed<T> {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, current: Mutex::new(None) }
    }

    /// The client, and the Authorization header to send. While the files are unusable, the last good ones stay.
    pub fn get(
        &self,
        make: impl FnOnce(&Secrets) -> Result<T, String>,
    ) -> Result<(Arc<T>, Option<HeaderValue>), String> {
        let mut current = self.current.lock();
        let (read_at, secrets, client) = match &mut *current {
            Some(known) => known,
            None => {
                let secrets = self.credentials.read()?;
                let (client, header) = (Arc::new(make(&secrets)?), header(&secrets));
                *current = Some((real::now(), secrets, client.clone()));
                return Ok((client, header));
            }
        };
        if read_at.elapsed() > READ_AGAIN_AFTER {
            *read_at = real::now();
            if let Some(renewed) = self.credentials.read().ok().filter(|it| it != secrets) {
                (*client, *secrets) = (Arc::new(make(&renewed)?), renewed);
            }
        }
        Ok((client.clone(), header(secrets)))
    }
}

fn header(secrets: &Secrets) -> Option<HeaderValue> {
    let mut header = HeaderValue::try_from(secrets.authorization.as_ref()?).ok()?;
    header.set_sensitive(true);
    Some(header)
}
