//! The parameters of `helm.#Render`. One that would have no effect here is refused.

use machinery::names;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{Stop, invalid};
use crate::client::Kind;
use crate::kubevela::workflow::outside::read_parameters;

const MAX_RELEASE_BYTES: usize = 53;
const MAX_VALUE_SOURCES: usize = 32;
/// The options that need a Helm release, each with the value that asks for nothing.
const INERT_OPTIONS: [(&str, bool); 6] = [
    ("skipTests", true),
    ("atomic", false),
    ("wait", false),
    ("force", false),
    ("recreatePods", false),
    ("cleanupOnFail", false),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Parameters {
    pub chart: Chart,
    #[serde(default)]
    pub release: Release,
    #[serde(default)]
    pub values: Map<String, Value>,
    #[serde(default)]
    pub values_from: Vec<ValueSource>,
    #[serde(default)]
    pub options: Options,
    /// It names the Application, which is known anyway.
    #[serde(rename = "context")]
    _context: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    pub source: String,
    #[serde(default, rename = "repoURL")]
    pub repository: String,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub auth: Auth,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    pub secret_ref: Option<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Named {
    pub name: String,
    pub namespace: String,
}

pub type Release = Named;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValueSource {
    pub kind: SourceKind,
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    key: String,
    #[serde(default)]
    pub optional: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum SourceKind {
    Secret,
    ConfigMap,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    #[serde(rename = "includeCRDs")]
    pub include_crds: Option<bool>,
    pub create_namespace: Option<bool>,
    pub skip_hooks: bool,
    /// Each run of a workflow fetches its charts anew, which meets any limit on their age.
    #[serde(rename = "cache")]
    _cache: Option<IgnoredAny>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl ValueSource {
    pub fn read(written: &Value) -> Result<Self, Stop> {
        read_parameters("valuesFrom", written.clone())
    }

    pub fn kind(&self) -> Kind {
        if self.kind == SourceKind::Secret { Kind::SECRET } else { Kind::CONFIG_MAP }
    }

    pub fn key(&self) -> &str {
        if self.key.is_empty() { "values.yaml" } else { &self.key }
    }
}

impl Parameters {
    /// The release is named after the component and goes to its namespace, unless the parameters say otherwise.
    pub fn read(written: Value, component: &str, namespace: &str) -> Result<Self, Stop> {
        let mut parameters: Parameters = read_parameters("the chart", written)?;
        let asks_for_nothing =
            |name: &str, value: &Value| INERT_OPTIONS.iter().any(|(own, inert)| *own == name && value == inert);
        if let Some((name, _)) = parameters.options.others.iter().find(|(name, value)| !asks_for_nothing(name, value)) {
            return Err(invalid(format!("this controller makes no Helm release, and does not honour options.{name}")));
        }
        let release = &mut parameters.release;
        for (field, default) in [(&mut release.name, component), (&mut release.namespace, namespace)] {
            if field.is_empty() {
                default.clone_into(field);
            }
        }
        // Both become arguments of Helm.
        if names::dns_subdomain(&release.name).is_some() || release.name.len() > MAX_RELEASE_BYTES {
            return Err(invalid(format!("release.name must be a DNS name of up to {MAX_RELEASE_BYTES} characters")));
        } else if names::dns_label(&release.namespace).is_some() {
            return Err(invalid("release.namespace is not the name of a namespace"));
        } else if parameters.values_from.len() > MAX_VALUE_SOURCES {
            return Err(invalid(format!("valuesFrom has more than {MAX_VALUE_SOURCES} entries")));
        }
        Ok(parameters)
    }

    /// Returns the namespace of a Secret or a ConfigMap that the parameters name.
    pub fn namespace_or<'p>(&'p self, written: &'p str) -> &'p str {
        if written.is_empty() { &self.release.namespace } else { written }
    }
}
