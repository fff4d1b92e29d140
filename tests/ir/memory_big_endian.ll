target datalayout = "E"

define i16 @low_byte_first(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

define i16 @high_half(ptr %p) {
  %v = load i32, ptr %p
  %s = lshr i32 %v, 16
  %r = trunc i32 %s to i16
  ret i16 %r
}

define void @split_stores(ptr %p, i16 %v) {
  %a = trunc i16 %v to i8
  store i8 %a, ptr %p
  %s = lshr i16 %v, 8
  %b = trunc i16 %s to i8
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  store i8 %b, ptr %p1
  ret void
}

define void @replaced_half(ptr %p, i16 %v) {
  %old = load i32, ptr %p
  %low = and i32 %old, 65535
  %w = zext i16 %v to i32
  %s = shl i32 %w, 16
  %new = or i32 %low, %s
  store i32 %new, ptr %p
  ret void
}
