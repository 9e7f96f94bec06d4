//! ContainerizedWorkload.

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::exact_case;
use schemars::JsonSchema;

use crate::amount::Notation;
use crate::columns::{self, text, wide};
use crate::common::container::{ARCH, ContainerBase, ContainerRules, OS_TYPE, PROTOCOL};
use crate::common::reference::LooseReference;
use crate::common::status::Conditions;
use crate::{V1ALPHA2, check};

/// A ContainerizedWorkload is a set of containers that run side by side and stay up. Write it as the
/// `workload` of a Component, which the controller runs as a Deployment and a Service.
#[derive(JsonSchema)]
struct ContainerizedWorkload {
    /// The containers and the machines that they need.
    #[schemars(transform = exact_case)]
    spec: Spec,
    /// What the controller has made of the workload.
    status: Option<Status>,
}

// osType and arch have no defaults here: existing controllers turn them into node selectors, so a
// default would move or strand workloads that run today.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The operating system that the containers need. Left out, they may run on any node.
    #[schemars(transform = OS_TYPE.only())]
    os_type: Option<String>,
    /// The processor architecture that the containers need. Left out, they may run on any node.
    #[schemars(transform = ARCH.only())]
    arch: Option<String>,
    /// The containers: at least one. Names are unique.
    #[schemars(length(min = 1))]
    containers: Vec<Container>,
}

#[derive(JsonSchema)]
struct Container {
    #[serde(flatten)]
    base: ContainerBase,
    /// The image to run, such as `example.com/shop/web:1.2`.
    image: String,
    /// The program to run, with any leading arguments. It replaces the image's entry point.
    command: Option<Vec<String>>,
    /// Environment variables. Names are unique.
    env: Option<Vec<Env>>,
    /// Files to place in the container. Paths are unique.
    config: Option<Vec<ConfigFile>>,
    /// The ports on which the container listens. Names and numbers are unique within the container.
    ports: Option<Vec<Port>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Env {
    /// The variable's name: letters, digits, `-` and `_`.
    name: String,
    /// The variable's value. Put numbers and booleans in quotes. Give this or `fromSecret`.
    value: Option<String>,
    /// The entry of a Secret that supplies the value.
    from_secret: Option<SecretKey>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ConfigFile {
    /// Where the file appears in the container, such as `/etc/shop/web.conf`.
    path: String,
    /// The file's content. Give this or `fromSecret`.
    value: Option<String>,
    /// The entry of a Secret that supplies the content.
    from_secret: Option<SecretKey>,
}

#[derive(JsonSchema)]
struct SecretKey {
    /// The name of a Secret in the same namespace.
    name: String,
    /// The key of the entry in the Secret's data.
    key: String,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Port {
    /// What the port is for, such as `http`: lower-case letters only.
    name: String,
    /// The port's number.
    #[schemars(range(min = 1, max = 65535))]
    container_port: i32,
    /// The transport protocol.
    #[schemars(transform = PROTOCOL.only(), extend("default" = "TCP"))]
    protocol: Option<String>,
}

#[derive(JsonSchema)]
struct Status {
    #[serde(flatten)]
    conditions: Conditions,
    /// The objects that the controller created to run the containers.
    resources: Option<Vec<LooseReference>>,
}

const COLUMNS: &[Column] = &[
    text(
        "Containers",
        "The names of the containers.",
        Cell::Computed(|object| columns::names(object, "/spec/containers")),
    ),
    columns::SYNCED,
    wide(text("Images", "The images of the containers.", Cell::Computed(columns::images))),
];

const RULES: ContainerRules =
    ContainerRules { value_source: "fromSecret", env_name, port_name, memory: Notation::Bytes, disk: Notation::Bytes };

/// Declares the ContainerizedWorkload resource.
pub fn resource() -> Result<Resource, SchemaError> {
    let version = crate::version::<ContainerizedWorkload>(V1ALPHA2, COLUMNS, validate)?;
    Ok(crate::resource("ContainerizedWorkload", "containerizedworkloads", &[], version))
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    RULES.validate(spec.field("containers"), faults);
    for container in spec.field("containers").items() {
        for entry in container.field("env").items().chain(container.field("config").items()) {
            check::text(entry.field("fromSecret").field("name"), names::dns_subdomain, faults);
            check::text(entry.field("fromSecret").field("key"), check::not_empty, faults);
        }
    }
}

fn env_name(name: &str) -> Option<&'static str> {
    (name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'))
        .then_some("must consist of letters, digits, '-' and '_'")
}

fn port_name(name: &str) -> Option<&'static str> {
    (name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_lowercase()))
        .then_some("must consist of lower-case letters only")
}
