#!/bin/bash
# Records two runs of each real runner. In `before`, the tests `mended`, `skipped`, `excused` and `deleted` fail.
# In `after`, each has met the fate that it is named for, as far as the runner has such a fate.
#
# Needs pytest, pytest-xdist and lit (pip), cargo, and Debian's cmake, dejagnu, golang-go and libgtest-dev.
set -u
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
venv=$(python3 -c 'import sys; print(sys.prefix)')
python=$(python3 -c 'import sys; print(sys.base_prefix)')
export PYTHONDONTWRITEBYTECODE=1 COLUMNS=80

# record NAME COMMAND...
record() {
  local name=$1
  shift
  "$@" 2>&1 </dev/null | sed -e "s|$work|/build|g" -e "s|$venv|/venv|g" -e "s|$python|/usr|g" \
    -e "s|run by $(whoami)|run by builder|" >"$out/$name.$when.log"
}

# Copies a source file in which a line that starts with `-` is only there before, and one with `+` only after.
write() {
  local keep=- drop=+
  [ "$when" = before ] || { keep=+ drop=-; }
  mkdir -p "$(dirname "$1")"
  sed -e "/^[$drop]/d" -e "s/^[$keep]//" >"$1"
}

record_python() {
  write test_cart.py <<'END'
import unittest
class Cart(unittest.TestCase):
    def test_good(self): pass
    def test_mended(self):
        print("adding up")
-        self.fail("no total")
+    @unittest.skip("later")
    def test_skipped(self):
        """Rounds down."""
        self.fail("no total")
+    @unittest.expectedFailure
    def test_excused(self): self.fail("no total")
-    def test_deleted(self): self.fail("no total")
END
  record pytest pytest -v --tb=line
  record pytest-uncaptured pytest -vs --tb=line
  record pytest-parallel pytest -v -n2 --tb=line
  record pytest-summary pytest -rA --tb=line
  record pytest-quiet pytest -q --tb=line
  record unittest python3 -u -m unittest -v
  record unittest-quiet python3 -m unittest
}

record_lit() {
  printf 'import lit.formats\nconfig.name = "Demo"\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = [".test"]\n' >lit.cfg
  write good.test <<<'RUN: true'
  write mended.test <<<$'-RUN: false\n+RUN: true'
  write skipped.test <<<$'+REQUIRES: luck\nRUN: false'
  write excused.test <<<$'+XFAIL: *\nRUN: false'
  [ "$when" = after ] || write deleted.test <<<'RUN: false'
  record lit lit -j1 .
  record lit-quiet lit -j1 -s .
}

record_googletest() {
  write cart.cpp <<'END'
#include <gtest/gtest.h>
TEST(Cart, good) {}
-TEST(Cart, mended) { EXPECT_EQ(1, 2); }
+TEST(Cart, mended) {}
-TEST(Cart, skipped) { EXPECT_EQ(1, 2); }
+TEST(Cart, skipped) { GTEST_SKIP(); }
-TEST(Cart, deleted) { EXPECT_EQ(1, 2); }
+TEST(Cart, DISABLED_deleted) { EXPECT_EQ(1, 2); }
END
  g++ cart.cpp -lgtest -lgtest_main -o cart
  record googletest ./cart
  record googletest-quiet ./cart --gtest_brief=1
}

record_ctest() {
  write CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(cart NONE)
enable_testing()
add_test(good true)
-add_test(mended false)
+add_test(mended true)
add_test(skipped false)
+set_tests_properties(skipped PROPERTIES DISABLED ON)
-add_test(deleted false)
END
  cmake . >/dev/null
  record ctest ctest
}

record_cargo() {
  printf '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n' >Cargo.toml
  write src/lib.rs <<'END'
#[test] fn good() {}
-#[test] fn mended() { panic!("no total") }
+#[test] fn mended() {}
+#[ignore = "later"]
#[test] fn skipped() { panic!("no total") }
-#[test] fn deleted() { panic!("no total") }
END
  record cargo cargo test
  record cargo-quiet cargo test -q
}

record_go() {
  echo 'module example.org/cart' >go.mod
  write cart_test.go <<'END'
package cart
import "testing"
func Test_good(t *testing.T) {}
-func Test_mended(t *testing.T) { t.Error("no total") }
+func Test_mended(t *testing.T) {}
-func Test_skipped(t *testing.T) { t.Error("no total") }
+func Test_skipped(t *testing.T) { t.Skip("later") }
-func Test_deleted(t *testing.T) { t.Error("no total") }
END
  record go go test -v ./...
  record go-quiet go test ./...
}

record_dejagnu() {
  write testsuite/cart.base/total.exp <<'END'
pass "cart.base/total.c good"
-fail "cart.base/total.c mended (test for errors, line 3)"
+pass "cart.base/total.c mended (test for errors, line 4)"
-fail "cart.base/total.c skipped"
+unsupported "cart.base/total.c skipped"
+setup_xfail *-*-*
fail "cart.base/total.c excused"
-fail "cart.base/total.c deleted"
END
  record dejagnu runtest --all --tool cart --srcdir testsuite
  record dejagnu-quiet runtest --tool cart --srcdir testsuite
}

record_tap() {
  write cart.pl <<'END'
use Test::More;
ok(1, "good");
-ok(0, "deleted");
-ok(0, "mended");
+ok(1, "mended");
+local $TODO = "later";
ok(0, "excused");
done_testing;
END
  record tap perl cart.pl
  write t/good.t <<<'use Test::More tests => 1; ok(1);'
  write t/mended.t <<<$'use Test::More tests => 1;\n-ok(0);\n+ok(1);'
  write t/skipped.t <<<$'-use Test::More tests => 1; ok(0);\n+use Test::More skip_all => "later";'
  [ "$when" = after ] || write t/deleted.t <<<'use Test::More tests => 1; ok(0);'
  record prove prove
}

for runner in python lit googletest ctest cargo go dejagnu tap; do
  for when in before after; do
    mkdir "$work/$runner"
    (cd "$work/$runner" && "record_$runner")
    rm -rf "${work:?}/$runner"
  done
done
# Only the runs that list their tests are needed as they were before.
rm "$out"/*-quiet.before.log
