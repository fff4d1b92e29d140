//! The conditions from which a precondition is chosen, each with a cost for how unusual it would be in a patch.
//!
//! Each is something that LLVM can check: a property of constants, a flag, or a question for `ValueTracking`.

use super::formulas::{Formula, Grammar, LITERAL_COST};
use super::sketch::{Operand, Sketch, is_plain, literal};
use crate::fragment::Promise;
use crate::rules::{BIT, Bound, Expr, Instance, Pattern, Rule, Shorthand};
use crate::term::{Int, Op, mask};

/// A shift amount is in range, or a divisor is not zero.
const DEFINEDNESS_COST: u32 = 1;
/// An instruction has a flag, as it does at the sites.
const FLAG_COST: u32 = 2;
/// A constant is a mask, a power of two, and so on; or the widths are in some order.
const PROPERTY_COST: u32 = 4;
/// A constant is 1 or -1.
const PLAIN_COST: u32 = 7;
/// An analysis must show something of an input. That takes compile time, and often fails.
const ANALYSIS_COST: u32 = 9;
/// It must compare two values, or look at an instruction in the middle of the pattern.
const HARD_ANALYSIS_COST: u32 = 15;
pub const FIXED_WIDTHS_COST: u32 = 40;

#[derive(Clone, Debug, Default)]
pub struct Atom {
    pub cost: u32,
    pub condition: Option<Pattern>,
    pub bounds: Vec<Bound>,
    /// The constant that it sets to the win's number.
    pub fixes: Option<Operand>,
    /// Whether it sets all widths to the win's.
    pub fixes_widths: bool,
}

impl Atom {
    pub fn holds(&self, rule: &Rule, own_widths: &[u32], instance: &Instance) -> bool {
        (!self.fixes_widths || instance.widths == own_widths)
            && self.bounds.iter().all(|bound| bound.holds(&instance.widths))
            && self.condition.iter().all(|condition| instance.value(rule, condition).is_true())
    }
}

struct Atoms<'a> {
    sketch: &'a Sketch<'a>,
    grammar: &'a Grammar<'a>,
    all: Vec<Atom>,
}

/// The atoms that hold in all of the win's runs.
pub fn atoms(sketch: &Sketch, grammar: &Grammar) -> Vec<Atom> {
    let mut atoms = Atoms { sketch, grammar, all: Vec::new() };
    let (rule, fragment) = (&sketch.rule, &sketch.win.fragment);
    rule.implied_conditions().into_iter().for_each(|condition| atoms.add(DEFINEDNESS_COST, condition));
    if !sketch.fixed.widths {
        atoms.about_widths();
    }
    for width in 1..sketch.widths.len() {
        atoms.about_constants(width);
    }
    // Without facts at the sites, whatever holds of a value follows from the constants.
    let has_facts = sketch.win.has_facts();
    for (term, flag) in rule.available_flags() {
        let flags = sketch.terms.iter().find(|known| known.1 == *term).and_then(|known| fragment[known.0].inst());
        let is_there = flags.is_some_and(|inst| inst.flags.contains(flag));
        for promise in term.promise(flag).into_iter().filter(|_| is_there || has_facts) {
            atoms.add(if is_there { FLAG_COST } else { ANALYSIS_COST - 1 }, promise);
        }
    }
    if has_facts {
        atoms.about_values();
    }
    atoms.all
}

impl Atoms<'_> {
    fn push(&mut self, atom: Atom) {
        let sketch = self.sketch;
        let varies = atom.condition.as_ref().is_some_and(|condition| !sketch.rule.is_constant(condition));
        if sketch
            .own
            .iter()
            .take(if varies { usize::MAX } else { 1 })
            .all(|run| atom.holds(&sketch.rule, &sketch.widths, run))
        {
            self.all.push(atom);
        }
    }

    fn add(&mut self, cost: u32, condition: Pattern) {
        self.push(Atom { cost, condition: Some(condition), ..Atom::default() });
    }

    /// A number other than 0, 1 and -1 means something at only one width.
    fn add_literal(&mut self, condition: Pattern, fixes: Option<Operand>) {
        let fixes_widths = !self.sketch.fixed.widths;
        let cost = LITERAL_COST + if fixes_widths { FIXED_WIDTHS_COST } else { 0 };
        self.push(Atom { cost, condition: Some(condition), fixes, fixes_widths, bounds: Vec::new() });
    }

    fn about_widths(&mut self) {
        let at_most = |less: &[usize], gap, more: &[usize]| Bound::AtMost { less: less.into(), gap, more: more.into() };
        self.push(Atom { cost: FIXED_WIDTHS_COST, fixes_widths: true, ..Atom::default() });
        for width in 1..self.sketch.widths.len() {
            self.add(PROPERTY_COST, Shorthand::PowerOfTwo.of(&[&Pattern::leaf(Expr::Count(width), width)]));
            let mut add = |cost, bounds| self.push(Atom { cost, bounds, ..Atom::default() });
            for less in BIT..width {
                add(PROPERTY_COST, vec![at_most(&[less], 1, &[width])]);
            }
            for half in 1..width {
                add(PROPERTY_COST + 2, vec![at_most(&[half, half], 0, &[width])]);
                add(PLAIN_COST + 2, vec![at_most(&[half, half], 0, &[width]), at_most(&[width], 0, &[half, half])]);
            }
        }
    }

    /// The properties that constants and values can both have.
    fn properties(&self, term: &Pattern) -> Vec<Pattern> {
        let signs = [Shorthand::Nonnegative, Shorthand::Negative].map(|sign| sign.of(&[term]));
        let narrower = (1..term.width).filter(|&bits| self.grammar.is_at_most(bits, term.width));
        let fits = narrower.flat_map(|bits| [false, true].map(|signed| term.fits(signed, bits)));
        signs.into_iter().chain([term.with(Op::Ne, &term.like(0))]).chain(fits).collect()
    }

    /// `subject` against each formula that does not mention it.
    fn relate(
        &mut self,
        cost: u32,
        subject: &Formula,
        others: &[Formula],
        relations: impl Fn(&Pattern, &Pattern) -> Vec<(u32, Pattern)>,
    ) {
        let symbol = subject.term.args.first().unwrap_or(&subject.term);
        for other in
            others.iter().filter(|other| other.term.count(symbol) == 0 || !self.sketch.rule.is_constant(symbol))
        {
            for (extra, condition) in relations(&subject.term, &other.term) {
                self.add(cost + extra + subject.cost + other.cost, condition);
            }
        }
    }

    fn about_constants(&mut self, width: usize) {
        let (sketch, grammar, rule) = (self.sketch, self.grammar, &self.sketch.rule);
        for index in
            (0..rule.variables.len()).filter(|&at| rule.variables[at].constant && rule.variables[at].width == width)
        {
            let (constant, fixes) = (rule.variable(index), Some(sketch.origins[index].1));
            let value = sketch.value(&constant);
            match literal(value, width).map(|number| constant.with(Op::Eq, &number)) {
                condition @ Some(_) if is_plain(value) => {
                    self.push(Atom { cost: PLAIN_COST, condition, fixes, ..Atom::default() })
                }
                Some(condition) => self.add_literal(condition, fixes),
                None => {}
            }
            self.add(PROPERTY_COST, constant.with(Op::Ne, &constant.like(0)));
            if sketch.is_count(index) {
                self.add(DEFINEDNESS_COST, constant.with(Op::Ult, &Pattern::leaf(Expr::Count(width), width)));
                continue;
            }
            let masks = [Shorthand::LowMask.of(&[&constant]), Shorthand::LowMask.of(&[&constant.inverted()])];
            let others = [Shorthand::PowerOfTwo.of(&[&constant]), constant.with(Op::Ne, &constant.like(-1))];
            self.properties(&constant)
                .into_iter()
                .chain(masks)
                .chain(others)
                .for_each(|it| self.add(PROPERTY_COST, it));
        }
        let orders = |ops: &[Op], a: &Pattern, b: &Pattern| {
            ops.iter().flat_map(|&op| [(2, a.with(op, b)), (2, b.with(op, a))]).collect()
        };
        let equal = |a: &Pattern, b: &Pattern| vec![(0, a.with(Op::Eq, b))];
        let (counts, values, symbols) = (grammar.counts(width), grammar.values(width), grammar.symbols(width, false));
        for count in grammar.symbols(width, true) {
            self.relate(PROPERTY_COST, &count, &counts, |a, b| {
                [equal(a, b), orders(&[Op::Ule, Op::Ult], a, b)].concat()
            });
        }
        for symbol in &symbols {
            self.relate(PROPERTY_COST, symbol, &values, |a, b| {
                let bits =
                    [Shorthand::Subset.of(&[a, b]), Shorthand::Subset.of(&[b, a]), Shorthand::Disjoint.of(&[a, b])];
                // `zext C == lowbits(BW)` is a roundabout way to say that C is -1.
                let is_roundabout = a.op() == Some(Op::ZExt) && b.is_closed();
                if is_roundabout { Vec::new() } else { [equal(a, b), bits.map(|it| (1, it)).into()].concat() }
            });
            self.relate(PROPERTY_COST, symbol, &symbols, |a, b| {
                let tests =
                    [Op::UAddOverflow, Op::SAddOverflow, Op::SSubOverflow].map(|op| (3, a.with(op, b).inverted()));
                [orders(&[Op::Ule, Op::Ult, Op::Sle, Op::Slt], a, b), tests.into()].concat()
            });
            // A comparison with the result of `ctlz` or with a shift amount has a count as its constant.
            self.relate(PLAIN_COST + 3, symbol, &counts, |a, b| if b.is_closed() { equal(a, b) } else { Vec::new() });
        }
    }

    fn about_values(&mut self) {
        let (sketch, rule) = (self.sketch, &self.sketch.rule);
        // What is known of an instruction may rest on flags, which count only if their poison reaches the root.
        let is_subject = |term: &Pattern| {
            term.width != BIT && *term != rule.left && (term.op().is_none() || rule.spreads_poison(term))
        };
        // A comparison that its own precondition decides is no finding.
        let is_decided = |term: &Pattern| {
            rule.left.op().is_some_and(Op::is_comparison)
                && rule.left.args.contains(term)
                && sketch.win.rewrite.get(&sketch.win.fragment, sketch.win.rewrite.results[0]).is_constant()
        };
        let subjects: Vec<_> = sketch.terms.iter().filter(|(_, term)| is_subject(term) && !is_decided(term)).collect();
        for (id, term) in &subjects {
            let cost = if term.op().is_none() { ANALYSIS_COST } else { HARD_ANALYSIS_COST };
            self.properties(term).into_iter().for_each(|property| self.add(cost, property));
            let subject = Formula { term: term.clone(), cost: 0 };
            let orders = |a: &Pattern, b: &Pattern| {
                [Op::Ule, Op::Ult, Op::Sle, Op::Slt]
                    .into_iter()
                    .flat_map(|op| [(2, a.with(op, b)), (2, b.with(op, a))])
                    .collect()
            };
            let simple: Vec<Formula> = self.grammar.values(term.width).into_iter().filter(|it| it.cost <= 2).collect();
            self.relate(cost, &subject, &simple, orders);
            self.relate(cost, &subject, &simple, |a, b| vec![(1, Shorthand::Disjoint.of(&[a, b]))]);
            let peers = subjects.iter().filter(|(other, peer)| other < id && peer.width == term.width);
            let peers: Vec<Formula> = peers.map(|(_, peer)| Formula { term: peer.clone(), cost: 0 }).collect();
            self.relate(cost.max(HARD_ANALYSIS_COST) + 2, &subject, &peers, orders);
            let width = sketch.widths[term.width];
            let number = |word| literal(Int::new(word, width), term.width);
            for &promise in &sketch.win.fragment[*id].promises {
                let bounds = match promise {
                    Promise::Range { low, high } => [Op::Ule, Op::Sle]
                        .into_iter()
                        .flat_map(|op| {
                            [number(low).map(|low| low.with(op, term)), number(high).map(|high| term.with(op, &high))]
                        })
                        .collect(),
                    Promise::Bits { zeros, .. } => {
                        vec![number(zeros & mask(width)).map(|zeros| Shorthand::Disjoint.of(&[term, &zeros]))]
                    }
                };
                bounds.into_iter().flatten().for_each(|bound| self.add_literal(bound, None));
            }
        }
    }
}
