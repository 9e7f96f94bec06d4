//! Finds a chart's archive: at a URL, in a repository, or among the published ServicePackages.

use bytes::Bytes;
use machinery::field::shorten;
use machinery::json::text;
use machinery::metadata;
use machinery::user::User;
use oam::history::recorded_writer;
use serde_json::Value;

use super::parameters::{Chart, Parameters};
use super::{Run, Stop, invalid, versions};
use crate::client::Kind;
use crate::kubevela::objects::ObjectError;

pub struct Archive {
    pub bytes: Bytes,
    /// Who has published it, if it is a private package.
    pub publisher: Option<User>,
}

impl Run<'_, '_> {
    pub(super) async fn archive(&self, parameters: &Parameters) -> Result<Archive, Stop> {
        let Chart { source, repository, auth, .. } = &parameters.chart;
        if source.starts_with("oci://") || repository.starts_with("oci://") {
            return Err(invalid("this controller does not fetch a chart from oci://; publish it as a package"));
        }
        let is_url = source.contains("://");
        let bytes = match (is_url, repository.is_empty()) {
            (true, false) => return Err(invalid("chart.repoURL has no effect if chart.source is a URL")),
            (true, true) => self.archive_at_url(parameters).await?,
            (false, false) => self.archive_in_repository(parameters).await?,
            (false, true) if auth.secret_ref.is_some() => {
                return Err(invalid("chart.auth has no effect on a published package"));
            }
            (false, true) => return self.published_archive(&parameters.chart).await,
        };
        Ok(Archive { bytes, publisher: None })
    }

    /// As for an instance, a package is looked for in the Application's namespace and then in the platform's.
    async fn published_archive(&self, chart: &Chart) -> Result<Archive, Stop> {
        let runtime = self.objects.rights.runtime;
        for namespace in std::iter::once(&self.objects.owner.namespace).chain(&runtime.platform_namespaces) {
            let listed = self.objects.context.api().list_all(&Kind::SERVICE_PACKAGE, namespace, "").await;
            let mut packages = listed.map_err(ObjectError::from)?;
            packages.retain(|package| text(package, "/spec/package") == chart.source);
            let Some(package) = versions::choose(&packages, |it| text(it, "/spec/version"), &chart.version) else {
                continue;
            };
            let name = metadata::text(package, "name");
            let is_public = runtime.platform_namespaces.contains(namespace);
            let publisher = recorded_writer(package).and_then(Value::as_str).and_then(User::from_record);
            if !is_public && publisher.is_none() {
                return Err(invalid(format!("the package {name} has no recorded writer")));
            }
            let archive = runtime.sources.archive(namespace, name, text(package, "/spec/digest")).await;
            let archive = archive.map_err(ObjectError::from)?;
            let bytes = archive.ok_or_else(|| Stop::Error(format!("the package {name} has just been replaced")))?;
            return Ok(Archive { bytes: bytes.into(), publisher: publisher.filter(|_| !is_public) });
        }
        let wanted = format!("{} {}", shorten(&chart.source), shorten(&chart.version));
        Err(Stop::Error(format!("no package {} is published, and there is no chart.repoURL", wanted.trim_end())))
    }
}
