//! etcd's alarms. Every member tells those of the whole cluster, and each names one member.

use crate::store::etcd::proto::StatusResponse;

#[derive(Debug, PartialEq, Eq)]
pub struct Alarm {
    /// `None` if etcd cannot tell which member is at fault.
    pub member_id: Option<u64>,
    name: String,
}

impl Alarm {
    pub fn all_in(status: &StatusResponse) -> Vec<Self> {
        status.errors.iter().filter_map(|error| Self::parse(error)).collect()
    }

    /// Reads `memberID:7 alarm:NOSPACE`. The number of spaces varies.
    fn parse(text: &str) -> Option<Self> {
        let field = |name| text.split_once(name)?.1.split_whitespace().next();
        let member_id = field("memberID:").and_then(|id| id.parse().ok());
        Some(Self { member_id, name: field("alarm:")?.to_owned() })
    }

    pub fn is_corruption(&self) -> bool {
        self.name == "CORRUPT"
    }

    /// What is wrong and what cures it, as told by the member `teller`.
    pub fn describe(&self, teller: u64) -> String {
        let subject = match self.member_id {
            Some(id) if id == teller => "this member".to_owned(),
            Some(id) => format!("member {id:x}"),
            None => "a member that it cannot name".to_owned(),
        };
        let cure = match self.name.as_str() {
            "NOSPACE" => "so it takes no writes; compact and defragment it",
            "CORRUPT" => "so it takes no reads or writes; replace the member whose data is wrong",
            _ => "which idalloc does not know; remove its cause",
        };
        let name = &self.name;
        format!("etcd has a {name} alarm for {subject}, {cure}, then run `etcdctl alarm disarm`")
    }
}

#[test]
fn alarms_are_read_with_any_spacing_and_other_errors_are_not() {
    let errors = ["memberID:7 alarm:NOSPACE ", "memberID:8  alarm:CORRUPT", "alarm:CORRUPT "];
    let errors = errors.into_iter().chain(["etcdserver: no leader"]).map(String::from).collect();
    let alarms = Alarm::all_in(&StatusResponse { errors, ..StatusResponse::default() });
    let read = Vec::from_iter(alarms.iter().map(|alarm| (alarm.member_id, alarm.is_corruption())));
    assert_eq!(read, [(Some(7), false), (Some(8), true), (None, true)]);
}
