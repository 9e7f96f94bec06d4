//! packages.oam.dev in the server: the upload of archives, the checks of packages and instances, and the catalog entries.
//!
//! A package is published in two requests. The first uploads the archive, which is stored as an attachment, and returns
//! the ServicePackage that describes it. The second is an ordinary create of that object, so that admission and quotas
//! apply. An archive that no ServicePackage refers to is deleted after a while.

mod archive;
mod cleanup;
pub mod files;
mod given;
pub mod in_component;
mod instance_checks;
mod instance_writes;
mod latest;
mod package_checks;
mod publication;
mod reader;
mod runnable;
mod stored;
mod validator;

use std::sync::Arc;

use apiserver::{Context, Extensions};
use packages::resource::{GROUP, PLURAL};

pub use self::given::GivenPackages;
pub use self::instance_writes::{InstanceChecks, answer_of};
pub use self::latest::LatestVersions;
pub use self::publication::Publication;
use self::reader::ArchiveReader;
pub use self::stored::{StoredPackages, TAGGED_FIELDS, tags};

/// Adds the handlers of packages.oam.dev to a server, and starts the task that deletes unused archives. The checks
/// of instances are returned too, for those that configurations embed.
pub fn extend(
    extensions: Extensions,
    context: &Context,
    platform_namespaces: Vec<String>,
) -> (Extensions, Arc<InstanceChecks>) {
    let stored = StoredPackages::new(&context.store);
    let reader = Arc::new(ArchiveReader::new());
    context.spawn(cleanup::run(stored.clone()));
    let archives =
        archive::Archives { stored: stored.clone(), reader: reader.clone(), namespaces: context.namespaces.clone() };
    let instances = Arc::new(InstanceChecks {
        stored: stored.clone(),
        runnables: runnable::Runnables::new(stored.clone(), reader.clone()),
        authorizer: context.authorizer.clone(),
        platform_namespaces,
    });
    let validator = validator::Validator {
        packages: package_checks::PackageChecks { stored, reader },
        instances: instances.clone(),
    };
    (extensions.group_validator(GROUP, validator).subresources(GROUP, PLURAL, archives), instances)
}

/// Returns the name of the APIService that leads to the packages.
pub fn api_service() -> String {
    format!("{}.{GROUP}", packages::resource::VERSION)
}
