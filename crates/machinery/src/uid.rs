//! Random identifiers, such as an object's `metadata.uid`.

/// Returns a version 4 UUID. It comes from this thread's random generator, which saves a system call.
pub fn random_uuid() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}
