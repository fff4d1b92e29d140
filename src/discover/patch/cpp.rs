//! A fold as a member function of `InstCombinerImpl`.

use std::collections::BTreeSet;

use regex::Regex;

use super::matcher::{
    Matcher, flag_matcher, instruction_name, intrinsic_name, is_commuted, logical_operator, matched_apart,
    predicate_name,
};
use super::placement::Placement;
use crate::discover::fold::{Fold, Notation, flags_of};
use crate::rules::{BIT, Pattern};
use crate::term::{Flags, Op, Signature};

/// LLVM's limit on the length of a line.
const COLUMNS: usize = 80;

/// Writes the statements after the match, and notes which values, types and widths they need.
pub struct Writer<'a> {
    pub notation: Notation<'a>,
    pub body: Vec<String>,
    captures: Vec<(Pattern, String)>,
    types: BTreeSet<usize>,
    widths: BTreeSet<usize>,
    binds_predicate: bool,
}

/// `lshr2` as LLVM would name a variable: `LShr2`.
pub fn capitalized(name: &str) -> String {
    let (stem, number) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let known = Op::spelled(stem).and_then(|(op, _)| instruction_name(op));
    known.map_or_else(|| stem[..1].to_uppercase() + &stem[1..], String::from) + number
}

pub fn flag_getter(flag: Flags) -> Option<(&'static str, &'static str)> {
    Some(match flag {
        Flags::NUW => ("Instruction", "hasNoUnsignedWrap"),
        Flags::NSW => ("Instruction", "hasNoSignedWrap"),
        Flags::EXACT => ("Instruction", "isExact"),
        Flags::NNEG => ("Instruction", "hasNonNeg"),
        Flags::DISJOINT => ("PossiblyDisjointInst", "isDisjoint"),
        Flags::SAMESIGN => ("ICmpInst", "hasSameSign"),
        Flags::NNAN => ("Instruction", "hasNoNaNs"),
        Flags::NINF => ("Instruction", "hasNoInfs"),
        Flags::NSZ => ("Instruction", "hasNoSignedZeros"),
        _ => return None,
    })
}

impl Writer<'_> {
    /// The name of an input or an instruction of the left side. `None` for any other term.
    pub fn capture(&mut self, term: &Pattern) -> Option<String> {
        let rule = &self.notation.fold.rule;
        if *term == rule.left {
            return Some("&I".into());
        }
        let inner: Vec<&Pattern> = rule.instructions(&rule.left).into_iter().filter(|it| **it != rule.left).collect();
        let name = match rule.inputs().find(|&index| rule.variable(index) == *term) {
            Some(index) => self.notation.variable(index),
            None => capitalized(&self.notation.instruction_names(&inner).into_iter().find(|known| known.0 == term)?.1),
        };
        self.captures.extend(self.captures.iter().all(|known| known.0 != *term).then(|| (term.clone(), name.clone())));
        Some(name)
    }

    fn type_name(&mut self, width: usize) -> String {
        self.types.insert(width);
        self.notation.width_prefix(width) + "Ty"
    }

    pub fn bits(&mut self, width: usize) -> String {
        if self.notation.fold.rule.widths[width].is_none() {
            self.types.insert(width);
            self.widths.insert(width);
        }
        self.notation.width(width)
    }

    /// The type of a group of values that have one.
    fn type_of(&mut self, group: &[&Pattern]) -> Option<String> {
        let input = group.iter().find(|term| term.op().is_none()).unwrap_or(&group[0]);
        let is_root = group.contains(&&self.notation.fold.rule.left);
        Some(if is_root { "I.getType()".into() } else { format!("{}->getType()", self.capture(input)?) })
    }

    fn has_flag(&mut self, term: &Pattern, flag: Flags) -> Option<String> {
        let ((class, getter), value) = (flag_getter(flag)?, self.capture(term)?);
        Some(if value == "&I" && class == "Instruction" {
            format!("I.{getter}()")
        } else {
            format!("cast<{class}>({value})->{getter}()")
        })
    }

    /// A `Value *` for a constant, for a part of the left side, or for an instruction that has been created.
    pub fn operand(&mut self, term: &Pattern) -> Option<String> {
        let rule = &self.notation.fold.rule;
        if !rule.is_constant(term) {
            let created = self.notation.instruction_names(&rule.created()).into_iter().find(|known| known.0 == term);
            return created.map(|(_, name)| format!("New{}", capitalized(&name))).or_else(|| self.capture(term));
        }
        let ty = self.type_name(term.width);
        Some(match term.number() {
            Some(0) => format!("Constant::getNullValue({ty})"),
            Some(-1) => format!("Constant::getAllOnesValue({ty})"),
            Some(number @ 1..) => format!("ConstantInt::get({ty}, {number})"),
            Some(number) => format!("ConstantInt::getSigned({ty}, {number})"),
            None => format!("ConstantInt::get({ty}, {})", self.apint(term)?.text()),
        })
    }

    fn bail_if(&mut self, test: String) {
        self.body.extend([format!("if ({test})"), "  return nullptr;".into()]);
    }

    /// What a match leaves open about the types: a pattern without arithmetic also matches pointers, two casts may
    /// start from different types, and a `select` of vectors may have a scalar condition.
    fn check_types(&mut self) -> Option<()> {
        let rule = &self.notation.fold.rule;
        let (groups, instructions) = (rule.type_groups(), rule.instructions(&rule.left));
        for (at, group) in groups.iter().enumerate() {
            let width = group[0].width;
            let makes_integer = |term: &&Pattern| {
                let is_generic = term.op().is_some_and(|op| op == Op::Select || op.is_comparison());
                let members = term.args.iter().filter(|arg| group.contains(arg)).count();
                let meets_constant = term.args.iter().any(|arg| arg.width == width && rule.is_constant(arg));
                (members > 0 || group.contains(term)) && (!is_generic || meets_constant)
            };
            let is_condition = |term: &&Pattern| match term.op() {
                Some(Op::Select) => group.contains(&&term.args[0]),
                op => op.is_some_and(Op::is_comparison) && group.contains(term),
            };
            let test = match (rule.widths[width], groups[..at].iter().any(|other| other[0].width == width)) {
                _ if instructions.iter().any(is_condition) => continue,
                (Some(fixed), _) => format!("!{}->isIntOrIntVectorTy({fixed})", self.type_of(group)?),
                (None, true) => format!("{} != {}", self.type_of(group)?, self.type_name(width)),
                (None, false) if instructions.iter().any(makes_integer) => continue,
                (None, false) => format!("!{}->isIntOrIntVectorTy()", self.type_name(width)),
            };
            self.bail_if(test);
        }
        for select in instructions.iter().filter(|term| term.op() == Some(Op::Select)) {
            let condition = &select.args[0];
            let inputs: Vec<Pattern> =
                rule.inputs().map(|index| rule.variable(index)).filter(|it| condition.count(it) > 0).collect();
            let is_in = |term: &Pattern| inputs.iter().any(|input| term.count(input) > 0);
            let is_logical = **select == rule.left && logical_operator(select).is_some();
            if !is_logical && !select.args[1..].iter().any(is_in) && is_in(&rule.right) {
                let test =
                    format!("{}->getType()->isVectorTy() != I.getType()->isVectorTy()", self.capture(condition)?);
                self.bail_if(test);
            }
        }
        Some(())
    }

    /// The cheap tests come first, and the analyses last.
    fn check_conditions(&mut self) -> Option<()> {
        let (fold, rule) = (self.notation.fold, &self.notation.fold.rule);
        let flags = fold.required_flags();
        for (term, flag) in &flags {
            if flag_matcher(term, flags_of(&flags, term), is_commuted(fold, term)).is_none() {
                let test = format!("!{}", self.has_flag(term, *flag)?);
                self.bail_if(test);
            }
        }
        for bound in rule.extra_bounds() {
            let holds = Notation { fold }.bound(bound, &mut |width| self.bits(width));
            let fails =
                [(" == ", " != "), (" <= ", " > "), (" < ", " >= ")].into_iter().find(|(old, _)| holds.contains(old));
            self.bail_if(fails.map(|(old, new)| holds.replace(old, new))?);
        }
        let on_constants = rule.conditions.iter().filter(|it| rule.is_constant(it));
        let mut tests: Vec<String> = on_constants.map(|it| self.constant_fails(it)).collect::<Option<_>>()?;
        if tests.len() > 1 {
            tests.iter_mut().filter(|test| test.contains("&&")).for_each(|test| *test = format!("({test})"));
        }
        if !tests.is_empty() {
            self.bail_if(tests.join(" || "));
        }
        if let Some((from, to)) = rule.change_of_type() {
            let (from, to) = (self.type_name(from), self.type_name(to));
            self.bail_if(format!("!{to}->isVectorTy() && !shouldChangeType({from}, {to})"));
        }
        for condition in fold.analyzed_conditions() {
            let test = self.analysis_fails(condition)?;
            self.bail_if(test);
        }
        for index in rule.inputs().filter(|&index| fold.needs_noundef(index)) {
            let kinds = [(&fold.not_undef, "Undef"), (&fold.not_poison, "Poison")];
            let kinds: Vec<&str> =
                kinds.into_iter().filter(|kind| kind.0.contains(&index)).map(|kind| kind.1).collect();
            let test = format!(
                "!isGuaranteedNotToBe{}({}, &AC, &I, &DT)",
                kinds.join("Or"),
                self.capture(&rule.variable(index))?
            );
            self.bail_if(test);
        }
        Some(())
    }

    /// The call of the `IRBuilder` that makes a new instruction.
    fn create(&mut self, term: &Pattern) -> Option<String> {
        let (fold, op) = (self.notation.fold, term.op()?);
        if let Some(test) = self.notation.comparison(term, false) {
            let predicate = match self.binds_predicate && *term == fold.rule.right {
                true if fold.rule.left.op() == Some(op) => "Pred".into(),
                true => "ICmpInst::getInversePredicate(Pred)".into(),
                false => predicate_name(test.predicate),
            };
            return Some(format!(
                "Builder.CreateICmp({predicate}, {}, {})",
                self.operand(test.operands[0])?,
                self.operand(test.operands[1])?
            ));
        } else if op == Op::Xor && term.args[1].number() == Some(-1) {
            return Some(format!("Builder.CreateNot({})", self.operand(&term.args[0])?));
        }
        let mut args: Vec<String> = term.args.iter().map(|arg| self.operand(arg)).collect::<Option<_>>()?;
        let Some(name) = instruction_name(op) else {
            args.extend((op.allowed_flags() == Flags::EDGE_IS_POISON).then(|| "Builder.getFalse()".into()));
            return match (op.signature(), args.len()) {
                (Signature::Test, _) => None,
                (Signature::Uniform, 1) => {
                    Some(format!("Builder.CreateUnaryIntrinsic({}, {})", intrinsic_name(op), args[0]))
                }
                (Signature::Uniform, 2) => {
                    Some(format!("Builder.CreateBinaryIntrinsic({}, {})", intrinsic_name(op), args.join(", ")))
                }
                _ => Some(format!(
                    "Builder.CreateIntrinsic({}, {}, {{{}}})",
                    self.type_name(term.width),
                    intrinsic_name(op),
                    args.join(", ")
                )),
            };
        };
        let root = &fold.rule.left;
        if op.is_cast() {
            args.push(self.type_name(term.width));
        } else if op == Op::Select && root.op() == Some(op) && root.args[0] == term.args[0] {
            // The branch weights carry over.
            args.extend(["\"\"".into(), "&I".into()]);
        }
        if fold.new_flags.iter().any(|new| new.term == *term) {
            args.push("\"\"".into());
            for flag in op.allowed_flags().each() {
                let value = match fold.new_flags.iter().find(|new| new.term == *term && new.flag == flag) {
                    Some(new) if !new.given.is_empty() => new
                        .given
                        .iter()
                        .map(|(old, flag)| self.has_flag(old, *flag))
                        .collect::<Option<Vec<_>>>()?
                        .join(" && "),
                    found => format!("/*{}=*/{}", flag_parameter(op, flag), found.is_some()),
                };
                args.push(value);
            }
        }
        Some(format!("Builder.Create{name}({})", args.join(", ")))
    }

    fn replace(&mut self) -> Option<()> {
        let rule = &self.notation.fold.rule;
        self.body.push(String::new());
        let exposed: Vec<String> = rule.exposed().into_iter().map(|term| self.capture(term)).collect::<Option<_>>()?;
        // Where an optional cast is absent, its name stands for an input, which must keep its flags.
        let absent =
            rule.exposed().into_iter().filter(|term| term.is_optional()).map(|term| self.capture(&term.args[0]));
        let others: String = absent.map(|input| Some(format!(" && Inst != {}", input?))).collect::<Option<_>>()?;
        let guard = if others.is_empty() { others } else { format!("; Inst{others}") };
        let drop = |value: &str| {
            let body = ["  Inst->dropPoisonGeneratingAnnotations();", "  addToWorklist(Inst);", "}"].map(String::from);
            [format!("if (auto *Inst = dyn_cast<Instruction>({value}){guard}) {{")].into_iter().chain(body)
        };
        match &exposed[..] {
            [] => {}
            [only] => {
                self.body.push(format!("// The select no longer hides the poison of {only}."));
                self.body.extend(drop(only));
            }
            several => {
                self.body.push("// The select no longer hides the poison of these instructions.".into());
                self.body.push(format!("for (Value *Reused : {{{}}}) {{", several.join(", ")));
                self.body.extend(drop("Reused").map(|line| format!("  {line}")).chain(["}".into()]));
            }
        }
        for term in rule.created() {
            let (name, call) = (self.operand(term)?, self.create(term)?);
            self.body.push(format!("Value *{name} = {call};"));
        }
        let result = self.operand(&rule.right)?;
        self.body.push(format!("return replaceInstUsesWith(I, {result});"));
        Some(())
    }

    /// The lines that define the types and widths which the body uses. A type that it uses once gets no name.
    fn definitions(&mut self) -> Option<Vec<String>> {
        let (rule, mut lines) = (&self.notation.fold.rule, Vec::new());
        for width in self.types.clone() {
            let ty = match rule
                .type_groups()
                .iter()
                .find(|group| group[0].width == width && (width != BIT || rule.left.width == BIT))
            {
                Some(group) => self.type_of(group)?,
                None => format!("I.getType()->getWithNewBitWidth({})", rule.widths[width]?),
            };
            let name = self.type_name(width);
            let word = Regex::new(&format!(r"\b{name}\b")).expect("a valid pattern");
            let uses: usize = self.body.iter().map(|line| word.find_iter(line).count()).sum();
            if uses > 1 || self.widths.contains(&width) {
                lines.push(format!("Type *{name} = {ty};"));
            } else {
                self.body.iter_mut().for_each(|line| *line = word.replace(line, &*ty).into_owned());
            }
        }
        for width in self.widths.clone() {
            lines.push(format!(
                "unsigned {} = {}->getScalarSizeInBits();",
                self.notation.width(width),
                self.type_name(width)
            ));
        }
        Some(lines)
    }
}

/// The name of the `IRBuilder`'s parameter for a flag.
fn flag_parameter(op: Op, flag: Flags) -> String {
    match flag {
        Flags::NUW | Flags::NSW => {
            format!("{}{}", if op == Op::Trunc { "Is" } else { "Has" }, flag.to_string().trim().to_uppercase())
        }
        Flags::NNEG => "IsNonNeg".into(),
        Flags::DISJOINT => "IsDisjoint".into(),
        _ => "isExact".into(),
    }
}

/// Breaks a line after commas and operators so that it fits, aligned with the innermost open parenthesis if possible.
pub fn wrapped(line: &str) -> String {
    let indent = line.len() - line.trim_start().len();
    let comment = ["/// ", "// "].into_iter().find(|start| line.trim_start().starts_with(start));
    let is_break = |word: &str| {
        comment.is_some() || word.ends_with([',', '=']) && !word.ends_with("!=") || word == "&&" || word == "||"
    };
    let words: Vec<&str> = line.trim_start().split(' ').collect();
    let (mut text, mut column, mut open) = (" ".repeat(indent), indent, Vec::new());
    for (at, piece) in words.split_inclusive(|word| is_break(word)).map(|piece| piece.join(" ")).enumerate() {
        if at > 0 && column + 1 + piece.len() > COLUMNS {
            let aligned =
                open.iter().copied().rfind(|&start: &usize| start + piece.len() <= COLUMNS).unwrap_or(indent + 4);
            let margin = comment.map_or(" ".repeat(aligned), |start| " ".repeat(indent) + start);
            column = margin.len();
            text += &format!("\n{margin}");
        } else if at > 0 {
            (text, column) = (text + " ", column + 1);
        }
        for c in piece.chars() {
            column += 1;
            match c {
                '(' => open.push(column),
                ')' => _ = open.pop(),
                _ => {}
            }
        }
        text += &piece;
    }
    text + "\n"
}

/// With `binds_predicate` it serves `eq` and `ne`. `None` if some part of the fold has no plain form in C++.
fn function(fold: &Fold, name: String, binds_predicate: bool) -> Option<(Placement, String)> {
    let (rule, notation) = (&fold.rule, Notation { fold });
    let (body, captures, types, widths) = Default::default();
    let mut writer = Writer { notation: Notation { fold }, body, captures, types, widths, binds_predicate };
    writer.check_types()?;
    writer.check_conditions()?;
    writer.replace()?;
    let definitions = writer.definitions()?;
    for repeated in rule.left.subterms().into_iter().filter(|term| !rule.is_constant(term)) {
        let uses = rule.left.subterms().iter().flat_map(|user| &user.args).filter(|arg| *arg == repeated).count();
        if uses > 1 || matched_apart(fold).contains(&repeated) {
            writer.capture(repeated)?;
        }
    }
    let mut captures = writer.captures;
    captures.sort_by_key(|(term, name)| (term.op().is_some(), "XYZWVUABDE".find(&**name), name.clone()));
    let single_use = fold.single_use()?;
    let calls = Matcher::new(fold, &captures, &single_use, binds_predicate).calls()?;
    let declare = |ty: &str, names: Vec<String>| (!names.is_empty()).then(|| format!("{ty} *{};", names.join(", *")));
    let constants =
        (0..rule.variables.len()).filter(|&index| rule.variables[index].constant).map(|index| notation.variable(index));
    let mut lines = Vec::from_iter(binds_predicate.then(|| "CmpPredicate Pred;".to_string()));
    lines.extend(declare("Value", captures.iter().map(|known| known.1.clone()).collect()));
    lines.extend(declare("const APInt", constants.collect()));
    let other_predicate = if binds_predicate { " || !ICmpInst::isEquality(Pred)" } else { "" };
    lines.extend([
        format!("if (!{}{other_predicate})", calls.join(" || !")),
        "  return nullptr;".into(),
        String::new(),
    ]);
    lines.extend(definitions.into_iter().chain(writer.body));
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    let mut text =
        wrapped(&format!("/// {}", notation.before())) + &wrapped(&format!("///   --> {}", notation.after()));
    for (at, condition) in notation.preconditions().iter().enumerate() {
        text += &wrapped(&format!("/// {} {condition}", if at == 0 { "if" } else { "and" }));
    }
    text += if binds_predicate { "/// The same holds with the inverse predicate on both sides.\n" } else { "" };
    let place = Placement::new(name, &rule.left)?;
    text += &wrapped(&format!("Instruction *InstCombinerImpl::{}({} &I) {{", place.name, place.class));
    text.extend(lines.iter().map(|line| if line.is_empty() { "\n".into() } else { wrapped(&format!("  {line}")) }));
    Some((place, text + "}\n"))
}

/// The functions for a fold and its conjugate, and their code.
pub fn functions(fold: &Fold, conjugate: Option<&Fold>) -> Option<(Vec<Placement>, String)> {
    let name =
        |fold| format!("fold{}", String::from_iter(Notation { fold }.words().iter().map(|word| capitalized(word))));
    let is_shared = conjugate.is_some() && fold.is_equality() && fold.rule.left.count(&fold.rule.right) == 0;
    let mut all = vec![function(fold, name(fold), is_shared)?];
    if let Some(other) = conjugate.filter(|_| !is_shared) {
        let own = if name(other) == name(fold) { name(other) + "Inverse" } else { name(other) };
        all.push(function(other, own, false)?);
    }
    let (places, code): (Vec<Placement>, Vec<String>) = all.into_iter().unzip();
    Some((places, code.join("\n")))
}
