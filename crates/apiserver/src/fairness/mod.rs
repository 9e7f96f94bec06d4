//! Shares concurrency, memory and CPU between users, so that a busy user slows down only their own requests.
//!
//! Each limited resource is a [`Pool`]. Each user has an [`Account`], which records how much of each pool the user
//! has reserved. As a rule, no user may reserve more of a pool than remains free.

mod request_quota;
mod throttle;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use machinery::status::ApiError;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

pub use self::request_quota::RequestQuota;
use self::throttle::CpuPermits;
pub use self::throttle::{Throttle, half_of_cores, with_permit};

/// A user who has reserved fewer bytes than this is served however far other users have exceeded the pool.
const GUARANTEED_BYTES: usize = 1 << 20;
/// The bytes that a user's only large write must leave free for the small writes of other users.
const HEADROOM_BYTES: usize = 4 << 20;
/// Idle accounts are removed once there are this many accounts, or twice as many as were in use at the last sweep.
const MIN_ACCOUNTS_TO_SWEEP: usize = 1024;

/// A resource that all users share, up to a fixed capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    /// Seats for read requests in flight.
    Reads,
    /// Seats for write requests in flight.
    Writes,
    /// Seats for open watches.
    Watches,
    /// The [footprints](machinery::decode::footprint) of the objects being written.
    WriteMemory,
    /// Bytes of responses that their clients have not read yet.
    Unsent,
    /// Bytes of objects that were made for a list, or read from the backend for it, and have not been sent yet.
    Rows,
}

/// One counter for each [`Pool`].
type Amounts = [AtomicUsize; 6];

impl Pool {
    fn capacity(self) -> usize {
        match self {
            Pool::Reads => 400,
            Pool::Writes => 200,
            Pool::Watches => 20_000,
            Pool::WriteMemory => 72 << 20,
            Pool::Unsent | Pool::Rows => 96 << 20,
        }
    }

    fn of(self, [reads, writes, watches, write_memory, unsent, rows]: &Amounts) -> &AtomicUsize {
        match self {
            Pool::Reads => reads,
            Pool::Writes => writes,
            Pool::Watches => watches,
            Pool::WriteMemory => write_memory,
            Pool::Unsent => unsent,
            Pool::Rows => rows,
        }
    }

    /// The 429 error for a request that this pool has no room for.
    pub fn refusal(self) -> ApiError {
        ApiError::too_many_requests(match self {
            Pool::Reads | Pool::Writes | Pool::Watches => "Too many requests, please try again later.",
            Pool::WriteMemory => "Too many large objects are being written, please try again later.",
            Pool::Unsent | Pool::Rows => {
                "Too much of this user's earlier replies has not been read, please try again later."
            }
        })
    }
}

/// The accounts of all users.
#[derive(Default)]
pub struct Accounts {
    totals: Arc<Amounts>,
    table: Mutex<AccountTable>,
}

#[derive(Default)]
struct AccountTable {
    by_user: HashMap<String, Arc<Account>>,
    /// How many accounts were in use at the last sweep.
    in_use: usize,
}

impl Accounts {
    /// Returns the user's account, and creates it if there is none.
    pub fn of(&self, user: &str) -> Arc<Account> {
        let mut table = self.table.lock();
        if let Some(account) = table.by_user.get(user) {
            return account.clone();
        }
        if table.by_user.len() >= MIN_ACCOUNTS_TO_SWEEP.max(2 * table.in_use) {
            table.by_user.retain(|_, account| Arc::strong_count(account) > 1);
            table.in_use = table.by_user.len();
        }
        let account = Arc::new(Account {
            totals: self.totals.clone(),
            reserved: Amounts::default(),
            cpu_permits: CpuPermits::default(),
            list_lock: Semaphore::new(1),
        });
        table.by_user.insert(user.to_owned(), account.clone());
        account
    }
}

/// One user's reservations and CPU permits.
#[derive(Debug)]
pub struct Account {
    /// What all users together have reserved.
    totals: Arc<Amounts>,
    /// What this user has reserved.
    reserved: Amounts,
    cpu_permits: CpuPermits,
    /// The lock that [`Account::lock_for_list`] takes.
    list_lock: Semaphore,
}

impl Account {
    /// Reserves `amount` of a pool, or fails if that would exceed the user's share.
    pub fn take(self: &Arc<Self>, pool: Pool, amount: usize) -> Result<Reservation, ApiError> {
        let reservation = self.force_reserve(pool, amount);
        if self.is_within_share(pool) { Ok(reservation) } else { Err(pool.refusal()) }
    }

    /// Reserves `amount` even beyond the user's share, for memory that is already in use. The excess counts against
    /// the user's next requests.
    pub fn force_reserve(self: &Arc<Self>, pool: Pool, amount: usize) -> Reservation {
        let mut reservation = Reservation { account: self.clone(), pool, amount: 0 };
        reservation.resize(amount);
        reservation
    }

    /// Whether the user has reserved no more than remains free. So a single user gets half of a pool, and leaves room
    /// for the next.
    fn is_within_share(&self, pool: Pool) -> bool {
        pool.of(&self.reserved).load(Relaxed) + pool.of(&self.totals).load(Relaxed) <= pool.capacity()
    }

    /// Whether the user may start work whose size is known only afterwards, and is then charged with
    /// [`Account::force_reserve`].
    pub fn has_room(&self, pool: Pool) -> bool {
        pool.of(&self.reserved).load(Relaxed) < GUARANTEED_BYTES || self.is_within_share(pool)
    }

    /// Waits until no other request of this user is building a list, and fails if the user has no room in
    /// [`Pool::Rows`]. Lists are built one at a time so that each sees what the previous one has reserved.
    pub async fn lock_for_list(&self) -> Result<SemaphorePermit<'_>, ApiError> {
        let permit = self.list_lock.acquire().await.map_err(ApiError::internal)?;
        if self.has_room(Pool::Rows) { Ok(permit) } else { Err(Pool::Rows.refusal()) }
    }
}

/// An amount that a user has reserved from a pool. It is released on drop.
#[derive(Debug)]
pub struct Reservation {
    account: Arc<Account>,
    pool: Pool,
    amount: usize,
}

impl Reservation {
    fn resize(&mut self, amount: usize) {
        let change = amount.wrapping_sub(std::mem::replace(&mut self.amount, amount));
        for amounts in [&self.account.reserved, &*self.account.totals] {
            self.pool.of(amounts).fetch_add(change, Relaxed);
        }
    }

    /// Grows the reservation to `amount`, or fails and leaves it as it was.
    fn raise_to(&mut self, amount: usize) -> Result<(), ApiError> {
        let before = self.amount;
        if amount <= before {
            return Ok(());
        }
        self.resize(amount);
        // A user's only reservation may exceed their share. Otherwise a steady stream of small writes could keep a
        // large write out forever.
        let is_only = self.pool.of(&self.account.reserved).load(Relaxed) == amount;
        let fits = self.pool.of(&self.account.totals).load(Relaxed) + HEADROOM_BYTES <= self.pool.capacity();
        if !(self.account.is_within_share(self.pool) || is_only && fits) {
            self.resize(before);
            return Err(self.pool.refusal());
        }
        Ok(())
    }
}

impl Drop for Reservation {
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
        let reserved = ["a", "b", "c"].map(grab);
        assert_eq!(reserved.each_ref().map(Vec::len), [100, 50, 25]);
        assert!(grab("a").is_empty());
        assert!(accounts.of("a").take(Pool::Reads, 1).is_ok());
        drop(reserved);
        assert_eq!(grab("c").len(), 100);
    }

    #[test]
    fn an_exceeded_pool_refuses_only_users_with_many_unsent_bytes() {
        let accounts = Accounts::default();
        let reserved =
            [("a", 200 << 20), ("b", 1000)].map(|(user, bytes)| accounts.of(user).force_reserve(Pool::Unsent, bytes));
        assert_eq!(["a", "b"].map(|user| accounts.of(user).has_room(Pool::Unsent)), [false, true]);
        drop(reserved);
        assert!(accounts.of("a").has_room(Pool::Unsent));
    }

    #[test]
    fn the_largest_write_gets_in_beside_one_greedy_user() {
        let accounts = Accounts::default();
        let _greedy = accounts.of("greedy").take(Pool::WriteMemory, 36 << 20).unwrap();
        let [mut first, mut second, mut small] =
            ["a", "a", "b"].map(|user| accounts.of(user).force_reserve(Pool::WriteMemory, 0));
        assert!(first.raise_to(32 << 20).is_ok());
        assert!(second.raise_to(1000).is_err());
        assert!(small.raise_to(1 << 20).is_ok());
    }

    #[test]
    fn only_idle_accounts_are_removed() {
        let accounts = Accounts::default();
        let busy = accounts.of("busy");
        (0..10_000).for_each(|user| drop(accounts.of(&user.to_string())));
        assert!(accounts.table.lock().by_user.len() <= MIN_ACCOUNTS_TO_SWEEP);
        assert!(Arc::ptr_eq(&busy, &accounts.of("busy")));
    }
}
