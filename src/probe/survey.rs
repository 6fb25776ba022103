//! Judging the servers' answers against the table. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Answer, Reading};
use crate::error::{Result, error, listed};
use crate::observed::{Finding, Server, Status};
use crate::table::{Address, Group, Id, Role, Step, StepAction};

#[derive(Debug, Serialize)]
pub struct Survey {
    pub members: Vec<Member>,
    /// Faults of the ensemble as a whole.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Member {
    #[serde(flatten)]
    finding: Finding,
    address: Option<Address>,
    role: Option<Role>,
    gone: bool,
    serving: bool,
    mode: Option<String>,
    running_voters: Option<BTreeSet<Id>>,
    /// Whether it runs the table's voters at the table's addresses.
    current: bool,
    /// Whether its list is managed by reconfig.
    dynamic: bool,
}

impl Survey {
    pub(super) fn new(group: &Group, answers: BTreeMap<Id, Answer>) -> Self {
        let members: Vec<_> =
            answers.iter().map(|(&id, answer)| Member::new(group, id, answer)).collect();
        let readings: Vec<_> =
            answers.iter().filter_map(|(id, answer)| Some((id, answer.as_ref().ok()?))).collect();
        let name = |id: &Id| &group.holders[id].minion;
        let (mut problems, mut notes) = (Vec::new(), Vec::new());

        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for (id, reading) in readings.iter().filter(|(_, reading)| reading.mode != "standalone") {
            by_id.entry(reading.id).or_default().push(name(id));
        }
        for (id, minions) in by_id.iter().filter(|(_, minions)| minions.len() > 1) {
            problems.push(format!("{} run with the same ID, {}", listed(minions), listed(id)));
        }
        let leaders: Vec<_> =
            readings.iter().filter(|(_, reading)| reading.mode == "leader").collect();
        if leaders.len() > 1 {
            problems.push(format!(
                "there are several leaders: {}",
                listed(leaders.iter().map(|(id, _)| name(id)))
            ));
        }
        for (id, reading) in leaders {
            let Some((voting, strays)) = reading.followers else { continue };
            let others = reading.voters().count().saturating_sub(1) as u64;
            if voting > others {
                problems.push(format!(
                    "leader {} has {voting} voting followers, not {others}: an ID runs twice",
                    name(id)
                ));
            }
            if strays > 0 {
                notes.push(format!(
                    "leader {} has {strays} stray followers that its list does not name; stop them",
                    name(id)
                ));
            }
        }
        let versions = readings
            .iter()
            .filter(|(id, _)| group.is_voter(**id))
            .map(|(_, reading)| &reading.version);
        if versions.collect::<BTreeSet<_>>().len() > 1 {
            problems.push("the voters run different versions of the member list".to_owned());
        }
        let mut survey = Self { members, problems, notes };
        survey.count_followers(group, &answers);
        survey
    }

    /// With one voter gone, a duplicate would hide in the leader's count of followers.
    fn count_followers(&mut self, group: &Group, answers: &BTreeMap<Id, Answer>) {
        let leader = answers.values().flatten().find(|reading| reading.mode == "leader");
        let Some((voting, _)) = leader.and_then(|leader| leader.followers) else { return };
        let voters = self.members.iter().filter(|member| member.role == Some(Role::Voter));
        let (up, down): (Vec<_>, Vec<_>) = voters.partition(|member| member.serving);
        let comparable = group.roster.is_some()
            && down.iter().all(|member| member.gone)
            && up.iter().all(|member| member.current);
        if comparable && self.problems.is_empty() && voting + 1 != up.len() as u64 {
            self.problems.push(format!(
                "the leader has {voting} voting followers, but {} voters serve",
                up.len()
            ));
        }
    }

    /// Refuses unless everyone whose vote may count runs the roster, under one leader.
    pub fn ensure_settled(&self, group: &Group) -> Result<()> {
        let counts = |member: &&Member| {
            let Some(id) = member.finding.id else { return false };
            group.may_vote(id) && (member.serving || !member.gone)
        };
        let lagging =
            self.members.iter().filter(counts).filter(|member| member.finding.status != Status::Ok);
        let mut faults: Vec<_> =
            lagging.map(Member::summary).chain(self.problems.iter().cloned()).collect();
        if faults.is_empty()
            && !self.members.iter().any(|member| member.mode.as_deref() == Some("leader"))
        {
            faults.push("none of the voters is the leader".to_owned());
        }
        if faults.is_empty() {
            return Ok(());
        }
        Err(error!(Refused, "group {} has not settled:\n  {}", group.name, faults.join("\n  "))
            .with_hint("finish the rollout and try again; --force takes your word for it"))
    }

    /// Refuses a step unless enough members serve, right now, to carry it.
    pub fn ensure_bearable(&self, group: &Group, step: &Step) -> Result<()> {
        let member = |id| self.members.iter().find(|member| member.finding.id == Some(id));
        let is_fit = |id| member(id).is_some_and(|member| member.finding.status == Status::Ok);
        let unfit =
            member(step.id).filter(|_| step.action == StepAction::Promote && !is_fit(step.id));
        let faults: Vec<_> =
            unfit.map(Member::summary).into_iter().chain(self.problems.iter().cloned()).collect();
        if !faults.is_empty() {
            return Err(error!(
                Refused,
                "group {} cannot bear a step:\n  {}",
                group.name,
                faults.join("\n  ")
            )
            .with_hint("mend that first; `idalloc drift --probe` shows every member"));
        }
        group.ensure_majorities(step, is_fit)
    }
}

impl Member {
    fn new(group: &Group, id: Id, answer: &Answer) -> Self {
        let holder = &group.holders[&id];
        let reading = answer.as_ref().ok();
        let stale = reading.and_then(|reading| list_fault(group, reading));
        let (status, detail) = match (answer, stale.clone()) {
            (Err(why), _) => (Status::Unknown, why.clone()),
            (Ok(reading), _) if reading.mode == "standalone" => {
                (Status::Drift, "it runs standalone".to_owned())
            }
            (Ok(reading), _) if reading.id != Some(id) => {
                (Status::Drift, format!("the table says {id}"))
            }
            (Ok(_), Some(fault)) => (Status::Drift, fault),
            (Ok(reading), _) if !reading.in_sync => {
                (Status::Unknown, "it is still catching up; ask again".to_owned())
            }
            (Ok(_), None) => (Status::Ok, String::new()),
        };
        let running_id = reading.and_then(|reading| reading.id);
        Self {
            finding: Finding {
                minion: holder.minion.to_string(),
                id: Some(id),
                running_id,
                status,
                detail,
            },
            address: holder.address.clone(),
            role: group.roster.as_ref().map(|_| group.role(id)),
            gone: holder.gone.is_some(),
            serving: reading.is_some(),
            mode: reading.map(|reading| reading.mode.clone()),
            running_voters: reading
                .map(|reading| reading.voters().map(|server| server.id).collect()),
            current: reading.is_some() && stale.is_none(),
            dynamic: reading.is_some_and(|reading| reading.version != "0"),
        }
    }

    /// With nothing wrong to tell, the detail is the server's mode.
    pub fn into_finding(self) -> Finding {
        let mode = self.mode.filter(|_| self.finding.status == Status::Ok);
        Finding { detail: mode.unwrap_or(self.finding.detail), ..self.finding }
    }

    fn summary(&self) -> String {
        format!("{}: {}", self.finding.minion, self.finding.detail)
    }
}

/// How a server's running list differs from the table. Without a roster, every holder is due in it.
fn list_fault(group: &Group, reading: &Reading) -> Option<String> {
    let (wanted, running): (BTreeSet<Id>, Vec<&Server>) = match group.voters() {
        Some(voters) => (voters.clone(), reading.voters().collect()),
        None => (group.holders.keys().copied().collect(), reading.servers.iter().collect()),
    };
    let ids: BTreeSet<Id> = running.iter().map(|server| server.id).collect();
    if ids != wanted {
        return Some(format!("it runs with servers {}, not {}", listed(ids), listed(wanted)));
    }
    running.iter().find_map(|server| {
        let address = group.holders[&server.id].address.as_ref()?;
        let same = |host: &String| {
            host.parse::<Address>().is_ok_and(|host| host.canonical() == address.canonical())
        };
        (!server.hosts.iter().any(same))
            .then(|| format!("it has server {} at {}, not {address}", server.id, server.hosts[0]))
    })
}
