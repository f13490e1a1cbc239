//! Random projects behave as in the plain build, with each linker.
//!
//! Several files may define one function, each in its own way, so the result shows which definition
//! the link took. Constructors print their file, which shows the members that it took, and their order.

use crate::{LINKERS, Project};
use fastrand::Rng;
use pgokit_testkit::in_each_clang;
use rstest::rstest;
use std::fmt::Write;

const FILES: usize = 9;
const FUNCTIONS: usize = 14;
const VARIABLES: usize = 3;

/// Function `n` calls only those after it, so all calls end.
fn function(random: &mut Rng, file: usize, number: usize, attribute: &str) -> String {
    let mut body = format!("x = x * {} + {file};", random.u32(3..99));
    for _ in 0..random.usize(1..4) {
        let (callee, variable) = (random.usize(number + 1..number + 6), random.usize(..VARIABLES));
        body += &match random.u32(..8) {
            0..3 if callee < FUNCTIONS => format!(" x += f{callee}(x);"),
            3 if callee < FUNCTIONS => format!(" if (x % 16 == 0) x ^= f{callee}(x >> 4);"),
            4 => format!(" x += common{variable} += x & 3;"),
            5 => " x += pointer(x);".to_owned(),
            6 => " x += optional ? optional(x) : 7;".to_owned(),
            _ => " x += local(x);".to_owned(),
        };
    }
    format!("{attribute} unsigned f{number}(unsigned x) {{ {body} return x; }}\n")
}

fn header(file: usize) -> String {
    let mut text =
        "#include <stdio.h>\n__attribute__((weak)) unsigned optional(unsigned);\n".to_owned();
    (0..FUNCTIONS).for_each(|number| writeln!(text, "unsigned f{number}(unsigned);").unwrap());
    (0..VARIABLES).for_each(|number| writeln!(text, "unsigned common{number};").unwrap());
    text + &format!(
        "static unsigned state; static unsigned local(unsigned x) {{ return state = state / 2 + x + {file}; }}
         static unsigned (*volatile pointer)(unsigned) = local;
         __attribute__((constructor)) static void start(void) {{ printf(\"{file}:%u \", common0++); }}\n"
    )
}

fn project(seed: u64) -> Project {
    let mut random = Rng::with_seed(seed);
    let mut sources = Vec::from_iter((0..FILES).map(header));
    // Where each file goes: into the link itself, one of two archives, or a shared library.
    let mut places =
        [(); FILES].map(|()| random.choice(['o', 'o', 'a', 'a', 'b', 'b', 's']).unwrap());
    places[..4].copy_from_slice(&['o', 'a', 'b', 's']);
    for number in 0..FUNCTIONS {
        let mut files = Vec::from_iter(0..FILES);
        random.shuffle(&mut files);
        // Two strong definitions could both be linked, unless one is in the shared library.
        let mut has_strong = [false; 2];
        for &file in &files[..random.choice([1, 1, 1, 2, 3]).unwrap()] {
            let is_weak = random.u32(..5) == 0
                || std::mem::replace(&mut has_strong[usize::from(places[file] == 's')], true);
            let attribute = if is_weak { "__attribute__((weak))" } else { "" };
            sources[file] += &function(&mut random, file, number, attribute);
        }
    }
    if random.bool() {
        sources[random.usize(..FILES)] += "unsigned optional(unsigned x) { return x >> 3; }\n";
    }
    let wrapped = random.usize(..FUNCTIONS);
    let calls =
        String::from_iter((0..FUNCTIONS).map(|number| format!(" sum = sum * 3 + f{number}(n);")));
    sources[0] += &format!(
        "unsigned __real_f{wrapped}(unsigned);
         unsigned __wrap_f{wrapped}(unsigned x) {{ return __real_f{wrapped}(x) + 1; }}
         int main(int argc, char **argv) {{
           unsigned sum = 0;
           for (unsigned n = 300 * argc; n; n--) {{ {calls} }}
           printf(\"%u %u\\n\", sum, common1);
         }}"
    );
    let mut script = String::new();
    for file in 0..FILES {
        let flags =
            random.choice(["-O2", "-O2", "-O2", "-O2 -g -ffunction-sections", "-O0"]).unwrap();
        writeln!(script, "$CC -w -fPIC -fcommon {flags} -c {file}.c").unwrap();
    }
    let mut objects = |place| {
        let mut files = Vec::from_iter((0..FILES).filter(|&file| places[file] == place));
        random.shuffle(&mut files);
        String::from_iter(files.iter().map(|file| format!(" {file}.o")))
    };
    let [loose, first, second, shared] = ['o', 'a', 'b', 's'].map(&mut objects);
    let library_flag = random.choice(["", "-Wl,-Bsymbolic-functions", "-Wl,-z,now"]).unwrap();
    let flag =
        random.choice(["", "-rdynamic", "-Wl,--gc-sections", "-s", "-Wl,--as-needed"]).unwrap();
    let thin = random.choice(["", "T"]).unwrap();
    write!(
        script,
        "ar --target=elf64-x86-64 rc liba.a {first}; ar --target=elf64-x86-64 rc{thin} libb.a {second}; $CC $LD -shared {library_flag} {shared} -Wl,--wrap=f{wrapped} -o libs.so
         $CC $LD {flag} {loose} -L. -Wl,--start-group -la -lb -Wl,--end-group ./libs.so -Wl,--wrap=f{wrapped} -o app"
    )
    .unwrap();
    let project = Project::new(&[], &script);
    for (file, source) in sources.iter().enumerate() {
        project.dir.write(format!("{file}.c"), source);
    }
    project
}

/// Returns whether a function was imported with every linker.
fn check(seed: u64) -> bool {
    eprintln!("seed {seed}");
    let project = project(seed).train();
    !LINKERS.map(|linker| project.compare(linker).imports().len()).contains(&0)
}

#[rstest]
fn behaves_as_the_plain_build(#[values(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)] seed: u64) {
    assert!(check(seed));
}

in_each_clang!(in_each_clang);
fn in_each_clang(clang: u32) {
    let project = Project { clang, ..project(184 + u64::from(clang)) };
    assert!(project.train().compare("bfd").backends() > 0);
}

#[test]
#[ignore = "takes minutes; scripts/compiler-matrix runs it"]
fn many() {
    let with_imports = (12..162).filter(|&seed| check(seed)).count();
    assert!(with_imports > 75, "only {with_imports} had imports");
}
