//! Finding the few of many targets that a minion may match, without trying the others.
//!
//! A *clue* is some text that every minion which matches a term must have. The index only rules
//! targets out. Whether one of the rest matches is still decided by the target itself.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::compound::Expression;
use super::facts::python_str;
use super::term::Term;
use super::{Facts, Lack, Target};
use crate::error::{Result, error};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Clue {
    InName(String),
    /// A word somewhere under this top-level key of the grains or the pillar.
    InFact(Lack, String, String),
}

/// Positions in the list of targets that the index was made from.
type Positions = Vec<usize>;

pub struct TargetIndex {
    without_clues: Positions,
    name_parts: AhoCorasick,
    /// In the order of the patterns of `name_parts`.
    by_name_part: Vec<Positions>,
    /// By key, then by word.
    by_grain: HashMap<String, HashMap<String, Positions>>,
    by_pillar: HashMap<String, HashMap<String, Positions>>,
}

impl TargetIndex {
    pub fn new(targets: &[&Target]) -> Result<Self> {
        let mut uses = HashMap::new();
        let terms = targets.iter().flat_map(|target| target.expression.terms());
        for clue in terms.flat_map(choices_of).flatten() {
            *uses.entry(clue).or_default() += 1;
        }
        let (mut without_clues, mut by_name) = (Vec::new(), HashMap::<_, Positions>::new());
        let [mut by_grain, mut by_pillar] = [(); 2].map(|()| HashMap::<_, HashMap<_, _>>::new());
        for (at, target) in targets.iter().enumerate() {
            let Some(clues) = best_clues(&target.expression, &uses) else {
                without_clues.push(at);
                continue;
            };
            for clue in clues {
                let positions = match clue {
                    Clue::InName(part) => by_name.entry(part).or_default(),
                    Clue::InFact(half, key, word) => {
                        let keys =
                            if half == Lack::Grains { &mut by_grain } else { &mut by_pillar };
                        keys.entry(key).or_default().entry(word).or_default()
                    }
                };
                positions.push(at);
            }
        }
        let (parts, by_name_part): (Vec<_>, _) = by_name.into_iter().unzip();
        let name_parts = AhoCorasick::new(parts).map_err(|_| {
            error!(Invalid, "the targets list too many names").with_hint("select by a grain")
        })?;
        Ok(Self { without_clues, name_parts, by_name_part, by_grain, by_pillar })
    }

    /// The positions of all targets that the minion matches, and perhaps of some more. Sorted.
    pub fn candidates(&self, minion: &str, facts: &Facts) -> Positions {
        let mut found = self.without_clues.clone();
        for hit in self.name_parts.find_overlapping_iter(minion) {
            found.extend(&self.by_name_part[hit.pattern()]);
        }
        for (half, by_key) in [(&facts.grains, &self.by_grain), (&facts.pillar, &self.by_pillar)] {
            for (key, value) in half.iter().flatten() {
                let Some(by_word) = by_key.get(key) else { continue };
                for_each_text(value, &mut |text| {
                    found.extend(
                        words(&text.to_lowercase()).filter_map(|it| by_word.get(it)).flatten(),
                    );
                });
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// Clues of which a minion needs one to match. `None` if any minion may match.
///
/// Where there is a choice, it takes those that the fewest terms use: in `G@env:prod and
/// G@roles:zk`, every target may have the same first term.
fn best_clues(expression: &Expression, uses: &HashMap<Clue, usize>) -> Option<Vec<Clue>> {
    let cost = |clues: &Vec<Clue>| clues.iter().map(|clue| uses[clue]).sum::<usize>();
    match expression {
        Expression::Term(term) => choices_of(term).into_iter().min_by_key(cost),
        Expression::Not(_) => None,
        Expression::All(parts) => {
            parts.iter().filter_map(|part| best_clues(part, uses)).min_by_key(cost)
        }
        Expression::Any(parts) => {
            let each: Option<Vec<_>> = parts.iter().map(|part| best_clues(part, uses)).collect();
            Some(each?.concat())
        }
    }
}

/// Lists of clues. A minion that matches the term has one clue of every list.
fn choices_of(term: &Term) -> Vec<Vec<Clue>> {
    let in_name = |part: &str| (!part.is_empty()).then(|| Clue::InName(part.to_owned()));
    let (half, subdict) = match term {
        Term::Glob(glob) => {
            return glob.literal_parts().iter().filter_map(|it| Some(vec![in_name(it)?])).collect();
        }
        Term::Regex(regex) => {
            return Vec::from_iter(in_name(regex.literal_start()).map(|it| vec![it]));
        }
        Term::List(names) => {
            let names = names[1..names.len() - 1].split(',');
            return Vec::from_iter(names.map(in_name).collect::<Option<Vec<_>>>());
        }
        Term::Network(_) => return Vec::new(),
        Term::Grain(subdict) => (Lack::Grains, subdict),
        Term::Pillar(subdict) => (Lack::Pillar, subdict),
    };
    let Some((key, delimiter, rest)) = subdict.as_plain_text() else { return Vec::new() };
    if is_in_word(delimiter) {
        return Vec::new();
    }
    // Only the facts tell where the keys end and the value begins, so each word may be either.
    // But a number before the end may be a position in a list, which the facts do not spell out.
    let rest = rest.to_lowercase();
    let last = rest.rsplit(|c| !is_in_word(c)).next();
    let spelled = words(&rest).filter(|word| Some(*word) == last || word.parse::<isize>().is_err());
    spelled.map(|word| vec![Clue::InFact(half, key.to_owned(), word.to_owned())]).collect()
}

/// Every key and value that Salt may compare with a pattern.
fn for_each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::Object(dict) => {
            for (key, inner) in dict {
                visit(key);
                for_each_text(inner, visit);
            }
        }
        Value::Array(items) => {
            for item in items {
                // An item of a list is also compared as Python prints it.
                if item.is_object() || item.is_array() {
                    visit(&python_str(item));
                }
                for_each_text(item, visit);
            }
        }
        scalar => visit(&python_str(scalar)),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}
