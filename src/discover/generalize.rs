//! Turns a win into a proved rule with the weakest precondition that can be found.
//!
//! All atoms that hold at the sites make a very strong precondition. They are dropped, strongest first, as
//! long as the rest exclude every known counterexample; then Z3 looks for another.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::atoms::{Atom, Kind};
use super::minimize::Win;
use super::sketch::Sketch;
use crate::fragment::{Promise, ValueId, ValueSet, random_int};
use crate::optimize::Optimizer;
use crate::rules::{Bound, Instance, PROVED_WIDTH, Rule, holds_up_to, refute};
use crate::saturate::Graph;
use crate::term::Word;

/// Random instances at small widths, and the win's own with something changed.
const SAMPLES: usize = 600;
/// Counterexamples come sooner at small widths, so the caps rise.
const CAPS: [u32; 2] = [8, 16];
const MAX_ROUNDS: usize = 40;
/// How many ways to spell the right side's constants get a precondition.
const MAX_RIGHT_SIDES: usize = 2;
/// Nobody would write a patch for a rule with more.
const MAX_CONDITIONS: usize = 5;
const MAX_OPERATORS: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct General {
    pub id: String,
    /// As a rule file has it, without a name.
    pub rule: String,
    /// Whether no width but 1 is fixed.
    pub general_in_width: bool,
}

/// A pair of sides, and the search for its precondition.
struct Attempt {
    sides: String,
    /// Each with the rule that has it as its only condition, in the order in which to drop them.
    atoms: Vec<(Atom, Rule)>,
    /// For each counterexample, which atoms exclude it.
    excluded: Vec<Vec<bool>>,
}

fn rule(sides: &str, conditions: &[&str]) -> Option<Rule> {
    Rule::parse(&format!("(r {sides}{}{})", if conditions.is_empty() { "" } else { " if " }, conditions.join(" ")))
}

/// The same rule for widths up to `cap`: each that is not below another gets that bound.
fn bounded(whole: &Rule, cap: u32) -> Option<Rule> {
    let is_free = |width: usize| whole.widths[width].is_none();
    let is_below = |width: usize, bound: &Bound| matches!(bound, Bound::AtMost { less, gap: 1.., more } if less[..] == [width] && matches!(more[..], [other] if is_free(other)));
    let mut text = whole.text.clone();
    for width in (0..whole.widths.len())
        .filter(|&width| is_free(width) && !whole.bounds.iter().any(|bound| is_below(width, bound)))
    {
        let names = "wvuts"
            .chars()
            .map(|name| format!("?{name}"))
            .chain(whole.variables.iter().map(|variable| format!("(width {})", variable.name)));
        let wanted = Bound::AtMost { less: vec![width], gap: -(cap as i32), more: Vec::new() };
        let mut longer =
            names.map(|name| format!("{text}{} (<= {name} {cap})", if text.contains(" if ") { "" } else { " if" }));
        text = longer.find(|text| rule(text, &[]).is_some_and(|rule| rule.bounds.contains(&wanted)))?;
    }
    rule(&text, &[])
}

fn samples(rule: &Rule, own: &[Instance]) -> Vec<Instance> {
    let (mut rng, tuples) = (Rng::with_seed(0), rule.width_tuples(7));
    let sample = |index: usize| match rng.choice(&tuples).filter(|_| index.is_multiple_of(2)) {
        Some(widths) => Instance::random(rule, widths, &mut rng),
        None => {
            let mut changed = own[rng.usize(..own.len())].clone();
            let at = rng.usize(..changed.values.len());
            changed.values[at] = random_int(&mut rng, changed.values[at].width);
            changed
        }
    };
    (0..SAMPLES).map(sample).collect()
}

/// The rule of two sides, the win's own instances of it and some others. `None` unless it covers the win.
fn instantiated(sketch: &Sketch, spelled: &[(ValueId, &str)]) -> Option<(String, Rule, Vec<Instance>, Vec<Instance>)> {
    let constant = |id: ValueId| spelled.iter().find(|known| known.0 == id).map(|known| known.1.to_string());
    let sides = format!(
        "{} => {}",
        sketch.term(sketch.win.root(), &constant)?,
        sketch.term(sketch.win.rewrite.results[0], &constant)?
    );
    let plain = rule(&sides, &[])?;
    let own = sketch.instances(&plain).filter(|own| own.iter().all(|instance| instance.sides_agree(&plain)))?;
    let others = samples(&plain, &own);
    Some((sides, plain, own, others))
}

impl Attempt {
    fn new(sketch: &Sketch, spelled: &[(ValueId, &str)]) -> Option<Attempt> {
        let (sides, plain, own, others) = instantiated(sketch, spelled)?;
        let atoms = sketch.atoms(&|id| spelled.iter().find(|known| known.0 == id).map(|known| known.1.to_string()));
        let is_alike =
            |rule: &Rule| rule.widths.starts_with(&plain.widths) && !rule.widths[plain.widths.len()..].contains(&None);
        let parsed = atoms.into_iter().filter_map(|atom| Some((rule(&sides, &[&atom.trial]).filter(is_alike)?, atom)));
        let mut atoms: Vec<_> = parsed
            .filter(|(rule, _)| own.iter().all(|instance| instance.satisfies(rule)))
            .map(|(rule, atom)| (atom, rule))
            .collect();
        let admitted = |rule: &Rule| others.iter().filter(|instance| instance.satisfies(rule)).count();
        atoms.sort_by_cached_key(|(atom, rule)| (atom.kind, admitted(rule), std::cmp::Reverse(atom.text.len())));
        let mut attempt = Attempt { sides, atoms, excluded: Vec::new() };
        others
            .iter()
            .filter(|instance| !instance.sides_agree(&plain))
            .try_for_each(|instance| attempt.exclude(instance))?;
        Some(attempt)
    }

    fn exclude(&mut self, counterexample: &Instance) -> Option<()> {
        let excluding: Vec<bool> = self.atoms.iter().map(|(_, rule)| !counterexample.satisfies(rule)).collect();
        excluding.contains(&true).then(|| self.excluded.push(excluding))
    }

    /// The atoms that are needed. With `pinned`, those that fix the widths stay.
    fn precondition(&self, pinned: bool) -> Vec<&Atom> {
        let mut counts: Vec<usize> =
            self.excluded.iter().map(|row| row.iter().filter(|&&excludes| excludes).count()).collect();
        let is_needed = |&(at, (atom, _)): &(usize, &(Atom, Rule))| {
            let is_needed = (pinned && atom.kind == Kind::Width)
                || self.excluded.iter().zip(&counts).any(|(row, &count)| row[at] && count == 1);
            self.excluded.iter().zip(&mut counts).for_each(|(row, count)| *count -= usize::from(row[at] && !is_needed));
            is_needed
        };
        let mut needed: Vec<usize> = self.atoms.iter().enumerate().filter(is_needed).map(|(at, _)| at).collect();
        while let Some(fewer) = self.with_one_for_two(&needed) {
            needed = fewer;
        }
        needed.into_iter().map(|at| &self.atoms[at].0).collect()
    }

    /// The same precondition with one plain atom in the place of two, if one does their work.
    fn with_one_for_two(&self, needed: &[usize]) -> Option<Vec<usize>> {
        let is_natural = |at: &usize| matches!(self.atoms[*at].0.kind, Kind::Natural | Kind::Relation);
        let natural: Vec<usize> = needed.iter().copied().filter(is_natural).collect();
        natural.iter().flat_map(|&a| natural.iter().filter(move |&&b| a < b).map(move |&b| [a, b])).find_map(|pair| {
            let rest: Vec<usize> = needed.iter().copied().filter(|at| !pair.contains(at)).collect();
            let open: Vec<&Vec<bool>> = self.excluded.iter().filter(|row| !rest.iter().any(|&at| row[at])).collect();
            let one = (0..self.atoms.len())
                .rev()
                .find(|&at| self.atoms[at].0.kind == Kind::Natural && open.iter().all(|row| row[at]))?;
            Some(rest.into_iter().chain([one]).collect::<BTreeSet<_>>().into_iter().collect())
        })
    }

    /// A precondition under which there is no counterexample up to `cap`.
    fn settle(&mut self, cap: u32, pinned: bool) -> Option<Vec<Atom>> {
        for _ in 0..MAX_ROUNDS {
            let atoms: Vec<Atom> = self.precondition(pinned).into_iter().cloned().collect();
            match refute(&rule(&self.sides, &atoms.iter().map(|atom| &*atom.trial).collect::<Vec<_>>())?, cap).ok()? {
                Some(counterexample) => self.exclude(&counterexample)?,
                None => return Some(atoms),
            }
        }
        None
    }

    /// The rule as one would write it: a constant or a width that is fixed stands in its place.
    fn written(&self, atoms: &[Atom]) -> Option<Rule> {
        let (mut sides, mut conditions): (_, Vec<String>) =
            (self.sides.clone(), atoms.iter().rev().map(|atom| atom.text.clone()).collect());
        for atom in atoms.iter().filter(|atom| matches!(atom.kind, Kind::Plain | Kind::Literal | Kind::Width)) {
            let words: Vec<&str> = atom.text.trim_matches(['(', ')']).split(' ').collect();
            let ["eq" | "=", name, number] = words[..] else { continue };
            let new_sides = sides.replace(name, number);
            let others: Vec<String> =
                conditions.iter().filter(|text| **text != atom.text).map(|text| text.replace(name, number)).collect();
            if rule(&new_sides, &others.iter().map(String::as_str).collect::<Vec<_>>()).is_some() {
                (sides, conditions) = (new_sides, others);
            }
        }
        let plain = rule(&sides, &conditions.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (mut text, mut letters) = (plain.text.clone(), 'A'..='Z');
        for (constant, letter) in plain.variables.iter().filter(|variable| variable.constant).zip(&mut letters) {
            text = text.replace(&constant.name, &format!("?{letter}"));
        }
        rule(&text, &[])
    }

    /// Where the rule cannot be proved for all widths, falls back to those up to a bound, and then to the win's.
    fn prove(mut self, largest: u32) -> Option<General> {
        let general = |rule: Rule| General {
            id: rule.id(),
            general_in_width: rule.widths.iter().flatten().all(|&width| width == 1),
            rule: rule.text,
        };
        let is_readable = |rule: &Rule| rule.conditions.len() <= MAX_CONDITIONS && rule.left != rule.right;
        for cap in [CAPS[1], largest.max(32)] {
            let Some(rule) = self.settle(cap, false).and_then(|atoms| self.written(&atoms)) else { break };
            is_readable(&rule).then_some(())?;
            match holds_up_to(&rule, PROVED_WIDTH) {
                Some(true) => return Some(general(rule)),
                Some(false) => {}
                None => {
                    let caps = [64, 32].into_iter().filter(|&cap| cap >= largest);
                    let Some(bounded) = caps
                        .filter_map(|cap| bounded(&rule, cap).filter(|rule| holds_up_to(rule, cap) == Some(true)))
                        .next()
                    else {
                        break;
                    };
                    return Some(general(bounded));
                }
            }
        }
        let holds = |rule: &Rule| is_readable(rule) && holds_up_to(rule, PROVED_WIDTH) == Some(true);
        // Fixed numbers make a query easy where the solver cannot finish one with symbols.
        let is_fixed = |atom: &&Atom| {
            atom.kind == Kind::Width
                || (matches!(atom.kind, Kind::Literal | Kind::Plain) && atom.text.starts_with("(eq"))
        };
        let pinned = self.settle(largest, true).and_then(|atoms| self.written(&atoms)).filter(holds);
        let mut fixed: Vec<Atom> = self.atoms.iter().map(|(atom, _)| atom).filter(is_fixed).cloned().collect();
        fixed.extend(
            self.precondition(true)
                .into_iter()
                .filter(|atom| !is_fixed(atom) && atom.kind != Kind::Definition)
                .cloned(),
        );
        pinned.or_else(|| self.written(&fixed).filter(holds)).map(general)
    }
}

/// Spellings of the right side's constants: the plainest, those that make the sides agree most often, and numbers.
fn right_sides<'s>(sketch: &Sketch, options: &'s [(ValueId, Vec<String>)]) -> Vec<Vec<(ValueId, &'s str)>> {
    let agreement = |spelled: &[(ValueId, &str)]| {
        instantiated(sketch, spelled)
            .map(|(_, rule, _, others)| others.iter().filter(|instance| instance.sides_agree(&rule)).count())
    };
    let Some(first) = options.iter().map(|(id, texts)| Some((*id, &**texts.first()?))).collect::<Option<Vec<_>>>()
    else {
        return Vec::new();
    };
    let mut tried = vec![(agreement(&first), first.clone())];
    for (at, (_, texts)) in options.iter().enumerate().cycle().take(options.len() * options.len().min(2)) {
        let best = tried[0].1.clone();
        for text in texts {
            let mut spelled = best.clone();
            spelled[at].1 = text;
            if tried.iter().all(|known| known.1 != spelled) {
                tried.push((agreement(&spelled), spelled));
            }
        }
        tried.sort_by_key(|(agreement, _)| std::cmp::Reverse(*agreement));
    }
    tried.dedup_by_key(|known| known.0);
    let literal: Vec<_> = options
        .iter()
        .filter_map(|(id, texts)| {
            Some((*id, &**texts.iter().find(|text| Some(*text) == sketch.literal(*id).as_ref())?))
        })
        .collect();
    let mut chosen = vec![first];
    for spelled in tried.into_iter().take(MAX_RIGHT_SIDES).map(|(_, spelled)| spelled).chain([literal]) {
        chosen.extend((!chosen.contains(&spelled)).then_some(spelled));
    }
    chosen
}

/// The win with an input, and its facts, in the place of each instruction that both sides keep.
fn with_facts_for_kept(optimizer: &Optimizer, win: &Win) -> Win {
    let mut win = win.clone();
    loop {
        let (fragment, kept) = (&win.fragment, win.rewrite.cone(&win.fragment, &win.rewrite.results));
        let graph = Graph::new(fragment, fragment.ids().collect());
        let cut = |id: ValueId| {
            let facts = graph.facts(graph.class(id));
            let bits = Promise::Bits { zeros: facts.zeros, ones: facts.ones };
            let ranges = [(facts.umin, facts.umax), (facts.smin().word, facts.smax().word)]
                .map(|(low, high)| Promise::Range { low, high });
            win.with_input(
                id,
                ranges.into_iter().chain((facts.zeros | facts.ones != Word::ZERO).then_some(bits)).collect(),
            )
            .tidied()
        };
        let is_shared = |id: &ValueId| {
            kept.contains(id) && fragment[*id].inst().is_some() && fragment.cone([win.root()]).contains(*id)
        };
        let has_cast = |cut: &Win| cut.fragment.cone([cut.root()]).iter().any(|id| cut.fragment[id].is_cast());
        match fragment
            .ids()
            .rev()
            .filter(is_shared)
            .map(cut)
            .find(|cut| cut.gain() > 0 && has_cast(cut) && cut.is_proved(optimizer))
        {
            Some(smaller) => win = smaller,
            None => return win,
        }
    }
}

/// The attempts at `win` with the constants in `fixed` as numbers, each with how poorly it reads.
fn attempts(win: &Win, fixed: ValueSet) -> Vec<(usize, Attempt)> {
    let is_small =
        |sketch: &Sketch| sketch.left.iter().filter(|&id| win.fragment[id].inst().is_some()).count() <= MAX_OPERATORS;
    let Some(sketch) = Sketch::new(win, fixed).filter(is_small) else { return Vec::new() };
    let right = win.rewrite.cone(&win.fragment, &win.rewrite.results);
    let is_new = |id: &ValueId| sketch.values[id.index()].is_constant() && !sketch.left.contains(*id);
    let options: Vec<_> = right.into_iter().filter(is_new).map(|id| (id, sketch.spellings(id))).collect();
    let mut found = Vec::new();
    for mut attempt in right_sides(&sketch, &options).iter().filter_map(|spelled| Attempt::new(&sketch, spelled)) {
        let atoms = attempt.settle(CAPS[0], false);
        let score = atoms.iter().flatten().map(|atom| [120, 30, 9, 9, 3, 6][atom.kind as usize]).sum::<usize>()
            + 6 * fixed.len();
        let is_plain = atoms.as_ref().is_some_and(|atoms| atoms.iter().all(|atom| atom.kind == Kind::Natural));
        found.push((if atoms.is_some() { score } else { 1000 } + attempt.sides.matches('(').count(), attempt));
        if is_plain {
            break;
        }
    }
    found.sort_by_key(|(score, _)| *score);
    // A constant that turned out to be fixed only muddles the terms and conditions that mention it.
    let atoms = found.first().map(|(_, best)| best.precondition(false)).unwrap_or_default();
    let has_fixed_width = atoms.iter().any(|atom| atom.kind == Kind::Width);
    let pins = |name: &str| {
        atoms.iter().any(|atom| {
            atom.text.starts_with(&format!("(eq {name} ")) && (atom.kind != Kind::Definition || has_fixed_width)
        })
    };
    let more: ValueSet = sketch.variables.iter().filter(|(_, name)| pins(name)).map(|(id, _)| *id).collect();
    Some(more)
        .filter(|more| !more.is_empty())
        .map(|more| attempts(win, fixed | more))
        .filter(|again| !again.is_empty())
        .unwrap_or(found)
}

/// `None` if no rule that covers the win could be proved.
pub fn generalize(optimizer: &Optimizer, win: &Win) -> Option<General> {
    let wins = [with_facts_for_kept(optimizer, win), win.clone()];
    let mut all: Vec<_> =
        wins[..1 + usize::from(wins[0] != wins[1])].iter().flat_map(|win| attempts(win, ValueSet::default())).collect();
    all.sort_by_key(|(score, _)| *score);
    let largest = win.rewrite.joined(&win.fragment).iter().map(|value| value.width()).max()?;
    all.into_iter().next()?.1.prove(largest)
}
