//! The containers of a ComponentSchematic.

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::schema::declare::Either;
use schemars::JsonSchema;

use crate::amount::Notation;
use crate::check;
use crate::common::container::{ContainerBase, ContainerRules, PROTOCOL, Probe, image};

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    #[serde(flatten)]
    base: ContainerBase,
    /// The image to run: a string such as `example.com/shop/web:1.2`, or `{name, digest}`.
    image: Either<String, Image>,
    /// The program to run, with any leading arguments. It replaces the image's entry point.
    cmd: Option<Vec<String>>,
    /// Environment variables. Names are unique.
    env: Option<Vec<Env>>,
    /// Files to place in the container. Paths are unique.
    config: Option<Vec<ConfigFile>>,
    /// The ports on which the container listens. Names and numbers are unique within the container.
    /// A Worker or SingletonWorker has none.
    ports: Option<Vec<Port>>,
    /// A test of whether the container has finished starting. The other probes wait for it.
    startup_probe: Option<Probe>,
}

#[derive(JsonSchema)]
struct Image {
    /// The image's repository and tag, such as `example.com/shop/web:1.2`.
    name: String,
    /// Pins the image's content, as `sha256:` and its hash.
    #[schemars(regex(pattern = "^[a-z0-9+._-]+:[a-zA-Z0-9=_-]+$"))]
    digest: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Env {
    /// The variable's name.
    name: String,
    /// The variable's value. Put numbers and booleans in quotes. Give this or `fromParam`.
    value: Option<String>,
    /// The parameter of this component that supplies the value. It wins over `value`.
    from_param: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ConfigFile {
    /// Where the file appears in the container, such as `/etc/shop/web.conf`.
    path: String,
    /// The file's content. Give this or `fromParam`.
    value: Option<String>,
    /// The parameter of this component that supplies the content. It wins over `value`.
    from_param: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Port {
    /// What the port is for, such as `http`: lower-case letters, digits and `-`.
    name: String,
    /// The port's number. Required, unless it is given as `value`.
    #[schemars(range(min = 1, max = 65535))]
    container_port: Option<i32>,
    /// Another spelling of `containerPort`. Give only one of them.
    #[schemars(range(min = 1, max = 65535))]
    value: Option<i32>,
    /// The transport protocol.
    #[schemars(transform = PROTOCOL.only(), extend("default" = "TCP"))]
    protocol: Option<String>,
}

const RULES: ContainerRules = ContainerRules {
    value_source: "fromParam",
    env_name,
    port_name: names::dns_label,
    memory: Notation::V1alpha1Memory,
    disk: Notation::V1alpha1Disk,
};

/// Validates the containers of a ComponentSchematic.
pub fn validate(containers: Node<'_>, faults: &mut Faults) {
    RULES.validate(containers, faults);
    for container in containers.items() {
        check::text(container.field("image").field("name"), image, faults);
        for port in container.field("ports").items() {
            check::at_least_one(port, &["containerPort", "value"], faults);
            check::at_most_one(port, &["containerPort", "value"], faults);
        }
    }
}

fn env_name(name: &str) -> Option<&'static str> {
    (name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'='))
        .then_some("must consist of printable ASCII characters other than '=' and space")
}
