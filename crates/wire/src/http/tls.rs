//! Whom we trust over TLS, and why a certificate was rejected.

use std::sync::{Arc, OnceLock};

use mcpassay_model::RunError;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// Trusted beside the system's roots.
    certificates: Vec<CertificateDer<'static>>,
    pub insecure: bool,
}

impl Trust {
    pub fn add_pem(&mut self, pem: &str) -> Result<(), String> {
        let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
            .collect::<Result<_, _>>()
            .map_err(|error| format!("it is not valid PEM: {error}"))?;
        if found.is_empty() {
            return Err("it holds no -----BEGIN CERTIFICATE----- block".to_owned());
        }
        if found
            .iter()
            .any(|certificate| rustls::RootCertStore::empty().add(certificate.clone()).is_err())
        {
            return Err("a certificate in it is damaged".to_owned());
        }
        self.certificates.extend(found);
        Ok(())
    }

    /// The system's roots are loaded once, however many runs a monitor makes.
    pub(super) fn config(&self) -> Result<Arc<ClientConfig>, Error> {
        static USUAL: OnceLock<Result<Arc<ClientConfig>, Error>> = OnceLock::new();
        let is_usual = self.certificates.is_empty() && !self.insecure;
        if is_usual { USUAL.get_or_init(|| self.build()).clone() } else { self.build() }
    }

    fn build(&self) -> Result<Arc<ClientConfig>, Error> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let system = (!self.insecure)
            .then(|| Verifier::new_with_extra_roots(self.certificates.clone(), provider.clone()));
        let verifier = TrustVerifier {
            system: system.transpose()?,
            pinned: self.certificates.clone(),
            provider: provider.clone(),
        };
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let mut config = builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

#[derive(Debug)]
struct TrustVerifier {
    /// None under `--insecure`.
    system: Option<Verifier>,
    pinned: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for TrustVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(system) = &self.system else { return Ok(ServerCertVerified::assertion()) };
        match system.verify_server_cert(certificate, chain, name, ocsp, now) {
            // `openssl req -x509` makes such certificates, and other clients accept one that is named outright.
            Err(error)
                if is_own_authority(&error)
                    && self.pinned.iter().any(|pinned| pinned == certificate) =>
            {
                rustls::client::verify_server_name(
                    &ParsedCertificate::try_from(certificate)?,
                    name,
                )?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_insecure(verify_tls12_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        ))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_insecure(verify_tls13_signature(
            message,
            certificate,
            signed,
            &self.provider.signature_verification_algorithms,
        ))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

impl TrustVerifier {
    /// Checking a signature means parsing the certificate, which fails on the old kinds that `--insecure` is for.
    fn unless_insecure(
        &self,
        verdict: Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.system.is_some() { verdict } else { Ok(HandshakeSignatureValid::assertion()) }
    }
}

/// rustls passes this cause on only as text. It is reported after the dates have been checked.
fn is_own_authority(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(cause)) if format!("{cause:?}").contains("CaUsedAsEndEntity"))
}

pub(super) fn explain(authority: &str, error: &std::io::Error) -> RunError {
    use CertificateError::{
        Expired, ExpiredContext, NotValidForName, NotValidForNameContext, UnknownIssuer,
    };
    const TRUST: &str = "Pass the certificate of its authority with --ca-cert FILE, or skip the check with --insecure.";
    const SKIP: &str = "Replace the certificate, or skip the check with --insecure.";
    const PLAIN: &str = "If the server speaks plain HTTP, use http:// in the URL.";
    let (cause, help) = match error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        Some(error) if is_own_authority(error) => {
            ("its certificate is self-signed".to_owned(), TRUST)
        }
        Some(Error::InvalidCertificate(UnknownIssuer)) => {
            ("its certificate is self-signed or from an unknown authority".to_owned(), TRUST)
        }
        Some(Error::InvalidCertificate(Expired | ExpiredContext { .. })) => {
            ("its certificate has expired".to_owned(), SKIP)
        }
        Some(Error::InvalidCertificate(
            problem @ (NotValidForName | NotValidForNameContext { .. }),
        )) => (format!("its certificate is for another name ({problem})"), SKIP),
        Some(Error::InvalidCertificate(problem)) => {
            (format!("its certificate is not valid ({problem})"), SKIP)
        }
        Some(Error::InvalidMessage(_)) => {
            ("it answered with something that is not TLS".to_owned(), PLAIN)
        }
        Some(other) => (
            other.to_string(),
            "The server must offer TLS 1.2 or 1.3 with HTTP/1.1, and ask for no client certificate.",
        ),
        None => (error.to_string(), PLAIN),
    };
    RunError::new(format!("the TLS handshake with {authority} failed: {cause}")).help(help)
}
