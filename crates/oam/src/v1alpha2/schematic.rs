//! Templates and their parameters: the ways in which a component or definition produces objects.

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::schema::declare::AnyObject;
use schemars::JsonSchema;

use crate::check;

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Parameter {
    /// The name under which a value is given: up to 63 letters, digits, `-`, `_` and `.`.
    name: String,
    /// The fields that take the value, such as `spec.containers[0].image`. Put a key that has dots
    /// in brackets: `metadata.labels[example.com/tier]`.
    #[schemars(length(min = 1))]
    field_paths: Vec<String>,
    /// Whether a value has to be given. Without one, the fields stay as they are written.
    #[schemars(extend("default" = false))]
    required: Option<bool>,
    /// What the parameter does, for whoever has to choose its value.
    description: Option<String>,
}

#[derive(JsonSchema)]
pub struct Schematic {
    #[serde(flatten)]
    template: Template,
    /// A Helm chart, which Flux installs.
    helm: Option<Helm>,
    /// A plain Kubernetes object with parameters.
    kube: Option<Kube>,
}

// These are the kinds of template that current versions of KubeVela support.
#[derive(JsonSchema)]
pub struct Template {
    /// A template in the CUE language.
    cue: Option<Cue>,
    /// A Terraform module, for cloud resources.
    terraform: Option<Terraform>,
}

#[derive(JsonSchema)]
struct Cue {
    /// The CUE source. Its `parameter` value declares the properties that users may set.
    template: String,
}

#[derive(JsonSchema)]
pub struct Helm {
    /// The spec of a Flux HelmRelease: the chart, its version and its values.
    release: AnyObject,
    /// The spec of a Flux HelmRepository: where the chart is found.
    repository: AnyObject,
}

#[derive(JsonSchema)]
struct Kube {
    /// The object to create.
    template: AnyObject,
    /// The values that users may set, and where each goes in the template. Names are unique.
    parameters: Option<Vec<KubeParameter>>,
}

#[derive(JsonSchema)]
struct KubeParameter {
    #[serde(flatten)]
    parameter: Parameter,
    /// The type of the value.
    r#type: KubeParameterType,
}

#[derive(JsonSchema)]
#[serde(rename_all = "lowercase")]
enum KubeParameterType {
    String,
    Number,
    Boolean,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Terraform {
    /// The module's source, or the address of its Git repository when `type` is `remote`.
    configuration: String,
    /// How `configuration` is to be read.
    #[schemars(extend("default" = "hcl"))]
    r#type: Option<TerraformType>,
    /// The module's folder within a remote repository.
    path: Option<String>,
    /// The cloud region in which to create the resources.
    region: Option<String>,
    /// The name that later versions of KubeVela give to `region`.
    custom_region: Option<String>,
    /// The Secret with the credentials for a private Git repository.
    git_credentials_secret_reference: Option<CredentialsReference>,
    /// Whether the cloud resources are destroyed when the workload is deleted.
    #[schemars(extend("default" = true))]
    delete_resource: Option<bool>,
    /// The Provider object that holds the cloud credentials.
    provider_ref: Option<ProviderReference>,
    /// The Secret to which the module's outputs are written.
    write_connection_secret_to_ref: Option<SecretReference>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TerraformType {
    Hcl,
    Json,
    Remote,
}

#[derive(JsonSchema)]
struct ProviderReference {
    /// The Provider's name.
    name: String,
    /// The Provider's namespace.
    #[schemars(extend("default" = "default"))]
    namespace: Option<String>,
}

#[derive(JsonSchema)]
struct SecretReference {
    /// The Secret's name.
    name: String,
    /// The Secret's namespace.
    namespace: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
struct CredentialsReference {
    /// The Secret's name.
    name: Option<String>,
    /// The Secret's namespace.
    namespace: Option<String>,
}

/// Validates the `schematic` of a definition.
pub fn validate(schematic: Node<'_>, faults: &mut Faults) {
    validate_parameters(schematic.field("kube").field("parameters"), faults);
}

/// Validates the names and field paths of a list of parameters.
pub fn validate_parameters(parameters: Node<'_>, faults: &mut Faults) {
    check::unique_names(parameters, "name", names::plain_name, faults);
    for parameter in parameters.items() {
        for path in parameter.field("fieldPaths").items() {
            check::text(path, check::field_path, faults);
        }
    }
}
