//! Any commit of any history is undone exactly, or not at all.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::testbed::{Testbed, minion, seeded};
use super::undo::is_alike;
use super::*;
use crate::error::{ErrorKind, Result};

/// One of the things that an operator or a pass can do, to minions `a` and `b`.
fn act(draft: &mut Draft, (kind, a, b): (u8, u32, u32)) -> Result<()> {
    let (one, other) = (minion(a), minion(b));
    let address = |n| format!("host{n}").parse().unwrap();
    let id = draft.group().find(&one).map(|(id, _)| id);
    match (kind, id) {
        (0, _) => draft.assign(&Claim::new(one)).map(drop),
        (1, _) => draft.assign(&Claim::new(one).address(address(b))).map(drop),
        (2, _) => draft.assign(&Claim::new(one).instance(format!("i-{b}").parse()?)).map(drop),
        (3, _) => draft.release(&one, &Fence::default()).map(drop),
        (4, _) => draft.replace(&Replacement::new(&one, &other, Attributes::default())).map(drop),
        (5, _) => draft.rename(&one, &other),
        (6, _) => draft.set_pinned(&one, b % 2 == 0),
        (7, Some(id)) if !draft.group().may_vote(id) => draft.free(id, Left::Unlisted),
        (8, Some(id)) => {
            let (since, basis) = (draft.now(), Basis::default());
            draft.record(Change::Missing { minion: one, id, since, basis })
        }
        _ => Ok(()),
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn an_undo_restores_the_holders_or_refuses(
        commits in prop::collection::vec(prop::collection::vec((0..9u8, 1..6u32, 1..6u32), 1..3), 1..14),
        voters in 0..3u8,
    ) {
        let mut bed = Testbed::new(Settings { voters: voters.try_into().ok(), ..Settings::default() });
        let mut reversals = Vec::<Reversal>::new();
        for acts in commits {
            let before = bed.group.clone();
            if bed.run(|draft| acts.iter().try_for_each(|&it| act(draft, it))).is_ok() {
                for event in bed.last_events() {
                    reversals.iter_mut().for_each(|earlier| earlier.note_later(&event.change));
                }
                reversals.push(Reversal::new(before, bed.group.clone()));
            }
        }
        for (index, reversal) in reversals.iter().enumerate() {
            let mut undone = bed.clone();
            if let Err(kind) = undone.run(|draft| draft.undo(reversal, None)) {
                prop_assert!(matches!(kind, ErrorKind::Conflict | ErrorKind::Refused));
                prop_assert!(voters > 0 || index + 1 < reversals.len(), "the last commit was refused");
                continue;
            }
            undone.assert_replays();
            let once = undone.group.clone();
            prop_assert!(undone.run(|draft| draft.undo(reversal, None)).is_ok(), "a repeat was refused");
            prop_assert_eq!(&undone.group, &once);
            prop_assert_eq!(undone.group.voters().or(bed.group.voters()), undone.group.voters());
            let groups = [&reversal.before, &reversal.after, &bed.group, &undone.group];
            for id in BTreeSet::from_iter(groups.iter().flat_map(|group| group.holders.keys())) {
                let [before, after, now, result] = groups.map(|group| group.holders.get(id));
                if is_alike(before, after) {
                    prop_assert_eq!(result, now);
                    continue;
                }
                let essentials = |it: &Holder| (it.minion.clone(), it.address.clone(), it.proof.clone(), it.pinned);
                prop_assert_eq!(result.map(essentials), before.map(essentials));
                // No machine that got the ID in a later commit has lost it.
                prop_assert!(now == after || now == result, "{now:?} lost ID {id}");
            }
        }
    }
}

#[test]
fn an_undo_does_not_overfill_a_group() {
    let mut bed = Testbed::new(Settings { range: "1-5000".parse().ok(), ..Settings::default() });
    let assign = |draft: &mut Draft, n| draft.assign(&Claim::new(minion(n)).id(n)).map(drop);
    bed.run(|draft| {
        draft.index_holders();
        (1..=MAX_HOLDERS as u32).try_for_each(|n| assign(draft, n))
    })
    .unwrap();
    let before = bed.group.clone();
    bed.run(|draft| draft.release(&minion(1), &Fence::default())).unwrap();
    let reversal = Reversal::new(before, bed.group.clone());
    bed.run(|draft| assign(draft, 5000)).unwrap();
    assert_eq!(bed.run(|draft| draft.undo(&reversal, None)), Err(ErrorKind::Full));
}
