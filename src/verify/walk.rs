//! Executes one function symbolically: every block once in a round, under the guard that control reaches it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::bytes::Touch;
use super::events::{Event, Kind};
use super::flow::Flow;
use super::graph::Graph;
use super::pair::{Goal, Pair};
use super::{Result, allowed, unmodelled};
use crate::fragment::{Condition, Value, ValueId};
use crate::llvm::{Block, Operation, Val};
use crate::smt::Side;
use crate::term::{Flags, Op};

/// Unrolling stops here. Larger questions are seldom decided, and the encoder recurses this deep.
const MAX_VALUES: usize = 20_000;

/// What is known at one point of the function.
#[derive(Clone)]
pub struct State {
    /// The guard that control gets here.
    pub reach: ValueId,
    /// By [`Flow::slot`].
    pub values: Vec<Option<ValueId>>,
    /// Each number of events that can have happened so far, with the guard that it is the right one.
    pub counts: BTreeMap<usize, ValueId>,
}

impl State {
    fn set(&mut self, flow: &Flow, value: Val, fields: &[ValueId]) {
        let slots = &mut self.values[flow.slot(value).expect("it belongs to the function")..];
        slots.iter_mut().zip(fields).for_each(|(slot, &id)| *slot = Some(id));
    }
}

/// What one function does.
pub struct Run {
    pub name: String,
    pub side: Side,
    /// By the number of earlier events, and by kind.
    pub events: BTreeMap<(usize, Kind), Event>,
    /// The guard that a loop is still going after the last round.
    pub unfinished: ValueId,
    /// The guard that an `unreachable` is reached.
    pub is_trapped: ValueId,
    /// Each execution of an instruction, with its value and its guard.
    pub executed: Vec<(Val, ValueId, ValueId)>,
    /// In an order that agrees with every path.
    pub touches: Vec<Touch>,
}

pub struct Walk<'a> {
    pub pair: &'a mut Pair,
    pub flow: &'a Flow,
    pub run: Run,
    pub state: State,
    /// How often this function has computed each value so far.
    pub copies: FxHashMap<Value, usize>,
    /// Whether an event so far depends on what a `freeze` or an operator on floats chooses.
    pub has_shown_a_choice: bool,
    /// For each block, by rank, the states on the edges that have led to it.
    waiting: Vec<Vec<State>>,
}

/// The state after a join. At most one of the `edges` is taken.
fn merge(graph: &mut Graph, mut edges: Vec<State>) -> Option<State> {
    if edges.len() < 2 {
        return edges.pop();
    }
    let reach = edges.iter().fold(graph.never, |any, edge| graph.or(any, edge.reach));
    // A value that some edge lacks does not dominate the block, so nothing uses it.
    let value = |slot: usize| {
        let options = edges.iter().map(|edge| Some((edge.reach, edge.values[slot]?))).collect::<Option<Vec<_>>>()?;
        Some(graph.first(&options))
    };
    let values = (0..edges[0].values.len()).map(value).collect();
    let mut counts = edges[0].counts.clone();
    if edges.iter().any(|edge| edge.counts != counts) {
        counts.clear();
        for (edge, (&count, &guard)) in edges.iter().flat_map(|edge| edge.counts.iter().map(move |it| (edge, it))) {
            let (here, any) = (graph.and(edge.reach, guard), counts.entry(count).or_insert(graph.never));
            *any = graph.or(*any, here);
        }
    }
    Some(State { reach, values, counts })
}

impl<'a> Walk<'a> {
    /// The source walks first.
    pub fn new(pair: &'a mut Pair, flow: &'a Flow) -> Walk<'a> {
        let (always, never) = (pair.graph.always, pair.graph.never);
        let (name, (side, events, executed, touches)) = (flow.function.0.reference(), Default::default());
        let run = Run { name, side, events, unfinished: never, is_trapped: never, executed, touches };
        let state = State { reach: always, values: vec![None; flow.slot_count], counts: [(0, always)].into() };
        let waiting = vec![Vec::new(); flow.blocks.len()];
        Walk { pair, flow, run, state, copies: FxHashMap::default(), has_shown_a_choice: false, waiting }
    }

    pub fn is_source(&self) -> bool {
        self.pair.runs.is_empty()
    }

    pub fn set(&mut self, value: Val, fields: &[ValueId]) {
        self.state.set(self.flow, value, fields);
    }

    fn bind_parameters(&mut self) -> Result<()> {
        for (index, parameter) in self.flow.function.parameters().enumerate() {
            let inputs = self.pair.parameters[index].clone();
            let fields = self.attributed(inputs, parameter.ty(), self.flow.function.0, index + 1)?;
            self.set(parameter, &fields);
        }
        Ok(())
    }

    /// Runs the whole function, and adds the run to the pair. Each round follows the back edges of the last one.
    pub fn unroll(mut self, rounds: usize) -> Result<()> {
        self.bind_parameters()?;
        self.waiting[0].push(self.state.clone());
        for _ in 0..=rounds {
            (0..self.flow.blocks.len()).try_for_each(|rank| self.block(rank))?;
        }
        let graph = &mut self.pair.graph;
        self.run.unfinished = self.waiting.iter().flatten().fold(graph.never, |any, edge| graph.or(any, edge.reach));
        self.pair.runs.push(self.run);
        Ok(())
    }

    /// Runs from `start` until the function returns or enters a header, and adds the run to the pair. `carried`
    /// holds what cannot be computed again from the parameters and from each other. Returns the state at each header.
    pub fn segment(mut self, start: Block, carried: &[(Val, ValueId)]) -> Result<Vec<Option<State>>> {
        self.bind_parameters()?;
        carried.iter().for_each(|&(value, id)| self.set(value, &[id]));
        // In SSA form, an instruction that dominates a point still has the value that its operands give it there.
        self.state.reach = self.pair.graph.never;
        for it in self.flow.available_at(start).into_iter().filter(|&it| super::instruction::is_function(it)) {
            self.execute(it)?;
        }
        self.state.reach = self.pair.graph.always;
        let (flow, first) = (self.flow, self.flow.rank(start));
        self.waiting[first].push(self.state.clone());
        for rank in
            (first..flow.blocks.len()).filter(|&rank| rank == first || !flow.headers.contains(&flow.blocks[rank]))
        {
            self.block(rank)?;
        }
        let mut arrivals = Vec::new();
        for (number, &header) in flow.headers.iter().enumerate() {
            let arrival = merge(&mut self.pair.graph, std::mem::take(&mut self.waiting[flow.rank(header)]));
            if let Some(state) = &arrival {
                self.state = state.clone();
                self.record(Kind::Loop(number), header.terminator(), &[]);
            }
            arrivals.push(arrival);
        }
        self.pair.runs.push(self.run);
        Ok(arrivals)
    }

    fn block(&mut self, rank: usize) -> Result<()> {
        let Some(state) = merge(&mut self.pair.graph, std::mem::take(&mut self.waiting[rank])) else { return Ok(()) };
        let block = self.flow.blocks[rank];
        self.state = state;
        for it in block.instructions() {
            if self.pair.graph.values.len() > MAX_VALUES {
                return Err(format!("the question has more than {MAX_VALUES} values"));
            } else if it == block.terminator() {
                self.leave(block)?;
            } else {
                self.execute(it)?;
            }
        }
        Ok(())
    }

    fn leave(&mut self, block: Block) -> Result<()> {
        let it = block.terminator();
        if let Some(property) =
            allowed::properties(it, self.pair.goal)?.iter().find(|it| it.name() != allowed::LOOP_MUST_PROGRESS)
        {
            return unmodelled(allowed::describe(property, it));
        }
        match it.operation() {
            Some(Operation::Return(value)) => {
                let mut fields = Vec::new();
                if let Some(value) = value {
                    fields = self.shown(value)?;
                    fields = self.attributed(fields, value.ty(), self.flow.function.0, 0)?;
                }
                self.record(Kind::Return, it, &fields);
                Ok(())
            }
            Some(Operation::Unreachable) => {
                self.run.is_trapped = self.pair.graph.or(self.run.is_trapped, self.state.reach);
                self.require(self.pair.graph.never);
                Ok(())
            }
            Some(Operation::Jump(to)) => self.follow(block, to, self.pair.graph.always),
            Some(Operation::Branch(condition, then, otherwise)) => {
                let holds = self.well_defined(condition)?;
                let fails = self.pair.graph.not(holds);
                self.follow(block, then, holds)?;
                self.follow(block, otherwise, fails)
            }
            Some(Operation::Switch { value, cases, default }) => {
                let (value, mut any) = (self.well_defined(value)?, self.pair.graph.never);
                for (number, to) in cases {
                    let number = self.operand(number)?;
                    let matches = self.pair.graph.equal(value, number);
                    any = self.pair.graph.or(any, matches);
                    self.follow(block, to, matches)?;
                }
                let none = self.pair.graph.not(any);
                self.follow(block, default, none)
            }
            _ => unmodelled(format!("`{}`", it.print())),
        }
    }

    /// Takes the edge where `guard` holds. All phis read their operands before any of them changes.
    fn follow(&mut self, from: Block, to: Block, guard: ValueId) -> Result<()> {
        let mut state = State { reach: self.pair.graph.and(self.state.reach, guard), ..self.state.clone() };
        if state.reach != self.pair.graph.never {
            for phi in to.instructions().take_while(|it| it.is_phi()) {
                let (value, _) = phi.incoming().find(|&(_, block)| block == from).expect("a phi covers each edge");
                state.set(self.flow, phi, &self.fields(value)?);
            }
            self.waiting[self.flow.rank(to)].push(state);
        }
        Ok(())
    }

    /// Whether undefined behaviour that depends on `cause` counts. What a call does is an unknown that both sides share,
    /// which is right only if they have shown it the same. So in a proof the source must not reach undefined behaviour
    /// by a choice that an earlier call may have seen: the target has made another, and the call might not return.
    fn counts_as_undefined(&self, cause: ValueId) -> bool {
        let may_evade = self.is_source() && self.pair.goal != Goal::Refute && self.has_shown_a_choice;
        !(may_evade && self.pair.graph.is_chosen(cause))
    }

    /// The behaviour is undefined if control gets here and `condition` is false or poison.
    pub fn require(&mut self, condition: ValueId) {
        let always = self.pair.graph.always;
        let value = self.pair.graph.choose(self.state.reach, condition, always);
        let condition = Condition { value, holds: true };
        if value != always && self.counts_as_undefined(value) && !self.run.side.conditions.contains(&condition) {
            self.run.side.conditions.push(condition);
        }
    }

    /// The behaviour is undefined if control gets here and `id` is undef or poison. Returns its one value otherwise.
    pub fn require_defined(&mut self, id: ValueId) -> ValueId {
        let graph = &mut self.pair.graph;
        let (settled, zero) = (graph.settled(id), graph.number(graph[id].ty, 0));
        let reached = graph.choose(self.state.reach, id, zero);
        let is_new = settled != id && reached != zero && !self.run.side.defined.contains(&reached);
        if is_new && self.counts_as_undefined(reached) {
            self.run.side.defined.push(reached);
        }
        settled
    }

    pub fn well_defined(&mut self, value: Val) -> Result<ValueId> {
        self.operand(value).map(|id| self.require_defined(id))
    }

    /// Notes that a division runs if control gets here. Elsewhere it divides by one, which is harmless.
    pub fn divide(&mut self, op: Op, dividend: ValueId, divisor: ValueId) {
        let (graph, reach) = (&mut self.pair.graph, self.state.reach);
        if reach != graph.never {
            let (ty, one) = (graph[divisor].ty, graph.number(graph[divisor].ty, 1));
            // In one bit, one is also minus one, by which only zero can be divided.
            let idle = if ty.width() == 1 { graph.number(ty, 0) } else { dividend };
            let dividend = graph.choose(reach, dividend, idle);
            let divisor = graph.choose(reach, divisor, one);
            let division = graph.push(Value::instruction(op, Flags::NONE, ty, &[dividend, divisor]));
            if self.counts_as_undefined(division) {
                self.run.side.executed.push(division);
            }
        }
    }
}
