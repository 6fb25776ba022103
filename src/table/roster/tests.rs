//! Whatever operators and inventories do, the published voters change one at a time.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::error::{ErrorKind, Result};
use crate::reconcile::{Input, Inventory, Machine, Options, State, run_passes};
use crate::table::testbed::{Testbed, minion, seeded};
use crate::table::{
    Claim, Draft, Duration, Fence, Group, Id, ImportOptions, ImportedRole, Replacement, Running,
    Settings, Step, StepAction,
};

#[derive(Clone, Debug)]
enum Command {
    Assign(u32),
    Release(u32),
    Replace(u32, u32, bool),
    Rename(u32, u32),
    Import(u32, Id, ImportedRole),
    Configure(Option<u8>),
    /// By minion: absent, terminated, or alive as one of two instances.
    Reconcile(Vec<u8>, bool),
    Step(Option<u32>),
    Settle,
}

fn claim(who: u32) -> Claim {
    Claim::new(minion(who)).address(format!("h{who}").parse().unwrap())
}

fn settings(voters: Option<u8>) -> Settings {
    Settings { voters: voters.and_then(|count| count.try_into().ok()), ..Settings::default() }
}

fn run(command: &Command, draft: &mut Draft) -> Result<()> {
    match *command {
        Command::Assign(who) => draft.assign(&claim(who)).map(drop),
        Command::Release(who) => draft.release(&minion(who), &Fence::default()).map(drop),
        Command::Replace(old, new, destroyed) => {
            let attributes = claim(new).attributes;
            draft
                .replace(&Replacement {
                    destroyed,
                    ..Replacement::new(&minion(old), &minion(new), attributes)
                })
                .map(drop)
        }
        Command::Rename(old, new) => draft.rename(&minion(old), &minion(new)),
        Command::Import(who, id, role) => draft.import(
            &[Running {
                minion: minion(who),
                id,
                address: claim(who).attributes.address,
                instance: None,
                role,
            }],
            ImportOptions { overwrite: true, force: true, ..ImportOptions::default() },
        ),
        Command::Configure(voters) => draft.configure(settings(voters)),
        Command::Reconcile(ref fates, at_once) => {
            let machines =
                (0..).zip(fates).filter(|(_, fate)| **fate > 0).map(|(who, fate)| Machine {
                    state: if *fate == 1 { State::Terminated } else { State::Running },
                    instance: format!("i-{who}-{}", *fate == 2).parse().ok(),
                    ..Machine::named(minion(who))
                });
            let inventory = Inventory::new(vec![Input {
                date: draft.now(),
                machines: machines.collect(),
                ..Input::default()
            }]);
            let options = Options {
                grace: at_once.then_some(Duration::ZERO),
                named: true,
                force: true,
                target: None,
            };
            run_passes(vec![draft], &inventory, &options).map(drop)
        }
        Command::Step(named) => {
            draft.step(named.map(minion).map(crate::table::Named::Remove).as_ref()).map(drop)
        }
        Command::Settle => draft.settle(),
    }
}

fn command() -> impl Strategy<Value = Command> {
    let who = || 0..7_u32;
    let role = prop::sample::select(vec![
        ImportedRole::Voter,
        ImportedRole::Observer,
        ImportedRole::Unknown,
    ]);
    prop_oneof![
        12 => who().prop_map(Command::Assign),
        2 => who().prop_map(Command::Release),
        2 => (who(), who(), any::<bool>()).prop_map(|(old, new, destroyed)| Command::Replace(old, new, destroyed)),
        1 => (who(), who()).prop_map(|(old, new)| Command::Rename(old, new)),
        1 => (who(), 1..8_u32, role).prop_map(|(who, id, role)| Command::Import(who, id, role)),
        3 => prop::option::weighted(0.9, 1..6_u8).prop_map(Command::Configure),
        3 => (prop::collection::vec(0..12_u8, 7), any::<bool>()).prop_map(|(fates, at_once)| Command::Reconcile(fates, at_once)),
        10 => prop::option::weighted(0.2, who()).prop_map(Command::Step),
        8 => Just(Command::Settle),
    ]
}

/// A voter is an ID on one machine, so a new generation is another voter.
fn voters(testbed: &Testbed) -> BTreeSet<(Id, u64)> {
    let ids = testbed.group.voters().into_iter().flatten();
    ids.map(|id| (*id, testbed.group.holders[id].generation)).collect()
}

/// Runs the commands, and returns the steps that were taken.
fn check(commands: &[Command]) -> Result<Vec<StepAction>, TestCaseError> {
    let mut testbed = Testbed::new(settings(Some(3)));
    let mut taken = Vec::new();
    for command in commands {
        let (before, old) = (testbed.group.clone(), voters(&testbed));
        testbed.wait(4);
        let outcome = testbed.run(|draft| run(command, draft));
        let new = voters(&testbed);
        let Some(roster) = &before.roster else { continue };
        let after = testbed.group.roster.as_ref().unwrap();
        if matches!(command, Command::Step(None)) && is_promotion_due(&before) {
            prop_assert!(outcome.is_ok() && new.len() == old.len() + 1, "nobody was promoted");
        }
        prop_assert!(after.founders.is_subset(&roster.founders));
        if old == new || matches!(command, Command::Import(..)) {
            continue;
        }
        prop_assert!(roster.is_settled() && !after.is_settled());
        match command {
            Command::Replace(_, _, true) => prop_assert_eq!(&after.voters, &roster.voters),
            Command::Step(_) => {
                prop_assert_eq!((&old ^ &new).len(), 1);
                prop_assert!((&new - &old).iter().all(|(id, _)| !before.holders[id].is_marked()));
            }
            _ => prop_assert!(false, "{command:?} changed the voters from {old:?} to {new:?}"),
        }
        taken.extend(after.pending.as_ref().map(|step| step.action));
    }
    testbed.assert_replays();
    Ok(taken)
}

/// A settled roster is short of voters, nobody is missing, and an observer has its own address.
fn is_promotion_due(group: &Group) -> bool {
    let roster = group.roster.as_ref().unwrap();
    let addresses: BTreeSet<_> = group.holders.values().map(|holder| &holder.address).collect();
    roster.is_settled()
        && roster.voters.len() < group.wanted_voters().unwrap().min(group.holders.len())
        && group.holders.values().all(|holder| !holder.is_marked() && holder.address.is_some())
        && addresses.len() == group.holders.len()
}

#[test]
fn voters_change_one_at_a_time() {
    let taken = RefCell::new(Vec::new());
    let outcome =
        TestRunner::new(seeded()).run(&prop::collection::vec(command(), 1..120), |list| {
            taken.borrow_mut().extend(check(&list)?);
            Ok(())
        });
    outcome.unwrap();
    // Refusing every step would keep the rule too.
    for action in [StepAction::Remove, StepAction::Promote, StepAction::Demote, StepAction::Replace]
    {
        let count = taken.borrow().iter().filter(|taken| **taken == action).count();
        assert!(count >= 20, "{action:?} was taken only {count} times");
    }
}

#[test]
fn a_step_without_a_majority_is_refused_with_the_numbers() {
    let mut testbed = Testbed::new(settings(Some(3)));
    for who in 1..=4 {
        testbed.run(|draft| draft.assign(&claim(who))).unwrap();
    }
    let step = Step { action: StepAction::Promote, id: 4, minion: minion(4) };
    assert_eq!(
        testbed.group.ensure_majorities(&step, |id| id != 3 && id != 4).unwrap_err().to_string(),
        "cannot promote m4: group g would then need 3 of its 4 voters, and only 2 would be up; \
         down: m3 (ID 3), m4 (ID 4)"
    );
}

#[test]
fn a_voter_that_is_down_does_not_count_when_another_is_replaced() {
    let mut testbed = Testbed::new(settings(Some(3)));
    for who in 1..=3 {
        testbed.run(|draft| draft.assign(&claim(who))).unwrap();
    }
    testbed.run(Draft::settle).unwrap();
    let replacement = Replacement::new(&minion(3), &minion(4), claim(4).attributes);
    let replacement = Replacement { destroyed: true, ..replacement };

    testbed.run(|draft| draft.mark_down(2)).unwrap();
    assert_eq!(testbed.run(|draft| draft.replace(&replacement)), Err(ErrorKind::Refused));
    testbed.run(|draft| draft.mark_up(2)).unwrap();
    assert_eq!(testbed.run(|draft| draft.replace(&replacement)), Ok(3));
}
