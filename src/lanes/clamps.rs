//! Recognizes a clamp however it is written: with selects, with masks made of sign bits, or with a test of high bits.
//!
//! InstCombine spreads shifts, masks and truncations over the arms of such code, so no few rules cover its forms.
//! Instead, a class that is a function of one other class is compared on samples with the clamps of what lies between
//! the two. A wrong guess fails the proof.

use std::collections::BTreeSet;

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::graph::Graph;
use super::language::Kind;
use crate::facts::Interval;
use crate::rules::idioms::Head;

/// The longest way to write a clamp has about half as many nodes.
const MAX_NODES: usize = 16;
/// Spread evenly over the range. The neighbourhoods of the constants are sampled too.
const EVEN_SAMPLES: i128 = 32;

/// A function of one number, which is its value zero. Each step computes the next value.
#[derive(PartialEq, Eq, Hash)]
struct Function {
    domain: [i128; 2],
    steps: Vec<(Kind, SmallVec<[Operand; 3]>)>,
    /// So many bits of its last value count.
    width: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operand {
    Value(usize),
    Number(i128),
}

/// `clamp(value >> shift) & kept | set`. LLVM moves a mask that follows a clamp into the arms of its selects.
#[derive(Clone, Copy)]
struct Clamp {
    value: usize,
    shift: u32,
    bounds: Interval,
    kept: i128,
    set: i128,
}

/// All lanes of a vector ask about the same function.
#[derive(Default)]
pub struct Clamps(FxHashMap<Function, Option<Clamp>>);

impl Clamps {
    /// The class, or a clamp that is congruent to it in `width` bits.
    pub fn recognize(&mut self, graph: &mut Graph, id: Id, width: u32) -> Id {
        let (mut frontier, mut inside) = (SmallVec::<[Id; 8]>::from_elem(id, 1), SmallVec::<[Id; MAX_NODES]>::new());
        let mut has_choice = false;
        while let Some(class) = frontier.pop() {
            let node = &graph[class].node;
            if inside.len() == MAX_NODES || matches!(node.head(), None | Some(Head::Mul | Head::Div)) {
                break;
            }
            inside.insert(0, class);
            has_choice |= matches!(node.head(), Some(Head::Select | Head::And | Head::Or | Head::Xor));
            frontier.extend(node.args.iter().copied().filter(|&arg| graph.as_constant(arg).is_none()));
            frontier.sort_unstable();
            frontier.dedup();
            if let [source] = frontier[..]
                && has_choice
                && inside.len() > 1
                && graph[source].range.signedness(64).is_some()
            {
                let values: Vec<Id> = [source].into_iter().chain(inside.iter().copied()).collect();
                let found = *self.0.entry(Function::new(graph, &values, width)).or_insert_with_key(Function::as_clamp);
                if let Some(Clamp { value, shift, bounds, kept, set }) = found {
                    let (shifted, [kept, set]) =
                        (graph.floor(values[value], shift), [kept, set].map(|n| graph.constant(n)));
                    let clamp = graph.clamp(shifted, bounds);
                    if clamp != shifted {
                        let masked = graph.apply(Head::And, &[clamp, kept]);
                        return graph.apply(Head::Or, &[masked, set]);
                    }
                }
            }
        }
        id
    }
}

impl Function {
    fn new(graph: &Graph, values: &[Id], width: u32) -> Function {
        let operand = |arg: &Id| match values.iter().position(|value| value == arg) {
            Some(index) => Operand::Value(index),
            None => Operand::Number(graph[*arg].range.low),
        };
        let step = |&id: &Id| (graph[id].node.kind.clone(), graph[id].node.args.iter().map(operand).collect());
        let Interval { low, high } = graph[values[0]].range;
        Function { domain: [low, high], steps: values[1..].iter().map(step).collect(), width }
    }

    fn run(&self, sample: i128) -> Vec<i128> {
        let mut values = vec![sample];
        for (kind, operands) in &self.steps {
            let args = operands.iter().map(|operand| match *operand {
                Operand::Value(index) => values[index],
                Operand::Number(number) => number,
            });
            values.push(match kind {
                Kind::Sum(by) => {
                    args.zip(by).fold(0i128, |sum, (arg, &by)| sum.wrapping_add(arg.wrapping_mul(by.into())))
                }
                Kind::Apply(head) => head.evaluate(&args.collect::<SmallVec<[i128; 3]>>(), &[]),
                _ => unreachable!("a step has a head"),
            });
        }
        values
    }

    fn samples(&self) -> BTreeSet<i128> {
        let [low, high] = self.domain;
        let numbers = self.steps.iter().flat_map(|step| &step.1).filter_map(|operand| match *operand {
            Operand::Number(number) => Some(number),
            Operand::Value(_) => None,
        });
        let near = numbers.chain([0]).flat_map(|number| [number, -number]).flat_map(|number| number - 2..=number + 2);
        let powers = (0..64).flat_map(|bit| [1 << bit, -1 << bit]);
        let even = (0..=EVEN_SAMPLES).map(|step| low + (high - low) * step / EVEN_SAMPLES);
        near.chain(powers).chain(even).filter(|number| (low..=high).contains(number)).collect()
    }

    fn as_clamp(&self) -> Option<Clamp> {
        let runs: Vec<Vec<i128>> = self.samples().into_iter().map(|sample| self.run(sample)).collect();
        let mut shifts = BTreeSet::from([0]);
        let mut clamped = vec![0];
        for (index, (kind, operands)) in self.steps.iter().enumerate() {
            if let (Kind::Apply(Head::Shr), Some(&Operand::Number(by @ 0..64))) = (kind, operands.get(1)) {
                shifts.insert(by as u32);
            }
            if matches!(kind, Kind::Sum(_) | Kind::Apply(Head::Shr)) && index + 1 < self.steps.len() {
                clamped.push(index + 1);
            }
        }
        for (signed, is_masked) in [(false, false), (true, false), (false, true)] {
            let wrap = Head::Wrap { bits: self.width, signed };
            let results: Vec<i128> = runs.iter().map(|run| wrap.evaluate(&run[self.steps.len()..], &[])).collect();
            let hull = results.iter().copied().map(Interval::exactly).reduce(Interval::hull)?;
            if hull.high - hull.low <= 1 {
                continue;
            }
            let (bounds, kept, set) = match is_masked {
                true => (hull.rounded(), results.iter().fold(0, |a, b| a | b), results.iter().fold(-1, |a, b| a & b)),
                false => (hull, -1, 0),
            };
            for (&value, &shift) in clamped.iter().flat_map(|value| shifts.iter().map(move |shift| (value, shift))) {
                let guesses = runs.iter().map(|run| (run[value] >> shift).clamp(bounds.low, bounds.high) & kept | set);
                let is_reached = |run: &Vec<i128>| !(bounds.low..=bounds.high).contains(&(run[value] >> shift));
                if guesses.eq(results.iter().copied()) && runs.iter().any(is_reached) {
                    return Some(Clamp { value, shift, bounds, kept, set });
                }
            }
        }
        None
    }
}
