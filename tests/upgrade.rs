//! What a released build stored opens whole with today's code, and still has its effect.
//!
//! Each release has a fixture in `upgrade/`, the script that made it, and a module of tests.

mod release_0c8614c;
mod release_89a5a8d;

use serde_json::Value;

use crate::workdir::BINARY;
use crate::world::{World, project};

/// The gate and clone as `release` left them, with today's binary in the place of the old one.
fn released_world(release: &str) -> World {
    let world = World::empty();
    let top = world.top();
    let archive = project(&format!("tests/upgrade/{release}.tar.gz"));
    top.run("tar", &["--no-same-owner", "-xmzf", &archive]).ok();
    for file in top.sh("grep -rlIE '@(ROOT|BINARY|JUDGE)@' .").lines() {
        let text = top
            .read(file)
            .replace("@ROOT@", top.path())
            .replace("@BINARY@", BINARY)
            .replace("@JUDGE@", &world.judge.url);
        top.write(&[(file, &text)]);
    }
    world
}

/// The released world after `claimhook install`, which is how the manual says to upgrade.
fn upgraded_world(release: &str) -> World {
    let world = released_world(release);
    world.server.tool(&["install", "."]).ok();
    world
}

fn report(world: &World, command: &[&str]) -> Value {
    let arguments = [command, &["--json"]].concat();
    world.server.tool(&arguments).ok().json()
}

/// The value at the JSON `pointer` in each element of `list`.
fn column<'a>(list: &'a Value, pointer: &str) -> Vec<&'a str> {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| row.pointer(pointer).and_then(Value::as_str).unwrap())
        .collect()
}

/// Asserts that `new` has every key and value of `old`. It may have more keys, and other advice.
fn assert_contains(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (key, old) in old.iter().filter(|(key, _)| *key != "next") {
                let path = format!("{path}.{key}");
                let new = new.get(key).unwrap_or_else(|| panic!("{path} is gone"));
                assert_contains(new, old, &path);
            }
        }
        (Value::Array(new), Value::Array(old)) => {
            assert_eq!(new.len(), old.len(), "the length of {path}");
            for (index, (new, old)) in new.iter().zip(old).enumerate() {
                assert_contains(new, old, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}
