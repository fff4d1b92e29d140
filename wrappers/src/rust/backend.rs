//! Runs the pass on the bitcode that rustc kept, and makes the objects that change again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::OBJECT;
use super::unit::Unit;
use crate::installation::Installation;
use crate::process::{file_name, output};

pub struct Backend<'a> {
    pub installation: &'a Installation,
    pub plugin: &'a str,
    /// As in `-Copt-level`.
    pub level: &'a str,
    pub unit: &'a Unit,
    /// Shows the user a line.
    pub say: &'a dyn Fn(&str),
}

impl Backend<'_> {
    fn tool(&self, name: &str) -> Result<Command> {
        self.installation.tool(name).map(Command::new)
    }

    fn pass(&self, bitcode: &Path) -> Result<Command> {
        // The costs that the plugin takes in clang.
        let cost = match self.level {
            "s" | "z" => "size",
            "1" => "instructions",
            _ => "throughput",
        };
        let mut opt = self.tool("opt")?;
        opt.arg(bitcode).arg(format!("-load-pass-plugin={}", self.plugin));
        opt.args([&format!("-passes=uncast<leave-ties;default-cost={cost}>"), "-pass-remarks=uncast"]);
        Ok(opt)
    }

    /// If the pass changes the code of `object`, writes the new object to `improved`, which may be the same file.
    /// Returns whether it did.
    pub fn improve(&self, object: &Path, improved: &Path) -> Result<bool> {
        let bitcode = object.with_extension("bc");
        if !bitcode.is_file() {
            return Ok(false);
        }
        if self.unit.values("-Cremark").flat_map(str::split_whitespace).any(|pass| matches!(pass, "uncast" | "all")) {
            let [_, remarks] = output(self.pass(&bitcode)?.args(["-pass-remarks-missed=uncast", "-disable-output"]))?;
            remarks.lines().for_each(self.say);
        }
        let folder = tempfile::tempdir_in(improved.parent().unwrap_or(Path::new(".")))?;
        let [changed, compiled, embedded] =
            ["changed.bc", "compiled.o", "embedded.bc"].map(|it| folder.path().join(it));
        // Each change leaves a remark.
        let [_, messages] = output(self.pass(&bitcode)?.arg("-o").arg(&changed))?;
        messages.lines().filter(|line| line.starts_with("warning:")).for_each(self.say);
        if !messages.lines().any(|line| line.starts_with("remark:")) {
            return Ok(false);
        }
        // As rustc sets up its back end on Linux. The processor and its features are attributes of each function.
        let mut llc = self.tool("llc")?;
        llc.arg(format!("-O{}", if matches!(self.level, "s" | "z") { "2" } else { self.level }));
        llc.args(["-relocation-model=pic", "-function-sections", "-data-sections", "-trap-unreachable"]);
        output(llc.args(["-generate-arange-section", "-filetype=obj", "-o"]).args([&compiled, &changed]))?;
        // An object can also carry bitcode, for LTO in a later crate. Extracting that fails if it has none.
        let section = format!(".llvmbc={}", embedded.display());
        if output(self.tool("llvm-objcopy")?.args(["--dump-section", &section]).arg(object).arg("/dev/null")).is_ok() {
            let add = ["--add-section", &section, "--set-section-flags", ".llvmbc=exclude,readonly"];
            output(self.tool("llvm-objcopy")?.args(add).arg(&compiled))?;
        }
        // The old object may be a hard link into the incremental cache, so it is replaced and not overwritten.
        std::fs::rename(compiled, improved)?;
        Ok(true)
    }

    /// The names of the objects of Rust code in an `rlib` or a static library.
    pub fn members(&self, archive: &Path) -> Result<HashSet<String>> {
        let [names, _] = output(self.tool("llvm-ar")?.arg("t").arg(archive))?;
        Ok(names.lines().filter(|name| name.ends_with(OBJECT)).map(String::from).collect())
    }

    /// Puts each of `objects` in the place of the member of `archive` that has its name, if there is one.
    pub fn replace_members(&self, archive: &Path, objects: &[PathBuf]) -> Result<()> {
        let members = self.members(archive)?;
        let objects: Vec<_> = objects.iter().filter(|object| members.contains(&file_name(object))).collect();
        if !objects.is_empty() {
            output(self.tool("llvm-ar")?.arg("r").arg(archive).args(objects))?;
        }
        Ok(())
    }
}
