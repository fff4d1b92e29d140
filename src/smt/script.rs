//! Terms as SMT-LIB text.

use std::fmt::Write;

use super::dag::{Dag, Node, Term};
use crate::term::{Algebra, Basic, Format, Ieee, Relation, Rounding, Word, integer_bounds};

/// A term with one use is written in place, up to this depth; lines stay short enough to read.
const MAX_INLINE_DEPTH: u32 = 4;
/// Z3 reads each use of a definition as the whole tree that it stands for, and no limit stops it meanwhile. A term on
/// floats with a larger tree than this becomes an unknown that equals it.
const MAX_TREE: u64 = 5000;
/// The text of an operation on floats repeats each operand up to so many times.
const READS_OF_A_FLOAT: u64 = 4;

/// Declarations, definitions and assertions, without `set-logic` and `check-sat`.
/// Certificates hold a hash of this text, so it must not change.
pub fn script(dag: &Dag, assertions: &[Term]) -> String {
    written(dag, assertions, false)
}

/// The same for a query on floats that may be of any depth.
pub(super) fn script_of_small_trees(dag: &Dag, assertions: &[Term]) -> String {
    written(dag, assertions, dag.has_floats(assertions))
}

fn written(dag: &Dag, assertions: &[Term], cuts_trees: bool) -> String {
    let terms = dag.reachable(assertions);
    let mut uses = vec![0; dag.len()];
    for operand in terms.iter().flat_map(|&term| dag.node(term).operands()).chain(assertions.iter().copied()) {
        uses[operand.index()] += 1;
    }
    let mut texts = vec![(String::new(), 0); dag.len()];
    let (mut declarations, mut definitions, mut defined) = (String::new(), String::new(), 0);
    let mut trees = vec![0u64; dag.len()];
    for term in terms {
        let (node, width) = (dag.node(term), dag.width(term));
        let sort = if width == 1 { "Bool".into() } else { format!("(_ BitVec {width})") };
        let reads = if matches!(node, Node::Float(..)) { READS_OF_A_FLOAT } else { 1 };
        let below: u64 = node.operands().iter().map(|operand| trees[operand.index()]).sum();
        let tree = if cuts_trees { 1 + reads * below } else { 0 };
        trees[term.index()] = if tree > MAX_TREE { 1 } else { tree };
        let define = |name: &str, body: &str| match tree {
            ..=MAX_TREE => format!("(define-fun {name} () {sort} {body})\n"),
            _ => format!("(declare-const {name} {sort})\n(assert (= {name} {body}))\n"),
        };
        let text = expression(dag, term, |operand| &texts[operand.index()].0);
        let depth = node.operands().iter().map(|operand| texts[operand.index()].1 + 1).max().unwrap_or(0);
        if let Node::Variable(_) = node {
            let _ = writeln!(declarations, "(declare-const {text} {sort})");
        }
        if let Node::Float(op, a, b) = *node {
            let name = format!("f{}", term.index());
            let operands = [a, b].map(|arg| &*texts[arg.index()].0);
            definitions += &float(op, &name, width, operands, dag.width(a), |body| define(&name, &body));
            texts[term.index()] = (name, 0);
            continue;
        }
        let is_short = depth == 0 && text.len() < 16;
        let is_inline = is_short || (uses[term.index()] == 1 && depth < MAX_INLINE_DEPTH);
        texts[term.index()] = if is_inline && tree <= MAX_TREE {
            (text, depth)
        } else {
            defined += 1;
            definitions += &define(&format!("t{defined}"), &text);
            (format!("t{defined}"), 0)
        };
    }
    let assertions = assertions.iter().map(|term| format!("(assert {})\n", texts[term.index()].0));
    declarations + &definitions + &assertions.collect::<String>()
}

/// The SMT-LIB logic of what [`script`] wrote.
pub fn logic(script: &str) -> &'static str {
    if script.contains("to_fp") { "QF_BVFP" } else { "QF_BV" }
}

fn expression<'a>(dag: &Dag, term: Term, text: impl Fn(Term) -> &'a str) -> String {
    let width = dag.width(term);
    let call = |name: &str| {
        let operands: Vec<&str> = dag.node(term).operands().into_iter().map(&text).collect();
        format!("({name} {})", operands.join(" "))
    };
    match *dag.node(term) {
        Node::Variable(ref name) => name.clone(),
        Node::Constant(word) if width == 1 => (word == Word::ONE).to_string(),
        Node::Constant(word) if word.bit_len() > 16 && width.is_multiple_of(4) => {
            format!("#x{:0>digits$}", format!("{word:x}"), digits = width as usize / 4)
        }
        Node::Constant(word) => format!("(_ bv{word} {width})"),
        Node::Basic(Basic::Xor, a, b) if dag.constant(b).is_some_and(|n| n.extended() == Word::MAX) => {
            format!("({}not {})", if width == 1 { "" } else { "bv" }, text(a))
        }
        Node::Basic(op, ..) => call(&format!("{}{op:?}", if width == 1 { "" } else { "bv" }).to_lowercase()),
        Node::Relate(Relation::Eq, ..) => call("="),
        Node::Relate(Relation::Ult, ..) => call("bvult"),
        Node::Relate(Relation::Slt, ..) => call("bvslt"),
        Node::Choose(..) => call("ite"),
        Node::Extend(signed, a) => {
            call(&format!("(_ {}_extend {})", if signed { "sign" } else { "zero" }, width - dag.width(a)))
        }
        Node::Extract(low, _) if width == 1 => format!("(= {} #b1)", call(&format!("(_ extract {low} {low})"))),
        Node::Extract(low, _) => call(&format!("(_ extract {} {low})", low + width - 1)),
        Node::Concat(..) => call("concat"),
        Node::Float(..) => String::new(),
    }
}

/// Defines `name` as an operation on operands of `from` bits. SMT-LIB cannot take the bits of a float, so such a result
/// is an unknown whose bits spell that float.
fn float(op: Ieee, name: &str, width: u32, [a, b]: [&str; 2], from: u32, define: impl Fn(String) -> String) -> String {
    let to_fp = |width: u32, suffix: &str| {
        let precision = Format::of(width).precision;
        format!("(_ to_fp{suffix} {} {precision})", width - precision)
    };
    let read = |bits: &str| format!("({} {bits})", to_fp(from, ""));
    let binary = |operator: &str| format!("({operator} {} {})", read(a), read(b));
    let is_nan = |bits: &str| format!("(fp.isNaN {})", read(bits));
    let result = match op {
        Ieee::Add | Ieee::Sub | Ieee::Mul | Ieee::Div => {
            binary(&format!("fp.{} RNE", format!("{op:?}").to_lowercase()))
        }
        Ieee::Sqrt => format!("(fp.sqrt RNE {})", read(a)),
        Ieee::Round(rounding) => {
            let mode = match rounding {
                Rounding::Down => "RTN",
                Rounding::Up => "RTP",
                Rounding::TowardZero => "RTZ",
                Rounding::HalfAway => "RNA",
                Rounding::HalfEven => "RNE",
            };
            format!("(fp.roundToIntegral {mode} {})", read(a))
        }
        Ieee::Convert => format!("({} RNE {})", to_fp(width, ""), read(a)),
        Ieee::FromInt { signed } => format!("({} RNE {a})", to_fp(width, if signed { "" } else { "_unsigned" })),
        Ieee::Less => return define(binary("fp.lt")),
        Ieee::LessOrEqual => return define(binary("fp.leq")),
        Ieee::IsNan => return define(is_nan(a)),
        Ieee::WithNan => return define(format!("(ite (and {} {}) {b} {a})", is_nan(a), is_nan(b))),
        Ieee::ToInt { signed } => {
            let [low, high] =
                Format::of(from).convertible(width, signed).map(|end| read(&format!("(_ bv{end} {from})")));
            let ((least, most), x) = (integer_bounds(width, signed), read(a));
            let [zero, least, most] =
                [0, least, most].map(|end| format!("(_ bv{} {width})", end.rem_euclid(1 << width)));
            let within = format!("((_ fp.to_{}bv {width}) RTZ {x})", if signed { 's' } else { 'u' });
            let number = format!("(ite (fp.leq {x} {low}) {least} (ite (fp.geq {x} {high}) {most} {within}))");
            let bits = format!("(ite {} {zero} {number})", is_nan(a));
            return define(if width == 1 { format!("(= {bits} #b1)") } else { bits });
        }
    };
    let (nan, spelled) = (Format::of(width).nan(), format!("({} {name})", to_fp(width, "")));
    let rule = format!("(ite (fp.isNaN {result}) (= {name} (_ bv{nan} {width})) (= {spelled} {result}))");
    format!("(declare-const {name} (_ BitVec {width}))\n(assert {rule})\n")
}
