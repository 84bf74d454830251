//! Which certificates to trust: the system's roots, `NODE_EXTRA_CA_CERTS` and the host's own.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};
use rustls_platform_verifier::Verifier;

use super::event::lock;
use super::request::BadRequest;

type Certificate = CertificateDer<'static>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExtraRoots {
    pub certificates: Vec<Certificate>,
    pub file: Option<PathBuf>,
}

pub fn parse_certificates(option: &str, pem: &str) -> Result<Vec<Certificate>, BadRequest> {
    (certificates_in(pem).collect::<Option<Vec<_>>>())
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| BadRequest(format!("{option} must be the text of PEM certificates (not the path of a file)")))
}

/// `None` for each one that is broken. Editors add a BOM, and template literals an indent.
fn certificates_in(pem: &str) -> impl Iterator<Item = Option<Certificate>> {
    let lines: Vec<&str> = pem.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
    let certificates: Vec<_> = Certificate::pem_slice_iter(lines.join("\n").as_bytes()).collect();
    certificates.into_iter().map(|parsed| parsed.ok().filter(|der| webpki::anchor_from_trusted_cert(der).is_ok()))
}

pub fn tls_config(extra: &ExtraRoots) -> Result<ClientConfig, rustls::Error> {
    // Reading the system's roots takes milliseconds, so coordinators that trust the same share them.
    static LATEST: Mutex<Option<Arc<Trust>>> = Mutex::new(None);
    let mut latest = lock(&LATEST);
    latest.take_if(|trust| trust.extra != *extra);
    let trust = latest.get_or_insert_with(|| {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Arc::new(Trust { extra: extra.clone(), provider, loaded: OnceLock::new() })
    });
    let mut config = ClientConfig::builder_with_provider(trust.provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(trust.clone())
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

/// The platform's verifier, made at the first handshake so that plain HTTP works on a machine without roots.
#[derive(Debug)]
struct Trust {
    extra: ExtraRoots,
    provider: Arc<CryptoProvider>,
    loaded: OnceLock<(Result<Verifier, rustls::Error>, Vec<Certificate>)>,
}

impl Trust {
    fn load(&self) -> (Result<Verifier, rustls::Error>, Vec<Certificate>) {
        // Node warns at start-up about a file that it cannot read, and goes on without it.
        let file = self.extra.file.as_ref().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let mut roots = self.extra.certificates.clone();
        roots.extend(certificates_in(&String::from_utf8_lossy(&file)).flatten());
        (Verifier::new_with_extra_roots(roots.clone(), self.provider.clone()), roots)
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
        let (verifier, extra_roots) = self.loaded.get_or_init(|| self.load());
        match verifier.as_ref().map_err(Clone::clone)?.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which webpki will not take for a
            // server's. Node does when that very certificate is trusted. webpki has checked its dates by this point.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(OtherError(cause))))
                if matches!(cause.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && extra_roots.contains(certificate) =>
            {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
