//! Tables of a roster, what its servers say and what the run has done, with the action that follows.

use std::time::Duration;

use jiff::Timestamp;

use super::Action::{Finish, GiveUp, GiveUpOn, InTable, OnHosts, OnServers, Wait};
use super::Task::{MoveLead, Rehearse, Restart, ShowDisks, Start, StopRemoved};
use super::*;
use crate::observed::Server;
use crate::table::testbed::{Testbed, minion};
use crate::table::{
    self, Change, Claim, Disk, Gone, Group, Id, Kind, Membership, Named, Role, Settings, Step,
    StepAction,
};

/// A settled ensemble of m1 to m`holders`, in which the first `voters` vote.
fn ensemble(voters: u8, holders: Id) -> Testbed {
    let kind = Some(Kind::Zookeeper);
    let mut bed =
        Testbed::new(Settings { kind, voters: voters.try_into().ok(), ..Settings::default() });
    for id in 1..=holders {
        let claim = Claim::new(minion(id)).address(format!("host{id}").parse().unwrap());
        bed.run(|draft| draft.assign(&claim)).unwrap();
    }
    bed.run(|draft| draft.settle()).unwrap();
    bed
}

fn wanting(mut bed: Testbed, voters: u8) -> Testbed {
    bed.group.settings.voters = voters.try_into().ok();
    bed
}

fn with_gone(mut bed: Testbed, id: Id) -> Testbed {
    let gone = Change::Gone { minion: minion(id), id, how: Gone::Terminated, as_of: None };
    bed.run(|draft| draft.record(gone)).unwrap();
    bed
}

/// The name of `id` asks with the disk that has this stamp, and with its ID file or without.
fn with_disk(mut bed: Testbed, id: Id, stamp: u32, has_id: bool) -> Testbed {
    let disk = Disk { stamp: format!("{stamp:032}").parse().unwrap(), id: has_id.then_some(id) };
    bed.run(|draft| draft.answer(&Claim::new(minion(id)).with_disk(Some(disk)))).unwrap();
    bed
}

fn with_down(mut bed: Testbed, id: Id) -> Testbed {
    bed.run(|draft| draft.mark_down(id)).unwrap();
    bed
}

fn dynamic(mut bed: Testbed) -> Testbed {
    bed.group.settings.membership = Some(Membership::Dynamic);
    bed.group.holders.values_mut().for_each(|holder| holder.admitted = true);
    bed
}

/// The group once its next step is taken, with voter `remove` as the one to take out.
fn after_step(mut bed: Testbed, remove: Option<Id>) -> Testbed {
    let named = remove.map(minion).map(Named::Remove);
    bed.run(|draft| draft.step(named.as_ref())).unwrap().unwrap();
    bed
}

/// Voters 1 to 3, with 4 being promoted and 5 an observer.
fn promoting() -> Testbed {
    after_step(wanting(ensemble(3, 5), 5), None)
}

fn step(action: StepAction, id: Id) -> Step {
    Step { action, id, minion: minion(id) }
}

fn take(action: StepAction, id: Id) -> Action {
    InTable(Record::Step(step(action, id)))
}

fn edit(edit: ListEdit) -> Action {
    OnServers(NewList { version: 1, through: 1, edit })
}

/// `letters` has one letter for each holder, in ID order:
///
/// - `L`, `F`, `O`: the leader, a follower or an observer. In lower case, it has the list from
///   before the pending step.
/// - `-`: no answer. `~`: no answer, but the leader counts it. `.`: its port is closed.
/// - `?`: it has no quorum. `C`: a follower that is catching up. `N`: an observer that has just
///   begun to serve. `X`: a follower that runs with ID 9.
fn readings(group: &Group, letters: &str) -> Readings {
    assert_eq!(letters.len(), group.holders.len());
    let members = || group.holders.keys().copied().zip(letters.chars());
    let reading = |id, letter: char| {
        let mode = match letter.to_ascii_uppercase() {
            '-' | '~' | '.' => {
                let (address, cause) = (format!("host{id}").parse().unwrap(), String::new());
                return Err(NoReading::NoAnswer {
                    program: "",
                    address,
                    port: 1,
                    cause,
                    is_refused: letter == '.',
                });
            }
            '?' => return Err(NoReading::NoQuorum),
            'L' => Mode::Leader,
            'O' | 'N' => Mode::Observer,
            _ => Mode::Follower,
        };
        let mut voters = group.voters().unwrap().clone();
        if letter.is_lowercase() && !voters.remove(&group.pending_step().unwrap().id) {
            voters.insert(group.pending_step().unwrap().id);
        }
        let server = |&id: &Id| {
            let (hosts, label) = (vec![format!("host{id}")], String::new());
            let role = if voters.contains(&id) { Role::Voter } else { Role::Observer };
            Server { program: Kind::Zookeeper, label, id, hosts, ports: vec![], role }
        };
        let listed =
            group.holders.keys().filter(|&&id| !group.awaits_admission(id)).copied().collect();
        let follows = |(id, letter): &(Id, char)| voters.contains(id) && "FfCX~".contains(*letter);
        let own_list = ListSource::Servers { setting: "reconfigEnabled", version: 1 };
        Ok(Reading {
            id: Some(if letter == 'X' { 9 } else { id }),
            mode,
            servers: (&voters | &listed).iter().map(server).collect(),
            list_source: if group.settings.is_dynamic() { own_list } else { ListSource::File },
            in_sync: letter != 'C',
            placeholders: Default::default(),
            has_weighted_quorum: false,
            alarms: Vec::new(),
            has_diverged: false,
            serving_for: (letter != 'N').then_some(Duration::MAX),
            followers: Ok(Followers {
                voting: members().filter(follows).count() as u64,
                strays: 0,
            }),
        })
    };
    members().map(|(id, letter)| (id, reading(id, letter))).collect()
}

/// One run, on a table that takes its records and on hosts that do as they are told.
struct Trial {
    bed: Testbed,
    run: Run,
    /// The hosts on which every task fails.
    broken: Vec<Id>,
    /// Changes what the servers say.
    twist: fn(&mut Readings),
}

impl Trial {
    fn new(bed: Testbed) -> Self {
        let run = Run::new(Abilities::ALL, Duration::from_secs(180), None);
        Self { bed, run, broken: Vec::new(), twist: |_| {} }
    }

    /// Each row is the seconds that have passed, a look, and the action that must follow. For a
    /// refusal or for giving up, that is `GiveUp` with a part of the reason.
    #[track_caller]
    fn expect(mut self, rows: &[(u64, &str, Action)]) -> Self {
        for (row, (seconds, letters, expected)) in rows.iter().enumerate() {
            let group = &self.bed.group;
            let mut readings = readings(group, letters);
            (self.twist)(&mut readings);
            let survey = Survey::new(group, &readings);
            self.bed.now = table::Duration::seconds(*seconds).after(self.bed.now);
            self.run.observe(group, &survey, Duration::from_secs(*seconds));
            let action = next_action(group, &survey, &self.run, self.bed.now);
            let action = action.unwrap_or_else(|refusal| GiveUp(refusal.sentence()));
            let fits = match (&action, expected) {
                (GiveUp(reason), GiveUp(part)) => reason.contains(part),
                (GiveUpOn(id, reason), GiveUpOn(expected, part)) => {
                    id == expected && reason.contains(part)
                }
                _ => action == *expected,
            };
            assert!(fits, "row {row}, {letters}: {action:?}, not {expected:?}");
            self.carry_out(action);
        }
        self
    }

    fn carry_out(&mut self, action: Action) {
        match action {
            InTable(record) => {
                self.bed.run(|draft| record.write(draft)).unwrap();
                self.run.note_record();
            }
            OnServers(_) => self.run.note_list(Ok(())),
            OnHosts(task) => {
                let done = task.members().to_vec();
                let failed = done.iter().filter(|id| self.broken.contains(id));
                let failures = failed.map(|&id| (id, "is broken".to_owned())).collect();
                self.run.note_task(&task, &TaskResult { done, failures });
            }
            GiveUpOn(id, reason) => self.run.give_up_on(id, reason),
            // The rows that follow stand for a later run, which has not waited yet.
            Finish | GiveUp(_) => self.run.waited = Duration::ZERO,
            Wait => {}
        }
    }
}

fn give_up(part: &str) -> Action {
    GiveUp(part.to_owned())
}

#[test]
fn a_voter_is_noted_as_down_once_and_keeps_its_vote_until_dead_after() {
    Trial::new(dynamic(ensemble(3, 4))).expect(&[
        (0, "LFFO", Finish),
        (0, "LF-O", Wait),
        (1, "LF-O", InTable(Record::Down(3))),
        (299, "LF-O", give_up("a spare takes its vote from 1970-01-01T00:05:01Z")),
        (1, "LF--", give_up("no spare serves")),
        (0, "LF-N", Wait),
        (10, "LF-N", take(StepAction::Demote, 3)),
        (0, "lf-o", edit(ListEdit::SetRole(3, Role::Observer))),
        (0, "LF-O", InTable(Record::Settle)),
        (0, "LF-O", take(StepAction::Promote, 4)),
        (0, "lf-o", edit(ListEdit::SetRole(4, Role::Voter))),
        (0, "LF-F", InTable(Record::Settle)),
        (0, "LF-F", Finish),
        (0, "LFOF", InTable(Record::Up(3))),
        (0, "LFOF", Finish),
    ]);
}

#[test]
fn a_voter_that_the_leader_counts_keeps_its_vote() {
    Trial::new(with_down(ensemble(3, 4), 3)).expect(&[
        (600, "LF~O", InTable(Record::Up(3))),
        (600, "LF~O", give_up("the leader still counts m3")),
    ]);
    // The leader counts one of the two, and does not say which.
    Trial::new(dynamic(ensemble(5, 6))).expect(&[(600, "LFF~-O", give_up("m5: no answer"))]);
}

#[test]
fn without_the_leaders_count_nobody_is_down_and_no_static_step_is_taken() {
    let twist: fn(&mut Readings) = |readings| {
        readings.values_mut().flatten().for_each(|reading| reading.followers = Err("allow mntr"));
    };
    Trial { twist, ..Trial::new(dynamic(ensemble(3, 4))) }.expect(&[(
        600,
        "LF-O",
        give_up("allow mntr"),
    )]);
    Trial { twist, ..Trial::new(wanting(ensemble(3, 5), 5)) }.expect(&[(
        0,
        "LFFOO",
        give_up("allow mntr"),
    )]);
}

#[test]
fn a_static_ensemble_heals_with_two_restarts_of_its_survivors() {
    Trial::new(with_down(ensemble(3, 4), 3)).expect(&[
        (300, "LF-O", OnHosts(Rehearse(vec![1, 2, 4]))),
        (0, "LF-O", take(StepAction::Demote, 3)),
        (0, "lf-o", OnHosts(Restart(vec![4]))),
        (0, "lf-?", Wait),
        (0, "lf-O", OnHosts(Restart(vec![2, 1]))),
        (0, "??-?", Wait),
        (0, "FL-O", Wait),
        (0, "FL-O", InTable(Record::Settle)),
        (0, "FL-N", take(StepAction::Promote, 4)),
        (0, "fl-o", OnHosts(Restart(vec![4]))),
        (0, "fl-F", OnHosts(Restart(vec![1, 2]))),
        (0, "FF-L", Wait),
        (0, "FF-L", InTable(Record::Settle)),
        (0, "FF-L", Finish),
    ]);
}

#[test]
fn with_votes_to_spare_members_restart_one_by_one_and_the_leader_last() {
    Trial::new(promoting()).expect(&[
        (0, "lffoo", OnHosts(Rehearse(vec![1, 2, 3, 4]))),
        (0, "lffoo", OnHosts(Restart(vec![4]))),
        (0, "lffCo", Wait),
        (0, "lffFo", OnHosts(Restart(vec![5]))),
        (0, "lffFO", OnHosts(Restart(vec![2]))),
        (0, "lFfFO", OnHosts(Restart(vec![3]))),
        (0, "lFFFO", OnHosts(Restart(vec![1]))),
    ]);
}

#[test]
fn a_demoted_leader_gives_up_the_lead_first_and_gets_the_new_list_last() {
    Trial::new(after_step(wanting(ensemble(4, 4), 3), Some(2))).expect(&[
        (0, "flff", OnHosts(Rehearse(vec![1, 2, 3, 4]))),
        (0, "flff", OnHosts(MoveLead(2))),
        (0, "f?lf", Wait),
        (0, "fflf", OnHosts(Restart(vec![1]))),
        (0, "Fflf", OnHosts(Restart(vec![4]))),
        (0, "FflF", OnHosts(Restart(vec![3]))),
        (0, "FfFL", OnHosts(Restart(vec![2]))),
    ]);
}

#[test]
fn stopped_members_start_together_and_one_that_ignores_that_is_restarted() {
    Trial::new(ensemble(3, 4)).expect(&[
        (0, "....", OnHosts(Start(vec![1, 2, 3, 4]))),
        (14, "LF.O", Wait),
        (1, "LF.O", OnHosts(Restart(vec![3]))),
        (179, "LF.O", Wait),
        (1, "LF.O", GiveUpOn(3, "did not come back in 180s".into())),
        (0, "LF.O", InTable(Record::Down(3))),
        (0, "LF.O", give_up("m3 (ID 3) did not come back")),
    ]);
}

#[test]
fn a_kafka_controller_gets_time_to_load_its_log_before_it_is_restarted() {
    let mut bed = dynamic(ensemble(3, 3));
    bed.group.settings.kind = Some(Kind::Kafka);
    Trial::new(bed).expect(&[
        (0, "...", OnHosts(Start(vec![1, 2, 3]))),
        (59, "...", Wait),
        (1, "LF.", OnHosts(Restart(vec![3]))),
    ]);
}

#[test]
fn voters_that_cannot_find_each_other_are_restarted_but_a_minority_is_not() {
    Trial::new(ensemble(3, 3)).expect(&[
        (0, "???", Wait),
        (59, "???", Wait),
        (1, "???", OnHosts(Restart(vec![1, 2, 3]))),
    ]);
    Trial::new(ensemble(3, 4)).expect(&[(0, "?--?", Wait), (600, "?--?", give_up("no majority"))]);
}

#[test]
fn a_failing_voter_ends_the_restarts_and_a_failing_spare_is_passed_over() {
    Trial { broken: vec![2], ..Trial::new(promoting()) }.expect(&[
        (0, "lffoO", OnHosts(Rehearse(vec![1, 2, 3, 4]))),
        (0, "lffoO", give_up("m2 (ID 2) is broken")),
    ]);
    Trial { broken: vec![4], ..Trial::new(wanting(ensemble(3, 6), 4)) }.expect(&[
        (0, "LFFO-O", OnHosts(Rehearse(vec![1, 2, 3, 4, 6]))),
        (0, "LFFO-O", take(StepAction::Promote, 6)),
    ]);
}

#[test]
fn a_named_voter_is_removed_and_stopped_and_its_namesake_is_left_alone() {
    let mut trial = Trial::new(ensemble(3, 4));
    trial.run.remove = Some(minion(2));
    let trial = trial.expect(&[
        (0, "LFF-", give_up("no observer can follow m2")),
        (0, "LFFO", OnHosts(Rehearse(vec![1, 3, 4]))),
        (0, "LFFO", take(StepAction::Remove, 2)),
        (0, "lfo", OnHosts(StopRemoved(step(StepAction::Remove, 2)))),
    ]);
    assert_eq!(trial.run.remove, None);
}

#[test]
fn nothing_is_touched_where_the_table_does_not_fit_or_is_on_hold() {
    let mut held = ensemble(3, 3);
    held.group.settings.hold = Some(true);
    Trial::new(held).expect(&[(0, "LF.", give_up("on hold"))]);
    Trial::new(ensemble(3, 3)).expect(&[(0, "LX.", give_up("runs as ID 9"))]);
    Trial::new(with_gone(ensemble(3, 4), 3)).expect(&[(0, "LFFO", give_up("still serves"))]);
    let twists: [(fn(&mut Reading), _); 2] = [
        (
            |reading| reading.list_source = ListSource::Servers { setting: "x", version: 1 },
            "--membership dynamic",
        ),
        (|reading| reading.servers[0].ports = vec![("quorum", 9)], "quorum port 9, not 2888"),
    ];
    for (twist, reason) in twists {
        let (group, run) = (ensemble(3, 3).group, &mut Run::default());
        let mut readings = readings(&group, "LFF");
        readings.values_mut().flatten().for_each(twist);
        let survey = Survey::new(&group, &readings);
        run.observe(&group, &survey, Duration::ZERO);
        let refusal = next_action(&group, &survey, run, Timestamp::UNIX_EPOCH).unwrap_err();
        assert!(refusal.sentence().contains(reason), "{refusal}");
    }
}

#[test]
fn a_host_at_another_holders_address_is_not_started() {
    let mut bed = ensemble(3, 5);
    bed.group.holders.get_mut(&5).unwrap().address = "host4".parse().ok();
    Trial::new(bed).expect(&[(0, "LFF..", Finish)]);
}

#[test]
fn a_newcomer_is_admitted_before_it_is_started() {
    let mut bed = dynamic(ensemble(3, 4));
    bed.group.holders.get_mut(&4).unwrap().admitted = false;
    let mut trial = Trial::new(bed).expect(&[(0, "LFF.", edit(ListEdit::AddObserver(4)))]);
    trial.twist = |readings| {
        for reading in readings.values_mut().flatten() {
            let newcomer = Server {
                id: 4,
                hosts: vec!["host4".into()],
                role: Role::Observer,
                ..reading.servers[0].clone()
            };
            reading.servers.push(newcomer);
        }
    };
    trial.expect(&[(0, "LFF.", InTable(Record::Admit(4))), (0, "LFF.", OnHosts(Start(vec![4])))]);
}

#[test]
fn a_promotion_whose_spare_has_died_is_taken_back() {
    Trial::new(dynamic(promoting())).expect(&[
        (0, "lff-o", Wait),
        (1, "lff-o", InTable(Record::Down(4))),
        (0, "lff-o", InTable(Record::Adopt([1, 2, 3].into()))),
        (0, "LFF-O", take(StepAction::Promote, 5)),
    ]);
}

#[test]
fn a_voters_address_moves_unless_the_leader_counts_it_at_the_old_one() {
    let moved = || {
        let mut bed = dynamic(ensemble(3, 3));
        bed.group.holders.get_mut(&3).unwrap().address = "elsewhere".parse().ok();
        Trial::new(bed)
    };
    moved().expect(&[(0, "LFF", edit(ListEdit::Move(3)))]);
    moved().expect(&[(0, "LF~", give_up("it has server 3 at host3"))]);
}

#[test]
fn a_promoted_server_gets_a_moment_to_reconnect_before_the_next_step() {
    Trial::new(dynamic(promoting()))
        .expect(&[(0, "LFF~O", Wait), (1, "LFFFO", InTable(Record::Settle))]);
}

#[test]
fn a_spare_with_other_data_than_the_leader_is_passed_over() {
    fn diverge(readings: &mut Readings, id: Id) {
        readings.get_mut(&id).unwrap().as_mut().unwrap().has_diverged = true;
    }
    let growing = || Trial::new(dynamic(wanting(ensemble(3, 5), 4)));
    Trial { twist: |readings| diverge(readings, 4), ..growing() }.expect(&[(
        0,
        "LFFOO",
        take(StepAction::Promote, 5),
    )]);
    let twist: fn(&mut Readings) = |readings| (1..=5).for_each(|id| diverge(readings, id));
    Trial { twist, ..growing() }.expect(&[(0, "LFFOO", take(StepAction::Promote, 4))]);
}

#[test]
fn one_odd_member_keeps_no_crashed_server_from_being_started() {
    let start = || OnHosts(Start(vec![4]));
    Trial::new(with_gone(ensemble(3, 4), 3)).expect(&[(0, "LFF.", start())]);
    Trial::new(ensemble(3, 5)).expect(&[(0, "LFF.X", start())]);
    let twist: fn(&mut Readings) = |readings| {
        let foreign = readings.get_mut(&5).unwrap().as_mut().unwrap();
        foreign.mode = Mode::Leader;
        foreign.servers.iter_mut().for_each(|server| server.hosts = vec!["elsewhere".into()]);
    };
    Trial { twist, ..Trial::new(ensemble(3, 5)) }.expect(&[(0, "LFFOO", Finish)]);
}

#[test]
fn a_newcomer_does_not_get_the_line_of_a_server_that_the_table_lacks() {
    let mut bed = dynamic(ensemble(3, 4));
    bed.group.holders.get_mut(&4).unwrap().admitted = false;
    let twist: fn(&mut Readings) = |readings| {
        for reading in readings.values_mut().flatten() {
            let (hosts, role) = (vec!["by-hand".to_owned()], Role::Observer);
            reading.servers.push(Server { id: 4, hosts, role, ..reading.servers[0].clone() });
        }
    };
    let mut seen = readings(&bed.group, "LFF.");
    twist(&mut seen);
    assert!(Survey::new(&bed.group, &seen).warnings[0].contains("at by-hand"));
    Trial { twist, ..Trial::new(bed) }.expect(&[(0, "LFF.", Finish)]);
}

#[test]
fn a_pinned_voter_that_is_gone_is_demoted_and_keeps_its_id() {
    let mut bed = with_gone(dynamic(ensemble(3, 4)), 3);
    bed.group.holders.get_mut(&3).unwrap().pinned = true;
    Trial::new(bed).expect(&[
        (0, "LF-O", Wait),
        (1, "LF-O", InTable(Record::Down(3))),
        (300, "LF-O", take(StepAction::Demote, 3)),
    ]);
}

#[test]
fn a_lost_majority_is_recorded_once_and_cleared() {
    let mut bed = ensemble(3, 3);
    bed.group.settings.heal = Some(table::Heal::Auto);
    Trial::new(bed).expect(&[
        (0, "---", InTable(Record::MajorityLost)),
        (0, "---", give_up("no majority")),
        (0, "LFF", InTable(Record::MajorityBack)),
        (0, "LFF", Finish),
    ]);
}

#[test]
fn no_step_is_taken_with_a_wrong_login() {
    let mut trial = Trial::new(with_down(dynamic(ensemble(3, 4)), 3));
    trial.run.note_login(Some("it needs a login".to_owned()));
    trial.expect(&[(300, "LF-O", give_up("it needs a login"))]);
}

/// Voters 1 to 3 of etcd, with 4 and 5 in reserve.
fn with_reserves() -> Testbed {
    let mut bed = ensemble(3, 5);
    bed.group.settings.kind = Some(Kind::Etcd);
    bed
}

#[test]
fn a_reserve_joins_only_once_the_dead_voter_is_off_the_list() {
    Trial::new(with_down(with_reserves(), 3)).expect(&[
        (300, "LF---", give_up("no spare")),
        (0, "LF-..", take(StepAction::Demote, 3)),
        (0, "lf-..", edit(ListEdit::SetRole(3, Role::Observer))),
        (0, "LF-..", InTable(Record::Dismiss(3))),
        (0, "LF-..", InTable(Record::Settle)),
        (0, "LF...", edit(ListEdit::AddObserver(4))),
    ]);
    Trial::new(with_reserves()).expect(&[(0, "LFF..", Finish)]);
}

#[test]
fn a_learner_that_cannot_be_started_gives_up_its_place() {
    let mut bed = wanting(with_reserves(), 4);
    bed.run(|draft| draft.admit(4)).unwrap();
    Trial { broken: vec![4], ..Trial::new(bed) }
        .expect(&[(0, "LFF..", OnHosts(Start(vec![4]))), (0, "LFF..", edit(ListEdit::Drop(4)))]);
}

#[test]
fn a_learner_whose_id_has_a_new_holder_is_dropped() {
    let twist: fn(&mut Readings) = |readings| {
        for reading in readings.values_mut().flatten() {
            let (hosts, role) = (vec!["terminated".to_owned()], Role::Observer);
            reading.servers.push(Server { id: 4, hosts, role, ..reading.servers[0].clone() });
        }
    };
    Trial { twist, ..Trial::new(with_reserves()) }.expect(&[(0, "LFF..", edit(ListEdit::Drop(4)))]);
}

#[test]
fn the_last_two_voters_restart_together_even_while_the_third_serves() {
    let demoting = || Trial::new(after_step(wanting(ensemble(3, 3), 2), None));
    let rehearsal = || OnHosts(Rehearse(vec![1, 2, 3]));
    demoting().expect(&[(0, "lff", rehearsal()), (0, "lff", OnHosts(Restart(vec![2, 1])))]);
    // An earlier run has left one of them outside.
    demoting().expect(&[
        (0, "l?f", Wait),
        (1, "l?f", InTable(Record::Down(2))),
        (0, "l?f", OnHosts(Restart(vec![2]))),
        (0, "l?f", rehearsal()),
        (0, "l?f", OnHosts(Restart(vec![1]))),
    ]);
}

#[test]
fn an_emptied_voter_is_asked_for_its_disk_and_keeps_its_vote_until_dead_after() {
    let emptied = || with_disk(with_disk(dynamic(ensemble(3, 3)), 3, 1, true), 3, 2, false);
    Trial::new(emptied()).expect(&[
        (0, "LF.", OnHosts(ShowDisks(vec![3]))),
        (299, "LF.", give_up("unless the disk of m3 (ID 3) turns up")),
        (1, "LF.", take(StepAction::Remove, 3)),
    ]);
    // Its files were deleted under a server that still runs.
    Trial::new(emptied()).expect(&[
        (300, "LFF", OnHosts(ShowDisks(vec![3]))),
        (0, "LFF", take(StepAction::Remove, 3)),
    ]);
}

#[test]
fn a_newcomer_shows_its_disk_before_a_terminated_voter_is_removed() {
    Trial::new(with_gone(with_disk(dynamic(ensemble(3, 4)), 3, 1, true), 3)).expect(&[
        (0, "LF-.", OnHosts(ShowDisks(vec![4]))),
        (0, "LF-.", take(StepAction::Remove, 3)),
    ]);
}

#[test]
fn the_successor_of_a_terminated_voter_is_not_stopped_once_its_name_is_no_longer_retired() {
    let mut bed = after_step(with_gone(ensemble(3, 4), 3), None);
    let unretire = Change::Unretire { minion: minion(3), earlier_fields: Default::default() };
    bed.run(|draft| draft.record(unretire)).unwrap();
    Trial::new(bed).expect(&[(0, "lfo", OnHosts(Restart(vec![4])))]);
}
