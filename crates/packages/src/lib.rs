//! Service packages: one archive format for Helm charts and operators. Nothing here does I/O.
//!
//! [`Package::read`] checks an archive and returns what it holds. [`convert`] makes an archive of a chart or an OLM
//! bundle. [`versions`] has the rules for publishing and upgrading. `docs/packages.md` describes the format.
//!
//! Every input is untrusted. Reading one takes bounded time and memory, but may take seconds, so it does not belong on
//! an async thread.

pub mod archive;
mod chart;
mod convert;
mod crd;
mod document;
mod field_path;
mod finding;
pub mod instance;
mod lifecycle;
mod metadata;
mod names;
mod package;
pub mod resource;
mod service;
mod shapes;
#[cfg(test)]
mod tests;
mod values;
pub mod versions;

pub use archive::Files;
pub use chart::{Chart, HelmIgnore};
pub use convert::{ConvertOptions, Converted, convert};
pub use crd::Crd;
pub use finding::{Finding, Severity};
pub use lifecycle::{Deployment, Install, InstallMode, Permission, Requirement, Webhook, WebhookKind};
pub use metadata::{Link, Logo, Maintainer, Metadata, PackageType};
pub use package::{Contents, Package};
pub use semver::Version;
pub use service::{Capability, Dependency, Descriptor, Descriptors, LogItem, MonitorItem, Role, Service};
pub use values::{Checked, Dialect, Values, ValuesSchema};
