//! Chooses the widths of a vector fragment jointly, where no lane depends on another.
//!
//! Rules move between the widths that a fragment has. This reads one lane without its casts, applies the idioms, and
//! takes for each number the cheapest width that holds as much of it as is needed. So it also finds a width in between.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::graph::Graph;
use super::language::{Field, Kind, Node, Source};
use super::read::Reader;
use super::{demanded, ranges};
use crate::facts::Interval;
use crate::fragment::{Def, Fragment, Lane, Rewrite, Value, ValueId};
use crate::rules::idioms::{Head, Idioms, Instruction};
use crate::term::{Flags, Op, Type, Word};

const WIDTHS: [u32; 5] = [1, 8, 16, 32, 64];
/// What an instruction costs beside its width, in each proposal. The first has the fewest instructions. The second has
/// the fewest bits, which suits the prices of a target.
const INSTRUCTION_COSTS: [u32; 2] = [1 << 12, 1];
/// A fragment of ten instructions takes some hundreds of steps, and pricing each takes time in proportion to its depth.
const MAX_STEPS: usize = 20_000;

/// Proposals for a fragment of one root that has only vectors of integers.
pub fn narrowest(fragment: &Fragment, idioms: &Idioms) -> Vec<Rewrite> {
    let Some(lane) = one_lane(fragment) else { return Vec::new() };
    let (root, mut graph) = (fragment.roots[0].value, Graph::new(&lane, idioms));
    let (read, ty) = (Reader::new(&mut graph, &lane).lanes(root)[0], fragment[root].ty);
    let class = demanded::without_unseen_wraps(&mut graph, &[(read, ty.width())])[0];
    graph.saturate(&[class]);
    let mut rewrites = Vec::new();
    for instruction_cost in INSTRUCTION_COSTS {
        let (steps, shared, values, computed) = Default::default();
        let mut chooser = Chooser { graph: &graph, fragment, instruction_cost, steps, shared, values, computed };
        rewrites.extend(chooser.exact(class, ty.width()).map(|result| chooser.rewrite(result, ty)));
    }
    rewrites.dedup();
    rewrites
}

/// The same values as scalars. Each that the reader does not know is an input.
fn one_lane(fragment: &Fragment) -> Option<Fragment> {
    let is_usual = |value: &Value| value.is_vector() && !value.ty.is_float() && WIDTHS.contains(&value.width());
    if !fragment.is_plain() || !fragment.cone(fragment.root_values()).iter().all(|id| is_usual(&fragment[id])) {
        return None;
    }
    let is_known = |value: &Value| match value.op() {
        Some(op) if op.is_division() => fragment[value.operands()[1]].is_safe_divisor(),
        Some(op) => op.is_of_regions() && !op.crosses_lanes(),
        None => value.splat().is_some(),
    };
    let scalar = |value: &Value| {
        let def =
            if is_known(value) { value.def.clone() } else { Def::Input { may_be_undef: true, may_be_poison: true } };
        Value { ty: value.ty.lane(), def, ..value.clone() }
    };
    Some(Fragment::new(fragment.values.iter().map(scalar).collect(), fragment.roots.clone()))
}

type StepId = usize;

/// With its width.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Input(u32, ValueId),
    Constant(u32, u64),
    Op(u32, Op, SmallVec<[StepId; 3]>),
}

/// A class in lanes of a width, of which so many low bits must be right.
type Goal = (Id, u32, u32);

struct Chooser<'a, 'g> {
    graph: &'a Graph<'g>,
    fragment: &'a Fragment,
    instruction_cost: u32,
    /// Of all candidates together. Operands come first.
    steps: Vec<Step>,
    shared: FxHashMap<Step, StepId>,
    /// The best for each goal, with and without a cast at its end.
    values: FxHashMap<Goal, Option<StepId>>,
    computed: FxHashMap<Goal, Option<StepId>>,
}

impl Chooser<'_, '_> {
    fn push(&mut self, step: Step) -> StepId {
        *self.shared.entry(step).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() - 1
        })
    }

    fn width(&self, step: StepId) -> u32 {
        let (Step::Input(width, _) | Step::Constant(width, _) | Step::Op(width, ..)) = self.steps[step];
        width
    }

    fn constant(&mut self, width: u32, number: i128) -> StepId {
        self.push(Step::Constant(width, number as u64 & u64::MAX >> (64 - width)))
    }

    /// The result is as wide as the last operand.
    fn op(&mut self, op: Op, args: &[StepId]) -> StepId {
        self.push(Step::Op(self.width(args[args.len() - 1]), op, args.into()))
    }

    fn with_constant(&mut self, op: Op, step: StepId, number: i128) -> StepId {
        let constant = self.constant(self.width(step), number);
        self.op(op, &[step, constant])
    }

    fn resized(&mut self, step: StepId, width: u32, signed: bool) -> StepId {
        let op = match self.width(step).cmp(&width) {
            std::cmp::Ordering::Less if signed => Op::SExt,
            std::cmp::Ordering::Less => Op::ZExt,
            std::cmp::Ordering::Equal => return step,
            std::cmp::Ordering::Greater => Op::Trunc,
        };
        self.push(Step::Op(width, op, [step][..].into()))
    }

    /// The step and all that it is computed from, operands first.
    fn cone(&self, step: StepId) -> Vec<StepId> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![step]);
        while let Some(step) = pending.pop() {
            if found.insert(step)
                && let Step::Op(.., args) = &self.steps[step]
            {
                pending.extend(args);
            }
        }
        let mut cone: Vec<StepId> = found.into_iter().collect();
        cone.sort_unstable();
        cone
    }

    /// A cast counts at its wider side.
    fn cheapest(&self, candidates: Vec<StepId>) -> Option<StepId> {
        let own_cost = |step: StepId| match &self.steps[step] {
            Step::Op(width, _, args) => self.instruction_cost + self.width(args[0]).max(*width),
            Step::Input(..) | Step::Constant(..) => 0,
        };
        candidates.into_iter().min_by_key(|&step| self.cone(step).into_iter().map(own_cost).sum::<u32>())
    }

    fn exact(&mut self, id: Id, width: u32) -> Option<StepId> {
        self.value((id, width, width))
    }

    /// Computes it at any width, and casts that.
    fn value(&mut self, (id, width, bits): Goal) -> Option<StepId> {
        let (id, range) = (self.graph.find(id), self.graph[id].range);
        if range.low == range.high {
            return Some(self.constant(width, range.low));
        }
        if let Some(&known) = self.values.get(&(id, width, bits)) {
            return known;
        }
        let mut candidates = Vec::new();
        for own in WIDTHS {
            let signed = if own >= bits { Some(false) } else { range.signedness(own) };
            if let Some(signed) = signed
                && let Some(step) = self.computed((id, own, bits.min(own)))
            {
                candidates.push(self.resized(step, width, signed));
            }
        }
        let best = self.cheapest(candidates);
        self.values.insert((id, width, bits), best);
        best
    }

    fn computed(&mut self, goal: Goal) -> Option<StepId> {
        if let Some(&known) = self.computed.get(&goal) {
            return known;
        }
        if self.steps.len() > MAX_STEPS {
            return None;
        }
        // An idiom may have made the class an operand of itself.
        self.computed.insert(goal, None);
        let (graph, (id, width, bits)) = (self.graph, goal);
        let candidates = graph.forms(id).into_iter().filter_map(|(_, node)| self.node(node, width, bits)).collect();
        let best = self.cheapest(candidates);
        self.computed.insert(goal, best);
        best
    }

    fn node(&mut self, node: &Node, width: u32, bits: u32) -> Option<StepId> {
        match node.kind {
            Kind::Field(field) => self.field(field, width, bits),
            Kind::Sum(ref coefficients) => self.sum(&node.args, coefficients, width, bits),
            Kind::Apply(head) => self.apply(head, &node.args, width, bits),
            _ => None,
        }
    }

    fn field(&mut self, Field { source, first, bytes, signed }: Field, width: u32, bits: u32) -> Option<StepId> {
        let Source::Input(input) = source else { return None };
        let mut step = self.push(Step::Input(self.fragment[input].width(), input));
        if self.width(step) == 1 && !signed {
            step = self.resized(step, 8, true);
        }
        if first > 0 {
            step = self.with_constant(if signed { Op::AShr } else { Op::LShr }, step, (8 * first).into());
        }
        if bits > 8 * bytes && 8 * (first + bytes) < self.width(step) {
            return self.wrapped(step, 8 * bytes, signed).map(|step| self.resized(step, width, signed));
        }
        Some(self.resized(step, width, signed))
    }

    /// Fills the bits above the low `kept` with zeros or signs. `None` if there are none.
    fn wrapped(&mut self, step: StepId, kept: u32, signed: bool) -> Option<StepId> {
        let spare = self.width(step).checked_sub(kept).filter(|&spare| spare > 0)?;
        if !signed {
            return Some(self.with_constant(Op::And, step, (1 << kept) - 1));
        }
        let high = self.with_constant(Op::Shl, step, spare.into());
        Some(self.with_constant(Op::AShr, high, spare.into()))
    }

    /// Terms that share a factor are multiplied together.
    fn sum(&mut self, terms: &[Id], coefficients: &[i64], width: u32, bits: u32) -> Option<StepId> {
        let (mut groups, mut constant) = (Vec::<(u64, Vec<(StepId, bool)>)>::new(), None);
        for (&term, &by) in terms.iter().zip(coefficients).filter(|(_, by)| by.trailing_zeros() < bits) {
            let signed = (self.value((term, width, bits - by.trailing_zeros()))?, by < 0);
            if self.graph.as_constant(term).is_some() && by == 1 {
                constant = Some(signed);
            } else if let Some(group) = groups.iter_mut().find(|group| group.0 == by.unsigned_abs()) {
                group.1.push(signed);
            } else {
                groups.push((by.unsigned_abs(), vec![signed]));
            }
        }
        let mut parts = Vec::new();
        for (factor, members) in groups {
            let (sum, is_negated) = self.added(members)?;
            parts.push(match factor {
                1 => (sum, is_negated),
                _ if is_negated => (self.with_constant(Op::Mul, sum, -i128::from(factor)), false),
                _ if factor.is_power_of_two() => (self.with_constant(Op::Shl, sum, factor.ilog2().into()), false),
                _ => (self.with_constant(Op::Mul, sum, factor.into()), false),
            });
        }
        parts.extend(constant);
        let (zero, total) = (self.constant(width, 0), self.added(parts));
        Some(match total {
            None => zero,
            Some((sum, false)) => sum,
            Some((sum, true)) => self.op(Op::Sub, &[zero, sum]),
        })
    }

    /// Each term and the result come with whether they are still to be negated.
    fn added(&mut self, terms: Vec<(StepId, bool)>) -> Option<(StepId, bool)> {
        terms.into_iter().reduce(|(a, is_negated), (b, also)| match (is_negated, also) {
            (false, true) => (self.op(Op::Sub, &[a, b]), false),
            (true, false) => (self.op(Op::Sub, &[b, a]), false),
            _ => (self.op(Op::Add, &[a, b]), is_negated),
        })
    }

    fn apply(&mut self, head: Head, args: &[Id], width: u32, bits: u32) -> Option<StepId> {
        let known: SmallVec<[Interval; 3]> = args.iter().map(|&arg| self.graph[arg].range).collect();
        let (a, b) = (known[0], known[known.len().min(2) - 1]);
        let by_sign = |range: Interval, ops: [Op; 2]| range.signedness(width).map(|signed| ops[usize::from(signed)]);
        // The operator, and how many low bits of its first operand and of the others decide the result.
        let (op, first, others) = match head {
            Head::Mul => (Op::Mul, bits, bits),
            Head::And => (Op::And, bits, bits),
            Head::Or => (Op::Or, bits, bits),
            Head::Xor => (Op::Xor, bits, bits),
            Head::Shl | Head::Shr if b.low < 0 || b.high >= i128::from(width) => return None,
            Head::Shl => (Op::Shl, bits, width),
            Head::Shr if bits + b.high as u32 <= width => (Op::LShr, bits + b.high as u32, width),
            Head::Shr => (by_sign(a, [Op::LShr, Op::AShr])?, width, width),
            Head::Div => (by_sign(a.hull(b), [Op::UDiv, Op::SDiv])?, width, width),
            Head::Min => (by_sign(a.hull(b), [Op::UMin, Op::SMin])?, width, width),
            Head::Max => (by_sign(a.hull(b), [Op::UMax, Op::SMax])?, width, width),
            Head::Abs if a.fits(width, true) => (Op::Abs, width, width),
            Head::Named(_) => (self.operator_of_tables(head, &known, width)?, width, width),
            Head::Wrap { bits: kept, .. } if kept >= bits => return self.value((args[0], width, bits)),
            Head::Wrap { bits: kept, signed } => {
                let low = self.value((args[0], width, kept))?;
                return self.wrapped(low, kept, signed);
            }
            Head::Less | Head::Equal if width == 1 => return self.comparison(head, [args[0], args[1]], a.hull(b)),
            Head::Select if a == ranges::MASK => {
                let arms = [self.value((args[1], width, bits))?, self.value((args[2], width, bits))?];
                let condition = self.exact(args[0], 1)?;
                return Some(self.op(Op::Select, &[condition, arms[0], arms[1]]));
            }
            _ => return None,
        };
        let operand = |(at, &arg): (usize, &Id)| self.value((arg, width, if at == 0 { first } else { others }));
        let operands: SmallVec<[StepId; 3]> = args.iter().enumerate().map(operand).collect::<Option<_>>()?;
        Some(self.op(op, &operands))
    }

    /// The operator of LLVM that some instruction names for this operation.
    fn operator_of_tables(&self, head: Head, operands: &[Interval], width: u32) -> Option<Op> {
        let suits = |it: &&Instruction| {
            (it.inner, it.result.width) == (Some(head), width)
                && it.operands.iter().zip(operands).all(|((ty, _), &range)| ty.width == width && ty.holds(range))
        };
        self.graph.idioms.instructions.iter().filter(suits).find_map(|it| it.op)
    }

    fn comparison(&mut self, head: Head, [a, b]: [Id; 2], range: Interval) -> Option<StepId> {
        let mut candidates = Vec::new();
        for width in WIDTHS {
            if let Some(signed) = range.signedness(width)
                && let (Some(a), Some(b)) = (self.exact(a, width), self.exact(b, width))
            {
                let op = if head == Head::Equal { Op::Eq } else { [Op::Ult, Op::Slt][usize::from(signed)] };
                candidates.push(self.push(Step::Op(1, op, [a, b][..].into())));
            }
        }
        self.cheapest(candidates)
    }

    /// On vectors with the lanes of `ty`.
    fn rewrite(&self, result: StepId, ty: Type) -> Rewrite {
        let (mut rewrite, mut ids) = (Rewrite::default(), FxHashMap::default());
        for step in self.cone(result) {
            let id = match self.steps[step] {
                Step::Input(_, input) => input,
                Step::Constant(width, number) => {
                    rewrite.push(self.fragment, Value::constant(ty.with_width(width), [Lane::Int(Word::from(number))]))
                }
                Step::Op(width, op, ref args) => {
                    let args: SmallVec<[ValueId; 3]> = args.iter().map(|arg| ids[arg]).collect();
                    rewrite.push(self.fragment, Value::instruction(op, Flags::NONE, ty.with_width(width), &args))
                }
            };
            ids.insert(step, id);
        }
        rewrite.results.push(ids[&result]);
        rewrite
    }
}
