//! Drops etcd's old revisions. The servers take turns through one key, the same that kube-apiserver uses.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use kelson_clock::real;

use super::{
    Shared,
    member::{Member, describe},
    messages::{self, Compaction, Compare, Empty, Operation, Txn, TxnAnswer, revision_of},
};
use crate::Revision;

/// Its value is the revision that was compacted last.
const TURN_KEY: Bytes = Bytes::from_static(b"compact_rev_key");

/// What one round found.
#[derive(Clone, Copy, Default)]
struct Round {
    turn_taken_at: Revision,
    current: Revision,
}

pub(super) async fn run(shared: Arc<Shared>, interval: Duration) {
    let mut last = Round::default();
    loop {
        real::sleep(interval).await;
        match compact(&shared, last).await {
            Ok(round) => last = round,
            Err(why) => tracing::warn!(why, "etcd was not compacted"),
        }
    }
}

/// Compacts up to the last round's revision, unless another server has taken a turn since.
async fn compact(shared: &Shared, last: Round) -> Result<Round, String> {
    let member = shared.member().await.map_err(|error| error.to_string())?;
    if shared.is_full() {
        // No turn can be taken, and it is now that old revisions most need to go.
        let current = shared.revision_at(&member).await?;
        compact_to(&member, last.current).await?;
        return Ok(Round { current, ..last });
    }
    let txn = Txn {
        compare: vec![Compare::written_at(TURN_KEY, last.turn_taken_at)],
        success: vec![Operation::put(TURN_KEY, last.current.to_string().into(), 0)],
        failure: vec![Operation::probe(TURN_KEY)],
    };
    let answer: TxnAnswer = member.call(messages::TXN, txn).await.map_err(|status| describe(&status))?;
    let current = revision_of(&answer.header);
    if !answer.succeeded {
        let turn_taken_at = answer.outcomes.first().and_then(|outcome| outcome.probed()).unwrap_or_default();
        return Ok(Round { turn_taken_at, current });
    }
    compact_to(&member, last.current).await?;
    Ok(Round { turn_taken_at: current, current })
}

async fn compact_to(member: &Member, revision: Revision) -> Result<(), String> {
    if revision == Revision(0) {
        return Ok(());
    }
    match member.call::<_, Empty>(messages::COMPACT, Compaction { revision: revision.0.cast_signed() }).await {
        Err(status) if !status.message().contains(messages::COMPACTED) => Err(describe(&status)),
        _ => Ok(()),
    }
}
