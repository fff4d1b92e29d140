//! The test cases of a fold. Each differs from the plainest one in a single thing, so a case that must not fold
//! breaks exactly one of the patch's preconditions.

use super::ir::{Lanes, Program};
use super::matcher::canonical_twin;
use crate::discover::fold::{Fold, Notation};
use crate::rules::{BIT, Expr, Pattern, Variable};
use crate::term::{Flags, Int, Op};

/// InstCombine rewrites many instances in its own ways, so a case that depends on its constants offers so many.
pub const ALTERNATIVES: usize = 6;

/// For a fold that computes with its widths.
const ODD_WIDTHS: [u32; 3] = [13, 27, 55];

pub struct Case {
    /// What follows the fold's name in the name of the function.
    pub suffix: String,
    pub comment: String,
    pub folds: bool,
    /// An instruction, by its name, and the flag that it must lack.
    pub lacks: Option<(String, Flags)>,
    /// The first of these that InstCombine leaves alone is used.
    pub alternatives: Vec<Version>,
}

/// A case as IR, in which [`NAME`] stands for the name of the function.
pub struct Version {
    pub before: String,
    pub after: String,
    pub declarations: Vec<String>,
}

pub const NAME: &str = "NAME.";

impl Case {
    pub fn new(suffix: &str, comment: &str, folds: bool, programs: &[Program]) -> Case {
        let version = |program: &Program| {
            let (before, after) = (program.function(NAME, false)?, program.function(NAME, folds)?);
            Some(Version { before, after, declarations: program.declarations().into_iter().collect() })
        };
        Case {
            suffix: suffix.into(),
            comment: comment.into(),
            folds,
            lacks: None,
            alternatives: programs.iter().filter_map(version).collect(),
        }
    }
}

struct Cases<'a> {
    base: &'a Program<'a>,
    /// The instructions below the root, with their names.
    inner: Vec<(&'a Pattern, String)>,
    all: Vec<Case>,
}

/// The variations of `base`, which folds.
pub fn variations(base: &Program) -> Vec<Case> {
    let rule = &base.fold.rule;
    let inner: Vec<&Pattern> = rule.instructions(&rule.left).into_iter().filter(|term| **term != rule.left).collect();
    let mut cases = Cases { base, inner: Notation { fold: base.fold }.instruction_names(&inner), all: Vec::new() };
    cases.commuted();
    cases.flags();
    cases.twins();
    cases.types();
    cases.other_uses();
    cases.broken_conditions();
    cases.other_patterns();
    cases.all
}

impl<'a> Cases<'a> {
    fn add(&mut self, suffix: &str, comment: &str, folds: bool, change: impl FnOnce(&mut Program<'a>)) {
        let mut program = self.base.clone();
        change(&mut program);
        self.all.push(Case::new(suffix, comment, folds, &[program]));
    }

    fn name(&self, term: &Pattern) -> String {
        self.inner.iter().find(|known| known.0 == term).map_or("root".into(), |known| known.1.clone())
    }

    fn commuted(&mut self) {
        let rule = &self.base.fold.rule;
        for term in rule.instructions(&rule.left) {
            let is_commutative = term.op().is_some_and(|op| op.is_commutative() || op.is_comparison());
            if is_commutative && term.args[0] != term.args[1] && term.args.iter().all(|arg| !rule.is_constant(arg)) {
                self.add(&format!("commuted_{}", self.name(term)), "", true, |it| it.commuted = Some(term.clone()));
            }
        }
    }

    fn flags(&mut self) {
        let (fold, rule) = (self.base.fold, &self.base.fold.rule);
        let mut given: Vec<_> = fold.new_flags.iter().map(|new| &new.given).filter(|given| !given.is_empty()).collect();
        given.dedup();
        for given in given {
            let owners = if given.len() == 1 { self.name(&given[0].0) } else { "all".into() };
            let suffix = format!("{owners}{}", given[0].1).replace(' ', "_");
            self.add(&suffix, "The flag carries over.", true, |it| it.flags.extend(given.iter().cloned()));
        }
        for term in rule.instructions(&rule.left) {
            let is_new = |flag: &Flags| {
                let own = (term.clone(), *flag);
                ![Flags::EDGE_IS_POISON, Flags::SAMESIGN].contains(flag)
                    && !self.base.flags.contains(&own)
                    && fold.new_flags.iter().all(|new| new.given != [own.clone()])
            };
            let comment = if rule.exposed().contains(&term) {
                "The flag must go, since the select no longer hides its poison."
            } else if rule.right.count(term) > 0 {
                continue;
            } else {
                "The flag is not needed, and does not carry over."
            };
            if let Some(flag) = term.op().and_then(|op| op.allowed_flags().each().find(is_new)) {
                let suffix = format!("{}{flag}", self.name(term)).replace(' ', "_");
                self.add(&suffix, comment, true, |it| it.flags.push((term.clone(), flag)));
            }
        }
    }

    fn twins(&mut self) {
        for (term, _) in self.inner.clone() {
            let Some((op, flag)) = canonical_twin(self.base.fold, term) else { continue };
            let twin = Pattern::operation(op, term.width, term.args.clone());
            let mut program = self.base.changed(&|it| it.replaced(term, &twin));
            program.flags.push((twin, flag));
            self.all.push(Case::new(&format!("{}{flag}", op.name()).replace(' ', "_"), "", true, &[program]));
        }
    }

    fn types(&mut self) {
        let (base, fold, rule) = (self.base, self.base.fold, &self.base.fold.rule);
        for cast in rule.left.subterms().into_iter().filter(|term| term.is_optional()) {
            let mut widths = base.instance.widths.clone();
            widths[cast.args[0].width] = widths[cast.width];
            let absent = fold
                .instances(&base.instance, &widths, None, ALTERNATIVES)
                .into_iter()
                .map(|instance| Program { instance, ..base.clone() });
            self.all.push(Case::new(&format!("no_{}", self.name(cast)), "", true, &absent.collect::<Vec<_>>()));
        }
        if let Some((_, to)) = rule.change_of_type() {
            let mut widths = base.instance.widths.clone();
            widths[to] += 1;
            let odd = fold
                .instances(&base.instance, &widths, None, ALTERNATIVES)
                .into_iter()
                .map(|instance| Program { instance, ..base.clone() });
            self.all.push(Case::new(
                "illegal_type",
                "Negative test: the new type must be native.",
                false,
                &odd.collect::<Vec<_>>(),
            ));
        }
        let counts_bits = |term: &Pattern| term.subterms().iter().any(|it| matches!(it.expr, Expr::Count(_)));
        if rule.change_of_type().is_none() && rule.conditions.iter().chain([&rule.right]).any(counts_bits) {
            let odd = fold.width_choices(&ODD_WIDTHS).into_iter().filter(|it| *it != fold.witness.widths);
            let odd = odd.take(1).flat_map(|widths| fold.instances(&base.instance, &widths, None, ALTERNATIVES));
            let odd: Vec<Program> = odd.map(|instance| Program { instance, ..base.clone() }).collect();
            self.all.push(Case::new("odd_width", "", true, &odd));
        }
        self.add("vec_splat", "", true, |it| it.lanes = Lanes::Splat);
        let is_number = |term: &&Pattern| rule.is_constant(term) && term.width != BIT;
        let numbers: Vec<&Pattern> = rule.left.subterms().into_iter().filter(is_number).collect();
        if numbers.is_empty() {
            return;
        }
        let is_exposed = rule.exposed().iter().any(|term| numbers.iter().any(|number| term.count(number) > 0));
        let comment = if is_exposed { "Negative test: the poison lane would no longer be hidden." } else { "" };
        self.add("vec_poison", comment, !is_exposed, |it| it.lanes = Lanes::PartlyPoison);
        let differs = |values: &Vec<Int>| {
            (0..values.len()).any(|at| rule.variables[at].constant && values[at] != base.instance.values[at])
        };
        let others =
            fold.instances(&base.instance, &base.instance.widths, None, ALTERNATIVES).into_iter().map(|it| it.values);
        let mixed: Vec<Program> =
            others.filter(differs).map(|values| Program { lanes: Lanes::Mixed(values), ..base.clone() }).collect();
        self.all.push(Case::new("vec_non_splat", "Negative test: the constants must be splats.", false, &mixed));
    }

    fn other_uses(&mut self) {
        let guarded = self.base.fold.single_use().unwrap_or_default();
        for (term, name) in self.inner.clone().into_iter().filter(|(term, _)| !self.base.used.contains(term)) {
            let folds = !guarded.contains(&term);
            let comment = if folds {
                String::new()
            } else {
                format!("Negative test: with another use of %{name} the fold gains nothing.")
            };
            // Where operands commute, an instruction of the same kind could pass the guard in its place.
            let stands_in = |other: &&Pattern| !folds && other.op() == term.op() && !guarded.contains(other);
            let others = self.inner.iter().map(|known| known.0).filter(stands_in);
            let used: Vec<Pattern> = others.filter(|it| !self.base.used.contains(it)).chain([term]).cloned().collect();
            self.add(&format!("multi_use_{name}"), &comment, folds, |it| it.used.extend(used));
        }
    }

    fn broken_conditions(&mut self) {
        let (base, fold, rule) = (self.base, self.base.fold, &self.base.fold.rule);
        let notation = Notation { fold };
        for (at, (term, flag)) in base.flags.iter().enumerate() {
            let (suffix, comment) = (
                format!("{}_no{flag}", self.name(term)).replace(' ', "_"),
                format!("Negative test: the fold needs{flag}."),
            );
            self.add(&suffix, &comment, false, |it| _ = it.flags.remove(at));
            let name = if *term == rule.left { "r".into() } else { self.name(term) };
            self.all.last_mut().expect("just added").lacks = Some((name, *flag));
        }
        for condition in fold.stated_conditions() {
            let subject = condition.subterms().into_iter().find_map(|term| match term.expr {
                Expr::Variable(index) if rule.is_constant(term) == rule.is_constant(condition) => {
                    Some(notation.variable(index).to_lowercase())
                }
                _ => None,
            });
            let comment = format!("Negative test: the fold checks that {}.", notation.condition(condition));
            match subject {
                Some(subject) if !rule.is_constant(condition) => {
                    self.add(&format!("unknown_{subject}"), &comment, false, |it| {
                        it.facts.retain(|fact| fact != condition)
                    });
                }
                _ => {
                    let mut widths = base.instance.widths.clone();
                    if subject.is_none() {
                        widths[1..].iter_mut().for_each(|width| *width += *width / 2);
                    }
                    let wrong = fold.instances(&base.instance, &widths, Some(condition), ALTERNATIVES);
                    let wrong: Vec<Program> =
                        wrong.into_iter().map(|instance| Program { instance, ..base.clone() }).collect();
                    self.all.push(Case::new(
                        &format!("wrong_{}", subject.as_deref().unwrap_or("width")),
                        &comment,
                        false,
                        &wrong,
                    ));
                }
            }
        }
        for bound in rule.extra_bounds() {
            let mut lenient = fold.clone();
            lenient.rule.bounds.retain(|other| other != bound);
            let changed = (1..base.instance.widths.len()).flat_map(|at| [2, 1, 3, 8].map(|halves| (at, halves))).map(
                |(at, halves)| {
                    let mut widths = base.instance.widths.clone();
                    widths[at] = (widths[at] * halves / 2).max(1);
                    widths
                },
            );
            let wrong = changed.filter(|widths| {
                !bound.holds(widths)
                    && lenient.rule.admits(widths)
                    && rule.right.bounds(false).iter().all(|it| it == bound || it.holds(widths))
            });
            let wrong = wrong.take(2).flat_map(|widths| lenient.instances(&base.instance, &widths, None, 2));
            let wrong: Vec<Program> = wrong.map(|instance| Program { instance, ..base.clone() }).collect();
            let comment = format!(
                "Negative test: the fold checks that {}.",
                notation.bound(bound, &mut |width| notation.width(width))
            );
            self.all.push(Case::new("wrong_width", &comment, false, &wrong));
        }
        for &index in &base.noundef {
            let name = notation.variable(index).to_lowercase();
            let kind = if fold.not_poison.contains(&index) { "poison" } else { "undef" };
            let comment = format!("Negative test: %{name} must not be {kind}.");
            self.add(&format!("maybe_{kind}_{name}"), &comment, false, |it| it.noundef.retain(|&other| other != index));
        }
    }

    /// A case in which `change` has made the left side into code that the fold must not match.
    fn add_other(
        &mut self,
        suffix: &str,
        comment: &str,
        fold: &Fold,
        change: &dyn Fn(&Pattern) -> Pattern,
        instance: crate::rules::Instance,
    ) {
        let program = Program { fold, instance, ..self.base.changed(change) };
        self.all.push(Case::new(suffix, &format!("Negative test: {comment}."), false, &[program]));
    }

    fn other_patterns(&mut self) {
        let (base, fold, rule) = (self.base, self.base.fold, &self.base.fold.rule);
        for index in rule.inputs() {
            // The outermost user of an input that occurs twice gets another input instead.
            let input = rule.variable(index);
            let user = rule.left.subterms().into_iter().rev().find(|term| term.args.contains(&input));
            let Some(user) = user.filter(|user| rule.left.count(&input) > rule.left.count(user)) else { continue };
            let (mut wider, mut instance, mut changed) = (fold.clone(), base.instance.clone(), user.clone());
            wider.rule.variables.push(Variable { name: "?other".into(), ..rule.variables[index].clone() });
            instance.values.push(instance.values[index]);
            changed
                .args
                .iter_mut()
                .rfind(|arg| **arg == input)
                .into_iter()
                .for_each(|arg| *arg = wider.rule.variable(rule.variables.len()));
            let name = Notation { fold }.variable(index).to_lowercase();
            self.add_other(
                &format!("different_{name}"),
                "the operands must be the same value",
                &wider,
                &|term| term.replaced(user, &changed),
                instance,
            );
        }
        for term in rule.instructions(&rule.left).into_iter().filter(|term| rule.right.count(term) == 0) {
            let name = self.name(term);
            let is_lenient = term.is_optional() || base.flags.contains(&(term.clone(), Flags::SAMESIGN));
            if let Some(at) = term.args.iter().position(|arg| arg.number().is_some() && arg.width != BIT) {
                let mut changed = term.clone();
                changed.args[at] = term.args[at].like(if term.args[at].number() == Some(2) { 3 } else { 2 });
                self.add_other(
                    &format!("wrong_{name}_constant"),
                    "the constant differs",
                    fold,
                    &|it| it.replaced(term, &changed),
                    base.instance.clone(),
                );
            } else if let Some(op) = term.op().and_then(look_alike).filter(|_| !is_lenient) {
                let changed = Pattern::operation(op, term.width, term.args.clone());
                let (what, comment) = if op.is_comparison() {
                    ("pred", "the predicate differs")
                } else {
                    ("opcode", "the opcode differs")
                };
                self.add_other(
                    &format!("wrong_{name}_{what}"),
                    comment,
                    fold,
                    &|it| it.replaced(term, &changed),
                    base.instance.clone(),
                );
            }
        }
        let groups = rule.type_groups();
        for (at, group) in groups.iter().enumerate().filter(|(_, group)| group[0].width != BIT) {
            if !groups[..at].iter().any(|other| other[0].width == group[0].width) {
                continue;
            }
            // The group gets a type of its own, and so do the constants that its members meet.
            let (mut wider, mut instance, (old, new)) =
                (fold.clone(), base.instance.clone(), (group[0].width, rule.widths.len()));
            fn retyped(term: &Pattern, is_member: bool, group: &[&Pattern], (old, new): (usize, usize)) -> Pattern {
                let is_member = term.width == old && (is_member || group.contains(&term));
                let has_member = term.args.iter().any(|arg| group.contains(&arg));
                let args = term.args.iter().map(|arg| {
                    retyped(
                        arg,
                        (has_member || is_member) && arg.args.is_empty() && !term.op().is_some_and(Op::is_cast),
                        group,
                        (old, new),
                    )
                });
                Pattern {
                    expr: term.expr.clone(),
                    width: if is_member { new } else { term.width },
                    args: args.collect(),
                }
            }
            let left = retyped(&base.left, false, group, (old, new));
            let other = [2 * instance.widths[old], instance.widths[old] / 2 + 1, instance.widths[old] + 1]
                .into_iter()
                .find(|&width| {
                    let widths = [&instance.widths[..], &[width]].concat();
                    left.bounds(true).iter().all(|bound| bound.holds(&widths))
                });
            let Some(other) = other.filter(|_| base.facts.is_empty()) else { continue };
            wider.rule.widths.push(None);
            instance.widths.push(other);
            for term in left.subterms() {
                if let (Expr::Variable(index), true) = (&term.expr, term.width == new) {
                    wider.rule.variables[*index].width = new;
                    instance.values[*index] = Int::new(instance.values[*index].extended(), other);
                }
            }
            self.add_other(
                "different_type",
                "the types must be the same",
                &wider,
                &|term| retyped(term, false, group, (old, new)),
                instance,
            );
        }
    }
}

/// The operator that a matcher would most likely mistake for `op`.
fn look_alike(op: Op) -> Option<Op> {
    let pairs = [
        (Op::ZExt, Op::SExt),
        (Op::LShr, Op::AShr),
        (Op::UDiv, Op::SDiv),
        (Op::URem, Op::SRem),
        (Op::UMin, Op::SMin),
        (Op::UMax, Op::SMax),
        (Op::Ult, Op::Slt),
        (Op::Ule, Op::Sle),
        (Op::And, Op::Or),
    ];
    pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == op).map(|pair| pair.1)
}
