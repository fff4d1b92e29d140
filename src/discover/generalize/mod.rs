//! Turns a win into a proved rule, as general as can be said in a few conditions that a person would write.

mod atoms;
mod family;
mod floats;
mod formulas;
mod precondition;
mod sketch;

pub use family::{Coverage, families};
pub use floats::{FloatFold, constant_text, float_value};

use self::atoms::{FIXED_WIDTHS_COST, atoms};
use self::formulas::{Formula, Grammar, LITERAL_COST};
use self::precondition::{Preconditions, samples, strengthened};
use self::sketch::{Fixed, Sketch};
use super::fold::Fold;
use super::minimize::Win;
use crate::fragment::{Promise, ValueId};
use crate::optimize::Optimizer;
use crate::rules::{PROVED_WIDTH, Pattern, Rule, holds_up_to};
use crate::saturate::Graph;
use crate::term::Word;

/// A precondition is searched for at widths up to this, where the solver is quick and counterexamples are small.
const SEARCH_WIDTH: u32 = 8;
/// The rule is then proved up to each of these in turn, for as long as the solver can.
const PROOF_WIDTHS: [u32; 4] = [16, 32, 64, PROVED_WIDTH];
/// Besides the plainest way to write the right side's constants, so many others get a precondition.
const MAX_RIGHT_SIDES: usize = 2;

/// A rule that is proved at small widths, with how poorly it reads.
struct Candidate {
    cost: u32,
    fold: Fold,
}

/// Ways to write the right side's constants: the plainest, those that make the sides agree most often, and numbers.
fn right_sides(sketch: &Sketch, grammar: &Grammar) -> Vec<(u32, Rule)> {
    let options: Vec<Vec<Formula>> = sketch.holes.iter().map(|&hole| grammar.spellings(hole)).collect();
    if options.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let formulas = |choice: &[usize]| options.iter().zip(choice).map(|(own, &at)| &own[at]).collect::<Vec<_>>();
    let rule = |choice: &[usize]| sketch.with_right_side(&Vec::from_iter(formulas(choice).iter().map(|it| &it.term)));
    let instances = samples(sketch, &sketch.rule);
    let agreement =
        |choice: &[usize]| rule(choice).map(|rule| instances.iter().filter(|it| it.sides_agree(&rule)).count());
    let plainest = vec![0; options.len()];
    let mut tried = vec![(agreement(&plainest), plainest.clone())];
    // The best formula for one constant can depend on that for another, so they get a second turn.
    for (hole, own) in options.iter().enumerate().cycle().take(options.len() * options.len().min(2)) {
        let best = tried[0].1.clone();
        for at in 0..own.len() {
            let choice = [&best[..hole], &[at], &best[hole + 1..]].concat();
            tried.extend(tried.iter().all(|known| known.1 != choice).then(|| (agreement(&choice), choice)));
        }
        tried.sort_by_key(|(agreement, _)| std::cmp::Reverse(*agreement));
    }
    tried.dedup_by_key(|known| known.0);
    let mut chosen = vec![plainest];
    for (_, choice) in tried.into_iter().take(MAX_RIGHT_SIDES) {
        if !chosen.contains(&choice) {
            chosen.push(choice);
        }
    }
    chosen.iter().filter_map(|choice| Some((formulas(choice).iter().map(|it| it.cost).sum(), rule(choice)?))).collect()
}

/// The best rule with at least `fixed` kept as in the win.
fn candidate(win: &Win, fixed: Fixed) -> Option<Candidate> {
    let narrower = || match fixed {
        Fixed { all_constants: true, .. } => None,
        Fixed { widths, .. } => candidate(win, Fixed { widths: true, all_constants: widths, ..fixed.clone() }),
    };
    let Some(sketch) = Sketch::new(win, fixed.clone()) else { return narrower() };
    let grammar = Grammar::new(&sketch);
    let (pool, mut found) = (atoms(&sketch, &grammar), Vec::new());
    for (spelling, rule) in right_sides(&sketch, &grammar) {
        let Some(mut search) = Preconditions::new(&sketch, rule, &pool) else { continue };
        let Some(chosen) = search.settle(SEARCH_WIDTH) else { continue };
        let is_unconditional = chosen.is_empty();
        found.push((spelling + precondition::cost(&chosen), search.rule_with(&chosen), chosen));
        if is_unconditional {
            break;
        }
    }
    let Some((cost, rule, chosen)) = found.into_iter().min_by_key(|found| found.0) else { return narrower() };
    if chosen.iter().any(|atom| atom.fixes.is_some() || atom.fixes_widths) {
        // A number reads better in its place than in a condition.
        let widths = fixed.widths || chosen.iter().any(|atom| atom.fixes_widths);
        let constants = fixed.constants.iter().copied().chain(chosen.iter().filter_map(|atom| atom.fixes)).collect();
        return candidate(win, Fixed { widths, constants, all_constants: fixed.all_constants });
    }
    let is_literal = |term: &&Pattern| term.number().is_some_and(|number| !(-1..=1).contains(&number));
    let literals = rule.left.subterms().into_iter().filter(is_literal).count() as u32;
    let cost = cost + LITERAL_COST * literals + FIXED_WIDTHS_COST * u32::from(fixed.widths) + sketch.terms.len() as u32;
    let used =
        sketch.terms.iter().filter(|(id, _)| win.fragment[*id].hints.kept).map(|(_, term)| term.clone()).collect();
    let rule = rule.spelled().filter(|rule| rule.left != rule.right)?;
    let proved_up_to = rule.widths.contains(&None).then_some(SEARCH_WIDTH);
    Some(Candidate { cost, fold: Fold::new(rule, proved_up_to, sketch.own[0].clone(), used) })
}

/// The fold with the largest bound up to which the solver proves it. `None` if it is wrong at some width.
fn proved_widely(mut fold: Fold) -> Option<Fold> {
    let claim = strengthened(&fold.rule);
    // An attempt that settles nothing costs the most, so there is at most one.
    for cap in PROOF_WIDTHS.into_iter().filter(|_| claim.widths.contains(&None)) {
        match holds_up_to(&claim, cap) {
            Some(true) => fold.proved_up_to = Some(cap),
            Some(false) => return None,
            None => break,
        }
    }
    // A rule about `bswap` says nothing at small widths.
    fold.proved_up_to.is_none_or(|cap| !fold.rule.width_tuples(cap.min(SEARCH_WIDTH)).is_empty()).then_some(fold)
}

/// The win with an input, and its facts, in the place of each instruction that both sides keep.
fn with_inputs_for_shared(optimizer: &Optimizer, win: &Win) -> Win {
    let mut win = win.clone();
    loop {
        let (fragment, kept) = (&win.fragment, win.rewrite.cone(&win.fragment, &win.rewrite.results));
        let graph = Graph::new(fragment, fragment.ids().collect());
        let cut = |id: ValueId| {
            let facts = graph.facts(graph.class(id));
            let bits = Promise::Bits { zeros: facts.zeros, ones: facts.ones };
            let ranges = [(facts.umin, facts.umax), (facts.smin().word, facts.smax().word)];
            let ranges = ranges.into_iter().map(|(low, high)| Promise::Range { low, high });
            win.with_input(id, ranges.chain((facts.zeros | facts.ones != Word::ZERO).then_some(bits)).collect())
                .tidied()
        };
        let is_shared = |id: &ValueId| {
            kept.contains(id) && fragment[*id].inst().is_some() && fragment.cone([win.root()]).contains(*id)
        };
        let mut cuts = fragment.ids().rev().filter(is_shared).map(cut);
        match cuts.find(|cut| cut.gain() > 0 && cut.is_proved(optimizer)) {
            Some(smaller) => win = smaller,
            None => return win,
        }
    }
}

/// `None` if no rule that covers the win could be proved. Formulas and conditions are those of integers, so a win with
/// floats is left to [`FloatFold`].
fn generalize(optimizer: &Optimizer, win: &Win) -> Option<Fold> {
    if win.rewrite.joined(&win.fragment).iter().any(|value| value.ty.is_float()) {
        return None;
    }
    let smaller = Some(with_inputs_for_shared(optimizer, win)).filter(|smaller| smaller != win);
    let candidates = [win].into_iter().chain(&smaller).filter_map(|win| candidate(win, Fixed::default()));
    let best = candidates.min_by_key(|candidate| candidate.cost)?;
    proved_widely(best.fold).or_else(|| Some(candidate(win, Fixed { widths: true, ..Fixed::default() })?.fold))
}

#[cfg(test)]
mod tests;
