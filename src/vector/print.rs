//! Writes a vector program as a loop in LLVM IR, for the back end to price.

use std::fmt::{self, Write};

use super::program::{Def, Id, Program, Region, Shape};
use crate::term::{Flags, Op};

/// Keeps the memory of the inputs and results apart, so that the back end merges none of it.
const BYTES_APART: usize = 1024;

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.lanes == 0 { write!(f, "i{}", self.width) } else { write!(f, "<{} x i{}>", self.lanes, self.width) }
    }
}

fn vector<T: fmt::Display>(width: u32, lanes: &[Option<T>]) -> String {
    let lane =
        |lane: &Option<T>| lane.as_ref().map_or(format!("i{width} poison"), |number| format!("i{width} {number}"));
    format!("<{}>", lanes.iter().map(lane).collect::<Vec<_>>().join(", "))
}

impl Program {
    fn operand(&self, id: Id) -> String {
        let (Def::Constant(lanes), shape) = (&self[id].def, self[id].shape) else { return format!("%v{id}") };
        match lanes[..] {
            [None] => "poison".into(),
            [Some(number)] if shape.lanes == 0 => number.to_string(),
            [Some(number)] => format!("splat (i{} {number})", shape.width),
            _ => vector(shape.width, lanes),
        }
    }

    fn typed(&self, id: Id) -> String {
        format!("{} {}", self[id].shape, self.operand(id))
    }

    /// Loads from where the first input below the gather is loaded.
    fn gather(&self, id: Id, lanes: &[u32]) -> String {
        let window = std::iter::successors(Some(id), |&id| self[id].args.first().copied()).last().unwrap_or(id);
        let (shape, mut text, mut vector) = (self[id].shape, String::new(), "poison".to_string());
        for (at, lane) in lanes.iter().enumerate() {
            let (width, next) =
                (shape.width, if at + 1 == lanes.len() { format!("%v{id}") } else { format!("%g{id}.{at}") });
            _ = writeln!(text, "  %a{id}.{at} = getelementptr i{width}, ptr %p{window}, i64 {lane}");
            _ = writeln!(text, "  %e{id}.{at} = load i{width}, ptr %a{id}.{at}");
            _ = writeln!(text, "  {next} = insertelement {shape} {vector}, i{width} %e{id}.{at}, i64 {at}");
            vector = next;
        }
        text
    }

    /// The instructions that compute a line from its operands.
    fn instructions(&self, id: Id) -> String {
        let (shape, args) = (self[id].shape, &self[id].args);
        let all = || args.iter().map(|&arg| self.typed(arg)).collect::<Vec<_>>().join(", ");
        let pair = || format!("{}, {}", self.typed(args[0]), self.operand(args[1]));
        let right = match self[id].def {
            Def::Input(_) | Def::Constant(_) => return String::new(),
            Def::Splat => {
                let mask = Shape { width: 32, ..shape };
                let spread = format!("shufflevector {shape} %s{id}, {shape} poison, {mask} zeroinitializer");
                return format!("  %s{id} = insertelement {shape} poison, {}, i64 0\n  %v{id} = {spread}\n", all());
            }
            Def::Shuffle(ref mask) => {
                format!("shufflevector {}, {} {}", all(), Shape { width: 32, ..shape }, vector(32, mask))
            }
            Def::Gather(ref lanes) => return self.gather(id, lanes),
            Def::Bitcast => format!("bitcast {} to {shape}", all()),
            Def::Op(op, flags) => match (op, op.name()) {
                (_, name) if op.is_cast() => format!("{name}{flags} {} to {shape}", all()),
                (_, name) if op.is_comparison() => format!("icmp{flags} {name} {}", pair()),
                (Op::Select, _) => format!("select {}", all()),
                (Op::Abs, _) => format!("call {shape} @llvm.abs({}, i1 {})", all(), flags != Flags::NONE),
                (_, name) if op.is_call() => format!("call {shape} @llvm.{name}({})", all()),
                (_, name) => format!("{name}{flags} {}", pair()),
            },
        };
        format!("  %v{id} = {right}\n")
    }
}

impl Region {
    /// A function whose loop loads the inputs, runs `program` and stores its results. Invariant code stands before it.
    pub fn as_loop(&self, program: &Program) -> String {
        let hoisted = self.hoisted_in(program);
        let [mut before, mut body] = [String::new(), String::new()];
        for id in program.ids() {
            let (text, shape) = (if hoisted[id] { &mut before } else { &mut body }, program[id].shape);
            if let Def::Input(index) = program[id].def {
                let loaded = if program.frozen.contains(&index) { format!("%l{id}") } else { format!("%v{id}") };
                _ = writeln!(text, "  %p{id} = getelementptr i8, ptr %in, i64 {}", index * BYTES_APART);
                _ = writeln!(text, "  {loaded} = load {shape}, ptr %p{id}, align 1");
                text.extend(program.frozen.contains(&index).then(|| format!("  %v{id} = freeze {shape} {loaded}\n")));
            }
            *text += &program.instructions(id);
        }
        for (index, &result) in program.results.iter().enumerate() {
            _ = writeln!(body, "  %q{index} = getelementptr i8, ptr %out, i64 {}", index * BYTES_APART);
            _ = writeln!(body, "  store {}, ptr %q{index}, align 1", program.typed(result));
        }
        format!(
            "define void @loop(ptr %first_in, ptr %first_out, ptr %end, i64 %step) nounwind {{\nentry:\n{}  br label %body\n\
             body:\n  %in = phi ptr [%first_in, %entry], [%next_in, %body]\n  \
             %out = phi ptr [%first_out, %entry], [%next_out, %body]\n{body}  \
             %next_in = getelementptr i8, ptr %in, i64 %step\n  %next_out = getelementptr i8, ptr %out, i64 %step\n  \
             %done = icmp eq ptr %next_in, %end\n  br i1 %done, label %exit, label %body\nexit:\n  ret void\n}}\n",
            before.replace("ptr %in,", "ptr %first_in,")
        )
    }
}
