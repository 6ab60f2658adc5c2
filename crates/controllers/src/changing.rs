//! A setting that the server may replace while the controllers run.

use tokio::sync::watch;

use crate::runtime::Setup;

#[derive(Clone)]
pub struct Changing<T>(watch::Receiver<T>);

impl<T: Clone + Send + Sync + 'static> Changing<T> {
    pub(crate) fn get(&self) -> T {
        self.0.borrow().clone()
    }

    /// Calls `react` after each change, until the controller stops.
    pub(crate) fn on_change(&self, setup: &Setup, react: impl Fn() + Send + 'static) {
        setup.on_setting(self.0.clone(), react);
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
