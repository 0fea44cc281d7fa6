//! Tests, markers and stubs in Python, by the rules of pytest and unittest.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::lexer::TokenKind;
use super::outline::{Owner, SkipMarker, SourceOutline, is_left_to_subclasses};
use super::token_list::TokenList;

/// Words in the name of a base class whose subclasses may hold tests.
const TEST_BASE_WORDS: &[&str] = &["Test", "Case", "Base", "Abstract", "Mixin"];

/// A `def` or a `class`.
struct Definition {
    /// The token of its first decorator, or else its own first token.
    start: usize,
    /// The token `def` or `class`.
    keyword: usize,
    body: Range<usize>,
    /// The index of the definition that it is nested in.
    parent: Option<usize>,
}

/// What holds for the definitions directly inside a module, class or function.
#[derive(Clone, Copy)]
struct Scope<'a> {
    /// A runner collects the tests here.
    collects_tests: bool,
    /// `None` in a protocol, whose methods only declare their types.
    owner: Option<Owner<'a>>,
}

/// Finds the tests, skip markers and stubs in a Python file.
pub(super) fn outline<'a>(source: &TokenList<'a>) -> SourceOutline<'a> {
    let mut outline = SourceOutline::default();
    outline.add_markers(source, marker);
    let definitions = definitions(source);
    let name = |definition: &Definition| source.text_at(definition.keyword + 1);
    let is_class = |definition: &Definition| source.text_at(definition.keyword) == "class";
    let bases = |class: &Definition| {
        // What is in square brackets is a type's argument, and no base.
        let open = (class.keyword + 2..class.body.start).find(|&at| source.text_at(at) == "(");
        let tokens = open
            .into_iter()
            .flat_map(|open| source.same_level(open + 1));
        tokens.map(|at| source.text_at(at))
    };
    let inherited: HashSet<_> = definitions
        .iter()
        .filter(|class| is_class(class))
        .flat_map(bases)
        .collect();
    outline.base_classes = inherited.iter().copied().collect();
    let decorated = |definition: &Definition, starts: &[&str]| {
        let mut words =
            (definition.start..definition.keyword).filter(|&at| source.is(at, TokenKind::Word));
        words.any(|at| starts.iter().any(|it| source.text_at(at).starts_with(it)))
    };
    let with_abstract_methods: HashSet<usize> = (definitions.iter())
        .filter(|method| decorated(method, &["abstract"]))
        .filter_map(|method| method.parent)
        .collect();
    // Of two definitions with one name, only the later exists.
    let last_with_name: HashMap<_, _> = definitions
        .iter()
        .map(|definition| ((definition.parent, name(definition)), definition.keyword))
        .collect();

    let outside_classes = |collects_tests| Scope {
        collects_tests,
        owner: Some(Owner::Concrete),
    };
    let (module, function) = (outside_classes(true), outside_classes(false));
    let mut scopes: Vec<Scope> = Vec::with_capacity(definitions.len());
    for (index, definition) in definitions.iter().enumerate() {
        let scope = definition.parent.map_or(module, |at| scopes[at]);
        let name = name(definition);
        let collects_tests = scope.collects_tests
            && last_with_name.get(&(definition.parent, name)) == Some(&definition.keyword);
        if is_class(definition) {
            let bases = Vec::from_iter(bases(definition));
            let is_for_tests = |base: &&str| TEST_BASE_WORDS.iter().any(|it| base.contains(it));
            let holds_tests = name.starts_with("Test")
                || inherited.contains(name)
                || bases.iter().any(is_for_tests);
            let extends = |names: &[&str]| bases.iter().any(|base| names.contains(base));
            let first = definition.body.start;
            let is_abstract = extends(&["ABC", "ABCMeta"])
                || with_abstract_methods.contains(&index)
                || (source.is(first, TokenKind::Text)
                    && is_left_to_subclasses(source.text_at(first)));
            let owner = Owner::class(name, &bases, is_abstract);
            scopes.push(Scope {
                collects_tests: collects_tests && holds_tests,
                owner: (!extends(&["Protocol", "Interface"])).then_some(owner),
            });
            continue;
        }
        scopes.push(function);
        if collects_tests && name.starts_with("test") && !decorated(definition, &["fixture"]) {
            outline.add_test(name, definition.start, definition.body.clone());
        }
        if let Some(owner) = scope.owner
            && !decorated(definition, &["abstract", "overload", "singledispatch"])
        {
            outline.add_if_stub(source, name, definition.body.clone(), owner);
        }
    }
    outline
}

/// Every `def` and `class`, in the order in which they start.
fn definitions(source: &TokenList) -> Vec<Definition> {
    let mut definitions: Vec<Definition> = Vec::new();
    // The indent and the index of each definition that has not ended yet.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut decorators = None;
    for line in (0..source.len()).filter(|&at| source.starts_line(at)) {
        let indent = source.indent(line);
        while let Some((_, ended)) = open.pop_if(|(outer, _)| *outer >= indent) {
            definitions[ended].body.end = line;
        }
        if source.text_at(line) == "@" {
            decorators.get_or_insert(line);
            continue;
        }
        let start = decorators.take().unwrap_or(line);
        let keyword = line + usize::from(source.text_at(line) == "async");
        if matches!(source.text_at(keyword), "def" | "class")
            && let Some(colon) = source
                .same_level(keyword + 1)
                .take_while(|&at| !source.starts_line(at))
                .find(|&at| source.text_at(at) == ":")
        {
            let parent = open.last().map(|&(_, parent)| parent);
            open.push((indent, definitions.len()));
            definitions.push(Definition {
                start,
                keyword,
                body: colon + 1..source.len(),
                parent,
            });
        }
    }
    definitions
}

/// The skip marker at the token `at`, if there is one.
fn marker<'a>(source: &TokenList<'a>, at: usize) -> Option<SkipMarker<'a>> {
    let word = source.text_at(at);
    let is_marker = match word {
        "skip" | "skipif" | "xfail" | "skipIf" | "skipUnless" | "expectedFailure"
        | "importorskip" => {
            source.text_before(at, 1) == "@"
                || (source.text_before(at, 1) == "."
                    && matches!(source.text_before(at, 2), "pytest" | "mark" | "unittest"))
        }
        "skipTest" | "SkipTest" => {
            source.text_at(at + 1) == "(" || source.text_before(at, 1) == "raise"
        }
        "__test__" => source.matches_at(at + 1, &["=", "False"]),
        _ => false,
    };
    let marker = is_marker.then(|| SkipMarker::new(word, at))?;
    Some(match word {
        "skipif" | "skipIf" | "skipUnless" => marker.with_condition(source, at + 2),
        _ => marker.conditional_if(word == "importorskip"),
    })
}
