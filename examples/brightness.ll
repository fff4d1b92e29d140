; C promotes both bytes to `int`, as in:
;
;   uint8_t brighten(uint8_t pixel, uint8_t by) { int sum = pixel + by; return sum > 255 ? 255 : sum; }
define i8 @brighten(i8 %pixel, i8 %by) {
  %a = zext i8 %pixel to i32
  %b = zext i8 %by to i32
  %sum = add nsw i32 %a, %b
  %over = icmp sgt i32 %sum, 255
  %clamped = select i1 %over, i32 255, i32 %sum
  %result = trunc i32 %clamped to i8
  ret i8 %result
}
