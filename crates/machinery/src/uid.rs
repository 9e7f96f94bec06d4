//! Random identifiers, such as an object's `metadata.uid`.

/// A version 4 UUID. It comes from this thread's random generator, which spares a system call.
pub fn random_uuid() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}
