//! Returning a ServiceInstance to the spec of an earlier release, which is then rendered again.

use cluster::json_client::JsonClient;
use packages::instance::{Phase, Release, Spec, Status};
use serde_json::Value;

use super::{Error, Objects, Outcome, REQUEST_TIMEOUT, replace_spec};
use crate::client::Kind;
use crate::instance_releases::Packed;

/// Rolls back to the release `to`. The default is the latest that was Ready and differs from what is written now.
pub async fn roll_back_instance(
    client: &kube::Client,
    namespace: &str,
    name: &str,
    to: Option<i64>,
) -> Result<Outcome, Error> {
    let client = &JsonClient::new(client.clone(), REQUEST_TIMEOUT);
    let instances = Objects { client, namespace, kind: Kind::SERVICE_INSTANCE };
    let secrets = Objects { client, namespace, kind: Kind::SECRET };
    let instance = instances.get(name).await?;
    let Spec { written_for, dependency_of, .. } = Spec::of(&instance);
    if written_for.is_some() || dependency_of.is_some() {
        return Err(Error::HasOwner);
    }
    let status = Status::of(&instance);
    let is_candidate = |release: &&Release| to.map_or(release.phase == Phase::Ready, |number| release.number == number);
    for release in status.releases().iter().rev().filter(is_candidate) {
        let spec = spec_of(&secrets, release).await?;
        if to.is_some() || Some(&spec) != instance.get("spec") {
            let mut outcome = Outcome { release: release.number, pinned: Vec::new(), warnings: Vec::new() };
            replace_spec(&instances, &instance, &spec, &mut outcome.warnings).await?;
            return Ok(outcome);
        }
    }
    let kept = status.releases().iter().map(|release| release.number).collect();
    Err(match to {
        Some(wanted) => Error::NoSuchRelease { wanted, kept },
        None => Error::NoEarlierRelease { kept },
    })
}

async fn spec_of(secrets: &Objects<'_>, release: &Release) -> Result<Value, Error> {
    let secret = secrets.get(&release.secret_name).await?;
    let rendering = Packed::of(&secret, release).and_then(|packed| packed.unpack());
    rendering.map(|rendering| rendering.spec).ok_or(Error::ReplacedRelease(release.number))
}
