//! One instance of an FMU, behind safe functions that are the same for both versions of FMI.
//!
//! An FMU is native code that the user has chosen to run. Each call here has the signature that the
//! standard gives its name, and buffers of the sizes that the FMU's own description gives.

use std::ffi::{CString, c_int, c_void};
use std::mem::transmute;
use std::ops::RangeInclusive;
use std::ptr::null_mut;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::archive::Unpacked;
use super::description::NumberType;
use super::exit::watching;
use super::log::{Chars, FmuLog, log_of_three, log_of_two};
use super::{FmiVersion, FmuInterface, FmuVariable, OpenedFmu};
use crate::foundation::syntax::number::exact;

type Handle = *mut c_void;

// Values of `fmi2Status` and `fmi3Status`.
const WARNING: c_int = 1;
const DISCARD: c_int = 2;
const FATAL: c_int = 4;
// Values of `fmi2StatusKind`.
const LAST_SUCCESSFUL_TIME: c_int = 2;
const TERMINATED: c_int = 3;
/// From here on, a float cannot hold every integer.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;
const ESCAPED_IN_A_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'-').remove(b'_').remove(b'.');

#[derive(Debug)]
pub struct FmuFailure {
    pub message: String,
    /// The FMU cannot compute here, but may elsewhere.
    pub is_discard: bool,
}

impl std::fmt::Display for FmuFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for FmuFailure {}

pub type FmuResult<T = ()> = Result<T, FmuFailure>;

pub fn failure<T>(message: impl Into<String>) -> FmuResult<T> {
    Err(FmuFailure { message: message.into(), is_discard: false })
}

/// What the FMU tells after one round of an event.
#[derive(Default)]
pub struct EventOutcome {
    pub needs_another_round: bool,
    pub terminates: bool,
    pub next_time: Option<f64>,
}

/// What the FMU tells after a step of the solver.
pub struct StepOutcome {
    pub needs_event: bool,
    pub terminates: bool,
}

/// The values that a variable's C type stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Domain {
    Floats,
    Integers,
    Truths,
}

type Logger = unsafe extern "C" fn(Handle, c_int, Chars, Chars);
type InstantiateTwo =
    unsafe extern "C" fn(Chars, c_int, Chars, Chars, *const Callbacks, c_int, c_int) -> Handle;
type InstantiateModelExchange =
    unsafe extern "C" fn(Chars, Chars, Chars, bool, bool, Handle, Logger) -> Handle;
type InstantiateCoSimulation = unsafe extern "C" fn(
    Chars,
    Chars,
    Chars,
    bool,
    bool,
    bool,
    bool,
    *const u32,
    usize,
    Handle,
    Logger,
    Handle,
) -> Handle;

/// `fmi2CallbackFunctions`.
#[repr(C)]
struct Callbacks {
    logger: *const c_void,
    allocate: unsafe extern "C" fn(usize, usize) -> Handle,
    free: unsafe extern "C" fn(Handle),
    step_finished: Handle,
    environment: Handle,
}

/// `fmi2EventInfo`.
#[repr(C)]
#[derive(Default)]
struct EventInfo {
    flags: [c_int; 5],
    next_time: f64,
}

unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> Handle;
    fn free(memory: Handle);
}

#[cfg(any(unix, windows))]
struct Library(libloading::Library);

#[cfg(any(unix, windows))]
impl Library {
    fn load(path: &std::path::Path) -> FmuResult<Self> {
        // Windows looks for the FMU's other DLLs beside this one only if it is told to.
        #[cfg(windows)]
        let open = || {
            use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
            // SAFETY: as below.
            unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }.map(Into::into)
        };
        // SAFETY: running the FMU's code, its initialisers included, is what the user has asked for.
        #[cfg(unix)]
        let open = || unsafe { libloading::Library::new(path) };
        match open() {
            Ok(library) => Ok(Self(library)),
            Err(error) => {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                failure(format!("has a binary that cannot be loaded: {cause}"))
            }
        }
    }

    fn find(&self, name: &str) -> Option<Handle> {
        // SAFETY: any symbol can be read as an address.
        unsafe { self.0.get::<Handle>(name) }.ok().map(|symbol| *symbol)
    }
}

#[cfg(not(any(unix, windows)))]
struct Library;

#[cfg(not(any(unix, windows)))]
impl Library {
    fn load(_: &std::path::Path) -> FmuResult<Self> {
        failure("cannot be loaded, since this platform has no shared libraries")
    }

    fn find(&self, _: &str) -> Option<Handle> {
        None
    }
}

pub struct Instance {
    handle: Handle,
    fmu: Arc<OpenedFmu>,
    version: FmiVersion,
    /// The FMU's time when the model's is 0. All functions here take and give the model's.
    start_time: f64,
    /// The FMU's own time of its next time event and of the last, which must reach it without rounding.
    announced: [f64; 2],
    functions: FxHashMap<&'static str, Handle>,
    /// The worst status so far, which decides what may still be called.
    worst: c_int,
    is_initialized: bool,
    // The FMU may keep pointers into these three.
    log: Arc<FmuLog>,
    callbacks: std::rc::Rc<Callbacks>,
    texts: [CString; 3],
    // The library is closed before its folder is removed.
    library: Library,
    _files: Arc<Unpacked>,
}

// SAFETY: FMI lets any thread call an instance, if only one does so at a time, and all calls take `&mut self`.
// The `Rc` is never cloned.
unsafe impl Send for Instance {}

/// Calls a function of the instance by its name without the version, and checks the status.
macro_rules! call {
    ($self:ident, $name:expr $(, $argument:expr => $type:ty)*) => {{
        let name = $name;
        let address = $self.function(name)?;
        // SAFETY: as the module says. The handle is live, and the library is loaded.
        let function = unsafe { transmute::<Handle, unsafe extern "C" fn(Handle $(, $type)*) -> c_int>(address) };
        // SAFETY: as above.
        let status = unsafe { function($self.handle $(, $argument)*) };
        $self.checked(name, status)
    }};
}

/// Expands `$then!(C type, getter, setter, domain)` for a variable's type.
macro_rules! by_type {
    ($variable:expr, $then:ident) => {
        match $variable.number_type.expect("only numbers are connected") {
            NumberType::Real => $then!(f64, "GetReal", "SetReal", Domain::Floats),
            NumberType::Float64 => $then!(f64, "GetFloat64", "SetFloat64", Domain::Floats),
            NumberType::Float32 => $then!(f32, "GetFloat32", "SetFloat32", Domain::Floats),
            NumberType::Integer => $then!(i32, "GetInteger", "SetInteger", Domain::Integers),
            NumberType::WideBoolean => $then!(i32, "GetBoolean", "SetBoolean", Domain::Truths),
            NumberType::Boolean => $then!(u8, "GetBoolean", "SetBoolean", Domain::Truths),
            NumberType::Int8 => $then!(i8, "GetInt8", "SetInt8", Domain::Integers),
            NumberType::UInt8 => $then!(u8, "GetUInt8", "SetUInt8", Domain::Integers),
            NumberType::Int16 => $then!(i16, "GetInt16", "SetInt16", Domain::Integers),
            NumberType::UInt16 => $then!(u16, "GetUInt16", "SetUInt16", Domain::Integers),
            NumberType::Int32 => $then!(i32, "GetInt32", "SetInt32", Domain::Integers),
            NumberType::UInt32 => $then!(u32, "GetUInt32", "SetUInt32", Domain::Integers),
            NumberType::Int64 => $then!(i64, "GetInt64", "SetInt64", Domain::Integers),
            NumberType::UInt64 => $then!(u64, "GetUInt64", "SetUInt64", Domain::Integers),
        }
    };
}

/// FMI 2 takes a URI of the resources, and FMI 3 a path that ends in a separator.
fn resource_location(version: FmiVersion, files: &Unpacked) -> String {
    let path = files.folder.path().join("resources").to_string_lossy().into_owned();
    match version {
        FmiVersion::Two => {
            let path = path.replace(std::path::MAIN_SEPARATOR, "/");
            format!(
                "file:///{}",
                percent_encode(path.trim_start_matches('/').as_bytes(), ESCAPED_IN_A_URI)
            )
        }
        FmiVersion::Three => path + std::path::MAIN_SEPARATOR_STR,
    }
}

fn no_such_integer(variable: &FmuVariable, value: f64, range: RangeInclusive<f64>) -> FmuResult {
    failure(format!(
        "takes a whole number from {} to {} for `{}`, but is given {}",
        exact(*range.start()),
        exact(*range.end()),
        variable.name,
        exact(value)
    ))
}

impl Instance {
    pub fn new(
        fmu: &Arc<OpenedFmu>,
        interface: FmuInterface,
        identifier: &str,
        files: Arc<Unpacked>,
    ) -> FmuResult<Self> {
        let description = &fmu.description;
        let version = description.version;
        let log = Arc::<FmuLog>::default();
        let environment = Arc::as_ptr(&log).cast_mut().cast();
        let mut this = Self {
            handle: null_mut(),
            fmu: fmu.clone(),
            version,
            start_time: 0.0,
            announced: [f64::NAN; 2],
            functions: FxHashMap::default(),
            worst: 0,
            is_initialized: false,
            log,
            callbacks: std::rc::Rc::new(Callbacks {
                logger: log_of_two as *const c_void,
                allocate: calloc,
                free,
                step_finished: null_mut(),
                environment,
            }),
            texts: [identifier, &description.token, &resource_location(version, &files)]
                .map(|text| CString::new(text).unwrap_or_default()),
            library: Library::load(&files.library)?,
            _files: files,
        };
        this.handle = this.instantiate(interface)?;
        if this.handle.is_null() {
            return failure(format!("refuses to make an instance{}", this.logged()));
        }
        Ok(this)
    }

    /// Every flag is off: no window, no debug log, no event mode and no early return.
    fn instantiate(&mut self, interface: FmuInterface) -> FmuResult<Handle> {
        let [name, token, resources] = self.texts.each_ref().map(|text| text.as_ptr());
        let environment = self.callbacks.environment;
        // SAFETY: as the module says. All that the pointers lead to lives as long as the instance.
        unsafe {
            if self.is_two() {
                let function: InstantiateTwo = transmute(self.function("Instantiate")?);
                let kind = c_int::from(interface == FmuInterface::CoSimulation);
                Ok(function(name, kind, token, resources, &*self.callbacks, 0, 0))
            } else if interface == FmuInterface::ModelExchange {
                let function: InstantiateModelExchange =
                    transmute(self.function("InstantiateModelExchange")?);
                Ok(function(name, token, resources, false, false, environment, log_of_three))
            } else {
                let function: InstantiateCoSimulation =
                    transmute(self.function("InstantiateCoSimulation")?);
                Ok(function(
                    name,
                    token,
                    resources,
                    false,
                    false,
                    false,
                    false,
                    null_mut(),
                    0,
                    environment,
                    log_of_three,
                    null_mut(),
                ))
            }
        }
    }

    fn is_two(&self) -> bool {
        self.version == FmiVersion::Two
    }

    fn function(&mut self, name: &'static str) -> FmuResult<Handle> {
        if let Some(&address) = self.functions.get(name) {
            return Ok(address);
        }
        let full = format!("fmi{}{name}", self.version as u8);
        let Some(address) = self.library.find(&full) else {
            return failure(format!("has no function {full}"));
        };
        self.functions.insert(name, address);
        Ok(address)
    }

    fn logged(&self) -> String {
        self.log.text(&self.fmu.description)
    }

    /// What the FMU has logged, if any call has ended in a warning.
    pub fn warning(&self) -> Option<String> {
        if self.worst == WARNING { Some(self.logged()) } else { None }
    }

    fn checked(&mut self, name: &str, status: c_int) -> FmuResult {
        self.worst = self.worst.max(status);
        if (0..=WARNING).contains(&status) {
            return Ok(());
        }
        Err(FmuFailure {
            message: format!("fails in fmi{}{name}{}", self.version as u8, self.logged()),
            is_discard: status == DISCARD,
        })
    }

    /// An integer that a float cannot hold, or that cannot hold the float, is refused.
    #[allow(clippy::unnecessary_cast)]
    pub fn set(&mut self, variable: &FmuVariable, values: &[f64]) -> FmuResult {
        assert_eq!(values.len(), variable.len);
        macro_rules! set {
            ($type:ty, $get:expr, $set:expr, $domain:expr) => {{
                let mut typed = SmallVec::<[$type; 4]>::new();
                for &value in values {
                    let value = if $domain == Domain::Truths { f64::from(value != 0.0) } else { value };
                    if $domain == Domain::Integers && value as $type as f64 != value {
                        let range = <$type>::MIN as f64..=<$type>::MAX as f64;
                        return no_such_integer(variable, value, range);
                    }
                    typed.push(value as $type);
                }
                let reference = &variable.reference;
                let start = typed.as_ptr();
                if self.is_two() {
                    call!(self, $set, reference => &u32, 1 => usize, start => *const $type)
                } else {
                    call!(self, $set, reference => &u32, 1 => usize, start => *const $type,
                        values.len() => usize)
                }
            }};
        }
        by_type!(variable, set)
    }

    #[allow(clippy::unnecessary_cast)]
    pub fn get(&mut self, variable: &FmuVariable, values: &mut [f64]) -> FmuResult {
        assert_eq!(values.len(), variable.len);
        macro_rules! get {
            ($type:ty, $get:expr, $set:expr, $domain:expr) => {{
                let mut typed = SmallVec::<[$type; 4]>::from_elem(0 as $type, values.len());
                let reference = &variable.reference;
                let start = typed.as_mut_ptr();
                if self.is_two() {
                    call!(self, $get, reference => &u32, 1 => usize, start => *mut $type)?;
                } else {
                    call!(self, $get, reference => &u32, 1 => usize, start => *mut $type,
                        values.len() => usize)?;
                }
                for (value, own) in values.iter_mut().zip(typed) {
                    *value = own as f64;
                }
                $domain
            }};
        }
        let domain = by_type!(variable, get);
        for value in values {
            if domain == Domain::Truths {
                *value = f64::from(*value != 0.0);
            } else if domain == Domain::Integers && value.abs() >= LARGEST_EXACT {
                let name = &variable.name;
                return failure(format!("gives `{name}` an integer that a float cannot hold"));
            }
        }
        Ok(())
    }

    /// No stop time is told, since an FMU may refuse a last step that rounds past it.
    pub fn enter_initialization(&mut self, start_time: f64) -> FmuResult {
        self.start_time = start_time;
        if self.is_two() {
            call!(self, "SetupExperiment", 0 => c_int, 0.0 => f64, start_time => f64, 0 => c_int, 0.0 => f64)?;
            call!(self, "EnterInitializationMode")
        } else {
            call!(self, "EnterInitializationMode", false => bool, 0.0 => f64, start_time => f64, false => bool, 0.0 => f64)
        }
    }

    pub fn exit_initialization(&mut self) -> FmuResult {
        call!(self, "ExitInitializationMode")?;
        self.is_initialized = true;
        Ok(())
    }

    fn own_time(&self, time: f64) -> f64 {
        let exact = self.announced.into_iter().find(|own| own - self.start_time == time);
        exact.unwrap_or(self.start_time + time)
    }

    /// Returns the time at which the FMU has ended the simulation, if it has.
    pub fn step(&mut self, time: f64, step: f64) -> FmuResult<Option<f64>> {
        let time = self.own_time(time);
        let mut reached = time + step;
        let has_ended = if self.is_two() {
            self.step_of_two(time, step, &mut reached)?
        } else {
            let [mut needs_event, mut terminates, mut is_early] = [0u8; 3];
            call!(self, "DoStep", time => f64, step => f64, true => bool, &mut needs_event => &mut u8,
                &mut terminates => &mut u8, &mut is_early => &mut u8, &mut reached => &mut f64)?;
            terminates != 0
        };
        Ok(if has_ended { Some(reached - self.start_time) } else { None })
    }

    /// Returns whether the FMU has ended the simulation, which FMI 2 tells by discarding the step.
    fn step_of_two(&mut self, time: f64, step: f64, reached: &mut f64) -> FmuResult<bool> {
        let Err(refusal) = call!(self, "DoStep", time => f64, step => f64, 1 => c_int) else {
            return Ok(false);
        };
        if !refusal.is_discard {
            return Err(refusal);
        }
        let mut has_ended = 0;
        let asked =
            call!(self, "GetBooleanStatus", TERMINATED => c_int, &mut has_ended => &mut c_int);
        if asked.is_err() || has_ended == 0 {
            return Err(refusal);
        }
        call!(self, "GetRealStatus", LAST_SUCCESSFUL_TIME => c_int, reached => &mut f64)?;
        Ok(true)
    }

    pub fn set_time_and_states(&mut self, time: f64, states: &[f64]) -> FmuResult {
        let time = self.own_time(time);
        call!(self, "SetTime", time => f64)?;
        if states.is_empty() {
            Ok(())
        } else {
            call!(self, "SetContinuousStates", states.as_ptr() => *const f64, states.len() => usize)
        }
    }

    fn vector(&mut self, name: &'static str, out: &mut [f64]) -> FmuResult {
        if out.is_empty() {
            Ok(())
        } else {
            call!(self, name, out.as_mut_ptr() => *mut f64, out.len() => usize)
        }
    }

    pub fn states(&mut self, out: &mut [f64]) -> FmuResult {
        self.vector("GetContinuousStates", out)
    }

    /// Leaves `out` as it is if the FMU lacks the function.
    pub fn nominals(&mut self, out: &mut [f64]) -> FmuResult {
        const NAME: &str = "GetNominalsOfContinuousStates";
        if self.function(NAME).is_ok() { self.vector(NAME, out) } else { Ok(()) }
    }

    pub fn rates(&mut self, out: &mut [f64]) -> FmuResult {
        self.vector(
            if self.is_two() { "GetDerivatives" } else { "GetContinuousStateDerivatives" },
            out,
        )
    }

    pub fn indicators(&mut self, out: &mut [f64]) -> FmuResult {
        self.vector("GetEventIndicators", out)
    }

    pub fn enter_event(&mut self) -> FmuResult {
        call!(self, "EnterEventMode")
    }

    pub fn leave_event(&mut self) -> FmuResult {
        call!(self, "EnterContinuousTimeMode")
    }

    pub fn update_discrete_states(&mut self) -> FmuResult<EventOutcome> {
        let mut info = EventInfo::default();
        if self.is_two() {
            call!(self, "NewDiscreteStates", &mut info => &mut EventInfo)?;
        } else {
            let mut flags = [0u8; 5];
            let [a, b, c, d, e] = flags.each_mut();
            call!(self, "UpdateDiscreteStates", a => &mut u8, b => &mut u8, c => &mut u8,
                d => &mut u8, e => &mut u8, &mut info.next_time => &mut f64)?;
            info.flags = flags.map(c_int::from);
        }
        let [needs_another_round, terminates, _, _, has_next_time] =
            info.flags.map(|flag| flag != 0);
        if has_next_time && info.next_time != self.announced[0] {
            self.announced = [info.next_time, self.announced[0]];
        }
        Ok(EventOutcome {
            needs_another_round,
            terminates,
            next_time: if has_next_time { Some(info.next_time - self.start_time) } else { None },
        })
    }

    pub fn complete_step(&mut self) -> FmuResult<StepOutcome> {
        // FMI 3 writes only one byte of each, so any bit counts.
        let [mut event, mut terminates] = [0 as c_int; 2];
        call!(self, "CompletedIntegratorStep", 1 => c_int, &mut event => &mut c_int, &mut terminates => &mut c_int)?;
        Ok(StepOutcome { needs_event: event != 0, terminates: terminates != 0 })
    }

    fn close(&mut self) -> FmuResult {
        if self.is_initialized && self.worst <= DISCARD {
            let _ = call!(self, "Terminate");
        }
        if !self.handle.is_null() && self.worst != FATAL {
            let address = self.function("FreeInstance")?;
            // SAFETY: as the module says. The handle is not used again.
            unsafe { transmute::<Handle, unsafe extern "C" fn(Handle)>(address)(self.handle) };
        }
        Ok(())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // The run is over, so a failure here changes no result.
        let fmu = self.fmu.clone();
        let _ = watching(&fmu.path, || self.close());
    }
}
