//! The flags that bring the plugin into clang. `uncast flags` prints them, and `uncast-cc` adds those that a command needs.

/// Comes before each option of the pass on clang's command line.
pub const OPTION: &str = "-Xclang=-uncast-option=";

/// `-fplugin` loads the library before clang reads `-mllvm`, and makes ccache notice a new one.
pub fn compile_flags(plugin: &str) -> [String; 2] {
    [format!("-fplugin={plugin}"), format!("-fpass-plugin={plugin}")]
}

/// Each of `options` is a list with `;` between its items. The assembler ignores these flags, and `uncast-ld-shim` hands
/// them on to a link.
pub fn option_flags(options: &[String]) -> Vec<String> {
    let items = options.iter().flat_map(|list| list.split(';'));
    items.flat_map(|item| ["-Xclang=-mllvm".into(), format!("{OPTION}{item}")]).collect()
}

pub fn link_flag(linker: &str) -> String {
    format!("--ld-path={linker}")
}

/// Builds give one list of flags to compiles, the assembler and links, which must not stumble over it under `-Werror`.
/// That includes the flags of the linker that Meson puts around any argument that ends in `.so`.
pub fn never_unused(flags: Vec<String>) -> Vec<String> {
    if flags.is_empty() {
        return flags;
    }
    [vec!["--start-no-unused-arguments".into()], flags, vec!["--end-no-unused-arguments".into()]].concat()
}
