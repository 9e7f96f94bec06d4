//! What the checks of an instance need from a package's archive, and a cache of that.

use std::sync::Arc;
use std::time::Duration;

use apiserver::Write;
use apiserver::storage::Snapshot;
use machinery::status::ApiError;
use moka::future::Cache;
use packages::{Dependency, Package, Values};

use super::reader::ArchiveReader;
use super::stored::{Published, StoredPackages};

const CACHE_BYTES: u64 = 64 << 20;
const CACHE_IDLE_TIME: Duration = Duration::from_secs(600);
/// Decoded JSON takes about this many times the memory of its text.
const DECODED_FACTOR: usize = 12;

pub struct Runnable {
    /// A package without a service entity has no values, and no instances.
    pub values: Option<Values>,
    pub dependencies: Vec<Dependency>,
    /// The subcharts that the chart lacks, without which Helm renders nothing.
    pub missing_subcharts: Vec<String>,
    /// An estimate of the memory that this takes.
    pub bytes: usize,
}

impl Runnable {
    pub fn of(package: Package) -> Self {
        let dependencies = package.entity().map(|entity| entity.dependencies.clone()).unwrap_or_default();
        let missing_subcharts = package.chart().map(|chart| chart.missing_dependencies.clone()).unwrap_or_default();
        let text_bytes = |values: &Values| values.schema.json.len() + values.defaults().to_string().len();
        let of_dependencies: usize =
            dependencies.iter().map(|each| serde_json::json!(each.values).to_string().len()).sum();
        let bytes =
            DECODED_FACTOR * (package.values.as_ref().map_or(0, text_bytes) + of_dependencies) + size_of::<Self>();
        Runnable { values: package.values, dependencies, missing_subcharts, bytes }
    }
}

pub struct Runnables {
    stored: StoredPackages,
    reader: Arc<ArchiveReader>,
    /// The key is the digest of the archive.
    cache: Cache<String, Arc<Runnable>>,
}

impl Runnables {
    pub fn new(stored: StoredPackages, reader: Arc<ArchiveReader>) -> Self {
        let weigh = |_: &String, runnable: &Arc<Runnable>| runnable.bytes.try_into().unwrap_or(u32::MAX);
        let cache = Cache::builder().max_capacity(CACHE_BYTES).weigher(weigh).time_to_idle(CACHE_IDLE_TIME).build();
        Runnables { stored, reader, cache }
    }

    pub async fn get(
        &self,
        write: &Write,
        snapshot: &Snapshot,
        package: &Published,
    ) -> Result<Arc<Runnable>, ApiError> {
        let digest = &package.spec.digest;
        if let Some(known) = self.cache.get(digest).await {
            return Ok(known);
        }
        let unusable = || {
            ApiError::internal(format_args!(
                "the archive of {} is damaged; publish it again",
                package.spec.object_name()
            ))
        };
        let archive = self.stored.read_archive(snapshot, &package.namespace, digest).await?.ok_or_else(unusable)?;
        let runnable = self.reader.run(write, move || Package::read(&archive).0.map(Runnable::of)).await?;
        let runnable = Arc::new(runnable.ok_or_else(unusable)?);
        self.cache.insert(digest.clone(), runnable.clone()).await;
        Ok(runnable)
    }
}
