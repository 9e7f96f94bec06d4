//! An API server with two groups: Books, which have two computed subresources, and cluster-scoped Authors.

use apiserver::machinery::field::{Faults, Node};
use apiserver::machinery::resource::{Cell, Column, Resource, Strategy, Subresource, Version};
use apiserver::machinery::schema::{Schema, SchemaError};
use apiserver::machinery::status::ApiError;
use apiserver::{BackendConfig, BoxError, CertificateSource, Cluster, ComputedSubresource, Extensions, Log, Mode};
use apiserver::{Product, Server, Standalone, Storage, SubresourceRequest, Warnings, async_trait};
use oam_apiserver_framework as apiserver;
use schemars::JsonSchema;
use serde_json::{Value, json};

const PRODUCT: Product = Product { name: "bookshelf", version: "1.0.0", short_name: "books", domain: "example.com" };
const USAGE: &str = "usage: bookshelf standalone DATA_DIR | bookshelf cluster DATA_DIR CERT KEY [KUBECONFIG]";

/// A Book is a title that the library holds.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct Book {
    /// What is known of the book.
    spec: BookSpec,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct BookSpec {
    /// The title, as it is printed on the cover.
    title: String,
    /// How many copies the library owns.
    #[schemars(extend("default" = 1))]
    copies: Option<i32>,
}

/// An Author is a person who writes books.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct Author {
    /// Where the author lives.
    country: Option<String>,
}

fn validate_book(book: Node<'_>, faults: &mut Faults) {
    let spec = book.field("spec");
    let title = spec.field("title");
    if title.as_str().is_some_and(|text| text.trim() != text) {
        faults.invalid(title.path, title.value, "must not begin or end with a space");
    }
}

fn resources() -> Result<Vec<Resource>, SchemaError> {
    const COLUMNS: &[Column] = &[
        Column { name: "Title", cell_type: "string", description: "", wide: false, cell: Cell::At("/spec/title") },
        Column { name: "Copies", cell_type: "integer", description: "", wide: false, cell: Cell::At("/spec/copies") },
    ];
    let strategy = Strategy { validate: validate_book, ..Strategy::SCHEMA_ONLY };
    let version = Version::new("v1", Schema::of_kind::<Book>()?, COLUMNS, strategy);
    let mut books = Resource::new("library.example.com", "Book", "books", version);
    books.computed_subresources = const {
        &[
            Subresource::new("citation", "library.example.com/v1", "Citation"),
            Subresource::new("configmap", "v1", "ConfigMap"),
        ]
    };

    let version = Version::new("v1alpha1", Schema::of_kind::<Author>()?, &[], Strategy::SCHEMA_ONLY);
    let authors = Resource { namespaced: false, ..Resource::new("people.example.com", "Author", "authors", version) };
    Ok(vec![books, authors])
}

struct BookSubresources;

#[async_trait]
impl ComputedSubresource for BookSubresources {
    async fn get(&self, request: SubresourceRequest<'_>, _: &mut Warnings) -> Result<Value, ApiError> {
        let book = request.object.decode()?;
        let title = book.pointer("/spec/title").and_then(Value::as_str).unwrap_or_default();
        let name = request.object.name();
        Ok(if request.subresource == "citation" {
            json!({"apiVersion": "library.example.com/v1", "kind": "Citation", "text": format!("[{name}] {title}.")})
        } else {
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"title": title}})
        })
    }
}

fn server(arguments: &[&str]) -> Result<Server, BoxError> {
    let (data_dir, mode) = match *arguments {
        ["standalone", dir] => (dir, Mode::Standalone(Standalone { data_dir: dir.into(), namespaces: Vec::new() })),
        ["cluster", dir, chain, key, ref kubeconfig @ ..] if kubeconfig.len() <= 1 => {
            let certificate = CertificateSource::Files { chain: chain.into(), key: key.into() };
            (dir, Mode::Cluster(Cluster::new(kubeconfig.first().map(Into::into), certificate)))
        }
        _ => return Err(USAGE.into()),
    };
    let storage = Storage::new(BackendConfig::Embedded { data_dir: data_dir.into() }, "/bookshelf");
    let address = (mode.default_address().ip(), 8443).into();
    let extensions = Extensions::default().subresources("library.example.com", "books", BookSubresources);
    Ok(Server::new(PRODUCT, mode, storage)
        .address(address)
        .resources(resources()?.leak())
        .extensions(|_| Ok(extensions)))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let _log = Log::start()?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    Ok(server(&arguments)?.run().await?)
}

#[cfg(test)]
mod tests;
