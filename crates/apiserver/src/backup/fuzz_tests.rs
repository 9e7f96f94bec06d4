use std::io::Cursor;

use fuzz::Fuzzer;
use serde_json::json;

/// A file is accepted only if it has exactly the objects that were exported.
#[test]
fn fuzz_backup_files() {
    const OBJECTS: [&str; 2] = [r#"{"a":1}"#, "/w=="];
    let mut checksum = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    for part in [&b"g/p/ns/a"[..], OBJECTS[0].as_bytes(), b"g/p/ns/b", b"\xff"] {
        checksum.update(&(part.len() as u64).to_be_bytes());
        checksum.update(part);
    }
    let sum = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, checksum.finish());
    let lines = [
        json!({"oamBackup": 1, "revision": 7}),
        json!({"key": "g/p/ns/a", "object": {"a": 1}}),
        json!({"key": "g/p/ns/b", "base64": OBJECTS[1]}),
        json!({"sha256": sum}),
    ];
    let file = lines.map(|line| format!("{line}\n")).concat();
    Fuzzer::new([file], r#"{ } [ ] " , : null "key": "object": "base64": "sha256": ="#).max_bytes(17 << 20).bytes(
        |input| {
            let is_valid = super::verify(&mut Cursor::new(input)).is_ok();
            let text = String::from_utf8_lossy(input);
            assert!(!is_valid || OBJECTS.iter().chain([&&*sum]).all(|part| text.contains(part)));
            is_valid
        },
    );
}
