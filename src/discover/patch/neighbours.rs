//! Finds what InstCombine already does near a fold, by changing the fold's example in one thing at a time.
//!
//! If InstCombine folds a neighbour, the patch to write is to the guard of that fold. If it rewrites a neighbour's
//! result back, the fold goes against a form that it chooses on purpose.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::filecheck::words;
use super::ir::Program;
use super::lit::{HEADING, INSTCOMBINE};
use super::matcher::logical_operator;
use crate::discover::Tools;
use crate::discover::fold::{Fold, Notation, define_constants};
use crate::discover::listing::function;
use crate::llvm::Module;
use crate::rules::{BIT, Instance, Pattern, Rule};
use crate::term::{Flags, Int, Op, mask, sign_bit};

/// Each entry completes the sentence "InstCombine does this when …".
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Neighbours {
    pub known_when: Vec<String>,
    /// Where it makes the left side out of the right, or something longer.
    pub reversed_when: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reaction {
    Nothing,
    Folds,
    Reverses,
}

/// Both sides of a variant as IR. Variants that say the same must all get the same reaction to count.
struct Variant {
    when: String,
    functions: String,
    declarations: BTreeSet<String>,
    /// The two sides before InstCombine runs.
    sides: [Returned; 2],
}

/// What a function returns, whatever the names, the flags and the order of operands.
#[derive(PartialEq)]
struct Returned {
    expression: String,
    size: usize,
}

impl Returned {
    /// Of the variant's `@src` and `@tgt`.
    fn sides(module: &str, number: usize) -> [Returned; 2] {
        ["src", "tgt"].map(|side| {
            let mut values = BTreeMap::<&str, (String, BTreeSet<&str>)>::new();
            for line in function(module, &format!("{side}{number}")).into_iter().skip(1) {
                let (name, code) = line.trim().split_once(" = ").unwrap_or(("last", line));
                let (mut parts, mut cone) = (words(code), BTreeSet::from([name]));
                for part in &mut parts {
                    if let Some((expression, below)) = values.get(&**part) {
                        *part = expression.clone();
                        cone.extend(below);
                    }
                }
                parts.sort();
                values.insert(name, (format!("({})", parts.join(" ")), cone));
            }
            let (expression, cone) = values.remove("last").unwrap_or_default();
            Returned { expression, size: cone.len() }
        })
    }
}

impl Variant {
    fn gain(&self) -> isize {
        self.sides[0].size as isize - self.sides[1].size as isize
    }

    /// From what InstCombine made of both sides. `plain_gain` is that of the example itself.
    fn reaction(&self, [source, target]: [Returned; 2], plain_gain: isize) -> Reaction {
        let [old, new] = &self.sides;
        // An odd constant can make both sides trivial, and then the right side shrinks too.
        if old == new || target.size < new.size && target != *old {
            Reaction::Nothing
        } else if target == *old || target.size > new.size {
            // Where the change leaves nothing to gain, InstCombine only breaks a tie.
            if self.gain() >= plain_gain.min(1) { Reaction::Reverses } else { Reaction::Nothing }
        } else if source == target && (source.size < old.size || target == *new) {
            // Otherwise the two sides may meet because the right one was rewritten.
            Reaction::Folds
        } else {
            Reaction::Nothing
        }
    }
}

/// The instance with the constants that depend on others brought up to date, if its constants suit the rule.
fn settled(rule: &Rule, mut instance: Instance) -> Option<Instance> {
    define_constants(rule, &mut instance);
    let conditions = [rule.conditions.clone(), rule.implied_conditions()].concat();
    conditions.iter().all(|it| !rule.is_constant(it) || instance.value(rule, it).is_true()).then_some(instance)
}

/// The kinds of constant that InstCombine's guards ask for, each with its members.
fn kinds_of_constant(user: Op, width: u32) -> Vec<(&'static str, Vec<Int>)> {
    let small = |number: i64| vec![Int::small(number, width)];
    if user.is_shift() || matches!(user, Op::Fshl | Op::Fshr) {
        return vec![("1", small(1)), ("one less than the width", small(i64::from(width) - 1))];
    }
    let each = |word: &dyn Fn(u32) -> _| (2..width - 1).map(|bits| Int::new(word(bits), width)).collect();
    let mut all = vec![
        ("a power of 2", each(&|bits| sign_bit(bits + 1))),
        ("a mask of low bits", each(&mask)),
        ("a mask of high bits", each(&|bits| !mask(bits))),
        ("the sign bit", vec![Int::new(sign_bit(width), width)]),
    ];
    // With these operators the instruction would do nothing.
    all.extend((user != Op::Mul && !user.is_division()).then(|| ("1", small(1))));
    all.extend((!matches!(user, Op::And | Op::Or)).then(|| ("-1", small(-1))));
    all
}

/// The instructions that can mean the same as `term`, and that a matcher may ask for instead.
fn twins(term: &Pattern) -> Vec<(Pattern, Flags)> {
    let like = |op| Pattern::operation(op, term.width, term.args.clone());
    match (term.op(), logical_operator(term)) {
        (_, Some(op)) => vec![(term.args[0].with(op, &term.args[if op == Op::Or { 2 } else { 1 }]), Flags::NONE)],
        (Some(Op::Add | Op::Xor), _) => vec![(like(Op::Or), Flags::DISJOINT)],
        (Some(Op::Or), _) => vec![(like(Op::Add), Flags::NUW | Flags::NSW), (like(Op::Xor), Flags::NONE)],
        (Some(Op::ZExt), _) => vec![(like(Op::SExt), Flags::NONE)],
        (Some(Op::SExt), _) => vec![(like(Op::ZExt), Flags::NNEG)],
        _ => Vec::new(),
    }
}

struct Variants<'a> {
    /// The example without other uses.
    base: Program<'a>,
    notation: Notation<'a>,
    all: Vec<Variant>,
}

impl Variants<'_> {
    /// A change of widths can leave a cast that is no valid IR. Such a variant is left out.
    fn add(&mut self, when: String, program: &Program) {
        let (number, declarations) = (self.all.len(), program.declarations());
        let sides = [program.function(&format!("src{number}"), false), program.function(&format!("tgt{number}"), true)];
        let Some(functions) = sides.into_iter().collect::<Option<String>>() else { return };
        let text = String::from_iter(declarations.iter().map(String::as_str)) + &functions;
        let Ok(module) = Module::parse("a variant", text.as_bytes()) else { return };
        let sides = Returned::sides(&String::from_utf8_lossy(&module.to_bytes(false)), number);
        self.all.push(Variant { when, functions, declarations, sides });
    }

    fn constants(&mut self) {
        let (base, rule) = (self.base.clone(), &self.base.fold.rule);
        for index in (0..rule.variables.len()).filter(|&index| rule.variables[index].constant) {
            let (own, constant) = (base.instance.values[index], rule.variable(index));
            let user = rule.left.subterms().into_iter().find(|term| term.args.contains(&constant));
            let Some(user) = user.and_then(Pattern::op) else { continue };
            for (kind, members) in kinds_of_constant(user, own.width).into_iter().filter(|it| !it.1.contains(&own)) {
                let with = |value: Int| {
                    let mut instance = base.instance.clone();
                    instance.values[index] = value;
                    settled(rule, instance).filter(|instance| instance.values[index] == value)
                };
                let suitable: Vec<Instance> = members.into_iter().filter_map(with).collect();
                // The first, and one or two further on.
                for instance in suitable.iter().step_by(suitable.len().div_ceil(3).max(1)).cloned() {
                    let when = format!("{} is {kind}", self.notation.variable(index));
                    self.add(when, &Program { instance, ..base.clone() });
                }
            }
        }
    }

    fn inputs(&mut self) {
        let (base, fold) = (self.base.clone(), self.base.fold);
        self.add("its inputs are noundef".into(), &Program { noundef: fold.rule.inputs().collect(), ..base.clone() });
        for index in
            fold.rule.inputs().filter(|&it| fold.rule.inputs().count() > 1 && fold.rule.variable(it).width != BIT)
        {
            let mut other = fold.clone();
            other.rule.variables[index].constant = true;
            // A number of none of the special kinds, if the conditions allow it.
            let own = base.instance.values[index];
            let with = |value: Int| {
                let mut instance = base.instance.clone();
                instance.values[index] = value;
                settled(&other.rule, instance)
            };
            if let Some(instance) = [Int::small(5, own.width), own].into_iter().find_map(with) {
                let when = format!("{} is a constant", self.notation.variable(index));
                self.add(when, &Program::new(&other, instance, false));
            }
        }
    }

    fn casts(&mut self) {
        let (base, rule) = (self.base.clone(), &self.base.fold.rule);
        let mut tried = Vec::new();
        for cast in rule.instructions(&rule.left).into_iter().filter(|term| term.op().is_some_and(Op::is_cast)) {
            let (ends, mut widths) = ([cast.width, cast.args[0].width], base.instance.widths.clone());
            let wider = widths[ends[0]].max(widths[ends[1]]);
            ends.into_iter().for_each(|end| widths[end] = wider);
            let terms = rule.conditions.iter().chain([&rule.left, &rule.right]);
            let is_typed = terms.flat_map(|term| term.bounds(false)).all(|bound| bound.holds(&widths));
            if !is_typed || ends.iter().any(|&end| rule.widths[end].is_some()) || tried.contains(&widths) {
                continue;
            }
            tried.push(widths.clone());
            let values = rule.variables.iter().zip(&base.instance.values);
            let values = values.map(|(variable, value)| Int::new(value.extended(), widths[variable.width])).collect();
            if let Some(instance) = settled(rule, Instance { widths, values }) {
                let name = cast.op().map_or("", Op::name);
                let when = format!("there is no `{name}` of `{}`", self.notation.code(&cast.args[0], &[]));
                self.add(when, &Program { instance, ..base.clone() });
            }
        }
    }

    fn instructions(&mut self) {
        let (base, rule) = (self.base.clone(), &self.base.fold.rule);
        for term in rule.instructions(&rule.left) {
            let name = self.notation.code(term, &[]);
            for flag in term.op().into_iter().flat_map(|op| op.allowed_flags().each()) {
                let mut flagged = base.clone();
                flagged.flags.push((term.clone(), flag));
                if flag != Flags::EDGE_IS_POISON {
                    self.add(format!("`{name}` has{flag}"), &flagged);
                }
            }
            for (twin, flags) in twins(term).into_iter().filter(|_| rule.right.count(term) == 0) {
                let mut other = base.changed(&|it| it.replaced(term, &twin));
                let when = format!("`{name}` is written with `{}{flags}`", twin.op().map_or("", Op::name));
                other.flags.push((twin, flags));
                self.add(when, &other);
            }
        }
    }
}

impl Neighbours {
    pub fn of(fold: &Fold, tools: &Tools) -> Result<Neighbours> {
        let base = Program::new(fold, fold.witness.clone(), false);
        let mut variants = Variants { base: base.clone(), notation: Notation { fold }, all: Vec::new() };
        let (as_found, alone) = ("the code is as at the sites", "its instructions have no other use");
        variants.add(as_found.into(), &Program { used: fold.used.clone(), ..base.clone() });
        variants.add(alone.into(), &base);
        variants.constants();
        variants.inputs();
        variants.casts();
        variants.instructions();
        let all = variants.all;
        let plain_gain = all.first().map_or(0, Variant::gain);
        let declarations: BTreeSet<&str> = all.iter().flat_map(|it| &it.declarations).map(String::as_str).collect();
        let parts = [HEADING].into_iter().chain(declarations).chain(all.iter().map(|it| &*it.functions));
        let combined = tools.optimize(INSTCOMBINE, &String::from_iter(parts))?;
        let reaction = |(number, it): (usize, &Variant)| {
            (it.when.clone(), it.reaction(Returned::sides(&combined, number), plain_gain))
        };
        let reactions: Vec<(String, Reaction)> = all.iter().enumerate().map(reaction).collect();
        let with = |wanted: Reaction| {
            let groups = reactions.chunk_by(|a, b| a.0 == b.0).filter(|group| group.iter().all(|it| it.1 == wanted));
            let mut found: Vec<String> = groups.map(|group| group[0].0.clone()).collect();
            // All other variants start from these two, and so tell nothing more.
            if found.first().is_some_and(|first| [as_found, alone].contains(&&**first)) {
                found.truncate(1);
            }
            found
        };
        let mut known_when = with(Reaction::Folds);
        known_when.retain(|when| when != as_found);
        Ok(Neighbours { known_when, reversed_when: with(Reaction::Reverses) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::LLVM_VERSION;

    fn neighbours(left: Pattern, right: Pattern, constant: Option<i64>) -> Neighbours {
        let variable = |name: &str, constant| crate::rules::Variable { name: name.into(), width: 1, constant };
        let variables = [variable("?x", false)].into_iter().chain(constant.map(|_| variable("?A", true))).collect();
        let values = [0].into_iter().chain(constant).map(|number| Int::small(number, 32)).collect();
        let rule = Rule::built(left, right, variables, vec![Some(1), None]);
        let fold = Fold::new(rule, None, Instance { widths: vec![1, 32], values }, Vec::new());
        Neighbours::of(&fold, &Tools::new(format!("opt-{LLVM_VERSION}").as_ref()).unwrap()).unwrap()
    }

    fn variable(index: usize) -> Pattern {
        Pattern::leaf(crate::rules::Expr::Variable(index), 1)
    }

    /// The fold is wrong for its own constant, so no InstCombine will ever have it there.
    #[test]
    fn the_guard_of_a_known_fold_is_named() {
        let (x, c) = (variable(0), variable(1));
        let found = neighbours(x.with(Op::URem, &c), x.with(Op::And, &c.with(Op::Sub, &c.like(1))), Some(10));
        assert_eq!(found.known_when, ["C is a power of 2", "C is the sign bit"]);
        assert_eq!(found.reversed_when, [""; 0]);
    }

    #[test]
    fn a_result_that_instcombine_turns_back_is_reversed() {
        let x = variable(0);
        let test = Pattern::operation(Op::ZExt, 1, vec![x.with(Op::Ne, &x.like(0))]);
        let found = neighbours(test, x.with(Op::UMin, &x.like(1)), None);
        assert_eq!(found.reversed_when, ["the code is as at the sites"]);
        assert_eq!(found.known_when, [""; 0]);
    }

    fn returned(expression: &str, size: usize) -> Returned {
        Returned { expression: expression.into(), size }
    }

    #[test]
    fn sides_that_meet_count_as_folded_only_if_the_left_one_gained_or_the_right_one_stayed() {
        let is_folded = |size_of_left, both: &str| {
            let sides = [returned("sub trunc", size_of_left), returned("trunc sub", 3)];
            let variant = Variant { when: String::new(), functions: String::new(), declarations: [].into(), sides };
            variant.reaction([returned(both, 3), returned(both, 3)], 1) == Reaction::Folds
        };
        assert!(is_folded(3, "trunc sub") && is_folded(4, "trunc add"));
        assert!(!is_folded(3, "add trunc"));
    }
}
