//! Decides whether to trust a server's certificate.

use std::sync::{Arc, Mutex};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};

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

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use CertificateError::{Other, Revoked, UnknownIssuer};
        use rustls::Error::InvalidCertificate;
        let verify_with = |verifier: Option<&dyn ServerCertVerifier>| {
            verifier.ok_or(UnknownIssuer)?.verify_server_cert(certificate, intermediates, name, ocsp, now)
        };
        let roots = self.roots();
        match verify_with(roots.verifier.as_deref()) {
            verdict @ (Ok(_) | Err(InvalidCertificate(Revoked))) => verdict,
            // `openssl req -x509` marks a self-signed certificate as an authority, which webpki will not take for a
            // server's. Node does when that very certificate is trusted. webpki has checked its dates by this point.
            Err(InvalidCertificate(Other(OtherError(cause))))
                if matches!(cause.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && roots.extra.contains(certificate) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            Err(refusal) => verify_with(node_verifier()).map_err(|node_refusal| {
                // Roots that know the issuer give the truer cause.
                let refusal = if refusal == InvalidCertificate(UnknownIssuer) { node_refusal } else { refusal };
                match (refusal, &roots.passing_failure) {
                    (InvalidCertificate(UnknownIssuer), Some(failure)) if has_node_roots() => {
                        rustls::Error::General(format!("the trusted certificates could not be read: {failure}"))
                    }
                    (refusal, _) => refusal,
                }
            }),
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
