use jiff::Timestamp;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What is wrong with a key, a certificate or a request. The caller says which file or field "it" is.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not valid PEM")]
    NotPem,
    #[error("it holds no PEM certificate")]
    NoCertificate,
    #[error("it holds a PEM block of the type {0:?}, which is not CERTIFICATE")]
    OtherBlock(String),
    #[error("it holds a malformed certificate: {0}")]
    MalformedCertificate(&'static str),
    #[error("it holds no PEM private key, or only an encrypted one")]
    NoPrivateKey,
    #[error("it holds no PEM key")]
    NoKey,
    #[error("the key is not {0}")]
    UnsupportedKey(&'static str),
    #[error("the key does not belong to the certificate")]
    KeyMismatch,
    #[error("the certificate is not that of a certificate authority")]
    NotAuthority,
    #[error("the CA certificate expired at {0}")]
    AuthorityExpired(Timestamp),
    #[error("PEM block type must be CERTIFICATE REQUEST")]
    NoRequest,
    #[error("is not a PKCS #10 request")]
    MalformedRequest,
    #[error(
        "must be signed with SHA-2 and RSA of 1024 bits or more or ECDSA on P-256, P-384 or P-521, or with Ed25519"
    )]
    UnsupportedSignature,
    #[error("has a signature that does not verify")]
    BadSignature,
    #[error("{0:?} cannot name a user or a group")]
    BadUserName(String),
    #[error("{0:?} cannot be in a serving certificate: it is not a host name or an address")]
    BadHost(String),
    #[error("{0} is too far off for a certificate")]
    BadTime(Timestamp),
    #[error("the system gives no random bytes")]
    NoRandomness,
    #[error("cannot make a key or a signature: {0}")]
    Signing(#[from] rcgen::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}
