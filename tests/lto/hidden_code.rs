//! Code that a program keeps in a file of its own, so that the optimizer does not see it.

use crate::Project;

fn project(hidden: &str, main: &str) -> Project {
    let script = "$CC -O2 -fPIC -c *.c; $CC $LD *.o -o app";
    Project::new(&[("hidden.c", hidden), ("main.c", main)], script)
}

#[test]
fn a_fiber_sees_the_thread_locals_of_the_thread_that_runs_it() {
    let hidden = "#include <errno.h>
        static __thread long id;
        __attribute__((noinline)) static long *address(void) { return &id; }
        long *directly(void) { return &id; }
        long *indirectly(void) { return address(); }
        long by_value(void) { return id; }
        int *error_number(void) { return &errno; }";
    let main = r#"#include <pthread.h>
        #include <stdio.h>
        #include <ucontext.h>
        long *directly(void), *indirectly(void), by_value(void);
        int *error_number(void);
        static ucontext_t fiber, home;
        static char stack[65536];
        static void body(void) {
          for (;;) {
            printf("%ld %ld %ld %d\n", *directly(), *indirectly(), by_value(), *error_number());
            swapcontext(&fiber, &home);
          }
        }
        static void *host(void *id) { *error_number() = *directly() = (long)id; swapcontext(&home, &fiber); return 0; }
        int main(void) {
          pthread_t second;
          getcontext(&fiber);
          fiber.uc_stack.ss_sp = stack, fiber.uc_stack.ss_size = sizeof stack;
          makecontext(&fiber, body, 0);
          host((void *)1);
          pthread_create(&second, 0, host, (void *)2);
          pthread_join(second, 0);
        }"#;
    let project = project(hidden, main).check(&[]);
    assert_eq!(project.dir.cmd("./app").run().stdout, "1 1 1 1\n2 2 2 2\n");
}

#[test]
fn a_secret_is_still_erased() {
    let hidden =
        "#include <string.h>\nvoid wipe(void *bytes, size_t size) { memset(bytes, 0, size); }";
    let main = "#include <stdio.h>\nvoid wipe(void *, size_t);
        int main(void) { for (int n = 0; n < 1000; n++) { char key[64]; sprintf(key, \"%d\", n); wipe(key, 64); } }";
    assert!(project(hidden, main).check(&[]).calls("app", "wipe"));
}

#[test]
fn a_call_still_writes_memory_of_any_type() {
    let hidden = "void clear(short *half) { *half = 0; }";
    let main = r#"#include <stdio.h>
        void clear(short *);
        __attribute__((noinline)) int both(int *whole, short *half) { *whole = -1; clear(half); return *whole; }
        int main(void) { int word, sum = 0; for (int n = 0; n < 1000; n++) sum += both(&word, (short *)&word); printf("%d\n", sum); }"#;
    assert!(!project(hidden, main).check(&["clear"]).calls("app", "clear"));
}

#[test]
fn a_function_that_looks_at_its_frame_or_has_assembly_keeps_its_place() {
    let hidden = r#"void *caller(void) { return __builtin_return_address(0); }
        int labelled(int n) { __asm__ volatile("only_once:"); return n; }
        __attribute__((section("own"))) int placed(int n) { return n + 1; }"#;
    let main = r#"#include <stdio.h>
        void *caller(void);
        int labelled(int), placed(int);
        int main(void) {
          int sum = 0;
          for (int n = 0; n < 1000; n++) sum += (caller() != caller()) + labelled(n) + labelled(1) + placed(n);
          printf("%d\n", sum);
        }"#;
    project(hidden, main).check(&[]);
}

#[test]
fn a_file_that_redirects_symbols_in_assembly_shares_no_code() {
    let hidden = r#"int old(int), other(int); __asm__(".set old, other");
        int other(int n) { return 2 * n; } int work(int n) { return old(n); }"#;
    let main = r#"#include <stdio.h>
        int work(int);
        int old(int n) { return n; }
        int main(void) { int sum = 0; for (int n = 0; n < 1000; n++) sum += work(n); printf("%d\n", sum); }"#;
    project(hidden, main).check(&[]);
}
