; Only the low half of the hash is returned, and it depends on no higher bit.
define i16 @hash_keeps_only_read_bits(i16 %n) {
entry:
  br label %loop
loop:
  %hash = phi i64 [ 5381, %entry ], [ %mixed, %loop ]
  %byte = call i8 @next()
  %wide = zext i8 %byte to i64
  %scaled = mul nuw i64 %hash, 33
  %mixed = xor i64 %scaled, %wide
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %low = trunc i64 %mixed to i16
  ret i16 %low
}

; The shift brings high bits down in every round.
define i16 @keep_hash_that_shifts_down() {
entry:
  br label %loop
loop:
  %hash = phi i64 [ 5381, %entry ], [ %mixed, %loop ]
  %high = lshr i64 %hash, 29
  %scaled = mul i64 %hash, 33
  %mixed = xor i64 %scaled, %high
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %low = trunc i64 %mixed to i16
  ret i16 %low
}

; The largest of some bytes is a byte.
define i32 @maximum_is_a_byte() {
entry:
  br label %loop
loop:
  %most = phi i32 [ 0, %entry ], [ %larger, %loop ]
  %byte = call i8 @next()
  %wide = zext i8 %byte to i32
  %larger = call i32 @llvm.umax.i32(i32 %most, i32 %wide)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret i32 %larger
}

; Their sum is not.
define i32 @keep_sum_of_bytes() {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %added, %loop ]
  %byte = call i8 @next()
  %wide = zext i8 %byte to i32
  %added = add i32 %sum, %wide
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret i32 %added
}

; The cycle goes through two phis, and a third leaves the loop.
define i8 @conditional_count(i1 %enter) {
entry:
  br i1 %enter, label %loop, label %done
loop:
  %count = phi i32 [ 0, %entry ], [ %joined, %latch ]
  %hit = call i1 @more()
  br i1 %hit, label %bump, label %latch
bump:
  %bumped = add nsw i32 %count, 3
  br label %latch
latch:
  %joined = phi i32 [ %count, %loop ], [ %bumped, %bump ]
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  %last = phi i32 [ 0, %entry ], [ %joined, %latch ]
  %low = trunc i32 %last to i8
  ret i8 %low
}

; A counter that cannot wrap may as well be wide.
define void @counter_is_widened() {
entry:
  br label %loop
loop:
  %i = phi i16 [ 1, %entry ], [ %step, %loop ]
  %wide = zext i16 %i to i64
  call void (...) @use(i64 %wide)
  %step = add nuw i16 %i, 5
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

; This one can.
define void @keep_counter_that_wraps() {
entry:
  br label %loop
loop:
  %i = phi i16 [ 1, %entry ], [ %step, %loop ]
  %wide = zext i16 %i to i64
  call void (...) @use(i64 %wide)
  %step = add i16 %i, 5
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

; One extension in every round would be more work than two before the loop.
define void @keep_extensions_before_loop(i8 %a, i8 %b) {
entry:
  %first = zext i8 %a to i32
  %later = zext i8 %b to i32
  br label %loop
loop:
  %p = phi i32 [ %first, %entry ], [ %later, %loop ]
  call void (...) @use(i32 %p)
  %again = call i1 @more()
  br i1 %again, label %loop, label %done
done:
  ret void
}

; The first round is poison, so the facts of the back edge contradict each other, which shows only during the search.
define i2 @contradiction_on_back_edge() {
entry:
  br label %loop
loop:
  %count = phi i4 [ 5, %entry ], [ %next, %loop ]
  %wide = zext nneg i4 %count to i8
  %signed = sext i4 %count to i8
  %fits = icmp ule i8 %wide, %signed
  call void (...) @use(i1 %fits)
  %less = add nuw nsw i4 %count, -3
  %low = trunc i4 %less to i2
  %next = zext nneg i2 %low to i4
  %more = icmp ugt i4 %next, 0
  br i1 %more, label %loop, label %exit
exit:
  %last = freeze i4 %next
  %result = trunc i4 %last to i2
  ret i2 %result
}

declare i8 @next()
declare i1 @more()
declare void @use(...)
