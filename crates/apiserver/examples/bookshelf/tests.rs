//! Runs the example as a standalone server in this process, and drives it with the real kubectl.

use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use apiserver::Error;
use apiserver::machinery::encoded::{self, Encoded};
use apiserver::storage::Freshness;
use apiserver::views::{RowSource, Rows, View, ViewDeclaration, ViewGroup};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::*;

const START_TIMEOUT: Duration = Duration::from_secs(120);
const DUNE: &str = "{apiVersion: library.example.com/v1, kind: Book, metadata: {name: dune}, spec: {title: Dune}}";
const BOOKS: &str = "/apis/library.example.com/v1/namespaces/default/books";

struct Running {
    folder: TempDir,
    stop: CancellationToken,
    thread: JoinHandle<Result<(), Error>>,
}

impl Running {
    /// Runs the example's server with the changes that `configure` makes.
    fn spawn(configure: impl FnOnce(Server) -> Server) -> Self {
        let folder = TempDir::new().unwrap();
        let server = server(&["standalone", folder.path().to_str().unwrap()]).unwrap();
        Self::spawn_in(folder, configure(server))
    }

    /// Runs a standalone server whose data is in `folder`.
    fn spawn_in(folder: TempDir, server: Server) -> Self {
        let stop = CancellationToken::new();
        let server = server.address((Ipv4Addr::LOCALHOST, 0).into()).stop_on(stop.clone());
        let thread = std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(server.run()));
        Running { folder, stop, thread }
    }

    fn start(configure: impl FnOnce(Server) -> Server) -> Result<Self, Error> {
        Self::spawn(configure).wait_until_ready()
    }

    /// Returns the server once it has written its kubeconfig, or the error with which it ended before that.
    fn wait_until_ready(self) -> Result<Self, Error> {
        let deadline = Instant::now() + START_TIMEOUT;
        while !self.folder.path().join("kubeconfig").exists() {
            if self.thread.is_finished() {
                return Err(self.thread.join().unwrap().unwrap_err());
            }
            assert!(Instant::now() < deadline, "the server did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(self)
    }

    /// Returns kubectl's standard output if it succeeds, and its standard error if it fails.
    fn kubectl_with(&self, arguments: &str, input: &str) -> Result<String, String> {
        let kubectl = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/bin/kubectl");
        let mut command = Command::new(kubectl);
        command.args(arguments.split(' ')).env("HOME", self.folder.path());
        command.env("KUBECONFIG", self.folder.path().join("kubeconfig"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().expect("kubectl must be in .tools/bin; run `make tools`");
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        if output.status.success() {
            Ok(String::from_utf8(output.stdout).unwrap())
        } else {
            Err(String::from_utf8(output.stderr).unwrap())
        }
    }

    fn kubectl(&self, arguments: &str) -> String {
        self.kubectl_with(arguments, "").unwrap()
    }

    fn create(&self, manifest: &str) -> Result<String, String> {
        // kubectl reads input that begins with a brace as JSON, unless a document marker comes first.
        self.kubectl_with("create -f -", &format!("---\n{manifest}\n"))
    }

    fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get --raw {path}"))).unwrap()
    }

    fn shut_down(self) {
        self.stop.cancel();
        self.thread.join().unwrap().unwrap();
    }
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

fn rows(table: &str) -> Vec<Vec<&str>> {
    table.lines().map(|line| line.split_whitespace().collect()).collect()
}

#[test]
fn kubectl_creates_lists_and_explains_a_book() {
    let server = Running::start(|server| server).unwrap();
    assert_eq!(server.create(DUNE).unwrap(), "book.library.example.com/dune created\n");
    assert_eq!(server.kubectl("get book dune -o jsonpath={.spec.copies}"), "1");

    let refusal = server.create(&DUNE.replace("title: Dune", "title: ' Dune', copies: many")).unwrap_err();
    assert_contains(&refusal, r#"spec.title: Invalid value: " Dune": must not begin or end with a space"#);
    assert_contains(&refusal, "spec.copies in body must be of type integer");

    let table = server.kubectl("get books");
    assert_eq!(rows(&table)[0], ["NAME", "TITLE", "COPIES", "AGE"]);
    assert_eq!(rows(&table)[1][..3], ["dune", "Dune", "1"]);
    assert_contains(&server.kubectl("explain book.spec.title"), "The title, as it is printed on the cover.");
    assert_contains(&server.kubectl("delete book dune"), "deleted");
    server.shut_down();
}

#[test]
fn each_computed_subresource_returns_its_own_kind_and_is_read_only() {
    let server = Running::start(|server| server).unwrap();
    server.create(DUNE).unwrap();
    assert_eq!(server.get(&format!("{BOOKS}/dune/citation"))["text"], "[dune] Dune.");
    assert_eq!(server.kubectl("get book dune --subresource=configmap -o jsonpath={.data.title}"), "Dune");

    for path in ["dune/other", "absent/citation"] {
        assert_contains(&server.kubectl_with(&format!("get --raw {BOOKS}/{path}"), "").unwrap_err(), "NotFound");
    }
    let write = server.kubectl_with(&format!("replace --raw {BOOKS}/dune/citation -f -"), "{}");
    assert_contains(&write.unwrap_err(), "MethodNotAllowed");

    let discovery = server.get("/apis/library.example.com/v1");
    let entries = discovery["resources"].as_array().unwrap().iter();
    let listed: Value =
        entries.map(|each| json!([each["name"], each["group"], each["version"], each["kind"]])).collect();
    let expected = json!([
        ["books", null, null, "Book"],
        ["books/citation", "library.example.com", "v1", "Citation"],
        ["books/configmap", null, "v1", "ConfigMap"],
    ]);
    assert_eq!(listed, expected);
    server.shut_down();
}

#[test]
fn only_default_and_the_configured_namespaces_cannot_be_deleted() {
    let folder = TempDir::new().unwrap();
    let mode = Mode::Standalone(Standalone { data_dir: folder.path().into(), namespaces: vec!["stacks".to_owned()] });
    let storage = Storage::new(BackendConfig::Embedded { data_dir: folder.path().into() }, "/bookshelf");
    let server = Server::new(PRODUCT, mode, storage).resources(resources().unwrap().leak());
    let extensions = Extensions::default().subresources("library.example.com", "books", BookSubresources);
    let server = Running::spawn_in(folder, server.extensions(|_| Ok(extensions))).wait_until_ready().unwrap();
    for name in ["default", "stacks"] {
        let refusal = server.kubectl_with(&format!("delete namespace {name} --wait=false"), "").unwrap_err();
        assert_contains(&refusal, "this namespace may not be deleted");
    }
    server.kubectl("create namespace annex");
    assert_contains(&server.kubectl("delete namespace annex --wait=false"), "deleted");
    server.shut_down();
}

#[test]
fn the_storage_metrics_that_kubernetes_lacks_have_the_products_prefix() {
    let server = Running::start(|server| server).unwrap();
    let metrics = server.kubectl("get --raw /metrics");
    assert_contains(&metrics, "\nbooks_storage_outdated_writes_total ");
    assert_contains(&metrics, "\nbooks_storage_undecodable_values{");
    server.shut_down();
}

#[test]
fn groups_stay_apart_even_if_they_share_a_kind_and_a_plural() {
    let version = Version::new("v1", Schema::of_kind::<Author>().unwrap(), &[], Strategy::SCHEMA_ONLY);
    let other_books = vec![Resource::new("shop.example.com", "Book", "books", version)].leak();
    let server = Running::start(|server| server.resources(other_books)).unwrap();
    let expected = [
        ["namespaces", "ns", "v1", "false", "Namespace"].as_slice(),
        &["books", "library.example.com/v1", "true", "Book"],
        &["authors", "people.example.com/v1alpha1", "false", "Author"],
        &["books", "shop.example.com/v1", "true", "Book"],
    ];
    assert_eq!(rows(&server.kubectl("api-resources --no-headers")), expected);

    server.create(DUNE).unwrap();
    server.create("{apiVersion: shop.example.com/v1, kind: Book, metadata: {name: emma}}").unwrap();
    server.create("{apiVersion: people.example.com/v1alpha1, kind: Author, metadata: {name: austen}}").unwrap();
    let names = server.kubectl("get -o name books.library.example.com,books.shop.example.com,authors");
    assert_eq!(names, "book.library.example.com/dune\nbook.shop.example.com/emma\nauthor.people.example.com/austen\n");
    let foreign = "get --raw /apis/shop.example.com/v1/namespaces/default/books/emma/citation";
    assert_contains(&server.kubectl_with(foreign, "").unwrap_err(), "NotFound");

    let v2 = server.get("/openapi/v2");
    for (path, definition, field) in [
        ("library.example.com/v1", "com.example.library.v1.Book", "spec"),
        ("shop.example.com/v1", "com.example.shop.v1.Book", "country"),
        ("people.example.com/v1alpha1", "com.example.people.v1alpha1.Author", "country"),
    ] {
        let v3 = server.get(&format!("/openapi/v3/apis/{path}"));
        assert!(v2["definitions"][definition]["properties"][field].is_object(), "{definition}");
        assert!(v3["components"]["schemas"][definition]["properties"][field].is_object(), "{definition}");
        let v3: openapiv3::OpenAPI = serde_json::from_value(v3).unwrap();
        assert!(v3.paths.paths.keys().all(|url| url.starts_with(&format!("/apis/{path}/"))), "{path}");
        assert!(v3.components.unwrap().schemas.keys().any(|name| name.ends_with(".ObjectMeta")), "{path}");
    }
    server.shut_down();
}

#[test]
fn the_server_goes_by_the_names_of_its_product() {
    let server = Running::start(|server| server).unwrap();
    assert_contains(server.get("/version")["gitVersion"].as_str().unwrap(), "+bookshelf.1.0.0");
    assert_eq!(server.get("/openapi/v2")["info"], json!({"title": "bookshelf", "version": "1.0.0"}));
    assert_eq!(server.kubectl("config current-context"), "books-standalone\n");
    assert_contains(&server.kubectl("get --raw /metrics"), "\nbooks_serving_certificate_expiration_timestamp_seconds ");
    let namespaces = server.get("/api/v1/namespaces");
    assert_eq!(namespaces["items"].as_array().unwrap().len(), 1);
    let default = &namespaces["items"][0]["metadata"];
    assert_eq!(default["finalizers"], json!(["example.com/namespace-contents"]));
    server.shut_down();
}

#[test]
fn the_hooks_run_before_the_first_request_and_at_shutdown() {
    let drained = CancellationToken::new();
    let on_drain = drained.clone();
    let extensions = Extensions::default()
        .subresources("library.example.com", "books", BookSubresources)
        .post_start_hook(|context| async move {
            let author =
                json!({"apiVersion": "people.example.com/v1alpha1", "kind": "Author", "metadata": {"name": "a"}});
            context.create_if_missing(author).await.unwrap();
        })
        .after_drain(async move { on_drain.cancel() });
    let server = Running::start(|server| server.extensions(|_| Ok(extensions))).unwrap();
    assert_eq!(server.kubectl("get authors -o name"), "author.people.example.com/a\n");
    assert!(!drained.is_cancelled());
    server.shut_down();
    assert!(drained.is_cancelled());
}

#[test]
fn declarations_that_do_not_fit_together_stop_the_server_from_starting() {
    let error_with = |extensions: Extensions, more: Vec<Resource>| {
        let started = Running::start(|server| server.resources(more.leak()).extensions(|_| Ok(extensions)));
        started.err().unwrap().to_string()
    };
    let handled = || Extensions::default().subresources("library.example.com", "books", BookSubresources);
    assert_contains(&error_with(Extensions::default(), Vec::new()), "books.library.example.com declares computed");
    assert_contains(&error_with(handled(), resources().unwrap()), "books.library.example.com has the plural");
    for plural in ["authors", "unknown"] {
        let extensions = handled().subresources("people.example.com", plural, BookSubresources);
        assert_contains(&error_with(extensions, Vec::new()), &format!("{plural}.people.example.com has a handler"));
    }
    let mut shadowing = resources().unwrap().remove(0);
    shadowing.group = "shop.example.com";
    shadowing.computed_subresources = const { &[Subresource::new("status", "v1", "List")] };
    assert_contains(&error_with(handled(), vec![shadowing]), r#"cannot have a computed subresource named "status""#);
}

struct OneReport;

#[async_trait]
impl RowSource for OneReport {
    async fn rows(&self, _: Option<&str>, _: Freshness) -> Result<Rows, ApiError> {
        let report = json!({"apiVersion": "reports.example.com/v1", "kind": "Report", "metadata": {"name": "all"}});
        Ok(Rows::new(1, vec![Encoded::from_value(encoded::key("", "all"), 1, report)?.into()]))
    }
}

fn start_with_a_view_in(group: &'static str) -> Result<Running, Error> {
    let declaration = ViewDeclaration {
        group: ViewGroup { name: group, version: "v1" },
        plural: "reports",
        singular: "report",
        kind: "Report",
        namespaced: false,
        is_permanent: true,
        schema: &Schema::of_kind::<Author>().unwrap(),
        columns: &[],
        metric_name: "reports",
    };
    let extensions = Extensions::default()
        .subresources("library.example.com", "books", BookSubresources)
        .views(vec![View::new(declaration, OneReport)]);
    Running::start(|server| server.extensions(|_| Ok(extensions)))
}

#[test]
fn views_are_served_in_a_group_of_their_own() {
    let server = start_with_a_view_in("reports.example.com").unwrap();
    assert_eq!(server.kubectl("get reports -o name"), "report.reports.example.com/all\n");
    assert_contains(&server.kubectl_with("get --raw /apis/reports.example.com/v1/other", "").unwrap_err(), "NotFound");
    server.shut_down();

    let shared = start_with_a_view_in("library.example.com").err().unwrap();
    assert!(matches!(shared, Error::Declaration(apiserver::DeclarationError::ViewGroup)), "{shared}");
}
