//! Reads objects without mapping their files whole, as gix does. Under `ulimit -v`, one huge file
//! in a push would otherwise make every object of its pack unreadable.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use gix::objs::{Header, Kind as ObjectKind};

use crate::command::Git;
use crate::error::{Error, Result};
use crate::id::Id;

/// Options that make git map a pack a small piece at a time, and keep little of it.
pub(crate) const SMALL_WINDOWS: [&str; 6] = [
    "-c",
    "core.packedGitWindowSize=16m",
    "-c",
    "core.packedGitLimit=64m",
    "-c",
    "core.deltaBaseCacheLimit=32m",
];

/// More than the longest header of a loose object.
const MAX_HEADER_BYTES: usize = 64;

/// The header of `id`, if it is a loose object in `objects_dir`. Git too would map all of that.
pub(crate) fn loose_header(objects_dir: &Path, id: Id) -> Result<Option<Header>> {
    let hex = id.to_string();
    let Ok(file) = File::open(objects_dir.join(&hex[..2]).join(&hex[2..])) else {
        return Ok(None);
    };
    let mut start = [0; MAX_HEADER_BYTES];
    let mut state = gix::zlib::Decompress::default();
    let length =
        gix::zlib::stream::inflate::read(&mut BufReader::new(file), &mut state, &mut start)
            .map_err(|cause| Error::unreadable(id, cause))?;
    let (kind, size, _) = gix::objs::decode::loose_header(&start[..length])
        .map_err(|cause| Error::unreadable(id, cause))?;
    Ok(Some(Header { kind, size }))
}

/// A running `git cat-file --batch-command`.
pub(crate) struct CatFile {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl CatFile {
    /// Starts the subcommand on `git`, which has only its options so far.
    pub(crate) fn start(git: Git) -> Result<Self> {
        let mut child = git
            .args(["cat-file", "--batch-command"])
            .into_command()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(Error::io("run git"))?;
        let answers = BufReader::new(child.stdout.take().expect("its output is piped"));
        Ok(Self { child, answers })
    }

    /// The kind and size of `id`.
    pub(crate) fn header(&mut self, id: Id) -> Result<Header> {
        self.ask("info", id)
    }

    /// The content of `id`.
    pub(crate) fn read(&mut self, id: Id) -> Result<Vec<u8>> {
        let size = self.ask("contents", id)?.size;
        let mut content = Vec::new();
        let mut with_line_end = (&mut self.answers).take(size + 1);
        with_line_end
            .read_to_end(&mut content)
            .map_err(|cause| Error::unreadable(id, cause))?;
        if with_line_end.limit() > 0 {
            return Err(Error::unreadable(id, "git cat-file stopped early"));
        }
        content.pop();
        Ok(content)
    }

    /// Sends `command`, and reads the line `ID KIND SIZE` that starts the answer.
    fn ask(&mut self, command: &str, id: Id) -> Result<Header> {
        let mut line = String::new();
        let mut exchange = || -> io::Result<usize> {
            let questions = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
            questions.write_all(format!("{command} {id}\n").as_bytes())?;
            self.answers.read_line(&mut line)
        };
        exchange().map_err(|cause| Error::unreadable(id, cause))?;
        let header = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "missing"] => return Err(Error::Missing(id)),
            [_, kind, size] => ObjectKind::from_bytes(kind.as_bytes())
                .ok()
                .zip(size.parse().ok()),
            _ => None,
        };
        let (kind, size) = header.ok_or_else(|| Error::unreadable(id, "git cat-file failed"))?;
        Ok(Header { kind, size })
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        // It only reads, so nothing is lost, and it may be stuck on an answer that nobody wants.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
