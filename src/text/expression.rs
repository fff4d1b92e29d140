//! Fragments as s-expressions: `(trunc 8 (add nuw (zext 32 x:8) 1))`.

use std::fmt;
use std::str::FromStr;

use crate::compose::{Builder, FragmentError, check_width};
use crate::fragment::{Def, Fragment, Lane, Value, ValueId};
use crate::term::{Flags, Format, Int, Op, Signature, Type, Word};
use crate::text::sexp::{self, Sexp};

/// Reads an expression. Returns the fragment, and each input's name by value index.
pub fn parse_expression(text: &str) -> Result<(Fragment, Vec<String>), FragmentError> {
    let forms = sexp::read(text).map_err(|fault| {
        let column = text[..fault.span.start].chars().count() + 1;
        syntax(format!("at character {column}: {}", fault.message))
    })?;
    let [form] = &forms[..] else { return Err(syntax(format!("expected one expression, found {}", forms.len()))) };
    let mut reader = Reader::default();
    reader.declare(&form.sexp)?;
    let root = reader.read(&form.sexp, None)?;
    let fragment = reader.builder.finish(root)?;
    let mut names = vec![String::new(); fragment.values.len()];
    for (name, id) in reader.inputs {
        names[id.index()] = name;
    }
    Ok((fragment, names))
}

fn syntax(message: String) -> FragmentError {
    FragmentError::Syntax(message)
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    inputs: Vec<(String, ValueId)>,
}

/// `x:8`, `x:i8` or `x:f32` as its name and type.
fn split(atom: &str) -> Result<(&str, Option<Type>), FragmentError> {
    match atom.split_once(':') {
        Some((name, ty)) => Ok((name, Some(parse_type(ty)?))),
        None => Ok((atom, None)),
    }
}

fn parse_type(text: &str) -> Result<Type, FragmentError> {
    let digits = text.strip_prefix(['i', 'f']).unwrap_or(text);
    let width = digits.parse().map_err(|_| syntax(format!("expected a width, found `{text}`")))?;
    check_width(width)?;
    let ty = Type::scalar(width).reinterpreted(text.starts_with('f'));
    ty.is_valid().then_some(ty).ok_or_else(|| syntax(format!("a float is `f16`, `f32` or `f64`, not `{text}`")))
}

fn show_type(ty: Type) -> String {
    format!("{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.width())
}

fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || c == '-') || text == "true" || text == "false"
}

/// An operator with what stands before its operands.
struct Head<'a> {
    op: Op,
    flags: Flags,
    width: Option<u32>,
    operands: Vec<&'a Sexp>,
}

fn head(sexp: &Sexp) -> Result<Head<'_>, FragmentError> {
    let (name, mut rest) = sexp::call(sexp).ok_or_else(|| syntax(format!("`{}` has no operator", sexp::show(sexp))))?;
    let (op, swapped) = Op::spelled(name).ok_or_else(|| syntax(format!("unknown operator `{name}`")))?;
    let mut flags = Flags::NONE;
    let named = |word: &Sexp| op.flags_for(true).each().find(|flag| Some(flag.to_string().trim()) == sexp::atom(word));
    while let Some(flag) = rest.first().and_then(named) {
        (flags, rest) = (flags | flag, &rest[1..]);
    }
    if rest.len() != op.arity() + usize::from(op.names_width()) {
        let width = if op.names_width() { "a width and " } else { "" };
        return Err(syntax(format!("`{name}` takes {width}{} operand(s), in `{}`", op.arity(), sexp::show(sexp))));
    }
    let width = op.names_width().then(|| parse_type(&sexp::show(&rest[0]))).transpose()?.map(Type::width);
    let mut operands: Vec<&Sexp> = rest[usize::from(op.names_width())..].iter().collect();
    if swapped {
        operands.reverse();
    }
    Ok(Head { op, flags, width, operands })
}

impl Reader {
    /// Makes the inputs that state their width, so that it need be stated only once.
    fn declare(&mut self, sexp: &Sexp) -> Result<(), FragmentError> {
        match sexp::atom(sexp).map(split).transpose()? {
            Some((name, Some(ty))) if !is_number(name) => self.input(name, ty).map(drop),
            Some(_) => Ok(()),
            None => head(sexp)?.operands.into_iter().try_for_each(|operand| self.declare(operand)),
        }
    }

    fn find(&self, name: &str) -> Option<ValueId> {
        self.inputs.iter().find(|(known, _)| known == name).map(|&(_, id)| id)
    }

    fn input(&mut self, name: &str, ty: Type) -> Result<ValueId, FragmentError> {
        match self.find(name) {
            Some(id) if self.builder.ty(id) == ty => Ok(id),
            Some(id) => {
                Err(syntax(format!("`{name}` is both {} and {}", show_type(self.builder.ty(id)), show_type(ty))))
            }
            None => {
                let input = Value::new(ty, Def::Input { may_be_undef: true, may_be_poison: true });
                self.builder.push(input).inspect(|&id| self.inputs.push((name.into(), id)))
            }
        }
    }

    /// The type that `sexp` has whatever surrounds it.
    fn own_type(&self, sexp: &Sexp) -> Option<Type> {
        if let Some(atom) = sexp::atom(sexp) {
            let (name, ty) = split(atom).ok()?;
            let truth = matches!(name, "true" | "false").then_some(Type::scalar(1));
            return ty.or(truth).or_else(|| self.find(name).map(|id| self.builder.ty(id)));
        }
        let Head { op, width, operands, .. } = head(sexp).ok()?;
        let skipped = usize::from(op == Op::Select);
        let of_operands = || {
            let ty = operands[skipped..].iter().find_map(|operand| self.own_type(operand))?;
            Some(ty.reinterpreted(ty.is_float() != (op == Op::Bitcast)))
        };
        let width = width.or((op.signature() == Signature::Test).then_some(1));
        width.map(|width| Type::scalar(width).reinterpreted(op.gives_float())).or_else(of_operands)
    }

    fn read(&mut self, sexp: &Sexp, expected: Option<Type>) -> Result<ValueId, FragmentError> {
        let unknown = || syntax(format!("the width of `{}` is unknown; write an input as `x:8`", sexp::show(sexp)));
        let ty = self.own_type(sexp).or(expected).ok_or_else(unknown)?;
        if let Some(atom) = sexp::atom(sexp) {
            let text = match split(atom)?.0 {
                "true" => "1",
                "false" => "0",
                name if !is_number(name) => return self.input(name, ty),
                digits => digits,
            };
            let word = match ty.is_float() && !text.starts_with("0x") {
                true => {
                    text.parse().ok().filter(|_| ty.is_valid()).map(|it| Word::from(Format::of(ty.width()).bits(it)))
                }
                false => Int::parse(text, ty.width()).map(|number| number.word),
            };
            let word = word.ok_or_else(|| syntax(format!("`{text}` is not an {}", show_type(ty))))?;
            return self.builder.push(Value::constant(ty, [Lane::Int(word)]));
        }
        let Head { op, flags, operands, .. } = head(sexp)?;
        let shared = match op.signature() {
            Signature::Uniform | Signature::Select => Some(ty.reinterpreted(ty.is_float() != (op == Op::Bitcast))),
            _ => operands.iter().find_map(|operand| self.own_type(operand)),
        };
        let mut args = Vec::new();
        for operand in operands {
            let is_condition = op == Op::Select && args.is_empty();
            args.push(self.read(operand, if is_condition { Some(Type::scalar(1)) } else { shared })?);
        }
        self.builder.instruction(op, flags, ty.width(), &args).map_err(|error| match error {
            FragmentError::Operands { .. } => syntax(format!("{error}, in `{}`", sexp::show(sexp))),
            other => other,
        })
    }
}

/// The term at `id`. An input with no name in `names` is called after its index.
pub fn show_expression(values: &[Value], names: &[String], id: ValueId) -> String {
    show(values, names, id, true)
}

fn show(values: &[Value], names: &[String], id: ValueId, state_width: bool) -> String {
    let value = &values[id.index()];
    let width = if value.ty.is_float() { show_type(value.ty) } else { value.width().to_string() };
    match &value.def {
        Def::Input { .. } => match names.get(id.index()).filter(|name| !name.is_empty()) {
            Some(name) => format!("{name}:{width}"),
            None => format!("x{}:{width}", id.index()),
        },
        Def::Constant(lanes) => {
            let lanes: Vec<String> = lanes.iter().map(|&lane| show_element(lane, value.ty)).collect();
            let text = if let [only] = &lanes[..] { only.clone() } else { format!("<{}>", lanes.join(",")) };
            if state_width && value.width() > 1 { format!("{text}:{width}") } else { text }
        }
        Def::Inst(inst) => {
            let mut text = format!("({}{}", inst.op.name(), inst.flags);
            if inst.op.names_width() {
                text += &format!(" {width}");
            }
            let data = &inst.args[usize::from(inst.op == Op::Select)..];
            let all_constant = data.iter().all(|arg| values[arg.index()].is_constant());
            for &arg in &inst.args {
                text += &format!(" {}", show(values, names, arg, all_constant));
            }
            text + ")"
        }
    }
}

pub fn show_lane(lane: Lane, width: u32) -> String {
    match lane {
        Lane::Int(word) => Int::new(word, width).to_string(),
        Lane::Poison => "poison".into(),
        Lane::Undef => "undef".into(),
    }
}

/// The same for a lane of any type. A float is a decimal number if it is finite, and otherwise its bits.
pub fn show_element(lane: Lane, ty: Type) -> String {
    match lane {
        Lane::Int(word) if ty.is_float() => match Format::of(ty.width()).value(word.to()) {
            value if value.is_finite() => format!("{value:?}"),
            _ => format!("{word:#x}"),
        },
        _ => show_lane(lane, ty.width()),
    }
}

/// Reads an s-expression in which an input states its width once, as in `(zext 64 (zext 32 x:8))`.
/// Inputs may be `undef` or `poison`.
impl FromStr for Fragment {
    type Err = FragmentError;
    fn from_str(text: &str) -> Result<Fragment, FragmentError> {
        parse_expression(text).map(|(fragment, _)| fragment)
    }
}

/// Each root as an s-expression. Inputs are called `x` and their [`ValueId::index`].
impl fmt::Display for Fragment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let roots: Vec<String> = self.root_values().map(|root| show_expression(&self.values, &[], root)).collect();
        f.write_str(&roots.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        text.parse::<Fragment>().unwrap_err().to_string()
    }

    #[test]
    fn a_width_is_stated_once_anywhere() {
        let fragment: Fragment = "(ugt (add nuw x 0xff) x:i16)".parse().unwrap();
        assert_eq!(fragment.to_string(), "(ult x0:16 (add nuw x0:16 255))");
    }

    #[test]
    fn a_float_has_its_own_type_and_constants() {
        let fragment: Fragment = "(bitcast (fadd nsz (fpext f32 x:f16) -1.5))".parse().unwrap();
        assert_eq!(fragment.to_string(), "(bitcast (fadd nsz (fpext f32 x0:f16) -1.5))");
        assert_eq!(error("(fneg x:f8)"), "a float is `f16`, `f32` or `f64`, not `f8`");
        assert!(error("(fneg x:32)").starts_with("`fneg` cannot give"));
    }

    #[test]
    fn errors_name_their_cause() {
        assert_eq!(error("(add x:8 256)"), "`256` is not an i8");
        assert_eq!(error("(add x:8 x:16)"), "`x` is both i8 and i16");
        assert_eq!(error("(frob x:8)"), "unknown operator `frob`");
        assert_eq!(error("(add x:8 1))"), "at character 12: this `)` closes nothing");
        assert_eq!(error("(zext 300 x:8)"), "a width must be from 1 to 256, not 300");
        assert!(error("(zext 8 x:16)").starts_with("`zext` cannot give i8"));
        assert!(error("(zext 8 x)").starts_with("the width of `x` is unknown"));
        assert!(error(&"(abs ".repeat(100_000)).ends_with("nested more than 100 deep"));
    }
}
