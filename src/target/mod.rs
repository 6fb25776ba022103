//! Salt's targeting language, as a minion evaluates it. No I/O.
//!
//! A valid target selects exactly whom Salt selects, quirks included. What Salt merely logs as
//! invalid is refused, because there `not G@os` matches everyone.

mod compound;
mod facts;
mod glob;
mod index;
#[cfg(test)]
mod index_tests;
mod nodegroups;
mod python_regex;
mod regex;
mod subdict;
mod term;

use compound::Expression;
pub use facts::{Dict, Facts, Known, Lack, MAX_FACT_VALUES};
pub use glob::Glob;
pub use index::TargetIndex;
pub use nodegroups::{
    Nodegroups, add_used_by as add_nodegroups_used_by, read_section as read_nodegroups_section,
    size as size_of_nodegroups,
};
use term::Term;

use crate::error::{Result, error};

const MAX_BYTES: usize = 64 * 1024;
const MAX_COMPILED_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 32;
/// The best known key with colons. A term that names it gets its warning before any facts are seen.
const AUTO_SCALING_TAG: &str = "aws:autoscaling:groupName";

/// Salt's names for the ways to read a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum TargetType {
    Compound,
    Glob,
    Pcre,
    List,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    PillarExact,
    Ipcidr,
    Nodegroup,
}

/// An expression that says who belongs.
#[derive(Debug)]
pub struct Target {
    expression: Expression,
    nodegroups: Nodegroups,
    warnings: Vec<String>,
    needs_grains: bool,
    needs_pillar: bool,
}

impl Target {
    pub fn compound(text: &str, nodegroups: &Nodegroups) -> Result<Self> {
        Self::parse(text, TargetType::Compound, ':', nodegroups)
    }

    /// `delimiter` separates the keys for the grain and pillar types.
    pub fn parse(
        text: &str,
        kind: TargetType,
        delimiter: char,
        known: &Nodegroups,
    ) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(error!(Invalid, "the target has {} bytes", text.len())
                .with_hint("the limit is 64 KiB; select by a grain instead of listing names"));
        }
        let mut expansion = nodegroups::Expansion::new(known);
        let expression = match kind {
            TargetType::Compound => compound::parse(text, &mut expansion)?,
            TargetType::Nodegroup => compound::parse_nodegroup(text, &mut expansion)?,
            _ => Expression::Term(Term::parse(kind, text, delimiter)?),
        };
        let needs = |lack| expression.terms().iter().any(|term| term.needs() == Some(lack));
        let mut target = Self {
            needs_grains: needs(Lack::Grains),
            needs_pillar: needs(Lack::Pillar),
            expression,
            nodegroups: expansion.used,
            warnings: expansion.warnings,
        };
        target.warnings.extend(target.warning_about_key(AUTO_SCALING_TAG));
        Ok(target)
    }

    /// Which facts this target needs and does not find. Without them, `not G@...` would match.
    pub fn lack(&self, facts: &Facts) -> Option<Lack> {
        self.lack_in(facts.known())
    }

    pub fn lack_in(&self, known: Known) -> Option<Lack> {
        if self.needs_grains && !known.grains {
            Some(Lack::Grains)
        } else if self.needs_pillar && !known.pillar {
            Some(Lack::Pillar)
        } else {
            None
        }
    }

    pub fn needs_facts(&self) -> bool {
        self.needs_grains || self.needs_pillar
    }

    /// Fails if a regular expression runs past its budget: that is no answer either way.
    pub fn matches(&self, minion: &str, facts: &Facts) -> Result<bool> {
        self.expression.matches(minion, facts)
    }

    /// Refuses a term such as `P@os:*`. It is valid only where the key holds a map, and elsewhere
    /// matching it fails.
    pub fn ensure_valid_for_any_facts(&self) -> Result<()> {
        if self.expression.terms().into_iter().any(Term::needs_map) {
            return Err(error!(Invalid, "a pattern of `*` alone is no regular expression")
                .with_hint("after P@ or J@, write KEY:.* for any value; G@ and I@ take KEY:*"));
        }
        Ok(())
    }

    /// Refuses a regular expression that compiles for ASCII text only.
    pub fn ensure_valid_for_any_text(&self) -> Result<()> {
        self.expression.terms().into_iter().try_for_each(|term| match term {
            Term::Regex(regex) => regex.compile_for_any_text(),
            Term::Grain(subdict) | Term::Pillar(subdict) => subdict.compile_for_any_text(),
            Term::Glob(_) | Term::List(_) | Term::Network(_) => Ok(()),
        })
    }

    /// The nodegroups that the target uses.
    pub fn nodegroups(&self) -> &Nodegroups {
        &self.nodegroups
    }

    /// Valid parts that probably do not mean what their author thinks.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Warns of a term that is meant for this grain, and can never match it.
    pub fn warning_about_key(&self, key: &str) -> Option<String> {
        let advice = self.expression.terms().into_iter().find_map(|term| match term {
            Term::Grain(subdict) => subdict.with_other_delimiter(key),
            _ => None,
        })?;
        Some(format!("Salt takes each colon in the key {key} as a delimiter; write `{advice}`"))
    }
}
