//! Reads and checks an archive, within a bound on the memory and the CPU that all such work takes.

use std::sync::Arc;

use apiserver::storage::Attachments;
use apiserver::{Warnings, Write};
use bytes::Bytes;
use machinery::field::{Faults, FieldPath};
use machinery::status::ApiError;
use packages::Package;
use packages::resource::Spec;
use tokio::sync::Semaphore;

use crate::manifests::report::printable;

/// An archive may unpack to 32 MiB and decode to several times that, so only one is read at a time.
const CONCURRENT_READS: usize = 1;

pub struct ArchiveReader {
    permits: Arc<Semaphore>,
}

impl ArchiveReader {
    pub fn new() -> Self {
        ArchiveReader { permits: Arc::new(Semaphore::new(CONCURRENT_READS)) }
    }

    /// Runs work that reads an archive, when its turn comes.
    pub async fn run<T: Send + 'static>(
        &self,
        write: &Write,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        // The reservation limits how many archives one user can have waiting for their turn.
        write.quota.reserve_memory(packages::archive::MAX_ARCHIVE_BYTES).await?;
        apiserver::with_permit(self.permits.clone(), work).await.map_err(ApiError::internal)
    }

    /// Returns the spec that describes an archive, or adds what `package validate` would report to `faults`.
    pub async fn describe(
        &self,
        write: &Write,
        archive: Bytes,
        faults: &mut Faults,
        warnings: &mut Warnings,
    ) -> Result<Option<Spec>, ApiError> {
        let read = move || {
            let (package, findings) = Package::read(&archive);
            (package.map(|package| Spec::of(&package, Attachments::digest(&archive))), findings)
        };
        let (described, findings) = self.run(write, read).await?;
        for finding in findings {
            let text = printable(&finding.to_string()).to_string();
            match finding.is_error() {
                true => faults.forbidden(FieldPath::ROOT.field("archive"), text),
                false => warnings.push(text),
            }
        }
        let Some((spec, left_out)) = described else { return Ok(None) };
        warnings.splice(0..0, left_out);
        Ok(Some(spec))
    }
}
