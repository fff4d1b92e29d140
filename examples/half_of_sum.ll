; (uint8_t)(a + b) / 2, after C's promotions
define i8 @half_of_sum(i8 %a, i8 %b) {
  %x = zext i8 %a to i32
  %y = zext i8 %b to i32
  %sum = add nuw nsw i32 %x, %y
  %low = and i32 %sum, 255
  %half = lshr i32 %low, 1
  %result = trunc nuw i32 %half to i8
  ret i8 %result
}
