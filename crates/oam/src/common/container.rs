//! What the containers of a ComponentSchematic and of a ContainerizedWorkload have in common.

use std::collections::HashSet;

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::schema::declare::{AnyCase, Either, IntOrString};
use machinery::schema::is_whole_number;
use schemars::JsonSchema;

use crate::amount::Notation;
use crate::check;

/// The values of `osType`.
pub const OS_TYPE: AnyCase = AnyCase { names: &["linux", "windows"], aliases: &[] };
/// The values of `arch`.
pub const ARCH: AnyCase = AnyCase { names: &["i386", "amd64", "arm", "arm64"], aliases: &[("x86", "amd64")] };
/// The values of a port's `protocol`.
pub const PROTOCOL: AnyCase = AnyCase { names: &["TCP", "UDP", "SCTP"], aliases: &[] };
/// The values of a volume's `accessMode`.
pub const ACCESS_MODE: AnyCase = AnyCase { names: &["RW", "RO"], aliases: &[] };
/// The values of a volume's `sharingPolicy`.
pub const SHARING_POLICY: AnyCase = AnyCase { names: &["Exclusive", "Shared"], aliases: &[] };

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerBase {
    /// Tells this container from the others of the workload.
    name: String,
    /// Arguments for the command. They replace those that the image gives.
    args: Option<Vec<String>>,
    /// The name of a Secret, in the same namespace, with the credentials for pulling the image.
    image_pull_secret: Option<String>,
    /// The least that the container needs in order to run.
    resources: Option<Resources>,
    /// A test of whether the container still works. When it fails, the container is restarted.
    liveness_probe: Option<Probe>,
    /// A test of whether the container can take requests. While it fails, none are sent to it.
    readiness_probe: Option<Probe>,
}

#[derive(JsonSchema)]
struct Resources {
    /// The processor time to reserve for the container.
    cpu: Option<Cpu>,
    /// The memory to reserve for the container.
    memory: Option<Memory>,
    /// The graphics processors to reserve for the container.
    gpu: Option<Gpu>,
    /// Storage to mount in the container. Names and mount paths are unique.
    volumes: Option<Vec<Volume>>,
    /// Anything else that the platform offers, such as special hardware. Names are unique.
    extended: Option<Vec<ExtendedResource>>,
}

#[derive(JsonSchema)]
struct Cpu {
    /// How many processors, as a number or a quantity: `2`, `0.5` or `500m`.
    required: Either<f64, String>,
}

#[derive(JsonSchema)]
struct Memory {
    /// How much memory, such as `128Mi` or `1G`. A ComponentSchematic also takes `100MB`, and reads a
    /// bare number as MiB; in a ContainerizedWorkload a bare number is bytes.
    required: Either<f64, String>,
}

#[derive(JsonSchema)]
struct Gpu {
    /// How many graphics processors, as a number or a quantity.
    required: Either<f64, String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Volume {
    /// The name by which a trait refers to the volume, to give it storage.
    name: String,
    /// Where the volume appears in the container's file system.
    mount_path: String,
    /// Whether the container may write to the volume (RW) or only read it (RO).
    #[schemars(transform = ACCESS_MODE.only(), extend("default" = "RW"))]
    access_mode: Option<String>,
    /// Whether others may mount the volume at the same time.
    #[schemars(transform = SHARING_POLICY.only(), extend("default" = "Exclusive"))]
    sharing_policy: Option<String>,
    /// What the volume needs of the disk behind it.
    disk: Option<Disk>,
}

#[derive(JsonSchema)]
struct Disk {
    /// The least size, such as `500M` or `10Gi`. A bare number is bytes.
    required: Either<f64, String>,
    /// True if the data may be lost when the container goes, so that no lasting storage is needed.
    ephemeral: Option<bool>,
}

#[derive(JsonSchema)]
struct ExtendedResource {
    /// The platform's name for the resource, such as `example.com/v1.Accelerator`.
    name: String,
    /// How much or which sort is needed, in the platform's terms.
    required: IntOrString,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    /// Runs a command in the container; exit status 0 passes. Give exactly one of `exec`, `httpGet`
    /// and `tcpSocket`.
    exec: Option<Exec>,
    /// Sends an HTTP GET to the container; a status from 200 to 399 passes.
    http_get: Option<HttpGet>,
    /// Opens a TCP connection to the container; being accepted passes.
    tcp_socket: Option<TcpSocket>,
    /// Seconds from the container's start to the first test.
    #[schemars(range(min = 0), extend("default" = 0))]
    initial_delay_seconds: Option<i32>,
    /// Seconds from one test to the next.
    #[schemars(range(min = 1), extend("default" = 10))]
    period_seconds: Option<i32>,
    /// Seconds after which a test without an answer has failed.
    #[schemars(range(min = 1), extend("default" = 1))]
    timeout_seconds: Option<i32>,
    /// Passes in a row that end a failure.
    #[schemars(range(min = 1), extend("default" = 1))]
    success_threshold: Option<i32>,
    /// Failed tests in a row that count as a failure.
    #[schemars(range(min = 1), extend("default" = 3))]
    failure_threshold: Option<i32>,
}

#[derive(JsonSchema)]
struct Exec {
    /// The program and its arguments. No shell is involved.
    #[schemars(length(min = 1))]
    command: Vec<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct HttpGet {
    /// The path to request, such as `/healthz`.
    path: String,
    /// The container's port to send the request to.
    #[schemars(range(min = 1, max = 65535))]
    port: i32,
    /// Headers to add to the request. Names are unique.
    http_headers: Option<Vec<HttpHeader>>,
}

#[derive(JsonSchema)]
struct HttpHeader {
    /// The header's name, such as `Host`.
    name: String,
    /// The header's value.
    value: String,
}

#[derive(JsonSchema)]
struct TcpSocket {
    /// The container's port to connect to.
    #[schemars(range(min = 1, max = 65535))]
    port: i32,
}

/// How the rules for containers differ between the versions.
pub struct ContainerRules {
    /// The field that stands in for `value` in an environment variable or a file.
    pub value_source: &'static str,
    pub env_name: names::NameRule,
    pub port_name: names::NameRule,
    pub memory: Notation,
    pub disk: Notation,
}

impl ContainerRules {
    /// Validates a list of containers.
    pub fn validate(&self, containers: Node<'_>, faults: &mut Faults) {
        check::unique_names(containers, "name", names::plain_name, faults);
        for container in containers.items() {
            check::text(container.field("image"), image, faults);
            check::text_if_given(container.field("imagePullSecret"), names::dns_subdomain, faults);
            let env = container.field("env");
            let config = container.field("config");
            check::unique_names(env, "name", self.env_name, faults);
            check::unique_names(config, "path", check::not_empty, faults);
            for entry in env.items().chain(config.items()) {
                check::at_least_one(entry, &["value", self.value_source], faults);
            }
            check::unique_names(container.field("ports"), "name", self.port_name, faults);
            validate_port_numbers(container.field("ports"), faults);
            self.validate_resources(container.field("resources"), faults);
            for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
                validate_probe(container.field(probe), faults);
            }
        }
    }

    fn validate_resources(&self, resources: Node<'_>, faults: &mut Faults) {
        for (name, notation) in [("cpu", Notation::Count), ("gpu", Notation::Count), ("memory", self.memory)] {
            notation.check(resources.field(name).field("required"), faults);
        }
        let volumes = resources.field("volumes");
        check::unique_names(volumes, "name", names::plain_name, faults);
        check::unique_names(volumes, "mountPath", check::not_empty, faults);
        for volume in volumes.items() {
            self.disk.check(volume.field("disk").field("required"), faults);
        }
        check::unique_names(resources.field("extended"), "name", check::not_empty, faults);
    }
}

/// Returns why a text cannot name an image, or `None` if it can.
pub fn image(image: &str) -> Option<&'static str> {
    (image.is_empty() || image.contains(char::is_whitespace))
        .then_some("must name an image, without spaces, such as 'example.com/shop/web:1.2'")
}

fn validate_port_numbers(ports: Node<'_>, faults: &mut Faults) {
    let mut seen = HashSet::new();
    for port in ports.items() {
        let number = port.field(if port.field("containerPort").is_set() { "containerPort" } else { "value" });
        let valid =
            number.value.as_f64().filter(|port| is_whole_number(number.value) && (1.0..=65535.0).contains(port));
        if valid.is_some_and(|port| !seen.insert(port.to_bits())) {
            faults.duplicate(number.path, number.value);
        }
    }
}

fn validate_probe(probe: Node<'_>, faults: &mut Faults) {
    const RULE: &str = "give exactly one of exec, httpGet, tcpSocket";
    match ["exec", "httpGet", "tcpSocket"].iter().filter(|handler| probe.field(handler).is_set()).count() {
        0 if probe.value.is_object() => faults.required(probe.path, RULE),
        0 | 1 => {}
        _ => faults.forbidden(probe.path, RULE),
    }
    check::unique_names(probe.field("httpGet").field("httpHeaders"), "name", header_name, faults);
}

fn header_name(name: &str) -> Option<&'static str> {
    (name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))
        .then_some("must be an HTTP header name: letters, digits and '-'")
}
