//! `/packages`, which checks and publishes a package.

use machinery::status::ApiError;
use packages::{Finding, Package};
use serde_json::json;

use super::Console;
use super::callers::Caller;
use super::limits::IfAbandoned;
use super::replies::{self, Response};
use super::requests::{self, Query, Request};
use crate::manifests::report::count;
use crate::service_packages::Publication;

fn refusal(findings: &[Finding]) -> ApiError {
    let errors = Vec::from_iter(findings.iter().filter(|finding| finding.is_error()));
    let refusal = replies::failure(Some(422), format_args!("the package has {}", count(errors.len(), "error")));
    errors.into_iter().fold(refusal, |refusal, Finding { file, at, message, .. }| {
        let place = at.map_or_else(|| file.clone(), |at| format!("{file}:{}", at.line));
        refusal.with_cause("FieldValueInvalid", message, &place)
    })
}

impl Console {
    pub(super) async fn publish(&self, caller: Caller, request: Request) -> Result<Response, ApiError> {
        let query = Query::of(&request);
        let (namespace, is_dry_run) = (query.namespace()?, query.is_dry_run()?);
        let slot = self.limits.plans.take(&caller.name)?;
        let archive = requests::body(request).await?;
        let work = async move || {
            let (package, findings) = Package::read(&archive);
            let package = package.ok_or_else(|| refusal(&findings))?;
            let publication = Publication::new(caller.client, namespace, &package);
            let mut warnings = Vec::from_iter(findings.iter().map(Finding::to_string));
            let outcome = publication.publish(&archive, is_dry_run, &mut warnings).await;
            let outcome = outcome.map_err(replies::from_cluster)?;
            replies::json(&json!({"name": publication.name, "outcome": outcome, "warnings": warnings}))
        };
        slot.run(IfAbandoned::Finish, work).await
    }
}
