//! Branches, switches, assumptions and exception pads, and the phis where their paths meet.

use std::collections::BTreeSet;

use super::{IrType, Operand, Writer};
use crate::term::Op;

/// What the edges of a phi mostly carry. The pass looks for phis whose edges are alike.
#[derive(Clone, Copy)]
pub(super) enum Theme {
    Casts(Op, IrType),
    Constants,
    Clamps,
    Anything,
}

/// A phi whose edges are being collected.
pub(super) struct Phi {
    pub result: Operand,
    theme: Theme,
    edges: Vec<String>,
}

impl Phi {
    pub fn add_edge(&mut self, value: &Operand, block: &str) {
        self.edges.push(format!("[ {}, %{block} ]", value.text));
    }

    pub fn line(&self) -> String {
        format!("  {} = phi {} {}\n", self.result.text, self.result.ty, self.edges.join(", "))
    }
}

impl Writer {
    /// Writes a piece of code, and returns the values that it is about. Only an outermost one may hold another.
    pub(super) fn statement(&mut self, is_outermost: bool) -> Vec<Operand> {
        if self.one_in(10) {
            self.assume();
        }
        match self.rng.u8(..26) {
            0..6 => self.branch(is_outermost),
            6..10 => self.counted_loop(is_outermost),
            10 | 11 => self.switch(),
            12 | 13 if is_outermost => self.exception(),
            14 | 15 => vec![self.across_lanes()],
            16 => vec![self.single_lanes()],
            23.. => vec![self.through_memory()],
            17 | 18 => vec![self.through_floats()],
            _ => {
                let (ty, depth) = (self.pick(&[self.narrow(), self.wide()]), self.rng.u32(1..=2));
                vec![self.expression(ty, depth)]
            }
        }
    }

    pub(super) fn start_block(&mut self, label: &str) {
        self.body.extend([label, ":\n"]);
        self.block = label.into();
    }

    /// A scalar condition, which mostly says something about a value that later code may use.
    pub(super) fn condition(&mut self) -> Operand {
        let bit = IrType { width: 1, lanes: 0 };
        if self.lanes > 0 || self.one_in(3) {
            return self.parameter(bit);
        }
        let test = self.expression(bit, 1);
        if !self.one_in(6) {
            return test;
        }
        let (other, op) = (self.expression(bit, 1), self.pick(&[Op::And, Op::Or]));
        match (self.rng.bool(), op) {
            (true, _) => self.binary(op, &test, &other),
            (false, Op::And) => self.emit(bit, &format!("select {test}, {other}, i1 false")),
            (false, _) => self.emit(bit, &format!("select {test}, i1 true, {other}")),
        }
    }

    /// An assumption. It holds for the code above it too, unless a call that may not return stands in between.
    fn assume(&mut self) {
        let value = self.leaf(IrType { lanes: 0, ..self.wide() });
        if self.rng.bool() {
            let early = self.consume(value.clone());
            self.observe(&early);
        }
        let test = self.compare(value);
        self.line(&format!("call void @llvm.assume({test})"));
    }

    pub(super) fn new_phi(&mut self) -> Phi {
        let ty = if self.one_in(4) { self.resized(self.wide()) } else { self.wide() };
        let theme = match self.rng.u8(..8) {
            0..3 => Theme::Casts(self.pick(&[Op::ZExt, Op::SExt]), self.resized(ty)),
            3 => Theme::Constants,
            // LLVM's analyses treat constants with different lanes in ways of their own.
            5 | 6 if ty.lanes > 0 => Theme::Constants,
            4 if ty.width > 1 => Theme::Clamps,
            _ => Theme::Anything,
        };
        self.phi_of(ty, theme)
    }

    pub(super) fn phi_of(&mut self, ty: IrType, theme: Theme) -> Phi {
        Phi { result: Operand { ty, text: self.name("%v") }, theme, edges: Vec::new() }
    }

    fn new_phis(&mut self) -> Vec<Phi> {
        (0..self.pick(&[1, 1, 1, 2])).map(|_| self.new_phi()).collect()
    }

    /// Computes a value for `phi` in the current block.
    pub(super) fn edge_value(&mut self, phi: &Phi) -> Operand {
        let ty = phi.result.ty;
        match phi.theme {
            Theme::Constants if self.rng.u8(..5) < 2 => Operand { ty, text: "undef".into() },
            Theme::Constants if !self.one_in(4) => self.small_constant(ty),
            Theme::Constants => self.constant(ty),
            _ if self.one_in(16) => Operand { ty, text: self.pick(&["undef", "undef", "poison"]).into() },
            _ if self.one_in(5) => self.constant(ty),
            Theme::Casts(extension, from) => {
                let operand = self.leaf(from);
                self.cast_by(extension, operand, ty)
            }
            Theme::Clamps => {
                let operand = self.leaf(ty);
                self.clamp(operand)
            }
            Theme::Anything => self.expression(ty, 1),
        }
    }

    /// Gives each phi `count` edges from the current block.
    fn add_edges(&mut self, phis: &mut [Phi], count: usize) {
        for phi in phis {
            let value = self.edge_value(phi);
            (0..count).for_each(|_| phi.add_edge(&value, &self.block));
        }
    }

    /// Writes a block that gives each phi a value and jumps to `join`.
    fn arm(&mut self, label: &str, phis: &mut [Phi], join: &str, may_nest: bool) {
        let outer = self.scope.len();
        self.start_block(label);
        if may_nest && self.one_in(8) {
            self.statement(false).into_iter().for_each(|value| self.observe(&value));
        } else if self.one_in(5) {
            let value = self.leaf(self.wide());
            let result = self.consume(value);
            self.observe(&result);
        }
        self.add_edges(phis, 1);
        self.line(&format!("br label %{join}"));
        self.scope.truncate(outer);
    }

    fn start_join(&mut self, label: &str, phis: &[Phi]) {
        self.start_block(label);
        self.body.extend(phis.iter().map(Phi::line));
    }

    fn introduce_phis(&mut self, phis: Vec<Phi>) -> Vec<Operand> {
        phis.into_iter().map(|phi| phi.result).inspect(|result| self.introduce(result)).collect()
    }

    /// An `if` with or without an `else`, and now and then an edge from a block that is never reached.
    fn branch(&mut self, may_nest: bool) -> Vec<Operand> {
        let (condition, mut phis) = (self.condition(), self.new_phis());
        let [first, second, unreachable, join] = ["then", "else", "dead", "join"].map(|label| self.name(label));
        let has_else = self.rng.bool();
        if !has_else {
            self.add_edges(&mut phis, 1);
        }
        let mut targets = [&first, if has_else { &second } else { &join }];
        self.rng.shuffle(&mut targets);
        self.line(&format!("br {condition}, label %{}, label %{}", targets[0], targets[1]));
        for (label, exists) in [(first, true), (second, has_else), (unreachable, self.one_in(16))] {
            if exists {
                self.arm(&label, &mut phis, &join, may_nest);
            }
        }
        self.start_join(&join, &phis);
        self.introduce_phis(phis)
    }

    /// Several cases may lead to one block, and straight to the phis.
    fn switch(&mut self) -> Vec<Operand> {
        let ty = IrType { lanes: 0, ..self.pick(&[self.wide(), self.wide(), self.narrow()]) };
        let tested = self.expression(ty, 1);
        let tested = if self.one_in(4) { self.operate(tested, 0) } else { tested };
        let (mut phis, labels) = (self.new_phis(), ["case", "case", "join"].map(|label| self.name(label)));
        let cases: BTreeSet<_> = (0..self.rng.usize(1..=4)).map(|_| self.number(ty)).collect();
        let targets: Vec<String> = (0..=cases.len()).map(|_| self.pick(&labels)).collect();
        let [arms @ .., join] = &labels;
        let direct = targets.iter().filter(|&target| target == join).count();
        if direct > 0 {
            self.add_edges(&mut phis, direct);
        }
        let cases = cases.iter().zip(&targets[1..]).map(|(case, target)| format!("{ty} {case}, label %{target} "));
        self.line(&format!("switch {tested}, label %{} [ {}]", targets[0], cases.collect::<String>()));
        for arm in arms.iter().filter(|arm| targets.contains(arm)) {
            self.arm(arm, &mut phis, join, false);
        }
        self.start_join(join, &phis);
        self.introduce_phis(phis)
    }

    /// Two invokes that unwind to one pad with phis. No code can stand between those phis and the pad, in a block
    /// with a `catchswitch`, or between an invoke and the phi that takes its result.
    fn exception(&mut self) -> Vec<Operand> {
        let (mut caught, mut joined, outer) = (self.new_phis(), self.new_phi(), self.scope.len());
        let [next, pad, handler, join] = ["next", "pad", "handler", "join"].map(|label| self.name(label));
        self.add_edges(&mut caught, 1);
        self.declarations.push("declare void @observe(...)".into());
        self.line(&format!("invoke void (...) @observe() to label %{next} unwind label %{pad}"));
        self.start_block(&next);
        self.add_edges(&mut caught, 1);
        let result = Operand { ty: joined.result.ty, text: self.name("%v") };
        let call = self.input_call(result.ty);
        self.line(&format!("{} = invoke {call} to label %{join} unwind label %{pad}", result.text));
        joined.add_edge(&result, &next);
        self.scope.truncate(outer);

        self.start_join(&pad, &caught);
        let (token, dispatch) = (self.name("%token"), self.name("%dispatch"));
        let argument = if self.one_in(4) { String::new() } else { caught[0].result.to_string() };
        let (personality, end) = match self.rng.u8(..3) {
            0 => {
                self.line(&format!("{token} = landingpad {{ ptr, i32 }} cleanup"));
                ("__gxx_personality_v0", format!("br label %{join}"))
            }
            1 => {
                self.line(&format!("{token} = cleanuppad within none [{argument}]"));
                ("__CxxFrameHandler3", format!("cleanupret from {token} unwind to caller"))
            }
            _ => {
                self.line(&format!("{dispatch} = catchswitch within none [label %{handler}] unwind to caller"));
                self.start_block(&handler);
                self.line(&format!("{token} = catchpad within {dispatch} [{argument}]"));
                ("__CxxFrameHandler3", format!("catchret from {token} to label %{join}"))
            }
        };
        self.personality = Some(personality);
        let caught = self.introduce_phis(caught);
        let result = self.consume_all(caught);
        self.observe(&result);
        if end.ends_with(&join) {
            self.add_edges(std::slice::from_mut(&mut joined), 1);
        }
        self.line(&end);
        self.scope.truncate(outer);
        self.start_join(&join, std::slice::from_ref(&joined));
        self.introduce_phis(vec![joined])
    }
}
