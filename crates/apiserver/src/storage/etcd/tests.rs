use futures::{TryStreamExt, future};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::compactor::Compactor;
use super::grpc::Connection;
use super::*;
use crate::storage::tests::{Release, Server, eventually};

#[tokio::test]
async fn compactors_take_turns_and_stay_a_round_behind() {
    for release in [Release::Old, Release::Current] {
        let server = Server::start(release, &[]).await;
        let etcd = Etcd::open(&server.config(), &CancellationToken::new()).unwrap();
        let round = async |compactor: &mut Compactor| compactor.round(&etcd.client).await.unwrap();
        let read = async |at| etcd.get("compact_rev_key".into(), at).await;
        let (mut leader, mut standby) = (Compactor::default(), Compactor::default());

        assert_eq!(round(&mut leader).await, None);
        let first = read(None).await.unwrap().revision;
        assert_eq!(round(&mut standby).await, None);
        server.put("other", b"").await;
        assert_eq!(round(&mut leader).await, Some(first));
        assert_eq!(read(None).await.unwrap().record.unwrap().value, first.to_string());
        assert!(read(Some(first)).await.is_ok());
        assert_eq!(read(Some(first - 1)).await.unwrap_err(), BackendError::OutOfHistory);

        assert_eq!(round(&mut standby).await, None);
        let second = read(None).await.unwrap().revision;
        assert_eq!(round(&mut standby).await, Some(second));
        assert_eq!(round(&mut leader).await, None);
    }
}

#[tokio::test]
async fn compaction_runs_by_itself_when_it_has_an_interval() {
    let server = Server::start(Release::Old, &[]).await;
    let config = EtcdConfig { compaction_interval: Duration::from_millis(20), ..server.config() };
    let etcd = Etcd::open(&config, &CancellationToken::new()).unwrap();
    let error = eventually(async || etcd.get("any".into(), Some(1)).await.err()).await;
    assert_eq!(error, BackendError::OutOfHistory);
}

/// Asked for exactly these changes, etcd 3.4.16 would send the put and leave out the delete.
#[tokio::test]
async fn a_watch_that_would_start_at_the_compaction_revision_is_refused() {
    let server = Server::start(Release::Old, &[]).await;
    let etcd = Etcd::open(&server.config(), &CancellationToken::new()).unwrap();
    let created = server.put("a", b"").await;
    server.ctl(&["del", "a"]).await;
    server.put("b", b"").await;
    server.compact(created + 1).await;
    let first_events = async {
        let batches = etcd.watch("a".into().."z".into(), created).await?;
        batches.try_filter(|batch| future::ready(!batch.is_empty())).try_next().await
    };
    assert_eq!(first_events.await, Err(BackendError::OutOfHistory));
}

#[tokio::test]
async fn etcd_measures_the_connection_only_now_and_then() {
    for release in [Release::Old, Release::Current] {
        let server = Server::start(release, &[]).await;
        let origin: http::Uri = server.config().endpoints[0].parse().unwrap();
        let socket = tokio::net::TcpStream::connect(origin.authority().unwrap().as_str()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let ((mut from_etcd, to_etcd), (mut relay, relayed)) = (socket.into_split(), tokio::io::duplex(1 << 16));
        let mut heard = Vec::new();
        let listening = async {
            loop {
                let before = heard.len();
                assert_ne!(from_etcd.read_buf(&mut heard).await.unwrap(), 0);
                relay.write_all(&heard[before..]).await.unwrap();
            }
        };
        let calling = async {
            let connection = Connection::over(tokio::io::join(relayed, to_etcd), origin, false).await.unwrap();
            let request = proto::RangeRequest { key: vec![b'k'; 1000].into(), ..Default::default() };
            for _ in 0..100 {
                connection.clone().unary::<proto::RangeResponse>(proto::RANGE, &request).await.unwrap();
            }
        };
        tokio::select! {
            () = listening => {}
            () = calling => {}
        }
        let pings = heard.windows(9).filter(|head| head == b"\0\0\x08\x06\0\0\0\0\0").count();
        assert!((2..=10).contains(&pings), "{pings} pings for 100 requests");
    }
}
