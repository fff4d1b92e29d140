//! A fold with floats as a member function of `InstCombinerImpl`.

use std::collections::BTreeSet;

use super::cpp::{capitalized, flag_getter, wrapped};
use super::matcher::{instruction_name, predicate_name};
use super::placement::Placement;
use crate::discover::generalize::{FloatFold, float_value};
use crate::fragment::{Inst, Value, ValueId};
use crate::rules::Pattern;
use crate::term::{Flags, Format, Op, Type};
use crate::text::element_name;

struct Writer<'a> {
    fold: &'a FloatFold,
    /// The statements after the match.
    body: Vec<String>,
    /// The values of the left side that they name.
    captures: BTreeSet<ValueId>,
    types: BTreeSet<Type>,
}

fn number(value: &Value) -> String {
    match float_value(value) {
        Some(number) => format!("{number:?}").replace("inf", "std::numeric_limits<double>::infinity()"),
        None if value.filled(0).is_negative() && value.width() > 1 => format!("{:#x}", value.filled(0).word),
        None => value.filled(0).word.to_string(),
    }
}

fn predicate(name: &str) -> String {
    name.strip_prefix("fcmp.")
        .map_or_else(|| predicate_name(name), |it| format!("FCmpInst::FCMP_{}", it.to_uppercase()))
}

fn intrinsic(op: Op) -> Option<String> {
    Some(format!("Intrinsic::{}", op.intrinsic_name().filter(|_| !op.is_overflow())?.replace('.', "_")))
}

fn flag_setter(flag: Flags) -> Option<&'static str> {
    Some(match flag {
        Flags::NUW => "setHasNoUnsignedWrap",
        Flags::NSW => "setHasNoSignedWrap",
        Flags::EXACT => "setIsExact",
        Flags::NNEG => "setNonNeg",
        Flags::NNAN => "setHasNoNaNs",
        Flags::NINF => "setHasNoInfs",
        Flags::NSZ => "setHasNoSignedZeros",
        _ => return None,
    })
}

impl Writer<'_> {
    fn name(&self, id: ValueId) -> String {
        let (win, created) = (self.fold.win(), self.fold.created());
        let Some(op) = win.value(id).op() else { return win.input_name(id).to_uppercase() };
        let is_new = created.iter().any(|it| it.0 == id);
        let mut alike = if is_new { created } else { self.fold.matched() };
        alike.retain(|it| it.1.op == op && it.0 != win.root());
        let rank = alike.iter().filter(|it| it.0 <= id).count();
        let suffix = if alike.len() > 1 { rank.to_string() } else { String::new() };
        format!("{}{}{suffix}", if is_new { "New" } else { "" }, capitalized(&op.name().replace('.', "")))
    }

    /// A pointer to an input, an instruction or a constant.
    fn operand(&mut self, id: ValueId) -> String {
        let (win, value) = (self.fold.win(), self.fold.win().value(id));
        if value.is_constant() {
            let class = if value.ty.is_float() { "ConstantFP" } else { "ConstantInt" };
            return format!("{class}::get({}, {})", self.type_name(value.ty), number(value));
        } else if id == win.root() {
            return "&I".into();
        } else if id.index() < win.fragment.values.len() {
            self.captures.insert(id);
        }
        self.name(id)
    }

    fn type_of(&mut self, id: ValueId) -> String {
        if id == self.fold.win().root() { "I.getType()".into() } else { format!("{}->getType()", self.operand(id)) }
    }

    fn type_name(&mut self, ty: Type) -> String {
        self.types.insert(ty);
        match self.fold.win().formats()[..] {
            _ if !ty.is_float() || !self.fold.is_for_all_formats() => capitalized(&element_name(ty)) + "Ty",
            [narrow, _] if ty.width() == narrow => "NarrowTy".into(),
            [_, _] => "WideTy".into(),
            _ => "FPTy".into(),
        }
    }

    fn bail_if(&mut self, tests: &[String]) {
        if !tests.is_empty() {
            self.body.extend([format!("if ({})", tests.join(" || ")), "  return nullptr;".into()]);
        }
    }

    fn check_types(&mut self) {
        let (win, mut tests) = (self.fold.win(), Vec::new());
        for id in self.fold.typed() {
            tests.push(format!("{} != {}", self.type_of(id), self.type_name(win.value(id).ty)));
        }
        self.bail_if(&tests);
        let floats = win.formats().into_iter().map(|width| Type::scalar(width).reinterpreted(true));
        let floats: Vec<String> = floats.map(|ty| self.type_name(ty)).collect();
        if self.fold.is_for_all_formats() {
            let known = "{Type::HalfTyID, Type::FloatTyID, Type::DoubleTyID}";
            let is_other = |ty| format!("!is_contained({known}, {ty}->getScalarType()->getTypeID())");
            let mut tests: Vec<String> = floats.iter().map(is_other).collect();
            if let [narrow, wide] = &floats[..] {
                tests.push(format!("{narrow}->getScalarSizeInBits() >= {wide}->getScalarSizeInBits()"));
            }
            self.bail_if(&tests);
        }
        for ty in floats {
            let mode = format!("I.getFunction()->getDenormalMode({ty}->getScalarType()->getFltSemantics())");
            self.bail_if(&[format!("{mode} != DenormalMode::getIEEE()")]);
        }
    }

    /// How often the pattern reads a value.
    fn uses(&self, id: ValueId) -> usize {
        self.fold.matched().iter().flat_map(|it| &it.1.args).filter(|&&arg| arg == id).count()
    }

    fn check_conditions(&mut self) -> Option<()> {
        let (fold, mut tests) = (self.fold, Vec::new());
        for (id, inst) in fold.matched() {
            for flag in inst.flags.each() {
                let (class, getter) = flag_getter(flag)?;
                tests.push(format!("!cast<{class}>({})->{getter}()", self.operand(id)));
            }
        }
        for id in fold.single_use() {
            let test = if self.uses(id) == 1 { "hasOneUse()".into() } else { format!("hasNUses({})", self.uses(id)) };
            tests.push(format!("!{}->{test}", self.operand(id)));
        }
        for id in fold.noundef() {
            tests.push(format!("!isGuaranteedNotToBeUndefOrPoison({}, &AC, &I, &DT)", self.operand(id)));
        }
        self.bail_if(&tests);
        Some(())
    }

    /// The proof knows only the flags of the example, and an instruction that stays could have more.
    fn guard_reused(&mut self) -> Option<()> {
        let (fold, win) = (self.fold, self.fold.win());
        let (mut strict, mut tests, mut exposed) = (vec![win.root()], Vec::new(), Vec::new());
        for (id, inst) in fold.matched().into_iter().rev() {
            if strict.contains(&id) {
                strict.extend(inst.poison_operands());
            }
            if !win.right().contains(&id) {
                continue;
            }
            if inst.op.flags_for(win.value(id).ty.is_float()).contains(Flags::NNAN) {
                if inst.flags != Flags::NONE {
                    return None;
                }
                tests.push(format!("cast<Instruction>({})->getFastMathFlags().any()", self.operand(id)));
            }
            if !strict.contains(&id) {
                // The matcher takes `samesign ult` for `slt`, which is wrong once the flag has been dropped.
                if inst.op.is_comparison() {
                    return None;
                }
                exposed.push(self.operand(id));
            }
        }
        self.bail_if(&tests);
        self.body.push(String::new());
        for name in exposed {
            self.body.push(format!("// The select no longer hides the poison of {name}."));
            self.body.push(format!("cast<Instruction>({name})->dropPoisonGeneratingAnnotations();"));
            self.body.push(format!("addToWorklist(cast<Instruction>({name}));"));
        }
        Some(())
    }

    /// The call of the `IRBuilder` that makes a new instruction.
    fn create(&mut self, id: ValueId, inst: &Inst) -> Option<String> {
        let (win, op, (name, args)) = (self.fold.win(), inst.op, self.fold.spelling(inst));
        if op == Op::IsFpClass {
            let classes = win.value(args[1]).filled(0).word.wrapping_to::<u64>() & Format::ALL_CLASSES;
            return Some(format!("createIsFPClass({}, {classes})", self.operand(args[0])));
        }
        let mut args: Vec<String> = args.into_iter().map(|arg| self.operand(arg)).collect();
        if op.is_comparison() || op.is_float_comparison() {
            let kind = if op.is_comparison() { 'I' } else { 'F' };
            return Some(format!("Create{kind}Cmp({}, {})", predicate(name), args.join(", ")));
        }
        let Some(name) = instruction_name(op) else {
            args.extend((op.allowed_flags() == Flags::EDGE_IS_POISON).then(|| "Builder.getFalse()".into()));
            let ty = self.type_name(win.value(id).ty);
            return Some(format!("CreateIntrinsic({ty}, {}, {{{}}})", intrinsic(op)?, args.join(", ")));
        };
        if op.is_any_cast() {
            args.push(self.type_name(win.value(id).ty));
        }
        Some(format!("Create{name}({})", args.join(", ")))
    }

    fn replace(&mut self) -> Option<()> {
        let fold = self.fold;
        for (id, inst) in fold.created() {
            let (name, call) = (self.name(id), self.create(id, inst)?);
            self.body.push(format!("Value *{name} = Builder.{call};"));
            for flag in inst.flags.each() {
                self.body.push(format!("if (auto *Inst = dyn_cast<Instruction>({name}))"));
                self.body.push(format!("  Inst->{}(true);", flag_setter(flag)?));
            }
        }
        let result = self.operand(fold.win().rewrite.results[0]);
        self.body.push(format!("return replaceInstUsesWith(I, {result});"));
        Some(())
    }

    /// Each type that the body names, with the lanes of the root.
    fn definitions(&mut self) -> Option<Vec<String>> {
        let mut lines = Vec::new();
        for ty in self.types.clone() {
            let element = if !ty.is_float() {
                format!("Builder.getIntNTy({})", ty.width())
            } else if self.fold.is_for_all_formats() {
                let first = self.fold.typed().into_iter().find(|&id| self.fold.win().value(id).ty == ty)?;
                format!("{}->getScalarType()", self.type_of(first))
            } else {
                format!("Builder.get{}()", self.type_name(ty))
            };
            lines.push(format!("Type *{} = I.getType()->getWithNewType({element});", self.type_name(ty)));
        }
        Some(lines)
    }

    /// The matcher for a value. `seen` has those that the matchers before it bind.
    fn pattern(&self, id: ValueId, seen: &mut Vec<ValueId>) -> Option<String> {
        let (win, value) = (self.fold.win(), self.fold.win().value(id));
        if value.is_constant() {
            return Some(format!("m_Specific{}({})", if value.ty.is_float() { "FP" } else { "Int" }, number(value)));
        } else if seen.contains(&id) {
            return Some(format!("m_Deferred({})", self.name(id)));
        }
        seen.push(id);
        let Some(inst) = value.inst() else { return Some(format!("m_Value({})", self.name(id))) };
        let (op, (name, mut args)) = (inst.op, self.fold.spelling(inst));
        let has_two_orders = (op.is_commutative() || op.swapped_name().is_some())
            && args.iter().all(|&arg| !win.value(arg).is_constant());
        let operands = |args: &[ValueId], seen: &mut Vec<ValueId>| {
            Some(args.iter().map(|&arg| self.pattern(arg, seen)).collect::<Option<Vec<_>>>()?.join(", "))
        };
        let (mut seen_before, either) = (seen.clone(), if has_two_orders { "c_" } else { "" });
        let inner = operands(&args, seen)?;
        let text = match instruction_name(op) {
            // `PatternMatch.h` has no matcher that tries both orders of an `fcmp`.
            _ if op.is_float_comparison() && has_two_orders => {
                args.reverse();
                let (own, swapped) = (predicate(name), predicate(op.swapped_name().unwrap_or(name)));
                let reversed = operands(&args, &mut seen_before)?;
                format!("m_CombineOr(m_SpecificFCmp({own}, {inner}), m_SpecificFCmp({swapped}, {reversed}))")
            }
            _ if op.is_float_comparison() => format!("m_SpecificFCmp({}, {inner})", predicate(name)),
            _ if op.is_comparison() => format!("m_{either}SpecificICmp({}, {inner})", predicate(name)),
            _ if op == Op::Bitcast => format!("m_ElementWiseBitCast({inner})"),
            Some(name) => format!("m_{either}{name}({inner})"),
            None => format!("m_{either}Intrinsic<{}>({inner})", intrinsic(op)?),
        };
        Some(if self.captures.contains(&id) { format!("m_Value({}, {text})", self.name(id)) } else { text })
    }
}

/// `None` if some part of the fold has no plain form in C++.
pub fn function(fold: &FloatFold) -> Option<(Placement, String)> {
    let (win, (body, captures, types)) = (fold.win(), Default::default());
    let mut writer = Writer { fold, body, captures, types };
    writer.check_types();
    writer.check_conditions()?;
    writer.guard_reused()?;
    writer.replace()?;
    let definitions = writer.definitions()?;
    let repeated = win.left().into_iter().filter(|&id| !win.value(id).is_constant() && writer.uses(id) > 1);
    let repeated: Vec<ValueId> = repeated.collect();
    writer.captures.extend(repeated);
    let names = Vec::from_iter(writer.captures.iter().map(|&id| writer.name(id)));
    let matched = [
        format!("Value *{};", names.join(", *")),
        format!("if (!match(&I, {}))", writer.pattern(win.root(), &mut Vec::new())?),
        "  return nullptr;".into(),
        String::new(),
    ];
    let name = format!("fold{}", String::from_iter(fold.words().iter().map(|word| capitalized(word))));
    let place = Placement::new(name, &Pattern::operation(win.value(win.root()).op()?, 0, Vec::new()))?;
    let mut text = wrapped(&format!("/// {}", fold.before())) + &wrapped(&format!("///   --> {}", fold.after()));
    for (at, condition) in fold.preconditions().iter().enumerate() {
        text += &wrapped(&format!("/// {} {condition}", if at == 0 { "if" } else { "and" }));
    }
    text += &wrapped(&format!("Instruction *InstCombinerImpl::{}({} &I) {{", place.name, place.class));
    for line in matched.into_iter().chain(definitions).chain(writer.body) {
        text += &if line.is_empty() { "\n".into() } else { wrapped(&format!("  {line}")) };
    }
    Some((place, text + "}\n"))
}
