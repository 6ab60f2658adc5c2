//! One priority level: its seats, and the queues that share them fairly.
//!
//! Each flow is dealt a hand of the queues, and joins the shortest. A free seat goes to the queue whose requests have
//! held seats for the least time, so a flood fills its own few queues and waits behind everyone else.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use kelson_clock::Rng;
use kelson_types::flowcontrol::v1::PriorityLevelConfigurationSpec;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::metrics::Outcome;

/// What remains of the smoothed demand after a period without any. It halves in five minutes.
const DECAY: f64 = 0.977;
/// The weight of the latest request in the usual time that a seat is held.
const LATEST_WEIGHT: f64 = 0.1;
/// However long the queues are configured to be.
const MAX_WAITING: usize = 100_000;

/// Resolves when the request has its seat.
pub(super) type Turn = oneshot::Receiver<()>;

pub(super) struct Level {
    pub name: String,
    state: Mutex<State>,
}

/// What its spec makes of a level, in seats.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shape {
    pub is_exempt: bool,
    pub nominal: usize,
    /// What it keeps when it lends all that it may.
    pub lower: usize,
    /// What it has when it borrows all that it may.
    pub upper: usize,
    pub queuing: Option<Queuing>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Queuing {
    queues: u32,
    hand_size: u32,
    length_limit: usize,
}

/// What dividing the seats, and the metrics, need to know of a level.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Demand {
    pub shape: Shape,
    pub limit: usize,
    /// The most requests that were seated or waiting at once, in this period and the one before.
    pub peak: usize,
    pub smoothed: f64,
}

#[derive(Default)]
struct State {
    demand: Demand,
    peak_in_period: usize,
    seated: usize,
    waiting: usize,
    /// Only those with a request that waits or is seated.
    queues: BTreeMap<u32, Queue>,
    /// What the queue that was served last had been served. A queue that was idle starts from here, without credit.
    progress: f64,
    usual_seconds: f64,
    last_ticket: u64,
}

#[derive(Default)]
struct Queue {
    waiters: VecDeque<Waiter>,
    seated: usize,
    /// In seconds of a seat.
    served: f64,
}

struct Waiter {
    ticket: u64,
    charge: f64,
    /// Dropping it wakes the request.
    _wake: oneshot::Sender<()>,
}

pub(super) struct Place {
    /// With the ticket. Absent for a request that never waited.
    queue: Option<(u32, u64)>,
    /// What its queue is charged until its real time is known.
    charge: f64,
}

impl Place {
    pub const SEAT: Self = Self { queue: None, charge: 0.0 };
}

pub(super) enum Arrival {
    /// `takes_back` is set if the seat was lent, so that the borrowers must now do with fewer.
    Seated {
        takes_back: bool,
    },
    Queued {
        place: Place,
        turn: Turn,
        length: usize,
    },
    Refused(Outcome),
}

impl Shape {
    pub fn shares(spec: &PriorityLevelConfigurationSpec) -> u64 {
        let limited = spec.limited.as_ref().and_then(|it| it.nominal_concurrency_shares);
        limited.or_else(|| spec.exempt.as_ref()?.nominal_concurrency_shares).unwrap_or(0).unsigned_abs().into()
    }

    pub fn of(spec: &PriorityLevelConfigurationSpec, seats: usize, all_shares: u64) -> Self {
        let nominal = (seats as f64 * Self::shares(spec) as f64 / all_shares.max(1) as f64).ceil() as usize;
        let part = |percent: i32| (nominal as f64 * f64::from(percent) / 100.0).round() as usize;
        let limited = spec.limited.as_ref();
        let lendable = limited.and_then(|it| it.lendable_percent).or_else(|| spec.exempt.as_ref()?.lendable_percent);
        let queuing = limited.and_then(|it| it.limit_response.queuing.as_ref()).map(|it| Queuing {
            queues: it.queues.unsigned_abs().max(1),
            hand_size: it.hand_size.unsigned_abs().max(1),
            length_limit: it.queue_length_limit.unsigned_abs() as usize,
        });
        Self {
            is_exempt: limited.is_none(),
            nominal,
            lower: nominal.saturating_sub(lendable.map_or(0, part)),
            upper: nominal.saturating_add(limited.and_then(|it| it.borrowing_limit_percent).map_or(seats, part)),
            queuing,
        }
    }
}

impl Queuing {
    /// Distinct queues, which are the same for the same flow.
    fn hand(self, flow: u64) -> Vec<u32> {
        let (mut random, mut hand) = (Rng::with_seed(flow), Vec::new());
        for highest in self.queues.saturating_sub(self.hand_size)..self.queues {
            let drawn = random.u32(..=highest);
            hand.push(if hand.contains(&drawn) { highest } else { drawn });
        }
        hand
    }
}

impl Level {
    pub fn new(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.into(), state: Mutex::new(State { usual_seconds: 0.003, ..State::default() }) })
    }

    pub fn reshape(&self, shape: Shape) {
        self.state.lock().demand.shape = shape;
    }

    pub fn demand(&self) -> Demand {
        self.state.lock().demand
    }

    pub fn set_limit(&self, limit: usize) {
        let mut state = self.state.lock();
        state.demand.limit = limit;
        state.serve_queues();
    }

    /// All but the first of the `count` periods passed with no request arriving.
    pub fn end_periods(&self, count: u64) {
        let state = &mut *self.state.lock();
        let (peak, present) = (state.peak_in_period as f64, state.seated + state.waiting);
        let smoothed = peak.max(DECAY * state.demand.smoothed + (1.0 - DECAY) * peak);
        state.demand.smoothed = (smoothed * DECAY.powf((count - 1) as f64)).max(present as f64);
        state.demand.peak = if count == 1 { state.peak_in_period } else { present };
        state.peak_in_period = present;
    }

    pub fn arrive(&self, flow: impl FnOnce() -> u64) -> Arrival {
        let state = &mut *self.state.lock();
        state.peak_in_period = state.peak_in_period.max(state.seated + state.waiting + 1);
        state.demand.peak = state.demand.peak.max(state.peak_in_period);
        let Demand { shape, limit, .. } = state.demand;
        if state.waiting == 0 && state.has_room() {
            state.seated += 1;
            return Arrival::Seated { takes_back: state.seated > limit && state.seated <= shape.nominal };
        }
        let Some(queuing) = shape.queuing else { return Arrival::Refused(Outcome::ConcurrencyLimit) };
        let load = |index: &u32| state.queues.get(index).map_or((0, 0), |queue| (queue.waiters.len(), queue.seated));
        let index = queuing.hand(flow()).into_iter().min_by_key(load).unwrap_or_default();
        if load(&index).0 >= queuing.length_limit || state.waiting >= MAX_WAITING {
            return Arrival::Refused(Outcome::QueueFull);
        }
        let (queue, (wake, turn)) = (state.queues.entry(index).or_default(), oneshot::channel());
        if queue.waiters.is_empty() {
            queue.served = queue.served.max(state.progress);
        }
        (state.waiting, state.last_ticket) = (state.waiting + 1, state.last_ticket + 1);
        let (ticket, charge) = (state.last_ticket, state.usual_seconds);
        queue.waiters.push_back(Waiter { ticket, charge, _wake: wake });
        Arrival::Queued { place: Place { queue: Some((index, ticket)), charge }, turn, length: queue.waiters.len() }
    }

    /// `held` is for how long the request used its seat, if it got to.
    pub fn leave(&self, place: &Place, held: Option<Duration>) {
        let state = &mut *self.state.lock();
        let seconds = held.unwrap_or_default().as_secs_f64();
        if held.is_some() {
            state.usual_seconds += LATEST_WEIGHT * (seconds - state.usual_seconds);
        }
        match place.queue.and_then(|(index, ticket)| Some((index, ticket, state.queues.get_mut(&index)?))) {
            None => state.seated -= 1,
            Some((index, ticket, queue)) => {
                if let Ok(position) = queue.waiters.binary_search_by_key(&ticket, |waiter| waiter.ticket) {
                    queue.waiters.remove(position);
                    state.waiting -= 1;
                } else {
                    (state.seated, queue.seated) = (state.seated - 1, queue.seated - 1);
                    queue.served += seconds - place.charge;
                }
                if queue.waiters.is_empty() && queue.seated == 0 {
                    state.queues.remove(&index);
                }
            }
        }
        state.serve_queues();
    }
}

impl State {
    /// A level takes back what it lent without delay, and even one with no share serves a request at a time.
    fn has_room(&self) -> bool {
        let Demand { shape, limit, .. } = self.demand;
        shape.is_exempt || self.seated < limit.max(shape.nominal).max(1)
    }

    fn serve_queues(&mut self) {
        while self.waiting > 0 && self.has_room() {
            let ranked = self.queues.values_mut().filter_map(|queue| Some((queue.waiters.front()?.ticket, queue)));
            let next = ranked
                .min_by(|(a_ticket, a), (b_ticket, b)| a.served.total_cmp(&b.served).then(a_ticket.cmp(b_ticket)));
            let Some((waiter, queue)) = next.and_then(|(_, queue)| Some((queue.waiters.pop_front()?, queue))) else {
                return;
            };
            self.progress = self.progress.max(queue.served);
            (queue.served, queue.seated) = (queue.served + waiter.charge, queue.seated + 1);
            (self.waiting, self.seated) = (self.waiting - 1, self.seated + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    fn level(seats: usize, queues: u32, hand_size: u32, length_limit: usize) -> Arc<Level> {
        let (level, queuing) = (Level::new(""), Some(Queuing { queues, hand_size, length_limit }));
        level.reshape(Shape { is_exempt: false, nominal: seats, lower: seats, upper: seats, queuing });
        level
    }

    fn join(level: &Level, flow: u64) -> Option<(u64, Place, Option<Turn>)> {
        match level.arrive(|| flow) {
            Arrival::Seated { .. } => Some((flow, Place::SEAT, None)),
            Arrival::Queued { place, turn, .. } => Some((flow, place, Some(turn))),
            Arrival::Refused(_) => None,
        }
    }

    fn is_seated(turn: &mut Option<Turn>) -> bool {
        turn.as_mut().is_none_or(|turn| turn.try_recv() != Err(TryRecvError::Empty))
    }

    #[test]
    fn flows_get_the_same_time_however_many_requests_they_send_and_however_long_those_take() {
        let (level, millis) = (level(1, 1000, 1, 1000), [1, 10]);
        let mut present: Vec<_> = [0; 500].into_iter().chain([1; 5]).filter_map(|flow| join(&level, flow)).collect();
        let mut served = [0u64; 2];
        for _ in 0..2000 {
            let seated = present.iter_mut().position(|(.., turn)| is_seated(turn)).unwrap();
            let (flow, place, _) = present.remove(seated);
            served[flow as usize] += millis[flow as usize];
            level.leave(&place, Some(Duration::from_millis(millis[flow as usize])));
            present.extend(join(&level, flow));
        }
        assert!(served[0].abs_diff(served[1]) < 50, "{served:?}");
    }

    #[test]
    fn any_order_of_arrivals_and_departures_stays_within_the_limits_and_leaks_nothing() {
        let (level, mut random, mut present) = (level(3, 8, 2, 4), Rng::with_seed(1), Vec::new());
        for _ in 0..5000 {
            if present.is_empty() || random.u8(..3) > 0 {
                present.extend(join(&level, random.u64(..3)));
            } else {
                let (_, place, mut turn) = present.swap_remove(random.usize(..present.len()));
                level.leave(&place, is_seated(&mut turn).then_some(Duration::from_millis(1)));
            }
            let state = level.state.lock();
            assert_eq!((state.seated, state.seated + state.waiting), (present.len().min(3), present.len()));
            assert!(state.waiting <= 3 * 2 * 4);
        }
        present.iter().for_each(|(_, place, _)| level.leave(place, None));
        let state = level.state.lock();
        assert_eq!((state.seated, state.waiting, state.queues.len()), (0, 0, 0));
    }
}
