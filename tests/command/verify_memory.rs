//! `uncast verify` on memory, pointers and aggregates.

use crate::support::Scratch;

const DECLARATIONS: &str = "declare void @use(i8)\ndeclare void @take(ptr)\ndeclare { i8, i1 } @both()
    @a = global i32 0\n@b = global i32 0\n@far = external global i32\n@fixed = external constant i8
    @squares = constant [4 x i16] [i16 0, i16 1, i16 4, i16 9]\n@text = constant [4 x i8] c\"abcd\"
    !0 = !{}\n!1 = !{i8 0, i8 2}\n!2 = !{i8 0, i8 2, i8 8, i8 9}
    !3 = !{!\"root\"}\n!4 = !{!\"one\", !3}\n!5 = !{!\"two\", !3}\n!6 = !{!4, !4, i64 0}\n!7 = !{!5, !5, i64 0}\n";

/// Each paragraph is a signature, with the data layout before a `|`; a body; a relation; and another body. `;` ends an
/// instruction. `=>` says that the second refines the first and not the reverse, `<=>` that each refines the other,
/// `=/=` that neither does. `->` and `-/>` speak of one direction, and `?>` says that it is unknown.
fn check(paragraphs: &str) {
    let mut wrong = Vec::new();
    for paragraph in paragraphs.split("\n\n").map(str::trim) {
        let (head, bodies) = paragraph.split_once('\n').unwrap();
        let (layout, signature) = head.split_once(" | ").unwrap_or(("e", head));
        let relations: [(&str, &[i32]); 6] =
            [("<=>", &[0, 0]), ("=>", &[0, 1]), ("=/=", &[1, 1]), ("->", &[0]), ("-/>", &[1]), ("?>", &[3])];
        let (relation, statuses) = relations.iter().find(|(relation, _)| bodies.contains(relation)).unwrap();
        let (first, second) = bodies.split_once(relation).unwrap();
        for (&status, [source, target]) in statuses.iter().zip([[first, second], [second, first]]) {
            let function = |name, body: &str| {
                format!("define {} {{\n{}\n}}\n", signature.replace("@f(", name), body.replace(';', "\n"))
            };
            let functions = function("@src(", source) + &function("@tgt(", target);
            let module = format!("target datalayout = \"{layout}\"\n{functions}{DECLARATIONS}");
            let run = Scratch::new().write("pair.ll", module).run("uncast verify pair.ll");
            wrong.extend((run.status != Some(status)).then(|| format!("{functions}{}{}", run.out, run.err)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_load_gives_the_bytes_in_the_order_of_the_target() {
    check(
        "i8 @f(ptr %p)
        %v = load i16, ptr %p, align 1; %r = trunc i16 %v to i8; ret i8 %r
        => %r = load i8, ptr %p; ret i8 %r

        E | i8 @f(ptr %p)
        %v = load i16, ptr %p, align 1; %r = trunc i16 %v to i8; ret i8 %r
        -/> %r = load i8, ptr %p; ret i8 %r

        E | i8 @f(ptr %p)
        %v = load i16, ptr %p; %r = trunc i16 %v to i8; ret i8 %r
        => %q = getelementptr inbounds i8, ptr %p, i64 1; %r = load i8, ptr %q; ret i8 %r

        E | i16 @f(ptr %p)
        %v = load <2 x i8>, ptr %p, align 2; %r = bitcast <2 x i8> %v to i16; ret i16 %r
        <=> %r = load i16, ptr %p; ret i16 %r

        e-p:32:32 | float @f(ptr %p)
        %v = load i32, ptr %p; %r = bitcast i32 %v to float; ret float %r
        <=> %r = load float, ptr %p; ret float %r

        i8 @f(ptr %p)
        %v = load <4 x i8>, ptr %p; %r = extractelement <4 x i8> %v, i32 2; ret i8 %r
        => %q = getelementptr inbounds i8, ptr %p, i64 2; %r = load i8, ptr %q; ret i8 %r

        i16 @f(ptr %p)
        %r = load i16, ptr %p, align 2; ret i16 %r
        => %r = load i16, ptr %p, align 1; ret i16 %r",
    );
}

#[test]
fn one_poison_byte_spoils_a_wide_load() {
    check(
        "i8 @f(ptr dereferenceable(2) %p)
        %v = load i16, ptr %p, align 1; %r = trunc i16 %v to i8; ret i8 %r
        => %r = load i8, ptr %p; ret i8 %r

        void @f(ptr %p, i8 %x, i8 %y)
        %a = zext i8 %x to i16; %b = zext i8 %y to i16; %c = shl i16 %b, 8; %v = or i16 %a, %c
        store i16 %v, ptr %p, align 1; ret void
        => store i8 %x, ptr %p; %q = getelementptr i8, ptr %p, i64 1; store i8 %y, ptr %q; ret void

        void @f(ptr %p, ptr %q)
        %v = load i16, ptr %q, align 1; store i16 %v, ptr %p, align 1; ret void
        => call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 2, i1 false); ret void

        i8 @f(ptr %p)
        %v = load i8, ptr %p; %r = shl i8 %v, 1; ret i8 %r
        ?> %v = load i8, ptr %p; %r = add i8 %v, %v; ret i8 %r

        i8 @f(ptr %p)
        %v = load i8, ptr %p, !noundef !0; %r = shl i8 %v, 1; ret i8 %r
        => %v = load i8, ptr %p; %r = add i8 %v, %v; ret i8 %r",
    );
}

#[test]
fn a_load_sees_the_last_store_through_any_pointer() {
    check(
        "i32 @f(ptr %p, i32 %v)
        store i32 %v, ptr %p; %r = load i32, ptr %p; ret i32 %r
        <=> store i32 %v, ptr %p; ret i32 %v

        i32 @f(ptr %p, ptr %q)
        store i32 1, ptr %p; store i32 2, ptr %q; %r = load i32, ptr %p; ret i32 %r
        =/= store i32 1, ptr %p; store i32 2, ptr %q; ret i32 1

        i32 @f(ptr noalias %p, ptr %q)
        store i32 1, ptr %p; store i32 2, ptr %q; %r = load i32, ptr %p; ret i32 %r
        -> store i32 2, ptr %q; store i32 1, ptr %p; ret i32 1

        void @f(ptr %p, ptr %q)
        store i8 1, ptr %p; store i8 2, ptr %q; ret void
        -/> store i8 2, ptr %q; store i8 1, ptr %p; ret void

        void @f(ptr %p, i8 %v)
        store i8 1, ptr %p; store i8 %v, ptr %p; ret void
        <=> store i8 %v, ptr %p; ret void

        i32 @f(ptr %p, ptr %q)
        %x = load i32, ptr %p; %y = load i32, ptr %q; %s = add i32 %x, %y; %r = and i32 %s, 255; ret i32 %r
        -> %x = load i8, ptr %p; %y = load i8, ptr %q; %s = add i8 %x, %y; %r = zext i8 %s to i32; ret i32 %r

        i8 @f(ptr %p, ptr %q, i1 %c)
        %x = load i8, ptr %p; %y = load i8, ptr %q; %r = select i1 %c, i8 %x, i8 %y; ret i8 %r
        -/> %s = select i1 %c, ptr %p, ptr %q; %r = load i8, ptr %s; ret i8 %r

        i8 @f(ptr %p, ptr %q, i1 noundef %c)
        %x = load i8, ptr %p; %y = load i8, ptr %q; %r = select i1 %c, i8 %x, i8 %y; ret i8 %r
        => %s = select i1 %c, ptr %p, ptr %q; %r = load i8, ptr %s; ret i8 %r

        void @f(ptr %p, i1 %c)
        br i1 %c, label %a, label %b; a: store i8 1, ptr %p; ret void; b: store i8 0, ptr %p; ret void
        => %v = zext i1 %c to i8; store i8 %v, ptr %p; ret void

        i16 @f(ptr %p)
        call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 4, i1 false); %r = load i16, ptr %p, align 1; ret i16 %r
        <=> store i32 16843009, ptr %p, align 1; ret i16 257

        void @f(ptr %p, ptr %q)
        call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 2, i1 false); ret void
        => call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 2, i1 false); ret void",
    );
}

#[test]
fn a_callee_may_read_and_change_memory() {
    check(
        "i8 @f(ptr %p)
        %r = load i8, ptr %p; call void @use(i8 0); ret i8 %r
        =/= call void @use(i8 0); %r = load i8, ptr %p; ret i8 %r

        void @f(ptr %p)
        store i8 1, ptr %p; call void @use(i8 0); store i8 2, ptr %p; ret void
        -/> call void @use(i8 0); store i8 2, ptr %p; ret void

        void @f(ptr %p)
        %v = load i16, ptr %p; %t = trunc i16 %v to i8; call void @use(i8 %t); store i16 %v, ptr %p; ret void
        -> %t = load i8, ptr %p; %v = load i16, ptr %p; call void @use(i8 %t); store i16 %v, ptr %p; ret void

        i8 @f(ptr %p)
        %x = load i8, ptr %p; call void @use(i8 %x); ret i8 0
        ?> %x = load i8, ptr %p; call void @use(i8 %x); %freed = load i8, ptr %p; ret i8 0",
    );
}

#[test]
fn the_target_may_not_add_what_a_thread_or_an_attribute_could_notice() {
    check(
        "void @f(ptr %p)
        %v = load i8, ptr %p; ret void
        -/> %v = load i8, ptr %p; store i8 %v, ptr %p; ret void

        void @f()
        ret void
        ?> %v = load i8, ptr @a; store i8 %v, ptr @a; ret void

        void @f(ptr noalias %p, ptr dereferenceable(1) %q)
        store i8 0, ptr %p; ret void
        ?> %v = load i8, ptr %q; store i8 0, ptr %p; ret void

        i8 @f(ptr %p, ptr %q)
        store i8 1, ptr %p, !tbaa !6; %r = load i8, ptr %q; ret i8 %r
        ?> store i8 1, ptr %p, !tbaa !6; %r = load i8, ptr %q, !tbaa !7; ret i8 %r

        i8 @f(ptr %p, ptr %q)
        store i8 1, ptr %p, !tbaa !6; %r = load i8, ptr %q, !tbaa !7; ret i8 %r
        ?> %r = load i8, ptr %q, !tbaa !7; store i8 1, ptr %p, !tbaa !6; ret i8 %r

        i8 @f(ptr readonly %p, ptr writeonly %q) memory(argmem: readwrite)
        store i8 1, ptr %q; %r = load i8, ptr %p; ret i8 %r
        -/> %r = load i8, ptr %p; store i8 1, ptr %q; ret i8 %r

        i8 @f(ptr %p)
        %v = load volatile i16, ptr %p; %r = trunc i16 %v to i8; ret i8 %r
        ?> %r = load volatile i8, ptr %p; ret i8 %r",
    );
}

#[test]
fn metadata_and_attributes_of_pointers_have_their_meaning() {
    check(
        "i8 @f(ptr %p)
        %v = load i8, ptr %p, !range !1; ret i8 %v
        => %v = load i8, ptr %p; %r = and i8 %v, 1; ret i8 %r

        i8 @f(ptr %p)
        %v = load i8, ptr %p, !range !2; ret i8 %v
        => %v = load i8, ptr %p; %r = and i8 %v, 9; ret i8 %r

        i1 @f(ptr %p)
        %v = load ptr, ptr %p, !nonnull !0; %r = icmp eq ptr %v, null; ret i1 %r
        => ret i1 false

        i1 @f(ptr nonnull %p)
        %r = icmp eq ptr %p, null; ret i1 %r
        => ret i1 false

        i64 @f(ptr align 8 %p)
        %a = ptrtoint ptr %p to i64; %r = and i64 %a, 7; ret i64 %r
        => ret i64 0

        i8 @f(ptr dereferenceable(1) %p, i1 %c)
        br i1 %c, label %a, label %b; a: %v = load i8, ptr %p; ret i8 %v; b: ret i8 0
        => %v = load i8, ptr %p; %r = select i1 %c, i8 %v, i8 0; ret i8 %r

        i8 @f(ptr dereferenceable_or_null(1) %p, i1 %c)
        br i1 %c, label %a, label %b; a: %v = load i8, ptr %p; ret i8 %v; b: ret i8 0
        -/> %v = load i8, ptr %p; %r = select i1 %c, i8 %v, i8 0; ret i8 %r

        void @f(ptr noundef %p)
        call void @take(ptr nonnull %p); ret void
        => call void @take(ptr %p); ret void",
    );
}

#[test]
fn allocas_and_globals_are_objects_of_their_own() {
    check(
        "i32 @f(float %x, ptr %p)
        %s = alloca float; store float %x, ptr %s; store i8 0, ptr %p; %r = load i32, ptr %s; ret i32 %r
        <=> store i8 0, ptr %p; %r = bitcast float %x to i32; ret i32 %r

        i8 @f(i16 %x, i64 %i)
        %s = alloca i16; call void @llvm.lifetime.start.p0(ptr %s); store i16 %x, ptr %s; call void @use(i8 0)
        %q = getelementptr i8, ptr %s, i64 %i; %r = load i8, ptr %q; call void @llvm.lifetime.end.p0(ptr %s); ret i8 %r
        -> call void @use(i8 0); %n = trunc i64 %i to i16; %b = shl i16 %n, 3; %m = lshr i16 %x, %b
        %r = trunc i16 %m to i8; ret i8 %r

        i8 @f()
        %s = alloca i8; %r = load i8, ptr %s; ret i8 %r
        => ret i8 7

        i8 @f(i16 %x)
        %s = alloca i16; store i16 %x, ptr %s; call void @take(ptr %s); %v = load i16, ptr %s
        %r = trunc i16 %v to i8; ret i8 %r
        -> %s = alloca i16; store i16 %x, ptr %s; call void @take(ptr %s); %r = load i8, ptr %s; ret i8 %r

        void @f()
        %s = alloca i8; call void @take(ptr %s); ret void
        ?> %s = alloca i8; tail call void @take(ptr %s); ret void

        i32 @f()
        store i32 1, ptr @a; store i32 2, ptr @b; store i32 3, ptr @far; %r = load i32, ptr @a; ret i32 %r
        <=> store i32 3, ptr @far; store i32 2, ptr @b; store i32 1, ptr @a; ret i32 1

        i32 @f(ptr %p)
        store i32 1, ptr @a; store i32 2, ptr %p; %r = load i32, ptr @a; ret i32 %r
        -/> store i32 1, ptr @a; store i32 2, ptr %p; ret i32 1

        i16 @f(i64 noundef %i)
        %q = getelementptr inbounds i16, ptr @squares, i64 %i; %r = load i16, ptr %q; ret i16 %r
        => %n = trunc i64 %i to i16; %r = mul i16 %n, %n; ret i16 %r

        E | i16 @f()
        call void @use(i8 0); %r = load i16, ptr getelementptr (i8, ptr @text, i64 1), align 1; ret i16 %r
        <=> call void @use(i8 0); ret i16 25187

        i8 @f()
        %r = load i8, ptr @fixed; call void @use(i8 0); ret i8 %r
        -> call void @use(i8 0); %r = load i8, ptr @fixed; ret i8 %r",
    );
}

#[test]
fn the_flags_of_an_offset_say_that_it_stays_in_bounds_or_does_not_wrap() {
    check(
        "ptr @f(ptr %p)
        %r = getelementptr inbounds i8, ptr %p, i64 4; ret ptr %r
        => %r = getelementptr nusw i8, ptr %p, i64 4; ret ptr %r

        ptr @f(ptr %p)
        %r = getelementptr inbounds i32, ptr %p, i64 1; ret ptr %r
        <=> %r = getelementptr inbounds nuw i8, ptr %p, i64 4; ret ptr %r

        ptr @f(ptr %p, i64 %i)
        %r = getelementptr inbounds nuw i8, ptr %p, i64 %i; ret ptr %r
        => %r = getelementptr inbounds i8, ptr %p, i64 %i; ret ptr %r

        ptr @f(ptr %p, i64 %i, i64 %j)
        %q = getelementptr inbounds i8, ptr %p, i64 %i; %r = getelementptr inbounds i8, ptr %q, i64 %j; ret ptr %r
        => %s = add i64 %i, %j; %r = getelementptr inbounds i8, ptr %p, i64 %s; ret ptr %r

        i1 @f(ptr %p, i64 %i, i64 %j)
        %a = getelementptr inbounds i32, ptr %p, i64 %i; %b = getelementptr inbounds i32, ptr %p, i64 %j
        %r = icmp ult ptr %a, %b; ret i1 %r
        => %r = icmp slt i64 %i, %j; ret i1 %r

        i1 @f(ptr %p, i64 %i, i64 %j)
        %a = getelementptr nuw i8, ptr %p, i64 %i; %b = getelementptr nuw i8, ptr %p, i64 %j
        %r = icmp ult ptr %a, %b; ret i1 %r
        => %r = icmp ult i64 %i, %j; ret i1 %r

        i1 @f(ptr %p, i64 %i)
        %a = getelementptr inbounds i8, ptr %p, i64 %i; %r = icmp eq ptr %a, null; ret i1 %r
        => %r = icmp eq ptr %p, null; ret i1 %r

        i64 @f(ptr %p, i64 %i)
        %q = getelementptr inbounds [3 x i32], ptr %p, i64 %i; %a = ptrtoint ptr %q to i64; %b = ptrtoint ptr %p to i64
        %d = sub i64 %a, %b; %r = sdiv exact i64 %d, 12; ret i64 %r
        => ret i64 %i

        i64 @f(ptr %p, i64 %i)
        %q = getelementptr i32, ptr %p, i64 %i; %a = ptrtoint ptr %q to i64; %b = ptrtoint ptr %p to i64
        %r = sub i64 %a, %b; ret i64 %r
        -/> %r = shl nsw i64 %i, 2; ret i64 %r",
    );
}

#[test]
fn equal_addresses_are_not_equal_pointers() {
    check(
        "ptr @f(ptr noundef %p)
        %a = ptrtoint ptr %p to i64; %r = inttoptr i64 %a to ptr; ret ptr %r
        =/= ret ptr %p

        ptr @f(ptr noundef %p, ptr noundef %q)
        %c = icmp eq ptr %p, %q; %r = select i1 %c, ptr %p, ptr %q; ret ptr %r
        =/= ret ptr %q

        ptr @f(ptr noundef %p, ptr noundef %q)
        %a = ptrtoint ptr %p to i64; %b = ptrtoint ptr %q to i64; %d = sub i64 %b, %a
        %r = getelementptr i8, ptr %p, i64 %d; ret ptr %r
        -/> ret ptr %q

        ptr @f(ptr %p)
        %a = ptrtoint ptr %p to i64; %m = and i64 %a, -16; %r = inttoptr i64 %m to ptr; ret ptr %r
        -/> %r = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 -16); ret ptr %r

        i64 @f(ptr %p, i64 %m)
        %q = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 %m); %r = ptrtoint ptr %q to i64; ret i64 %r
        <=> %a = ptrtoaddr ptr %p to i64; %r = and i64 %a, %m; ret i64 %r

        ptr @f(ptr align 8 %p)
        %r = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 -8); ret ptr %r
        <=> ret ptr %p

        ptr @f(i64 %x)
        %p = inttoptr i64 %x to ptr; %r = getelementptr i8, ptr %p, i64 4; ret ptr %r
        <=> %s = add i64 %x, 4; %r = inttoptr i64 %s to ptr; ret ptr %r

        ptr @f(ptr %p, ptr %v)
        store ptr %v, ptr %p; %r = load ptr, ptr %p; ret ptr %r
        <=> store ptr %v, ptr %p; ret ptr %v

        void @f(ptr %p, ptr %q)
        %v = load ptr, ptr %q; store ptr %v, ptr %p; ret void
        -/> %v = load i64, ptr %q, align 8; store i64 %v, ptr %p, align 8; ret void

        i8 @f(ptr %p)
        %q = load ptr, ptr %p; %v = load i16, ptr %q; %r = trunc i16 %v to i8; ret i8 %r
        => %q = load ptr, ptr %p; %r = load i8, ptr %q; ret i8 %r

        i64 @f(ptr %p)
        %q = load ptr, ptr %p; %r = ptrtoint ptr %q to i64; ret i64 %r
        ?> %r = load i64, ptr %p; ret i64 %r",
    );
}

#[test]
fn aggregates_are_their_fields() {
    check(
        "{ i8, i1 } @f(i8 noundef %x)
        %r = call { i8, i1 } @llvm.uadd.with.overflow.i8(i8 %x, i8 1); ret { i8, i1 } %r
        <=> %s = add i8 %x, 1; %o = icmp eq i8 %x, -1; %h = insertvalue { i8, i1 } poison, i8 %s, 0
        %r = insertvalue { i8, i1 } %h, i1 %o, 1; ret { i8, i1 } %r

        { i8, i1 } @f(i8 %x)
        %r = call { i8, i1 } @llvm.uadd.with.overflow.i8(i8 %x, i8 1); ret { i8, i1 } %r
        =/= %s = add i8 %x, 1; %r = insertvalue { i8, i1 } { i8 undef, i1 false }, i8 %s, 0; ret { i8, i1 } %r

        i8 @f({ i1, [2 x i8] } %v, i1 %c)
        %s = select i1 %c, { i1, [2 x i8] } %v, { i1, [2 x i8] } zeroinitializer
        %r = extractvalue { i1, [2 x i8] } %s, 1, 1; ret i8 %r
        <=> %a = extractvalue { i1, [2 x i8] } %v, 1; %e = extractvalue [2 x i8] %a, 1
        %r = select i1 %c, i8 %e, i8 0; ret i8 %r

        i8 @f()
        %v = call { i8, i1 } @both(); %r = extractvalue { i8, i1 } %v, 0; ret i8 %r
        => %v = call { i8, i1 } @both(); %f = freeze { i8, i1 } %v; %r = extractvalue { i8, i1 } %f, 0; ret i8 %r",
    );
}

#[test]
fn a_lane_may_be_chosen_by_a_variable() {
    check(
        "i8 @f(<4 x i8> %v, i8 %x, i32 %i)
        %w = insertelement <4 x i8> %v, i8 %x, i32 %i; %r = extractelement <4 x i8> %w, i32 %i; ret i8 %r
        => ret i8 %x

        i16 @f(<2 x i8> %v, i8 %i)
        %m = and i8 %i, 1; %w = zext <2 x i8> %v to <2 x i16>; %r = extractelement <2 x i16> %w, i8 %m; ret i16 %r
        <=> %m = and i8 %i, 1; %e = extractelement <2 x i8> %v, i8 %m; %r = zext i8 %e to i16; ret i16 %r

        i8 @f(<2 x i8> %v, i32 %i)
        %r = extractelement <2 x i8> %v, i32 %i; ret i8 %r
        => %n = trunc i32 %i to i8; %r = extractelement <2 x i8> %v, i8 %n; ret i8 %r",
    );
}

#[test]
fn accesses_may_change_within_a_round_of_a_loop() {
    check(
        "void @f(ptr %p, ptr %q, i64 %n)
        entry: br label %l; l: %i = phi i64 [ 0, %entry ], [ %j, %l ]; %at = getelementptr i16, ptr %p, i64 %i
        %v = load i16, ptr %at; %t = trunc i16 %v to i8; store i8 %t, ptr %q
        %j = add i64 %i, 1; %c = icmp ult i64 %j, %n; br i1 %c, label %l, label %end; end: ret void
        => entry: br label %l; l: %i = phi i64 [ 0, %entry ], [ %j, %l ]; %at = getelementptr i16, ptr %p, i64 %i
        %t = load i8, ptr %at; store i8 %t, ptr %q
        %j = add i64 %i, 1; %c = icmp ult i64 %j, %n; br i1 %c, label %l, label %end; end: ret void",
    );
}
