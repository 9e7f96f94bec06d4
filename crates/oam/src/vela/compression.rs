//! The compressed form of ResourceTrackers and ApplicationRevisions.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::decode::stored_json;
use machinery::json::text;
use serde_json::{Value, json};

const MAX_UNPACKED_BYTES: u64 = 64 << 20;
/// Smaller content is stored as it is, where `kubectl` shows it.
const MIN_PACKED_BYTES: usize = 256 << 10;

#[derive(Debug, thiserror::Error)]
#[error("its compressed content is damaged, or larger than {} MiB", MAX_UNPACKED_BYTES >> 20)]
pub struct Damaged;

/// Returns what an object's `spec.compression` holds, if anything.
pub fn unpack(object: &Value) -> Result<Option<Value>, Damaged> {
    let data = STANDARD.decode(text(object, "/spec/compression/data")).map_err(|_| Damaged)?;
    let reader: Box<dyn Read> = match text(object, "/spec/compression/type") {
        _ if data.is_empty() => return Ok(None),
        "gzip" => Box::new(flate2::read::GzDecoder::new(data.as_slice())),
        "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(data.as_slice()).map_err(|_| Damaged)?),
        _ => return Err(Damaged),
    };
    let mut json = Vec::new();
    reader.take(MAX_UNPACKED_BYTES).read_to_end(&mut json).map_err(|_| Damaged)?;
    stored_json(&json).map(Some).map_err(|_| Damaged)
}

/// Returns the `spec.compression` for content that is large.
pub fn pack_if_large(content: &Value) -> Option<Value> {
    let json = serde_json::to_vec(content).ok().filter(|json| json.len() >= MIN_PACKED_BYTES)?;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&json).ok()?;
    Some(json!({"type": "gzip", "data": STANDARD.encode(encoder.finish().ok()?)}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_are_read_and_damage_is_not_taken_for_nothing() {
        let content = json!(["a".repeat(MIN_PACKED_BYTES)]);
        let stored = |compression: Value| unpack(&json!({"spec": {"compression": compression}}));
        assert_eq!(stored(pack_if_large(&content).unwrap()).unwrap(), Some(content));
        let zstd = ruzstd::encoding::compress_to_vec(&b"[1]"[..], ruzstd::encoding::CompressionLevel::Fastest);
        assert_eq!(stored(json!({"type": "zstd", "data": STANDARD.encode(zstd)})).unwrap(), Some(json!([1])));
        assert_eq!(stored(json!({"type": "zstd"})).unwrap(), None);
        assert!(stored(json!({"type": "zstd", "data": "AAAA"})).is_err());
    }
}
