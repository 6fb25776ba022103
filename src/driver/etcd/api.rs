//! Calls to one member of the group's etcd cluster.

use prost::Message;
use tonic::Status;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Endpoint;

use crate::driver::Access;
use crate::error::Result;
use crate::input::{Certificates, Login};
use crate::store::etcd::proto::{
    AuthenticateRequest, Empty, MEMBER_LIST, Member, MemberListResponse, STATUS, StatusResponse,
};
use crate::store::etcd::{Connection, endpoint};
use crate::table::{Address, Group, Kind};

pub const MEMBER_ADD: &str = "/etcdserverpb.Cluster/MemberAdd";
pub const MEMBER_REMOVE: &str = "/etcdserverpb.Cluster/MemberRemove";
pub const MEMBER_UPDATE: &str = "/etcdserverpb.Cluster/MemberUpdate";
pub const MEMBER_PROMOTE: &str = "/etcdserverpb.Cluster/MemberPromote";
pub const MOVE_LEADER: &str = "/etcdserverpb.Maintenance/MoveLeader";

#[derive(Clone, Message)]
pub struct AddRequest {
    #[prost(string, repeated, tag = "1")]
    pub peer_urls: Vec<String>,
    #[prost(bool, tag = "2")]
    pub is_learner: bool,
}

/// For removing, promoting, updating and moving the lead. Only an update has URLs.
#[derive(Clone, Message)]
pub struct MemberRequest {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, repeated, tag = "2")]
    pub peer_urls: Vec<String>,
}

pub type Token = AsciiMetadataValue;

/// How to reach the members of one group.
#[derive(Clone)]
pub struct Connector {
    pub port: u16,
    tls: Option<Certificates>,
    login: Option<AuthenticateRequest>,
}

impl Connector {
    pub fn new(group: &Group, access: &Access) -> Result<Self> {
        let login = access.credentials.login()?;
        let connector = Self {
            port: group.settings.port(Kind::Etcd, "client"),
            tls: access.credentials.certificates()?,
            login: login
                .map(|Login { user, password }| AuthenticateRequest { name: user, password }),
        };
        connector.endpoint("localhost").map(|_| connector)
    }

    fn endpoint(&self, host: &str) -> Result<Endpoint> {
        endpoint(&format!("{host}:{}", self.port), self.tls.as_ref())
    }

    /// A learner refuses this if there is a login.
    pub async fn connect(&self, address: &Address) -> Result<Connection, Status> {
        self.open(address, self.login.as_ref()).await
    }

    /// A learner logs nobody in, but it accepts the token that a voter has given.
    pub async fn connect_with_token(
        &self,
        token: Option<Token>,
        address: &Address,
    ) -> Result<Connection, Status> {
        let mut connection = self.open(address, None).await?;
        connection.token = token;
        Ok(connection)
    }

    async fn open(
        &self,
        address: &Address,
        login: Option<&AuthenticateRequest>,
    ) -> Result<Connection, Status> {
        let endpoint = self.endpoint(&address.bracketed());
        let endpoint = endpoint.map_err(|error| Status::invalid_argument(error.to_string()))?;
        Connection::open(&endpoint, login).await
    }
}

pub async fn status(connection: &mut Connection) -> Result<StatusResponse, Status> {
    connection.unary(STATUS, Empty {}).await
}

pub async fn members(connection: &mut Connection) -> Result<Vec<Member>, Status> {
    let list: MemberListResponse = connection.unary(MEMBER_LIST, Empty {}).await?;
    Ok(list.members)
}
