//! The examiner's tool, which has the gate run a command in the sandbox of the tests.
//!
//! The tool is this binary, started in the examiner's sandbox. It sends the command over a socket, and
//! the gate sends back the exit status on one line and then the output. An agent calls it by the Model
//! Context Protocol.

use std::io::{self, BufRead, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use claimhook_core::error::Result;
use claimhook_sandbox::{CommandRun, EXAMINER_DIR, Ending};
use serde_json::{Value, json};

/// The subcommand under which a binary calls [`run_command`] or, with no command, [`serve_agent`].
pub const TOOL_SUBCOMMAND: &str = "examiner-tool";

pub(super) const SOCKET_FILE: &str = "socket";
pub(super) const ANSWER_FILE: &str = "answer.json";

/// The longest command, which is the most that Linux takes as one argument.
const MAX_COMMAND_BYTES: u64 = 128 << 10;

/// How much of the end of a command's output an agent gets. Some would put more in a file.
const MAX_OUTPUT_BYTES: usize = 20_000;

/// How long the gate waits for a caller to send or to take its text.
const CALLER_TIMEOUT: Duration = Duration::from_secs(10);

/// The gate's side: answers one call with what `run` makes of its command, if any call is waiting.
pub(super) fn serve_waiting_call(
    calls: &UnixListener,
    run: impl FnOnce(&str) -> Result<CommandRun>,
) {
    let serve = || -> io::Result<()> {
        let (mut caller, mut command) = (calls.accept()?.0, String::new());
        caller.set_nonblocking(false)?;
        caller.set_read_timeout(Some(CALLER_TIMEOUT))?;
        caller.set_write_timeout(Some(CALLER_TIMEOUT))?;
        (&caller)
            .take(MAX_COMMAND_BYTES)
            .read_to_string(&mut command)?;
        match run(&command) {
            Ok(CommandRun {
                ending: Ending::Exited(status),
                output,
                ..
            }) => write!(caller, "{status}\n{output}"),
            Ok(run) => write!(caller, "125\n{}\nThe command {}.\n", run.output, run.ending),
            Err(error) => write!(caller, "125\nThe command was not run: {error}\n"),
        }
    };
    // A caller that has gone needs no answer.
    let _ = serve();
}

/// Has the gate run the shell `command`, and returns its exit status and its output.
pub fn run_command(command: &str) -> io::Result<(u8, String)> {
    let mut gate = UnixStream::connect(Path::new(EXAMINER_DIR).join(SOCKET_FILE))?;
    gate.write_all(command.as_bytes())?;
    gate.shutdown(Shutdown::Write)?;
    let reply = io::read_to_string(gate)?;
    let (status, output) = reply.split_once('\n').unwrap_or_default();
    Ok((status.parse().map_err(io::Error::other)?, output.to_owned()))
}

/// Answers an agent's requests, one on each line of `input`, until it ends.
pub fn serve_agent(input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    for line in input.lines() {
        let request: Value = serde_json::from_str(&line?).unwrap_or_default();
        let (id, parameters) = (&request["id"], &request["params"]);
        let mut reply = json!({"jsonrpc": "2.0", "id": id});
        match request["method"].as_str().unwrap_or_default() {
            _ if id.is_null() => continue,
            "initialize" => {
                reply["result"] = json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "claimhook", "version": env!("CARGO_PKG_VERSION")},
                });
            }
            "ping" => reply["result"] = json!({}),
            "tools/list" => reply["result"] = json!({"tools": tools()}),
            "tools/call" => {
                let text = call(&parameters["name"], &parameters["arguments"])?;
                reply["result"] = json!({"content": [{"type": "text", "text": text}]});
            }
            _ => reply["error"] = json!({"code": -32601, "message": "Method not found"}),
        }
        writeln!(output, "{reply}")?;
        output.flush()?;
    }
    Ok(())
}

fn tools() -> Value {
    let text = json!({"type": "string"});
    let verdict = json!({"type": "string", "enum": ["pass", "objection"]});
    let answer = json!({"verdict": verdict, "quote": text, "reason": text, "files": {"type": "array", "items": text}});
    json!([
        {
            "name": "run",
            "description": "Runs a shell command at the top of the project, with its packages. Only the files that it writes in the project outlast it.",
            "inputSchema": {"type": "object", "properties": {"command": text}, "required": ["command"]},
        },
        {
            "name": "answer",
            "description": "Gives your answer. An objection's files must be in the project.",
            "inputSchema": {"type": "object", "properties": answer, "required": ["verdict"]},
        },
    ])
}

fn call(tool: &Value, arguments: &Value) -> io::Result<String> {
    if tool == "answer" {
        std::fs::write(
            Path::new(EXAMINER_DIR).join(ANSWER_FILE),
            arguments.to_string(),
        )?;
        return Ok("Your answer is taken. Stop now.".to_owned());
    }
    let (status, output) = run_command(arguments["command"].as_str().unwrap_or_default())?;
    let start = output.floor_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES));
    Ok(format!("{}\n[exit status {status}]", &output[start..]))
}
