//! Sharing seats, memory and processors between users, so that a busy one starves only itself.

mod allowance;
mod pace;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use machinery::status::ApiError;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

pub use self::allowance::RequestQuota;
use self::pace::Turns;
pub use self::pace::{Pace, half_of_cores, with_permit};

/// A user who holds less is served however far the others are overdrawn.
const ASSURED_BYTES: usize = 1 << 20;
/// What a user's only large write must leave for the small writes of others.
const RESERVED_BYTES: usize = 4 << 20;
/// Idle accounts are closed once there are this many, or twice as many as were last in use.
const MIN_ACCOUNTS_TO_SWEEP: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    Reads,
    Writes,
    Watches,
    /// The [footprints](machinery::decode::footprint) of the objects being written.
    Workspace,
    /// Bytes of replies that their clients have not taken yet.
    Unsent,
    /// Bytes of objects that were made for a list, or read from the backend for it, and have not been sent yet.
    Rows,
}

type Amounts = [AtomicUsize; 6];

impl Pool {
    fn capacity(self) -> usize {
        match self {
            Pool::Reads => 400,
            Pool::Writes => 200,
            Pool::Watches => 20_000,
            Pool::Workspace => 72 << 20,
            Pool::Unsent | Pool::Rows => 96 << 20,
        }
    }

    fn of(self, [reads, writes, watches, workspace, unsent, rows]: &Amounts) -> &AtomicUsize {
        match self {
            Pool::Reads => reads,
            Pool::Writes => writes,
            Pool::Watches => watches,
            Pool::Workspace => workspace,
            Pool::Unsent => unsent,
            Pool::Rows => rows,
        }
    }

    pub fn refusal(self) -> ApiError {
        ApiError::too_many_requests(match self {
            Pool::Reads | Pool::Writes | Pool::Watches => "Too many requests, please try again later.",
            Pool::Workspace => "Too many large objects are being written, please try again later.",
            Pool::Unsent | Pool::Rows => {
                "Too much of this user's earlier replies has not been read, please try again later."
            }
        })
    }
}

#[derive(Default)]
pub struct Accounts {
    totals: Arc<Amounts>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    by_user: HashMap<String, Arc<Account>>,
    in_use: usize,
}

impl Accounts {
    pub fn of(&self, user: &str) -> Arc<Account> {
        let mut open = self.open.lock();
        if let Some(account) = open.by_user.get(user) {
            return account.clone();
        }
        if open.by_user.len() >= MIN_ACCOUNTS_TO_SWEEP.max(2 * open.in_use) {
            open.by_user.retain(|_, account| Arc::strong_count(account) > 1);
            open.in_use = open.by_user.len();
        }
        let (totals, line) = (self.totals.clone(), Semaphore::new(1));
        let account = Arc::new(Account { totals, held: Amounts::default(), turns: Turns::default(), line });
        open.by_user.insert(user.to_owned(), account.clone());
        account
    }
}

/// What one user holds.
#[derive(Debug)]
pub struct Account {
    totals: Arc<Amounts>,
    held: Amounts,
    turns: Turns,
    line: Semaphore,
}

impl Account {
    pub fn take(self: &Arc<Self>, pool: Pool, amount: usize) -> Result<Holding, ApiError> {
        let holding = self.overdraw(pool, amount);
        if self.is_within_share(pool) { Ok(holding) } else { Err(pool.refusal()) }
    }

    /// For what cannot be refused. It counts against the next.
    pub fn overdraw(self: &Arc<Self>, pool: Pool, amount: usize) -> Holding {
        let mut holding = Holding { account: self.clone(), pool, amount: 0 };
        holding.resize(amount);
        holding
    }

    /// Nobody may hold more than is left. One user gets half of a pool, and a newcomer always finds room.
    fn is_within_share(&self, pool: Pool) -> bool {
        pool.of(&self.held).load(Relaxed) + pool.of(&self.totals).load(Relaxed) <= pool.capacity()
    }

    pub fn may_overdraw(&self, pool: Pool) -> bool {
        pool.of(&self.held).load(Relaxed) < ASSURED_BYTES || self.is_within_share(pool)
    }

    /// A user's requests make [`Pool::Rows`] one at a time, so that each sees what the last has taken.
    pub async fn lead_for_rows(&self) -> Result<SemaphorePermit<'_>, ApiError> {
        let lead = self.line.acquire().await.map_err(ApiError::internal)?;
        if self.may_overdraw(Pool::Rows) { Ok(lead) } else { Err(Pool::Rows.refusal()) }
    }
}

/// A part of a pool, given back on drop.
#[derive(Debug)]
pub struct Holding {
    account: Arc<Account>,
    pool: Pool,
    amount: usize,
}

impl Holding {
    fn resize(&mut self, amount: usize) {
        let change = amount.wrapping_sub(std::mem::replace(&mut self.amount, amount));
        for amounts in [&self.account.held, &*self.account.totals] {
            self.pool.of(amounts).fetch_add(change, Relaxed);
        }
    }

    fn raise_to(&mut self, amount: usize) -> Result<(), ApiError> {
        let before = self.amount;
        if amount <= before {
            return Ok(());
        }
        self.resize(amount);
        // Or a few small holdings, renewed, would keep a large one out for good.
        let is_only = self.pool.of(&self.account.held).load(Relaxed) == amount;
        let fits = self.pool.of(&self.account.totals).load(Relaxed) + RESERVED_BYTES <= self.pool.capacity();
        if !(self.account.is_within_share(self.pool) || is_only && fits) {
            self.resize(before);
            return Err(self.pool.refusal());
        }
        Ok(())
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_greedy_user_gets_half_of_what_is_left_and_gives_it_all_back() {
        let accounts = Accounts::default();
        let grab = |user| Vec::from_iter(std::iter::from_fn(|| accounts.of(user).take(Pool::Writes, 1).ok()));
        let held = ["a", "b", "c"].map(grab);
        assert_eq!(held.each_ref().map(Vec::len), [100, 50, 25]);
        assert!(grab("a").is_empty());
        assert!(accounts.of("a").take(Pool::Reads, 1).is_ok());
        drop(held);
        assert_eq!(grab("c").len(), 100);
    }

    #[test]
    fn an_overdraft_stops_only_those_who_have_much_unsent() {
        let accounts = Accounts::default();
        let held = [("a", 200 << 20), ("b", 1000)].map(|(user, bytes)| accounts.of(user).overdraw(Pool::Unsent, bytes));
        assert_eq!(["a", "b"].map(|user| accounts.of(user).may_overdraw(Pool::Unsent)), [false, true]);
        drop(held);
        assert!(accounts.of("a").may_overdraw(Pool::Unsent));
    }

    #[test]
    fn the_largest_write_gets_in_beside_one_greedy_user() {
        let accounts = Accounts::default();
        let _greedy = accounts.of("greedy").take(Pool::Workspace, 36 << 20).unwrap();
        let [mut first, mut second, mut small] =
            ["a", "a", "b"].map(|user| accounts.of(user).overdraw(Pool::Workspace, 0));
        assert!(first.raise_to(32 << 20).is_ok());
        assert!(second.raise_to(1000).is_err());
        assert!(small.raise_to(1 << 20).is_ok());
    }

    #[test]
    fn only_idle_accounts_are_closed() {
        let accounts = Accounts::default();
        let busy = accounts.of("busy");
        (0..10_000).for_each(|user| drop(accounts.of(&user.to_string())));
        assert!(accounts.open.lock().by_user.len() <= MIN_ACCOUNTS_TO_SWEEP);
        assert!(Arc::ptr_eq(&busy, &accounts.of("busy")));
    }
}
