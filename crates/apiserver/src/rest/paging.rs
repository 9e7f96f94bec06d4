//! Continue tokens. A token holds all that the next page needs, so it works on any replica.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use machinery::encoded::Revision;
use machinery::status::ApiError;
use serde::{Deserialize, Serialize};

const FORMAT: u8 = 1;

pub struct ContinueToken {
    /// The revision of the list. It is `None` once that has expired, and the list then goes on from the latest state.
    pub revision: Option<Revision>,
    /// The last key that was sent. It is only compared with keys in the request's scope, so it cannot reveal others.
    pub after: String,
}

#[derive(Serialize, Deserialize)]
struct Wire {
    v: u8,
    rv: Option<Revision>,
    after: String,
}

impl ContinueToken {
    pub fn encode(self) -> String {
        URL_SAFE_NO_PAD.encode(serde_json::json!(Wire { v: FORMAT, rv: self.revision, after: self.after }).to_string())
    }

    pub fn decode(token: &str) -> Result<Self, ApiError> {
        let wire = URL_SAFE_NO_PAD.decode(token).ok().and_then(|json| serde_json::from_slice::<Wire>(&json).ok());
        wire.filter(|wire| wire.v == FORMAT && wire.rv != Some(0) && !wire.after.is_empty())
            .map(|wire| ContinueToken { revision: wire.rv, after: wire.after })
            .ok_or_else(|| ApiError::bad_request("continue key is not valid: it is not one that the server gave out"))
    }
}

/// Returns the 410 for a token whose snapshot is gone, with a token that goes on without it.
pub fn expired(after: &str) -> ApiError {
    let mut error = ApiError::expired(
        "The provided continue parameter is too old to display a consistent list result. Start a new list without \
         it, or use the token in this response to get the rest, which may then reflect later changes.",
    );
    error.details_mut().continue_token = Some(ContinueToken { revision: None, after: after.to_owned() }.encode());
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_continue_tokens() {
        let seeds = [r#"{"after":"ns/a","rv":7,"v":1}"#, r#"{"after":"a","rv":null,"v":1}"#];
        fuzz::Fuzzer::new(seeds, "after rv v / .. null").max_bytes(48 << 10).bytes(|input| {
            assert!(ContinueToken::decode(&String::from_utf8_lossy(input)).err().is_none_or(|error| error.code == 400));
            let Ok(ContinueToken { revision, after }) = ContinueToken::decode(&URL_SAFE_NO_PAD.encode(input)) else {
                return false;
            };
            let again = ContinueToken::decode(&ContinueToken { revision, after: after.clone() }.encode()).unwrap();
            assert!((again.revision, again.after) == (revision, after) && revision != Some(0));
            true
        });
    }
}
