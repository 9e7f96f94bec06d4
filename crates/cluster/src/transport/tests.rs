use std::sync::atomic::AtomicUsize;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Namespace;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::pools::MAX_REQUESTS_PER_POOL;
use super::*;

async fn listen(scheme: &str) -> (TcpListener, kube::Config) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    let mut config = kube::Config::new(url.parse().unwrap());
    config.root_cert = Some(Vec::new());
    config.accept_invalid_certs = true;
    (listener, config)
}

async fn read_head(stream: &mut TcpStream) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap()
}

fn get() -> Request<Vec<u8>> {
    Request::get("/version").body(Vec::new()).unwrap()
}

#[tokio::test]
async fn a_full_pool_is_passed_over_and_a_suspect_one_is_replaced_once() {
    let (_listener, config) = listen("http").await;
    let pools = Pools::new(Connector::new(&config, Protocol::Http2IfOffered).unwrap());
    let mut requests = Vec::from_iter((0..MAX_REQUESTS_PER_POOL).map(|_| pools.take()));
    let first = requests[0].clone();
    requests.swap_remove(0);
    assert!(requests.iter().all(|pool| Arc::ptr_eq(pool, &first)));
    assert!(!Arc::ptr_eq(&pools.take(), &first));
    requests.pop();
    assert!(Arc::ptr_eq(&pools.take(), &first));

    pools.replace_all(&first);
    let replacement = pools.take();
    assert!(!Arc::ptr_eq(&replacement, &first));
    pools.replace_all(&first);
    assert!(Arc::ptr_eq(&pools.take(), &replacement));
}

#[tokio::test]
async fn a_handshake_that_gets_no_answer_is_given_up() {
    let (listener, config) = listen("https").await;
    let client = client(&config, Protocol::Http2IfOffered).unwrap();
    let request = tokio::spawn(async move { client.request_text(get()).await });
    let (mut stream, _) = listener.accept().await.unwrap();
    stream.read_u8().await.unwrap();
    tokio::time::pause();
    let error = machinery::cause::root_cause(&request.await.unwrap().unwrap_err());
    assert_eq!(error, "no connection to the cluster was made within 10 s");
}

#[tokio::test]
async fn a_watch_over_http1_is_short_and_fails_when_it_falls_silent() {
    let (listener, config) = listen("http").await;
    let namespaces = kube::Api::<Namespace>::all(client(&config, Protocol::Http2IfOffered).unwrap());
    let server = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        let head = read_head(&mut stream).await;
        stream.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").await.unwrap();
        (stream, head)
    };
    let parameters = kube::api::WatchParams::default();
    let (events, (_stream, head)) = tokio::join!(namespaces.watch(&parameters, "7"), server);
    assert!(head.contains("&timeoutSeconds=30&") && head.contains("resourceVersion=7"), "{head}");

    tokio::time::pause();
    let error = events.unwrap().boxed().try_next().await.unwrap_err();
    assert!(error.to_string().contains("the cluster sent nothing for 36 s"), "{error}");
}

/// Serves HTTP/2, and resets the first streams for these reasons. Gives the outcome of one request and how often it came.
async fn request_after_resets(reasons: &'static [h2::Reason]) -> (Result<String, kube::Error>, usize) {
    let (listener, config) = listen("https").await;
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(crate::crypto::crypto_provider());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut tls = tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
    tls.alpn_protocols = vec![b"h2".to_vec()];

    let arrivals = AtomicUsize::new(0);
    let server = async {
        let (stream, _) = listener.accept().await.unwrap();
        let stream = tokio_rustls::TlsAcceptor::from(Arc::new(tls)).accept(stream).await.unwrap();
        let mut connection = h2::server::handshake(stream).await.unwrap();
        while let Some(Ok((_, mut respond))) = connection.accept().await {
            match reasons.get(arrivals.fetch_add(1, Ordering::Relaxed)) {
                Some(reason) => respond.send_reset(*reason),
                None => respond.send_response(Response::new(()), false).unwrap().send_data("ok".into(), true).unwrap(),
            }
        }
    };
    let client = client(&config, Protocol::Http2IfOffered).unwrap();
    tokio::select! {
        () = server => panic!("the connection ended"),
        outcome = client.request_text(get()) => (outcome, arrivals.load(Ordering::Relaxed)),
    }
}

#[tokio::test]
async fn only_a_request_that_had_no_effect_is_sent_again() {
    let (outcome, arrivals) = request_after_resets(&[h2::Reason::REFUSED_STREAM]).await;
    assert_eq!(outcome.unwrap(), "ok");
    assert_eq!(arrivals, 2);

    let (outcome, arrivals) = request_after_resets(&[h2::Reason::INTERNAL_ERROR]).await;
    assert!(outcome.is_err());
    assert_eq!(arrivals, 1);

    let (outcome, arrivals) = request_after_resets(&[h2::Reason::REFUSED_STREAM; 10]).await;
    assert!(outcome.is_err());
    assert_eq!(arrivals, MAX_SENDS);
}
