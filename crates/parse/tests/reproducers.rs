//! A reproducer is the command's input, under the input's name.

use botwatch_parse::{input_name, scan_text};

use super::*;

const IR: &str = "define void @input() {\n  ret void\n}";
const OTHER_IR: &str = "define void @other() {\n  ret void\n}";
const PROGRAM: &str = "int main() { return 1; }";

#[test]
fn the_input_is_named_wherever_the_command_has_it() {
    for (command, name) in [
        ("opt -passes=gvn in.ll -S", Some("in.ll")),
        ("opt -S -o out.ll in.ll", Some("in.ll")),
        ("opt -S -o=out.ll /tmp/work/in.ll", Some("in.ll")),
        ("llc >out.s <in.ll", Some("in.ll")),
        (
            "clang -cc1 -main-file-name a.c -o a.s \"a-12.v2.c\"",
            Some("a-12.v2.c"),
        ),
        (
            "clang -S -emit-llvm -o - in.c | opt -o out.ll",
            Some("in.c"),
        ),
        ("llc in.bc -o out.s", None),
    ] {
        assert_eq!(input_name(command), name, "{command}");
    }
}

#[test]
fn neither_an_output_nor_a_fix_is_taken_for_the_input_wherever_it_stands() {
    let block = |text: &str| format!("```\n{text}\n```\n\n");
    let fix = block("if (!V)\n  return nullptr;");
    for (tool, name, input) in [("opt", "in.ll", IR), ("clang", "in.c", PROGRAM)] {
        let crash = block(&format!(
            "$ {tool} -S -o out.ll {name}\n{tool}: /s/llvm/lib/IR/Use.cpp:7: void f(): Assertion `V' failed."
        ));
        for other in [
            block(&format!("$ cat out.ll\n{OTHER_IR}")),
            block(&format!(
                "$ old/bin/llvm-as {name}\n$ llc -O0 {name}\n; ModuleID = 'a'\n{OTHER_IR}"
            )),
            block(&format!(
                "; *** IR Dump After GVNPass on other ***\n{OTHER_IR}"
            )),
            format!("The output is:\n{}", block(OTHER_IR)),
            format!("out.ll so far:\n{}", block(OTHER_IR)),
            format!("Here is `/tmp/out.ll`.\n\n{}", block(OTHER_IR)),
            format!("This fixes it for me:\n{fix}"),
            format!("A possible fix would be:\n\n{fix}"),
        ] {
            let found = |text: String| scan_text(&text, &LLVM).reproducer.unwrap().input;
            assert_eq!(found(format!("{crash}{other}")), None, "{other}");
            for shown in [
                format!("It dies on:\n{}", block(input)),
                format!("{name}:\n{}", block(input)),
                block(&format!("$ cat {name}\n{input}")),
            ] {
                for parts in [
                    [&other, &shown, &crash],
                    [&shown, &other, &crash],
                    [&crash, &other, &shown],
                    [&other, &crash, &shown],
                ] {
                    let text = String::from_iter(parts.map(String::as_str));
                    assert_eq!(found(text.clone()).as_deref(), Some(input), "{text}");
                }
            }
        }
    }
}

#[test]
fn of_a_program_and_its_ir_the_input_is_the_one_that_the_command_reads() {
    for (command, input) in [("clang -O2 -c a.c", PROGRAM), ("clang -O2 -c a.ll", IR)] {
        let text = format!(
            "```\n{IR}\n```\nFrom\n```\n{PROGRAM}\n```\nThen\n```\n$ {command}\n\
             clang: /s/llvm/lib/IR/Use.cpp:7: void f(): Assertion `V' failed.\n```\n"
        );
        let reproducer = scan_text(&text, &LLVM).reproducer.unwrap();
        assert_eq!(reproducer.input.as_deref(), Some(input), "{command}");
    }
}

#[test]
fn the_block_that_is_labelled_with_the_inputs_name_is_the_input() {
    let text = format!(
        "```\n$ opt -passes=foo in.ll\nopt: /s/llvm/lib/IR/Use.cpp:7: void f(): Assertion `V' failed.\n```\n\
         works.ll:\n```\n{OTHER_IR}\n```\n**in.ll**:\n```llvm\n{IR}\n```\n"
    );
    let reproducer = scan_text(&text, &LLVM).reproducer.unwrap();
    assert_eq!(reproducer.input.as_deref(), Some(IR));
}
