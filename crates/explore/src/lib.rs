//! The judgement of `kelson explore`, as pure functions. It starts no process and sends no request.
//!
//! Undisturbed runs give an [`Expected`] end state, and the operator's [`Habits`]. From their requests, [`plan`] lists
//! the disturbances. [`Progress::next`] says when a run is over, [`confirm`] whether its replays bear it out, and a
//! [`Report`] tells the user.

mod confirmation;
mod disturbance;
mod habits;
mod plan;
mod progress;
mod promise;
mod report;
mod request;
mod state;

pub use confirmation::{Problem, confirm};
pub use disturbance::{Class, Disturbance, Target};
pub use habits::{Habits, Trace};
pub use plan::{Planned, plan};
pub use progress::{Ending, Next, Progress, Scenario, Waits};
pub use promise::promised_retry;
pub use report::{Attempt, Finding, Report, Verdict};
pub use request::{Actor, Request, around};
pub use state::{Difference, Disagreement, EndState, Expected, Ignored, Key, Object};
