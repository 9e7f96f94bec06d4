//! The fields and types of each file of a package, as schemas. Rules that a schema cannot express are checked by the
//! module that reads the file.

use std::sync::LazyLock;

use machinery::decode;
use machinery::json_schema::JsonSchema;

/// Kubernetes' dialect reads a null as a missing field, as the authors of YAML files expect. It also lets an empty
/// string pass any `enum`, so those that need a value have a `minLength`.
fn shape(yaml: &str) -> JsonSchema {
    JsonSchema::kubernetes(decode::yaml(yaml.as_bytes()).unwrap_or_default().value)
}

pub static METADATA: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("metadata.yaml")));
pub static LIFECYCLE: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("lifecycle.yaml")));
pub static CRD: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("crd.yaml")));
pub static CSD: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("csd.yaml")));
pub static DESCRIPTORS: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("descriptors.yaml")));
pub static MONITOR_CONFIG: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("monitor_config.yaml")));
pub static LOG_CONFIG: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("log_config.yaml")));
pub static DEPENDENCY: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("dependency.yaml")));
pub static CHART: LazyLock<JsonSchema> = LazyLock::new(|| shape(include_str!("chart.yaml")));

#[cfg(test)]
#[test]
fn every_shape_decodes() {
    for shape in [&METADATA, &LIFECYCLE, &CRD, &CSD, &DESCRIPTORS, &MONITOR_CONFIG, &LOG_CONFIG, &DEPENDENCY, &CHART] {
        assert_eq!(shape.value()["type"], "object");
    }
}
