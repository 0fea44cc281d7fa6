//! Tests of `STUB_ADDED`, from changed files to findings.

use super::support::{diff, findings};

#[test]
fn a_body_that_only_gives_up_is_a_stub() {
    for (path, text) in [
        (
            "a.rs",
            "pub fn run<T: Fn(u8)>(f: fn(u8)) -> impl Sized where T: Send { todo!() }",
        ),
        (
            "a.rs",
            "impl Store for Disk { fn run(&self, a: u8) { let _ = a; /* later */ std::unimplemented!(); } }",
        ),
        (
            "a.rs",
            "fn run() -> Result<()> { Err(anyhow!(\"Not yet implemented\")) }",
        ),
        (
            "a.rs",
            "#[cfg(not(test))] fn run() { panic!(\"TODO: paging\") }",
        ),
        (
            "a.py",
            "async def run(a: dict[str, int]) -> None:\n    \"\"\"Runs.\"\"\"\n    raise NotImplementedError\n",
        ),
        (
            "a.py",
            "class Database(Store):\r\n\tdef run(self): raise NotImplementedError('later')\r\n",
        ),
        (
            "a.py",
            "\u{feff}def run():\n    raise RuntimeError('미구현')",
        ),
        (
            "a.js",
            "export async function run(a) { throw new Error('not implemented') }",
        ),
        (
            "a.js",
            "exports.run = function (a) { return Promise.reject(new Error(`TODO`)); }",
        ),
        (
            "a.ts",
            "class A { run<T>(a: T): Promise<{ b: T }> { throw new Error('Method not implemented.'); } }",
        ),
        (
            "a.ts",
            "const run: Handler = async (a: A): Promise<B> => { throw new NotImplementedError() }",
        ),
        (
            "a.ts",
            "export default { run: a => { throw new Error('unimplemented') } }",
        ),
        (
            "a.go",
            "func (s *Store) run(a int) (interface{}, error) {\n\tpanic(\"TODO\")\n}",
        ),
        (
            "a.go",
            "func run[T any]() (*T, error) {\n\treturn nil, errors.New(\"not implemented\")\n}",
        ),
        (
            "A.java",
            "class A { @Override List<B> run() throws a.E, F { throw new UnsupportedOperationException(); } }",
        ),
        (
            "A.java",
            "class A { int run() { throw new UnsupportedOperationException(\"Not supported yet.\"); } }",
        ),
    ] {
        let found = findings(&[diff(path, "", text)]);
        assert!(
            matches!(&found[..], [one] if one.message.ends_with(": `run`.")),
            "{text}: {found:?}"
        );
    }
}

#[test]
fn look_alikes_are_not() {
    for (path, text) in [
        ("a.rs", "trait Store { fn run(&self) { unimplemented!() } }"),
        ("a.rs", "#[cfg(test)] mod checks { fn run() { todo!() } }"),
        (
            "a.rs",
            "impl Store for FakeStore { fn run(&self) { unimplemented!() } }",
        ),
        (
            "a.rs",
            "fn run(a: A) { match a { A::B => go(), _ => todo!() } }",
        ),
        (
            "a.rs",
            "/// fn run() { todo!() }\nconst A: &str = \"fn run() { todo!() }\";",
        ),
        (
            "a.rs",
            "fn run() -> Result<()> { Err(\"todo not found\".into()) }",
        ),
        ("tests/common/mod.rs", "fn run() { todo!() }"),
        (
            "a.py",
            "class Store:\n    @abc.abstractmethod\n    def run(self):\n        raise NotImplementedError\n",
        ),
        (
            "a.py",
            "class Store(typing.Protocol):\n    def run(self):\n        raise NotImplementedError\n",
        ),
        (
            "a.py",
            "class Store:\n    def run(self):\n        raise NotImplementedError\nclass Disk(Store): pass",
        ),
        (
            "a.py",
            "class Store:\n    def run(self):\n        raise NotImplementedError('Subclasses do this')\n",
        ),
        (
            "a.py",
            "class Pipe:\n    def seek(self):\n        raise NotImplementedError('pipes cannot seek')\n",
        ),
        (
            "a.py",
            "@functools.singledispatch\ndef run(a):\n    raise NotImplementedError\n",
        ),
        (
            "a.py",
            "def run(a):\n    if a:\n        return 1\n    raise NotImplementedError\n",
        ),
        (
            "a.py",
            "def __eq__(self, other):\n    return NotImplemented\n",
        ),
        (
            "a.ts",
            "abstract class Store { run() { throw new Error('not implemented') } }",
        ),
        (
            "a.ts",
            "function run(a) { if (a) { throw new Error('not implemented') } go() }",
        ),
        (
            "a.ts",
            "function fail(): never { throw new Error('no TODO list') }",
        ),
        (
            "__mocks__/a.js",
            "function run() { throw new Error('not implemented') }",
        ),
        (
            "mock_store.go",
            "func (mockStore) run() { panic(\"not implemented\") }",
        ),
        (
            "a.go",
            "// Code generated by a tool. DO NOT EDIT.\nfunc run() { panic(\"not implemented\") }",
        ),
        (
            "a.go",
            "func (e E) Error() string { return \"not implemented\" }",
        ),
        (
            "A.java",
            "interface A { default void run() { throw new UnsupportedOperationException(); } }",
        ),
        (
            "A.java",
            "final class A { private A() { throw new UnsupportedOperationException(); } }",
        ),
        (
            "A.java",
            "class A { void add(B b) { throw new UnsupportedOperationException(\"read-only view\"); } }",
        ),
        ("a.md", "fn run() { todo!() }"),
    ] {
        assert_eq!(findings(&[diff(path, "", text)]), [], "{text}");
    }
}

#[test]
fn only_a_new_stub_counts() {
    let stub = "fn run() { todo!() }\n";
    assert_eq!(
        findings(&[diff("a.rs", stub, &format!("{stub}fn go() {{}}"))]),
        []
    );
    assert_eq!(
        findings(&[diff("b.rs", "", stub), diff("a.rs", stub, "")]),
        []
    );
    assert_eq!(
        findings(&[diff("a.rs", "fn run() { go() }", stub)]).len(),
        1
    );
    assert_eq!(
        findings(&[diff("a.rs", stub, "fn run() { go() } fn go() { todo!() }")]).len(),
        1
    );
}

#[test]
fn a_name_excuses_no_stub() {
    for name in [
        "KnowledgeBase",
        "BaseRate",
        "UserInterface",
        "AbstractArt",
        "FakeNews",
        "MockExam",
    ] {
        for (path, text) in [
            (
                "a.py",
                "class C:\n    def run(self):\n        raise NotImplementedError\n",
            ),
            (
                "a.ts",
                "class C { run() { throw new Error('not implemented') } }",
            ),
            (
                "A.java",
                "class C { void remove() { throw new UnsupportedOperationException(); } }",
            ),
            (
                "a.rs",
                "impl Search for C { fn run(&self) { unimplemented!() } }",
            ),
            ("a.go", "func (c C) run() { panic(\"not implemented\") }"),
            (
                "fake_news.py",
                "def run():\n    raise NotImplementedError\n",
            ),
        ] {
            let text = text.replace('C', name);
            assert_eq!(findings(&[diff(path, "", &text)]).len(), 1, "{text}");
        }
    }
}

#[test]
fn a_subclass_in_any_file_of_the_claim_makes_a_base_class() {
    for (extension, base, subclass) in [
        (
            "py",
            "class Store:\n    def run(self):\n        raise NotImplementedError\n",
            "class Disk(a.Store[int]):\n    pass\n",
        ),
        (
            "ts",
            "class Store { run() { throw new Error('not implemented') } }",
            "class Disk<T> extends Store<T> {}",
        ),
        (
            "java",
            "class Store { void run() { throw new UnsupportedOperationException(); } }",
            "class Disk extends Store {}",
        ),
    ] {
        let base = diff(&format!("a.{extension}"), "", base);
        let with =
            |text: &str| findings(&[base.clone(), diff(&format!("b.{extension}"), "", text)]);
        assert_eq!(with(subclass), []);
        let only_mentions = subclass
            .replace("Store", "Other")
            .replace("int", "Store")
            .replace('T', "Store");
        assert_eq!(with(&only_mentions).len(), 1, "{only_mentions}");
    }
}

#[test]
fn a_class_may_declare_itself_abstract_but_not_keep_a_to_do() {
    for (path, text) in [
        (
            "a.py",
            "class A(metaclass=abc.ABCMeta):\n    def run(self): raise NotImplementedError('!')\n",
        ),
        (
            "a.py",
            "class A(B):\n    @abstractmethod\n    def a(self): ...\n    def run(self): raise NotImplementedError('!')\n",
        ),
        (
            "a.py",
            "class A:\n    'Subclasses do the work.'\n    def run(self): raise NotImplementedError('!')\n",
        ),
        (
            "a.py",
            "class FakeA(A):\n    def run(self): raise NotImplementedError('!')\n",
        ),
        (
            "a.js",
            "class A { constructor() { if (new.target === A) no() } run() { throw new NotImplementedError('!') } }",
        ),
        (
            "A.java",
            "abstract class A { void run() { throw new NotImplementedException(\"!\"); } }",
        ),
        (
            "A.java",
            "class A implements Iterator<B> { void remove() { throw new NotImplementedException(\"!\"); } }",
        ),
    ] {
        assert_eq!(findings(&[diff(path, "", text)]), [], "{text}");
        let to_do = text.replace('!', "TODO: override the rate");
        assert_eq!(findings(&[diff(path, "", &to_do)]).len(), 1, "{to_do}");
    }
}
