//! Runs the code of a rule for one match: checks its conditions against the facts, and builds its right side.

use egg::Id;

use super::Graph;
use super::analysis::add_constant;
use super::matcher::Slot;
use super::snapshot::Snapshot;
use super::tables::{Action, CompiledRule, Computation, Matcher, Width};
use crate::facts::{FactsIn, transfer};
use crate::machine::{Bits, MACHINE_WIDTH};
use crate::term::{Format, Op, Word};

/// Why a match is not applied.
pub(super) enum Rejection {
    /// A constant differs from what the left side spells in terms of widths.
    Mismatch,
    /// The condition with this index is not known to hold.
    Condition(usize),
}

/// Holds the intermediate results, so that one match after another allocates nothing.
pub(super) struct Interpreter<'m> {
    matcher: &'m Matcher,
    /// The numbers that the widths of the current rule stand for.
    widths: [u32; 1 << u8::BITS],
    narrow: Registers<u64>,
    wide: Registers<Word>,
}

impl<'m> Interpreter<'m> {
    pub fn new(matcher: &'m Matcher) -> Interpreter<'m> {
        Interpreter { matcher, widths: [0; _], narrow: Registers::new(), wide: Registers::new() }
    }

    /// Returns whether all the widths fit a machine word.
    #[inline]
    fn load_widths(&mut self, snapshot: &Snapshot, rule: &CompiledRule, slots: &[Slot]) -> bool {
        let mut is_narrow = true;
        for (width, source) in self.widths.iter_mut().zip(&self.matcher.widths[rule.widths.range()]) {
            *width = match *source {
                Width::Fixed(fixed) => fixed,
                Width::OfSlot(slot) => snapshot.class(slots[usize::from(slot)].class).width,
            };
            is_narrow &= *width <= MACHINE_WIDTH;
        }
        is_narrow
    }

    /// The condition with the index `waived` is taken to hold unless it is a constant.
    #[inline]
    pub fn check(
        &mut self,
        graph: &mut Graph,
        snapshot: &Snapshot,
        (rule, slots): (&CompiledRule, &[Slot]),
        waived: Option<usize>,
    ) -> Result<(), Rejection> {
        let code = &self.matcher.code[rule.conditions.range()];
        if code.is_empty() {
            Ok(())
        } else if self.load_widths(snapshot, rule, slots) {
            self.narrow.check(graph, Match { code, slots, widths: &self.widths }, waived)
        } else {
            self.wide.check(graph, Match { code, slots, widths: &self.widths }, waived)
        }
    }

    /// Adds the right side to the class of the left. Returns whether that merged two classes.
    pub fn apply(&mut self, graph: &mut Graph, snapshot: &Snapshot, (rule, slots): (&CompiledRule, &[Slot])) -> bool {
        let code = &self.matcher.code[rule.right.range()];
        let right = if self.load_widths(snapshot, rule, slots) {
            self.narrow.build(graph, Match { code, slots, widths: &self.widths })
        } else {
            self.wide.build(graph, Match { code, slots, widths: &self.widths })
        };
        graph.equate(slots[0].class, right)
    }
}

/// Some code of a rule, and what the rule's terms and widths matched.
#[derive(Clone, Copy)]
struct Match<'a> {
    code: &'a [Computation],
    slots: &'a [Slot],
    widths: &'a [u32; 1 << u8::BITS],
}

impl Match<'_> {
    #[inline]
    fn width(&self, index: u8) -> u32 {
        self.widths[usize::from(index)]
    }

    /// The operator that a computation applies, or `None` if it tests whether a value fits.
    #[inline]
    fn op(&self, computation: &Computation) -> Option<Op> {
        match computation.action {
            Action::Apply(op) => Some(op),
            Action::Resize { .. } if self.width(computation.width) < self.width(computation.operand_width) => {
                Some(Op::Trunc)
            }
            Action::Resize { signed } => Some(extension(signed)),
            _ => None,
        }
    }

    /// Whether the operand of a test of fitting is known to pass it.
    #[inline]
    fn fits<W: Bits>(&self, computation: &Computation, operand: &FactsIn<W>) -> bool {
        match computation.action {
            Action::Fits { signed: true, bits } => operand.signed_bits() <= self.width(bits),
            Action::Fits { signed: false, bits } => operand.unsigned_bits() <= self.width(bits),
            Action::Exact { signed, format } => operand.converts_exactly(signed, self.width(format)),
            _ => unreachable!("it has no operator"),
        }
    }

    #[inline]
    fn evaluate<W: Bits>(&self, computation: &Computation, args: [W; 3]) -> W {
        let operand_width = self.width(computation.operand_width);
        match self.op(computation) {
            Some(op) => W::evaluate(op, self.width(computation.width), args, operand_width),
            None => W::from_u64(self.fits(computation, &FactsIn::of_number(args[0], operand_width)).into()),
        }
    }
}

fn extension(signed: bool) -> Op {
    if signed { Op::SExt } else { Op::ZExt }
}

/// The most that is known of a term. Constants stay out of the graph until a node needs them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known<W> {
    /// A scalar or a splat.
    Number(W),
    /// The index of a constant whose lanes differ.
    Lanes(u32),
    Class(Id),
    /// A term of a condition that the graph does not have, with an index into the registers' facts.
    Facts(usize),
}

/// The result of each computation so far.
struct Registers<W> {
    known: Vec<Known<W>>,
    facts: Vec<FactsIn<W>>,
}

impl<W: Bits> Registers<W> {
    fn new() -> Registers<W> {
        Registers { known: Vec::new(), facts: Vec::new() }
    }

    fn clear(&mut self) {
        /// Few rules have more terms in their conditions or on their right side.
        const USUAL_TERMS: usize = 16;
        self.known.clear();
        self.known.reserve(USUAL_TERMS);
        self.facts.clear();
    }

    #[inline]
    fn args(&self, computation: &Computation) -> [Known<W>; 3] {
        let [a, b, c] = computation.args;
        [self.known[usize::from(a)], self.known[usize::from(b)], self.known[usize::from(c)]]
    }

    /// The result of a computation that has no operands, or only constant ones.
    #[inline(always)]
    fn fold(&self, graph: &mut Graph, found: Match, computation: &Computation) -> Option<Known<W>> {
        let width = found.width(computation.width);
        Some(match computation.action {
            Action::Slot(slot) => match found.slots[usize::from(slot)] {
                Slot { neutral: Some(neutral), .. } => Known::Number(W::small(neutral.into(), width)),
                Slot { class, .. } => graph.known(class),
            },
            Action::Literal(number) => Known::Number(W::small(number, width)),
            Action::Count(count) => Known::Number(W::small(found.width(count).into(), width)),
            Action::SignedMin => Known::Number(W::sign_bit(width)),
            Action::Float(bits) => Known::Number(W::from_u64(Format::of(width).bits(f64::from_bits(bits)))),
            Action::Require(_) => return None,
            Action::Apply(_) | Action::Resize { .. } | Action::Fits { .. } | Action::Exact { .. } => {
                match self.args(computation) {
                    [Known::Number(a), Known::Number(b), Known::Number(c)] => {
                        Known::Number(found.evaluate(computation, [a, b, c]))
                    }
                    args if args.iter().all(|arg| matches!(arg, Known::Number(_) | Known::Lanes(_))) => {
                        self.fold_lanes(graph, found, computation)
                    }
                    _ => return None,
                }
            }
        })
    }

    #[cold]
    fn fold_lanes(&self, graph: &mut Graph, found: Match, computation: &Computation) -> Known<W> {
        let constants = &mut graph.egraph.analysis.constants;
        let args = computation.args.map(usize::from).map(|arg| match self.known[arg] {
            Known::Number(number) => constants.intern(number, found.width(found.code[arg].width)),
            Known::Lanes(index) => index,
            Known::Class(_) | Known::Facts(_) => unreachable!("the operands are constants"),
        });
        let index =
            constants.fold::<W>(&args, found.width(computation.width), |lane| found.evaluate(computation, lane));
        graph.known_constant(index)
    }

    fn check(&mut self, graph: &mut Graph, found: Match, waived: Option<usize>) -> Result<(), Rejection> {
        self.clear();
        for computation in found.code {
            let known = if let Action::Require(condition) = computation.action {
                let (known, condition) = (self.known[usize::from(computation.args[0])], condition.map(usize::from));
                match known {
                    Known::Number(holds) if holds == W::ONE => known,
                    Known::Class(_) | Known::Facts(_) if waived.is_some() && waived == condition => known,
                    _ => return Err(condition.map_or(Rejection::Mismatch, Rejection::Condition)),
                }
            } else {
                self.fold(graph, found, computation).unwrap_or_else(|| self.infer(graph, found, computation))
            };
            self.known.push(known);
        }
        Ok(())
    }

    /// What is known of a term that is not all constants, without adding it to the graph.
    fn infer(&mut self, graph: &Graph, found: Match, computation: &Computation) -> Known<W> {
        let (args, arity) = (self.args(computation), usize::from(computation.arity));
        let (width, operand_width) = (found.width(computation.width), found.width(computation.operand_width));
        let width_of = |at: usize| {
            if arity == 3 && at == 0 {
                found.width(found.code[usize::from(computation.args[0])].width)
            } else {
                operand_width
            }
        };
        let facts_of = |at: usize| match args[at] {
            Known::Number(number) => FactsIn::of_number(number, width_of(at)),
            Known::Lanes(index) => graph.egraph.analysis.constants[index].facts(),
            Known::Class(class) => graph.info(class).facts(),
            Known::Facts(index) => self.facts[index],
        };
        let facts = match found.op(computation) {
            None if found.fits(computation, &facts_of(0)) => return Known::Number(W::ONE),
            None => FactsIn::any(1),
            Some(op) if op.resizes() && width == operand_width => return args[0],
            Some(op) if op.is_comparison() && args[0] == args[1] => {
                FactsIn::truth(matches!(op, Op::Eq | Op::Ule | Op::Sle))
            }
            // The graph may know more of the term than follows from its operands: a flag may say that a sum never wraps.
            Some(op) if let Some(class) = graph.find_term(op, width, &args[..arity], width_of) => {
                return graph.known(class);
            }
            Some(op) if arity == 1 => transfer(op, width, &[&facts_of(0)]),
            Some(op) if arity == 2 => transfer(op, width, &[&facts_of(0), &facts_of(1)]),
            Some(op) => transfer(op, width, &[&facts_of(0), &facts_of(1), &facts_of(2)]),
        };
        facts.number().map(Known::Number).unwrap_or_else(|| {
            self.facts.push(facts);
            Known::Facts(self.facts.len() - 1)
        })
    }

    /// Returns the class of the last computation.
    fn build(&mut self, graph: &mut Graph, found: Match) -> Id {
        self.clear();
        for computation in found.code {
            let known = self.fold(graph, found, computation).unwrap_or_else(|| self.add(graph, found, computation));
            self.known.push(known);
        }
        self.class(graph, found, found.code.len() - 1)
    }

    #[inline]
    fn class(&self, graph: &mut Graph, found: Match, position: usize) -> Id {
        match self.known[position] {
            Known::Class(class) => class,
            Known::Number(number) => graph.number(number, found.width(found.code[position].width)),
            Known::Lanes(index) => add_constant(&mut graph.egraph, index),
            Known::Facts(_) => unreachable!("only a condition has terms that are not in the graph"),
        }
    }

    /// Adds a term that is not all constants to the graph.
    fn add(&self, graph: &mut Graph, found: Match, computation: &Computation) -> Known<W> {
        let (width, arity) = (found.width(computation.width), usize::from(computation.arity));
        let mut args = [Id::default(); 3];
        for (arg, &position) in args.iter_mut().zip(&computation.args[..arity]) {
            *arg = self.class(graph, found, position.into());
        }
        let class = match (found.op(computation), computation.action) {
            (Some(op), _) => graph.operation(op, width, &args[..arity]),
            (None, Action::Fits { signed, bits }) => {
                let wide = found.width(computation.operand_width);
                let low = graph.operation(Op::Trunc, found.width(bits).min(wide), &args[..1]);
                let back = graph.operation(extension(signed), wide, &[low]);
                graph.operation(Op::Eq, 1, &[back, args[0]])
            }
            (None, _) => unreachable!("a term without operands is folded"),
        };
        graph.known(class)
    }
}

impl Graph<'_> {
    #[inline]
    fn known<W: Bits>(&self, class: Id) -> Known<W> {
        let class = self.find(class);
        self.egraph.analysis.classes[usize::from(class)]
            .constant
            .map_or(Known::Class(class), |index| self.known_constant(index))
    }

    #[inline]
    fn known_constant<W: Bits>(&self, index: u32) -> Known<W> {
        match self.egraph.analysis.constants[index].lanes[..] {
            [number] => Known::Number(number.word.convert()),
            _ => Known::Lanes(index),
        }
    }

    /// The class of `op` on `args`, if the graph has that node.
    #[inline]
    fn find_term<W: Bits>(&self, op: Op, width: u32, args: &[Known<W>], width_of: impl Fn(usize) -> u32) -> Option<Id> {
        let is_hopeless = |arg: &Known<W>| match *arg {
            Known::Class(class) => !self.info(class).users.may_hold(op),
            Known::Facts(_) => true,
            Known::Number(_) | Known::Lanes(_) => false,
        };
        if args.iter().any(is_hopeless) {
            return None;
        }
        let (constants, mut classes) = (&self.egraph.analysis.constants, [Id::default(); 3]);
        for (at, arg) in args.iter().enumerate() {
            classes[at] = match *arg {
                Known::Number(number) => constants[constants.find(number, width_of(at))?].class?,
                Known::Lanes(index) => constants[index].class?,
                Known::Class(class) => class,
                Known::Facts(_) => return None,
            };
        }
        self.lookup(op, width, &classes[..args.len()])
    }
}
