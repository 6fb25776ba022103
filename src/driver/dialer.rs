//! One request and its answer over TCP, with TLS if the group has certificates.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::error::{Error, Result, error};
use crate::input::{Certificates, Credentials};
use crate::table::Address;

const MAX_ANSWER_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct Dialer {
    pub port: u16,
    tls: Option<TlsConnector>,
}

impl Dialer {
    pub fn new(port: u16, credentials: &Credentials) -> Result<Self> {
        let tls = credentials.certificates()?.as_ref().map(connector).transpose();
        Ok(Self { port, tls: tls.map_err(|error| unusable_tls(credentials, &*error))? })
    }

    /// Reads until the server closes the connection.
    pub async fn send(&self, request: &str, address: &Address) -> io::Result<String> {
        let stream = TcpStream::connect((address.as_str(), self.port)).await?;
        let Some(connector) = &self.tls else { return exchange(request, stream).await };
        let name = ServerName::try_from(address.as_str().to_owned()).map_err(io::Error::other)?;
        exchange(request, connector.connect(name, stream).await?).await
    }
}

pub fn unusable_tls(credentials: &Credentials, cause: &dyn std::error::Error) -> Error {
    error!(Invalid, "the {} TLS settings are unusable: {cause}", credentials.section())
        .with_hint("ca_file, cert_file and key_file must be PEM files, and the last two a pair")
}

async fn exchange(
    request: &str,
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
) -> io::Result<String> {
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    let mut answer = Vec::new();
    stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

fn connector(files: &Certificates) -> Result<TlsConnector, Box<dyn std::error::Error>> {
    let chain =
        |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(chain(&files.ca)?);
    let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let config = match &files.identity {
        Some((cert, key)) => builder
            .with_client_auth_cert(chain(cert)?, PrivateKeyDer::from_pem_slice(key.as_bytes())?)?,
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}
