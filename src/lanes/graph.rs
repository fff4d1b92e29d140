//! The e-graph of one block, with a class for each number that some lane computes.

use std::hash::BuildHasher;

use egg::{Analysis, DidMerge, EGraph, Id};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::language::{Field, Kind, Node, Opaque, Source};
use super::ranges;
use crate::facts::Interval;
use crate::fragment::{Fragment, MAX_VALUES};
use crate::rules::idioms::{Head, Idioms};
use crate::term::{Int, Word};

/// A window or an input, and a byte of it.
pub type Place = (u32, u32);

/// What is known of a class.
#[derive(Clone, Debug)]
pub struct Traits {
    /// The node that the class was made for. Idioms add the others.
    pub node: Node,
    age: Id,
    pub range: Interval,
    /// The longest way from it to an input.
    pub height: u32,
    /// So many low bits are zero.
    pub trailing_zeros: u32,
    /// Whether it is the same in every round of the loop. Outside loops only constants are.
    pub is_invariant: bool,
    /// A hash that is equal for classes that do the same to other data, whatever their coefficients and constants.
    pub shape: u64,
    /// The same for classes whose coefficients and shifts are equal too.
    pub exact_shape: u64,
    /// The first and the last byte that it reads. Lanes that belong side by side are in this order.
    pub reads: [Place; 2],
}

pub struct Ranges<'a> {
    fragment: &'a Fragment,
    idioms: &'a Idioms,
}

impl Ranges<'_> {
    fn of_field(&self, field: Field) -> Interval {
        let (bits, of_type) = (8 * field.bytes, Interval::of_type(8 * field.bytes, field.signed));
        let Source::Input(input) = field.source else { return of_type };
        let input = &self.fragment[input];
        if input.width() == 1 && field.signed {
            return ranges::MASK;
        }
        if input.promises.is_empty() || !(8 * field.first).is_multiple_of(input.width()) || bits > input.width() {
            return of_type;
        }
        let facts = input.promised();
        let signed = |number: Int| i128::from(number.extended().as_limbs()[0] as i64);
        let unsigned = |word: Word| i128::from(word.as_limbs()[0]);
        let promised = [(unsigned(facts.umin), unsigned(facts.umax)), (signed(facts.smin()), signed(facts.smax()))];
        let promised = promised.map(|(low, high)| Interval { low, high });
        promised.into_iter().find(|range| range.fits(bits, field.signed)).unwrap_or(of_type)
    }
}

impl Analysis<Node> for Ranges<'_> {
    type Data = Traits;

    fn make(egraph: &mut EGraph<Node, Self>, node: &Node, age: Id) -> Traits {
        let args: SmallVec<[&Traits; 4]> = node.args.iter().map(|&arg| &egraph[arg].data).collect();
        let is_invariant = args.iter().all(|arg| arg.is_invariant);
        let varying = || args.iter().filter(|arg| arg.is_invariant == is_invariant && arg.reads[0] <= arg.reads[1]);
        let shapes = varying().fold(0u64, |sum, arg| sum.wrapping_add(arg.shape));
        let mut traits = Traits {
            node: node.clone(),
            age,
            range: Interval::exactly(0),
            height: args.iter().map(|arg| arg.height + 1).max().unwrap_or(0),
            trailing_zeros: 0,
            is_invariant,
            shape: mixed((node.head(), shapes)),
            exact_shape: mixed((&node.kind, args.iter().map(|arg| arg.exact_shape).collect::<SmallVec<[u64; 4]>>())),
            reads: varying()
                .fold([(u32::MAX, 0), (0, 0)], |all, arg| [all[0].min(arg.reads[0]), all[1].max(arg.reads[1])]),
        };
        match node.kind {
            Kind::Constant(number) => {
                (traits.range, traits.trailing_zeros) = (Interval::exactly(number), number.trailing_zeros().min(64));
            }
            Kind::Field(field) => {
                traits.range = egraph.analysis.of_field(field);
                traits.height = 1;
                let invariants = egraph.analysis.fragment.region.as_ref().map_or(&[][..], |region| &region.invariants);
                let (place, is_invariant) = match field.source {
                    Source::Window(window) => (window, false),
                    Source::Input(input) => ((MAX_VALUES + input.index()) as u32, invariants.contains(&input)),
                };
                traits.is_invariant = is_invariant;
                traits.shape = mixed((field.bytes, field.signed, traits.is_invariant));
                traits.exact_shape = if is_invariant { mixed(place) } else { traits.shape };
                traits.reads = [(place, field.first); 2];
            }
            Kind::Opaque(opaque) => {
                traits.shape = mixed((opaque, shapes));
                traits.range = match opaque {
                    Opaque::Lookup(table) => Interval { low: 0, high: table.into_iter().max().unwrap_or(0).into() },
                    Opaque::Float(_) => Interval::of_type(32, false),
                };
            }
            Kind::Sum(ref coefficients) => {
                let terms = || args.iter().zip(coefficients);
                traits.range = terms().map(|(arg, &by)| ranges::times(arg.range, by)).fold(traits.range, ranges::plus);
                traits.trailing_zeros =
                    terms().map(|(arg, by)| arg.trailing_zeros + by.trailing_zeros()).fold(64, u32::min);
            }
            Kind::Apply(head) => {
                let operands: SmallVec<[Interval; 3]> = args.iter().map(|arg| arg.range).collect();
                traits.range = ranges::of_head(head, &operands, &egraph.analysis.idioms.definitions);
                if head == Head::Mul && node.args[0] == node.args[1] {
                    traits.range.low = traits.range.low.max(0);
                }
                traits.trailing_zeros = match head {
                    Head::Wrap { .. } | Head::Shl => args[0].trailing_zeros,
                    Head::And => args[0].trailing_zeros.max(args[1].trailing_zeros),
                    Head::Or | Head::Xor => args[0].trailing_zeros.min(args[1].trailing_zeros),
                    _ => 0,
                };
            }
        }
        traits
    }

    fn merge(&mut self, kept: &mut Traits, other: Traits) -> DidMerge {
        let range = kept.range.intersection(other.range);
        let changes = DidMerge(range != kept.range, range != other.range);
        if other.age < kept.age {
            *kept = other;
        }
        // A user's idiom may be wrong, which only the proof shows.
        if range.low <= range.high {
            kept.range = range;
            return changes;
        }
        DidMerge(false, false)
    }
}

/// Shapes are added up, so their hash must not be linear.
pub fn mixed(value: impl std::hash::Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

pub struct Graph<'a> {
    pub(super) egraph: EGraph<Node, Ranges<'a>>,
    pub idioms: &'a Idioms,
    /// The index of the idiom that put a node into its class.
    pub(super) found_by: FxHashMap<Node, usize>,
}

impl std::ops::Index<Id> for Graph<'_> {
    type Output = Traits;
    fn index(&self, id: Id) -> &Traits {
        &self.egraph[id].data
    }
}

impl<'a> Graph<'a> {
    pub fn new(fragment: &'a Fragment, idioms: &'a Idioms) -> Graph<'a> {
        Graph { egraph: EGraph::new(Ranges { fragment, idioms }), idioms, found_by: FxHashMap::default() }
    }

    pub fn size(&self) -> usize {
        self.egraph.nodes().len()
    }

    pub fn find(&self, id: Id) -> Id {
        self.egraph.find(id)
    }

    /// The node as it is given. The constructors in `arithmetic.rs` simplify first.
    pub fn node(&mut self, kind: Kind, args: &[Id]) -> Id {
        self.egraph.add(Node { kind, args: args.into() })
    }

    /// The class's own node, and then those that idioms found, each with the index of its idiom.
    pub fn forms(&self, id: Id) -> SmallVec<[(Option<usize>, &Node); 3]> {
        let class = &self.egraph[id];
        let mut forms: SmallVec<[_; 3]> = smallvec::smallvec![(None, &class.data.node)];
        if class.nodes.len() > 1 {
            let found = class.nodes.iter().filter(|&node| *node != class.data.node);
            forms.extend(found.filter_map(|node| Some((Some(*self.found_by.get(node)?), node))));
            forms.sort_by_key(|form| form.0);
        }
        forms
    }

    /// The operands of the class's own node, if that has this head.
    pub fn operands(&self, id: Id, head: Head) -> Option<SmallVec<[Id; 4]>> {
        let node = &self[id].node;
        (node.head() == Some(head)).then(|| node.args.clone())
    }

    /// The classes that `roots` are computed from, operands first, and how often each is used.
    pub fn reachable(&self, roots: &[Id]) -> (Vec<Id>, Vec<u32>) {
        let (mut order, mut uses) = (Vec::new(), vec![0; self.size()]);
        let mut pending: Vec<(Id, bool)> = roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((id, is_done)) = pending.pop() {
            let id = self.find(id);
            if is_done {
                order.push(id);
                continue;
            }
            uses[usize::from(id)] += 1;
            if uses[usize::from(id)] == 1 {
                pending.push((id, true));
                pending.extend(self[id].node.args.iter().rev().map(|&arg| (arg, false)));
            }
        }
        (order, uses)
    }
}
