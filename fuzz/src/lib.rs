//! Writes random source code from a grammar that tracks what is in scope.
//!
//! In a grammar, `[symbol]` heads a list of rules, and each rule is `weight name: template`. A dot
//! after the weight marks a rule that may be used when there is no room left. An indented line
//! continues the one before it. In a template:
//!
//! | Text | Meaning |
//! | --- | --- |
//! | `@symbol` | any rule of that symbol |
//! | `?kind` | one thing of that kind that is in scope; without any, the rule is not used |
//! | `#0` to `#9` | a new name |
//! | `` `+a,b text` `` | brings `text` into scope with the kinds `a` and `b`, until the enclosing bracket closes |
//! | `` `-a b` `` | likewise hides the kinds whose names start with `a` or `b` |

mod batch;
mod gradients;

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;

pub use batch::batch;
pub use gradients::gradient_batch;

/// A symbol with more room than this does not end at once.
const AMPLE_ROOM: usize = 3;

struct Rule {
    name: &'static str,
    weight: u32,
    is_last_resort: bool,
    template: String,
}

#[derive(Clone, Default)]
struct Scope {
    /// Each thing that a template can use, with its kind.
    things: Vec<(String, String)>,
    nest: Nest,
}

/// How many things of the kinds `y` or `each_y`, and `x` or `each_x`, have come into a scope, hidden or
/// not. Each stands for a loop round it.
pub type Nest = [u32; 2];

pub struct Generator {
    rules: HashMap<&'static str, Vec<Rule>>,
    /// How often the rules of each name have been used.
    pub counts: BTreeMap<&'static str, usize>,
    /// How many rules the last text has in each nest of loops, which tells how long it would run.
    pub nests: BTreeMap<Nest, usize>,
    /// The rule that the next use of this symbol must take.
    forced: Option<(&'static str, usize)>,
    random: Rng,
    names: usize,
}

impl Generator {
    /// # Panics
    /// If the grammar is malformed.
    pub fn new(grammar: &'static str) -> Self {
        let (mut rules, mut symbol) = (HashMap::<_, Vec<Rule>>::new(), "");
        for line in grammar.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
            if let Some(heading) = line.strip_prefix('[') {
                symbol = heading.trim_end_matches(']');
            } else if line.starts_with(' ') {
                let rule = rules.get_mut(symbol).and_then(|rules| rules.last_mut());
                rule.expect("a rule comes before its continuation").template +=
                    &format!("\n{line}");
            } else {
                let (weight, rest) = line.split_once(' ').expect("a rule starts with a weight");
                let (name, template) = rest.split_once(':').expect("a rule has a name");
                rules.entry(symbol).or_default().push(Rule {
                    name,
                    weight: weight.trim_end_matches('.').parse().expect("a weight is a number"),
                    is_last_resort: weight.ends_with('.'),
                    template: template.trim().into(),
                });
            }
        }
        let counts = rules.values().flatten().map(|rule| (rule.name, 0)).collect();
        Self {
            rules,
            counts,
            nests: BTreeMap::new(),
            forced: None,
            random: Rng::with_seed(0),
            names: 0,
        }
    }

    /// The same text for the same arguments. It takes about `room` rules, and those that end them.
    pub fn write(&mut self, symbol: &str, room: usize, seed: u64) -> String {
        (self.random, self.names) = (Rng::with_seed(seed), 0);
        self.nests.clear();
        self.symbol(symbol, room, &Scope::default())
    }

    pub fn rules_of(&self, symbol: &str) -> usize {
        self.rules[symbol].len()
    }

    /// Makes the next use of `symbol` take the rule at this position.
    pub fn force(&mut self, symbol: &'static str, position: usize) {
        self.forced = Some((symbol, position));
    }

    fn symbol(&mut self, symbol: &str, room: usize, scope: &Scope) -> String {
        let mut usable: Vec<_> = self.rules[symbol].iter().collect();
        usable.retain(|rule| {
            words_after('?', &rule.template)
                .all(|kind| scope.things.iter().any(|(it, _)| it == kind))
        });
        if let Some((_, position)) = self.forced.take_if(|(forced, _)| *forced == symbol) {
            usable = vec![&self.rules[symbol][position]];
        }
        let is_apt = |rule: &&Rule| match room {
            0 => rule.is_last_resort,
            1..=AMPLE_ROOM => true,
            _ => !rule.is_last_resort,
        };
        if usable.iter().any(is_apt) {
            usable.retain(is_apt);
        }
        let mut ticket = self.random.u32(..usable.iter().map(|rule| rule.weight).sum::<u32>());
        let wins =
            |rule: &&Rule| ticket.checked_sub(rule.weight).map(|rest| ticket = rest).is_none();
        let rule =
            usable.into_iter().find(wins).expect("the ticket is below the sum of the weights");
        *self.counts.entry(rule.name).or_default() += 1;
        *self.nests.entry(scope.nest).or_default() += 1;

        let mut text = rule.template.clone();
        for digit in 0..10 {
            let placeholder = format!("#{digit}");
            self.names += usize::from(text.contains(&placeholder));
            text = text.replace(&placeholder, &format!("v{}", self.names));
        }
        let text = self.with_picks(&text, scope);
        self.expand(&text, room.saturating_sub(1), scope.clone())
    }

    /// Replaces each `?kind`, and by one thing wherever the same kind is named.
    fn with_picks(&mut self, template: &str, scope: &Scope) -> String {
        let (mut pieces, mut picks) = (template.split('?'), HashMap::new());
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (kind, rest) in pieces.map(split_word) {
            let things: Vec<_> = scope.things.iter().filter(|(it, _)| it == kind).collect();
            // The larger of two draws favours what was declared last.
            let draw = || self.random.usize(..things.len()).max(self.random.usize(..things.len()));
            text += &things[*picks.entry(kind).or_insert_with(draw)].1;
            text += rest;
        }
        text
    }

    fn expand(&mut self, template: &str, room: usize, mut scope: Scope) -> String {
        let outside_directives: String = template.split('`').step_by(2).collect();
        // Statements, whose symbols are words, get more room than values, whose symbols are letters.
        let shares: Vec<_> = words_after('@', &outside_directives)
            .map(|symbol| self.random.usize(1..4) * if symbol.len() > 1 { 4 } else { 1 })
            .collect();
        let total = shares.iter().sum::<usize>().max(1);
        let (mut shares, mut outer) = (shares.into_iter(), Vec::new());
        let (mut text, mut rest) = (String::new(), template);
        while let Some(next) = rest.chars().next() {
            rest = &rest[next.len_utf8()..];
            match next {
                '@' if !split_word(rest).0.is_empty() => {
                    let (symbol, share) = (split_word(rest).0, shares.next().unwrap_or(0));
                    let room = (room * share + self.random.usize(..total)) / total;
                    text += &self.symbol(symbol, room, &scope);
                    rest = &rest[symbol.len()..];
                }
                '`' => {
                    let (directive, after) = rest.split_once('`').expect("a directive is closed");
                    apply(directive, &mut scope);
                    self.nests.entry(scope.nest).or_insert(1);
                    rest = after.trim_start_matches(' ');
                }
                _ => {
                    match next {
                        '(' | '[' | '{' => outer.push(scope.clone()),
                        ')' | ']' | '}' => scope = outer.pop().expect("brackets are balanced"),
                        _ => {}
                    }
                    text.push(next);
                }
            }
        }
        text
    }
}

fn apply(directive: &str, scope: &mut Scope) {
    if let Some(hidden) = directive.strip_prefix('-') {
        scope.things.retain(|(kind, _)| !hidden.split(' ').any(|start| kind.starts_with(start)));
    } else {
        let (kinds, text) = directive[1..].split_once(' ').unwrap_or((&directive[1..], ""));
        for kind in kinds.split(',') {
            scope.things.push((kind.into(), text.into()));
            if let Some(axis) =
                ["y", "x"].iter().position(|it| *it == kind.trim_start_matches("each_"))
            {
                scope.nest[axis] += 1;
            }
        }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap_or(text.len()))
}

fn words_after(sigil: char, text: &str) -> impl Iterator<Item = &str> {
    text.split(sigil).skip(1).map(|piece| split_word(piece).0).filter(|word| !word.is_empty())
}

/// Reads a number from the environment, where the long runs set theirs.
///
/// # Panics
/// If the variable holds something else.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a setting is a number"))
}
