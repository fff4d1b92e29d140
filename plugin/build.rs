//! Builds the C++ side of the plugin against the LLVM that the `uncast` crate found.

fn main() {
    println!("cargo::rerun-if-changed=src/pass.cpp");
    let [headers, rtti, version] = ["HEADERS", "RTTI", "VERSION"]
        .map(|key| std::env::var(format!("DEP_UNCAST_SHIM_{key}")).expect("set by uncast"));
    println!("cargo::rustc-check-cfg=cfg(first_interface)");
    if version.parse().is_ok_and(|major: u32| major < 22) {
        println!("cargo::rustc-cfg=first_interface");
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .debug(false)
        .define("NDEBUG", None)
        .flags(["-isystem", &headers, &rtti, "-fno-exceptions", "-fvisibility=hidden"])
        .file("src/pass.cpp")
        .compile("uncast_pass");
}
