; flags: --no-closer-look
; LLVM's analyses give facts that hold only for some choice of each undef. None of those may be used.

; LazyValueInfo takes the undef edge to be like the other one.
define <2 x i16> @mask_of_undef_edge_stays(i1 %c) {
entry:
  br i1 %c, label %set, label %join
set:
  br label %join
join:
  %p = phi <2 x i16> [ undef, %entry ], [ <i16 1, i16 6>, %set ]
  %t = trunc <2 x i16> %p to <2 x i4>
  %z = zext <2 x i4> %t to <2 x i16>
  call void (...) @use(<2 x i4> %t)
  ret <2 x i16> %z
}

; The comparison and the select read %x apart, so %low can be anything.
define i16 @keep_extension_of_twice_read(i16 %x, i1 %c) {
entry:
  %small = icmp slt i16 %x, 7
  %low = select i1 %small, i16 %x, i16 7
  %large = icmp sgt i16 %low, -7
  %both = select i1 %large, i16 %low, i16 -7
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %p = phi i16 [ %both, %entry ], [ 1, %other ]
  %t = trunc i16 %p to i4
  %s = sext i4 %t to i16
  call void (...) @use(i16 %p)
  ret i16 %s
}

; Without undef the same clamp is a fact.
define i16 @extension_of_clamp(i16 noundef %x, i1 %c) {
entry:
  %small = icmp slt i16 %x, 7
  %low = select i1 %small, i16 %x, i16 7
  %large = icmp sgt i16 %low, -7
  %both = select i1 %large, i16 %low, i16 -7
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %p = phi i16 [ %both, %entry ], [ 1, %other ]
  %t = trunc i16 %p to i4
  %s = sext i4 %t to i16
  call void (...) @use(i16 %p)
  ret i16 %s
}

; A freeze fixes one choice, which need not be the one that the analysis made.
define i16 @keep_extension_of_frozen_clamp(i1 noundef %c) {
entry:
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %x = phi i16 [ undef, %entry ], [ 1, %other ]
  %small = icmp slt i16 %x, 7
  %low = select i1 %small, i16 %x, i16 7
  %large = icmp sgt i16 %low, -7
  %both = select i1 %large, i16 %low, i16 -7
  %f = freeze i16 %both
  %t = trunc i16 %f to i4
  %s = sext i4 %t to i16
  call void (...) @use(i16 %x, i4 %t)
  ret i16 %s
}

; However the reads of %x differ, a shift clears the high bits.
define i16 @mask_of_shifted_square(i16 %x, i1 %c) {
entry:
  %square = mul i16 %x, %x
  %high = lshr i16 %square, 12
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %p = phi i16 [ %high, %entry ], [ 1, %other ]
  %t = trunc i16 %p to i4
  %z = zext i4 %t to i16
  call void (...) @use(i16 %p)
  ret i16 %z
}

declare void @use(...)
