//! Where trusted certificates come from: the system, `NODE_EXTRA_CA_CERTS`, the host's options and Node itself.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};

use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::request::BadRequest;

type Certificate = CertificateDer<'static>;
pub type Verifier = Arc<dyn ServerCertVerifier>;

pub static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
/// Loading them costs the JavaScript thread milliseconds, so that waits until the other roots refuse a server.
static NODE_ROOTS: OnceLock<Option<Verifier>> = OnceLock::new();

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExtraRoots {
    pub certificates: Vec<Certificate>,
    pub file: Option<PathBuf>,
}

/// The system's roots and the extra ones, as they were read at one time.
#[derive(Debug)]
pub struct Roots {
    /// A certificate is trusted if one of them takes it.
    pub verifiers: Vec<Verifier>,
    pub extra: Vec<Certificate>,
    /// Why some are missing, if reading them again may work.
    pub passing_failure: Option<String>,
}

impl Roots {
    pub fn load(given: &ExtraRoots) -> Self {
        let mut extra = given.certificates.clone();
        let mut file_failure = None;
        match given.file.as_ref().map(std::fs::read) {
            Some(Ok(pem)) => extra.extend(certificates_in(&String::from_utf8_lossy(&pem)).flatten()),
            Some(Err(error)) => file_failure = passing_failure(&error),
            None => {}
        }
        let (verifiers, system_failure) = system_verifiers(extra.clone());
        Self { verifiers, extra, passing_failure: system_failure.or(file_failure) }
    }
}

/// A file that is missing or forbidden will stay so, and Node too goes on without it. A lack of descriptors passes.
fn passing_failure(error: &io::Error) -> Option<String> {
    use io::ErrorKind::*;
    (!matches!(error.kind(), NotFound | PermissionDenied | IsADirectory | NotADirectory)).then(|| error.to_string())
}

/// The platform's verifier reads these same files, but does not say when it could not.
#[cfg(not(any(windows, target_vendor = "apple")))]
fn system_verifiers(extra: Vec<Certificate>) -> (Vec<Verifier>, Option<String>) {
    let found = rustls_native_certs::load_native_certs();
    let failure = found.errors.iter().find_map(|error| match &error.kind {
        rustls_native_certs::ErrorKind::Io { inner, .. } => passing_failure(inner),
        _ => None,
    });
    (Vec::from_iter(verifier_of(found.certs.into_iter().chain(extra))), failure)
}

/// The platform has rules that Node has not: Apple refuses a certificate that is valid for over 825 days, even under a
/// private root. So the extra roots also get a verifier of their own.
#[cfg(any(windows, target_vendor = "apple"))]
fn system_verifiers(extra: Vec<Certificate>) -> (Vec<Verifier>, Option<String>) {
    let platform = rustls_platform_verifier::Verifier::new_with_extra_roots(extra.clone(), PROVIDER.clone());
    let failure = platform.as_ref().err().map(ToString::to_string);
    let platform = platform.ok().map(|verifier| Arc::new(verifier) as Verifier);
    (platform.into_iter().chain(verifier_of(extra.into_iter())).collect(), failure)
}

/// `None` where there is no root at all.
fn verifier_of(roots: impl Iterator<Item = Certificate>) -> Option<Verifier> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots);
    Some(WebPkiServerVerifier::builder_with_provider(store.into(), PROVIDER.clone()).build().ok()?)
}

pub fn has_node_roots() -> bool {
    NODE_ROOTS.get().is_some()
}

pub fn set_node_roots(pem: &str) {
    NODE_ROOTS.get_or_init(|| verifier_of(certificates_in(pem).flatten()));
}

pub fn node_verifier() -> Option<&'static Verifier> {
    NODE_ROOTS.get()?.as_ref()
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
