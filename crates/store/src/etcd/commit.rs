//! A commit as etcd transactions. None is ever sent twice.

use std::{collections::HashSet, sync::Arc};

use bytes::Bytes;
use kelson_clock::real::timeout;
use tonic::Status;

use super::{
    CATCH_UP_PATIENCE, Shared,
    member::describe,
    messages::{self, Compare, Operation, Txn, TxnAnswer, revision_of},
    space::{FULL, NO_SPACE},
    unavailable,
};
use crate::{Change, Error, Expect, Object, Revision, ValueProblem, Write, write::Action};

/// What etcd says only before it has proposed a write. After any other failure the write may yet happen.
const REFUSALS: &[&str] = &["etcdserver: too many requests", "requested lease not found", "permission denied"];

/// A write, with its position in the commit.
type Step<'a> = (usize, &'a Write);

impl Shared {
    pub(super) async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Change>, Error> {
        let mut written = HashSet::new();
        // A full etcd takes no put, so a delete goes without those that free its claims. Their repair loop finds them.
        let skips_puts = self.is_full() && writes.first().is_some_and(|write| matches!(write.action, Action::Delete));
        let steps = writes.iter().enumerate().filter(|(_, write)| !(skips_puts && is_put(write)));
        let (main, extra): (Vec<Step>, Vec<Step>) = steps.partition(|(_, write)| {
            matches!(write.action, Action::Check) || written.insert(write.collection.id.position)
        });
        let (early, late): (Vec<Step>, Vec<Step>) = extra.into_iter().partition(|(_, write)| is_put(write));
        let mut done = Vec::new();
        for steps in early.chunks(1).chain([&main[..]]) {
            match self.transact(steps).await {
                Ok(changes) => done.extend(changes),
                Err(error @ Error::OutcomeUnknown(_)) => return Err(error),
                Err(error) => {
                    self.undo(&writes, &done).await;
                    return Err(error);
                }
            }
        }
        for steps in late.chunks(1) {
            done.extend(self.transact(steps).await.unwrap_or_default());
        }
        done.sort_by_key(|(position, _)| *position);
        Ok(done.into_iter().map(|(_, change)| change).collect())
    }

    /// Takes back puts as far as it can. What remains is a spare claim or charge, for its repair loop to find.
    async fn undo(&self, writes: &[Write], done: &[(usize, Change)]) {
        for (position, change) in done {
            let Write { collection, key, .. } = &writes[*position];
            let inverse = match &change.previous {
                Some(previous) => Write::update(collection, key.clone(), change.revision, previous.body().into_owned()),
                None => Write::delete(collection, key.clone(), change.revision),
            };
            let _ = self.transact(&[(0, &inverse)]).await;
        }
    }

    async fn transact(&self, steps: &[Step<'_>]) -> Result<Vec<(usize, Change)>, Error> {
        let member = self.member().await?;
        if steps.iter().any(|(_, write)| is_put(write)) && self.is_still_full(&member).await {
            return Err(Error::Unavailable(FULL.into()));
        }
        let (mut txn, mut in_flight, mut before) = (Txn::default(), Vec::new(), Vec::new());
        for &(position, write) in steps {
            before.push(self.replaced_by(position, write).await?);
            let key = Bytes::from(self.values.path(write));
            txn.compare.push(match write.expect {
                Expect::Absent => Compare::written_at(key.clone(), Revision(0)),
                Expect::Present => Compare::exists(key.clone()),
                Expect::At(revision) => Compare::written_at(key.clone(), revision),
            });
            txn.failure.push(Operation::probe(key.clone()));
            match &write.action {
                Action::Put(body) => {
                    let encoded = self.values.encode(write, body)?;
                    let lease = self.leases.lasting(&member, write.ttl).await;
                    let lease = lease.map_err(|status| unavailable(&self.explain(&status)))?;
                    txn.success.push(Operation::put(key, encoded.value.clone(), lease));
                    in_flight.push(encoded);
                }
                Action::Delete => txn.success.push(Operation::delete(key)),
                Action::Check => {}
            }
        }
        let answer: TxnAnswer = member.call(messages::TXN, txn).await.map_err(|status| self.failure(&status))?;
        let revision = revision_of(&answer.header);
        // The verdict stands even if the watch is late: a read that must be current waits for it too.
        let _ = timeout(CATCH_UP_PATIENCE, self.reach(revision)).await;
        if !answer.succeeded {
            for (&(position, write), outcome) in steps.iter().zip(&answer.outcomes) {
                write.verify(position, outcome.probed())?;
            }
            return Err(unavailable("it refused a write whose conditions hold"));
        }
        let change = |(&(position, write), previous): (&Step, Option<Arc<Object>>)| match &write.action {
            Action::Put(body) => {
                let published = write.collection.get(&write.key).filter(|object| object.revision() == revision);
                let object = published.unwrap_or_else(|| Object::new(write.key.clone(), revision, body.clone()).into());
                Some((position, Change::put(object, previous)))
            }
            Action::Delete => Some((position, Change::deletion(revision, previous?))),
            Action::Check => None,
        };
        Ok(steps.iter().zip(before).filter_map(change).collect())
    }

    /// The version that a write replaces or deletes, if it may.
    async fn replaced_by(&self, position: usize, write: &Write) -> Result<Option<Arc<Object>>, Error> {
        let (Expect::At(expected), Action::Put(_) | Action::Delete) = (write.expect, &write.action) else {
            return Ok(None);
        };
        if self.cache.read().revision < expected {
            let current = self.current_revision().await?;
            timeout(CATCH_UP_PATIENCE, self.reach(current)).await.map_err(|_| unavailable("its watch is late"))?;
        }
        let cached = write.collection.get(&write.key);
        write.verify(position, cached.as_deref().map(Object::revision))?;
        match (&write.action, cached.as_deref().and_then(Object::problem)) {
            (Action::Put(_), Some(ValueProblem::Partial | ValueProblem::Unreadable(_))) => {
                Err(Error::Malformed(format!(
                    "{} has fields that kelson does not know, which it would lose; change it through the server that wrote it",
                    self.values.path(write)
                )))
            }
            _ => Ok(cached),
        }
    }

    fn failure(&self, status: &Status) -> Error {
        self.leases.forget();
        let why = self.explain(status);
        if why.contains("request is too large") || why.contains("larger than max") {
            Error::TooLarge
        } else if REFUSALS.iter().any(|refusal| why.contains(refusal)) {
            unavailable(&why)
        } else {
            // Lack of space is among these: etcd can report it for a write that it has applied.
            Error::OutcomeUnknown(if why == FULL { why } else { format!("etcd: {why}") })
        }
    }

    fn explain(&self, status: &Status) -> String {
        if !status.message().contains(NO_SPACE) {
            return describe(status);
        }
        self.set_full(true);
        FULL.into()
    }
}

fn is_put(write: &Write) -> bool {
    matches!(write.action, Action::Put(_))
}
