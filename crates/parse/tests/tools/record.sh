#!/bin/bash
# Records the logs beside this script by making real tools fail.
#
# Needs lit 23 and psutil (pip), and Debian's clang, lld, llvm, llvm-N-tools, libclang-rt-N-dev, g++,
# ninja-build, cmake, make and libgtest-dev. Afterwards run `BLESS=1 cargo test -p botwatch-parse`
# and read the changes to the .expected files.
set -u
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$(llvm-config --bindir):$PATH
lit_home=$(dirname "$(dirname "$(command -v lit)")")
mkdir -p "$work"/llvm/{lib,test,unittests}
cd "$work" || exit

# record NAME COMMAND...
record() {
  local name=$1
  shift
  "$@" 2>&1 | sed -e "s|$work|/build|g" -e "s|$lit_home|/venv|g" >"$out/$name.log"
}

# Tests

cat >llvm/lib/Stack.cpp <<'END'
#include <cassert>
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>
namespace demo {
struct Stack {
  int *Items = new int[2];
  int Size = 0;
  int pop() { assert(Size > 0 && "pop from an empty stack"); return Items[--Size]; }
  int top() { delete[] Items; return Items[0]; }
  int peek() { return Items[1] ? 1 : 0; }
  int grow() { Size = INT_MAX; return ++Size; }
  void push() { ++Size; }
};
void leak() { new Stack; }
} // namespace demo
int main(int, char **Args) {
  std::string What = Args[1];
  demo::Stack S;
  if (What == "pop") return S.pop();
  if (What == "top") return S.top();
  if (What == "peek") return S.peek();
  if (What == "grow") return S.grow();
  if (What == "leak") demo::leak();
  if (What == "throw") return std::vector<int>().at(3);
  if (What == "null") { S.Items = nullptr; return S.peek(); }
  if (What == "race") { std::thread T([&] { S.push(); }); S.push(); T.join(); }
  delete[] S.Items;
}
END
clang++ -g "$work/llvm/lib/Stack.cpp" -o stack
g++ -g llvm/lib/Stack.cpp -o stack-gcc

cat >llvm/test/lit.cfg <<END
import lit.formats
config.name = "Demo"
config.suffixes = [".test", ".c"]
external = "external" in lit_config.params
config.test_format = lit.formats.ShTest(execute_external=external, force_execute_external=external)
config.environment["PATH"] = "$work:$PATH"
END
cd llvm/test || exit
printf 'RUN: true\n' >passes.test
printf 'RUN: false\nXFAIL: *\n' >expected.test
printf 'RUN: not --crash stack pop\n' >expected-crash.test
printf 'REQUIRES: nothing\nRUN: true\n' >unsupported.test
printf 'RUN: true\nXFAIL: *\n' >xpass.test
printf 'No commands here.\n' >unresolved.test
printf 'RUN: sleep 30\n' >slow.test
printf 'RUN: false\nALLOW_RETRIES: 2\n' >retried.test
printf 'RUN: stack pop\n' >asserts.test
printf 'RUN: ls missing.txt\n' >missing.test
printf 'RUN: not --crash stack pop\nRUN: echo one | FileCheck %%s\nCHECK: two\n' >second-run.test
printf 'RUN: echo "LLVM ERROR: no" | FileCheck %%s\nCHECK: LLVM ERROR: yes\n' >echoed.test
printf 'RUN: not --crash stack pop 2>&1 | FileCheck %%s\nCHECK: fine\n' >hidden.test
printf '// RUN: clang -cc1 -verify %%s\n// expected-no-diagnostics\nint x = y;\n' >verify.c
cd "$work" || exit
record lit-internal lit -v -j1 --order=lexical --timeout 3 --time-tests llvm/test
record lit-external lit -sv -j1 --order=lexical --timeout 3 -Dexternal llvm/test
passing=(-j1 --order=lexical --filter 'passes|expected|unsupported' llvm/test)
record passing-lit lit -v --time-tests --show-xfail --show-unsupported "${passing[@]}"
record passing-lit-all lit -a "${passing[@]}"

cat >llvm/unittests/StackTest.cpp <<'END'
#include <cassert>
#include <gtest/gtest.h>
TEST(Stack, Adds) { EXPECT_EQ(1 + 1, 2); }
TEST(Stack, Counts) { int Size = 3; EXPECT_EQ(Size, 4); }
TEST(Stack, Empties) { bool Empty = false; EXPECT_TRUE(Empty); }
TEST(Queue, Pops) { int Size = 0; assert(Size > 0 && "pop from an empty queue"); }
END
g++ llvm/unittests/StackTest.cpp -o llvm/unittests/StackTests -lgtest -lgtest_main
printf 'import lit.formats\nconfig.name = "Demo-Unit"\nconfig.test_format = lit.formats.GoogleTest(".", "Tests")\n' \
  >llvm/unittests/lit.cfg
record googletest llvm/unittests/StackTests --gtest_filter='Stack.*'
record lit-googletest lit -v -j2 --order=lexical llvm/unittests

# Crashes

record assert-gcc ./stack-gcc pop
record exception ./stack throw
for pair in address:top address:null address:leak memory:peek undefined:grow thread:race; do
  clang++ -g -fsanitize="${pair%:*}" "$work/llvm/lib/Stack.cpp" -o sanitized
  record "sanitizer-${pair/:/-}" setarch -R ./sanitized "${pair#*:}"
done
printf 'void f(void) {\n#pragma clang __debug crash\n}\n' >crash.c
record clang-crash clang -fno-crash-diagnostics -c crash.c
printf '#pragma clang __debug llvm_fatal_error\n' >fatal.c
record clang-fatal clang -fno-crash-diagnostics -c fatal.c
cat >select.ll <<'END'
declare i32 @llvm.x86.bmi.pdep.32(i32, i32)
define i32 @f(i32 %a) {
  %r = call i32 @llvm.x86.bmi.pdep.32(i32 %a, i32 5)
  ret i32 %r
}
END
record llc-select llc -mtriple=aarch64 select.ll
record llc-select-unsymbolized env LLVM_DISABLE_SYMBOLIZATION=1 llc -mtriple=aarch64 select.ll
printf 'define i32 @f() {\n  %%a = add i32 %%b, 1\n  %%b = add i32 %%a, 1\n  ret i32 %%a\n}\n' >broken.ll
record opt-verifier opt -disable-verify -passes=verify -disable-output broken.ll
cat >broken.mir <<'END'
---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    $eax = MOV32rr $ecx
...
END
record llc-verifier llc -mtriple=x86_64 -run-pass=none -verify-machineinstrs broken.mir

# Builds

printf 'struct Use { int Id; };\ninline int next(Use U) { return U.Next; }\n' >llvm/lib/Use.h
printf '#include "Use.h"\n' | tee llvm/lib/A.cpp >llvm/lib/B.cpp
printf 'int f() { int Unused; return 0; }\n' >llvm/lib/Warns.cpp
printf '#include "Gone.h"\n' >llvm/lib/Includes.cpp
printf 'namespace demo { int gone(int); }\nint main() { return demo::gone(1); }\n' >llvm/lib/Main.cpp
printf 'def A : Missing;\n' >llvm/lib/Regs.td

# build COMPILER LINKER
build() {
  cat >build.ninja <<END
rule cxx
  command = $1 -Wall -Werror -fdiagnostics-color=always -c $work/\$in -o \$out
rule link
  command = $1 -fuse-ld=$2 \$in -o \$out
rule tblgen
  command = llvm-tblgen \$in -o \$out
build A.cpp.o: cxx llvm/lib/A.cpp
build B.cpp.o: cxx llvm/lib/B.cpp
build Warns.cpp.o: cxx llvm/lib/Warns.cpp
build Includes.cpp.o: cxx llvm/lib/Includes.cpp
build Main.cpp.o: cxx llvm/lib/Main.cpp
build bin/main: link Main.cpp.o
build Regs.inc: tblgen llvm/lib/Regs.td
END
  CLICOLOR_FORCE=1 LC_ALL=C.UTF-8 ninja -j1 -k0
}
record ninja-clang-lld build clang++ lld
record ninja-gcc-bfd build g++ bfd
record ninja-gcc-gold build g++ gold
record ninja-unknown ninja check-nothing
record disk-full clang++ -c llvm/lib/Main.cpp -o /dev/full

printf 'cmake_minimum_required(VERSION 3.20)\nproject(Demo CXX)\nadd_library(Demo llvm/lib/A.cpp)\n' >CMakeLists.txt
cmake -B made >/dev/null
record make env LC_ALL=C make -C made
printf 'target_link_libraries(Absent PRIVATE Demo)\n' >>CMakeLists.txt
record cmake cmake -B configured
printf 'cmake_minimum_required(VERSION 3.20)\nproject(Demo CXX)\ninclude(CheckCXXSourceCompiles)
check_cxx_source_compiles("no" HAS_NO)\nadd_library(Demo llvm/lib/Warns.cpp)
target_compile_options(Demo PRIVATE -Wall -Werror=date-time)\n' >CMakeLists.txt
record passing-build sh -c 'cmake -GNinja -B passing && ninja -v -C passing'
