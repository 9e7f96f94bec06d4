//! Tests with etcd members that crash, hang, run out of space or compact their history.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::EventKind::{Added, Deleted};
use super::etcd_server::free_address;
use super::*;
use crate::storage::backend::BackendError;

on_every_etcd!(
    a_killed_etcd_gives_errors_and_then_recovers,
    another_replica_continues_a_list_until_compaction,
    a_write_whose_answer_is_lost_is_not_sent_again,
);

async fn a_killed_etcd_gives_errors_and_then_recovers(mut storage: TestStorage) {
    let replica = storage.replica().await;
    let created = replica.create("ns/a", "").await;
    let mut watch = replica.watch(WatchStart::After(created)).await.unwrap();
    storage.server().kill();

    let new_replica = Replica::open(storage.config()).await;
    let (get, check, cold) = tokio::join!(
        replica.things.get("ns/absent", Freshness::Latest),
        replica.store.check(),
        new_replica.things.get("ns/a", Freshness::Cached),
    );
    assert!(matches!(get, Err(Error::Unavailable(_))) && matches!(check, Err(Error::Unavailable(_))));
    assert_eq!(cold.unwrap_err(), Error::NotLoaded);
    assert!(!new_replica.store.is_loaded());
    let refused = replica.things.commit(&"ns/a".into(), Change::Delete { expected: created }, None).await;
    assert!(matches!(refused, Err(Error::Unavailable(_))), "{refused:?}");
    assert_eq!(replica.list(ListAt::Fresh(Freshness::Cached)).await, Ok(listed([("ns/a", created)])));

    storage.server().resume().await;
    let deleted = new_replica.loaded().await.delete("ns/a", created).await;
    expect_event(&mut watch, Deleted, "ns/a", deleted).await;
}

async fn another_replica_continues_a_list_until_compaction(mut storage: TestStorage) {
    let first = storage.replica().await;
    let mut revisions = Vec::new();
    for (key, labels) in
        [("n/a", "x=1"), ("ns/a", "x=1"), ("ns/b", ""), ("ns/c", "x=1"), ("ns/d", "x=1"), ("nt/a", "x=1")]
    {
        revisions.push(first.create(key, labels).await);
    }
    let snapshot = revisions[5];
    let deleted = first.delete("ns/c", revisions[3]).await;

    let second = storage.replica().await;
    let page = async |after: &str| {
        let page = PageRequest { after: Some(after.into()), limit: Some(1) };
        let listing = second.things.list(&filter(Some("ns"), "x=1", ""), ListAt::Exactly(snapshot), page).await?;
        assert_eq!(listing.revision, snapshot);
        Ok((summary(listing.items), listing.next_after))
    };
    assert_eq!(page("ns/a").await, Ok((listed([("ns/c", revisions[3])]), Some("ns/c".into()))));
    assert_eq!(page("ns/c").await, Ok((listed([("ns/d", revisions[4])]), None)));
    assert_eq!(page("zz/z").await, Ok((vec![], None)));
    assert!(matches!(second.list(ListAt::Exactly(0)).await, Err(Error::Expired { .. })));

    // A replica whose watch is still behind when etcd compacts would reload and lose its history, so it catches up
    // first.
    first.list(LATEST).await.unwrap();
    storage.server().compact(deleted).await;
    assert_eq!(page("ns/a").await, Err(Error::Expired { requested: snapshot, oldest: deleted }));
    assert_eq!(first.list(ListAt::Exactly(snapshot)).await.unwrap().len(), 6);
}

/// Forwards connections to `target`. While `drops_responses` is set, it passes requests on and drops the responses.
async fn relay(target: String, drops_responses: Arc<AtomicBool>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut requests, mut to_client) = client.into_split();
            let (mut answers, mut to_server) = TcpStream::connect(&target).await.unwrap().into_split();
            let drops_responses = drops_responses.clone();
            tokio::spawn(async move { tokio::io::copy(&mut requests, &mut to_server).await });
            tokio::spawn(async move {
                let mut buffer = [0; 4096];
                while let Ok(length @ 1..) = answers.read(&mut buffer).await {
                    if !drops_responses.load(Ordering::SeqCst) {
                        let _ = to_client.write_all(&buffer[..length]).await;
                    }
                }
            });
        }
    });
    address
}

async fn a_write_whose_answer_is_lost_is_not_sent_again(mut storage: TestStorage) {
    let direct = storage.server().config().endpoints[0].trim_start_matches("http://").to_owned();
    let drops_responses = Arc::new(AtomicBool::new(false));
    let endpoints = vec![relay(direct.clone(), drops_responses.clone()).await, direct];
    let backend = Etcd::open(&EtcdConfig { endpoints, ..Default::default() }, &CancellationToken::new()).unwrap();
    backend.get("a".into(), None).await.unwrap();

    drops_responses.store(true, Ordering::SeqCst);
    let write = Layout::new("/oam").unwrap().write("a".into(), Change::Create("1".into()));
    // If the write were sent again, it would conflict with its first attempt.
    let result = backend.write(write).await;
    assert!(matches!(result, Err(BackendError::UnknownOutcome(_))), "{result:?}");
    assert_eq!(backend.get("a".into(), None).await.unwrap().record.unwrap().version, 1);
}

#[tokio::test]
async fn closed_and_unresponsive_endpoints_are_skipped() {
    let server = EtcdServer::start(EtcdRelease::Old, &[]).await;
    let live = server.config().endpoints.remove(0);
    let config = |endpoints| EtcdConfig { endpoints, ..Default::default() };
    let backend = Etcd::open(&config(vec![free_address(), live.clone()]), &CancellationToken::new()).unwrap();
    done(backend.write(Layout::new("/x").unwrap().write("a".into(), Change::Create("".into()))).await.unwrap());

    let unresponsive = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoints = vec![free_address(), unresponsive.local_addr().unwrap().to_string(), live];
    let replica = in_time(Replica::open(BackendConfig::Etcd(config(endpoints))).await.loaded()).await;
    let created = replica.create("ns/a", "").await;
    assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/a", created)])));
}

#[tokio::test]
async fn a_watch_survives_a_hang_or_crash_of_each_member() {
    let peers = [(); 3].map(|()| format!("http://{}", free_address()));
    let cluster =
        peers.iter().enumerate().map(|(index, peer)| format!("m{index}={peer}")).collect::<Vec<_>>().join(",");
    let start = async |index: usize| {
        let flags = [
            format!("--name=m{index}"),
            format!("--listen-peer-urls={}", peers[index]),
            format!("--initial-advertise-peer-urls={}", peers[index]),
            format!("--initial-cluster={cluster}"),
            "--heartbeat-interval=50".to_owned(),
            "--election-timeout=500".to_owned(),
        ];
        EtcdServer::start(EtcdRelease::Old, &flags).await
    };
    let mut members = future::join_all((0..3).map(start)).await;
    let endpoints = members.iter().flat_map(|member| member.config().endpoints).collect();
    let replica = Replica::open(BackendConfig::Etcd(EtcdConfig { endpoints, ..Default::default() })).await;
    let replica = in_time(replica.loaded()).await;
    let mut watch = replica.watch(WatchStart::Now(Freshness::Cached)).await.unwrap();

    for (index, member) in members.iter_mut().enumerate() {
        match index {
            0 => member.freeze(),
            _ => member.kill(),
        }
        let key = format!("ns/{index}");
        // A read succeeds once the election is over. After an unknown outcome, a conflict also means that the write
        // succeeded.
        eventually(async || replica.list(LATEST).await.ok()).await;
        eventually(async || replica.things.commit(&key.as_str().into(), Change::Create(object("")), None).await.ok())
            .await;
        let stored = eventually(async || replica.things.get(&key, Freshness::Latest).await.ok()).await.unwrap();
        in_time(expect_event(&mut watch, Added, &key, stored.revision())).await;
        member.kill();
        member.resume().await;
    }
}

#[tokio::test]
async fn a_full_etcd_refuses_writes_and_serves_reads() {
    let storage =
        TestStorage::Etcd(EtcdServer::start(EtcdRelease::Old, &["--quota-backend-bytes=500000".to_owned()]).await);
    let replica = in_time(storage.replica()).await;
    let created = replica.create("ns/a", "").await;
    let large = Change::Create(vec![b' '; 600_000].into());
    assert_eq!(replica.things.commit(&"ns/b".into(), large, None).await, Err(Error::Full));
    assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/a", created)])));
}
