//! Calls to an etcd cluster: which member to ask, and when it is safe to ask another.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use prost::Message;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::EtcdConfig;
use super::error::{EtcdError, MemberError};
use super::grpc::{CallError, ResponseStream, code};
use super::member::{ConnectError, Member};
use super::proto::{self, RangeRequest, RangeResponse, WatchCreateRequest, WatchRequest, WatchResponse};
use crate::storage::backend::BackendError;
use crate::storage::{Cause, OpenError};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long one member may take over a small read when there are others to ask.
const FAILOVER_TIMEOUT: Duration = Duration::from_millis(1500);
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// No new pass over the members starts after this long, which is enough for a leader election.
const RETRY_WINDOW: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The kind of a call, which decides its timeout and whether it may be repeated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    /// A small read.
    Read,
    /// A read that may be large. A longer reply than `max_bytes` is [`BackendError::TooLarge`].
    Page { max_bytes: usize },
    /// A write. It is never sent again if it may have had an effect.
    Write,
}

/// Why a call to one member failed.
enum AttemptError {
    /// The request had no effect, so even a write may go to another member.
    Refused(MemberError),
    /// The request may have had its effect.
    Interrupted(MemberError),
    /// etcd gave an error that any other member would give too.
    Final(BackendError),
}

/// A client for all members of one etcd cluster.
pub struct Client {
    members: Vec<Member>,
    /// The index of the member that the next watch tries first, which is the one after the member that served the
    /// last watch.
    next_watch_member: AtomicUsize,
}

/// The responses of one etcd watch.
pub struct WatchStream(ResponseStream);

impl Client {
    /// Checks the endpoints and certificates. Connections are made on first use.
    pub fn new(config: &EtcdConfig) -> Result<Self, OpenError> {
        if config.endpoints.is_empty() {
            return Err(OpenError::NoEndpoints);
        }
        let members = config.endpoints.iter().map(|address| Member::new(address.trim(), config));
        Ok(Client { members: members.collect::<Result<_, _>>()?, next_watch_member: AtomicUsize::new(0) })
    }

    /// Makes a unary gRPC call. Members are tried in turn, starting with those that have gone longest without a
    /// failure.
    pub async fn call<Q, A>(&self, call: CallKind, path: &'static str, request: Q) -> Result<A, BackendError>
    where
        Q: Message,
        A: Message + Default,
    {
        let started = Instant::now();
        let (time_allowed, max_bytes) = match call {
            CallKind::Page { max_bytes } => (PAGE_TIMEOUT, max_bytes),
            CallKind::Read | CallKind::Write => (CALL_TIMEOUT, usize::MAX),
        };
        let deadline = started + time_allowed;
        let mut last_failure = Cause::NoAnswer(time_allowed);
        while started.elapsed() < RETRY_WINDOW {
            let mut members: Vec<_> = self.members.iter().collect();
            members.sort_by_cached_key(|member| member.last_failure());
            for member in members.into_iter().take_while(|_| Instant::now() < deadline) {
                let deadline = match call {
                    CallKind::Read if self.members.len() > 1 => deadline.min(Instant::now() + FAILOVER_TIMEOUT),
                    _ => deadline,
                };
                let (why, may_have_run) = match attempt(member, path, &request, max_bytes, deadline).await {
                    Ok(response) => return Ok(response),
                    Err(AttemptError::Final(error)) => return Err(error),
                    Err(AttemptError::Refused(why)) => (why, false),
                    Err(AttemptError::Interrupted(why)) => (why, true),
                };
                member.record_failure();
                last_failure = EtcdError::Member { address: member.address().to_owned(), why }.into();
                if call == CallKind::Write && may_have_run {
                    return Err(BackendError::UnknownOutcome(last_failure));
                }
            }
            sleep(RETRY_PAUSE).await;
        }
        Err(BackendError::Unavailable(last_failure))
    }

    /// Opens a watch, preferably on another member than the one that served the previous watch.
    pub async fn watch(&self, create: WatchCreateRequest) -> Result<WatchStream, BackendError> {
        let first = self.next_watch_member.load(Ordering::Relaxed);
        let mut members: Vec<_> =
            self.members.iter().enumerate().cycle().skip(first).take(self.members.len()).collect();
        // The last member in this order served the previous watch, and stays last however healthy it looks.
        if let Some((_, others)) = members.split_last_mut() {
            others.sort_by_cached_key(|(_, member)| member.last_failure());
        }
        let limit = if members.len() > 1 { FAILOVER_TIMEOUT } else { CALL_TIMEOUT };
        let mut last_failure = Cause::NoAnswer(limit);
        for (index, member) in members {
            let why = match timeout(limit, open_watch(member, create.clone())).await {
                Ok(Ok(stream)) => {
                    self.next_watch_member.store(index + 1, Ordering::Relaxed);
                    return Ok(stream);
                }
                Ok(Err(AttemptError::Final(error))) => return Err(error),
                Ok(Err(AttemptError::Refused(why) | AttemptError::Interrupted(why))) => why,
                Err(_) => MemberError::TimedOut,
            };
            member.record_failure();
            last_failure = EtcdError::Member { address: member.address().to_owned(), why }.into();
        }
        Err(BackendError::Unavailable(last_failure))
    }
}

impl WatchStream {
    /// Waits for the next response. The watch cannot be used after an error.
    pub async fn next(&mut self) -> Result<WatchResponse, BackendError> {
        let broken = |error: EtcdError| BackendError::Unavailable(error.into());
        match self.0.next::<WatchResponse>().await {
            Ok(Some(response)) if response.compact_revision != 0 => Err(BackendError::OutOfHistory),
            Ok(Some(response)) if response.canceled => {
                Err(broken(EtcdError::WatchCanceled { reason: response.cancel_reason }))
            }
            Ok(Some(response)) => Ok(response),
            Ok(None) => Err(broken(EtcdError::WatchClosed)),
            Err(error) => Err(broken(EtcdError::WatchBroken(error))),
        }
    }
}

async fn attempt<A: Message + Default>(
    member: &Member,
    path: &'static str,
    request: &impl Message,
    max_bytes: usize,
    deadline: Instant,
) -> Result<A, AttemptError> {
    let connection = timeout_at(deadline, member.shared_connection()).await;
    let connection = connection.unwrap_or(Err(ConnectError::TimedOut))?;
    let response = timeout_at(deadline, connection.unary_within(path, request, max_bytes)).await;
    let error = match response {
        Ok(Ok(response)) => return Ok(response),
        Ok(Err(error)) => error,
        Err(_) => {
            member.disconnect();
            return Err(AttemptError::Interrupted(MemberError::TimedOut));
        }
    };
    // A gRPC status or an oversized response shows that the connection works.
    if !matches!(error, CallError::Status { .. } | CallError::TooLong) {
        member.disconnect();
    }
    Err(match error {
        CallError::NotSent(_) if !member.uses_tls() => AttemptError::Refused(MemberError::PlaintextCall(error)),
        CallError::Broken(_) if !member.uses_tls() => AttemptError::Interrupted(MemberError::PlaintextCall(error)),
        error => error.into(),
    })
}

/// Opens a watch on a connection of its own, so that reopening the watch also replaces a bad connection.
async fn open_watch(member: &Member, create: WatchCreateRequest) -> Result<WatchStream, AttemptError> {
    let connection = member.watch_connection().await?;
    // This read makes a lagging member catch up to the start revision. A watch that starts in a member's future can
    // get events from before its start.
    let read = RangeRequest { key: create.key.clone(), revision: create.start_revision, ..Default::default() };
    connection.clone().unary::<RangeResponse>(proto::RANGE, &read).await?;
    Ok(WatchStream(connection.stream(proto::WATCH, &WatchRequest { create }).await?))
}

impl From<ConnectError> for AttemptError {
    fn from(error: ConnectError) -> Self {
        AttemptError::Refused(error.into())
    }
}

impl From<CallError> for AttemptError {
    fn from(error: CallError) -> Self {
        let (code, message) = match &error {
            CallError::NotSent(_) => return AttemptError::Refused(error.into()),
            CallError::Broken(_) => return AttemptError::Interrupted(error.into()),
            CallError::TooLong => return AttemptError::Final(BackendError::TooLarge),
            CallError::Status { code, message } => (*code, message),
        };
        let mentions = |words: &str| message.contains(words);
        // Only the text tells etcd's errors apart.
        match code {
            code::OUT_OF_RANGE if mentions("required revision") => AttemptError::Final(BackendError::OutOfHistory),
            code::RESOURCE_EXHAUSTED if mentions("database space exceeded") => AttemptError::Final(BackendError::Full),
            code::RESOURCE_EXHAUSTED if mentions("received message larger") => {
                AttemptError::Final(BackendError::TooLarge)
            }
            code::INVALID_ARGUMENT if mentions("request is too large") => AttemptError::Final(BackendError::TooLarge),
            code::INVALID_ARGUMENT | code::PERMISSION_DENIED | code::UNAUTHENTICATED => {
                AttemptError::Final(BackendError::Unavailable(EtcdError::Rejected(error).into()))
            }
            // etcd checks for all of these errors before it proposes a write.
            _ if mentions("etcdserver: no leader")
                || mentions("too many requests")
                || mentions("not supported for learner") =>
            {
                AttemptError::Refused(error.into())
            }
            _ => AttemptError::Interrupted(error.into()),
        }
    }
}
