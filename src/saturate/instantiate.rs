//! Checks the conditions of a match against the facts, and builds its right side.

use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::analysis::{Lanes, facts_of, fold};
use super::matcher::{Compiled, Slot};
use super::{Graph, Kind, Node};
use crate::facts::{Facts, transfer};
use crate::rules::{Expr, Pattern};
use crate::term::{Concrete, Int, Op};

pub(super) struct Match<'m> {
    pub compiled: &'m Compiled,
    /// The root first.
    pub slots: SmallVec<[Slot; 12]>,
    pub widths: SmallVec<[u32; 6]>,
}

/// The most that is known of a term.
enum Known {
    Lanes(Lanes),
    Class(Id),
    /// Boxed, since it is the rarest and would make the others five times as large.
    Facts(Box<Facts>),
}

impl Match<'_> {
    /// Whether the constants that the left side spells in terms of widths are the ones matched.
    pub fn fits(&self, graph: &Graph) -> bool {
        self.compiled.closed.iter().all(|(slot, pattern)| {
            let expected = pattern.value(&mut Concrete, &self.widths, &[]);
            matches!(self.slot(graph, *slot), Known::Lanes(lanes) if lanes[..] == [expected])
        })
    }

    /// The index of the first condition that is not known to hold.
    pub fn unmet(&self, graph: &Graph, waived: Option<usize>) -> Option<usize> {
        let fails = |(index, condition)| match self.know(graph, condition) {
            Known::Lanes(lanes) => !lanes.iter().all(|lane| lane.is_true()),
            _ => waived != Some(index),
        };
        self.compiled.rule.conditions.iter().enumerate().position(fails)
    }

    /// Returns whether that merged two classes.
    pub fn apply(&self, graph: &mut Graph) -> bool {
        let right = self.build(graph, &self.compiled.rule.right);
        let right = graph.add_known(right);
        graph.equate(self.slots[0].class, right)
    }

    fn slot(&self, graph: &Graph, slot: usize) -> Known {
        let Slot { class, neutral } = self.slots[slot];
        neutral.map_or_else(
            || graph.known(class),
            |n| Known::Lanes(smallvec![Int::small(n.into(), graph.facts(class).width)]),
        )
    }

    fn folded(&self, pattern: &Pattern, args: &[Known]) -> Option<Known> {
        let lanes = args.iter().map(|arg| if let Known::Lanes(lanes) = arg { Some(&lanes[..]) } else { None });
        let lanes: SmallVec<[_; 3]> = lanes.collect::<Option<_>>()?;
        Some(Known::Lanes(fold(&lanes, |lane| pattern.apply(&mut Concrete, &self.widths, lane))))
    }

    /// The operator of a term with operands, or `None` for a test of whether a value fits.
    fn op(&self, pattern: &Pattern) -> Option<Op> {
        match pattern.expr {
            Expr::Op { op, .. } => Some(op),
            Expr::Resize { .. } if self.widths[pattern.width] < self.widths[pattern.args[0].width] => Some(Op::Trunc),
            Expr::Resize { signed } => Some(if signed { Op::SExt } else { Op::ZExt }),
            _ => None,
        }
    }

    fn know(&self, graph: &Graph, pattern: &Pattern) -> Known {
        if let Expr::Variable(variable) = pattern.expr {
            return self.slot(graph, self.compiled.variables[variable]);
        }
        let mut args: SmallVec<[Known; 3]> = pattern.args.iter().map(|arg| self.know(graph, arg)).collect();
        if let Some(folded) = self.folded(pattern, &args) {
            return folded;
        }
        let width = self.widths[pattern.width];
        let facts = match (self.op(pattern), &pattern.expr) {
            (Some(op), _) if op.is_cast() && width == self.widths[pattern.args[0].width] => return args.remove(0),
            (Some(op), _) => {
                let classes: Option<SmallVec<[Id; 3]>> = args.iter().map(|arg| graph.class_of(arg)).collect();
                match classes.as_deref() {
                    Some(&[a, b]) if a == b && op.is_comparison() => {
                        Facts::truth(matches!(op, Op::Eq | Op::Ule | Op::Sle))
                    }
                    Some(classes) if let Some(class) = graph.lookup(op, width, classes) => return graph.known(class),
                    _ => {
                        let facts: SmallVec<[Facts; 3]> = args.iter().map(|arg| graph.facts_of(arg)).collect();
                        transfer(op, width, &facts.iter().collect::<SmallVec<[_; 3]>>())
                    }
                }
            }
            (None, &Expr::Fits { signed, bits }) => {
                let facts = graph.facts_of(&args[0]);
                let needed = if signed { facts.signed_bits() } else { facts.unsigned_bits() };
                if needed <= self.widths[bits] { Facts::truth(true) } else { Facts::any(1) }
            }
            (None, _) => unreachable!("a term without operands is folded"),
        };
        facts.constant().map_or_else(|| Known::Facts(Box::new(facts)), |number| Known::Lanes(smallvec![number]))
    }

    /// Constants stay out of the graph until a node needs them.
    fn build(&self, graph: &mut Graph, pattern: &Pattern) -> Known {
        if let Expr::Variable(variable) = pattern.expr {
            return self.slot(graph, self.compiled.variables[variable]);
        }
        let args: SmallVec<[Known; 3]> = pattern.args.iter().map(|arg| self.build(graph, arg)).collect();
        self.folded(pattern, &args).unwrap_or_else(|| {
            let args: SmallVec<[Id; 3]> = args.into_iter().map(|arg| graph.add_known(arg)).collect();
            let class = match (self.op(pattern), &pattern.expr) {
                (Some(op), _) => graph.operation(op, self.widths[pattern.width], &args),
                (None, &Expr::Fits { signed, bits }) => {
                    let width = graph.facts(args[0]).width;
                    let low = graph.operation(Op::Trunc, self.widths[bits].min(width), &args);
                    let back = graph.operation(if signed { Op::SExt } else { Op::ZExt }, width, &[low]);
                    graph.operation(Op::Eq, 1, &[back, args[0]])
                }
                (None, _) => unreachable!("a term without operands is folded"),
            };
            graph.known(class)
        })
    }
}

impl Graph<'_> {
    fn known(&self, class: Id) -> Known {
        self.lanes(class).map_or(Known::Class(class), |lanes| Known::Lanes(lanes.into()))
    }

    fn class_of(&self, known: &Known) -> Option<Id> {
        match known {
            Known::Lanes(lanes) => self.egraph.lookup(Node::new(
                Kind::Constant(self.egraph.analysis.index_of(lanes)?),
                lanes[0].width,
                &[],
            )),
            Known::Class(class) => Some(*class),
            Known::Facts(_) => None,
        }
    }

    fn facts_of(&self, known: &Known) -> Facts {
        match known {
            Known::Lanes(lanes) => facts_of(lanes),
            Known::Class(class) => *self.facts(*class),
            Known::Facts(facts) => **facts,
        }
    }

    fn add_known(&mut self, known: Known) -> Id {
        match known {
            Known::Lanes(lanes) => self.constant(lanes),
            Known::Class(class) => class,
            Known::Facts(_) => unreachable!("a built term has a class"),
        }
    }
}
