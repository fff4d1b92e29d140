//! `uncast verify`

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Status, files};
use crate::bridge::{Pair, PairVerdict};
use crate::fragment::{ValueId, show_lane};
use crate::llvm::{Function, Val};
use crate::smt::{Counterexample, Trace};

/// Check that @tgt refines @src, and each @tgt_NAME its @src_NAME
#[derive(clap::Args)]
pub struct Verify {
    /// LLVM IR as text or bitcode; `-` for standard input
    file: PathBuf,
}

impl Verify {
    pub fn run(self) -> Result<Status> {
        let module = files::read_module(&self.file)?;
        let (functions, file) = (module.functions(), self.file.display());
        let mut pairs = Vec::new();
        for &function in &functions {
            let name = function.0.name();
            let Some((own, other)) =
                [("src", "tgt"), ("tgt", "src")].into_iter().find(|(own, _)| name.starts_with(own))
            else {
                continue;
            };
            let wanted = name.replacen(own, other, 1);
            let Some(&partner) = functions.iter().find(|partner| partner.0.name() == wanted) else {
                bail!("{file} defines @{name} but no @{wanted}");
            };
            if function.signature() != partner.signature() {
                bail!("{file}: @{name} and @{wanted} have different signatures");
            }
            pairs.extend((own == "src").then_some((function, partner)));
        }
        if pairs.is_empty() {
            bail!("{file} defines no @src and @tgt");
        }
        pairs.into_iter().try_fold(Status::Done, |worst, (source, target)| Ok(worst.max(check(source, target)?)))
    }
}

fn check(source: Function, target: Function) -> Result<Status> {
    let (src, tgt) = (source.0.reference(), target.0.reference());
    let (status, text) = match Pair::read(source, target).map(|pair| (pair.check(), pair)) {
        Ok((PairVerdict::Valid, _)) => (Status::Done, format!("valid: {tgt} refines {src}\n")),
        Ok((PairVerdict::Unknown(reason), _)) | Err(reason) => {
            (Status::Unknown, format!("unknown: whether {tgt} refines {src}: {reason}\n"))
        }
        Ok((PairVerdict::Invalid(found, wrong), pair)) => {
            let cause = if found.target_is_undefined {
                format!("{tgt} has undefined behaviour")
            } else {
                format!("{wrong} differs")
            };
            (
                Status::Refuted,
                format!("invalid: {tgt} does not refine {src}: {cause}\n{}", show(&pair, &found, [&src, &tgt])),
            )
        }
    };
    files::print(text).map(|()| status)
}

fn show(pair: &Pair, found: &Counterexample, names: [&str; 2]) -> String {
    let mut text = String::new();
    let mut section = |title: &str, values: &[(Val, ValueId)], trace: &Trace| {
        let _ = writeln!(text, "{title}:");
        for (value, id, lanes) in values.iter().filter_map(|&(value, id)| Some((value, id, trace.get(&id)?))) {
            let shape = &pair.values[id.index()];
            let place = |lane: usize| if shape.is_vector() { format!(" in lane {lane}") } else { String::new() };
            let shown: Vec<String> =
                lanes.iter().map(|(&lane, &number)| show_lane(number, shape.width()) + &place(lane)).collect();
            let _ = writeln!(text, "  {} = i{} {}", value.reference(), shape.width(), shown.join(", "));
        }
    };
    section("inputs", &pair.inputs, &found.inputs);
    section(names[0], &pair.instructions[0], &found.source);
    section(names[1], &pair.instructions[1], &found.target);
    if found.needs_undef {
        text += "Each read of undef can differ; the first is shown.\n";
    }
    text
}
