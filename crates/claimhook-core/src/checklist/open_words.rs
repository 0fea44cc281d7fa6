//! The words and signs by which plans say that work is open or done without a box, in running
//! text and in tables.

/// Signs that mean "not done yet" wherever they label something.
const OPEN_SIGNS: &str = "⏳⌛🔄🚧⬜🔲🔳☐◻□⏸🔜🕐🕒🕓";

/// Signs that mean "not done" only where a status is expected. Elsewhere they mean "no" or "bad".
const NEGATIVE_SIGNS: &str = "❌✗✘✖❎🔴🟡🟠⚪⭕○◯⛔🚫⚠❓📋📝🔨";

const DONE_SIGNS: &str = "✅✔✓☑☒🟢";

/// GitHub's names for some of [`OPEN_SIGNS`].
const OPEN_SHORTCODES: &str = ":hourglass: :hourglass_flowing_sand: :construction: \
                               :white_large_square: :black_square_button: :arrows_counterclockwise:";

/// Each list is phrases in lower case with no spaces, as [`letters`] gives them.
const OPEN_STATUSES: &str = "todo pending open inprogress wip doing notstarted notdone notyet \
    planned blocked onhold waiting inreview backlog partial incomplete unfinished ongoing started \
    queued deferred tbd notimplemented offen ausstehend inarbeit pendiente enprogreso encurso àfaire \
    encours pendente emandamento вработе непочато неначато 대기 대기중 진행중 예정 미완료 할일 待办 进行中 \
    未开始 未完成 待处理 待辦 進行中 未着手 未完了 作業中 対応中";

const DONE_STATUSES: &str = "done complete completed finished closed merged shipped implemented \
    fixed resolved cancelled canceled dropped wontfix na pass passed yes x erledigt fertig hecho completado terminé concluído готово \
    완료 完成 已完成 完了";

const STATUS_COLUMNS: &str = "status state progress done complete completed completion stand \
    estado statut état статус 상태 진행상태 진행률 状态 狀態 进度 状態 ステータス 進捗";

/// Titles of sections that hold open work and nothing else.
const OPEN_SECTIONS: &str = "todo todos todolist stilltodo lefttodo tobedone remaining \
    remainingwork remainingtasks remainingitems remainingsteps openitems opentasks openwork \
    openissues outstanding outstandingwork next upnext nextup nextsteps upcoming later futurework \
    followups actionitems 남은작업 待办事项 残タスク";

/// Titles of sections whose list is the plan itself.
const PLAN_SECTIONS: &str = "plan tasks tasklist steps roadmap milestones phases checklist \
    implementationplan implementationsteps highpriority mediumpriority lowpriority";

/// Words that start the title of one numbered part of a plan.
const PART_WORDS: &str = "phase step task stage milestone sprint";

/// The letters of `text` in lower case, or nothing if it is too long to be a label.
fn letters(text: &str) -> String {
    if text.len() > 200 {
        return String::new();
    }
    let letters = text.chars().filter(|c| c.is_alphabetic());
    letters.flat_map(char::to_lowercase).collect()
}

fn is_one_of(phrases: &str, text: &str) -> bool {
    let wanted = letters(text);
    !wanted.is_empty() && phrases.split(' ').any(|phrase| phrase == wanted)
}

/// `text` up to a remark in brackets or after a dash or comma.
fn without_remark(text: &str) -> &str {
    let mut parts = text
        .split(['(', '（', ',', '—', '–', ';'])
        .flat_map(|part| part.split(" - "));
    parts
        .find(|part| part.contains(char::is_alphabetic))
        .unwrap_or(text)
}

/// Whether `text` starts or ends with a sign of open work, apart from emphasis and numbering.
pub(super) fn has_open_sign(text: &str) -> bool {
    let text = text.trim_matches(|c: char| {
        c.is_whitespace() || c.is_ascii_digit() || "*_.()[]\u{fe0f}".contains(c)
    });
    let is_sign = |c| OPEN_SIGNS.contains(c);
    text.starts_with(is_sign)
        || text.ends_with(is_sign)
        || OPEN_SHORTCODES
            .split(' ')
            .any(|code| text.starts_with(code) || text.ends_with(code))
}

/// Whether `text` starts or ends with a sign that is open work beside things that are ticked off.
pub(super) fn has_negative_sign(text: &str) -> bool {
    let text = text.trim_matches(|c: char| c.is_whitespace() || "*_\u{fe0f}".contains(c));
    let is_sign = |c| NEGATIVE_SIGNS.contains(c);
    text.starts_with(is_sign) || text.ends_with(is_sign) || text == ":x:"
}

/// Whether `text` is a status that says work is open.
pub(super) fn is_open_status(text: &str) -> bool {
    has_open_sign(text) || is_one_of(OPEN_STATUSES, without_remark(text))
}

/// Whether `text` is a status that says work is done.
pub(super) fn is_done_status(text: &str) -> bool {
    let last_remark = text
        .rsplit(['(', '[', ':', '—', '–', '-'])
        .next()
        .unwrap_or_default();
    text.contains(|c| DONE_SIGNS.contains(c))
        || text.contains("100%")
        || text.contains("check_mark:")
        || is_one_of(DONE_STATUSES, without_remark(text))
        || is_one_of(DONE_STATUSES, last_remark)
}

/// Whether a table's `cell` says "done", perhaps with more words, as "Done in March" does.
fn starts_with_done_status(cell: &str) -> bool {
    is_done_status(cell) || cell.split_whitespace().next().is_some_and(is_done_status)
}

/// Whether `text` heads a table's column of statuses, or labels a status.
pub(super) fn names_status(text: &str) -> bool {
    is_one_of(STATUS_COLUMNS, text)
}

/// Whether `title` announces open work, as "TODO" and "Remaining work" do.
pub(super) fn announces_open_work(title: &str) -> bool {
    let title = without_remark(title);
    is_one_of(OPEN_SECTIONS, title) || is_one_of(OPEN_STATUSES, title)
}

/// Whether `title` announces a plan's steps, as "Tasks" and "Roadmap" do.
pub(super) fn announces_plan(title: &str) -> bool {
    is_one_of(PLAN_SECTIONS, without_remark(title))
}

/// Whether `title` names one numbered part of a plan, as "Phase 2: Uploads" does.
pub(super) fn names_part_of_plan(title: &str) -> bool {
    let mut words = title.split_whitespace();
    words.next().is_some_and(|word| is_one_of(PART_WORDS, word))
        && words
            .next()
            .is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

/// `line` without indentation, quote marks, and the marker of a list item or heading.
pub(super) fn without_margin(line: &str) -> &str {
    line.trim_start_matches(|c: char| {
        c.is_whitespace() || c.is_ascii_digit() || ">-+*.)#•".contains(c)
    })
    .trim_end()
}

/// How many columns of a table are looked at.
const MAX_COLUMNS: usize = 32;

/// Whether `line` is the row of dashes below a table's header.
pub(super) fn is_delimiter_row(line: &str) -> bool {
    line.contains('|')
        && line.contains('-')
        && line
            .chars()
            .all(|c| c.is_whitespace() || "|-:>".contains(c))
}

/// The indexes of those `rows`, below `header`, that stand for open work.
pub(super) fn open_rows(header: &str, rows: &[&str]) -> Vec<usize> {
    let is_status: Vec<bool> = cells(header).map(names_status).collect();
    let mut has_done = [false; MAX_COLUMNS];
    for (column, cell) in rows.iter().flat_map(|row| cells(row).enumerate()) {
        has_done[column] = has_done[column] || is_done_status(cell);
    }
    let is_open = |(column, cell): (usize, &str)| {
        if cell.starts_with("[ ]") || cell.starts_with("- [ ]") || has_open_sign(cell) {
            true
        } else if is_status.get(column) == Some(&true) {
            // Beside a status that says "done", any other one says "not done".
            !starts_with_done_status(cell)
                && (has_done[column]
                    || is_open_status(cell)
                    || has_negative_sign(cell)
                    || cell.ends_with('%'))
        } else {
            has_done[column] && is_open_status(cell)
        }
    };
    (0..rows.len())
        .filter(|&index| cells(rows[index]).enumerate().any(is_open))
        .collect()
}

fn cells(row: &str) -> impl Iterator<Item = &str> {
    let row = row.trim_start_matches([' ', '\t', '>']).trim_end();
    let row = row.strip_prefix('|').unwrap_or(row);
    let row = row.strip_suffix('|').unwrap_or(row);
    row.split('|').map(str::trim).take(MAX_COLUMNS)
}
