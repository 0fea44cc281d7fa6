//! The examination, the last step of a push: has the examiner try each ticked item's work, and decides by
//! the gate's own runs what its answer is worth.
//!
//! Each stage is stored under a digest of the item and its work as soon as it is reached. So the same
//! work is not examined again after a rebase, and a push that was cut off goes on where it was.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use claimhook_core::checklist::Item;

use claimhook_core::error::{Error, Result};
use claimhook_core::finding::Verdict;
use claimhook_core::objection::{self, Objection, ObjectionOutcome, is_quoted_from, path_fault};
use claimhook_core::operation::Reporter;
use claimhook_core::policy::{ExaminerPolicy, VerifyPolicy};
use claimhook_core::proof::ProofMark;
use claimhook_core::secrets;
use claimhook_core::strikes::item_key;
use claimhook_core::text::{clip, fingerprint, is_unprintable};
use claimhook_core::usage::Usage;
use claimhook_core::work::has_generated_name;
use claimhook_judge::examiner::{Answer, Brief, Examiner, Workbench};
use claimhook_judge::is_prose;
use claimhook_sandbox::{CommandRun, ScratchDir, Slot};
use serde::{Deserialize, Serialize};

use super::findings::{cannot_install, cannot_run, out_of_time};
use super::objections::{ObjectionRuns, Trial, add_failing};
use super::runs::{ProgressLines, PushRuns, RememberedFailures};
use super::sandbox::create_storage;
use super::standing::recall;
use super::suite::Interruptible;
use super::targets::{Target, targets_of};
use super::tree_runner::{Pace, ReadyCopy, TreeRun, TreeRunner};
use crate::evaluation::{ClaimRange, EvaluationContext, RefEvaluation, stop_parent, ticks_of};
use crate::gate::Gate;
use crate::ledger::{caches, objections};

/// The most files of one objection.
const MAX_FILES: usize = 10;

/// How far the examination of one piece of work has come.
#[derive(Serialize, Deserialize)]
enum Stage {
    /// The examiner is to be asked. If this is its second answer, the text says why the first fell.
    Ask(Option<String>),
    /// It has objected, and the test is to be run.
    Try { objection: Objection, is_last: bool },
    /// It found no fault, or none that its test shows.
    Passed,
    /// Its objection stands.
    Objected(Objection),
    /// Both its objections fell, the last for this reason.
    Unsettled(String),
}

/// Items, and the work that is to complete them.
struct Subject {
    items: Vec<Item>,
    brief: Brief,
    /// Tells this work from any other, and stays the same over a rebase.
    digest: String,
    /// Whether a pass earns the items their mark.
    may_confirm: bool,
    /// Whether it is a parent that is ticked with no work of its own.
    is_free_tick: bool,
}

/// Has `examiner` try the work on each item that `evaluations` tick, while nothing else stands against
/// the push. No lock on the ledger is held meanwhile.
pub(super) fn examine(
    gate: &Gate,
    examiner: &Examiner,
    verify: &VerifyPolicy,
    evaluations: &mut [RefEvaluation],
    reporter: &dyn Reporter,
) -> Result {
    let is_stopped = |evaluation: &RefEvaluation| evaluation.verdict() != Verdict::Accepted;
    if evaluations.iter().any(is_stopped) {
        return Ok(());
    }
    for evaluation in evaluations {
        for target in targets_of(gate, evaluation)? {
            let Some(index) = target.range else { continue };
            let (earlier, own) = evaluation.claims.split_at(index);
            for subject in subjects_of(gate, verify, earlier, &own[0])? {
                let mut examination = Examination {
                    progress: ProgressLines::new("examiner", reporter),
                    is_behind_others: evaluation.claims_in_line > 0,
                    spent: &mut evaluation.examiner_usage,
                    target: &target,
                    subject: &subject,
                    gate,
                    verify,
                    examiner,
                    reporter,
                };
                let claim = &mut evaluation.claims[index];
                if let Err(outage) = examination.run(claim) {
                    let mut findings = [*outage];
                    if subject.is_free_tick {
                        stop_parent(claim, &subject.items[0], &mut findings);
                    }
                    claim.findings.extend(findings);
                }
                if is_stopped(evaluation) {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

/// What there is to examine in `claim`, which follows the `earlier` ones: its own ticks, and each split
/// parent's free one.
fn subjects_of(
    gate: &Gate,
    verify: &VerifyPolicy,
    earlier: &[ClaimRange],
    claim: &ClaimRange,
) -> Result<Vec<Subject>> {
    let (context, policy) = (EvaluationContext::on_server(gate), gate.policy());
    let ExaminerPolicy {
        agent,
        model,
        command,
        ..
    } = &policy.examiner;
    let mut all_ticks = ticks_of(&context, earlier, claim)?;
    // Its own ticks come first.
    all_ticks.rotate_right(1);
    let mut subjects = Vec::new();
    for ticks in all_ticks {
        let (items, may_confirm) = match ticks.parent {
            Some(parent) => (vec![parent.item.clone()], !parent.is_agents),
            None if claim.ticked.is_empty() => continue,
            None => (claim.ticked.clone(), !claim.has_no_excuse),
        };
        let mut brief = Brief::new(ticks.tasks, verify.command.as_deref().unwrap_or_default());
        if let ([base], None) = (&claim.range.bases[..], ticks.parent) {
            brief.base = Some(base.to_string());
        }
        let is_own = |objection: &&Objection| items.iter().any(|it| it.key == objection.item);
        brief.earlier = claim.objections.iter().filter(is_own).cloned().collect();
        let mut parts = vec![format!("{:?}", (agent, model, command))];
        parts.extend(brief.tasks.iter().cloned());
        parts.extend(items.iter().map(item_key));
        let mut has_code = false;
        let changes = ticks.work_below.iter().chain(&claim.changes);
        for change in changes.filter(|change| context.is_work(change)) {
            let diff = context.file_diff(change, None)?;
            has_code |= !is_prose(&diff.path);
            parts.push(diff.fingerprint());
            brief.add(&diff, has_generated_name(&policy.paths.generated, change));
        }
        subjects.extend(has_code.then(|| Subject {
            items,
            brief,
            digest: fingerprint(parts),
            may_confirm,
            is_free_tick: ticks.parent.is_some(),
        }));
    }
    Ok(subjects)
}

/// The examination of one subject.
struct Examination<'a> {
    gate: &'a Gate,
    verify: &'a VerifyPolicy,
    examiner: &'a Examiner,
    target: &'a Target,
    subject: &'a Subject,
    reporter: &'a dyn Reporter,
    progress: ProgressLines<'a>,
    spent: &'a mut Usage,
    /// Whether the work is tried ahead of its turn, on top of other work.
    is_behind_others: bool,
}

impl Examination<'_> {
    /// Takes the examination to its end, and writes the result into `claim`.
    fn run(&mut self, claim: &mut ClaimRange) -> Interruptible<()> {
        let (ledger, digest) = (self.gate.ledger(), &self.subject.digest);
        let storage = create_storage(self.gate.repo().git_dir()).map_err(cannot_run)?;
        let deadline = self.deadline();
        let waiting = &mut || {
            self.progress
                .tick("waiting for its answer to an earlier push of this work")
        };
        let turn = Slot::for_work(&storage, digest, deadline, waiting).map_err(cannot_run)?;
        let _turn = turn.ok_or_else(|| out_of_time(self.verify.push_secs))?;

        let keys = Vec::from_iter(self.subject.items.iter().map(item_key));
        let kept = objections::of_task(ledger, &keys).map_err(cannot_run)?;
        // One that verify has not run comes from another push, which raised it while this one waited.
        let not_run = kept.get(self.subject.brief.earlier.len());
        if let Some(new) = not_run.filter(|it| it.work == *digest) {
            add_failing(claim, new.objection.clone());
            return Ok(());
        }
        let may_object = kept.len() < self.gate.policy().examiner.objections;
        let stored = recall(self.gate, digest, self.target.version.commit);
        let mut stage = stored.unwrap_or(Stage::Ask(None));
        loop {
            stage = match stage {
                Stage::Ask(sent_back) => self.ask(sent_back)?,
                // Its test may need the work before it in line, so it is tried once that has landed.
                Stage::Try { .. } if self.is_behind_others => return Ok(()),
                Stage::Try { objection, is_last } => {
                    self.try_objection(claim, objection, is_last)?
                }
                last => {
                    self.conclude(claim, last, may_object);
                    return Ok(());
                }
            };
            let saved = ledger.with_lock(|lock| match &stage {
                Stage::Objected(objection) if may_object => {
                    caches::forget_answer(lock, digest)?;
                    objections::add(lock, digest, objection)
                }
                _ => self.target.below.keep(lock, digest, &stage),
            });
            saved.map_err(cannot_run)?;
        }
    }

    fn conclude(&self, claim: &mut ClaimRange, stage: Stage, may_object: bool) {
        let unconfirmed = |why: &str| {
            let why = why.lines().next().unwrap_or_default();
            self.reporter
                .progress(&format!("examiner: it does not confirm this work. {why}"));
        };
        match stage {
            Stage::Passed if self.subject.may_confirm => {
                (self.subject.items.iter())
                    .for_each(|item| claim.record.award(item, ProofMark::Examined));
            }
            Stage::Objected(objection) if may_object => add_failing(claim, objection),
            Stage::Objected(mut objection) => {
                unconfirmed(&format!(
                    "It may object no more, but has a test that fails: {}",
                    objection.reason
                ));
                objection.outcome = ObjectionOutcome::OverLimit;
                claim.objections.push(objection);
            }
            Stage::Unsettled(why) => unconfirmed(&format!("Its objection did not stand. {why}")),
            Stage::Passed | Stage::Ask(_) | Stage::Try { .. } => {}
        }
    }

    /// Has the examiner work in a new copy of the commit.
    fn ask(&mut self, sent_back: Option<String>) -> Interruptible<Stage> {
        let (title, is_last) = (clip(&self.subject.items[0].title, 60), sent_back.is_some());
        let again = if is_last { ", again" } else { "" };
        let line = format!("examiner: trying the work on \"{title}\"{again}");
        self.reporter.progress(&line);
        let runner = TreeRunner::new(self.gate, self.verify).map_err(cannot_run)?;
        let pace = Pace {
            deadline: self.deadline(),
            tick: &mut |doing| self.progress.tick(doing),
        };
        let job = TreeRun::of(self.target.version, &self.target.relatives, "");
        let ready = runner.open_copy(&job, pace).map_err(cannot_run)?;
        let ready = ready.ok_or_else(|| out_of_time(self.verify.push_secs))?;
        let ready = ready.map_err(|failure| cannot_install(self.verify, &failure))?;
        let mut bench = Bench {
            deadline: Instant::now()
                + Duration::from_secs(self.gate.policy().examiner.timeout_secs),
            progress: &mut self.progress,
            runner: &runner,
            ready: &ready,
        };
        let copy = (&runner.sandbox, &ready.copy.scratch);
        let answer = (self.examiner).ask(
            &self.subject.brief,
            sent_back.as_deref(),
            copy,
            &mut bench,
            self.spent,
        )?;
        let stage = match answer {
            Answer::Pass => Stage::Passed,
            Answer::Objection {
                quote,
                reason,
                paths,
            } => match self.read_files(&ready.copy.scratch, &paths) {
                Ok(files) => {
                    let objection = Objection {
                        quote,
                        reason,
                        files,
                        ..Objection::default()
                    };
                    Stage::Try { objection, is_last }
                }
                Err(fault) => fallen(fault, is_last),
            },
        };
        runner.put_away(ready, false);
        Ok(stage)
    }

    /// The text of the files at `paths` in the examiner's `copy`, or why they cannot make an objection.
    fn read_files(
        &self,
        copy: &ScratchDir,
        paths: &[String],
    ) -> std::result::Result<BTreeMap<String, String>, String> {
        let (repo, tree) = (self.gate.repo(), self.target.version.tree);
        let (mut files, mut room) = (BTreeMap::new(), objection::MAX_BYTES);
        for path in paths {
            let refusal = |fault: &str| format!("Its file {} {fault}.", clip(path, 300));
            if let Some(fault) = path_fault(&self.gate.policy().paths, path) {
                return Err(refusal(fault));
            }
            if !matches!(repo.id_at(tree, path.as_bytes()), Ok(None)) {
                return Err(refusal("is not new"));
            }
            let bytes = (copy.read_file(path, room + 1))
                .map_err(|_| refusal("is no regular file of the copy"))?;
            room = (room.checked_sub(bytes.len() + usize::from(bytes.is_empty())))
                .ok_or("Its files take more than 8 KiB.")?;
            let is_text =
                |text: &String| !text.contains(|c| is_unprintable(c) && !"\r\n\t".contains(c));
            let text = String::from_utf8(bytes).ok().filter(is_text);
            let text = text.ok_or_else(|| refusal("is not plain text"))?;
            if !secrets::find(&text).is_empty() {
                return Err(refusal("holds what looks like a key or a token"));
            }
            files.insert(path.clone(), text);
        }
        match files.len() {
            1..=MAX_FILES => Ok(files),
            _ => Err(format!("It must name from 1 to {MAX_FILES} files.")),
        }
    }

    /// Runs the test of `objection` on the work of `claim`.
    fn try_objection(
        &self,
        claim: &ClaimRange,
        mut objection: Objection,
        is_last: bool,
    ) -> Interruptible<Stage> {
        let Subject { items, brief, .. } = self.subject;
        let is_quoted = |task: &String| is_quoted_from(&objection.quote, task);
        let quoted = brief.tasks.iter().position(is_quoted);
        objection.item.clone_from(&items[quoted.unwrap_or(0)].key);
        let (gate, target, memory) = (self.gate, self.target, RememberedFailures::Use);
        let base = (gate.repo()).merged_tree(&claim.range.bases, &gate.policy().checklist);
        let runs = &mut PushRuns::new(gate, self.verify, memory, self.reporter)?;
        let base = base.map_err(cannot_run)?;
        let trial = ObjectionRuns { runs, target }.try_new(objection, quoted.is_some(), base)?;
        Ok(match trial {
            Trial::Passes => Stage::Passed,
            Trial::Stands(objection) => Stage::Objected(objection),
            Trial::Falls(fault) => fallen(fault, is_last),
        })
    }

    /// When a wait that starts now must end.
    fn deadline(&self) -> Instant {
        Instant::now() + Duration::from_secs(self.verify.push_secs)
    }
}

/// The stage after an objection that fell for `fault`.
fn fallen(fault: String, is_last: bool) -> Stage {
    match is_last {
        true => Stage::Unsettled(fault),
        false => Stage::Ask(Some(fault)),
    }
}

/// The examiner's copy, in which each of its commands is run as the tests would be.
struct Bench<'a, 'push> {
    runner: &'a TreeRunner<'a>,
    ready: &'a ReadyCopy,
    progress: &'a mut ProgressLines<'push>,
    deadline: Instant,
}

impl Workbench for Bench<'_, '_> {
    fn run(&mut self, command: &str) -> Result<CommandRun> {
        let pace = Pace {
            deadline: self.deadline,
            tick: &mut |_| self.progress.tick("running a command"),
        };
        let run = self.runner.run_in(self.ready, command, pace)?;
        run.ok_or_else(|| Error::environment("the examination's time is up"))
    }

    fn tick(&mut self) {
        self.progress.tick("at work");
    }
}
