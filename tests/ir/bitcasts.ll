; No bit affects another.
define i32 @logic_in_lanes(i32 %a, i32 %b) {
  %x = bitcast i32 %a to <4 x i8>
  %y = bitcast i32 %b to <4 x i8>
  %o = xor <4 x i8> %x, %y
  %r = bitcast <4 x i8> %o to i32
  ret i32 %r
}

; A carry stops at the end of a lane.
define i32 @keep_sum_in_lanes(i32 %a, i32 %b) {
  %x = bitcast i32 %a to <4 x i8>
  %y = bitcast i32 %b to <4 x i8>
  %o = add <4 x i8> %x, %y
  %r = bitcast <4 x i8> %o to i32
  ret i32 %r
}

; This is bswap.
define i32 @bytes_reversed(i32 %w) {
  %v = bitcast i32 %w to <4 x i8>
  %s = shufflevector <4 x i8> %v, <4 x i8> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %r = bitcast <4 x i8> %s to i32
  ret i32 %r
}

; The lanes are the halves of one word.
define <2 x i32> @halves_as_lanes(i64 %w) {
  %l = trunc i64 %w to i32
  %s = lshr i64 %w, 32
  %h = trunc i64 %s to i32
  %a = insertelement <2 x i32> poison, i32 %l, i64 0
  %r = insertelement <2 x i32> %a, i32 %h, i64 1
  ret <2 x i32> %r
}

; The high half is the second lane.
define float @high_half_as_a_float(<2 x float> %v) {
  %w = bitcast <2 x float> %v to i64
  %s = lshr i64 %w, 32
  %t = trunc i64 %s to i32
  %r = bitcast i32 %t to float
  ret float %r
}

; The place is not known.
define i32 @keep_lane_at_a_variable_place(<2 x i32> %v, i32 %n) {
  %w = bitcast <2 x i32> %v to <4 x i16>
  %e = extractelement <4 x i16> %w, i32 %n
  %r = zext i16 %e to i32
  ret i32 %r
}

; This is an extension.
define <4 x i16> @zeros_between_bytes(<4 x i8> %v) {
  %s = shufflevector <4 x i8> %v, <4 x i8> zeroinitializer, <8 x i32> <i32 0, i32 4, i32 1, i32 4, i32 2, i32 4, i32 3, i32 4>
  %r = bitcast <8 x i8> %s to <4 x i16>
  ret <4 x i16> %r
}

; Then the words are equal.
define i1 @no_lane_differs(<4 x i8> %a, <4 x i8> %b) {
  %c = icmp ne <4 x i8> %a, %b
  %s = sext <4 x i1> %c to <4 x i8>
  %m = bitcast <4 x i8> %s to i32
  %r = icmp eq i32 %m, 0
  ret i1 %r
}

; It counts the set bits.
define i8 @sum_of_a_mask(<8 x i1> %m) {
  %z = sext <8 x i1> %m to <8 x i8>
  %s = call i8 @llvm.vector.reduce.add.v8i8(<8 x i8> %z)
  %r = sub i8 0, %s
  ret i8 %r
}

; They are the mask.
define i4 @signs_of_an_extended_mask(<4 x i1> %c) {
  %s = sext <4 x i1> %c to <4 x i32>
  %f = bitcast <4 x i32> %s to <16 x i8>
  %t = shufflevector <16 x i8> %f, <16 x i8> poison, <4 x i32> <i32 3, i32 7, i32 11, i32 15>
  %n = icmp slt <4 x i8> %t, zeroinitializer
  %r = bitcast <4 x i1> %n to i4
  ret i4 %r
}

; It is the test of one lane.
define i1 @one_bit_of_a_mask(<8 x i8> %v) {
  %c = icmp slt <8 x i8> %v, zeroinitializer
  %m = bitcast <8 x i1> %c to i8
  %a = and i8 %m, 4
  %r = icmp ne i8 %a, 0
  ret i1 %r
}

; A poison lane may stop spreading to its neighbour.
define <2 x i16> @there_and_back(<2 x i16> %v) {
  %w = bitcast <2 x i16> %v to i32
  %r = bitcast i32 %w to <2 x i16>
  ret <2 x i16> %r
}

; Both lanes are equal even for an undef, which a shuffle does not promise.
define <2 x i8> @keep_copies_of_an_undef_lane_equal(<2 x i8> %v) {
  %first = extractelement <2 x i8> %v, i32 0
  %wide = zext i8 %first to i16
  %twice = mul i16 %wide, 257
  %r = bitcast i16 %twice to <2 x i8>
  ret <2 x i8> %r
}
