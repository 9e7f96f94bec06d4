//! The key that says which format a store has. Whoever writes to a store claims it first.

use super::backend::{Backend, BackendError, Change};
use super::layout::{FORMAT, Layout};

pub enum Format {
    Ours,
    /// Its number, for a message that must not repeat whatever else the key may hold.
    Other(String),
    Unclaimed,
}

pub async fn read(backend: &dyn Backend, layout: &Layout) -> Result<Format, BackendError> {
    Ok(match backend.get(layout.format_key(), None).await?.record {
        Some(record) if record.value == FORMAT => Format::Ours,
        Some(record) => {
            let number = str::from_utf8(&record.value).ok().and_then(|text| text.parse::<u64>().ok());
            Format::Other(number.map_or_else(|| "unknown".to_owned(), |number| number.to_string()))
        }
        None => Format::Unclaimed,
    })
}

/// Gives an unclaimed store our format.
pub async fn claim(backend: &dyn Backend, layout: &Layout) -> Result<Format, BackendError> {
    let found = read(backend, layout).await?;
    if !matches!(found, Format::Unclaimed) {
        return Ok(found);
    }
    backend.write(layout.write(layout.format_key(), Change::Create(FORMAT.into()))).await?;
    Ok(Format::Ours)
}
