//! `schema`: prints a JSON Schema for editors, from the definitions in files or in a cluster.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use cluster::ClusterKinds;
use machinery::kinds::KnownKinds;
use machinery::resource::Resource;
use machinery::schema::SchemaError;
use oam::resolve::{Declaration, DefinitionKind, FixedLibrary, Offered};
use packages::resource::own_kinds;
use serde_json::Value;

use super::cluster_flags::ClusterFlags;
use super::flag_values::namespace;
use super::platform_flags::PlatformFlags;
use super::{tasks, validate};
use crate::editor_schema::{self, UnknownFields};
use crate::installed::{self, Api, Installed};

/// One list of the cluster's OpenAPI documents serves the whole run.
const MAX_OPENAPI_AGE: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Resources(#[from] &'static SchemaError),
    #[error(transparent)]
    Files(#[from] validate::Error),
    #[error("the definitions have errors")]
    InvalidDefinitions,
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Cluster(#[from] installed::Error),
    /// The runtime cannot be set up, or the output cannot be written.
    #[error(transparent)]
    Process(#[from] io::Error),
}

#[derive(clap::Args)]
#[command(
    after_help = "To use it, start a manifest with this line:\n  # yaml-language-server: $schema=oam.schema.json"
)]
pub struct SchemaFlags {
    /// What to take as installed: definitions, CRDs and saved OpenAPI v3 documents. May be repeated.
    #[arg(long, value_name = "FILE|DIR", conflicts_with_all = ["from_cluster", "kubeconfig", "context"])]
    definitions: Vec<PathBuf>,

    /// Read the definitions from a cluster. --kubeconfig and --context imply this.
    #[arg(long)]
    from_cluster: bool,

    /// The namespace that the manifests are for. Its own definitions come before the platform's.
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,

    /// Whether an unknown field is an error, as it is to kubectl, or passes, as it does from Helm 3.
    #[arg(long, value_enum, value_name = "MODE", default_value = "strict", ignore_case = true)]
    field_validation: Fields,

    #[command(flatten)]
    platform: PlatformFlags,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Fields {
    Strict,
    Warn,
    Ignore,
}

pub fn run(flags: &SchemaFlags) -> Result<(), Error> {
    let resources = oam::resources()?;
    let unknown_fields = match flags.field_validation {
        Fields::Strict => UnknownFields::Refused,
        Fields::Warn | Fields::Ignore => UnknownFields::Accepted,
    };
    let schema = if flags.from_cluster || flags.cluster.are_given() {
        let (offered, kinds) = tasks::run_to_exit(read_cluster(flags, resources))?;
        editor_schema::document(resources, &offered, &kinds, unknown_fields)
    } else {
        let (report, given) = validate::read_definitions(&flags.definitions, &flags.platform)?;
        if report.summary.errors > 0 {
            report.write_diagnostics(&mut io::stderr().lock())?;
            return Err(Error::InvalidDefinitions);
        }
        let offered = Offered::to(flags.namespace.as_deref().unwrap_or("default"), &given.library);
        editor_schema::document(resources, &offered, &given.kinds, unknown_fields)
    };
    print(&schema)
}

fn print(schema: &Value) -> Result<(), Error> {
    match io::stdout().lock().write_all(format!("{schema:#}\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

async fn read_cluster(flags: &SchemaFlags, resources: &[Resource]) -> Result<(Offered, KnownKinds), Error> {
    let client = flags.cluster.connect().await?;
    let api = Api::new(client.clone());
    let platform = flags.platform.namespaces();
    let is_definition = |resource: &&Resource| DefinitionKind::from_name(resource.kind).is_some();
    let mut installed = Installed::default();
    for namespace in platform.iter().chain(flags.namespace.iter().filter(|own| !platform.contains(own))) {
        installed.read(&api, resources.iter().filter(is_definition), namespace).await?;
    }
    let library = FixedLibrary::new(platform, installed.objects);
    let offered = Offered::to(flags.namespace.as_deref().unwrap_or("default"), &library);

    let served = ClusterKinds::new(Some(client), own_kinds());
    let mut kinds = own_kinds();
    let all =
        offered.configuration_traits.iter().chain(&offered.application_traits).chain(&offered.application_components);
    for capability in all.filter(|each| matches!(each.declaration, Declaration::Resource)) {
        match served.with(MAX_OPENAPI_AGE, |kinds| capability.served(kinds)).await {
            Ok(found) => found.into_iter().for_each(|kind| kinds.add((*kind).clone())),
            Err(why) => {
                writeln!(io::stderr(), "warning: the properties of {} are not checked: {why}", capability.name)?
            }
        }
    }
    Ok((offered, kinds))
}
