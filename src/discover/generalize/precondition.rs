//! Chooses the precondition of a rule: the cheapest set of atoms that excludes every counterexample.
//!
//! The counterexamples come from random instances first, and from the solver once those find no more.

use super::atoms::Atom;
use super::sketch::Sketch;
use crate::discover::fold::{Draw, width_samples};
use crate::rules::{Failure, Instance, Pattern, Rule, refute};
use crate::term::Op;

/// Random instances with which a search starts, and with which it tests each choice.
const SAMPLES: usize = 500;
/// A search that needs more counterexamples is heading for a precondition that nobody could read.
const MAX_ROUNDS: usize = 40;
/// Nobody would write a patch for a rule with more.
const MAX_CONDITIONS: usize = 5;
/// The choice among atoms is a set cover. Its search stops after so many steps, with the best set so far.
const MAX_STEPS: usize = 3000;
/// An atom that excludes all the instances in which the rule is right costs so much more than one that excludes none.
const STRENGTH_COST: usize = 4;

pub struct Preconditions<'a> {
    sketch: &'a Sketch<'a>,
    /// Without conditions.
    rule: Rule,
    /// What must hold besides the equality, so that the right side is not poison.
    definedness: Vec<Pattern>,
    atoms: Vec<Atom>,
    /// For each counterexample, the atoms that exclude it, cheapest first. No row contains another.
    rows: Vec<Vec<usize>>,
}

/// The rule that holds only if `rule` does and its right side is defined as well.
pub fn strengthened(rule: &Rule) -> Rule {
    let implied = rule.implied_conditions();
    let needed =
        rule.right_side_definedness().into_iter().filter(|it| !rule.conditions.contains(it) && !implied.contains(it));
    let right = needed.fold(rule.right.clone(), |right, condition| {
        Pattern::operation(Op::Select, right.width, vec![condition, right, rule.left.inverted()])
    });
    Rule { right, ..rule.clone() }
}

impl<'a> Preconditions<'a> {
    /// `None` unless the rule is right in the win's own runs.
    pub fn new(sketch: &'a Sketch<'a>, rule: Rule, atoms: &[Atom]) -> Option<Preconditions<'a>> {
        let implied = rule.implied_conditions();
        let definedness = rule.right_side_definedness().into_iter().filter(|it| !implied.contains(it)).collect();
        let mut search = Preconditions { sketch, rule, definedness, atoms: atoms.into(), rows: Vec::new() };
        let is_checkable = |condition: &&Pattern| search.rule.is_constant(condition);
        let in_range = search.definedness.iter().filter(is_checkable).map(|it| Atom {
            cost: 2,
            condition: Some(it.clone()),
            ..Atom::default()
        });
        search.atoms.extend(in_range.collect::<Vec<_>>());
        if !sketch.own.iter().all(|run| search.is_right(run)) {
            return None;
        }
        let (right, wrong): (Vec<_>, Vec<_>) =
            samples(sketch, &search.rule).into_iter().partition(|it| search.is_right(it));
        for atom in &mut search.atoms {
            let excluded = right.iter().filter(|instance| !atom.holds(&search.rule, &sketch.widths, instance)).count();
            atom.cost = 4 * atom.cost + (4 * STRENGTH_COST * excluded / right.len().max(1)) as u32;
        }
        search.atoms.sort_by_key(|atom| atom.cost);
        wrong.iter().try_for_each(|instance| search.exclude(instance))?;
        Some(search)
    }

    fn is_right(&self, instance: &Instance) -> bool {
        instance.sides_agree(&self.rule) && self.definedness.iter().all(|it| instance.value(&self.rule, it).is_true())
    }

    /// `None` if no atom tells the counterexample from the win.
    pub fn exclude(&mut self, counterexample: &Instance) -> Option<()> {
        let excludes = |&at: &usize| !self.atoms[at].holds(&self.rule, &self.sketch.widths, counterexample);
        let row: Vec<usize> = (0..self.atoms.len()).filter(excludes).collect();
        let contains = |large: &[usize], small: &[usize]| small.iter().all(|at| large.binary_search(at).is_ok());
        if !self.rows.iter().any(|known| contains(&row, known)) {
            self.rows.retain(|known| !contains(known, &row));
            self.rows.push(row);
        }
        self.rows.iter().all(|row| !row.is_empty()).then_some(())
    }

    /// Branch and bound: some atom of the shortest open row must be chosen.
    fn cover(&self, open: &[&Vec<usize>], chosen: &mut Vec<usize>, best: &mut Option<Vec<usize>>, steps: &mut usize) {
        let cost = |atoms: &[usize]| atoms.iter().map(|&at| self.atoms[at].cost).sum::<u32>();
        let still_needed = open.iter().map(|row| self.atoms[row[0]].cost).max().unwrap_or(0);
        if best.as_ref().is_some_and(|best| cost(chosen) + still_needed >= cost(best)) {
            return;
        }
        let Some(&shortest) = open.iter().min_by_key(|row| row.len()) else { return *best = Some(chosen.clone()) };
        let mut choices = if chosen.len() < MAX_CONDITIONS { shortest.clone() } else { Vec::new() };
        let is_closed_by = |row: &Vec<usize>, atom: usize| row.binary_search(&atom).is_ok();
        choices.sort_by_cached_key(|&at| {
            1000 * self.atoms[at].cost as usize / open.iter().filter(|row| is_closed_by(row, at)).count()
        });
        for atom in choices {
            let Some(left) = steps.checked_sub(1) else { return };
            *steps = left;
            chosen.push(atom);
            self.cover(
                &Vec::from_iter(open.iter().copied().filter(|row| !is_closed_by(row, atom))),
                chosen,
                best,
                steps,
            );
            chosen.pop();
        }
    }

    fn cheapest(&self) -> Option<Vec<Atom>> {
        let mut best = None;
        self.cover(&Vec::from_iter(&self.rows), &mut Vec::new(), &mut best, &mut MAX_STEPS.clone());
        let mut chosen = best?;
        chosen.sort();
        for at in (0..chosen.len()).rev() {
            let is_needed = |row: &Vec<usize>| chosen.iter().all(|atom| *atom == chosen[at] || !row.contains(atom));
            if !self.rows.iter().any(is_needed) {
                chosen.remove(at);
            }
        }
        Some(chosen.into_iter().map(|at| self.atoms[at].clone()).collect())
    }

    pub fn rule_with(&self, atoms: &[Atom]) -> Rule {
        let mut rule = self.rule.clone();
        rule.conditions.extend(atoms.iter().filter_map(|atom| atom.condition.clone()));
        rule.bounds.extend(atoms.iter().flat_map(|atom| atom.bounds.clone()));
        rule
    }

    /// Atoms under which no instance is found wrong, nor by the solver at widths up to `cap`. If one of them fixes
    /// the widths, the solver is not asked: the caller starts again with those.
    pub fn settle(&mut self, cap: u32) -> Option<Vec<Atom>> {
        for _ in 0..MAX_ROUNDS {
            let atoms = self.cheapest()?;
            let rule = self.rule_with(&atoms);
            let applies =
                |instance: &Instance| atoms.iter().all(|atom| atom.holds(&rule, &self.sketch.widths, instance));
            let mut wrong: Vec<Instance> =
                samples(self.sketch, &rule).into_iter().filter(|it| applies(it) && !self.is_right(it)).collect();
            if wrong.is_empty() && !atoms.iter().any(|atom| atom.fixes_widths) {
                match refute(&strengthened(&rule), cap) {
                    Ok(counterexample) => wrong.extend(counterexample),
                    Err(Failure::Unknown | Failure::NeverApplies | Failure::Refuted(_)) => return None,
                }
            }
            if wrong.is_empty() {
                return Some(atoms);
            }
            wrong.iter().try_for_each(|instance| self.exclude(instance))?;
        }
        None
    }
}

/// Instances that resemble the win, half of them at its own widths.
pub fn samples(sketch: &Sketch, rule: &Rule) -> Vec<Instance> {
    let (widths, mut draw) = (width_samples(rule, &sketch.widths), Draw::new(rule, &sketch.own[0]));
    (0..SAMPLES).map(|at| draw.any(&widths[if at % 2 == 0 { 0 } else { at / 2 % widths.len() }])).collect()
}

/// The cost of a precondition, in the units of [`Atom::cost`] before a search scaled it.
pub fn cost(atoms: &[Atom]) -> u32 {
    atoms.iter().map(|atom| atom.cost).sum::<u32>() / 4
}
