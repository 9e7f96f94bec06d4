//! The names under which a server appears to its clients and its operators.

/// The names of the program that is built on this library.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// The program's name, such as `bookshelf-apiserver`. It appears in `/version`, the OpenAPI title and
    /// certificates, and is the field manager of the server's own writes.
    pub name: &'static str,
    /// The program's version, for `/version` and OpenAPI.
    pub version: &'static str,
    /// One word, such as `bookshelf`. It begins the names of metrics that kube-apiserver does not have, and the
    /// names in a standalone server's kubeconfig.
    pub short_name: &'static str,
    /// A domain that the program's authors own. A standalone server's namespaces have the finalizer
    /// `DOMAIN/namespace-contents`, so the domain must not change once there is stored data.
    pub domain: &'static str,
}
