//! Sharing something scarce between users.
//!
//! A user gets more only while holding less than is still free. So one user gets at most half, two settle at a third
//! each, and so on, which leaves room for a newcomer however many are busy.

use std::collections::{HashMap, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use kelson_clock::real;
use kelson_meta::ApiError;
use kelson_object::User;
use parking_lot::Mutex;
use tokio::sync::oneshot;

const MAX_WAITING_PER_USER: usize = 1000;
/// Beyond this, only a user with nothing in the queue may join it.
const MAX_WAITING: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sharing {
    Fair,
    /// No shares and no queue.
    FirstCome,
    /// The capacity is each user's own.
    Each,
}

pub(super) struct Pool {
    /// What there are too many of, when it is full.
    what: &'static str,
    capacity: usize,
    sharing: Sharing,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: usize,
    waiting: usize,
    /// Only the users that hold something or wait for it.
    accounts: HashMap<Name, Account>,
    /// The users that wait, in the order of their turns.
    rota: VecDeque<Name>,
    last_ticket: u64,
}

#[derive(Default)]
struct Account {
    held: usize,
    queue: VecDeque<Waiter>,
}

struct Waiter {
    ticket: u64,
    amount: usize,
    /// Dropping it wakes the request.
    _wake: oneshot::Sender<()>,
}

/// A user as a key, with no copy of the name.
#[derive(Clone, Eq)]
struct Name(Arc<User>);

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.0.name == other.0.name
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.name.hash(hasher);
    }
}

/// A part of a pool, or a place in its queue. Dropping it gives either back.
pub(super) struct Share {
    pool: Arc<Pool>,
    name: Name,
    amount: usize,
    ticket: Option<u64>,
}

impl Pool {
    /// A capacity of 0 is no limit.
    pub fn new(what: &'static str, capacity: usize, sharing: Sharing) -> Arc<Self> {
        let capacity = if capacity == 0 { usize::MAX } else { capacity };
        Arc::new(Self { what, capacity, sharing, state: Mutex::default() })
    }

    /// Fails with 429 if the user's turn does not come within `patience`.
    pub async fn take(
        self: &Arc<Self>,
        user: &Arc<User>,
        amount: usize,
        patience: Duration,
    ) -> Result<Share, ApiError> {
        let (share, turn) = self.claim(Name(user.clone()), amount, !patience.is_zero())?;
        if let Some(turn) = turn {
            let _waiting = kelson_catalog::Waiting::begin();
            // Boxed, so that the many requests that never wait carry no timer.
            let _woken = Box::pin(real::timeout(patience, turn)).await.map_err(|_| self.refusal(&share.name))?;
        }
        Ok(share)
    }

    /// How much is held, and how many wait.
    pub fn usage(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.held, state.waiting)
    }

    fn claim(
        self: &Arc<Self>,
        name: Name,
        amount: usize,
        may_wait: bool,
    ) -> Result<(Share, Option<oneshot::Receiver<()>>), ApiError> {
        let State { held, waiting, accounts, rota, last_ticket } = &mut *self.state.lock();
        let account = accounts.entry(name.clone()).or_default();
        if account.queue.is_empty() && self.has_room(*held, account.held, amount) {
            (*held, account.held) = (*held + amount, account.held + amount);
            return Ok((Share { pool: self.clone(), name, amount, ticket: None }, None));
        }
        let is_queue_full =
            account.queue.len() >= MAX_WAITING_PER_USER || (*waiting >= MAX_WAITING && !account.queue.is_empty());
        if !may_wait || self.sharing != Sharing::Fair || is_queue_full {
            if account.is_idle() {
                accounts.remove(&name);
            }
            return Err(self.refusal(&name));
        }
        if account.queue.is_empty() {
            rota.push_back(name.clone());
        }
        (*waiting, *last_ticket) = (*waiting + 1, *last_ticket + 1);
        let (wake, turn) = oneshot::channel();
        account.queue.push_back(Waiter { ticket: *last_ticket, amount, _wake: wake });
        Ok((Share { pool: self.clone(), name, amount, ticket: Some(*last_ticket) }, Some(turn)))
    }

    fn has_room(&self, held_by_all: usize, held_by_user: usize, amount: usize) -> bool {
        let free = self.capacity.saturating_sub(held_by_all);
        match self.sharing {
            Sharing::Fair => amount <= free && held_by_user < free,
            Sharing::FirstCome => amount <= free,
            Sharing::Each => amount <= self.capacity - held_by_user,
        }
    }

    /// Goes round the waiting users until none of them can have more.
    fn serve_queues(&self, State { held, waiting, accounts, rota, .. }: &mut State) {
        let mut passed_over = 0;
        while passed_over < rota.len()
            && *held < self.capacity
            && let Some(name) = rota.pop_front()
        {
            let Some(account) = accounts.get_mut(&name) else { continue };
            match account.queue.pop_front_if(|next| self.has_room(*held, account.held, next.amount)) {
                Some(Waiter { amount, .. }) => {
                    (*held, account.held) = (*held + amount, account.held + amount);
                    (*waiting, passed_over) = (*waiting - 1, 0);
                }
                None => passed_over += 1,
            }
            if !account.queue.is_empty() {
                rota.push_back(name);
            }
        }
    }

    fn refusal(&self, Name(user): &Name) -> ApiError {
        let whose =
            if self.sharing == Sharing::FirstCome { String::new() } else { format!(" for user {:?}", user.name) };
        ApiError::too_many_requests(format!("too many {}{whose}; try again later", self.what)).with_retry_after(1)
    }
}

impl Account {
    fn is_idle(&self) -> bool {
        self.held == 0 && self.queue.is_empty()
    }
}

impl Share {
    /// Adds to the share now or not at all.
    pub fn grow(&mut self, amount: usize) -> Result<(), ApiError> {
        let State { held, accounts, .. } = &mut *self.pool.state.lock();
        let account = accounts.get_mut(&self.name).filter(|account| self.pool.has_room(*held, account.held, amount));
        account.ok_or_else(|| self.pool.refusal(&self.name))?.held += amount;
        (*held, self.amount) = (*held + amount, self.amount + amount);
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let state = &mut *self.pool.state.lock();
        let Some(account) = state.accounts.get_mut(&self.name) else { return };
        match self.ticket.and_then(|ticket| account.queue.binary_search_by_key(&ticket, |it| it.ticket).ok()) {
            None => (state.held, account.held) = (state.held - self.amount, account.held - self.amount),
            Some(place) => {
                account.queue.remove(place);
                state.waiting -= 1;
                if account.queue.is_empty() {
                    state.rota.retain(|name| *name != self.name);
                }
            }
        }
        if account.is_idle() {
            state.accounts.remove(&self.name);
        }
        self.pool.serve_queues(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Name {
        Name(Arc::new(User { name: text.into(), ..User::default() }))
    }

    fn held_by(pool: &Pool, user: &str) -> usize {
        pool.state.lock().accounts.get(&name(user)).map_or(0, |account| account.held)
    }

    #[test]
    fn each_way_of_sharing_stops_a_user_at_its_point() {
        let cases = [
            (Sharing::Fair, 12, [6, 3]),
            (Sharing::Fair, 1, [1, 0]),
            (Sharing::Fair, 0, [20, 20]),
            (Sharing::FirstCome, 12, [12, 0]),
            (Sharing::Each, 12, [12, 12]),
        ];
        for (sharing, capacity, expected) in cases {
            let pool = Pool::new("", capacity, sharing);
            let _shares = ["a", "b"].map(|user| [(); 20].map(|()| pool.claim(name(user), 1, true)));
            assert_eq!(["a", "b"].map(|user| held_by(&pool, user)), expected, "{sharing:?} {capacity}");
        }
    }

    #[test]
    fn busy_users_even_out_and_leave_room_for_a_newcomer() {
        let (pool, users) = (Pool::new("", 40, Sharing::Fair), ["a", "b", "c"]);
        let mut shares =
            users.map(|user| (0..200).map(|_| pool.claim(name(user), 1, true).unwrap()).collect::<Vec<_>>());
        for _ in 0..100 {
            shares.iter_mut().for_each(|own| drop(own.remove(0)));
        }
        let held = users.map(|user| held_by(&pool, user));
        assert!(held.iter().all(|seats| seats.abs_diff(10) <= 1), "{held:?}");
        assert!(pool.claim(name("new"), 1, false).is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn waiting_is_bounded_in_time_and_in_number() {
        let (pool, Name(user), patience) = (Pool::new("seats", 2, Sharing::Fair), name("a"), Duration::from_secs(5));
        let first = pool.take(&user, 1, patience).await.unwrap();
        let refusal = pool.take(&user, 1, patience).await.err().unwrap();
        assert_eq!((refusal.code(), refusal.retry_after(), pool.usage()), (429, Some(1), (1, 0)));
        let (second, ()) = tokio::join!(pool.take(&user, 1, patience), async { drop(first) });
        assert!(second.is_ok());
        let queued: Vec<_> =
            (0..2 * MAX_WAITING_PER_USER).filter_map(|_| pool.claim(name("a"), 1, true).ok()).collect();
        assert_eq!(queued.len(), MAX_WAITING_PER_USER);
    }

    #[test]
    fn any_order_of_claims_and_drops_stays_within_capacity_and_leaks_nothing() {
        let (pool, mut random, mut shares) =
            (Pool::new("", 10, Sharing::Fair), fastrand::Rng::with_seed(1), Vec::new());
        for _ in 0..5000 {
            if shares.is_empty() || random.bool() {
                shares.extend(pool.claim(name(&random.u8(..4).to_string()), random.usize(1..4), random.bool()));
            } else {
                shares.swap_remove(random.usize(..shares.len()));
            }
            let state = pool.state.lock();
            assert!(state.held <= 10);
            let could_go =
                |it: &Account| it.queue.front().is_some_and(|next| pool.has_room(state.held, it.held, next.amount));
            assert!(!state.accounts.values().any(could_go));
        }
        drop(shares);
        let state = pool.state.lock();
        assert_eq!((state.held, state.waiting, state.accounts.len(), state.rota.len()), (0, 0, 0, 0));
    }
}
