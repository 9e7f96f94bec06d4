//! The one choice of cryptography for all TLS, as a client and as a server.

use std::sync::Arc;

use aws_lc_rs::agreement::{self, ECDH_P521, PrivateKey, PublicKey, UnparsedPublicKey};
use rustls::crypto::{ActiveKeyExchange, CryptoProvider, GetRandomFailed, SharedSecret, SupportedKxGroup};
use rustls::{NamedGroup, PeerMisbehaved};

/// The provider is AWS-LC, because it verifies P-256, P-384 and P-521 with each SHA-2 hash, as the Go programs around us do.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    provider.kx_groups.push(&P521Group);
    Arc::new(provider)
}

/// Key exchange on P-521, which Go offers and rustls leaves out. In TLS 1.2, a server may use its P-521
/// certificate only with a client that offers this group.
#[derive(Debug)]
struct P521Group;

struct P521Exchange {
    private_key: PrivateKey,
    public_key: PublicKey,
}

impl SupportedKxGroup for P521Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, rustls::Error> {
        let private_key = PrivateKey::generate(&ECDH_P521).map_err(|_| GetRandomFailed)?;
        let public_key = private_key.compute_public_key().map_err(|_| GetRandomFailed)?;
        Ok(Box::new(P521Exchange { private_key, public_key }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer_key: &[u8]) -> Result<SharedSecret, rustls::Error> {
        const UNCOMPRESSED_POINT: u8 = 4;
        let invalid = rustls::Error::from(PeerMisbehaved::InvalidKeyShare);
        // AWS-LC reads other encodings too, which TLS forbids.
        if peer_key.first() != Some(&UNCOMPRESSED_POINT) {
            return Err(invalid);
        }
        let peer_key = UnparsedPublicKey::new(&ECDH_P521, peer_key);
        agreement::agree(&self.private_key, peer_key, invalid, |secret| Ok(SharedSecret::from(secret)))
    }

    fn pub_key(&self) -> &[u8] {
        self.public_key.as_ref()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_p521_key_share_must_be_an_uncompressed_point_on_the_curve() {
        let valid = P521Group.start().unwrap().pub_key().to_vec();
        let complete = |share: &[u8]| P521Group.start().unwrap().complete(share).is_ok();
        assert!(complete(&valid));

        let mut off_the_curve = valid.clone();
        off_the_curve[100] ^= 1;
        let compressed = [&[2], &valid[1..67]].concat();
        for share in [&[][..], &[0], &valid[..67], &off_the_curve, &compressed] {
            assert!(!complete(share), "{share:?}");
        }
    }
}
