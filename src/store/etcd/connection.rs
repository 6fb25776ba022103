//! A connection to one member, logged in.

use std::sync::Arc;

use http::uri::PathAndQuery;
use prost::Message;
use tonic::client::Grpc;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::proto::{
    AUTHENTICATE, AuthenticateRequest, AuthenticateResponse, RANGE, RangeRequest, RangeResponse,
    WATCH, WatchCreateRequest, WatchRequest, WatchResponse,
};

#[derive(Clone)]
pub struct Connection {
    grpc: Grpc<Channel>,
    /// Every member of the cluster accepts it. `None` without a login.
    pub token: Option<AsciiMetadataValue>,
}

impl Connection {
    pub async fn open(
        endpoint: &Endpoint,
        login: Option<&AuthenticateRequest>,
    ) -> Result<Self, Status> {
        let channel = endpoint.connect().await.map_err(unavailable)?;
        let grpc = Grpc::new(channel).max_decoding_message_size(usize::MAX);
        let mut connection = Self { grpc, token: None };
        if let Some(login) = login {
            let answer: AuthenticateResponse =
                match connection.unary(AUTHENTICATE, login.clone()).await {
                    // As with etcd's own client, a login may be set up before `etcdctl auth enable`.
                    Err(status) if status.message().contains("authentication is not enabled") => {
                        return Ok(connection);
                    }
                    answer => answer?,
                };
            let token = answer.token.parse::<AsciiMetadataValue>();
            let mut token = token.map_err(|_| Status::internal("the token is malformed"))?;
            token.set_sensitive(true);
            connection.token = Some(token);
        }
        Ok(connection)
    }

    pub async fn get(&mut self, key: String) -> Result<RangeResponse, Status> {
        self.unary(RANGE, RangeRequest { key, ..RangeRequest::default() }).await
    }

    pub async fn unary<Q, A>(&mut self, method: &'static str, message: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let request = self.request(message).await?;
        let path = PathAndQuery::from_static(method);
        Ok(self.grpc.unary(request, path, ProstCodec::default()).await?.into_inner())
    }

    /// Returns once `key` has changed at `start_revision` or later.
    pub async fn wait_for_change(
        &mut self,
        key: Vec<u8>,
        start_revision: i64,
    ) -> Result<(), Status> {
        let create = Some(WatchCreateRequest { key, start_revision });
        let request = self.request(WatchRequest { create }).await?;
        let path = PathAndQuery::from_static(WATCH);
        let mut answers: Streaming<WatchResponse> =
            self.grpc.server_streaming(request, path, ProstCodec::default()).await?.into_inner();
        while let Some(answer) = answers.message().await?.filter(|answer| !answer.canceled) {
            if !answer.events.is_empty() {
                return Ok(());
            }
        }
        Err(Status::cancelled("the watch has ended"))
    }

    async fn request<Q>(&mut self, message: Q) -> Result<Request<Q>, Status> {
        let mut request = Request::new(message);
        // A member without a leader then says so at once, instead of after seven seconds.
        request.metadata_mut().insert("hasleader", AsciiMetadataValue::from_static("true"));
        if let Some(token) = &self.token {
            request.metadata_mut().insert("token", token.clone());
        }
        self.grpc.ready().await.map_err(unavailable)?;
        Ok(request)
    }
}

fn unavailable(error: tonic::transport::Error) -> Status {
    let mut status = Status::unavailable(root_cause(&error));
    status.set_source(Arc::new(error));
    status
}

/// The innermost cause: the outer ones only say "transport error".
pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
