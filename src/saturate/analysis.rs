//! The e-class analysis: it keeps the facts of each class, and folds constants.

use egg::{Analysis, DidMerge, Id};

use super::constants::Constants;
use super::language::OpFilter;
use super::{Kind, Node};
use crate::facts::{Facts, FactsIn, transfer};
use crate::machine::{Bits, MACHINE_WIDTH};
use crate::term::{Op, Word};

pub type EGraph = egg::EGraph<Node, Knowledge>;

/// How often the facts of one class may improve. Around a cycle of classes, a range can shrink by one number at a
/// time, almost for ever.
const MAX_REFINEMENTS: u32 = 12;
/// Few graphs outgrow this many classes, so most never move their tables.
const USUAL_CLASSES: usize = 64;

/// What is known of one class.
#[derive(Clone, Debug)]
pub struct ClassInfo {
    /// If there are `wide` facts, only the width of these means anything.
    narrow: FactsIn<u64>,
    wide: Option<Box<Facts>>,
    /// An index into the graph's constants.
    pub constant: Option<u32>,
    /// The operators of the nodes that have this class as an operand.
    pub users: OpFilter,
    /// How often the facts have improved since the class was made.
    pub refinements: u32,
    /// Whether they have improved since the rules last looked.
    pub has_new_facts: bool,
}

impl ClassInfo {
    #[inline]
    fn new<W: Bits>(facts: FactsIn<W>, constant: Option<u32>) -> ClassInfo {
        let (narrow, wide) = if W::SIZE == MACHINE_WIDTH || facts.width <= MACHINE_WIDTH {
            (facts.convert(), None)
        } else {
            let mut placeholder = FactsIn::any(MACHINE_WIDTH);
            placeholder.width = facts.width;
            (placeholder, Some(Box::new(facts.convert())))
        };
        ClassInfo { narrow, wide, constant, users: OpFilter::default(), refinements: 0, has_new_facts: false }
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.narrow.width
    }

    /// `W` must hold the width.
    #[inline]
    pub fn facts<W: Bits>(&self) -> FactsIn<W> {
        match &self.wide {
            Some(wide) if W::SIZE > MACHINE_WIDTH => wide.convert(),
            _ => self.narrow.convert(),
        }
    }
}

/// What is known of all classes. egg keeps its classes in a hash table, so the data that it holds for each is only the
/// class's id, which indexes the plain array here.
pub struct Knowledge {
    pub classes: Vec<ClassInfo>,
    pub constants: Constants,
    /// Whether the assumptions cannot all hold: the root is never reached, or is always poison.
    pub contradiction: bool,
    /// How many nodes have had their facts computed again because those of an operand improved.
    pub recomputations: u64,
    /// The result of the latest of those, until egg merges it into the node's class.
    recomputed: Option<ClassInfo>,
}

impl Default for Knowledge {
    fn default() -> Knowledge {
        let (classes, constants) = (Vec::with_capacity(USUAL_CLASSES), Constants::with_capacity(USUAL_CLASSES / 4));
        Knowledge { classes, constants, contradiction: false, recomputations: 0, recomputed: None }
    }
}

/// `class` need not be canonical.
#[inline]
pub fn info(egraph: &EGraph, class: Id) -> &ClassInfo {
    &egraph.analysis.classes[usize::from(egraph.find(class))]
}

impl Knowledge {
    #[inline]
    fn info_of<W: Bits>(&mut self, facts: FactsIn<W>) -> ClassInfo {
        self.contradiction |= facts.is_empty();
        let facts = if facts.is_empty() { FactsIn::any(facts.width) } else { facts };
        ClassInfo::new(facts, facts.number().map(|number| self.constants.intern(number, facts.width)))
    }

    /// Adds `facts` and perhaps a `constant` to what is known of the canonical `class`. Returns whether that improved
    /// the class, and whether the class now knows more than was added.
    pub fn refine<W: Bits>(&mut self, class: Id, facts: &FactsIn<W>, constant: Option<u32>) -> DidMerge {
        let old = &mut self.classes[usize::from(class)];
        let old_facts = old.facts::<W>();
        let met = old_facts.meet(facts);
        if met.is_empty() || old.constant.zip(constant).is_some_and(|(a, b)| a != b) {
            self.contradiction = true;
            return DidMerge(false, false);
        }
        let merged = old.constant.or(constant).or_else(|| Some(self.constants.intern(met.number()?, met.width)));
        let improves = merged != old.constant || (met != old_facts && old.refinements < MAX_REFINEMENTS);
        if improves {
            let (users, refinements) = (old.users, old.refinements + 1);
            *old = ClassInfo { users, refinements, has_new_facts: true, ..ClassInfo::new(met, merged) };
        }
        DidMerge(improves, merged != constant || met != *facts)
    }
}

fn analyze(egraph: &mut EGraph, node: &Node) -> ClassInfo {
    // The last operand is as wide as any.
    let operand_width = node.args().last().map_or(0, |&arg| info(egraph, arg).width());
    let is_narrow = node.width.max(operand_width) <= MACHINE_WIDTH;
    if is_narrow { analyze_in::<u64>(egraph, node) } else { analyze_in::<Word>(egraph, node) }
}

#[inline]
fn analyze_in<W: Bits>(egraph: &mut EGraph, node: &Node) -> ClassInfo {
    let index = match node.kind {
        Kind::Leaf(_) => return ClassInfo::new(FactsIn::<W>::any(node.width), None),
        Kind::Constant(index) => index,
        Kind::Op(op) => match fold::<W>(egraph, op, node.width, node.args()) {
            Some(index) => index,
            None => {
                let facts = transfer_classes::<W>(egraph, op, node.width, node.args());
                return egraph.analysis.info_of(facts);
            }
        },
    };
    ClassInfo::new(egraph.analysis.constants[index].facts::<W>(), Some(index))
}

/// The facts of `op` on the classes `args`, from the facts of those.
#[inline]
pub fn transfer_classes<W: Bits>(egraph: &EGraph, op: Op, width: u32, args: &[Id]) -> FactsIn<W> {
    let facts = |class: Id| info(egraph, class).facts::<W>();
    match *args {
        [a] => transfer(op, width, &[&facts(a)]),
        [a, b] => transfer(op, width, &[&facts(a), &facts(b)]),
        _ => transfer(op, width, &[&facts(args[0]), &facts(args[1]), &facts(args[2])]),
    }
}

/// The constant that `op` gives, if all the classes `args` are constants.
#[inline]
pub fn fold<W: Bits>(egraph: &mut EGraph, op: Op, width: u32, args: &[Id]) -> Option<u32> {
    let mut constants = [0; 3];
    for (constant, &arg) in constants.iter_mut().zip(args) {
        *constant = info(egraph, arg).constant?;
    }
    let operand_width = info(egraph, args[args.len() - 1]).width();
    let operation = |numbers| W::evaluate(op, width, numbers, operand_width);
    Some(egraph.analysis.constants.fold(&constants[..args.len()], width, operation))
}

/// The class of a constant, which gets a node if it has none yet.
pub fn add_constant(egraph: &mut EGraph, index: u32) -> Id {
    let constant = &egraph.analysis.constants[index];
    match constant.class {
        Some(class) => egraph.find(class),
        None => egraph.add(Node::new(Kind::Constant(index), constant.width(), &[])),
    }
}

impl Analysis<Node> for Knowledge {
    type Data = Id;

    fn make(egraph: &mut EGraph, node: &Node, id: Id) -> Id {
        match node.kind {
            Kind::Constant(index) => egraph.analysis.constants[index].class = Some(id),
            Kind::Leaf(_) => {}
            Kind::Op(op) => node.args().iter().for_each(|&arg| {
                let arg = egraph.find(arg);
                egraph.analysis.classes[usize::from(arg)].users.insert(op);
            }),
        }
        let info = analyze(egraph, node);
        debug_assert_eq!(egraph.analysis.classes.len(), usize::from(id));
        egraph.analysis.classes.push(info);
        id
    }

    fn remake(egraph: &mut EGraph, node: &Node, id: Id) -> Id {
        egraph.analysis.recomputed = Some(analyze(egraph, node));
        egraph.analysis.recomputations += 1;
        id
    }

    fn merge(&mut self, &mut kept: &mut Id, other: Id) -> DidMerge {
        let other = self.recomputed.take().unwrap_or_else(|| self.classes[usize::from(other)].clone());
        self.classes[usize::from(kept)].users.0 |= other.users.0;
        match &other.wide {
            None => self.refine(kept, &other.narrow, other.constant),
            Some(wide) => self.refine(kept, wide, other.constant),
        }
    }

    fn modify(egraph: &mut EGraph, id: Id) {
        if let Some(index) = info(egraph, id).constant {
            let constant = add_constant(egraph, index);
            if constant != egraph.find(id) {
                egraph.union(id, constant);
            }
        }
    }
}
