//! The index must never rule out a target that matches, and must rule out most others.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Facts, Nodegroups, Target, TargetIndex};

const WORDS: [&str; 12] = ["a", "b", "A", "0", "1", "-1", "a:b", "a|0", "true", "ΑΣ", "{}", ""];

fn word(random: &mut Rng) -> &'static str {
    WORDS[random.usize(..WORDS.len())]
}

fn value(random: &mut Rng, depth: u32) -> Value {
    match random.u32(..if depth == 0 { 3 } else { 7 }) {
        0 => [json!(true), json!(0), json!(-1), json!(null)][random.usize(..4)].clone(),
        1 | 2 => word(random).into(),
        3 | 4 => (0..random.u32(..4)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.u32(..4)).map(|_| (word(random), value(random, depth - 1))).collect(),
    }
}

fn name(random: &mut Rng, letters: &str) -> String {
    (0..random.u32(1..5))
        .map(|_| random.choice(letters.as_bytes()).map_or('a', |&c| c.into()))
        .collect()
}

fn target(random: &mut Rng, depth: u32) -> String {
    let path = |random: &mut Rng, delimiter: &str| {
        Vec::from_iter((0..random.u32(1..4)).map(|_| word(random))).join(delimiter)
    };
    match random.u32(..if depth == 0 { 7 } else { 10 }) {
        0 => name(random, "ab*?[],"),
        1 => format!("L@{}", name(random, "ab,")),
        2 => format!("E@{}", name(random, "aab^*?|.+")),
        3 => format!("G@a:{}", path(random, ":")),
        4 => format!("I@b:{}", path(random, ":")),
        5 => format!("G|@a|{}", path(random, "|")),
        6 => format!("G0@a0{}", path(random, "0")),
        7 => format!("not ( {} )", target(random, depth - 1)),
        8 => format!("( {} and {} )", target(random, depth - 1), target(random, depth - 1)),
        _ => format!("( {} or {} )", target(random, depth - 1), target(random, depth - 1)),
    }
}

fn parse(text: &str) -> Option<Target> {
    Target::compound(text, &Nodegroups::new()).ok()
}

#[test]
fn every_target_that_matches_is_a_candidate() {
    let random = &mut Rng::with_seed(7);
    let texts = Vec::from_iter((0..600).map(|n| target(random, n % 3)));
    let (texts, targets): (Vec<_>, Vec<_>) =
        texts.iter().filter_map(|text| Some((text, parse(text)?))).unzip();
    let index = TargetIndex::new(&Vec::from_iter(&targets)).unwrap();
    let mut matched_by_facts = 0;
    for _ in 0..600 {
        let facts = json!({"grains": {"a": value(random, 3)}, "pillar": {"b": value(random, 3)}});
        let (minion, facts) = (name(random, "ab,"), serde_json::from_value(facts).unwrap());
        let candidates = index.candidates(&minion, &facts);
        for (at, target) in targets.iter().enumerate() {
            if target.matches(&minion, &facts).unwrap() {
                assert!(candidates.contains(&at), "{} on {minion}, {facts:?}", texts[at]);
                matched_by_facts += usize::from(texts[at].starts_with(['G', 'I']));
            }
        }
    }
    assert!(matched_by_facts > 500, "{matched_by_facts}");
}

#[test]
fn of_many_usual_targets_only_the_right_one_is_tried() {
    let grains = json!({"env": "prod", "roles": ["web", "g17"], "in": {"g17": true}, "shard": 17});
    let facts: Facts = serde_json::from_value(json!({"grains": grains})).unwrap();
    for form in [
        "g#-*.example.com",
        "*-node#.*",
        "E@^g#-.+",
        "L@g#-node#.example.com,other#",
        "G@roles:G#",
        "G@in:g#:True",
        "G@shard:#",
        "G@env:prod and G@roles:g# and not *.test",
        "G@roles:g# or g#-*",
    ] {
        let target = |n: usize| parse(&form.replace('#', &n.to_string())).unwrap();
        let targets = Vec::from_iter((0..100).map(target));
        let index = TargetIndex::new(&Vec::from_iter(&targets)).unwrap();
        assert_eq!(index.candidates("g17-node17.example.com", &facts), [17], "{form}");
    }
}
