//! Calls to an etcd cluster: which member to ask, and when it is safe to ask another.

use std::error::Error as _;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use http::uri::PathAndQuery;
use prost::Message;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tonic::client::Grpc;
use tonic::metadata::MetadataValue;
use tonic::transport::Channel;
use tonic::{Code, ConnectError, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::EtcdConfig;
use super::member::{Member, causes, root_cause};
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
/// The most that etcd sends. A watch that catches up gets a thousand revisions in one message.
const MAX_RESPONSE_BYTES: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Read,
    /// A read that may be large.
    Page,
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

pub struct WatchStream {
    responses: Streaming<WatchResponse>,
    /// Dropping this ends the request stream, which would otherwise keep the connection open.
    _requests_open: oneshot::Sender<()>,
}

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
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let started = Instant::now();
        let deadline = started + if call == Call::Page { PAGE_TIMEOUT } else { CALL_TIMEOUT };
        let mut last_failure = String::new();
        while started.elapsed() < RETRY_WINDOW {
            let mut members: Vec<_> = self.members.iter().collect();
            members.sort_by_cached_key(|member| member.last_failure());
            for member in members.into_iter().take_while(|_| Instant::now() < deadline) {
                let deadline = match call {
                    Call::Read if self.members.len() > 1 => deadline.min(Instant::now() + FAILOVER_TIMEOUT),
                    _ => deadline,
                };
                let (why, may_have_run) = match attempt(member, path, request.clone(), deadline).await {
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
        match self.responses.message().await {
            Ok(Some(response)) if response.compact_revision != 0 => Err(BackendError::OutOfHistory),
            Ok(Some(response)) if response.canceled => Err(broken(response.cancel_reason)),
            Ok(Some(response)) => Ok(response),
            Ok(None) => Err(broken("no reason given".to_owned())),
            Err(status) => Err(broken(describe(&status))),
        }
    }
}

async fn attempt<Q, A>(member: &Member, path: &'static str, request: Q, deadline: Instant) -> Result<A, Failure>
where
    Q: Message + 'static,
    A: Message + Default + 'static,
{
    let channel = timeout_at(deadline, member.channel()).await;
    let channel = channel.unwrap_or_else(|_| Err("timed out connecting".to_owned())).map_err(Failure::Refused)?;
    match timeout_at(deadline, unary(channel, path, request)).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(status)) => {
            // A status that etcd sent has no source, and shows that the connection works.
            if status.source().is_some() {
                member.disconnect();
            }
            Err(status.into())
        }
        Err(_) => {
            member.disconnect();
            Err(Failure::Interrupted("timed out".to_owned()))
        }
    }
}

/// A watch has a connection of its own, so that reopening it leaves a bad one behind.
async fn open_watch(member: &Member, create: WatchCreateRequest) -> Result<WatchStream, Failure> {
    let channel = member.connect().await.map_err(Failure::Refused)?;
    // This brings a lagging member up to the start: a watch from its future can get old events.
    let probe = RangeRequest { key: create.key.clone(), revision: create.start_revision, ..Default::default() };
    unary::<_, RangeResponse>(channel.clone(), proto::RANGE, probe).await?;

    let (requests_open, closed) = oneshot::channel();
    let requests = stream::iter([WatchRequest { create }]).chain(stream::pending()).take_until(closed);
    let path = PathAndQuery::from_static(proto::WATCH);
    let responses = ready(channel).await?.streaming(with_leader(requests), path, ProstCodec::default()).await?;
    Ok(WatchStream { responses: responses.into_inner(), _requests_open: requests_open })
}

async fn unary<Q, A>(channel: Channel, path: &'static str, request: Q) -> Result<A, Status>
where
    Q: Message + 'static,
    A: Message + Default + 'static,
{
    let path = PathAndQuery::from_static(path);
    Ok(ready(channel).await?.unary(with_leader(request), path, ProstCodec::default()).await?.into_inner())
}

async fn ready(channel: Channel) -> Result<Grpc<Channel>, Status> {
    let mut grpc = Grpc::new(channel).max_decoding_message_size(MAX_RESPONSE_BYTES);
    grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
    Ok(grpc)
}

/// Makes a member that is cut off from its cluster refuse calls and end watches, rather than hang.
fn with_leader<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("hasleader", MetadataValue::from_static("true"));
    request
}

fn describe(status: &Status) -> String {
    status.source().map_or_else(|| status.message().to_owned(), root_cause)
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let says = |words: &str| status.message().contains(words);
        let why = describe(&status);
        if status.source().is_some() {
            let never_left = causes(&status).any(|cause| cause.is::<ConnectError>());
            return if never_left { Failure::Refused(why) } else { Failure::Interrupted(why) };
        }
        // etcd tells its errors apart by their text alone.
        match status.code() {
            Code::OutOfRange if says("required revision") => Failure::Final(BackendError::OutOfHistory),
            Code::ResourceExhausted if says("database space exceeded") => Failure::Final(BackendError::Full),
            Code::ResourceExhausted if says("received message larger") => Failure::Final(BackendError::TooLarge),
            Code::InvalidArgument if says("request is too large") => Failure::Final(BackendError::TooLarge),
            Code::InvalidArgument | Code::PermissionDenied | Code::Unauthenticated => {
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
