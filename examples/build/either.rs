#![no_std]

#[unsafe(no_mangle)]
pub extern "C" fn either(byte: u8) -> u32 {
    byte as u32 | byte as i8 as u32
}
