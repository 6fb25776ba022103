//! Random commands agree with a model that is simple enough to be read as the specification.

use proptest::prelude::*;

use super::testbed::{Testbed, minion, seeded};
use super::{Attributes, Claim, Duration, Fence, Id, Range, Replacement, Reuse, Settings};
use crate::error::ErrorKind::{self, Conflict, Full, NotFound, Refused};

#[derive(Clone, Copy, Debug)]
enum Command {
    Assign(u32),
    AssignId(u32, Id),
    Release(u32),
    Replace(u32, u32),
    Rename(u32, u32),
    Configure(Rules),
    Wait(u64),
}

#[derive(Clone, Copy, Debug)]
struct Rules {
    last: Id,
    never: bool,
    cooldown: u64,
    hold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Slot {
    Fresh,
    Held(u32),
    Freed { by: u32, minute: u64, order: usize },
}

struct Model {
    /// By ID.
    slots: [Slot; 8],
    rules: Rules,
    minute: u64,
    /// By minion: who replaced it, until it holds an ID again.
    successors: [Option<u32>; 8],
}

impl Model {
    fn id_of(&self, who: u32) -> Option<Id> {
        (0..8).find(|&id| self.slots[id as usize] == Slot::Held(who))
    }

    /// Whom a freed ID is kept for.
    fn kept(&self, id: Id) -> Option<u32> {
        let Slot::Freed { by, minute, .. } = self.slots[id as usize] else { return None };
        (self.rules.never || self.minute < minute + self.rules.cooldown).then_some(by)
    }

    /// An ID goes back to its last holder only while the range has it.
    fn is_kept_for(&self, id: Id, who: u32) -> bool {
        self.kept(id) == Some(who) && (1..=self.rules.last).contains(&id)
    }

    fn is_held(&self, id: Id) -> bool {
        matches!(self.slots[id as usize], Slot::Held(_))
    }

    fn is_free(&self, id: Id) -> bool {
        (1..=self.rules.last).contains(&id) && !self.is_held(id) && self.kept(id).is_none()
    }

    fn last_id_of(&self, who: u32) -> Option<Id> {
        let order = |id: Id| match self.slots[id as usize] {
            Slot::Freed { by, order, .. } if by == who => Some((order, id)),
            _ => None,
        };
        (0..8).filter_map(order).max().map(|(_, id)| id)
    }

    fn seat(&mut self, who: u32, id: Id) -> Result<Option<Id>, ErrorKind> {
        self.slots[id as usize] = Slot::Held(who);
        self.successors[who as usize] = None;
        Ok(Some(id))
    }

    fn run(&mut self, command: Command, order: usize) -> Result<Option<Id>, ErrorKind> {
        match command {
            Command::Assign(who) => match self.id_of(who) {
                Some(id) => Ok(Some(id)),
                None if self.rules.hold => Err(Refused),
                None => {
                    let own = self.last_id_of(who).filter(|&id| self.is_kept_for(id, who));
                    self.seat(who, own.or((0..8).find(|&id| self.is_free(id))).ok_or(Full)?)
                }
            },
            Command::AssignId(who, id) => match self.id_of(who) {
                Some(held) if held == id => Ok(Some(id)),
                held if held.is_some() || self.is_held(id) => Err(Conflict),
                _ if self.is_free(id) || self.is_kept_for(id, who) => self.seat(who, id),
                _ => Err(Refused),
            },
            Command::Release(who) => Ok(self.id_of(who).inspect(|&id| {
                self.slots[id as usize] = Slot::Freed { by: who, minute: self.minute, order };
            })),
            Command::Replace(old, new)
                if self.successors[old as usize] == Some(new) && self.id_of(new).is_some() =>
            {
                Ok(None)
            }
            Command::Replace(old, new) | Command::Rename(old, new) => {
                let id = self.id_of(old).ok_or(NotFound)?;
                if old != new && self.id_of(new).is_some() {
                    return Err(Conflict);
                }
                if let Command::Replace(..) = command {
                    if self.rules.never || self.rules.hold {
                        return Err(Refused);
                    }
                    self.successors[old as usize] = Some(new);
                }
                self.seat(new, id).map(|_| None)
            }
            Command::Configure(rules) => {
                self.rules = rules;
                Ok(None)
            }
            Command::Wait(minutes) => {
                self.minute += minutes;
                Ok(None)
            }
        }
    }
}

impl Rules {
    fn settings(self) -> Settings {
        Settings {
            range: Some(Range::up_to(self.last)),
            reuse: self.never.then_some(Reuse::Never),
            cooldown: Some(Duration::minutes(self.cooldown)),
            hold: Some(self.hold),
            ..Settings::default()
        }
    }
}

fn run(testbed: &mut Testbed, command: Command) -> Result<Option<Id>, ErrorKind> {
    if let Command::Wait(minutes) = command {
        testbed.wait(minutes);
    }
    testbed.run(|draft| match command {
        Command::Assign(who) => draft.assign(&minion(who).into()).map(Some),
        Command::AssignId(who, id) => draft.assign(&Claim::new(minion(who)).id(id)).map(Some),
        Command::Release(who) => draft.release(&minion(who), &Fence::default()),
        Command::Replace(old, new) => draft
            .replace(&Replacement::new(&minion(old), &minion(new), Attributes::default()))
            .map(|_| None),
        Command::Rename(old, new) => draft.rename(&minion(old), &minion(new)).map(|()| None),
        Command::Configure(rules) => draft.configure(rules.settings()).map(|()| None),
        Command::Wait(_) => Ok(None),
    })
}

fn rules() -> impl Strategy<Value = Rules> {
    let rarely = || prop::bool::weighted(0.2);
    (1..7_u32, rarely(), 0..4_u64, rarely()).prop_map(|(last, never, cooldown, hold)| Rules {
        last,
        never,
        cooldown,
        hold,
    })
}

fn command() -> impl Strategy<Value = Command> {
    let who = || 0..8_u32;
    prop_oneof![
        6 => who().prop_map(Command::Assign),
        2 => (who(), 0..8_u32).prop_map(|(who, id)| Command::AssignId(who, id)),
        4 => who().prop_map(Command::Release),
        2 => (who(), who()).prop_map(|(old, new)| Command::Replace(old, new)),
        1 => (who(), who()).prop_map(|(old, new)| Command::Rename(old, new)),
        1 => rules().prop_map(Command::Configure),
        2 => (1..3_u64).prop_map(Command::Wait),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn commands_agree_with_the_model(rules in rules(), commands in prop::collection::vec(command(), 1..80)) {
        let mut testbed = Testbed::new(rules.settings());
        let mut model = Model { slots: [Slot::Fresh; 8], rules, minute: 0, successors: [None; 8] };
        for (order, &command) in commands.iter().enumerate() {
            prop_assert_eq!(run(&mut testbed, command), model.run(command, order), "{:?}", command);
            for who in 0..8 {
                prop_assert_eq!(testbed.group.find(&minion(who)).map(|(id, _)| id), model.id_of(who));
            }
        }
        testbed.assert_replays();
    }
}
