; Scalable vectors fold like scalars.
define <vscale x 4 x i32> @scalable(<vscale x 4 x i8> %x) {
  %a = sext <vscale x 4 x i8> %x to <vscale x 4 x i16>
  %b = sext <vscale x 4 x i16> %a to <vscale x 4 x i32>
  ret <vscale x 4 x i32> %b
}

; Each lane has its own bound, or none.
define <3 x i1> @lanes(<3 x i8> %x) {
  %a = zext <3 x i8> %x to <3 x i32>
  %c = icmp ult <3 x i32> %a, <i32 7, i32 poison, i32 200>
  ret <3 x i1> %c
}

; One lane's factor does not fit.
define <2 x i32> @keep_one_lane_overflows(<2 x i8> %x) {
  %a = zext <2 x i8> %x to <2 x i32>
  %m = mul <2 x i32> %a, <i32 1, i32 300>
  ret <2 x i32> %m
}

; The condition is a scalar.
define <2 x i32> @scalar_condition(i1 %c, <2 x i8> %x, <2 x i8> %y) {
  %a = zext <2 x i8> %x to <2 x i32>
  %b = zext <2 x i8> %y to <2 x i32>
  %s = select i1 %c, <2 x i32> %a, <2 x i32> %b
  ret <2 x i32> %s
}

; Half of a sum needs no wider lanes.
define <8 x i16> @average(<8 x i16> noundef %x, <8 x i16> noundef %y) {
  %a = zext <8 x i16> %x to <8 x i32>
  %b = zext <8 x i16> %y to <8 x i32>
  %sum = add <8 x i32> %a, %b
  %half = lshr <8 x i32> %sum, splat (i32 1)
  %r = trunc <8 x i32> %half to <8 x i16>
  ret <8 x i16> %r
}
