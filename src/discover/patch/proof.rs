//! The general form of a fold as pairs for Alive2, and what must not be poison or undef for it to hold.
//!
//! Such a proof states its preconditions with `llvm.assume`, which also rules out poison. LLVM's analyses do not: what
//! they know of a value holds unless it is poison. So each input for which that could matter gets a pair of its own, in
//! which it is poison and nothing is assumed of it. If that pair fails, the input must not be poison.

use super::ir::Program;
use super::verify;
use crate::discover::fold::{Fold, Notation};
use crate::rules::{Instance, Pattern};
use crate::term::Op;

/// Alive2 is quick at these widths. With undef inputs, arithmetic beyond a single sum needs the second ones.
const WIDTHS: [u32; 4] = [8, 16, 32, 64];
const ARITHMETIC_WIDTHS: [u32; 6] = [4, 8, 12, 16, 32, 64];

pub struct Pair {
    suffix: String,
    comment: String,
    functions: [String; 2],
}

/// Stands for a pair's suffix until it is known.
const SUFFIX: &str = ".SUFFIX";

impl Pair {
    fn new(suffix: &str, comment: String, program: &Program) -> Option<Pair> {
        let functions =
            [program.function(&format!("src{SUFFIX}"), false)?, program.function(&format!("tgt{SUFFIX}"), true)?];
        Some(Pair { suffix: suffix.into(), comment, functions })
    }

    pub fn of_conjugate(self) -> Pair {
        Pair { suffix: format!("_inverse{}", self.suffix), ..self }
    }
}

pub fn module(pairs: &[Pair]) -> String {
    let text = |pair: &Pair| format!("; {}\n{}", pair.comment, pair.functions.join("\n").replace(SUFFIX, &pair.suffix));
    pairs.iter().map(text).collect::<Vec<_>>().join("\n")
}

/// An instance at the smallest widths at which the preconditions can hold, so that the proof is not vacuous.
fn smallest_instance(fold: &Fold) -> Option<Instance> {
    let terms = [fold.rule.instructions(&fold.rule.left), fold.rule.created()].concat();
    let ops = || terms.iter().filter_map(|term| term.op());
    let sums = ops().filter(|op| matches!(op, Op::Add | Op::Sub)).count();
    let is_hard = sums > 1 || ops().any(|op| op == Op::Mul || op.is_division());
    let ladder = if is_hard { &ARITHMETIC_WIDTHS[..] } else { &WIDTHS };
    fold.width_choices(ladder).iter().find_map(|widths| fold.instances(&fold.witness, widths, None, 1).pop())
}

/// The inputs whose poison the right side could show, or turn into undefined behaviour, where the left side does not.
fn may_expose_poison(fold: &Fold, index: usize) -> bool {
    let (rule, input) = (&fold.rule, fold.rule.variable(index));
    let divides = |term: &&Pattern| term.op().is_some_and(Op::is_division) && term.count(&input) > 0;
    !rule.spreads_poison(&input) || rule.created().iter().any(divides)
}

fn is_assumed(fold: &Fold, index: usize) -> bool {
    fold.stated_conditions().any(|condition| condition.count(&fold.rule.variable(index)) > 0)
}

fn pairs(fold: &Fold, instance: &Instance) -> Option<Vec<Pair>> {
    let (rule, notation, main) = (&fold.rule, Notation { fold }, Program::new(fold, instance.clone(), true));
    let mut all = vec![Pair::new("", notation.rule(), &main)?];
    for cast in rule.left.subterms().into_iter().filter(|term| term.is_optional()) {
        let (mut absent, name) = (main.clone(), cast.op()?.name());
        absent.instance.widths[cast.args[0].width] = instance.widths[cast.width];
        all.push(Pair::new(&format!("_no_{name}"), format!("The same without the {name}."), &absent)?);
    }
    for (number, new) in (1..).zip(fold.new_flags.iter().filter(|new| !new.given.is_empty())) {
        let flagged = Program { flags: [&main.flags[..], &new.given].concat(), ..main.clone() };
        let pair = Pair::new(&format!("_flags{number}"), format!("The flag{} carries over.", new.flag), &flagged)?;
        if all.iter().all(|known| known.functions != pair.functions) {
            all.push(pair);
        }
    }
    let hidden: Vec<usize> = rule
        .inputs()
        .filter(|&it| may_expose_poison(fold, it) && is_assumed(fold, it) && !fold.needs_noundef(it))
        .collect();
    for subset in 1..1usize << hidden.len() {
        let poison: Vec<usize> =
            hidden.iter().enumerate().filter(|(bit, _)| subset >> bit & 1 == 1).map(|pair| *pair.1).collect();
        let names: Vec<String> = poison.iter().map(|&index| notation.variable(index)).collect();
        let mut program = Program { poison, ..main.clone() };
        program.facts.retain(|fact| program.poison.iter().all(|&index| fact.count(&rule.variable(index)) == 0));
        let comment =
            format!("The assumptions above rule out poison in {}, and an analysis would not.", names.join(" and "));
        all.push(Pair::new(&format!("_poison_{}", names.concat().to_lowercase()), comment, &program)?);
    }
    Some(all)
}

/// The fold with the inputs that must not be poison or undef, and its pairs if they are all proved.
///
/// The right side of a true rule can go wrong in only two ways: it shows poison that the left side hid, or it reads
/// an undef input twice. So every input starts with those requirements, and loses them if the proof goes through
/// without.
pub fn with_poison_requirements(mut fold: Fold) -> (Fold, Option<Vec<Pair>>) {
    let rule = fold.rule.clone();
    fold.not_poison = rule.inputs().filter(|&index| may_expose_poison(&fold, index)).collect();
    fold.not_undef = rule.inputs().filter(|&index| rule.right.count(&rule.variable(index)) > 1).collect();
    let Some(instance) = smallest_instance(&fold) else { return (fold, None) };
    let proved = |fold: &Fold| pairs(fold, &instance).filter(|pairs| verify(&module(pairs)).is_ok());
    let without = |fold: &Fold, freed: &[usize]| {
        let mut weaker = fold.clone();
        weaker.not_poison.retain(|index| !freed.contains(index));
        weaker.not_undef.retain(|index| !freed.contains(index));
        weaker
    };
    // An assumption would hide undef too, and no pair can stand for a value that is undef only within its facts.
    let is_negotiable =
        |&index: &usize| fold.needs_noundef(index) && !(fold.not_undef.contains(&index) && is_assumed(&fold, index));
    let negotiable: Vec<usize> = rule.inputs().filter(is_negotiable).collect();
    let weakest = without(&fold, &negotiable);
    if let Some(pairs) = proved(&weakest) {
        return (weakest, Some(pairs));
    }
    for &index in negotiable.iter().filter(|_| negotiable.len() > 1) {
        fold = Some(without(&fold, &[index])).filter(|weaker| proved(weaker).is_some()).unwrap_or(fold);
    }
    let pairs = if negotiable.is_empty() { None } else { proved(&fold) };
    (fold, pairs)
}
