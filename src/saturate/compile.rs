//! Translates rules into the tables of a [`Matcher`].

use super::tables::{Action, Branch, CompiledRule, Computation, Matcher, Novelty, Span, Test, Width};
use crate::rules::{Bound, Expr, Pattern, Rule};
use crate::term::{Op, Signature};

impl Matcher {
    pub fn new(rules: &[Rule]) -> Matcher {
        let mut matcher = Matcher { trees: vec![Default::default(); Op::EVERY.len()], ..Matcher::default() };
        rules.iter().enumerate().for_each(|(index, rule)| matcher.add(index, rule));
        matcher
    }

    /// Adds a rule, which a [`Trace`](super::Trace) will call by `index`.
    pub fn add(&mut self, index: usize, rule: &Rule) {
        let Expr::Op { op, .. } = rule.left.expr else { return };
        let mut left = LeftSide::new(rule);
        left.tests.push(Test::Accept(self.rules.len() as u32));
        let reads_facts = rule.conditions.iter().any(|condition| has_unknown(rule, condition));
        let needs = if reads_facts { Novelty::Facts } else { Novelty::Structure };
        insert(self.trees[op as usize].to_mut(), &left.tests, needs);

        let (mut conditions, mut right) = (Code::new(&left), Code::new(&left));
        for &(slot, pattern) in &left.spelled {
            let args = [conditions.push(Action::Slot(slot), pattern.width, &[]), conditions.term(pattern)];
            let equal = conditions.push(Action::Apply(Op::Eq), left.one_bit(), &args);
            conditions.push(Action::Require(None), left.one_bit(), &[equal]);
        }
        for (index, condition) in rule.conditions.iter().enumerate() {
            let holds = conditions.term(condition);
            conditions.push(Action::Require(Some(index as u8)), left.one_bit(), &[holds]);
        }
        right.term(&rule.right);
        let widths = rule.widths.iter().zip(&left.width_slots).map(|(fixed, slot)| match (fixed, slot) {
            (Some(width), _) => Width::Fixed(*width),
            (None, slot) => Width::OfSlot(slot.expect("the left side determines every free width")),
        });
        let compiled = CompiledRule {
            index,
            shrinks: operators(&rule.right) < operators(&rule.left),
            slots: left.slots,
            symmetric: left.symmetric,
            widths: append(self.widths.to_mut(), widths.chain([Width::Fixed(1)])),
            conditions: append(self.code.to_mut(), conditions.computations),
            right: append(self.code.to_mut(), right.computations),
        };
        self.rules.to_mut().push(compiled);
    }
}

fn append<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Span {
    let start = list.len() as u32;
    list.extend(items);
    Span(start, list.len() as u32)
}

/// How many operators a term has that are not optional.
fn operators(pattern: &Pattern) -> usize {
    let own = !pattern.args.is_empty() && !matches!(pattern.expr, Expr::Op { optional: true, .. });
    usize::from(own) + pattern.args.iter().map(operators).sum::<usize>()
}

/// Whether a term has a variable that need not be a constant.
fn has_unknown(rule: &Rule, pattern: &Pattern) -> bool {
    matches!(pattern.expr, Expr::Variable(index) if !rule.variables[index].constant)
        || pattern.args.iter().any(|arg| has_unknown(rule, arg))
}

/// Adds a path of `tests` to a tree. It shares the longest prefix that the tree already has.
fn insert(tree: &mut Vec<Branch>, tests: &[Test], needs: Novelty) {
    let (mut at, mut end, mut shared) = (0, tree.len(), Vec::new());
    while at < end {
        let next_sibling = at + 1 + tree[at].size as usize;
        if tree[at].test == tests[shared.len()] {
            shared.push(at);
            (at, end) = (at + 1, next_sibling);
        } else {
            at = next_sibling;
        }
    }
    let descends_below = |depth: usize| tests[depth + 1..].iter().any(|test| matches!(test, Test::Descend { .. }));
    for (depth, &index) in shared.iter().enumerate() {
        let branch = &mut tree[index];
        branch.size += (tests.len() - shared.len()) as u32;
        branch.needs = branch.needs.min(needs);
        branch.descends |= descends_below(depth);
    }
    let branch = |depth: usize| Branch {
        test: tests[depth],
        size: (tests.len() - depth - 1) as u32,
        needs,
        descends: descends_below(depth),
    };
    tree.splice(end..end, (shared.len()..tests.len()).map(branch));
}

/// The tests that match the left side of one rule, and the slots in which they leave its parts.
struct LeftSide<'r> {
    rule: &'r Rule,
    tests: Vec<Test>,
    slots: usize,
    /// The slot of each variable, and the first slot of each of the rule's widths.
    variable_slots: Vec<Option<u8>>,
    width_slots: Vec<Option<u8>>,
    /// Slots that must equal a term of the widths, such as `(sub (width ?x) 1)`.
    spelled: Vec<(u8, &'r Pattern)>,
    /// The bounds that hold because the matched casts are well typed.
    implied: Vec<Bound>,
    symmetric: u32,
}

impl<'r> LeftSide<'r> {
    fn new(rule: &'r Rule) -> LeftSide<'r> {
        let (variable_slots, width_slots) = (vec![None; rule.variables.len()], vec![None; rule.widths.len()]);
        let (tests, spelled, implied) = Default::default();
        let mut left = LeftSide { rule, tests, slots: 1, variable_slots, width_slots, spelled, implied, symmetric: 0 };
        if !matches!(rule.left.expr, Expr::Op { op, .. } if op.signature() == Signature::Test) {
            left.bind_width(0, rule.left.width);
        }
        left.operands(&rule.left);
        for bound in rule.bounds.iter().filter(|bound| !left.implied.contains(bound)) {
            left.tests.extend(left.bound_test(bound));
        }
        left
    }

    /// The index of a width of 1, which the compiled rule has after its own.
    fn one_bit(&self) -> usize {
        self.rule.widths.len()
    }

    fn bind_width(&mut self, slot: u8, width: usize) {
        match (self.rule.widths[width], self.width_slots[width]) {
            (Some(fixed), _) => self.tests.push(Test::HasWidth(slot, fixed)),
            (None, Some(first)) => self.tests.push(Test::SameWidth(slot, first)),
            (None, None) => self.width_slots[width] = Some(slot),
        }
    }

    /// The cheap tests of all operands come before the descent into any.
    fn operands(&mut self, pattern: &'r Pattern) {
        let Expr::Op { op, optional } = pattern.expr else { unreachable!("only operators have operands on the left") };
        let first = self.slots;
        self.slots += pattern.args.len();
        let slotted = || (first..).map(|slot| slot as u8).zip(&pattern.args);
        for (slot, arg) in slotted() {
            match arg.expr {
                Expr::Number(number) => self.tests.extend([Test::Constant(slot), Test::Number(slot, number)]),
                Expr::Variable(variable) => match self.variable_slots[variable] {
                    Some(first) => self.tests.push(Test::Same(slot, first)),
                    None => {
                        self.variable_slots[variable] = Some(slot);
                        if self.rule.variables[variable].constant {
                            self.tests.push(Test::Constant(slot));
                        }
                    }
                },
                _ if arg.is_closed() => {
                    self.tests.push(Test::Constant(slot));
                    self.spelled.push((slot, arg));
                }
                _ => {}
            }
        }
        // The graph is well typed, so only an operand whose width does not follow from the result's needs a test.
        let (operand, result) = (pattern.args[0].width, pattern.width);
        if !matches!(op.signature(), Signature::Uniform | Signature::Select) {
            self.bind_width(first as u8, operand);
        }
        if op.reads_float() {
            self.implied.push(Bound::Float(operand));
        }
        if op.gives_float() || op == Op::Bitcast {
            self.implied.push(Bound::Float(result));
        }
        if let Signature::Widen | Signature::Narrow = op.signature() {
            let (less, more) = if op.signature() == Signature::Widen { (operand, result) } else { (result, operand) };
            let gaps = 0..=i32::from(!optional);
            self.implied.extend(gaps.map(|gap| Bound::AtMost { less: vec![less], gap, more: vec![more] }));
        }
        if op.is_commutative() && !optional && is_symmetric(self.rule, pattern) {
            self.symmetric |= 1u32.unbounded_shl(first as u32);
        }
        for (from, arg) in slotted().filter(|(_, arg)| !arg.is_closed()) {
            if let Expr::Op { op, optional } = arg.expr {
                self.tests.push(Test::Descend { from, to: self.slots as u8, op, optional });
                self.operands(arg);
            }
        }
    }

    /// `None` if the bound always holds.
    fn bound_test(&self, bound: &Bound) -> Option<Test> {
        let (less, gap, more) = match *bound {
            Bound::AtMost { ref less, gap, ref more } => (less, gap, more),
            Bound::Float(width) => return self.width_slots[width].map(Test::HasFormat),
            Bound::EvenBytes(width) => match self.rule.widths[width] {
                Some(fixed) => return (!fixed.is_multiple_of(16)).then_some(Test::HasWidth(0, 0)),
                None => return self.width_slots[width].map(Test::EvenBytes),
            },
        };
        let (mut summands, mut limit) = ([(0, 0); 6], -gap);
        let signed = less.iter().map(|&width| (width, 1)).chain(more.iter().map(|&width| (width, -1)));
        for (summand, (width, factor)) in summands.iter_mut().zip(signed) {
            match self.width_slots[width] {
                Some(slot) => *summand = (slot, factor),
                None => limit -= i32::from(factor) * self.rule.widths[width]? as i32,
            }
        }
        Some(Test::WidthsAtMost(summands, limit as i16))
    }
}

/// Whether exchanging the two operands of `node`, a commutative term of the left side, only renames the variables.
fn is_symmetric(rule: &Rule, node: &Pattern) -> bool {
    fn pair_variables(a: &Pattern, b: &Pattern, renaming: &mut [usize]) {
        if let (&Expr::Variable(x), &Expr::Variable(y)) = (&a.expr, &b.expr) {
            (renaming[x], renaming[y]) = (y, x);
        }
        a.args.iter().zip(&b.args).for_each(|(a, b)| pair_variables(a, b, renaming));
    }
    /// Whether renaming turns `a` into `b`, where `orders` gives the orders in which to try the operands of a term.
    fn becomes(a: &Pattern, b: &Pattern, renaming: &[usize], orders: &dyn Fn(&Pattern) -> [bool; 2]) -> bool {
        let expr = if let Expr::Variable(x) = a.expr { Expr::Variable(renaming[x]) } else { a.expr.clone() };
        let agree =
            |flip: usize| (0..a.args.len()).all(|at| becomes(&a.args[at ^ flip], &b.args[at], renaming, orders));
        (&expr, a.width) == (&b.expr, b.width) && (0..2).any(|flip| orders(a)[flip] && agree(flip))
    }
    let mut renaming: Vec<usize> = (0..rule.variables.len()).collect();
    pair_variables(&node.args[0], &node.args[1], &mut renaming);
    let only_at_node = |term: &Pattern| [!std::ptr::eq(term, node), std::ptr::eq(term, node)];
    let anywhere = |term: &Pattern| [true, matches!(term.expr, Expr::Op { op, .. } if op.is_commutative())];
    renaming.iter().enumerate().all(|(x, &y)| rule.variables[x].constant == rule.variables[y].constant)
        && becomes(&rule.left, &rule.left, &renaming, &only_at_node)
        && becomes(&rule.right, &rule.right, &renaming, &anywhere)
        && rule.conditions.iter().all(|a| rule.conditions.iter().any(|b| becomes(a, b, &renaming, &anywhere)))
}

/// Straight-line code for some terms of a rule, in which equal subterms are computed once.
struct Code<'l> {
    left: &'l LeftSide<'l>,
    computations: Vec<Computation>,
}

impl<'l> Code<'l> {
    fn new(left: &'l LeftSide<'l>) -> Code<'l> {
        Code { left, computations: Vec::new() }
    }

    /// Returns the position of the computation that gives the term.
    fn term(&mut self, pattern: &Pattern) -> u16 {
        let args: Vec<u16> = pattern.args.iter().map(|arg| self.term(arg)).collect();
        let action = match pattern.expr {
            Expr::Variable(index) => Action::Slot(self.left.variable_slots[index].expect("the left side binds it")),
            Expr::Number(number) => Action::Literal(number),
            Expr::Count(width) => Action::Count(width as u8),
            Expr::SignedMin => Action::SignedMin,
            Expr::Float(bits) => Action::Float(bits),
            Expr::Exact { signed, format } => Action::Exact { signed, format: format as u8 },
            Expr::Op { op, .. } => Action::Apply(op),
            Expr::Resize { signed } => Action::Resize { signed },
            Expr::Fits { signed, bits } => Action::Fits { signed, bits: bits as u8 },
        };
        self.push(action, pattern.width, &args)
    }

    fn push(&mut self, action: Action, width: usize, args: &[u16]) -> u16 {
        let (width, last) = (width as u8, args.last().copied());
        let computation = Computation {
            action,
            width,
            operand_width: last.map_or(width, |last| self.computations[usize::from(last)].width),
            arity: args.len() as u8,
            args: std::array::from_fn(|at| args.get(at).copied().or(last).unwrap_or(0)),
        };
        let position = self.computations.iter().position(|&other| other == computation);
        position.unwrap_or_else(|| append(&mut self.computations, [computation]).range().start) as u16
    }
}
