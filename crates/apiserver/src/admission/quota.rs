//! ResourceQuota on `count/<plural>.<group>`.
//!
//! A create adds one to the quota's `status.used` by compare-and-swap, which orders it among those
//! of every replica. kube-controller-manager recounts after deletes, and so also gives back what
//! was charged for a create that then failed.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use cluster::{Mirror, Tolerant};
use k8s_openapi::api::core::v1::ResourceQuota;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity as QuantityText;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use machinery::quantity::{Quantity, split_suffix};
use machinery::status::ApiError;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Attributes, Operation};

/// This timeout covers the wait for the namespace's lock, and every retry after a conflict.
const TIMEOUT: Duration = Duration::from_secs(20);
/// Creates in one namespace are charged one at a time, or all but one would conflict. Namespaces share this many locks.
const LOCKS: usize = 64;
const MILLIS_PER_OBJECT: i128 = 1000;

#[derive(Debug, thiserror::Error)]
enum QuotaError {
    #[error("status unknown for quota: {quota}, resources: {key}")]
    UnknownUsage { quota: String, key: String },
    #[error("exceeded quota: {quota}, requested: {key}=1, used: {key}={used}, limited: {key}={hard}")]
    Exceeded { quota: String, key: String, used: String, hard: String },
}

pub struct Quotas {
    client: kube::Client,
    /// The cache tells only which quotas apply. Their usage is always read from the cluster.
    known: Mirror<CountingQuota>,
    locks: Vec<Mutex<()>>,
    hasher: RandomState,
}

struct CountingQuota {
    name: String,
    keys: Vec<String>,
}

impl Quotas {
    pub fn start(client: kube::Client, stop: CancellationToken) -> Self {
        let convert = |quota: ResourceQuota| {
            let keys: Vec<String> = counted_keys(&quota).cloned().collect();
            (!keys.is_empty()).then(|| CountingQuota { name: quota.name_any(), keys })
        };
        Quotas {
            known: Mirror::start(Api::all(client.clone()), None, convert, stop),
            client,
            locks: std::iter::repeat_with(Mutex::default).take(LOCKS).collect(),
            hasher: RandomState::new(),
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.known.is_loaded()
    }

    pub async fn charge(&self, write: &Attributes<'_>) -> Result<(), ApiError> {
        if write.operation != Operation::Create || !write.subresource.is_empty() {
            return Ok(());
        }
        let counters = self.known.in_namespace(write.namespace);
        if counters.is_empty() {
            return Ok(());
        }
        let key = format!("count/{}", write.resource);
        let counting = counters.iter().filter(|counter| counter.keys.contains(&key));
        let names: Vec<&str> = counting.map(|counter| counter.name.as_str()).collect();
        if names.is_empty() {
            return Ok(());
        }
        let charged = tokio::time::timeout(TIMEOUT, Box::pin(self.charge_all(write, &key, names))).await;
        charged.map_err(|_| ApiError::internal("resource quota evaluation timed out"))?
    }

    async fn charge_all(&self, write: &Attributes<'_>, key: &str, mut names: Vec<&str>) -> Result<(), ApiError> {
        let api = Api::<Tolerant<ResourceQuota>>::namespaced(self.client.clone(), write.namespace);
        let failed = |error| ApiError::internal(format!("cannot charge the namespace's resource quota: {error}"));
        let lock = self.locks.get(self.hasher.hash_one(write.namespace) as usize % LOCKS);
        // A dry run writes nothing, so it cannot conflict.
        let _guard = match lock {
            Some(lock) if !write.dry_run => Some(lock.lock().await),
            _ => None,
        };
        while !names.is_empty() {
            // All quotas are checked before any is charged, so that a refusal costs nothing.
            let mut charged = Vec::new();
            for name in names.drain(..) {
                let Some(quota) = api.get_opt(name).await.map_err(failed)? else { continue };
                let mut quota = quota.read().map_err(ApiError::internal)?;
                if add_one(&mut quota, key).map_err(|why| ApiError::forbidden(write.resource, write.name, why))? {
                    charged.push((name, quota));
                }
            }
            if write.dry_run {
                return Ok(());
            }
            for (name, quota) in charged {
                match api.replace_status(name, &PostParams::default(), &quota.into()).await {
                    Ok(_) => {}
                    Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => names.push(name),
                    Err(error) => return Err(failed(error)),
                }
            }
        }
        Ok(())
    }
}

/// A quota takes effect once its controller has copied the limits into its status. One with scopes
/// is for other kinds.
fn counted_keys(quota: &ResourceQuota) -> impl Iterator<Item = &String> {
    let has_scopes = quota.spec.as_ref().is_some_and(|spec| {
        spec.scopes.iter().flatten().next().is_some()
            || spec.scope_selector.iter().flat_map(|selector| &selector.match_expressions).any(|all| !all.is_empty())
    });
    let limits = quota.status.iter().flat_map(|status| &status.hard).flatten();
    limits.map(|(key, _)| key).filter(move |key| !has_scopes && key.starts_with("count/"))
}

/// Returns whether the quota counts `key` at all.
fn add_one(quota: &mut ResourceQuota, key: &str) -> Result<bool, QuotaError> {
    let name = quota.name_any();
    let is_counted = counted_keys(quota).any(|counted| counted == key);
    let Some(status) = quota.status.as_mut().filter(|_| is_counted) else { return Ok(false) };
    let unknown = || QuotaError::UnknownUsage { quota: name.clone(), key: key.to_owned() };
    let millis = |QuantityText(text): &QuantityText| {
        let (number, suffix) = split_suffix(text);
        Quantity::from_parts(number, suffix).map(|quantity| quantity.millis).ok_or_else(unknown)
    };
    let hard = status.hard.as_ref().and_then(|hard| hard.get(key)).ok_or_else(unknown)?;
    let used = status.used.as_mut().and_then(|used| used.get_mut(key)).ok_or_else(unknown)?;
    let wanted = millis(used)? + MILLIS_PER_OBJECT;
    if wanted > millis(hard)? {
        return Err(QuotaError::Exceeded {
            quota: name,
            key: key.to_owned(),
            used: used.0.clone(),
            hard: hard.0.clone(),
        });
    }
    used.0 = (wanted / MILLIS_PER_OBJECT).to_string();
    Ok(true)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const KEY: &str = "count/things.example.com";

    fn charge(spec: Value, used: Value) -> Result<Value, QuotaError> {
        let quota = json!({"metadata": {"name": "q"}, "spec": spec, "status": {"hard": {KEY: "1k"}, "used": used}});
        let mut quota: ResourceQuota = serde_json::from_value(quota).unwrap();
        add_one(&mut quota, KEY).map(|_| json!(quota)["status"]["used"][KEY].clone())
    }

    #[test]
    fn the_last_unit_can_be_taken_and_no_more() {
        assert_eq!(charge(json!({}), json!({KEY: "999"})).unwrap(), "1000");
        assert!(charge(json!({}), json!({KEY: "1k"})).unwrap_err().to_string().starts_with("exceeded quota: q"));
    }

    #[test]
    fn a_quota_that_has_not_been_counted_refuses() {
        assert!(charge(json!({}), json!({})).unwrap_err().to_string().starts_with("status unknown for quota: q"));
    }

    #[test]
    fn a_quota_with_scopes_is_left_alone() {
        assert_eq!(charge(json!({"scopes": ["BestEffort"]}), json!({KEY: "1k"})).unwrap(), "1k");
    }
}
