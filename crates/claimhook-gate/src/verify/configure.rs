//! Sets up `[verify]` for `init` and `install`: tries the ways to install and test the project, and
//! picks the best for the policy.

use claimhook_core::error::{Error, Result};
use claimhook_core::operation::Reporter;
use claimhook_core::policy::{AUTO_COMMAND, VerifyPolicy};
use claimhook_core::recipes::{Recipe, TestCommand, programs_for, report_of};

use claimhook_sandbox::{find_on_path, mirror_variables};

use super::project::{default_tree, has_code, programs_of, recipes_of};
use super::sandbox::readable_paths;
use super::trial::{Fitness, Trial, begin_trials, unreadable_toolchains, words};
use crate::diagnosis::Diagnosis;
use crate::gate::{Gate, is_local_gate};

/// How often a trial is repeated with the programs that it lacked.
const MAX_ADDITIONS: usize = 5;

/// What an operator asks of `[verify]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VerifyChoice {
    /// The project's own test command. A command that an operator gave earlier stays.
    WorkOut,
    /// This command.
    Command(String),
    /// No command.
    Nothing,
}

impl VerifyChoice {
    /// The choice that `--verify` makes with `command`, which must not be blank.
    pub fn of(command: String) -> Result<Self> {
        match command.trim() {
            "" => Err(Error::usage("the verify command is blank")
                .with_hint("Give the project's test command, such as 'npm test'.")),
            AUTO_COMMAND => Ok(Self::WorkOut),
            _ => Ok(Self::Command(command)),
        }
    }
}

/// The settings that `choice` gives `gate`. What came of trying them is added to `diagnosis`.
pub(crate) fn configure_verify(
    gate: &Gate,
    choice: &VerifyChoice,
    reporter: &dyn Reporter,
    diagnosis: &mut Diagnosis,
) -> Result<VerifyPolicy> {
    let old = &gate.policy().verify;
    let mut new = old.clone();
    if *choice == VerifyChoice::Nothing {
        (new.command, new.setup, new.report, new.require_proof) = (None, None, None, false);
        return Ok(new);
    }
    new.require_proof |= old.command.is_none();
    // A server's hook has none of the operator's variables.
    if !is_local_gate(gate.repo()) {
        new.setup_env.extend(mirror_variables(gate.environment()));
    }
    Ok(choose(gate, new, choice, reporter, diagnosis)?.unwrap_or_else(|| old.clone()))
}

/// `verify` with the command and the install step that serve best, if there is any command.
fn choose(
    gate: &Gate,
    mut verify: VerifyPolicy,
    choice: &VerifyChoice,
    reporter: &dyn Reporter,
    diagnosis: &mut Diagnosis,
) -> Result<Option<VerifyPolicy>> {
    let recipes = candidates(gate, &verify, choice)?;
    let Some(first) = recipes.first() else {
        return Ok(None);
    };
    let (setup, test) = (first.setups.first(), &first.commands[0]);
    add_toolchains(gate, &mut verify, [&test.command].into_iter().chain(setup))?;

    let untried = verify.with_recipe(first, setup, test);
    if !begin_trials(gate, &untried, diagnosis) {
        return Ok(Some(untried));
    }
    let mut failed = Vec::new();
    let Some(best) = best_trial(gate, verify, &recipes, &mut failed, reporter)? else {
        return Ok(None);
    };
    best.record(gate, diagnosis);
    let chosen = best.verify.command.as_deref().unwrap_or_default();
    let is_passed_over = |it: &&Trial| {
        let command = it.verify.command.as_deref().unwrap_or_default();
        it.verify.setup == best.verify.setup && !chosen.contains(command)
    };
    if best.fitness > Fitness::Fails
        && let Some(passed_over) = failed.iter().find(is_passed_over)
    {
        passed_over.warn_that_it_is_passed_over(diagnosis);
    }
    Ok(Some(best.verify))
}

/// The settings of `gate` for this machine: with its toolchains, and with `"auto"` worked out by trials.
pub(crate) fn fit_to_machine(gate: &Gate, reporter: &dyn Reporter) -> Result<VerifyPolicy> {
    let own = &gate.policy().verify;
    let (mut verify, untold) = (own.clone(), &mut Diagnosis::default());
    if own.is_auto() {
        let found = choose(gate, verify, &VerifyChoice::WorkOut, reporter, untold)?;
        return Ok(found.unwrap_or_default());
    }
    add_toolchains(gate, &mut verify, own.command.iter().chain(&own.setup))?;
    Ok(verify)
}

/// Has `verify` show the programs that the project's tools and these `commands` may start, and no path
/// that does not exist.
fn add_toolchains<'a>(
    gate: &Gate,
    verify: &mut VerifyPolicy,
    commands: impl Iterator<Item = &'a String>,
) -> Result {
    let tree = default_tree(gate.repo())?;
    // Nobody knows yet which tools the first item will set up.
    let mut programs = match has_code(gate.repo(), tree)? {
        true => programs_of(gate.repo(), tree)?,
        false => programs_for(None),
    };
    programs.extend(commands.flat_map(|text| words(text)));
    let mut paths = readable_paths(verify).into_iter();
    (verify.readable).retain(|_| paths.next().is_some_and(|path| path.exists()));
    let lacking = unreadable_toolchains(gate, verify, &programs);
    verify.readable.extend(lacking);
    Ok(())
}

/// The recipes to try. An operator's own command or install step is never replaced by a guess.
fn candidates(gate: &Gate, verify: &VerifyPolicy, choice: &VerifyChoice) -> Result<Vec<Recipe>> {
    let tree = default_tree(gate.repo())?;
    let search = gate.environment().get("PATH").unwrap_or_default();
    let mut recipes = recipes_of(gate.repo(), tree, &|it| find_on_path(search, it).is_some())?;
    let is_suggested = |command: &String| {
        let mut suggested = recipes.iter().flat_map(|recipe| &recipe.commands);
        verify.is_auto() || suggested.any(|test| test.command == *command)
    };
    let test = |command: &str, report: Option<&str>| TestCommand {
        command: command.to_owned(),
        report: report.map(str::to_owned),
    };
    let old_report = verify.report.as_deref();
    let mut own_commands = match (choice, &verify.command) {
        (VerifyChoice::Command(new), old) if old.as_ref() != Some(new) => {
            let reports = [report_of(new).or(old_report), report_of(new)];
            Vec::from(reports.map(|report| test(new, report)))
        }
        (VerifyChoice::Command(_), Some(old)) => vec![test(old, old_report)],
        (_, Some(old)) if !is_suggested(old) => vec![test(old, old_report)],
        _ if !has_code(gate.repo(), tree)? => {
            recipes.clear();
            vec![test(AUTO_COMMAND, None)]
        }
        _ => Vec::new(),
    };
    own_commands.dedup();
    let is_suggested = |setup: &&String| recipes.iter().any(|it| it.setups.contains(setup));
    let own_setup = verify.setup.as_ref().filter(|setup| !is_suggested(setup));
    if !own_commands.is_empty() {
        // The command may also need no install step, or hold its own.
        recipes.retain(|recipe| !recipe.setups.is_empty());
        recipes.push(Recipe::default());
        recipes
            .iter_mut()
            .for_each(|it| it.commands.clone_from(&own_commands));
    }
    if let Some(setup) = own_setup {
        recipes.truncate(1);
        recipes
            .iter_mut()
            .for_each(|it| it.setups = vec![setup.clone()]);
    }
    Ok(recipes)
}

/// Tries `recipes` in their order until one passes, and returns the best trial. Each whose command
/// fails is added to `failed`.
fn best_trial(
    gate: &Gate,
    mut verify: VerifyPolicy,
    recipes: &[Recipe],
    failed: &mut Vec<Trial>,
    reporter: &dyn Reporter,
) -> Result<Option<Trial>> {
    let mut best: Option<Trial> = None;
    for recipe in recipes {
        let mut setups = recipe.setups.iter();
        let mut setup = setups.next();
        let mut commands = recipe.commands.iter().peekable();
        while let Some(&test) = commands.peek() {
            let to_beat = best.as_ref().map(|it| it.fitness);
            let passed_before = match to_beat {
                Some(Fitness::PartlyPasses(count)) => count,
                _ => 0,
            };
            // A command that passes by running fewer tests is no better.
            if passed_before > 0 && test.report.is_none() {
                commands.next();
                continue;
            }
            let complete = |it: &VerifyPolicy| it.with_recipe(recipe, setup, test);
            let trial = run_trial(gate, &mut verify, complete, reporter)?;
            let (fitness, passed) = (trial.fitness, trial.run.tests(|it| it.is_pass()).len());
            if fitness != Fitness::Passes {
                reporter.progress(&trial.summary());
            }
            let is_too_slow = trial.run.ending.is_timeout();
            // That the tests fail with nothing installed is no news.
            let tells_more = fitness > Fitness::Fails || setup.is_some();
            let is_better =
                passed >= passed_before && to_beat.is_none_or(|it| tells_more && fitness > it);
            if fitness == Fitness::Fails {
                failed.push(trial.clone());
            }
            if is_better {
                best = Some(trial);
            }
            if is_too_slow || (is_better && fitness == Fitness::Passes) {
                return Ok(best);
            } else if fitness != Fitness::CannotInstall {
                commands.next();
            } else if let Some(next) = setups.next() {
                setup = Some(next);
            } else {
                break;
            }
        }
    }
    Ok(best)
}

/// Tries the settings that `complete` makes of `verify`, which gains each program that a run lacks.
fn run_trial(
    gate: &Gate,
    verify: &mut VerifyPolicy,
    complete: impl Fn(&VerifyPolicy) -> VerifyPolicy,
    reporter: &dyn Reporter,
) -> Result<Trial> {
    let mut trial = Trial::run(gate, &complete(verify), reporter)?;
    for _ in 0..MAX_ADDITIONS {
        let lacking = trial.lacking_paths(gate);
        if trial.fitness == Fitness::Passes || lacking.is_empty() {
            break;
        }
        verify.readable.extend(lacking);
        trial = Trial::run(gate, &complete(verify), reporter)?;
    }
    Ok(trial)
}
