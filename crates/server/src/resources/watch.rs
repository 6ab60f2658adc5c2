//! A watch as a stream of events, with bookmarks and an end.

use std::pin::Pin;
use std::time::Duration;

use futures::stream;
use http::StatusCode;
use kelson_catalog::{Revision, Stored};
use kelson_clock::real::{Instant, Sleep, sleep_until};
use kelson_clock::{Random, real};
use kelson_codec::protobuf;
use kelson_lab::fault::{Valve, WatchEnd};
use kelson_meta::ApiError;
use kelson_verbs::{Event, Watch};
use serde_json::json;

use super::chunks::CHUNK_BYTES;
use super::negotiate::Projection;
use super::query::Query;
use super::render::{Renderer, splice_whole, to_yaml};
use crate::media::{Encoding, JSON, YAML};
use crate::metrics::WatchEvents;
use crate::response::with_type;
use crate::spliced::{Spliced, Splicer};
use crate::{Body, Response};

/// A watch without a timeout ends after one to two times this, so that clients do not all come back at once.
const DEFAULT_SECONDS: u64 = 30 * 60;
const LONGEST_SECONDS: u64 = 365 * 24 * 60 * 60;
const BOOKMARK_EVERY: Duration = Duration::from_secs(60);
/// A last bookmark this long before the end gives the client a fresh place to resume from.
const LAST_BOOKMARK_LEAD: Duration = Duration::from_secs(2);

pub(super) struct Timing {
    ends_at: Instant,
    bookmarks: bool,
    /// It ends, with a bookmark, when it has caught up. Kubernetes has no such parameter.
    pub until_current: bool,
}

impl Timing {
    pub fn new(query: &Query, random: &Random) -> Result<Self, ApiError> {
        let asked = query.integer("timeoutSeconds")?.and_then(|seconds| u64::try_from(seconds).ok()).filter(|&s| s > 0);
        let seconds =
            asked.unwrap_or_else(|| random.rng().u64(DEFAULT_SECONDS..2 * DEFAULT_SECONDS)).min(LONGEST_SECONDS);
        Ok(Self {
            ends_at: real::now() + Duration::from_secs(seconds),
            bookmarks: query.flag("allowWatchBookmarks") == Some(true),
            until_current: query.flag("untilCurrent") == Some(true),
        })
    }

    /// When the next bookmark is due, or else the end.
    fn next_alarm(&self, now: Instant) -> Instant {
        let last = self.ends_at.checked_sub(LAST_BOOKMARK_LEAD).filter(|&last| self.bookmarks && last > now);
        last.map_or(self.ends_at, |last| last.min(now + BOOKMARK_EVERY))
    }
}

pub(super) fn stream(
    watch: Watch,
    renderer: Renderer,
    timing: Timing,
    sent: WatchEvents,
    valve: Option<Valve>,
) -> Response {
    let content_type = match renderer.encoding {
        Encoding::Json => JSON,
        Encoding::Yaml => YAML,
        Encoding::Protobuf => "application/vnd.kubernetes.protobuf;stream=watch",
    };
    let alarm = Box::pin(sleep_until(timing.next_alarm(real::now())));
    let streamer =
        Streamer { watch, valve, renderer, timing, alarm, sent, unsent: Vec::new().into_iter(), columns_sent: false };
    let chunks = stream::unfold(Some(streamer), |streamer| async {
        let mut streamer = streamer?;
        match streamer.next_chunk().await {
            Ok(chunk) => Some((Ok(chunk?), Some(streamer))),
            Err(error) => Some((Ok(streamer.error_event(&error).ok()?), None)),
        }
    });
    with_type(StatusCode::OK, content_type, Body::fallible(chunks))
}

struct Streamer {
    watch: Watch,
    valve: Option<Valve>,
    renderer: Renderer,
    timing: Timing,
    alarm: Pin<Box<Sleep>>,
    sent: WatchEvents,
    /// The rest of a batch that was too large for one chunk.
    unsent: std::vec::IntoIter<Event>,
    columns_sent: bool,
}

impl Streamer {
    /// The events that are ready, up to about [`CHUNK_BYTES`], or `None` at the end.
    async fn next_chunk(&mut self) -> Result<Option<Spliced>, ApiError> {
        let mut out = Splicer::default();
        self.write_unsent(&mut out)?;
        while out.size() == 0 {
            // The objects that a watch starts with stand for a list, so faults spare them.
            let has_started = self.valve.is_some() && self.watch.position().is_some();
            tokio::select! {
                biased;
                () = &mut self.alarm => {
                    let now = real::now();
                    if now >= self.timing.ends_at {
                        return Ok(None);
                    }
                    self.alarm.as_mut().reset(self.timing.next_alarm(now));
                    if let Some(revision) = self.watch.position() {
                        self.write_bookmark(&mut out, revision, false)?;
                    }
                }
                changes = through(self.valve.as_mut().filter(|_| has_started), self.watch.changes()) => {
                    let changes = match changes {
                        Ok(changes) => changes,
                        Err(WatchEnd::Cut) => return Ok(None),
                        Err(WatchEnd::Failed(error)) => return Err(error),
                    };
                    let Some(changes) = changes.transpose()? else { return self.last_chunk() };
                    self.unsent = self.watch.events(changes).await?.into_iter();
                    self.write_unsent(&mut out)?;
                }
            }
        }
        Ok(Some(out.finish()))
    }

    fn last_chunk(&mut self) -> Result<Option<Spliced>, ApiError> {
        let is_due = std::mem::take(&mut self.timing.until_current);
        let Some(revision) = self.watch.position().filter(|_| is_due) else { return Ok(None) };
        let mut out = Splicer::default();
        self.write_bookmark(&mut out, revision, false)?;
        Ok(Some(out.finish()))
    }

    fn write_unsent(&mut self, out: &mut Splicer) -> Result<(), ApiError> {
        while out.size() < CHUNK_BYTES {
            let Some(event) = self.unsent.next() else {
                // An idle watch keeps no buffer.
                self.unsent = Vec::new().into_iter();
                break;
            };
            self.write_event(out, event)?;
        }
        Ok(())
    }

    fn write_event(&mut self, out: &mut Splicer, event: Event) -> Result<(), ApiError> {
        match event {
            Event::Added(object) => self.write(out, "ADDED", &object),
            Event::Modified(object) => self.write(out, "MODIFIED", &object),
            Event::Deleted(object) => self.write(out, "DELETED", &object),
            Event::InitialEventsEnd(revision) if self.timing.bookmarks => self.write_bookmark(out, revision, true),
            Event::InitialEventsEnd(_) => Ok(()),
        }
    }

    fn write_bookmark(
        &mut self,
        out: &mut Splicer,
        revision: Revision,
        ends_initial_events: bool,
    ) -> Result<(), ApiError> {
        let mut tree = self.renderer.form.blank().clone();
        tree["metadata"] = json!({"resourceVersion": revision.to_string()});
        if ends_initial_events {
            tree["metadata"]["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        self.write(out, "BOOKMARK", &self.renderer.form.detach(&tree))
    }

    fn write(&mut self, out: &mut Splicer, event_type: &str, object: &Stored) -> Result<(), ApiError> {
        self.sent.0.inc();
        let renderer = &self.renderer;
        if renderer.encoding == Encoding::Protobuf {
            out.text.extend_from_slice(&protobuf::watch_frame(event_type, &renderer.enveloped(object)?));
            return Ok(());
        }
        text_frame(out, renderer.encoding, event_type, |out| {
            match (event_type, renderer.encoding, renderer.projection) {
                ("BOOKMARK", ..) => renderer.write_bookmark(&mut out.text, object),
                (_, Encoding::Json, Projection::Whole) => {
                    splice_whole(out, object, Some(renderer.item_type()));
                    Ok(())
                }
                _ => renderer.write_json(&mut out.text, object, !std::mem::replace(&mut self.columns_sent, true)),
            }
        })
    }

    fn error_event(&self, error: &ApiError) -> Result<Spliced, ApiError> {
        let (status, mut out) = (error.to_status(), Splicer::default());
        match self.renderer.encoding {
            Encoding::Protobuf => out.text = protobuf::watch_frame("ERROR", &Encoding::Protobuf.encode(&status)?),
            encoding => text_frame(&mut out, encoding, "ERROR", |out| {
                serde_json::to_writer(&mut out.text, &status).map_err(ApiError::internal)
            })?,
        }
        Ok(out.finish())
    }
}

async fn through<T>(valve: Option<&mut Valve>, changes: impl Future<Output = T>) -> Result<T, WatchEnd> {
    match valve {
        // Boxed, so that a watch without one stays small.
        Some(valve) => Box::pin(valve.pass(changes)).await,
        None => Ok(changes.await),
    }
}

/// One event as a line of JSON, or as a YAML document, for which `write_object` must write only text.
fn text_frame(
    out: &mut Splicer,
    encoding: Encoding,
    event_type: &str,
    write_object: impl FnOnce(&mut Splicer) -> Result<(), ApiError>,
) -> Result<(), ApiError> {
    let start = out.text.len();
    [r#"{"type":""#, event_type, r#"","object":"#].iter().for_each(|part| out.text.extend_from_slice(part.as_bytes()));
    write_object(out)?;
    out.text.extend_from_slice(b"}\n");
    if encoding == Encoding::Yaml {
        let document = to_yaml(&out.text.split_off(start))?;
        out.text.extend_from_slice(b"---\n");
        out.text.extend_from_slice(&document);
    }
    Ok(())
}
