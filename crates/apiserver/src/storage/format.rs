//! The key that records a store's format. Every writer checks it first, and creates it in an empty store.

use super::backend::{Backend, BackendError, Change};
use super::layout::{FORMAT, Layout};

/// What the format key holds.
pub enum Format {
    /// The format that this build reads and writes.
    Supported,
    /// Another format. The text is its number or "unknown", so that messages never repeat arbitrary stored bytes.
    Other(String),
    /// The key does not exist, so nothing has been stored yet.
    Absent,
}

/// Reads the format key.
pub async fn read(backend: &dyn Backend, layout: &Layout) -> Result<Format, BackendError> {
    Ok(match backend.get(layout.format_key(), None).await?.record {
        Some(record) if record.value == FORMAT => Format::Supported,
        Some(record) => {
            let number = str::from_utf8(&record.value).ok().and_then(|text| text.parse::<u64>().ok());
            Format::Other(number.map_or_else(|| "unknown".to_owned(), |number| number.to_string()))
        }
        None => Format::Absent,
    })
}

/// Reads the format key, and creates it with the supported format if it is absent.
pub async fn create_if_absent(backend: &dyn Backend, layout: &Layout) -> Result<Format, BackendError> {
    let found = read(backend, layout).await?;
    if !matches!(found, Format::Absent) {
        return Ok(found);
    }
    backend.write(layout.write(layout.format_key(), Change::Create(FORMAT.into()))).await?;
    Ok(Format::Supported)
}
