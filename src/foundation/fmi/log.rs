//! Takes the messages that an FMU logs.
//!
//! FMI 2 hands its logger a `printf` format and variable arguments, and Rust cannot define such a
//! function. But on the 64-bit platforms those arguments lie where further plain arguments would. So the
//! logger declares some words and floats, and the format tells which of them were passed.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};

use super::description::NumberType;
use super::{Description, FmiVersion};

pub type Chars = *const c_char;

const WARNING: c_int = 1;
const MOST_LOGGED: usize = 8;
const LONGEST_VALUE: usize = 4096;

/// Whether the variable arguments can be found.
const HAS_KNOWN_CONVENTION: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
/// Apple's ARM passes them all on the stack, and so leaves the three remaining registers empty.
const IS_APPLE_ARM: bool = cfg!(all(target_vendor = "apple", target_arch = "aarch64"));
const HAS_FLOATS_AMONG_WORDS: bool = IS_APPLE_ARM || cfg!(windows);

#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    fn snprintf(buffer: *mut c_char, size: usize, format: Chars, ...) -> c_int;
}

/// The latest warnings and errors of one instance.
#[derive(Default)]
pub struct FmuLog(Mutex<Vec<String>>);

impl FmuLog {
    fn add(&self, line: String) {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        lines.push(line);
        if lines.len() > MOST_LOGGED {
            lines.remove(0);
        }
    }

    /// The lines, to follow a message.
    pub fn text(&self, description: &Description) -> String {
        let lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shown = |line: &String| match description.version {
            FmiVersion::Two => with_names(line, description),
            FmiVersion::Three => line.clone(),
        };
        lines.iter().map(|line| format!("\nit says: {}", shown(line).trim_end())).collect()
    }
}

/// FMI 2 writes `#r12#` for the real variable with the reference 12, and `##` for `#`.
fn with_names(line: &str, description: &Description) -> String {
    let name_of = |mark: &str| {
        let number_type = match mark.chars().next()? {
            'r' => Some(NumberType::Real),
            'i' => Some(NumberType::Integer),
            'b' => Some(NumberType::WideBoolean),
            's' => None,
            _ => return None,
        };
        let reference: u32 = mark[1..].parse().ok()?;
        let mut variables = description.variables.iter();
        let found = variables.find(|it| it.reference == reference && it.number_type == number_type);
        found.map(|variable| variable.name.as_str())
    };
    let mut text = String::new();
    let mut rest = line;
    while let Some((before, after)) = rest.split_once('#') {
        text += before;
        let (shown, tail) = match after.split_once('#') {
            Some(("", tail)) => ("#", tail),
            Some((mark, tail)) if let Some(name) = name_of(mark) => (name, tail),
            _ => ("#", after),
        };
        text += shown;
        rest = tail;
    }
    text + rest
}

/// # Safety
///
/// `log` is an instance's log and `message` a C string, unless they are null.
pub unsafe extern "C" fn log_of_three(log: *mut c_void, status: c_int, _: Chars, message: Chars) {
    if status >= WARNING && !log.is_null() && !message.is_null() {
        // SAFETY: the FMU hands back the instance's log, which outlives it.
        let log = unsafe { &*log.cast::<FmuLog>() };
        // SAFETY: the message is a C string.
        let message = unsafe { CStr::from_ptr(message) };
        log.add(message.to_string_lossy().into_owned());
    }
}

macro_rules! logger_of_two {
    ($($word:ident)*; $($float:ident)*) => {
        /// # Safety
        ///
        /// As for [`log_of_three`], and `format` tells truly what follows it.
        #[allow(clippy::too_many_arguments)]
        pub unsafe extern "C" fn log_of_two(
            log: *mut c_void, _name: Chars, status: c_int, _category: Chars, format: Chars,
            $($word: usize,)* $($float: f64,)*
        ) {
            if status >= WARNING && !log.is_null() && !format.is_null() {
                let words = [$($word),*];
                let words = &words[if IS_APPLE_ARM { 3 } else { 0 }..];
                let mut values = Passed { words: words.iter(), floats: [$($float),*].into_iter() };
                // SAFETY: as the caller promises.
                unsafe { (*log.cast::<FmuLog>()).add(values.fill_in(CStr::from_ptr(format).to_bytes())) }
            }
        }
    };
}

logger_of_two!(w0 w1 w2 w3 w4 w5 w6 w7 w8 w9 w10 w11 w12 w13; f0 f1 f2 f3 f4 f5 f6 f7);

/// What may have been passed after a format. Only what the format asks for means anything.
struct Passed<'a> {
    words: std::slice::Iter<'a, usize>,
    floats: std::array::IntoIter<f64, 8>,
}

impl Passed<'_> {
    fn word(&mut self) -> Option<usize> {
        if HAS_KNOWN_CONVENTION { self.words.next().copied() } else { None }
    }

    fn float(&mut self) -> Option<f64> {
        if HAS_FLOATS_AMONG_WORDS || !HAS_KNOWN_CONVENTION {
            self.word().map(|bits| f64::from_bits(bits as u64))
        } else {
            self.floats.next()
        }
    }

    /// From a conversion that cannot be filled in, the format is kept as it is.
    ///
    /// # Safety
    ///
    /// The format tells truly what was passed.
    unsafe fn fill_in(&mut self, mut format: &[u8]) -> String {
        let mut text = Vec::new();
        while let Some(start) = format.iter().position(|&byte| byte == b'%') {
            text.extend(&format[..start]);
            format = &format[start..];
            // SAFETY: as the caller promises.
            let Some((value, len)) = (unsafe { self.convert(format) }) else { break };
            text.extend(value);
            format = &format[len..];
        }
        text.extend(format);
        String::from_utf8_lossy(&text).into_owned()
    }

    /// The text for the conversion with which `format` starts, and that conversion's length.
    ///
    /// # Safety
    ///
    /// As for `fill_in`.
    unsafe fn convert(&mut self, format: &[u8]) -> Option<(Vec<u8>, usize)> {
        match format.get(1)? {
            b'%' => return Some((vec![b'%'], 2)),
            // This is far more often a stray sign, as in "5% slower", than C's flag.
            b' ' => return Some((vec![b'%'], 1)),
            _ => {}
        }
        let mut conversion = vec![b'%'];
        let mut rest = &format[1..];
        while let [byte @ (b'-' | b'+' | b'#' | b'.' | b'*' | b'0'..=b'9'), tail @ ..] = rest {
            if *byte == b'*' {
                conversion.extend((self.word()? as c_int).to_string().bytes());
            } else {
                conversion.push(*byte);
            }
            rest = tail;
        }
        let size = rest.iter().take_while(|byte| b"hljzt".contains(byte)).count();
        let letter = *rest.get(size)?;
        conversion.extend(&rest[..=size]);
        let conversion = CString::new(conversion).ok()?;
        let mut buffer = [0 as c_char; LONGEST_VALUE];
        let to = buffer.as_mut_ptr();
        let how = conversion.as_ptr();
        // SAFETY: the conversion takes one value, which is passed on as it came. `%n` is not among them.
        let value = unsafe {
            match letter {
                b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                    snprintf(to, LONGEST_VALUE, how, self.float()?)
                }
                b's' => snprintf(to, LONGEST_VALUE, how, self.word().filter(|&text| text != 0)?),
                b'c' | b'd' | b'i' | b'o' | b'p' | b'u' | b'x' | b'X' => {
                    snprintf(to, LONGEST_VALUE, how, self.word()?)
                }
                _ => return None,
            };
            CStr::from_ptr(to)
        };
        Some((value.to_bytes().to_vec(), format.len() - rest.len() + size + 1))
    }
}
