//! The conditions from which a precondition is chosen. Only those that hold at the win's sites are kept.

use super::sketch::Sketch;
use crate::fragment::{Promise, Value, ValueId};
use crate::term::{Int, Op, mask};

/// In the order in which to try doing without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A width is some number.
    Width,
    /// A constant, or the bound of a value, is some number.
    Literal,
    /// Two terms are related, for no reason that the win shows.
    Relation,
    /// A constant follows from the others and the widths.
    Definition,
    /// What a flag, a condition or a plain property says.
    Natural,
    /// A constant is 0, 1 or -1, which reads better than anything that implies it.
    Plain,
}

#[derive(Clone, Debug)]
pub struct Atom {
    pub kind: Kind,
    pub text: String,
    /// The same as bounds that leave the rule's widths numbered as they are.
    pub trial: String,
}

#[derive(Default)]
struct Atoms(Vec<Atom>);

impl Atoms {
    fn add(&mut self, kind: Kind, text: String) {
        self.0.extend(self.0.iter().all(|known| known.text != text).then(|| Atom { kind, trial: text.clone(), text }));
    }

    fn equal_widths(&mut self, kind: Kind, a: &str, b: &str) {
        self.0.push(Atom { kind, text: format!("(= {a} {b})"), trial: format!("(<= {a} {b}) (<= {b} {a})") });
    }
}

impl Sketch<'_> {
    /// `constant` spells those of the right side.
    pub fn atoms(&self, constant: &dyn Fn(ValueId) -> Option<String>) -> Vec<Atom> {
        let (mut atoms, fragment) = (Atoms::default(), &self.win.fragment);
        let term = |id: ValueId| self.term(id, &|id| constant(id).or_else(|| self.literal(id)));
        self.about_widths(&mut atoms);
        for condition in &fragment.roots[0].conditions {
            term(condition.value).into_iter().for_each(|text| {
                atoms.add(Kind::Natural, if condition.holds { text } else { format!("(not {text})") })
            });
        }
        let right = self.win.rewrite.cone(fragment, &self.win.rewrite.results);
        for value in self.left.iter().chain(right).map(|id| &self.values[id.index()]) {
            if let (Some(op), Some(args)) =
                (value.op(), value.operands().iter().map(|&arg| term(arg)).collect::<Option<Vec<_>>>())
            {
                self.about_flags(op, value, &args).into_iter().for_each(|text| atoms.add(Kind::Natural, text));
            }
        }
        let terms: Vec<(&Value, String)> = self
            .left
            .iter()
            .filter(|&id| id != self.win.root())
            .filter_map(|id| Some((&fragment[id], term(id)?)))
            .collect();
        for (value, text) in terms.iter().filter(|(value, _)| value.width() > 1) {
            self.about_value(value, text, &mut atoms);
            for (other, b) in terms.iter().filter(|(other, b)| other.width() == value.width() && b != text) {
                let is_related = value.is_constant() || other.is_constant() || (value.is_input() && other.is_input());
                for relation in
                    ["ult", "ule", "slt", "sle", "subset", "disjoint", "ne"].into_iter().filter(|_| is_related)
                {
                    if text < b || !matches!(relation, "disjoint" | "ne") {
                        atoms.add(Kind::Relation, format!("({relation} {text} {b})"));
                    }
                }
            }
        }
        for (id, name) in &self.variables {
            self.about_constant(*id, name, &mut atoms);
        }
        // A comparison that its own precondition decides is no finding.
        let root = &fragment[self.win.root()];
        if root.op().is_some_and(Op::is_comparison) && self.values[self.win.rewrite.results[0].index()].is_constant() {
            let operands =
                root.operands().iter().filter(|&&arg| !fragment[arg].is_constant()).filter_map(|&arg| term(arg));
            operands.for_each(|operand| {
                atoms.0.retain(|atom| {
                    !atom.text.contains(&format!(" {operand} ")) && !atom.text.ends_with(&format!(" {operand})"))
                })
            });
        }
        atoms.0
    }

    fn about_widths(&self, atoms: &mut Atoms) {
        for (id, name) in &self.variables {
            let (width, own) = (self.values[id.index()].width(), format!("(width {name})"));
            if self.width(width) != own {
                atoms.equal_widths(if width == 1 { Kind::Plain } else { Kind::Definition }, &own, &self.width(width));
            }
        }
        for (at, (width, name)) in self.widths.iter().enumerate() {
            atoms.equal_widths(Kind::Width, name, &width.to_string());
            atoms.add(Kind::Natural, format!("(< 1 {name})"));
            atoms.add(Kind::Literal, format!("(<= 8 {name})"));
            atoms.add(Kind::Literal, format!("(<= {width} {name})"));
            for (_, less) in &self.widths[..at] {
                atoms.add(Kind::Natural, format!("(< {less} {name})"));
                atoms.add(Kind::Relation, format!("(<= (+ {less} {less}) {name})"));
                atoms.equal_widths(Kind::Relation, &format!("(+ {less} {less})"), name);
            }
        }
    }

    /// What each flag of the operator would promise, and what keeps it defined.
    fn about_flags(&self, op: Op, value: &Value, args: &[String]) -> Vec<String> {
        let (a, b, width) = (&args[0], &args[args.len() - 1], self.width(value.width()));
        let never =
            |test: Op| format!("(not ({} {a} {b}))", if test == Op::USubOverflow { "ult" } else { test.name() });
        let mut found: Vec<String> =
            [false, true].into_iter().filter_map(|signed| op.overflow(signed)).map(never).collect();
        match op {
            Op::Add | Op::Or | Op::Xor => found.push(format!("(disjoint {a} {b})")),
            Op::Trunc => found.extend(["unsigned", "signed"].map(|how| format!("(fits-{how} {a} {width})"))),
            Op::Shl => found.extend([format!("(ule {a} (lshr -1 {b}))"), format!("(eq (ashr (shl {a} {b}) {b}) {a})")]),
            Op::LShr | Op::AShr => found.push(format!("(disjoint {a} (mask {b}))")),
            Op::UDiv | Op::URem => found.extend([format!("(ne {b} 0)"), format!("(eq (urem {a} {b}) 0)")]),
            Op::SDiv | Op::SRem => {
                found.extend([format!("(ne {b} 0)"), format!("(ne {b} -1)"), format!("(eq (srem {a} {b}) 0)")])
            }
            _ if op.is_comparison() => found.push(format!("(nonnegative (xor {a} {b}))")),
            _ => {}
        }
        found.extend(self.widths.iter().filter(|_| op.is_shift()).map(|(_, limit)| format!("(ult {b} {limit})")));
        found
    }

    fn about_value(&self, value: &Value, text: &str, atoms: &mut Atoms) {
        let properties: &[&str] = if value.is_constant() {
            &["nonnegative", "negative", "power-of-two", "low-mask"]
        } else {
            &["nonnegative", "negative"]
        };
        let kind = if value.inst().is_some() { Kind::Relation } else { Kind::Natural };
        properties.iter().for_each(|property| atoms.add(kind, format!("({property} {text})")));
        atoms.add(kind, format!("(ne {text} 0)"));
        atoms.add(Kind::Relation, format!("(ule {text} 1)"));
        for (_, name) in self.widths.iter().filter(|narrow| narrow.0 < value.width()) {
            ["unsigned", "signed"].iter().for_each(|how| atoms.add(kind, format!("(fits-{how} {text} {name})")));
        }
        for promise in &value.promises {
            let number = |word| Int::new(word, value.width());
            match *promise {
                Promise::Range { low, high } => ["ule", "sle"].iter().for_each(|order| {
                    atoms.add(Kind::Literal, format!("({order} {} {text})", number(low)));
                    atoms.add(Kind::Literal, format!("({order} {text} {})", number(high)));
                }),
                Promise::Bits { zeros, ones } => {
                    atoms.add(Kind::Literal, format!("(subset {text} {})", number(!zeros & mask(value.width()))));
                    atoms.add(Kind::Literal, format!("(subset {} {text})", number(ones)));
                }
            }
        }
        // Bounds by what is made of the constants, such as `x` within the mask of a shift.
        for (bound, _) in self
            .simple_terms(value.width())
            .iter()
            .take(64)
            .filter(|(bound, _)| value.is_input() && bound.starts_with('(') && self.makes_sense(bound))
        {
            ["ule", "disjoint"]
                .iter()
                .for_each(|relation| atoms.add(Kind::Relation, format!("({relation} {text} {bound})")));
        }
    }

    fn about_constant(&self, id: ValueId, name: &str, atoms: &mut Atoms) {
        let Some(number) = self.values[id.index()].splat() else { return };
        let is_plain = (-1..=1).any(|plain| number == Int::small(plain, number.width));
        self.literal(id).into_iter().for_each(|literal| {
            atoms.add(if is_plain { Kind::Plain } else { Kind::Literal }, format!("(eq {name} {literal})"))
        });
        if number.width > 1 {
            atoms.add(Kind::Natural, format!("(low-mask (not {name}))"));
            let others = self.simple_terms(number.width).into_iter().filter(|(text, _)| !text.contains(name));
            for (at, (text, value)) in others.enumerate() {
                let is_natural =
                    !["(and", "(or", "(xor", "(mul", "(udiv", "(ashr", "(cttz"].iter().any(|op| text.starts_with(op))
                        && self.makes_sense(&text);
                if value == number && is_natural && !is_plain {
                    atoms.add(Kind::Definition, format!("(eq {name} {text})"));
                } else if at < 48 && is_natural && !is_plain {
                    [format!("(ule {name} {text})"), format!("(ule {text} {name})")]
                        .into_iter()
                        .for_each(|relation| atoms.add(Kind::Relation, relation));
                }
            }
        }
    }
}
