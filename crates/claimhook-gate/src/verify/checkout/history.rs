//! Gives a copy a git directory with its commit, the accepted branch and the tags.
//!
//! The gate's own objects include parked work, so a copy never sees them. It gets a pack of accepted
//! history, which is kept between runs, and a small pack of what that one lacks.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use claimhook_core::text::fingerprint;
use claimhook_git::{Id, Ref, Repo, branch_name, parse_id, write_atomically};
use claimhook_sandbox::{lock_own_directory, remove_tree};

/// The kept pack is made anew once it lacks this many objects, since each run packs those again.
const MAX_OBJECTS_BEHIND: usize = 2000;

/// A kept pack up to this size is copied, so that the git directory works wherever it is moved.
const MAX_COPIED_BYTES: u64 = 32 << 20;

/// What the git directory of a copy is made from.
pub(super) struct History<'a> {
    pub repo: &'a Repo,
    /// The accepted branch, which the copy shows as that of `origin`. Its id may be null.
    pub branch: Ref,
    /// The directory that holds the kept pack.
    pub storage: &'a Path,
    /// Whether a large pack may be linked beside the copy, where the run cannot write it.
    pub may_borrow: bool,
}

impl History<'_> {
    /// Writes `.git` in `dir`, with `head` checked out and no index.
    pub fn write_git_directory(&self, head: Id, dir: &Path) -> io::Result<()> {
        let git_dir = dir.join(".git");
        fs::create_dir(&git_dir)?;
        for name in ["objects/info", "objects/pack", "refs", "hooks", "info"] {
            fs::create_dir_all(git_dir.join(name))?;
        }
        let branch = branch_name(&self.branch.name);
        let mut refs = self.repo.refs(&["refs/tags"]).map_err(io::Error::other)?;
        refs.push(Ref {
            name: format!("refs/remotes/origin/{branch}"),
            id: self.branch.id,
        });
        refs.retain(|it| !it.id.is_null());
        let mut tips = Vec::from_iter(refs.iter().map(|it| it.id));
        let packed = self.add_kept_pack(&tips, dir)?;
        tips.push(head);
        (self
            .repo
            .pack_into(&git_dir.join("objects"), &tips, &packed))
        .map_err(io::Error::other)?;

        let mut lines = format!("{head} refs/heads/{branch}\n");
        lines.extend(refs.iter().map(|it| format!("{} {}\n", it.id, it.name)));
        fs::write(git_dir.join("packed-refs"), lines)?;
        fs::write(git_dir.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        if self.repo.is_shallow() {
            fs::copy(self.repo.git_dir().join("shallow"), git_dir.join("shallow"))?;
        }
        fs::write(git_dir.join("config"), settings(head))
    }

    /// The directory of what is kept between runs for this repository, and its lock.
    pub fn lock_kept_files(&self) -> io::Result<(PathBuf, File)> {
        let source = fingerprint([self.repo.git_dir().as_os_str().as_encoded_bytes()]);
        lock_own_directory(self.storage, &format!("history/{source}"))
    }

    /// Gives the copy in `dir` the kept pack, and returns the tips whose history that holds.
    fn add_kept_pack(&self, tips: &[Id], dir: &Path) -> io::Result<Vec<Id>> {
        let (kept, _lock) = self.lock_kept_files()?;
        let packed = self.refresh_kept_pack(tips, &kept)?;
        let files = fs::read_dir(kept.join("pack"))?.collect::<io::Result<Vec<_>>>()?;
        let sizes = files.iter().flat_map(fs::DirEntry::metadata);
        let objects = dir.join(".git/objects");
        if !self.may_borrow || sizes.map(|it| it.len()).sum::<u64>() <= MAX_COPIED_BYTES {
            for file in files {
                fs::copy(file.path(), objects.join("pack").join(file.file_name()))?;
            }
            return Ok(packed);
        }
        // The links keep the pack for this run, even if another run replaces it meanwhile.
        let borrowed = dir.with_file_name("history").join("pack");
        fs::create_dir_all(&borrowed)?;
        for file in files {
            fs::hard_link(file.path(), borrowed.join(file.file_name()))?;
        }
        fs::write(objects.join("info/alternates"), "../../../history\n")?;
        Ok(packed)
    }

    /// Packs `tips` into `kept`, unless the pack there still serves. Returns the tips that it holds.
    fn refresh_kept_pack(&self, tips: &[Id], kept: &Path) -> io::Result<Vec<Id>> {
        // The same tips reach more once a shallow repository is deepened.
        let depth = fingerprint(fs::read(self.repo.git_dir().join("shallow")));
        let list = kept.join("tips");
        let listed = fs::read_to_string(&list).unwrap_or_default();
        if let Some(ids) = listed.strip_prefix(&depth) {
            let packed = Vec::from_iter(ids.split_whitespace().flat_map(parse_id));
            if self.still_serves(&packed, tips) {
                return Ok(packed);
            }
        }
        remove_tree(&list)?;
        remove_tree(&kept.join("pack"))?;
        fs::create_dir(kept.join("pack"))?;
        (self.repo.pack_into(kept, tips, &[])).map_err(io::Error::other)?;
        for file in fs::read_dir(kept.join("pack"))? {
            File::open(file?.path())?.sync_all()?;
        }
        let ids = String::from_iter(tips.iter().map(|id| format!("{id}\n")));
        write_atomically(&list, format!("{depth}\n{ids}").as_bytes())?;
        Ok(tips.to_vec())
    }

    /// Whether a pack of the tips `packed` lacks little of `tips`, and holds nothing that an operator
    /// has since taken out of the history.
    fn still_serves(&self, packed: &[Id], tips: &[Id]) -> bool {
        let beyond = |tips, bases| self.repo.count_objects(tips, bases).unwrap_or(usize::MAX);
        packed == tips || (beyond(packed, tips) == 0 && beyond(tips, packed) < MAX_OBJECTS_BEHIND)
    }
}

/// The configuration of a copy that has `head` checked out.
fn settings(head: Id) -> String {
    let format = match head.kind().to_string().as_str() {
        "sha1" => "repositoryFormatVersion = 0".to_owned(),
        hash => format!("repositoryFormatVersion = 1\n[extensions]\nobjectFormat = {hash}"),
    };
    format!("[core]\nbare = false\n{format}\n[submodule]\nactive = .\n")
}
