//! Asks every member in the URL whether they are one cluster.
//!
//! A member that hangs makes this slow, so ordinary commands rely on the table's binding instead.

use std::time::{Duration, Instant};

use super::Etcd;
use super::client::FIRST_TIMEOUT;
use super::identity::{Identity, RESTORED_HINT, two_clusters};
use super::proto::{Empty, MEMBER_LIST, MemberListResponse, STATUS};
use crate::error::{Result, error};
use crate::store::Key;

/// This includes a login, which is slow on purpose.
const STATUS_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Survey {
    pub answers: Vec<Identity>,
    /// The members that did not answer, and that the others do not list as theirs either.
    pub unknown_members: Vec<String>,
}

struct Answer {
    identity: Identity,
    head: Option<Vec<u8>>,
    /// Those of all members of its cluster.
    client_urls: Vec<String>,
}

impl Etcd {
    /// The members that refuse to tell this login their status, which has the length of the log.
    pub fn members_that_deny_status(&self) -> Result<Vec<&str>> {
        let mut denying = Vec::new();
        for (index, member) in self.url.endpoints.iter().enumerate() {
            let is_denied = self.client.ask_member(index, STATUS_TIMEOUT, async |connection| {
                let answer = connection.unary::<_, Empty>(STATUS, Empty {}).await;
                Ok(answer.is_err_and(|status| status.message().contains("permission denied")))
            })?;
            denying.extend((is_denied == Some(true)).then_some(member.as_str()));
        }
        Ok(denying)
    }

    /// Fails if the members that answer are not one cluster.
    pub(super) fn survey(&self, deadline: Instant) -> Result<Survey> {
        let members = &self.url.endpoints;
        if members.len() == 1 {
            return Ok(Survey { answers: Vec::new(), unknown_members: Vec::new() });
        }
        // Half of the time is left for the command itself.
        let turns = u32::try_from(2 * (members.len() + 1)).unwrap_or(u32::MAX);
        let timeout = FIRST_TIMEOUT.min(deadline.saturating_duration_since(Instant::now()) / turns);
        let ask = |index: usize| {
            self.client.ask_member(index, timeout, async |connection| {
                let identity = Identity::ask(connection, &members[index], &self.url).await?;
                let head = connection.get(self.url.key(&Key::Head)).await?.kvs.pop();
                let list = connection.unary::<_, MemberListResponse>(MEMBER_LIST, Empty {}).await;
                let listed = list.unwrap_or_default().members.into_iter();
                let client_urls = listed.flat_map(|member| member.client_urls).collect();
                Ok(Answer { identity, head: head.map(|head| head.value), client_urls })
            })
        };

        let (mut answers, mut silent, mut first) = (Vec::new(), Vec::new(), None);
        for (index, member) in members.iter().enumerate() {
            match ask(index)? {
                Some(answer) => {
                    first.get_or_insert(index);
                    answers.push(answer);
                }
                None => silent.push(member.clone()),
            }
        }
        // Asking the first one again shows whether the last was ahead of it.
        if let Some(first) = first
            && answers.len() > 1
        {
            answers.extend(ask(first)?);
        }
        compare(&answers)?;

        let urls: Vec<_> = answers.iter().flat_map(|answer| &answer.client_urls).collect();
        silent.retain(|member| !urls.iter().any(|url| url.ends_with(&format!("//{member}"))));
        let answers = answers.into_iter().map(|answer| answer.identity).collect();
        Ok(Survey { answers, unknown_members: silent })
    }
}

/// `answers` are in the order in which they were given.
fn compare(answers: &[Answer]) -> Result<()> {
    for pair in answers.windows(2) {
        pair[1].identity.ensure_same_cluster(&pair[0].identity)?;
    }
    // Heads can only be compared if nothing was written between the first answer and the last.
    if let [first, between @ .., last] = answers
        && last.identity.has_revision_of(&first.identity)
        && let Some(other) = between.iter().find(|other| other.head != first.head)
    {
        return Err(two_clusters(&first.identity, &other.identity, "they hold different tables"));
    }
    Ok(())
}

impl Survey {
    /// On a restored cluster, a member that cannot be asked may belong to the original.
    pub fn ensure_no_unknown_members(&self, restored: &Identity) -> Result<()> {
        if self.unknown_members.is_empty() {
            return Ok(());
        }
        Err(error!(
            Store,
            "{} is in a restored etcd cluster, and the store's URL also names {}, which does not answer and may belong to the original",
            restored.member,
            self.unknown_members.join(", ")
        )
        .with_hint(RESTORED_HINT))
    }
}
