//! Tests of opening a store: its configuration, TLS and the check of the stored format.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::etcd_server::free_address;
use super::*;

on_every_backend!(a_newer_format_is_refused_and_left_alone);

fn open_error(config: BackendConfig) -> OpenError {
    Store::open(config, "/oam", Tagger::NONE, None, &prometheus::Registry::new(), "oam", CancellationToken::new())
        .err()
        .unwrap()
}

async fn a_newer_format_is_refused_and_left_alone(storage: TestStorage) {
    let replica = storage.replica().await;
    let mut watch = replica.watch(WatchStart::Now(Freshness::Latest)).await.unwrap();
    let StoreInner { backend, layout, .. } = &*replica.store.0;
    let format = backend.get("/oam/_format".into(), None).await.unwrap().record.unwrap();
    assert_eq!(format.value, "1");
    backend
        .write(layout.write(format.key, Change::Update { expected: format.revision, value: "2".into() }))
        .await
        .unwrap();
    assert_eq!(watch.next().await.unwrap_err(), WatchEnd::Reset);
    replica.store.failed().await;

    let restarted = Replica::open(storage.config()).await;
    let write = restarted.things.commit(&"ns/a".into(), Change::Create(object("")), None).await;
    assert!(matches!(write, Err(Error::Unavailable(_))), "{write:?}");
    assert!(matches!(restarted.store.failed().await, OpenError::NewerFormat { found } if found == "2"));
    assert!(!restarted.store.is_loaded());
}

#[tokio::test]
async fn a_data_directory_is_private_and_has_one_user() {
    let storage = TestStorage::embedded();
    let _first = storage.replica().await;
    let OpenError::Locked { path } = open_error(storage.config()) else { panic!("opened twice") };
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&path), mode(&path.join("objects.redb"))), (0o700, 0o600));
}

#[tokio::test]
async fn a_closed_file_needs_no_repair() {
    let storage = TestStorage::embedded();
    let BackendConfig::Embedded { data_dir } = storage.config() else { panic!("not embedded") };
    let replica = storage.replica().await;
    replica.create("ns/a", "").await;
    let store = replica.store.clone();
    drop(replica);
    store.closed().await;
    let refuse = |repair: &mut redb::RepairSession| repair.abort();
    redb::Database::builder().set_repair_callback(refuse).open(data_dir.join("objects.redb")).unwrap();
}

#[tokio::test]
async fn bad_etcd_settings_are_named() {
    let folder = TempDir::new().unwrap();
    let good = write_certificates(folder.path());
    let at = |endpoint: &str| EtcdConfig { endpoints: vec![endpoint.to_owned()], ..Default::default() };
    for (config, expected) in [
        (EtcdConfig::default(), "no etcd endpoint"),
        (at("ftp://127.0.0.1:1"), "http or https"),
        (at("127.0.0.1"), "a host and a port"),
        (at("http://127.0.0.1:1/path"), "a host and a port"),
        (at("https://127.0.0.1:1"), "needs a CA file"),
        (EtcdConfig { ca_file: Some(folder.path().join("absent.crt")), ..good.clone() }, "absent.crt"),
        (EtcdConfig { ca_file: good.key_file.clone(), ..good.clone() }, "no PEM certificate"),
        (EtcdConfig { key_file: None, ..good.clone() }, "must be given together"),
        (EtcdConfig { key_file: Some(folder.path().join("server.key")), ..good }, "bad TLS settings"),
    ] {
        let message = open_error(BackendConfig::Etcd(config)).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

/// Writes a CA and a server's and a client's certificate, and returns the client's settings.
fn write_certificates(folder: &Path) -> EtcdConfig {
    let named = |name: &str| {
        let mut parameters = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters
    };
    let mut authority = named("ca");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    std::fs::write(folder.join("ca.crt"), authority.pem()).unwrap();
    for name in ["server", "client"] {
        let key = KeyPair::generate().unwrap();
        let certificate = named(name).signed_by(&key, &authority).unwrap();
        std::fs::write(folder.join(name).with_extension("crt"), certificate.pem()).unwrap();
        std::fs::write(folder.join(name).with_extension("key"), key.serialize_pem()).unwrap();
    }
    EtcdConfig {
        endpoints: vec![format!("https://{}", free_address())],
        ca_file: Some(folder.join("ca.crt")),
        cert_file: Some(folder.join("client.crt")),
        key_file: Some(folder.join("client.key")),
        compaction_interval: Duration::ZERO,
    }
}

#[tokio::test]
async fn etcd_and_the_store_each_check_the_other_s_certificate() {
    let with_release = async |release| {
        let folder = TempDir::new().unwrap();
        let other_folder = TempDir::new().unwrap();
        let mut config = write_certificates(folder.path());
        let file = |flag, name| format!("--{flag}={}", folder.path().join(name).display());
        let flags = [
            file("cert-file", "server.crt"),
            file("key-file", "server.key"),
            file("trusted-ca-file", "ca.crt"),
            "--client-cert-auth".to_owned(),
        ];
        let _server = EtcdServer::start_for(release, config.clone(), &flags).await;
        config.endpoints[0] = config.endpoints[0].replace("https://", "");

        let replica = Replica::open(BackendConfig::Etcd(config.clone())).await.loaded().await;
        let created = replica.create("ns/a", "").await;
        assert_eq!(replica.list(LATEST).await, Ok(listed([("ns/a", created)])));

        let check = async |config| Replica::open(BackendConfig::Etcd(config)).await.store.check().await;
        let anonymous = EtcdConfig { cert_file: None, key_file: None, ..config.clone() };
        let with_other_ca = EtcdConfig { ca_file: write_certificates(other_folder.path()).ca_file, ..config };
        let (anonymous, with_other_ca) = tokio::join!(check(anonymous), check(with_other_ca));
        assert!(anonymous.is_err());
        assert!(with_other_ca.is_err());
    };
    in_time(futures::future::join(with_release(EtcdRelease::Old), with_release(EtcdRelease::Current))).await;
}
