//! Function names, spelled alike whichever compiler or symbolizer printed them.

use std::borrow::Cow;

use crate::pattern::{ends_with_any, regex};

const ANONYMOUS: &[&str] = &[
    "(anonymous namespace)::",
    "{anonymous}::",
    "`anonymous namespace'::",
    "`anonymous-namespace'::",
    "(anonymous)::",
];

/// What follows the parameters of the function that a lambda was written in.
const LAMBDAS: &[&str] = &["::'lambda", "::$_", "::{lambda"];

/// The qualified name alone: no return type, template arguments, parameters or lambda.
pub(crate) fn function_name(symbol: &str) -> String {
    let mut text = demangled(symbol.trim()).into_owned();
    for noise in ANONYMOUS
        .iter()
        .chain(&["decltype(auto) ", "non-virtual thunk to "])
    {
        if text.contains(noise) {
            text = text.replace(noise, "");
        }
    }
    let mut name = String::new();
    let mut depth = 0usize;
    for (at, c) in text.char_indices() {
        match c {
            _ if depth == 0 && ends_with_any(&name, &["::operator"]) || name == "operator" => {
                if c.is_ascii_alphanumeric() || c == '_' {
                    name.push(c);
                    continue;
                }
                name.push_str(operator(&text[at..]));
                break;
            }
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            '(' => break,
            ' ' if matches!(text[at..].trim_start().as_bytes(), [] | [b'(' | b'[', ..]) => break,
            ' ' | '*' | '&' => name.clear(),
            '`' | '\'' => {}
            _ => name.push(c),
        }
    }
    // MSVC names a lambda `f::<lambda_1>::operator()`, and a symbol may end `@plt` or `.cold`.
    let end = [name.find("::::"), name.find("::$_"), name.find(['@', '.'])]
        .into_iter()
        .flatten()
        .min();
    name.truncate(end.unwrap_or(name.len()));
    name
}

/// A function's parameters, as far as all platforms spell them alike: without template arguments, namespaces or the
/// widths of integers.
pub(crate) fn parameters(symbol: &str) -> Option<String> {
    let (mut depth, mut outer) = (0usize, String::new());
    let symbol = ANONYMOUS
        .iter()
        .fold(symbol.to_owned(), |text, it| text.replace(it, ""));
    for c in symbol[symbol.find('(')?..].chars() {
        match c {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outer.push(c),
            _ => {}
        }
    }
    let unshared = regex!(r"\w+::|\b(?:class|struct|enum|union|void|__ptr64|__cdecl)\b");
    let integer = regex!(r"\b(?:(?:unsigned|signed|short|long|int|__int64)\b ?)+");
    let outer = unshared.replace_all(&outer, "");
    Some(integer.replace_all(&outer, "int").replace(' ', ""))
}

/// The operator's own characters, from text that starts with them.
fn operator(text: &str) -> &str {
    let end = if text.starts_with("()") {
        Some(2)
    } else {
        text.find('(')
    };
    text[..end.unwrap_or(text.len())].trim_end()
}

/// For a thunk such as `callback_fn<f(int)::$_0>`, the function that holds the lambda.
pub(crate) fn lambda_owner(symbol: &str) -> Option<String> {
    let end = LAMBDAS.iter().filter_map(|mark| symbol.find(mark)).min()?;
    let mut depth = 0usize;
    let start = symbol[..end].rfind(|c| {
        match c {
            ')' | '>' => depth += 1,
            '(' | '<' | ',' if depth == 0 => return true,
            '(' | '<' => depth -= 1,
            _ => {}
        }
        false
    })?;
    Some(function_name(&symbol[start + 1..end]))
}

/// The last `count` parts of a qualified name.
pub(crate) fn tail(name: &str, count: usize) -> &str {
    name.rmatch_indices("::")
        .nth(count - 1)
        .map_or(name, |(at, _)| &name[at + 2..])
}

/// Whether two names can be one function. Inlined frames are often printed without their scope.
pub(crate) fn same_function(a: &str, b: &str) -> bool {
    a.rsplit("::").zip(b.rsplit("::")).all(|(a, b)| a == b)
}

/// Undoes Itanium mangling, with or without Mach-O's extra underscore.
pub(crate) fn demangled(symbol: &str) -> Cow<'_, str> {
    /// Back-references let a short name expand without bound.
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 4096 {
                Err(std::fmt::Error)
            } else {
                Ok(())
            }
        }
    }
    if !symbol.starts_with("_Z") && !symbol.starts_with("__Z") {
        return symbol.into();
    }
    let mut name = Bounded(String::new());
    if let Ok((parsed, _)) = cpp_demangle::Symbol::with_tail(symbol.as_bytes()) {
        // A name that was cut short still starts with the function.
        let _ = parsed.structured_demangle(&mut name, &cpp_demangle::DemangleOptions::new());
    }
    if name.0.is_empty() {
        symbol.into()
    } else {
        name.0.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_qualified_name() {
        for (printed, expected) in [
            ("llvm::A::run(llvm::Function&) const", "llvm::A::run"),
            (
                "bool (anonymous namespace)::A<int, B<c>>::f<(x)1>(int) (.cold)",
                "A::f",
            ),
            (
                "public: class llvm::B * __cdecl llvm::A::f(void)",
                "llvm::A::f",
            ),
            (
                "T& llvm::V<T>::operator[](size_type) [with T = int]",
                "llvm::V::operator[]",
            ),
            (
                "llvm::operator<<(llvm::raw_ostream&, int)",
                "llvm::operator<<",
            ),
            ("operator new(unsigned long)", "operator new"),
            ("llvm::A::f(int)::$_0::operator()(int) const", "llvm::A::f"),
            ("llvm::A::f::<lambda_1>::operator()", "llvm::A::f"),
            ("llvm::name[abi:cxx11](int)", "llvm::name"),
            ("_ZN4llvm1A1fEi", "llvm::A::f"),
            ("__libc_start_main@GLIBC_2.2.5", "__libc_start_main"),
        ] {
            assert_eq!(function_name(printed), expected, "{printed}");
        }
    }

    #[test]
    fn a_thunk_names_the_function_that_holds_its_lambda() {
        let thunk =
            "void llvm::function_ref<void (int)>::callback_fn<a::B::f(C<d, e>&)::$_1>(long)";
        assert_eq!(lambda_owner(thunk).as_deref(), Some("a::B::f"));
    }
}
