//! Reads the `.btlog` files that BehaviorTree.CPP's `FileLogger2` writes.
//!
//! ```text
//! "BTCPP4-FileLogger2", version 1 (1 byte), the XML's length (4), the XML, the start time (8),
//! and for each change of a node's status: microseconds since then (6), the node's `_uid` (2), the status (1)
//! ```
//!
//! Numbers have their lowest byte first. A robot that is switched off leaves a log that just ends.

use std::io::Read;
use std::path::Path;

use super::text;
use crate::foundation::diagnostic::{Diagnostic, Result};

const SIGNATURE: &[u8] = b"BTCPP4-FileLogger2";
const VERSION: u8 = 1;
const START_TIME_BYTES: usize = 8;
const CHANGE_BYTES: usize = 9;
/// That is 30 million changes.
const LARGEST: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle,
    Running,
    Success,
    Failure,
}

#[derive(Clone, Copy)]
pub struct Change {
    pub seconds: f64,
    pub uid: u16,
    pub status: Status,
}

pub struct Log {
    pub xml: String,
    pub changes: Vec<Change>,
}

/// The library gives a log no other ending.
pub fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("btlog"))
}

pub fn read(path: &Path) -> Result<Log> {
    let named = |error: Diagnostic| Diagnostic {
        message: format!("cannot read {}: {}", path.display(), error.message),
        ..error
    };
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
    match read {
        Err(error) => Err(named(Diagnostic::plain(error.to_string()))),
        Ok(size) if size as u64 > LARGEST => {
            let error =
                Diagnostic::plain(format!("it is larger than the limit of {} MiB", LARGEST >> 20));
            Err(named(error.hint("a log may be cut off anywhere, as with `head -c`")))
        }
        Ok(_) => parse(&bytes).map_err(named),
    }
}

pub fn parse(bytes: &[u8]) -> Result<Log> {
    let cut_off = || {
        Diagnostic::plain("it ends before its tree does")
            .hint("copy the log again, once the robot has ticked")
    };
    let Some(rest) = bytes.strip_prefix(SIGNATURE) else {
        if SIGNATURE.starts_with(bytes) {
            return Err(cut_off());
        }
        return Err(Diagnostic::plain("it is no log of BehaviorTree.CPP 4")
            .hint("write one with `BT::FileLogger2`; the `.fbl` files of version 3 are not read"));
    };
    let (&[version, a, b, c, d], rest) = rest.split_first_chunk().ok_or_else(cut_off)?;
    if version != VERSION {
        let error =
            Diagnostic::plain(format!("it has version {version} of the format, and not {VERSION}"));
        return Err(error.hint("upgrade blocktree"));
    }
    let (xml, rest) =
        rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize).ok_or_else(cut_off)?;
    let xml = text::normalize(&String::from_utf8_lossy(xml));

    let first_byte = bytes.len() - rest.len() + START_TIME_BYTES;
    let (records, _) = rest.get(START_TIME_BYTES..).unwrap_or_default().as_chunks::<CHANGE_BYTES>();
    // After a loss of power, a file may end in blocks of zeros.
    let written =
        records.iter().rposition(|record| *record != [0; CHANGE_BYTES]).map_or(0, |last| last + 1);
    let mut changes = Vec::with_capacity(written);
    for &[t0, t1, t2, t3, t4, t5, low, high, status] in &records[..written] {
        let statuses = [Status::Idle, Status::Running, Status::Success, Status::Failure];
        let Some(&status) = statuses.get(usize::from(status)) else {
            let at = first_byte + CHANGE_BYTES * changes.len();
            let error =
                Diagnostic::plain(format!("it is damaged: the change at byte {at} has no status"));
            return Err(error.hint(format!("keep what comes before, with `head -c {at}`")));
        };
        let microseconds = u64::from_le_bytes([t0, t1, t2, t3, t4, t5, 0, 0]);
        changes.push(Change {
            seconds: microseconds as f64 / 1e6,
            uid: u16::from_le_bytes([low, high]),
            status,
        });
    }
    Ok(Log { xml, changes })
}
