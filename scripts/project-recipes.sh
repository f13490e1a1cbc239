# shellcheck shell=sh disable=SC2016 # The commands are expanded by the shell that runs them.
# The projects of scripts/real-projects. Each function starts in an empty folder.

# make

project_zlib() {
    from_debian zlib
    optimize './configure && make' 'cat *.c | ./minigzip | ./minigzip -d >/dev/null'
    tests_of libz.a 'make test'
}

project_git() {
    needs zlib1g-dev
    from_debian git
    optimize 'make NO_GETTEXT=1 NO_TCLTK=1 NO_CURL=1 NO_EXPAT=1 NO_OPENSSL=1' \
        'cd t && ./t4001-diff-rename.sh && ./t5300-pack-object.sh'
    tests_of git 'cd t; ./t1400-update-ref.sh; ./t3400-rebase.sh; ./t7810-grep.sh'
}

project_redis() {
    needs tcl pkg-config procps
    from_debian redis
    optimize make 'src/redis-benchmark -s redis.sock -n 20000 -q' --clean 'make distclean' \
        --server 'src/redis-server --port 0 --unixsocket redis.sock --save ""' \
        --ready 'src/redis-cli -s redis.sock ping'
    tests_of src/redis-server './runtest --single unit/type/hash --single unit/scripting'
}

project_nginx() {
    needs libpcre2-dev zlib1g-dev curl
    from_debian nginx
    mkdir logs
    echo "daemon off; user $(id -un) $(id -gn); events {}
        http { gzip on; gzip_types *; server { listen unix:$PWD/http.sock; root .; } }" >conf/local.conf
    server='objs/nginx -p . -c conf/local.conf'
    get='curl --silent --fail --compressed --unix-socket http.sock'
    optimize './configure && make' "$get 'http://localhost/CHANGES?[1-300]' >/dev/null" \
        --server "$server" --ready "$get http://localhost/README"
    # Its source comes with no tests.
    tests_of objs/nginx "$server & trap 'kill \$!' EXIT; sleep 1
        $get http://localhost/CHANGES.ru | cmp - CHANGES.ru"
}

project_openssl() {
    from_debian openssl
    optimize './Configure && make build_sw' \
        'util/wrap.pl apps/openssl speed -seconds 1 -bytes 64 sha256 ecdsap256 rsa2048'
    tests_of libcrypto.so.3 'make run_tests TESTS="test_bn test_x509 test_evp_extra test_sslapi"'
}

project_re2() {
    needs unicode-data
    from_debian re2
    # Debian's source lacks the generated tables.
    sed -i 's|^_UNICODE_DIR = .*|_UNICODE_DIR = "/usr/share/unicode"|' re2/unicode.py
    make REBUILD_TABLES=1 re2/perl_groups.cc re2/unicode_casefold.cc re2/unicode_groups.cc
    optimize 'make all obj/test/regexp_benchmark obj/test/re2_test obj/test/parse_test obj/test/set_test' \
        'obj/test/regexp_benchmark Parse_CachedSplit Search_Easy1_CachedRE2'
    tests_of obj/libre2.a 'obj/test/re2_test; obj/test/parse_test; obj/test/set_test'
}

# autotools

project_pcre2() {
    from_debian pcre2
    optimize './configure --enable-jit && make' './RunTest 1 2'
    tests_of .libs/libpcre2-8.so './RunTest 4 5 6 7; ./pcre2_jit_test'
}

project_jq() {
    needs libonig-dev bison flex
    from_debian jq
    autoreconf --install
    # Its tests would run under any valgrind, and Debian's cannot read clang's debug information.
    export NO_VALGRIND=1
    optimize './configure && make' tests/jqtest
    tests_of .libs/libjq.so 'tests/onigtest; tests/base64test; tests/utf8test'
}

project_curl() {
    from_debian curl
    optimize './configure --without-ssl && make && make -C tests/server' \
        'cd tests && ./runtests.pl -n 1 2 3 4 5 6 7'
    tests_of lib/.libs/libcurl.so 'cd tests; ./runtests.pl -n 9 to 30'
}

project_python() {
    needs zlib1g-dev libffi-dev
    from_debian python3.11
    optimize './configure && make' './python -m test --pgo test_json test_re test_set test_struct'
    # A shell ignores SIGINT in a background job, and one of the tests raises it.
    tests_of python \
        'env --default-signal=INT ./python -m test test_dict test_exceptions test_generators test_zlib test_thread'
}

project_xapian() {
    needs zlib1g-dev uuid-dev
    from_debian xapian-core
    # As for jq.
    export VALGRIND=
    optimize './configure && make && make -C tests apitest stemtest' \
        'cd tests && ./runtest ./apitest -b inmemory'
    tests_of .libs/libxapian.so 'cd tests; ./runtest ./apitest -b singlefile_glass'
}

project_postgresql() {
    needs zlib1g-dev bison flex
    from_debian postgresql-15
    # The server refuses to run as root, so there it gets a namespace in which it is not.
    as_user=
    [ "$(id -u)" -ne 0 ] || as_user='unshare --user --map-user=1 --map-group=1'
    optimize './configure --without-readline && make' \
        "$as_user make -C src/test/regress check-tests TESTS='test_setup int4 text create_misc create_index join'"
    tests_of src/backend/postgres "$as_user make check"
}

# CMake

project_leveldb() {
    from_debian leveldb
    # Debian's source lacks the test framework, which the test of the C interface does not use.
    optimize 'cmake -B out -DCMAKE_BUILD_TYPE=Release -DLEVELDB_BUILD_TESTS=OFF -DLEVELDB_BUILD_BENCHMARKS=OFF &&
        cmake --build out && cc -O2 -Iinclude db/c_test.c out/libleveldb.a -lstdc++ -o out/c_test' out/c_test
    tests_of out/c_test out/c_test
}

project_ninja() {
    from_debian ninja-build
    optimize 'cmake -B out -DCMAKE_BUILD_TYPE=Release && cmake --build out' \
        'out/canon_perftest && out/clparser_perftest && out/ninja --version'
    tests_of out/ninja 'cd out; ./ninja_test; python3 ../misc/output_test.py'
}

project_libuv() {
    from_debian libuv1
    optimize 'cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release && cmake --build out' \
        'out/uv_run_benchmarks_a loop_count && out/uv_run_benchmarks_a async4'
    tests_of out/libuv.so 'for test in timer async fs_file_async spawn_stdout threadpool_queue_work_simple fork_timer
        do UV_RUN_AS_ROOT=1 out/uv_run_tests $test; done'
}

project_capstone() {
    from_crate capstone-sys 0.18.0
    cd capstone || exit
    # The folder is configured and built already, with the compiler's full path.
    cmake --preset linux-x64 -Wno-error=dev -DCMAKE_C_COMPILER="$(command -v "$CC")" \
        -DCAPSTONE_ARCHITECTURE_DEFAULT=OFF -DCAPSTONE_X86_SUPPORT=ON
    build='cmake --build build/linux-x64 --config Release --target cstool test_x86'
    programs=build/linux-x64/Release
    $build
    $programs/test_x86 >../expected
    optimize "$build" "$programs/cstool -d x64 $(od -An -tx1 -j 20000 -N 5000 /bin/ls | tr -d ' \n')"
    tests_of $programs/test_x86 "$programs/test_x86 | cmp - ../expected"
    $build --clean-first
    $programs/test_x86 | cmp - ../expected
}

# Bazel

project_brotli() {
    from_debian brotli
    with_bazel
    optimize 'bazel build -c opt --copt=-w :brotli' \
        'cat c/enc/*.c | bazel-bin/brotli -q 9 | bazel-bin/brotli -d >/dev/null'
    tests_of bazel-bin/brotli 'for level in 1 5 11; do
        bazel-bin/brotli -q $level <c/dec/decode.c | bazel-bin/brotli -d | cmp - c/dec/decode.c; done'
}

# Meson

project_dav1d() {
    needs nasm aom-tools
    from_debian dav1d
    cat src/*.c src/x86/*.asm | head -c 3041280 >../frames.yuv
    aomenc --quiet --width=352 --height=288 --cpu-used=8 --ivf -o ../film.ivf ../frames.yuv
    optimize 'meson setup out && ninja -C out' \
        'out/tools/dav1d --quiet -i ../film.ivf --muxer null'
    tests_of out/src/libdav1d.so 'out/tests/checkasm --test=msac
        out/tools/dav1d --quiet -i ../film.ivf --verify "$(aomdec --i420 --md5 ../film.ivf | cut -c -32)"'
}

project_glib() {
    needs libffi-dev libpcre2-dev zlib1g-dev pkg-config
    from_debian glib2.0
    optimize 'meson setup out --buildtype=release &&
        ninja -C out gio/gio glib/tests/hash glib/tests/gvariant glib/tests/regex glib/tests/mainloop gobject/tests/signals' \
        'out/glib/tests/hash && out/glib/tests/gvariant && out/gio/gio list .'
    tests_of out/glib/libglib-2.0.so 'meson test -C out --no-rebuild regex mainloop signals'
}

# Cargo

# Their tests are programs that run the built command. Cargo would build that again to run them.
optimize_crate() {
    optimize 'cargo build --release --locked' "target/release/$1 $2"
    cargo test --locked --no-run --test "$3"
    cp "target/release/$1" "target/debug/$1.new"
    mv "target/debug/$1.new" "target/debug/$1"
    program=$(find target/debug/deps -name "$3-*" -type f -executable)
    tests_of "target/debug/$1" "CARGO_MANIFEST_DIR=$PWD $program ${4:-}"
}

project_ripgrep() {
    from_crate ripgrep 14.1.1
    optimize_crate rg "--count '\w+_t\b' /usr/include" integration
}

project_fd() {
    from_crate fd-find 10.2.0
    optimize_crate fd "'\.h$' /usr" tests
}

project_hexyl() {
    from_crate hexyl 0.16.0
    optimize_crate hexyl /bin/sh integration_tests
}

project_tokei() {
    from_crate tokei 12.1.2
    optimize 'cargo build --release --locked' 'target/release/tokei /usr/include'
    # Its package comes with no tests of the command.
    cargo build --locked
    tests_of target/release/tokei 'target/debug/tokei src >../expected; target/release/tokei src | cmp - ../expected'
}

# Python extensions

project_ujson() {
    from_pypi ujson==5.10.0 setuptools setuptools_scm wheel pytest
    optimize 'pip install --no-build-isolation --force-reinstall .' 'pytest -q tests -k "encode or dumps"'
    tests_of ../venv/lib/python3*/site-packages/ujson*.so 'pytest -q tests'
}

project_rpds() {
    from_pypi rpds-py==0.22.3 maturin pytest
    optimize 'pip install --no-build-isolation --force-reinstall .' 'pytest -q tests/test_hash_trie_map.py'
    tests_of ../venv/lib/python3*/site-packages/rpds/*.so 'pytest -q tests'
}
