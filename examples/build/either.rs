#[inline(never)]
fn either(byte: u8) -> u32 {
    byte as u32 | byte as i8 as u32
}

fn main() {
    println!("{}", either(200 + std::env::args().count() as u8));
}
