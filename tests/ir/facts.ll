; An attribute gives the range.
define i32 @range_attribute(i32 range(i32 0, 256) %x) {
  %a = trunc i32 %x to i8
  %b = zext i8 %a to i32
  ret i32 %b
}

; Metadata gives it.
define i1 @range_metadata(ptr %p) {
  %x = load i8, ptr %p, !range !0
  %a = sext i8 %x to i32
  %c = icmp slt i32 %a, 10
  ret i1 %c
}

; An assumption gives it.
define i64 @assumed(i64 %x) {
  %c = icmp ult i64 %x, 1000
  call void @llvm.assume(i1 %c)
  %a = trunc i64 %x to i16
  %b = sext i16 %a to i64
  ret i64 %b
}

; An assumption after a call that may not return says nothing before it.
define void @keep_assumed_later(i64 %x) {
  %a = trunc i64 %x to i16
  %b = sext i16 %a to i64
  call void (...) @use(i64 %b)
  %c = icmp ult i64 %x, 1000
  call void @llvm.assume(i1 %c)
  ret void
}

; A branch gives it.
define i32 @branch(i32 %x) {
  %c = icmp ult i32 %x, 100
  br i1 %c, label %small, label %large
small:
  %a = trunc i32 %x to i8
  %b = sext i8 %a to i32
  ret i32 %b
large:
  ret i32 0
}

; The other side of the branch knows no such thing.
define i32 @keep_other_side(i32 %x) {
  %c = icmp ult i32 %x, 100
  br i1 %c, label %small, label %large
large:
  %a = trunc i32 %x to i8
  %b = sext i8 %a to i32
  ret i32 %b
small:
  ret i32 0
}

; Within an arm, the condition holds.
define i32 @arm(i32 noundef %x, i32 %y) {
  %c = icmp ult i32 %x, 100
  %a = trunc i32 %x to i8
  %b = sext i8 %a to i32
  %s = select i1 %c, i32 %b, i32 %y
  ret i32 %s
}

; Two reads of undef can differ, so the condition says nothing of the arm's read.
define i32 @keep_arm_of_undef(i32 %x, i32 %y) {
  %c = icmp ult i32 %x, 100
  %a = trunc i32 %x to i8
  %b = sext i8 %a to i32
  %s = select i1 %c, i32 %b, i32 %y
  ret i32 %s
}

; A freeze is not bypassed: its operand may be poison.
define i32 @keep_freeze(i8 %x) {
  %a = zext i8 %x to i16
  %f = freeze i16 %a
  %b = zext i16 %f to i32
  ret i32 %b
}

; The second test may be poison where the first decides, so the select stays a select.
define i1 @logical_and(i1 %c, i8 %x) {
  %a = zext i8 %x to i32
  %t = icmp eq i32 %a, 3
  %s = select i1 %c, i1 %t, i1 false
  ret i1 %s
}

declare void @use(...)

!0 = !{i8 0, i8 10}

; A difference is not zero where its operands are strictly ordered.
define i32 @ordered_difference(i32 %x, i32 %y) {
  %c = icmp slt i32 %x, %y
  call void @llvm.assume(i1 %c)
  %d = sub i32 %y, %x
  %z = icmp ne i32 %d, 0
  %r = zext i1 %z to i32
  ret i32 %r
}

define i32 @keep_difference_of_equals(i32 %x, i32 %y) {
  %c = icmp sle i32 %x, %y
  call void @llvm.assume(i1 %c)
  %d = sub i32 %y, %x
  %z = icmp ult i32 %d, 7
  %r = zext i1 %z to i32
  ret i32 %r
}
