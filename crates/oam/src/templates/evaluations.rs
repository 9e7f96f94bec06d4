//! A cache of what the templates of a component gave.
//!
//! One application is often rendered several times: for a dry run and then for its write, after a conflict, and as the old
//! object of the next update.

use std::sync::{Arc, LazyLock, Weak};

use aws_lc_rs::digest::{self, Digest, SHA256};
use cue::Program;
use machinery::budget::Budget;
use machinery::decode::footprint;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde_json::{Value, json};

use crate::templates::{self, Call, CallError, Context, Output};

const MAX_CACHE_BYTES: u64 = 16 << 20;
/// The approximate memory of one recorded path.
const PATH_BYTES: usize = 512;

/// A SHA-256 digest of everything that the templates get.
type Key = Box<[u8]>;

struct Evaluation {
    outputs: Vec<Output>,
    steps: u64,
    /// The key holds the addresses of these programs, which must not be reused while it exists.
    _programs: Vec<Weak<Program>>,
}

static EVALUATIONS: LazyLock<Cache<Key, Arc<Evaluation>>> = LazyLock::new(|| {
    let bytes_of = |Output { exported, .. }: &Output| {
        footprint::of(&exported.value) + PATH_BYTES * (1 + exported.inputs.len() + exported.unknown.len())
    };
    let weigh = move |_: &Key, kept: &Arc<Evaluation>| {
        u32::try_from(kept.outputs.iter().map(bytes_of).sum::<usize>() + PATH_BYTES).unwrap_or(u32::MAX)
    };
    Cache::builder().max_capacity(MAX_CACHE_BYTES).weigher(weigh).eviction_policy(EvictionPolicy::lru()).build()
});

pub fn digest_of(value: &Value) -> Digest {
    digest::digest(&SHA256, value.to_string().as_bytes())
}

/// Does what [`templates::run`] does. `shared` is the digest of the context's shared fields.
///
/// A cached result costs the budget what its evaluation did, so that no verdict depends on the cache.
pub fn run(
    calls: &[Call<'_>],
    context: &Context<'_>,
    shared: &Digest,
    budget: &mut Budget,
) -> Result<Vec<Output>, CallError> {
    // The controller renders each revision once, so its results would only fill the cache.
    if context.statuses.is_some() {
        return templates::run(calls, context, budget);
    }
    let key = key_of(calls, context, shared);
    if let Some(known) = EVALUATIONS.get(&key).filter(|known| known.steps < budget.left())
        && budget.spend(known.steps).is_ok()
    {
        return Ok(known.outputs.clone());
    }
    let before = budget.left();
    let outputs = templates::run(calls, context, budget)?;
    let programs = calls.iter().filter_map(|call| call.program.as_ref()).map(Arc::downgrade).collect();
    let evaluation = Evaluation { outputs: outputs.clone(), steps: before - budget.left(), _programs: programs };
    EVALUATIONS.insert(key, Arc::new(evaluation));
    Ok(outputs)
}

fn key_of(calls: &[Call<'_>], context: &Context<'_>, shared: &Digest) -> Key {
    let Context { name, component_type, shared: _, own, for_traits, objects, replicas, statuses: _ } = context;
    let mut key = digest::Context::new(&SHA256);
    key.update(shared.as_ref());
    key.update(json!([name, component_type, own, for_traits, objects, replicas]).to_string().as_bytes());
    for Call { program, properties, unknown, sees_status } in calls {
        let address = program.as_ref().map(|program| Arc::as_ptr(program).addr());
        key.update(json!([address, unknown, sees_status]).to_string().as_bytes());
        key.update(properties.as_ref().map(ToString::to_string).unwrap_or_default().as_bytes());
    }
    key.finish().as_ref().into()
}
