//! The cluster's own mutations, which may ask to run once more if something changed the object after them.

use std::collections::HashMap;

use async_trait::async_trait;
use kelson_catalog::Result;
use kelson_object::Object;
use serde_json::Value;

use crate::plugin::Request;

/// A plugin that runs mutating policies or webhooks. It has its turn after the built-in plugins.
#[async_trait]
pub(crate) trait Dispatcher: Send + Sync {
    fn handles(&self, request: &Request) -> bool;

    /// Runs each mutation that `history` finds due, and records it there. The object is absent for a delete.
    async fn mutate(
        &self,
        request: &Request<'_>,
        object: Option<&mut Box<dyn Object>>,
        history: &mut History,
    ) -> Result<()>;
}

/// What one dispatcher has done to one request.
#[derive(Default)]
pub(crate) struct History {
    is_second_round: bool,
    changes: usize,
    /// Each mutation that may run again, with the number of changes that it has seen.
    seen: HashMap<String, usize>,
    /// The object as the first round left it, if any mutation may run again.
    output: Option<Value>,
}

impl History {
    pub fn is_due(&self, mutation: &str) -> bool {
        !self.is_second_round || self.seen.get(mutation).is_some_and(|seen| *seen < self.changes)
    }

    pub fn note(&mut self, has_changed: bool) {
        self.changes += usize::from(has_changed);
    }

    /// The mutation is due again if the object changes from now on.
    pub fn watch_for(&mut self, mutation: &str) {
        self.seen.insert(mutation.to_owned(), self.changes);
    }

    fn may_repeat(&self) -> bool {
        !self.seen.is_empty()
    }
}

/// Runs all mutations, and a second round if a policy or webhook changed the object.
pub(crate) async fn mutate(
    request: &Request<'_>,
    dispatchers: &[Box<dyn Dispatcher>],
    mut object: Option<&mut Box<dyn Object>>,
) -> Result<()> {
    run_built_in(request, object.as_deref_mut()).await?;
    let mut histories = Vec::new();
    for dispatcher in dispatchers.iter().filter(|it| request.call.needs_admission && it.handles(request)) {
        let mut history = History::default();
        dispatcher.mutate(request, object.as_deref_mut(), &mut history).await?;
        history.output = object.as_ref().filter(|_| history.may_repeat()).map(|object| object.tree());
        histories.push((dispatcher, history));
    }
    let Some(object) = object.filter(|_| histories.iter().any(|(_, history)| history.changes > 0)) else {
        return Ok(());
    };
    // What was added, such as a container, needs the built-in plugins too.
    run_built_in(request, Some(object)).await?;
    for (dispatcher, mut history) in histories.into_iter().filter(|(_, history)| history.may_repeat()) {
        history.changes += usize::from(history.output != Some(object.tree()));
        history.is_second_round = true;
        dispatcher.mutate(request, Some(object), &mut history).await?;
    }
    Ok(())
}

async fn run_built_in(request: &Request<'_>, mut object: Option<&mut Box<dyn Object>>) -> Result<()> {
    for plugin in request.interested() {
        plugin.mutate(request, object.as_deref_mut()).await?;
    }
    Ok(())
}
