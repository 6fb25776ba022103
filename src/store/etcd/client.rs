//! Calls to etcd, with login, failover and a deadline.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::uri::PathAndQuery;
use prost::Message;
use tonic::client::Grpc;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use super::access::{Credentials, Url};
use super::proto::{AUTHENTICATE, AuthenticateRequest, AuthenticateResponse};
use crate::error::{Error, Result, error, listed};
use crate::runtime::{Runtime, outside_async};

/// How long one member gets before the next is tried. It doubles with every round.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);

pub struct Client {
    members: Vec<(String, Endpoint)>,
    login: Option<AuthenticateRequest>,
    /// The member in use, and the connection to it if there is one.
    current: Mutex<(usize, Option<Connection>)>,
    runtime: Runtime,
}

struct Connection {
    grpc: Grpc<Channel>,
    token: Option<AsciiMetadataValue>,
}

pub struct Failure {
    pub error: Error,
    /// The request went out and got no answer, so it may take effect even now.
    pub unanswered: bool,
    pub out_of_space: bool,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Client {
    pub fn new(url: &Url, credentials: &Credentials) -> Result<Self> {
        let member = |name: &String| Ok((name.clone(), credentials.endpoint(name)?));
        Ok(Self {
            members: url.endpoints.iter().map(member).collect::<Result<_>>()?,
            login: credentials.login()?,
            current: Mutex::new((0, None)),
            runtime: Runtime::new()?,
        })
    }

    /// Sends `request` to one member after another until one answers. It must be safe to repeat.
    pub fn call<Q, A>(
        &self,
        method: &'static str,
        request: &Q,
        deadline: Instant,
    ) -> Result<A, Failure>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        outside_async(|| self.call_here(method, request, deadline)).map_err(|error| Failure {
            error,
            unanswered: false,
            out_of_space: false,
        })?
    }

    fn call_here<Q, A>(
        &self,
        method: &'static str,
        request: &Q,
        deadline: Instant,
    ) -> Result<A, Failure>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let (index, connection) = &mut *current;
        let left = || deadline.saturating_duration_since(Instant::now());
        let count = u32::try_from(self.members.len()).unwrap_or(u32::MAX);
        let mut patience = if count == 1 { left() } else { FIRST_PATIENCE.min(left() / count) };
        let mut faults = vec![None; self.members.len()];
        let mut unanswered = false;
        loop {
            for _ in 0..count {
                let (name, endpoint) = &self.members[*index];
                let mut sent = false;
                let attempt = async {
                    let connection = match connection {
                        Some(open) => open,
                        None => connection.insert(self.connect(endpoint).await?),
                    };
                    sent = true;
                    connection.unary(method, request.clone()).await
                };
                let status = match self.runtime.within(patience.min(left()), attempt) {
                    Some(Ok(answer)) => return Ok(answer),
                    Some(Err(status)) => status,
                    None => Status::deadline_exceeded("no answer in time"),
                };
                if let Some(error) = refusal(&status) {
                    return Err(Failure {
                        error,
                        unanswered,
                        out_of_space: is_out_of_space(&status),
                    });
                }
                let fault = describe(&status);
                tracing::debug!(member = name, fault, "etcd call failed");
                unanswered |= sent;
                if !left().is_zero() || faults[*index].is_none() {
                    faults[*index] = Some(format!("{name}: {fault}"));
                }
                (*index, *connection) = ((*index + 1) % self.members.len(), None);
            }
            let distrusted = faults.iter().flatten().all(|fault| is_about_tls(fault));
            if distrusted || left().is_zero() {
                let error = unreachable(&listed(faults.iter().flatten()), distrusted);
                return Err(Failure { error, unanswered, out_of_space: false });
            }
            patience *= 2;
            patience = patience.min(left());
            std::thread::sleep(Duration::from_millis(fastrand::u64(20..120)).min(left()));
        }
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Connection, Status> {
        let channel =
            endpoint.connect().await.map_err(|error| Status::unavailable(root_cause(&error)))?;
        let grpc = Grpc::new(channel).max_decoding_message_size(usize::MAX);
        let mut connection = Connection { grpc, token: None };
        if let Some(login) = &self.login {
            let answer: AuthenticateResponse =
                connection.unary(AUTHENTICATE, login.clone()).await?;
            let token = answer.token.parse::<AsciiMetadataValue>();
            let mut token = token.map_err(|_| Status::internal("the token is malformed"))?;
            token.set_sensitive(true);
            connection.token = Some(token);
        }
        Ok(connection)
    }
}

impl Connection {
    async fn unary<Q, A>(&mut self, method: &'static str, message: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut request = Request::new(message);
        // A member without a leader then says so at once, instead of after seven seconds.
        request.metadata_mut().insert("hasleader", AsciiMetadataValue::from_static("true"));
        if let Some(token) = &self.token {
            request.metadata_mut().insert("token", token.clone());
        }
        self.grpc.ready().await.map_err(|error| Status::unavailable(root_cause(&error)))?;
        let path = PathAndQuery::from_static(method);
        Ok(self.grpc.unary(request, path, ProstCodec::default()).await?.into_inner())
    }
}

/// The errors that no other member and no second try would change (`rpctypes/error.go` in etcd).
fn refusal(status: &Status) -> Option<Error> {
    let message = status.message();
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    Some(match status.code() {
        _ if is_out_of_space(status) => error!(Store, "etcd has used up its space quota")
            .with_hint("compact and defragment it, then run `etcdctl alarm disarm`"),
        _ if says(&["too large", "too many operations", "larger than max"]) => {
            error!(Refused, "the change is too large for one etcd transaction; nothing changed").with_hint(
                "make it in parts, such as one --group at a time, or raise etcd's --max-request-bytes and --max-txn-ops",
            )
        }
        Code::OutOfRange if says(&["compacted"]) => {
            error!(Busy, "etcd was compacted in the middle of a read; nothing changed").with_hint("try again")
        }
        _ if says(&["revision of auth store is old"]) => return None,
        Code::InvalidArgument | Code::PermissionDenied | Code::FailedPrecondition | Code::DataLoss => {
            error!(Store, "etcd refused: {message}")
                .with_hint("check the login under `etcd:` in the configuration file, and that its role covers the prefix")
        }
        _ => return None,
    })
}

fn is_out_of_space(status: &Status) -> bool {
    status.message().contains("database space exceeded")
}

fn is_about_tls(fault: &str) -> bool {
    ["invalid peer certificate", "fatal alert", "corrupt message"]
        .iter()
        .any(|sign| fault.contains(sign))
}

fn unreachable(faults: &str, distrusted: bool) -> Error {
    if distrusted {
        return error!(Store, "TLS with etcd failed: {faults}").with_hint(
            "check ca_file, cert_file and key_file under `etcd:` in the configuration file",
        );
    }
    error!(Busy, "etcd is unreachable or has no quorum: {faults}").with_hint(
        "try again; check `etcdctl endpoint health`, and the TLS settings if it is healthy",
    )
}

fn describe(status: &Status) -> String {
    std::error::Error::source(status).map_or_else(|| status.message().to_owned(), root_cause)
}

/// The innermost cause: the outer ones only say "transport error".
pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
