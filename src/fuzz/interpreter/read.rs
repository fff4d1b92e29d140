//! Reads a function as LLVM prints it.
//!
//! Going through text keeps the interpreter apart from the code with which the pass reads IR, so that a mistake
//! there cannot hide itself. The reader knows what the generator and the pass write, and panics on anything else.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::memory::{ADDRESS, EXPOSED, POINTER, pointer};
use super::program::{Access, Action, Attributes, Block, Instruction, Label, Lanes, Program, Register, Step};
use super::{IrType, Lane};
use crate::term::{Flags, Format, Int, Op, Word};

const FLAGS: [(&str, Flags); 9] = [
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
];

impl Program {
    /// `text` runs from `define` to the closing brace.
    pub fn read(text: &str) -> Program {
        // LLVM breaks an `invoke`, a `landingpad` and a `switch` into several lines.
        let text = text.replace("\n          ", " ").replace("\n    i", " i").replace("\n  ]", " ]");
        let mut reader = Reader::default();
        for line in text.lines() {
            reader.tokens = tokens(line);
            match reader.peek() {
                "" | "}" => {}
                "define" => reader.signature(),
                word if let Some(label) = word.strip_suffix(':') => reader.block = reader.label_named(label),
                _ => reader.instruction(),
            }
        }
        reader.program
    }
}

/// The words and brackets of a line, last first. Commas and comments are dropped.
fn tokens(line: &str) -> Vec<&str> {
    let (mut tokens, mut start) = (Vec::with_capacity(16), 0);
    let line = line.split(';').next().unwrap_or_default();
    for (at, byte) in line.bytes().chain([b' ']).enumerate() {
        let is_bracket = matches!(byte, b'(' | b')' | b'[' | b']' | b'<' | b'>' | b'{' | b'}');
        if is_bracket || matches!(byte, b' ' | b',') {
            tokens.extend((start < at).then(|| &line[start..at]));
            tokens.extend(is_bracket.then(|| &line[at..=at]));
            start = at + 1;
        }
    }
    tokens.reverse();
    tokens
}

#[derive(Default)]
struct Reader<'a> {
    program: Program,
    /// The rest of the line, last first.
    tokens: Vec<&'a str>,
    registers: FxHashMap<&'a str, Register>,
    labels: FxHashMap<&'a str, Label>,
    block: Label,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.last().copied().unwrap_or_default()
    }

    fn next(&mut self) -> &'a str {
        self.tokens.pop().expect("the line goes on")
    }

    fn accept(&mut self, token: &str) -> bool {
        self.tokens.pop_if(|next| *next == token).is_some()
    }

    fn skip_past(&mut self, token: &str) {
        while self.next() != token {}
    }

    fn label_named(&mut self, name: &'a str) -> Label {
        *self.labels.entry(name.trim_start_matches('%')).or_insert_with(|| {
            self.program.blocks.push(Block::default());
            self.program.blocks.len() - 1
        })
    }

    fn register(&mut self, name: &'a str, ty: IrType) -> Register {
        *self.registers.entry(name).or_insert_with(|| {
            self.program.registers.push((ty, Lanes::new()));
            self.program.registers.len() - 1
        })
    }

    /// A float is read as the integer of its bits, and the pair that a `with.overflow` intrinsic returns as its first field.
    fn ty(&mut self) -> IrType {
        match self.next() {
            "<" => {
                let lanes = self.next().parse().expect("a number of lanes");
                self.skip_past("x");
                let element = self.ty();
                self.skip_past(">");
                IrType { lanes, ..element }
            }
            "ptr" => POINTER,
            "{" => {
                let first = self.ty();
                self.skip_past("}");
                first
            }
            word => {
                let of_float = || Format::WIDTHS.into_iter().find(|&width| Format::of(width).name() == word);
                let width = word.strip_prefix('i').and_then(|width| width.parse().ok()).or_else(of_float);
                IrType { width: width.unwrap_or_else(|| panic!("`{word}` is no type of numbers")), lanes: 0 }
            }
        }
    }

    fn number(&mut self, width: u32) -> Word {
        let bits: u64 = match self.next() {
            "true" => 1,
            "false" | "null" | "zeroinitializer" => 0,
            word if let Some(bits) = word.strip_prefix("0xH") => u64::from_str_radix(bits, 16).expect("a half"),
            word if let Some(bits) = word.strip_prefix("0x") => {
                match u64::from_str_radix(bits, 16).expect("a double") {
                    bits if width == 64 => bits,
                    bits if f64::from_bits(bits).is_nan() => bits >> 63 << 31 | bits << 4 >> 33,
                    bits => (f64::from_bits(bits) as f32).to_bits().into(),
                }
            }
            word if word.contains('.') => Format::of(width).bits(word.parse().expect("a float")),
            word => return Int::parse(word, width).unwrap_or_else(|| panic!("`{word}` is not a number")).word,
        };
        Word::from(bits)
    }

    fn constant(&mut self, ty: IrType) -> Lanes {
        let element = |reader: &mut Self| {
            let ty = reader.ty();
            reader.constant(ty).remove(0)
        };
        let lane = if self.accept("<") {
            let lanes = (0..ty.lanes).map(|_| element(self)).collect();
            self.skip_past(">");
            return lanes;
        } else if self.accept("splat") {
            self.skip_past("(");
            let lane = element(self);
            self.skip_past(")");
            lane
        } else if self.accept("undef") {
            Lane::Undef
        } else if self.accept("poison") {
            Lane::Poison
        } else {
            Lane::One(self.number(ty.width))
        };
        smallvec![lane; ty.lane_count()]
    }

    fn value(&mut self, ty: IrType) -> Register {
        if let Some(name) = self.tokens.pop_if(|word| word.starts_with('%')) {
            return self.register(name, ty);
        }
        let lanes = self.constant(ty);
        self.program.registers.push((ty, lanes));
        self.program.registers.len() - 1
    }

    fn typed_value(&mut self) -> Register {
        let ty = self.ty();
        self.value(ty)
    }

    /// The typed values up to the token `end`.
    fn typed_values(&mut self, end: &str) -> SmallVec<[Register; 3]> {
        std::iter::from_fn(|| (!self.accept(end)).then(|| self.typed_value())).collect()
    }

    fn type_of(&self, register: Register) -> IrType {
        self.program.registers[register].0
    }

    /// The numbers of a typed constant, with `None` for poison.
    fn indices(&mut self) -> Vec<Option<usize>> {
        let ty = self.ty();
        self.constant(ty)
            .iter()
            .map(|lane| if let Lane::One(at) = *lane { Some(at.saturating_to()) } else { None })
            .collect()
    }

    fn attributes(&mut self) -> Attributes {
        let noundef = self.accept("noundef");
        let range = self.accept("range").then(|| {
            self.skip_past("(");
            let width = self.ty().width;
            let range = (self.number(width), self.number(width));
            self.skip_past(")");
            range
        });
        Attributes { noundef, range }
    }

    fn signature(&mut self) {
        self.skip_past("define");
        self.program.attributes = self.attributes();
        self.skip_past("(");
        while !self.accept(")") {
            let (is_pointer, ty, attributes) = (self.peek() == "ptr", self.ty(), self.attributes());
            let parameter = self.value(ty);
            self.program.pointers.extend(is_pointer.then_some(parameter));
            self.program.parameters.push((parameter, attributes));
        }
    }

    fn instruction(&mut self) {
        let name = self.tokens.pop_if(|word| word.starts_with('%'));
        self.accept("=");
        self.accept("tail");
        let (opcode, mut flags, mut attributes) = (self.next(), Flags::NONE, Attributes::default());
        while let Some(&(_, flag)) = FLAGS.iter().find(|(word, _)| self.accept(word)) {
            flags = flags | flag;
        }
        let (action, operands, ty) = match opcode {
            "phi" => return self.phi(name.expect("a phi has a result")),
            "br" | "switch" | "ret" | "catchswitch" | "catchret" | "cleanupret" => return self.terminator(opcode),
            "call" | "invoke" => {
                attributes = self.attributes();
                self.call(flags)
            }
            "landingpad" => return,
            "load" | "store" | "alloca" | "getelementptr" | "ptrtoint" | "inttoptr" => self.on_memory(opcode, flags),
            "cleanuppad" | "catchpad" => {
                self.skip_past("[");
                (Action::Call, self.typed_values("]"), None)
            }
            "#dbg_value" => {
                self.skip_past("(");
                let is_list = self.accept("!DIArgList") && self.accept("(");
                (
                    Action::DebugRecord,
                    if is_list { self.typed_values(")") } else { smallvec![self.typed_value()] },
                    None,
                )
            }
            _ => {
                let (action, operands, ty) = self.operation(opcode, flags);
                (action, operands, Some(ty))
            }
        };
        let result = name.zip(ty).map(|(name, ty)| self.register(name, ty));
        self.program.blocks[self.block].instructions.push(Instruction { action, operands, result, attributes });
        if opcode == "invoke" {
            self.terminator(opcode);
        }
    }

    fn phi(&mut self, name: &'a str) {
        let (ty, mut edges) = (self.ty(), Vec::new());
        while self.accept("[") {
            let (value, label) = (self.value(ty), self.next());
            edges.push((self.label_named(label), value));
            self.skip_past("]");
        }
        let result = self.register(name, ty);
        self.program.blocks[self.block].phis.push((result, edges));
    }

    fn terminator(&mut self, opcode: &str) {
        let has_operand = matches!(opcode, "br" | "switch" | "ret") && self.peek() != "label";
        let operands: SmallVec<[Register; 3]> = has_operand.then(|| self.typed_value()).into_iter().collect();
        let (mut successors, mut cases) = (Vec::new(), Vec::new());
        while let Some(token) = self.tokens.pop() {
            if token == "label" {
                let name = self.next();
                successors.push(self.label_named(name));
            } else if opcode == "switch" && token.starts_with('i') {
                cases.push(self.number(self.type_of(operands[0]).width));
            }
        }
        let action = match opcode {
            "ret" => Action::Return,
            "invoke" => Action::MayUnwind,
            "switch" => Action::Switch(cases),
            "br" if has_operand => Action::Switch(vec![Word::ZERO]),
            _ => Action::Jump,
        };
        let block = &mut self.program.blocks[self.block];
        block.instructions.push(Instruction { action, operands, result: None, attributes: Attributes::default() });
        block.successors = successors;
    }

    fn call(&mut self, flags: Flags) -> (Action, SmallVec<[Register; 3]>, Option<IrType>) {
        let ty = (!self.accept("void")).then(|| self.ty());
        if self.accept("(") {
            self.skip_past(")");
        }
        let callee = self.next();
        self.skip_past("(");
        let mut operands = self.typed_values(")");
        let Some(name) = callee.strip_prefix("@llvm.") else { return (Action::Call, operands, ty) };
        if name == "assume" {
            return (Action::Assume, operands, ty);
        } else if name.starts_with("ptrmask") {
            let mask = self.with_provenance(operands[1], u8::MAX);
            return (Action::Compute(Op::And, flags), smallvec![operands[0], mask], ty);
        }
        // Only the names of the overloaded types have digits.
        let words: Vec<&str> =
            name.split('.').filter(|&word| word != "with" && !word.contains(char::is_numeric)).collect();
        let name = if words == ["trunc"] { "ftrunc".into() } else { words.join(".") };
        let op = Op::named(&name).unwrap_or_else(|| panic!("`{callee}` is an unknown intrinsic"));
        if let ["vector", "reduce", joins] = words[..] {
            return (Action::Reduce(Op::named(joins).expect("an operator")), operands, ty);
        } else if op == Op::IsFpClass {
            let (mask, float) = (self.program.registers[operands[1]].1[0].clone(), self.type_of(operands[0]));
            self.program.registers[operands[1]] = (float, smallvec![mask; float.lane_count()]);
        } else if op.is_overflow() {
            return (Action::WithOverflow(Op::named(&words[0][1..]).expect("add, sub or mul"), op), operands, ty);
        }
        let is_set = |flag: Register| self.program.registers[flag].1[0] == Lane::One(Word::ONE);
        let flags = if operands.drain(op.arity()..).any(is_set) { Flags::EDGE_IS_POISON } else { flags };
        (Action::Compute(op, flags), operands, ty)
    }

    /// Adds an instruction that the text does not have.
    fn helper(&mut self, op: Op, ty: IrType, operands: &[Register]) -> Register {
        self.program.registers.push((ty, Lanes::new()));
        let (action, result) = (Action::Compute(op, Flags::NONE), self.program.registers.len() - 1);
        let helper =
            Instruction { action, operands: operands.into(), result: Some(result), attributes: Attributes::default() };
        self.program.blocks[self.block].instructions.push(helper);
        result
    }

    fn resized(&mut self, register: Register, ty: IrType) -> Register {
        self.helper(if ty.width > self.type_of(register).width { Op::ZExt } else { Op::Trunc }, ty, &[register])
    }

    fn with_provenance(&mut self, address: Register, provenance: u8) -> Register {
        let wide = self.resized(address, POINTER);
        self.program.registers.push((POINTER, smallvec![Lane::One(pointer(0, provenance))]));
        self.helper(Op::Or, POINTER, &[wide, self.program.registers.len() - 1])
    }

    /// The size of an integer, or of an array of them.
    fn bytes(&mut self) -> u64 {
        if !self.accept("[") {
            return self.ty().width.div_ceil(8).next_power_of_two().into();
        }
        let count: u64 = self.next().parse().expect("a length");
        self.skip_past("x");
        let bytes = count * self.bytes();
        self.skip_past("]");
        bytes
    }

    fn on_memory(&mut self, opcode: &str, flags: Flags) -> (Action, SmallVec<[Register; 3]>, Option<IrType>) {
        let is_of_pointer = self.peek() == "ptr";
        let access = |reader: &mut Self| {
            reader.skip_past("align");
            Access { alignment: reader.next().parse().expect("an alignment"), is_of_pointer }
        };
        match opcode {
            "load" if self.accept("volatile") => (Action::Input, SmallVec::new(), Some(self.ty())),
            "load" => {
                let (ty, from) = (self.ty(), self.typed_value());
                (Action::Load(access(self)), smallvec![from], Some(ty))
            }
            "store" => {
                let operands = smallvec![self.typed_value(), self.typed_value()];
                (Action::Store(access(self)), operands, None)
            }
            "alloca" => (Action::Allocate(self.bytes() as usize), SmallVec::new(), Some(POINTER)),
            "getelementptr" => {
                let [inbounds, nusw, nuw] = ["inbounds", "nusw", "nuw"].map(|flag| self.accept(flag));
                let step = Step { bytes: self.bytes(), inbounds, nusw, nuw: nuw || flags == Flags::NUW };
                (Action::Offset(step), smallvec![self.typed_value(), self.typed_value()], Some(POINTER))
            }
            _ => {
                let operand = self.typed_value();
                let address = self.resized(operand, ADDRESS);
                self.skip_past("to");
                let ty = self.ty();
                let result =
                    if is_of_pointer { self.resized(address, ty) } else { self.with_provenance(address, EXPOSED) };
                (Action::Bitcast, smallvec![result], Some(ty))
            }
        }
    }

    /// An instruction that always has a result, and the type of that.
    fn operation(&mut self, opcode: &str, flags: Flags) -> (Action, SmallVec<[Register; 3]>, IrType) {
        let name = &match opcode {
            "icmp" => self.next().into(),
            "fcmp" => format!("fcmp.{}", self.next()),
            _ => String::from(opcode),
        };
        let (is_on_pointers, first) = (self.peek() == "ptr", self.typed_value());
        let (ty, lanes) = (self.type_of(first), self.type_of(first).lane_count());
        let compute = || Action::Compute(Op::named(name).unwrap_or_else(|| panic!("`{name}` is unknown")), flags);
        match opcode {
            "zext" | "sext" | "trunc" | "bitcast" | "sitofp" | "uitofp" | "fptosi" | "fptoui" | "fpext" | "fptrunc" => {
                self.skip_past("to");
                (if opcode == "bitcast" { Action::Bitcast } else { compute() }, smallvec![first], self.ty())
            }
            "freeze" | "fneg" => (compute(), smallvec![first], ty),
            "select" => {
                let arms = [self.typed_value(), self.typed_value()];
                (compute(), smallvec![first, arms[0], arms[1]], self.type_of(arms[0]))
            }
            "icmp" | "fcmp" => {
                let ((op, is_swapped), second) = (Op::spelled(name).expect("a predicate"), self.value(ty));
                let [first, second] =
                    [first, second].map(|it| if is_on_pointers { self.resized(it, ADDRESS) } else { it });
                let operands = if is_swapped { smallvec![second, first] } else { smallvec![first, second] };
                (Action::Compute(op, flags), operands, IrType { width: 1, ..ty })
            }
            "shufflevector" => {
                let (second, mask) = (self.typed_value(), self.indices());
                let ty = IrType { lanes: mask.len() as u32, ..ty };
                (Action::Shuffle(mask), smallvec![first, second], ty)
            }
            "extractelement" => {
                let index = self.indices()[0].filter(|&index| index < lanes);
                (Action::Shuffle(vec![index]), smallvec![first], IrType { lanes: 0, ..ty })
            }
            "insertelement" => {
                let (scalar, index) = (self.typed_value(), self.indices()[0].filter(|&index| index < lanes));
                let mask = (0..lanes).map(|lane| index.map(|index| if lane == index { lanes } else { lane }));
                (Action::Shuffle(mask.collect()), smallvec![first, scalar], ty)
            }
            "extractvalue" => {
                let field = self.number(1).to::<usize>();
                let mask = (0..lanes).map(|lane| Some(field * lanes + lane)).collect();
                (Action::Shuffle(mask), smallvec![first], IrType { width: [ty.width, 1][field], ..ty })
            }
            _ => (compute(), smallvec![first, self.value(ty)], ty),
        }
    }
}
