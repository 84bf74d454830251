//! Decides whether to trust a server's certificate.

use std::sync::{Arc, Mutex};

use rustls::CertificateError::{Other, Revoked, UnknownIssuer};
use rustls::Error::InvalidCertificate;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};

use super::event::lock;
use super::roots::{ExtraRoots, PROVIDER, Roots, has_node_roots, node_verifier};

pub fn tls_config(extra: &ExtraRoots) -> Result<ClientConfig, rustls::Error> {
    // Reading the system's roots takes milliseconds, so clients that trust the same share them.
    static LATEST: Mutex<Option<Arc<Trust>>> = Mutex::new(None);
    let mut latest = lock(&LATEST);
    latest.take_if(|trust| trust.extra != *extra);
    let trust = latest.get_or_insert_with(|| Arc::new(Trust { extra: extra.clone(), roots: Mutex::default() }));
    Ok(ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(trust.clone())
        .with_no_client_auth())
}

#[derive(Debug)]
struct Trust {
    extra: ExtraRoots,
    /// Read at the first handshake, so that plain HTTP does not wait for them.
    roots: Mutex<Option<Arc<Roots>>>,
}

impl Trust {
    /// Roots of which some could not be read serve this handshake, and are read again for the next.
    fn roots(&self) -> Arc<Roots> {
        let mut kept = lock(&self.roots);
        kept.take_if(|roots| roots.passing_failure.is_some());
        kept.get_or_insert_with(|| Arc::new(Roots::load(&self.extra))).clone()
    }
}

/// The first verifier to take a certificate, or to know that it is revoked, decides. If none does, the refusal that
/// says most is the cause: roots that know the issuer can tell a wrong name, where the others only miss the root.
fn decide(verdicts: impl Iterator<Item = Result<(), rustls::Error>>) -> Result<(), rustls::Error> {
    let detail = |refusal: &rustls::Error| match refusal {
        InvalidCertificate(UnknownIssuer) => 0,
        InvalidCertificate(Other(_)) => 2,
        InvalidCertificate(_) => 3,
        _ => 1,
    };
    let mut cause = InvalidCertificate(UnknownIssuer);
    for verdict in verdicts {
        match verdict {
            Ok(()) | Err(InvalidCertificate(Revoked)) => return verdict,
            Err(refusal) => cause = std::cmp::max_by_key(cause, refusal, detail),
        }
    }
    Err(cause)
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let roots = self.roots();
        // Asked first, since another thread may load them meanwhile.
        let is_last_chance = has_node_roots();
        let verifiers = roots.verifiers.iter().chain(node_verifier());
        let verdicts = verifiers.map(|it| it.verify_server_cert(certificate, intermediates, name, ocsp, now));
        let verdicts = verdicts.map(|verdict| match verdict {
            // `openssl req -x509` marks a self-signed certificate as an authority, which webpki will not take for a
            // server's. Node does when that very certificate is trusted. webpki has checked its dates by this point.
            Err(InvalidCertificate(Other(OtherError(cause))))
                if matches!(cause.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && roots.extra.contains(certificate) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
            }
            verdict => verdict.map(drop),
        });
        match (decide(verdicts), &roots.passing_failure) {
            (Err(InvalidCertificate(UnknownIssuer)), Some(failure)) if is_last_chance => {
                Err(rustls::Error::General(format!("the trusted certificates could not be read: {failure}")))
            }
            (verdict, _) => verdict.map(|()| ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rustls::CertificateError::{self, NotValidForName};

    use super::*;

    /// How the platform's verifier gives a refusal that rustls has no name for.
    fn in_its_own_words() -> CertificateError {
        Other(OtherError(Arc::new(std::io::Error::other("valid for too long"))))
    }

    fn decided<const N: usize>(verdicts: [Result<(), CertificateError>; N]) -> Result<(), rustls::Error> {
        decide(verdicts.into_iter().map(|verdict| verdict.map_err(InvalidCertificate)))
    }

    #[test]
    fn a_later_verifier_can_take_what_the_platform_refused_unless_it_is_revoked() {
        assert_eq!(decided([Err(in_its_own_words()), Ok(())]), Ok(()));
        assert_eq!(decided([Err(Revoked), Ok(())]), Err(Revoked.into()));
    }

    #[test]
    fn a_wrong_name_is_the_cause_whichever_verifier_saw_it() {
        assert_eq!(decided([Err(NotValidForName), Err(UnknownIssuer)]), Err(NotValidForName.into()));
        let verdicts = [Err(in_its_own_words()), Err(NotValidForName), Err(UnknownIssuer)];
        assert_eq!(decided(verdicts), Err(NotValidForName.into()));
    }

    #[test]
    fn with_no_verifier_nothing_is_trusted() {
        assert_eq!(decided([]), Err(UnknownIssuer.into()));
    }
}
