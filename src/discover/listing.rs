//! Reads the text that `opt` and `llc` print.

use std::collections::BTreeMap;

/// The lines of the function `name` in printed IR, without its closing brace.
pub fn function<'a>(module: &'a str, name: &str) -> Vec<&'a str> {
    let start = format!("@{name}(");
    let lines = module.lines().skip_while(|line| !(line.starts_with("define") && line.contains(&start)));
    lines.take_while(|line| *line != "}").collect()
}

/// The opcodes of the instructions that have a result, sorted.
pub fn opcodes<'a>(module: &'a str, name: &str) -> Vec<&'a str> {
    let opcode = |line: &'a str| {
        let (_, code) = line.trim_start().strip_prefix('%')?.split_once(" = ")?;
        code.split(' ').find(|word| *word != "tail")
    };
    let mut all: Vec<&str> = function(module, name).into_iter().filter_map(opcode).collect();
    all.sort();
    all
}

/// The further lines of a `switch` or an `invoke` are indented more deeply, or close a bracket.
pub fn ir_instructions(module: &str, name: &str) -> i64 {
    let is_instruction = |line: &&str| line.strip_prefix("  ").is_some_and(|rest| !rest.starts_with([' ', ']']));
    function(module, name).into_iter().filter(is_instruction).count() as i64
}

/// The number of instructions in each function of `names` that the assembly defines.
pub fn machine_instructions<'a>(assembly: &str, names: &[&'a str]) -> BTreeMap<&'a str, i64> {
    let (mut counts, mut current) = (BTreeMap::new(), None);
    for line in assembly.lines() {
        // Some targets put an underscore before each symbol.
        let label = line.split_once(':').map(|(label, _)| label.trim_start_matches('_'));
        if let Some(&name) = names.iter().find(|&&name| Some(name) == label) {
            current = Some(name);
        } else if line.contains("-- End function") {
            current = None;
        } else if let Some(name) = current
            && line.strip_prefix('\t').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        {
            *counts.entry(name).or_default() += 1;
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_one_instruction_and_a_label_is_none() {
        let body = "  switch i8 %x, label %a [\n    i8 1, label %a\n  ]\n\na:\n  ret void\n";
        assert_eq!(ir_instructions(&format!("define void @f(i8 %x) {{\n{body}}}\n"), "f"), 2);
    }

    #[test]
    fn directives_and_other_functions_are_not_counted() {
        let assembly = "_f: ; @f\n\t.cfi_startproc\n\tadd w0, w0, #1\nLBB0_1:\n\tret\n ; -- End function\n_g:\n\tret\n";
        assert_eq!(machine_instructions(assembly, &["f"]), [("f", 2)].into());
    }
}
