use futures::{TryStreamExt, future};

use super::compactor::Compactor;
use super::*;
use crate::storage::tests::{EtcdRelease, EtcdServer, eventually};

#[tokio::test]
async fn one_compactor_wins_each_round_and_compacts_to_the_previous_round() {
    for release in [EtcdRelease::Old, EtcdRelease::Current] {
        let server = EtcdServer::start(release, &[]).await;
        let etcd = Etcd::open(&server.config(), &CancellationToken::new()).unwrap();
        let round = async |compactor: &mut Compactor| compactor.round(&etcd.client).await.unwrap();
        let read = async |at| etcd.get("compact_rev_key".into(), at).await;
        let mut leader = Compactor::default();
        let mut standby = Compactor::default();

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
    let server = EtcdServer::start(EtcdRelease::Old, &[]).await;
    let config = EtcdConfig { compaction_interval: Duration::from_millis(20), ..server.config() };
    let etcd = Etcd::open(&config, &CancellationToken::new()).unwrap();
    let error = eventually(async || etcd.get("any".into(), Some(1)).await.err()).await;
    assert_eq!(error, BackendError::OutOfHistory);
}

/// Asked for exactly these changes, etcd 3.4.16 would send the put and leave out the delete.
#[tokio::test]
async fn a_watch_that_would_start_at_the_compaction_revision_is_refused() {
    let server = EtcdServer::start(EtcdRelease::Old, &[]).await;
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
