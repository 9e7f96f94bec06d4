//! Calls to an etcd cluster: which member to ask, and when it is safe to ask another.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use prost::Message;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::EtcdConfig;
use super::grpc::{CallError, Replies, code};
use super::member::Member;
use super::proto::{self, RangeRequest, RangeResponse, WatchCreateRequest, WatchRequest, WatchResponse};
use crate::storage::OpenError;
use crate::storage::backend::BackendError;

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long one member may take over a small read when there are others to ask.
const FAILOVER_TIMEOUT: Duration = Duration::from_millis(1500);
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// No new round of the members starts after this long, which is enough for an election.
const RETRY_WINDOW: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A port that expects TLS hangs up on a client without it, and gives no reason.
const TLS_HINT: &str = "if this etcd requires TLS, use https:// with --etcd-cafile, --etcd-certfile and --etcd-keyfile";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Read,
    /// A read that may be large. A longer reply than `max_bytes` is [`BackendError::TooLarge`].
    Page {
        max_bytes: usize,
    },
    /// Never sent twice.
    Write,
}

enum Failure {
    /// The request had no effect, so even a write may go to another member.
    Refused(String),
    /// The request may have had its effect.
    Interrupted(String),
    /// etcd's answer, which any member would give.
    Final(BackendError),
}

pub struct Client {
    members: Vec<Member>,
    /// Where the next watch starts looking: just past the member that served the last.
    next_watched: AtomicUsize,
}

pub struct WatchStream(Replies);

impl Client {
    pub fn new(config: &EtcdConfig) -> Result<Self, OpenError> {
        if config.endpoints.is_empty() {
            return Err(OpenError::NoEndpoints);
        }
        let members = config.endpoints.iter().map(|address| Member::new(address.trim(), config));
        Ok(Client { members: members.collect::<Result<_, _>>()?, next_watched: AtomicUsize::new(0) })
    }

    pub async fn call<Q, A>(&self, call: Call, path: &'static str, request: Q) -> Result<A, BackendError>
    where
        Q: Message,
        A: Message + Default,
    {
        let started = Instant::now();
        let (time_allowed, max_bytes) = match call {
            Call::Page { max_bytes } => (PAGE_TIMEOUT, max_bytes),
            Call::Read | Call::Write => (CALL_TIMEOUT, usize::MAX),
        };
        let deadline = started + time_allowed;
        let mut last_failure = String::new();
        while started.elapsed() < RETRY_WINDOW {
            let mut members: Vec<_> = self.members.iter().collect();
            members.sort_by_cached_key(|member| member.last_failure());
            for member in members.into_iter().take_while(|_| Instant::now() < deadline) {
                let deadline = match call {
                    Call::Read if self.members.len() > 1 => deadline.min(Instant::now() + FAILOVER_TIMEOUT),
                    _ => deadline,
                };
                let (why, may_have_run) = match attempt(member, path, &request, max_bytes, deadline).await {
                    Ok(answer) => return Ok(answer),
                    Err(Failure::Final(error)) => return Err(error),
                    Err(Failure::Refused(why)) => (why, false),
                    Err(Failure::Interrupted(why)) => (why, true),
                };
                member.note_failure();
                last_failure = format!("etcd at {}: {why}", member.address());
                if call == Call::Write && may_have_run {
                    return Err(BackendError::UnknownOutcome(last_failure));
                }
            }
            sleep(RETRY_PAUSE).await;
        }
        Err(BackendError::Unavailable(last_failure))
    }

    pub async fn watch(&self, create: WatchCreateRequest) -> Result<WatchStream, BackendError> {
        let first = self.next_watched.load(Ordering::Relaxed);
        let mut members: Vec<_> =
            self.members.iter().enumerate().cycle().skip(first).take(self.members.len()).collect();
        // The last in turn served the previous watch, and stays last however healthy it looks.
        if let Some((_, others)) = members.split_last_mut() {
            others.sort_by_cached_key(|(_, member)| member.last_failure());
        }
        let limit = if members.len() > 1 { FAILOVER_TIMEOUT } else { CALL_TIMEOUT };
        let mut last_failure = String::new();
        for (index, member) in members {
            let why = match timeout(limit, open_watch(member, create.clone())).await {
                Ok(Ok(stream)) => {
                    self.next_watched.store(index + 1, Ordering::Relaxed);
                    return Ok(stream);
                }
                Ok(Err(Failure::Final(error))) => return Err(error),
                Ok(Err(Failure::Refused(why) | Failure::Interrupted(why))) => why,
                Err(_) => "timed out".to_owned(),
            };
            member.note_failure();
            last_failure = format!("etcd at {}: {why}", member.address());
        }
        Err(BackendError::Unavailable(last_failure))
    }
}

impl WatchStream {
    pub async fn next(&mut self) -> Result<WatchResponse, BackendError> {
        let broken = |why: String| BackendError::Unavailable(format!("etcd ended the watch: {why}"));
        match self.0.next::<WatchResponse>().await {
            Ok(Some(response)) if response.compact_revision != 0 => Err(BackendError::OutOfHistory),
            Ok(Some(response)) if response.canceled => Err(broken(response.cancel_reason)),
            Ok(Some(response)) => Ok(response),
            Ok(None) => Err(broken("no reason given".to_owned())),
            Err(error) => Err(broken(error.to_string())),
        }
    }
}

async fn attempt<A: Message + Default>(
    member: &Member,
    path: &'static str,
    request: &impl Message,
    max_bytes: usize,
    deadline: Instant,
) -> Result<A, Failure> {
    let connection = timeout_at(deadline, member.shared_connection()).await;
    let connection = connection.unwrap_or_else(|_| Err("timed out connecting".to_owned())).map_err(Failure::Refused)?;
    let answer = timeout_at(deadline, connection.unary_within(path, request, max_bytes)).await;
    let may_need_tls = answer.is_ok() && !member.uses_tls();
    answer.unwrap_or_else(|_| Err(CallError::Broken("timed out".to_owned()))).map_err(|error| {
        // A status or a reply shows that the connection works.
        if !matches!(error, CallError::Status { .. } | CallError::TooLong) {
            member.disconnect();
        }
        match error {
            CallError::NotSent(why) if may_need_tls => Failure::Refused(format!("{why} ({TLS_HINT})")),
            CallError::Broken(why) if may_need_tls => Failure::Interrupted(format!("{why} ({TLS_HINT})")),
            error => error.into(),
        }
    })
}

/// A watch has a connection of its own, so that reopening it leaves a bad one behind.
async fn open_watch(member: &Member, create: WatchCreateRequest) -> Result<WatchStream, Failure> {
    let connection = member.watch_connection().await.map_err(Failure::Refused)?;
    // This brings a lagging member up to the start: a watch from its future can get old events.
    let probe = RangeRequest { key: create.key.clone(), revision: create.start_revision, ..Default::default() };
    connection.clone().unary::<RangeResponse>(proto::RANGE, &probe).await?;
    Ok(WatchStream(connection.stream(proto::WATCH, &WatchRequest { create }).await?))
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        let (code, why) = match error {
            CallError::NotSent(error) => return Failure::Refused(error.to_string()),
            CallError::Broken(why) => return Failure::Interrupted(why),
            CallError::TooLong => return Failure::Final(BackendError::TooLarge),
            CallError::Status { code, message } => (code, message),
        };
        let says = |words: &str| why.contains(words);
        // etcd tells its errors apart by their text alone.
        match code {
            code::OUT_OF_RANGE if says("required revision") => Failure::Final(BackendError::OutOfHistory),
            code::RESOURCE_EXHAUSTED if says("database space exceeded") => Failure::Final(BackendError::Full),
            code::RESOURCE_EXHAUSTED if says("received message larger") => Failure::Final(BackendError::TooLarge),
            code::INVALID_ARGUMENT if says("request is too large") => Failure::Final(BackendError::TooLarge),
            code::INVALID_ARGUMENT | code::PERMISSION_DENIED | code::UNAUTHENTICATED => {
                Failure::Final(BackendError::Unavailable(why))
            }
            // All of these are checked before a write is proposed.
            _ if says("etcdserver: no leader") || says("too many requests") || says("not supported for learner") => {
                Failure::Refused(why)
            }
            _ => Failure::Interrupted(why),
        }
    }
}
