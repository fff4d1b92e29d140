#[unsafe(no_mangle)]
#[inline(never)]
pub unsafe extern "C" fn fade(a: *const u8, b: *const u8, out: *mut u8, weight: i32, n: isize) {
    for i in 0..n {
        unsafe {
            let (a, b) = (i32::from(*a.offset(i)), i32::from(*b.offset(i)));
            *out.offset(i) = ((a * (256 - weight) + b * weight + 128) >> 8) as u8;
        }
    }
}
