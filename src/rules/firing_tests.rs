//! Every shipped rule fires on an instance of its own left side.
//!
//! A rule can be true and still never fire: the matcher may be unable to see its left side, the facts may be unable
//! to show its conditions, or they may already say what the rule says.

use fastrand::Rng;

use super::{Expr, Instance, Pattern, Rule, Rules};
use crate::compose::Builder;
use crate::fragment::{Fragment, ValueId};
use crate::saturate::{Graph, Limits, Matcher, Trace};
use crate::term::{Flags, Int, Op, mask, sign_bit};

/// Random numbers meet the narrowest conditions of a shipped rule about once in a few thousand tries.
const MAX_SAMPLES: usize = 200_000;
/// Many instances are trivial, such as a shift by zero, and are folded before any rule sees them.
const MAX_INSTANCES: usize = 200;

/// Writes the terms of a rule into a fragment, with the widths and the constants of an instance.
struct Instantiation<'a> {
    rule: &'a Rule,
    instance: &'a Instance,
    builder: Builder,
    variables: Vec<ValueId>,
    /// Whether each constant is an input that a condition shows to be that constant. The e-graph never builds
    /// `x + 0`, so a rule for that can only fire once an operand has turned out to be zero.
    hides_constants: bool,
}

impl Instantiation<'_> {
    fn is_constant(&self, pattern: &Pattern) -> bool {
        match pattern.expr {
            Expr::Variable(index) => self.rule.variables[index].constant,
            _ => pattern.args.iter().all(|arg| self.is_constant(arg)),
        }
    }

    fn constant(&mut self, number: Int) -> ValueId {
        let constant = self.builder.int(number).unwrap();
        if !self.hides_constants {
            return constant;
        }
        let input = self.builder.input(number.width).unwrap();
        let equal = self.builder.instruction(Op::Eq, Flags::NONE, 1, &[input, constant]).unwrap();
        self.builder.assume(equal, true).unwrap();
        input
    }

    /// Inputs and constants are integers, and a `bitcast` makes a float of one.
    fn coerced(&mut self, id: ValueId, as_float: bool) -> ValueId {
        match self.builder.ty(id) {
            ty if ty.is_float() == as_float => id,
            ty => self.builder.instruction(Op::Bitcast, Flags::NONE, ty.width(), &[id]).unwrap(),
        }
    }

    /// `for_float` says that the user of the term reads a float, which decides the type of a `select`.
    fn add(&mut self, pattern: &Pattern, for_float: bool) -> ValueId {
        if self.is_constant(pattern) {
            return self.constant(self.instance.value(self.rule, pattern));
        }
        let reads_float = |at| matches!(pattern.expr, Expr::Op { op, .. } if op.reads_float_at(at, for_float));
        let mut args: Vec<ValueId> =
            pattern.args.iter().enumerate().map(|(at, arg)| self.add(arg, reads_float(at))).collect();
        let (width, from) =
            (self.instance.widths[pattern.width], args.first().map_or(0, |&arg| self.builder.width(arg)));
        let op = match pattern.expr {
            Expr::Variable(index) => return self.variables[index],
            Expr::Resize { .. } if width < from => Op::Trunc,
            Expr::Resize { signed } => [Op::ZExt, Op::SExt][usize::from(signed)],
            Expr::Fits { signed, bits } => {
                // As a program would test it: the number, less the least that fits, is at most a mask.
                let bits = self.instance.widths[bits].min(from);
                args[0] = self.coerced(args[0], false);
                if signed {
                    let offset = self.builder.int(Int::new(sign_bit(bits), from)).unwrap();
                    args[0] = self.builder.instruction(Op::Add, Flags::NONE, from, &[args[0], offset]).unwrap();
                }
                args.push(self.builder.int(Int::new(mask(bits), from)).unwrap());
                Op::Ule
            }
            // Only the ranges of the inputs can show it.
            Expr::Exact { .. } => return self.builder.int(Int::small(1, 1)).unwrap(),
            Expr::Op { op, .. } => op,
            _ => unreachable!("a term without operands is a constant"),
        };
        if op.resizes() && width == from {
            args[0]
        } else {
            let gives_float =
                op == Op::Select && (for_float || args.iter().any(|&arg| self.builder.ty(arg).is_float()));
            for (at, arg) in args.iter_mut().enumerate().filter(|_| op != Op::Bitcast) {
                *arg = self.coerced(*arg, op.reads_float_at(at, gives_float));
            }
            self.builder.instruction(op, Flags::NONE, width, &args).unwrap()
        }
    }
}

/// The rule's left side, reached only where its conditions hold. Some inputs are given a range around their numbers,
/// because a condition's being true does not always tell the facts what they need to show it.
fn left_side(rule: &Rule, instance: &Instance, rng: &mut Rng) -> Fragment {
    let mut builder = Builder::default();
    let variables: Vec<ValueId> = instance.values.iter().map(|value| builder.input(value.width).unwrap()).collect();
    let has_ranges = rng.bool();
    for (&input, value) in variables.iter().zip(&instance.values).filter(|_| has_ranges) {
        let low = value.word.wrapping_to::<i128>() - rng.i128(0..=1);
        builder.range(input, low, low + 1).unwrap();
    }
    let mut instantiation = Instantiation { rule, instance, builder, variables, hides_constants: rng.u8(..8) == 0 };
    let left = instantiation.add(&rule.left, false);
    let left = instantiation.coerced(left, false);
    instantiation.hides_constants = false;
    for condition in rule.conditions.iter().filter(|_| !has_ranges) {
        let holds = instantiation.add(condition, false);
        instantiation.builder.assume(holds, true).unwrap();
    }
    // In an arm of a `select` the left side may be poison, as a shift by too much is, without the root being so.
    let (mut builder, width) = (instantiation.builder, instance.widths[rule.left.width]);
    let operands = [builder.input(1).unwrap(), left, builder.input(width).unwrap()];
    let root = builder.instruction(Op::Select, Flags::NONE, width, &operands).unwrap();
    builder.finish(root).unwrap()
}

/// Gives each constant that a condition spells out that value, which chance would not do at the widths of floats.
fn settled(rule: &Rule, mut instance: Instance) -> Instance {
    for condition in
        rule.conditions.iter().filter(|it| rule.has_floats() && matches!(it.expr, Expr::Op { op: Op::Eq, .. }))
    {
        if let Expr::Variable(index) = condition.args[0].expr {
            instance.values[index] = instance.value(rule, &condition.args[1]);
        }
    }
    instance
}

/// Whether the rule by itself joins two classes in the e-graph of some instance.
fn fires(rule: &Rule) -> bool {
    let (mut rng, matcher) = (Rng::with_seed(0), Matcher::new(std::slice::from_ref(rule)));
    let tuples = |cap| if rule.has_floats() { rule.format_tuples() } else { rule.width_tuples(cap) };
    let Some(tuples) = [6, 16, 40].into_iter().map(tuples).find(|tuples| !tuples.is_empty()) else {
        return false;
    };
    let mut sampler = rng.fork();
    let samples =
        (0..MAX_SAMPLES).map(|_| Instance::random(rule, &tuples[sampler.usize(..tuples.len())], &mut sampler));
    samples.map(|instance| settled(rule, instance)).filter(|instance| instance.satisfies(rule)).take(MAX_INSTANCES).any(
        |instance| {
            let (fragment, mut trace) = (left_side(rule, &instance, &mut rng), Trace::default());
            let mut graph = Graph::new(&fragment, fragment.ids().collect());
            graph.saturate(&matcher, Limits { iterations: 1, nodes: 100 }, Some(&mut trace));
            !trace.fired.is_empty()
        },
    )
}

#[test]
fn every_rule_fires_on_an_instance_of_its_left_side() {
    let rules = Rules::shipped().0;
    let idle: Vec<&str> = rules.iter().filter(|rule| !fires(rule)).map(|rule| &*rule.name).collect();
    assert!(idle.is_empty(), "these rules never fire: {idle:?}");
}

#[test]
fn a_rule_that_the_facts_forestall_does_not_fire() {
    assert!(!fires(&Rule::parse("(r (and ?x 0) => 0)").unwrap()));
}
