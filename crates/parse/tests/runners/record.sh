#!/bin/bash
# Records the logs beside this script by making real test runners fail, pass and pass on retry.
#
# usage: record.sh [RUNNER...]
#
# Needs a Python with its `test` package; pytest, pytest-xdist, pytest-rerunfailures, pytest-timeout,
# twisted, meson and lit (pip); cargo and cargo-nextest; and Debian's cmake, ninja-build, automake,
# dejagnu, golang-go, mariadb-server, mariadb-test, maven, libsurefire-java, libmaven-compiler-plugin-java,
# libmaven-resources-plugin-java, gradle, ant-optional, junit4 and kconfig-frontends-nox; jest and mocha (npm). Afterwards run
# `BLESS=1 cargo test -p botwatch-parse` and read the changes to logs.expected.
set -u
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
venv=$(python3 -c 'import sys; print(sys.prefix)')
python=$(python3 -c 'import sys; print(sys.base_prefix)')
export PYTHONDONTWRITEBYTECODE=1 COLUMNS=80
# A flaky test fails if this file is missing, and creates it.
export MARK=$work/mark

# record NAME COMMAND...
record() {
  local name=$1
  shift
  rm -f "$MARK"
  "$@" 2>&1 </dev/null | sed -e "s|$work|/build|g" -e "s|$venv|/venv|g" -e "s|$python|/usr|g" \
    -e "s|$HOME|/home/builder|g" -e "s|\b$(hostname)\b|worker|g" -e "s|$(uname -r)|6.1.0|g" >"$out/$name.log"
}

record_python() {
  cat >settings.py <<'END'
import ctypes, faulthandler, json, sys
def load(text):
    try:
        return json.loads(text)
    except ValueError as error:
        raise RuntimeError("the settings are damaged") from error
def peek():
    faulthandler.enable()
    ctypes.string_at(0)
{"chain": lambda: load("{"), "name": lambda: missing, "peek": peek}[sys.argv[1]]()
END
  echo 'def broken(:' >syntax.py
  record python-chain python3 settings.py chain
  record python-name python3 settings.py name
  record python-fatal python3 settings.py peek
  record python-syntax python3 syntax.py
}

record_pytest() {
  mkdir tests
  cat >tests/test_cart.py <<'END'
import pytest
def total(prices):
    return sum(prices) + 1
@pytest.fixture
def database():
    raise ConnectionError("no database at port 5432")
def test_total():
    print("error: this is only output")
    assert total([1, 2]) == 3
class TestCart:
    @pytest.mark.parametrize("item", ["tea", "red - wine"])
    def test_price(self, item):
        {"tea": 2}[item]
def test_saved(database):
    pass
@pytest.mark.xfail(strict=True)
def test_fixed():
    pass
END
  cat >tests/test_good.py <<'END'
import pytest, warnings
def test_error_is_raised():
    with pytest.raises(ValueError):
        int("FAILED")
    warnings.warn("an error is near")
@pytest.mark.xfail(reason="known to fail")
def test_known():
    assert 1 == 2
@pytest.mark.xfail
def test_lucky():
    pass
@pytest.mark.skip(reason="error: no network")
def test_skipped():
    pass
END
  cat >tests/test_flaky.py <<'END'
import os
def test_race():
    seen = os.path.exists(os.environ["MARK"])
    open(os.environ["MARK"], "w").close()
    assert seen
END
  echo 'import missing_module' >tests/test_import.py
  printf 'import ctypes\ndef test_peek():\n    ctypes.string_at(0)\n' >tests/test_crash.py
  printf 'import time\ndef test_slow():\n    time.sleep(9)\n' >tests/test_slow.py
  local both=(tests/test_cart.py tests/test_good.py)
  record pytest pytest "${both[@]}"
  record pytest-quiet pytest -q --tb=no "${both[@]}"
  record pytest-verbose-colour pytest -v --color=yes --tb=short "${both[@]}"
  record pytest-parallel pytest -v -n2 "${both[@]}"
  record pytest-native pytest --tb=native "${both[@]}"
  record pytest-no-summary pytest -rN "${both[@]}"
  record pytest-collection pytest tests/test_import.py
  record pytest-crash pytest -v tests/test_crash.py
  record pytest-crash-parallel pytest -n1 tests/test_crash.py
  record pytest-timeout pytest --timeout=1 tests/test_slow.py
  record pytest-rerun pytest -v --reruns 1 tests/test_flaky.py tests/test_cart.py::test_total
  record passing-pytest pytest -v -rA --xfail-tb tests/test_good.py
  record passing-pytest-rerun pytest -rR --reruns 1 tests/test_flaky.py
  record passing-pytest-rerun-parallel pytest -v -n1 --reruns 1 tests/test_flaky.py
  pytest --junitxml=failing.xml "${both[@]}" >/dev/null
  pytest --junitxml=passing.xml tests/test_good.py >/dev/null
  record junit-pytest cat failing.xml
  record passing-junit-pytest cat passing.xml
}

write_unittests() {
  cat >test_cart.py <<'END'
import unittest
class CartTests(unittest.TestCase):
    def test_total(self):
        self.assertEqual(1 + 2, 4)
    def test_price(self):
        {"tea": 2}["wine"]
    def test_empty(self):
        pass
END
  cat >test_good.py <<'END'
import traceback, unittest
class GoodTests(unittest.TestCase):
    def test_error_is_logged(self):
        try:
            int("x")
        except ValueError:
            traceback.print_exc()
    @unittest.expectedFailure
    def test_known(self):
        self.assertEqual(1, 2)
    @unittest.skip("error: no network")
    def test_skipped(self):
        pass
END
  cat >test_flaky.py <<'END'
import os, unittest
class FlakyTests(unittest.TestCase):
    def test_race(self):
        seen = os.path.exists(os.environ["MARK"])
        open(os.environ["MARK"], "w").close()
        self.assertTrue(seen)
END
  echo 'import missing_module' >test_import.py
}

record_regrtest() {
  write_unittests
  printf 'import ctypes, unittest\nclass T(unittest.TestCase):\n    def test_peek(self):\n        ctypes.string_at(0)\n' >test_crash.py
  printf 'import time, unittest\nclass T(unittest.TestCase):\n    def test_slow(self):\n        time.sleep(9)\n' >test_slow.py
  printf 'import unittest\nclass T(unittest.TestCase):\n    def test_env(self):\n        open("left", "w").close()\n' >test_env.py
  local regrtest=(python3 -m test --testdir "$PWD" --tempdir "$PWD")
  record unittest python3 -m unittest test_cart test_good
  record passing-unittest python3 -m unittest -v test_good
  record regrtest "${regrtest[@]}" test_cart test_good test_import
  record regrtest-rerun "${regrtest[@]}" -j2 -w -W test_cart test_flaky test_good
  record regrtest-crash "${regrtest[@]}" -j2 --timeout 2 --fail-env-changed test_crash test_slow test_env test_good
  record passing-regrtest "${regrtest[@]}" -v test_good test_env
  record passing-regrtest-rerun "${regrtest[@]}" -j2 -w -W test_flaky test_good
}

record_trial() {
  write_unittests
  sed -i 's/^import unittest/from twisted.trial import unittest/' test_cart.py
  # trial cannot report an expected failure of unittest's own kind.
  sed -i '/expectedFailure/,+2d' test_good.py
  export PYTHONPATH=$PWD
  record trial trial test_cart test_good test_import
  record trial-parallel trial -j2 --reporter=text test_cart test_good
  record passing-trial trial test_good
}

write_programs() {
  printf '#include <assert.h>\nint main(void) { int size = 0; assert(size > 0); }\n' >pop.c
  printf '#include <stdio.h>\nint main(void) { puts("error: expected 3 items, found 4"); return 1; }\n' >total.c
  printf '#include <stdio.h>\nint main(void) { puts("a.c:1:2: error: provoked on purpose"); }\n' >good.c
  printf 'int main(void) { return *(volatile int *)0; }\n' >peek.c
  cat >flaky.sh <<'END'
#!/bin/sh
test -e "$MARK" && exit
touch "$MARK"
echo "error: the port is in use"
exit 1
END
  printf '#!/bin/sh\necho 1..3; echo ok 1 - adds; echo not ok 2 - rounds down; echo "# expected 2, got 3"; echo "not ok 3 - carries # TODO later"\n' >sums.tap
  chmod +x flaky.sh sums.tap
}

record_ctest() {
  write_programs
  cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(cart C)
enable_testing()
foreach(name good total pop peek)
  add_executable(${name} ${name}.c)
  add_test(NAME cart.${name} COMMAND ${name})
endforeach()
add_test(NAME slow COMMAND sleep 9)
set_tests_properties(slow PROPERTIES TIMEOUT 1)
add_test(NAME missing COMMAND not-built)
add_test(NAME disabled COMMAND false)
set_tests_properties(disabled PROPERTIES DISABLED ON)
add_test(NAME flaky COMMAND ${CMAKE_SOURCE_DIR}/flaky.sh)
END
  { cmake -B out -G Ninja && ninja -C out; } >/dev/null
  cd out || exit
  record ctest ctest -E flaky
  record ctest-output-parallel ctest -E flaky -j2 --output-on-failure
  record ctest-verbose ctest -E flaky -V -j2
  record ctest-repeat ctest -R 'flaky|total' --repeat until-pass:2 --output-on-failure
  record passing-ctest ctest -R 'good|disabled' -V
  record passing-ctest-repeat ctest -R 'good|flaky' --repeat until-pass:2 --output-on-failure
  ctest -E flaky --output-junit results.xml >/dev/null 2>&1
  record junit-ctest cat results.xml
}

record_automake() {
  write_programs
  cat >configure.ac <<'END'
AC_INIT([cart], [1.0])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
  cat >Makefile.am <<'END'
check_PROGRAMS = good total pop lucky known
lucky_SOURCES = good.c
known_SOURCES = total.c
TESTS = $(check_PROGRAMS) sums.tap hard.sh
XFAIL_TESTS = lucky known
TEST_EXTENSIONS = .tap .sh
TAP_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/tap-driver.sh
END
  printf '#!/bin/sh\necho "cannot open the sample"; exit 99\n' >hard.sh
  chmod +x hard.sh
  { autoreconf -i && ./configure && make good total pop lucky known; } >/dev/null 2>&1
  record automake make check
  record automake-verbose-colour make -j2 check VERBOSE=1 AM_COLOR_TESTS=always
  record passing-automake make check TESTS='good known'
}

record_tap() {
  mkdir t
  cat >t/cart.t <<'END'
use Test::More tests => 3;
ok(1, 'starts empty');
is(1 + 2, 4, 'adds prices');
ok(0);
END
  cat >t/good.t <<'END'
use Test::More tests => 3;
ok(1, 'reports an error: no such file');
TODO: { local $TODO = 'later'; is(1, 2, 'carries'); }
SKIP: { skip 'no network', 1; }
END
  printf 'use Test::More tests => 2;\nok(1);\ndie "no database";\n' >t/dies.t
  cat >cart.test.js <<'END'
const { test, describe } = require('node:test');
const assert = require('node:assert');
describe('cart', () => {
  test('starts empty', () => {});
  test('adds prices', () => assert.strictEqual(1 + 2, 4));
});
END
  record tap perl t/cart.t
  record tap-prove prove
  record tap-prove-verbose prove -v
  record tap-node node --test --test-reporter=tap cart.test.js
  record passing-tap prove -v t/good.t
}

record_meson() {
  write_programs
  cat >meson.build <<'END'
project('cart', 'c')
foreach name : ['good', 'total', 'pop']
  test(name, executable(name, name + '.c'), suite: 'unit')
endforeach
test('slow one', find_program('sleep'), args: '9', timeout: 1)
test('lucky', find_program('true'), should_fail: true)
test('known', find_program('false'), should_fail: true)
test('sums', find_program('sums.tap'), protocol: 'tap')
END
  { meson setup out && ninja -C out; } >/dev/null 2>&1
  record meson meson test -C out
  record meson-errorlogs meson test -C out --print-errorlogs
  record meson-verbose meson test -C out -v -j1
  record passing-meson meson test -C out -v good known
}

record_dejagnu() {
  mkdir -p testsuite/cart.base
  cat >testsuite/cart.base/total.exp <<'END'
pass "cart.base/total.c (test for errors, line 3)"
fail "cart.base/total.c -O2 (test for excess errors)"
unresolved "cart.base/total.c -O2 compilation failed to produce executable"
setup_xfail *-*-*
pass "cart.base/total.exp: rounds down"
fail "cart.base/total.exp: print total (timeout)"
END
  cat >testsuite/cart.base/good.exp <<'END'
pass "cart.base/good.c (test for errors, line 3)"
setup_xfail *-*-*
fail "cart.base/good.c carries"
setup_kfail cart/12 *-*-*
fail "cart.base/good.c borrows"
unsupported "cart.base/good.c network"
END
  echo 'no_such_command' >testsuite/cart.base/broken.exp
  export USER=builder DEJAGNU=/dev/null
  record dejagnu runtest --tool cart --srcdir testsuite
  record passing-dejagnu runtest --tool cart --srcdir testsuite --all good.exp
}

record_go() {
  mkdir cart good peek slow broken flaky
  printf 'module example.org/shop\ngo 1.19\n' >go.mod
  cat >cart/cart_test.go <<'END'
package cart
import "testing"
func TestEmpty(t *testing.T) { t.Log("error: only a note") }
func TestTotal(t *testing.T) { t.Parallel(); t.Errorf("total = %d, want %d", 4, 3) }
func TestPrice(t *testing.T) {
	t.Run("tea", func(t *testing.T) {})
	t.Run("red wine", func(t *testing.T) { t.Parallel(); t.Fatal("no such item") })
}
END
  printf 'package good\nimport "testing"\nfunc TestError(t *testing.T) { t.Log("error: only a note") }\nfunc TestSkip(t *testing.T) { t.Skip("no network") }\n' >good/good_test.go
  printf 'package peek\nimport "testing"\nfunc top(s []int) int { return s[3] }\nfunc TestPeek(t *testing.T) { top(nil) }\n' >peek/peek_test.go
  printf 'package slow\nimport ("testing"; "time")\nfunc TestSlow(t *testing.T) { time.Sleep(time.Minute) }\n' >slow/slow_test.go
  printf 'package broken\nimport "testing"\nfunc TestBroken(t *testing.T) { missing() }\n' >broken/broken_test.go
  printf 'package main\ntype cart struct{ size int }\nfunc (c *cart) pop() int { return c.size }\nfunc main() { var c *cart; println(c.pop()) }\n' >main.go
  record go go test -count=1 ./cart ./good ./peek ./broken
  record go-verbose go test -count=1 -v ./cart ./good ./peek
  record go-json go test -count=1 -json ./cart ./good ./peek
  record go-timeout go test -v -timeout 1s ./slow
  record go-panic go run main.go
  record passing-go go test -count=1 -v ./good
}

record_cargo() {
  mkdir src
  printf '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n' >Cargo.toml
  cat >src/lib.rs <<'END'
/// ```
/// assert_eq!(cart::total(&[1]), 1);
/// ```
pub fn total(prices: &[u32]) -> u32 { prices.iter().sum::<u32>() + 1 }
#[cfg(test)]
mod tests {
    #[test] fn adds() { assert_eq!(super::total(&[1, 2]), 3); }
    #[test] fn parses() -> Result<(), std::num::ParseIntError> { "x".parse::<u32>().map(drop) }
    #[test] #[should_panic] fn refuses() {}
    #[test] #[should_panic] fn good_panic() { panic!("on purpose"); }
    #[test] #[ignore] fn good_but_slow() {}
    #[test] fn flaky() {
        let mark = std::env::var("MARK").unwrap();
        let seen = std::path::Path::new(&mark).exists();
        std::fs::write(mark, "").unwrap();
        assert!(seen);
    }
}
END
  echo 'fn main() { let top: Option<u32> = std::env::args().nth(9).map(|_| 1); top.unwrap(); }' >src/main.rs
  export RUST_BACKTRACE=0
  record cargo cargo test --no-fail-fast -- --skip flaky
  record cargo-quiet-backtrace env RUST_BACKTRACE=1 cargo test -q --lib -- --skip flaky
  record cargo-nocapture-colour cargo test --color always --lib -- --skip flaky --nocapture --color always --test-threads 1
  record cargo-nextest cargo nextest run --no-fail-fast --retries 1
  record rust-panic cargo run -q
  record passing-cargo cargo test --lib good -- --nocapture
  record passing-cargo-nextest-retry cargo nextest run --retries 1 flaky good
  echo 'pub fn size() -> u32 { let unused = 1; missing + "1" } pub fn name() -> u32 { "a" }' >>src/lib.rs
  record rustc cargo build
  record rustc-short cargo build --message-format short
}

record_mtr() {
  local tests
  tests=$(dirname "$(find /usr/share -name mariadb-test-run.pl -print -quit)")
  mkdir -p cart
  echo 'SELECT 1 + 2;' | tee cart/total.test >cart/good.test
  printf 'SELECT 1 + 2;\n1 + 2\n3\n' >cart/good.result
  printf 'SELECT 1 + 2;\n1 + 2\n4\n' >cart/total.result
  echo 'SELECT * FROM prices;' >cart/price.test
  cat >cart/flaky.test <<'END'
--exec sh -c 'test -e $MARK || { touch $MARK; exit 1; }'
END
  touch cart/price.result cart/flaky.result
  local mtr=(perl mariadb-test-run.pl --vardir="$PWD/var" --suite="$PWD/cart" --force --max-test-fail=0)
  cd "$tests" || exit
  record mtr "${mtr[@]}" good price total
  record mtr-retry-parallel "${mtr[@]}" --parallel=2 --retry=2 flaky good total
  record passing-mtr "${mtr[@]}" good
}

record_lit() {
  write_programs
  printf 'import lit.formats, os\nconfig.name = "Demo"\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = [".test"]\nconfig.environment["MARK"] = os.environ["MARK"]\n' >lit.cfg
  printf '# ALLOW_RETRIES: 2\n# RUN: %%S/flaky.sh\n' >flaky.test
  echo '# RUN: true' >good.test
  record passing-lit-retry lit -v .
  record passing-lit-retry-summary lit -sv --show-flakypass .
  echo '# RUN: diff %s %S/good.test' >bad.test
  lit --xunit-xml-output results.xml . >/dev/null
  record junit-lit cat results.xml
}

write_java() {
  mkdir -p src/test/java/shop
  cat >src/test/java/shop/CartTest.java <<'END'
package shop;
import static org.junit.Assert.assertEquals;
import org.junit.Test;
public class CartTest {
    @Test public void empty() { assertEquals(0, 0); }
    @Test public void total() { assertEquals(3, 2 + 2); }
    @Test public void price() { throw new IllegalStateException("tea has no price"); }
}
END
}

break_java() {
  echo 'package shop; class Till { int sum() { return missing; } }' >src/test/java/shop/Till.java
}

record_maven() {
  write_java
  # Offline, Maven can use only the versions that Debian packages.
  plugin() {
    local version
    version=$(basename -a "/usr/share/maven-repo/org/apache/maven/plugins/maven-$1-plugin"/[0-9]* | sort -V | tail -1)
    echo "<plugin><artifactId>maven-$1-plugin</artifactId><version>$version</version></plugin>"
  }
  cat >pom.xml <<END
<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>cart</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins>$(plugin resources)$(plugin compiler)$(plugin surefire)</plugins></build></project>
END
  cp -rL /usr/share/maven-repo repository
  local mvn=(mvn --batch-mode --offline -Dmaven.repo.local=repository test)
  record maven "${mvn[@]}"
  record passing-maven "${mvn[@]}" -Dtest='CartTest#empty'
  cat >src/test/java/shop/RaceTest.java <<'END'
package shop;
public class RaceTest {
    @org.junit.Test public void race() throws Exception {
        org.junit.Assert.assertFalse("lost the race", new java.io.File(System.getenv("MARK")).createNewFile());
    }
}
END
  record passing-maven-rerun "${mvn[@]}" -Dtest=RaceTest -Dsurefire.rerunFailingTestsCount=1
  break_java
  record maven-compile "${mvn[@]}"
}

record_gradle() {
  write_java
  cat >build.gradle <<'END'
apply plugin: 'java'
dependencies { testCompile files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
test.testLogging.exceptionFormat = findProperty('format') ?: 'short'
END
  local gradle=(gradle --offline --no-daemon --console=plain --gradle-user-home home test)
  record gradle "${gradle[@]}"
  record gradle-full "${gradle[@]}" -Pformat=full
}

record_ant() {
  write_java
  cat >build.xml <<'END'
<project default="test"><target name="test">
<path id="all"><pathelement path=".:/usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar"/></path>
<javac srcdir="src" destdir="." classpathref="all" includeantruntime="false"/>
<junit haltonfailure="no" failureproperty="failed" fork="yes"><classpath refid="all"/>
<formatter type="${format}" usefile="false"/><test name="shop.CartTest"/></junit>
<fail if="failed"/></target></project>
END
  record ant ant -Dformat=plain
  record ant-brief ant -Dformat=brief
  break_java
  record ant-compile ant
}

write_javascript() {
  echo '{}' >package.json
  cat >cart.test.js <<'END'
const assert = require('assert');
describe('cart', () => {
  it('starts empty', () => console.log('Error: only a message'));
  it('adds prices', () => assert.strictEqual(2 + 2, 3));
  describe('with tea', () => {
    it('has a price: any', () => { throw new TypeError('tea has no price'); });
  });
});
END
}

record_jest() {
  write_javascript
  record passing-jest jest -t 'starts empty'
  echo "test('rounds', () => expect(1.5).toBe(2));" >round.test.js
  echo "require('./till');" >till.test.js
  record jest jest --runInBand
  record jest-verbose-colour jest --runInBand --verbose --colors
}

record_mocha() {
  write_javascript
  record passing-mocha mocha cart.test.js -f 'starts empty'
  record mocha mocha cart.test.js
  record mocha-dot mocha cart.test.js --reporter dot
}

record_configure() {
  printf 'AC_INIT([cart], [1])\nAC_PROG_CC\nAC_MSG_CHECKING([for tea])\nAC_MSG_ERROR([libtea 2 is required])\n' >configure.ac
  autoconf
  record autoconf ./configure
  record autoconf-compiler ./configure CC=false
  printf "project('cart', 'c')\ndependency('tea')\n" >meson.build
  record meson-setup meson setup build
  printf 'source "drivers/Kconfig"\n' >Kconfig
  record kconfig kconfig-conf --alldefconfig Kconfig
}

runners=("$@")
[ $# -gt 0 ] || runners=(python pytest regrtest trial ctest automake tap meson dejagnu go cargo mtr lit
  maven gradle ant jest mocha configure)
for runner in "${runners[@]}"; do
  mkdir "$work/$runner"
  (cd "$work/$runner" && "record_$runner")
done
