//! Reads commits, and follows tags to them.

use bstr::ByteSlice;
use gix::objs::{CommitRef, CommitRefIter, Kind as ObjectKind, TagRefIter};

use crate::error::{Error, Result};
use crate::id::Id;
use crate::objects::check_metadata_size;
use crate::repo::Repo;

/// How many tags of tags are followed.
const MAX_TAG_DEPTH: usize = 16;

/// The part of a commit that rules may go by.
#[derive(Debug, Clone)]
pub struct Commit {
    /// Its root tree.
    pub tree: Id,
    /// Its parents, in order.
    pub parents: Vec<Id>,
}

/// A commit with its time and message, for reports. No rule may go by those two, since the
/// commit's author chose them.
#[derive(Debug, Clone)]
pub struct CommitDetails {
    /// The commit's own id.
    pub id: Id,
    /// Its root tree.
    pub tree: Id,
    /// Its parents, in order.
    pub parents: Vec<Id>,
    /// The committer's time, in seconds since 1970; 0 if it is unreadable.
    pub time: i64,
    /// The whole message, with bytes that are not UTF-8 replaced.
    pub message: String,
}

impl CommitDetails {
    /// The first line of the message.
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The values of the trailer `key`, in the message's last paragraph.
    pub fn trailers(&self, key: &str) -> impl Iterator<Item = &str> {
        let paragraphs = self.message.trim_end().rsplit_once("\n\n");
        let (_, last_paragraph) = paragraphs.unwrap_or_default();
        last_paragraph
            .lines()
            .filter_map(|line| line.split_once(':'))
            .filter(move |(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value.trim())
    }
}

impl Repo {
    /// The tree and parents of the commit `id`.
    pub fn commit(&self, id: Id) -> Result<Commit> {
        let data = self.read_metadata(id, ObjectKind::Commit)?;
        let mut fields = CommitRefIter::from_bytes(&data, self.hash);
        let parents = fields.parent_ids().collect();
        let tree = fields
            .tree_id()
            .map_err(|cause| Error::unreadable(id, cause))?;
        Ok(Commit { tree, parents })
    }

    /// The root tree of `commit`.
    pub fn tree_of(&self, commit: Id) -> Result<Id> {
        Ok(self.commit(commit)?.tree)
    }

    /// The commit `id` with its time and message.
    pub fn commit_details(&self, id: Id) -> Result<CommitDetails> {
        let data = self.read_accepted(id, ObjectKind::Commit)?;
        let commit = CommitRef::from_bytes(&data, self.hash)
            .map_err(|cause| Error::unreadable(id, cause))?;
        Ok(CommitDetails {
            id,
            tree: commit.tree(),
            parents: commit.parents().collect(),
            time: commit.time().map_or(0, |time| time.seconds),
            message: commit.message.to_str_lossy().into_owned(),
        })
    }

    /// The commit that `id` is or that it tags, if there is one.
    pub fn peel(&self, mut id: Id) -> Result<Option<Id>> {
        for _ in 0..MAX_TAG_DEPTH {
            let header = self.header(id)?;
            match header.kind {
                ObjectKind::Commit => return check_metadata_size(id, header).map(|()| Some(id)),
                ObjectKind::Tag => {
                    let data = self.read_metadata(id, ObjectKind::Tag)?;
                    id = TagRefIter::from_bytes(&data, self.hash)
                        .target_id()
                        .map_err(|cause| Error::unreadable(id, cause))?;
                }
                ObjectKind::Tree | ObjectKind::Blob => break,
            }
        }
        Ok(None)
    }

    /// Whether the object `id` is a commit.
    pub fn is_commit(&self, id: Id) -> Result<bool> {
        Ok(self.header(id)?.kind == ObjectKind::Commit)
    }
}
