use nix::unistd::User;
use serde_json::json;

use crate::cli::Context;
use crate::cli::arguments::ChangeArgs;
use crate::cli::context::prepare_default_store;
use crate::cli::output::{Label, tell};
use crate::config::Location;
use crate::error::{Result, StoreFault, error};

#[derive(clap::Args)]
#[command(after_help = "\
Leaves a store that exists as it is, apart from --owner. It never starts over where a table was lost.

Examples:
  sudo idalloc init --owner salt
  idalloc init --store etcd://etcd1:2379,etcd2:2379,etcd3:2379/idalloc")]
pub struct Args {
    /// Give a local store to this user, the one that the Salt master runs as
    #[arg(long, value_name = "USER")]
    owner: Option<String>,
    /// Use a table that came back with an etcd snapshot, and put every group on hold
    #[arg(long, conflicts_with = "owner")]
    accept_restored: bool,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        if self.accept_restored {
            return self.accept(context);
        }
        let (allocator, location) = (context.allocator()?, context.location()?);
        let owner = self.owner.as_deref().map(find_user).transpose()?;
        let dry_run = self.change.dry_run;
        match (&location, owner) {
            (Location::Etcd(_), Some(_)) => {
                return Err(error!(Invalid, "--owner is for a local store")
                    .with_hint("on etcd, use a role"));
            }
            (Location::Local(directory), Some(owner)) if !dry_run => directory.give_to(&owner)?,
            (Location::Local(directory), None) if !dry_run => prepare_default_store(directory)?,
            _ => {}
        }
        let created = !dry_run && allocator.create()?;
        let (revision, note) = match allocator.read(|reader| reader.tip()) {
            Ok(_) if created => (0, format!("created a store at {location}")),
            Ok(tip) => (tip.revision, format!("there is a store at {location} already")),
            Err(error) if dry_run && error.is(StoreFault::Absent) => {
                (0, format!("would create a store at {location}"))
            }
            Err(error) => return Err(error),
        };
        if context.json() {
            context.out.json(&json!({"revision": revision, "changes": [], "created": created}));
        } else {
            tell(Label::Note, &note);
        }
        Ok(())
    }

    fn accept(&self, context: &Context) -> Result<()> {
        let Location::Etcd(url) = context.location()? else {
            return Err(error!(Invalid, "--accept-restored is for a store on etcd")
                .with_hint("for a local store, use `idalloc restore`"));
        };
        let outcome = context.changer(&self.change)?.accept_restored()?;
        if outcome.sealed.is_some() || context.json() {
            context.report(&outcome, &self.change, json!({"created": false}));
        }
        let verb = if self.change.dry_run { "would accept" } else { "accepted" };
        let note = format!("{verb} the store {url}, at revision {}", outcome.revision);
        context.out.footnote(Label::Note, &note);
        context.out.footnote(
            Label::Hint,
            "hosts may hold IDs that the snapshot does not know, also in newer groups. For each group, \
             `idalloc import --overwrite` the IDs on its hosts, then `idalloc group set GROUP --hold false`",
        );
        Ok(())
    }
}

fn find_user(name: &str) -> Result<User> {
    let user = User::from_name(name).ok().flatten();
    user.ok_or_else(|| {
        error!(Invalid, "there is no user {name:?}")
            .with_hint("name the user that the Salt master runs as")
    })
}
