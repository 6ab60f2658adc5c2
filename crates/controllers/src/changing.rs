//! A setting that the server may replace while the controllers run.

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub struct Changing<T>(watch::Receiver<T>);

impl<T: Clone + Send + Sync + 'static> Changing<T> {
    pub(crate) fn get(&self) -> T {
        self.0.borrow().clone()
    }

    /// Calls `react` after each change, for as long as the returned value lives.
    pub(crate) fn on_change(&self, react: impl Fn() + Send + 'static) -> AbortOnDropHandle<()> {
        let mut changes = self.0.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                react();
            }
        }))
    }
}

impl<T> From<watch::Receiver<T>> for Changing<T> {
    fn from(changes: watch::Receiver<T>) -> Self {
        Self(changes)
    }
}

impl<T: Default> Default for Changing<T> {
    fn default() -> Self {
        Self(watch::channel(T::default()).1)
    }
}
