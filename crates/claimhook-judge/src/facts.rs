//! What a program can tell for certain and a model tends to overlook. Facts inform the judge and decide nothing.

use claimhook_core::change::FileDiff;

pub fn of_change(diff: &FileDiff) -> Vec<String> {
    let (before, after) = diff.texts();
    let ink = |text| str::chars(text).filter(|c| !c.is_whitespace());
    if before != after && ink(before).eq(ink(after)) {
        return vec!["Only white space changed.".to_owned()];
    }
    Vec::new()
}
