; Two extensions and a constant that fits.
define i32 @out_of_phi(i8 %k, i8 %x, i8 %y) {
entry:
  switch i8 %k, label %join [ i8 0, label %left i8 1, label %right ]
left:
  %a = zext i8 %x to i32
  br label %join
right:
  %b = zext i8 %y to i32
  br label %join
join:
  %p = phi i32 [ %a, %left ], [ %b, %right ], [ 200, %entry ]
  ret i32 %p
}

; The constant does not fit.
define i32 @keep_wide_constant(i8 %k, i8 %x, i8 %y) {
entry:
  switch i8 %k, label %join [ i8 0, label %left i8 1, label %right ]
left:
  %a = zext i8 %x to i32
  br label %join
right:
  %b = zext i8 %y to i32
  br label %join
join:
  %p = phi i32 [ %a, %left ], [ %b, %right ], [ 256, %entry ]
  ret i32 %p
}

; The truncation undoes each edge.
define i8 @into_phi(i1 %c, i8 %x) {
entry:
  br i1 %c, label %left, label %join
left:
  %a = sext i8 %x to i32
  br label %join
join:
  %p = phi i32 [ %a, %left ], [ 300, %entry ]
  %t = trunc i32 %p to i8
  ret i8 %t
}

; Every case fits.
define i1 @switch(i8 %x) {
  %w = sext i8 %x to i32
  switch i32 %w, label %no [ i32 -1, label %yes i32 127, label %yes ]
yes:
  ret i1 true
no:
  ret i1 false
}

; 255 is not -1.
define i1 @keep_switch(i8 %x) {
  %w = sext i8 %x to i32
  switch i32 %w, label %no [ i32 255, label %yes ]
yes:
  ret i1 true
no:
  ret i1 false
}

; Folding would move a mask into the loop.
define void @keep_work_outside_loop(i32 %x, i1 %c) {
entry:
  %a = mul i32 %x, 77
  %t = trunc i32 %a to i8
  br label %loop
loop:
  %z = zext i8 %t to i64
  call void (...) @use(i64 %z)
  br i1 %c, label %loop, label %done
done:
  ret void
}

; Unreachable code may use itself.
define i8 @keep_unreachable(i8 %x) {
entry:
  ret i8 %x
dead:
  %a = zext i8 %b to i32
  %b = trunc i32 %a to i8
  br label %dead
}

; No value comes by an edge that is never taken.
define i32 @phi_with_unreachable_edge(i8 %x) {
entry:
  %wide = zext i8 %x to i32
  br label %join
dead:
  br label %join
join:
  %p = phi i32 [ %wide, %entry ], [ 300, %dead ]
  %masked = and i32 %p, 255
  ret i32 %masked
}

; Constant expressions and inline assembly are inputs.
define i64 @opaque_inputs() {
  %x = call i32 asm "", "=r"()
  %a = and i32 %x, ptrtoint (ptr @use to i32)
  %b = zext i32 %a to i48
  %c = zext i48 %b to i64
  ret i64 %c
}

declare void @use(...)

; The successors change places.
define i8 @branch_on_complement(i8 %x) {
  %bit = trunc i8 %x to i1
  %clear = xor i1 %bit, true
  br i1 %clear, label %even, label %odd
even:
  ret i8 2
odd:
  ret i8 3
}

; Both users are computed from the phi alone, and each edge decides them.
define i8 @shared_phi_of_constants(i1 %c) {
entry:
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %p = phi i32 [ 9, %entry ], [ 12, %other ]
  %above = icmp ugt i32 %p, 10
  %odd = trunc i32 %p to i1
  %either = or i1 %above, %odd
  %r = zext i1 %either to i8
  ret i8 %r
}

; Nothing can stand between a phi and the pad that reads it.
define void @keep_phi_read_by_pad(i16 %x, i16 %y) personality ptr @__CxxFrameHandler3 {
entry:
  %a = sext i16 %x to i64
  invoke void (...) @use() to label %second unwind label %cleanup
second:
  %b = sext i16 %y to i64
  invoke void (...) @use() to label %end unwind label %cleanup
cleanup:
  %which = phi i64 [ %a, %entry ], [ %b, %second ]
  %pad = cleanuppad within none [i64 %which]
  cleanupret from %pad unwind to caller
end:
  ret void
}

declare i32 @__CxxFrameHandler3(...)
