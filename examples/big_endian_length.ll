define i16 @length(ptr %header) {
  %high = load i8, ptr %header
  %next = getelementptr inbounds i8, ptr %header, i64 1
  %low = load i8, ptr %next
  %x = zext i8 %high to i16
  %y = zext i8 %low to i16
  %moved = shl i16 %x, 8
  %length = or i16 %moved, %y
  ret i16 %length
}
