//! Writes the claim of an idiom in SMT-LIB's arithmetic of integers.
//!
//! That has no shifts, so a shift by an unknown amount is a choice among all amounts. Nor has it bitwise operators, so
//! `and` is an unknown function of which some laws are given, and `or` and `xor` are written with it. A query that is
//! unsatisfiable with those laws alone is so with the real operator too.

use rustc_hash::FxHashMap;

use super::idioms::{Condition, Definition, Head, Idiom, MAX_SHIFT, Term};

pub const LOGIC: &str = "QF_UFNIA";

/// Each variable that is split multiplies the queries by 67.
const MAX_SPLIT_VARIABLES: usize = 2;
/// On numbers of this size no operator leaves 128 bits.
const MAX_FOLDED: u128 = 1 << 62;

/// Its laws here are that it commutes, and what it gives of zero, of minus one and of equal operands.
const AND: &str = "\
(declare-fun unknown-and (Int Int) Int)
(define-fun bit-and ((a Int) (b Int)) Int
  (ite (or (= a 0) (= b (- 1)) (= a b)) a
  (ite (or (= b 0) (= a (- 1))) b
  (ite (< a b) (unknown-and a b) (unknown-and b a)))))
(define-fun bounds-and ((a Int) (b Int) (both Int)) Bool
  (ite (and (< a 0) (< b 0))
    (and (< (+ a b) both) (<= both a) (<= both b))
    (and (<= 0 both) (or (< a 0) (<= both a)) (or (< b 0) (<= both b)))))
";

/// What one query takes a variable to be.
#[derive(Clone, Copy)]
enum Case {
    Any,
    Is(i128),
    Negative,
    PastAllShifts,
}

/// A name or a numeral.
#[derive(Clone)]
struct Value {
    text: String,
    number: Option<i128>,
    /// A bit for each unknown variable that it depends on.
    variables: u32,
}

/// The claim of an idiom in one case.
pub struct IdiomQuery {
    /// The declarations and the conditions.
    pub premises: String,
    pub variables: Vec<String>,
    pub sides: [String; 2],
    /// The operands and the result of each `and` that is not exact.
    pub inexact: Vec<[String; 3]>,
    /// A bit for each unknown variable that the amount of some shift depends on.
    amounts: u32,
}

impl IdiomQuery {
    /// The whole claim at once.
    pub fn whole(idiom: &Idiom, definitions: &[Definition]) -> IdiomQuery {
        IdiomQuery::new(idiom, definitions, &vec![Case::Any; idiom.variables.len()])
    }

    /// Queries that together make the same claim, and are easier: in most of them every shift is by a constant.
    pub fn cases(idiom: &Idiom, definitions: &[Definition]) -> Vec<IdiomQuery> {
        let (amounts, count) = (IdiomQuery::whole(idiom, definitions).amounts, idiom.variables.len());
        let mut tuples = vec![vec![Case::Any; count]];
        for variable in (0..count).filter(|variable| amounts >> variable & 1 == 1).take(MAX_SPLIT_VARIABLES) {
            for mut tuple in std::mem::take(&mut tuples) {
                for case in (0..=MAX_SHIFT).map(Case::Is).chain([Case::Negative, Case::PastAllShifts]) {
                    tuple[variable] = case;
                    tuples.push(tuple.clone());
                }
            }
        }
        tuples.iter().map(|tuple| IdiomQuery::new(idiom, definitions, tuple)).collect()
    }

    fn new(idiom: &Idiom, definitions: &[Definition], cases: &[Case]) -> IdiomQuery {
        let mut writer = Writer { definitions, ..Writer::default() };
        let variables: Vec<Value> = cases.iter().enumerate().map(|(at, &case)| writer.variable(at, case)).collect();
        for condition in &idiom.conditions {
            let ascending = match condition {
                &Condition::Fits(ref term, bits, signed) => {
                    let low = lowest(bits, signed);
                    vec![number(low), writer.term(term, &variables), number(low + (1 << bits) - 1)]
                }
                Condition::AtMost(a, b) => vec![writer.term(a, &variables), writer.term(b, &variables)],
                Condition::Exceeds(..) | Condition::Invariant(_) => continue,
            };
            writer.text += &format!("(assert (<= {}))\n", spaced(&ascending));
        }
        let sides = [&idiom.left, &idiom.right].map(|side| writer.term(side, &variables).text);
        let Writer { text: premises, inexact, amounts, .. } = writer;
        IdiomQuery { premises, variables: variables.into_iter().map(|it| it.text).collect(), sides, inexact, amounts }
    }

    /// If this is unsatisfiable, the idiom holds in this case.
    pub fn differs(&self) -> String {
        format!("{}(assert (distinct {} {}))\n", self.premises, self.sides[0], self.sides[1])
    }
}

pub fn numeral(number: i128) -> String {
    if number < 0 { format!("(- {})", number.unsigned_abs()) } else { number.to_string() }
}

fn number(number: i128) -> Value {
    Value { text: numeral(number), number: Some(number), variables: 0 }
}

fn spaced(values: &[Value]) -> String {
    values.iter().map(|value| &*value.text).collect::<Vec<_>>().join(" ")
}

fn lowest(bits: u32, signed: bool) -> i128 {
    if signed { -1 << (bits - 1) } else { 0 }
}

/// Without `mod`, whose products take Z3 a thousand times as long.
fn low_bits(value: &str, bits: u32) -> String {
    format!("(- {value} (* {0} (div {value} {0})))", 1i128 << bits)
}

/// Exactly `value & mask`: each run of ones adds the bits below its end, and takes away those below its start.
fn masked(value: &str, mask: i128) -> String {
    let mut sum = format!("(+ 0 {}", if mask < 0 { value } else { "0" });
    for bit in 1..i128::BITS - 1 {
        match mask >> (bit - 1) & 0b11 {
            0b01 => sum += &format!(" {}", low_bits(value, bit)),
            0b10 => sum += &format!(" (- {})", low_bits(value, bit)),
            _ => {}
        }
    }
    sum + ")"
}

#[derive(Default)]
struct Writer<'a> {
    definitions: &'a [Definition],
    text: String,
    names: FxHashMap<String, String>,
    inexact: Vec<[String; 3]>,
    amounts: u32,
}

impl Writer<'_> {
    fn variable(&mut self, index: usize, case: Case) -> Value {
        let name = format!("x{index}");
        let bound = match case {
            Case::Is(known) => return number(known),
            Case::Any => String::new(),
            Case::Negative => format!("(assert (< {name} 0))\n"),
            Case::PastAllShifts => format!("(assert (< {MAX_SHIFT} {name}))\n"),
        };
        self.text += &format!("(declare-const {name} Int)\n{bound}");
        Value { text: name, number: None, variables: 1 << index }
    }

    fn term(&mut self, term: &Term, variables: &[Value]) -> Value {
        term.fold(self, variables, &|_, known| number(known), &Self::apply)
    }

    fn name(&mut self, expression: String) -> String {
        let fresh = format!("t{}", self.names.len());
        let name = self.names.entry(expression).or_insert_with_key(|expression| {
            self.text += &format!("(define-fun {fresh} () Int {expression})\n");
            fresh
        });
        name.clone()
    }

    fn apply(&mut self, head: Head, args: &[Value]) -> Value {
        let small = |arg: &Value| arg.number.filter(|number| number.unsigned_abs() <= MAX_FOLDED);
        let (first, second) = (&args[0], &args[args.len().min(2) - 1]);
        let (a, b, definitions) = (&first.text, &second.text, self.definitions);
        let expression = match head {
            Head::Named(index) => return self.term(&definitions[index].body, args),
            _ if let Some(numbers) = args.iter().map(small).collect::<Option<Vec<_>>>() => {
                return number(head.evaluate(&numbers, definitions));
            }
            Head::Add => format!("(+ {})", spaced(args)),
            Head::Sub => format!("(- {a} {b})"),
            Head::Mul => format!("(* {a} {b})"),
            Head::Div => format!("(ite (= {b} 0) 0 (ite (< {a} 0) (- (div (- {a}) {b})) (div {a} {b})))"),
            Head::Shl => self.shift("shift-left", "*", a, second),
            Head::Shr => self.shift("shift-right", "div", a, second),
            Head::Wrap { bits, signed: false } => low_bits(a, bits),
            Head::Wrap { bits, signed: true } => {
                let half = -lowest(bits, true);
                format!("(- {} {half})", low_bits(&format!("(+ {a} {half})"), bits))
            }
            Head::Min => format!("(ite (< {a} {b}) {a} {b})"),
            Head::Max => format!("(ite (< {a} {b}) {b} {a})"),
            Head::Abs => format!("(abs {a})"),
            Head::And => self.and(first, second),
            Head::Or => format!("(- (+ {a} {b}) {})", self.and(first, second)),
            Head::Xor => format!("(- (+ {a} {b}) (* 2 {}))", self.and(first, second)),
            Head::Less => format!("(ite (< {a} {b}) (- 1) 0)"),
            Head::Equal => format!("(ite (= {a} {b}) (- 1) 0)"),
            Head::Select => format!("(ite (< {a} 0) {b} {})", args[2].text),
        };
        let variables = args.iter().fold(0, |all, arg| all | arg.variables);
        Value { text: self.name(expression), number: None, variables }
    }

    /// `operator` applies a power of two.
    fn shift(&mut self, function: &str, operator: &str, value: &str, amount: &Value) -> String {
        let by = |value: &str, amount: i128| format!("({operator} {value} {})", 1i128 << amount);
        if let Some(amount) = amount.number {
            return by(value, amount.clamp(0, MAX_SHIFT));
        }
        if !self.text.contains(&format!("(define-fun {function} ")) {
            let choices: String = (0..MAX_SHIFT).map(|n| format!("(ite (<= n {n}) {} ", by("a", n))).collect();
            let (last, closing) = (by("a", MAX_SHIFT), ")".repeat(MAX_SHIFT as usize));
            self.text += &format!("(define-fun {function} ((a Int) (n Int)) Int {choices}{last}{closing})\n");
        }
        self.amounts |= amount.variables;
        format!("({function} {value} {})", amount.text)
    }

    fn and(&mut self, a: &Value, b: &Value) -> String {
        for (value, mask) in [(a, b), (b, a)] {
            if let Some(mask) = mask.number.filter(|mask| mask.unsigned_abs() < 1 << 126) {
                return masked(&value.text, mask);
            }
        }
        if self.inexact.is_empty() {
            self.text += AND;
        }
        let (a, b) = (a.text.clone(), b.text.clone());
        let both = self.name(format!("(bit-and {a} {b})"));
        self.text += &format!("(assert (bounds-and {a} {b} {both}))\n");
        self.inexact.push([a, b, both.clone()]);
        both
    }
}
