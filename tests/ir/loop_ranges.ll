; LLVM finds the range of the counter only if it is asked about the loop's values in a lucky order. One run must
; still get as far as two would.
declare void @use(i16)

define i8 @counter_behind_a_select() {
entry:
  br label %loop

loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %never = icmp sgt i8 %i, %i
  %same = select i1 %never, i8 %i, i8 %i
  %wide = zext i8 %same to i16
  call void @use(i16 %wide)
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, 7
  br i1 %more, label %loop, label %exit

exit:
  %last = phi i8 [ %next, %loop ]
  ret i8 %last
}
