//! One instance of an FMU, behind safe functions that are the same for both versions of FMI.
//!
//! An FMU is native code that the user has chosen to run. Each call here has the signature that the
//! standard gives its name, and buffers of the sizes that the FMU's own description gives.

use std::ffi::{CString, c_int, c_void};
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rustc_hash::FxHashMap;

use super::archive::Unpacked;
use super::description::NumberType;
use super::exit::watching;
use super::log::{Chars, FmuLog, log_of_three, log_of_two};
use super::{FmiVersion, FmuInterface, FmuVariable, OpenedFmu};
use crate::foundation::syntax::number::exact;

type Handle = *mut c_void;

const WARNING: c_int = 1;
const DISCARD: c_int = 2;
const FATAL: c_int = 4;
const LAST_SUCCESSFUL_TIME: c_int = 2;
const TERMINATED: c_int = 3;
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

#[repr(C)]
struct Callbacks {
    logger: *const c_void,
    allocate: unsafe extern "C" fn(usize, usize) -> Handle,
    free: unsafe extern "C" fn(Handle),
    step_finished: Handle,
    environment: Handle,
}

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
        open().map(Self).or_else(|error| {
            let cause =
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            failure(format!("has a binary that cannot be loaded: {cause}"))
        })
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
        let (name, address) = ($name, $self.function($name)?);
        // SAFETY: as the module says. The handle is live, and the library is loaded.
        let function = unsafe { transmute::<Handle, unsafe extern "C" fn(Handle $(, $type)*) -> c_int>(address) };
        // SAFETY: as above.
        let status = unsafe { function($self.handle $(, $argument)*) };
        $self.checked(name, status)
    }};
}

/// Expands `$then!(C type, getter, setter, least value, greatest value)` for a variable's type.
macro_rules! by_type {
    ($variable:expr, $then:ident) => {
        match $variable.number_type.expect("only numbers are connected") {
            NumberType::Real => $then!(f64, "GetReal", "SetReal", None),
            NumberType::Float64 => $then!(f64, "GetFloat64", "SetFloat64", None),
            NumberType::Float32 => $then!(f32, "GetFloat32", "SetFloat32", None),
            NumberType::Integer => $then!(i32, "GetInteger", "SetInteger", Some(LARGEST_EXACT)),
            NumberType::WideBoolean => $then!(i32, "GetBoolean", "SetBoolean", Some(1.0)),
            NumberType::Boolean => $then!(u8, "GetBoolean", "SetBoolean", Some(1.0)),
            NumberType::Int8 => $then!(i8, "GetInt8", "SetInt8", Some(LARGEST_EXACT)),
            NumberType::UInt8 => $then!(u8, "GetUInt8", "SetUInt8", Some(LARGEST_EXACT)),
            NumberType::Int16 => $then!(i16, "GetInt16", "SetInt16", Some(LARGEST_EXACT)),
            NumberType::UInt16 => $then!(u16, "GetUInt16", "SetUInt16", Some(LARGEST_EXACT)),
            NumberType::Int32 => $then!(i32, "GetInt32", "SetInt32", Some(LARGEST_EXACT)),
            NumberType::UInt32 => $then!(u32, "GetUInt32", "SetUInt32", Some(LARGEST_EXACT)),
            NumberType::Int64 => $then!(i64, "GetInt64", "SetInt64", Some(LARGEST_EXACT)),
            NumberType::UInt64 => $then!(u64, "GetUInt64", "SetUInt64", Some(LARGEST_EXACT)),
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
        let [name, token, resources] = this.texts.each_ref().map(|text| text.as_ptr());
        type Logger = unsafe extern "C" fn(Handle, c_int, Chars, Chars);
        type OfTwo = unsafe extern "C" fn(
            Chars,
            c_int,
            Chars,
            Chars,
            *const Callbacks,
            c_int,
            c_int,
        ) -> Handle;
        type ForExchange =
            unsafe extern "C" fn(Chars, Chars, Chars, bool, bool, Handle, Logger) -> Handle;
        type ForStepping = unsafe extern "C" fn(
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
        // SAFETY: as the module says. All that the pointers lead to lives as long as the instance.
        this.handle = unsafe {
            match (version, interface) {
                (FmiVersion::Two, _) => {
                    let kind = c_int::from(interface == FmuInterface::CoSimulation);
                    transmute::<Handle, OfTwo>(this.function("Instantiate")?)(
                        name,
                        kind,
                        token,
                        resources,
                        &*this.callbacks,
                        0,
                        0,
                    )
                }
                (_, FmuInterface::ModelExchange) => {
                    transmute::<Handle, ForExchange>(this.function("InstantiateModelExchange")?)(
                        name,
                        token,
                        resources,
                        false,
                        false,
                        environment,
                        log_of_three,
                    )
                }
                (_, FmuInterface::CoSimulation) => {
                    transmute::<Handle, ForStepping>(this.function("InstantiateCoSimulation")?)(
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
                    )
                }
            }
        };
        if this.handle.is_null() {
            failure(format!("refuses to make an instance{}", this.logged()))
        } else {
            Ok(this)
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
        (self.worst == WARNING).then(|| self.logged())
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
            ($type:ty, $get:expr, $set:expr, $greatest:expr) => {{
                let greatest: Option<f64> = $greatest;
                let value = |&value: &f64| if greatest == Some(1.0) { f64::from(value != 0.0) } else { value };
                if let Some(odd) = values.iter().map(value).find(|&value| greatest.is_some() && value as $type as f64 != value) {
                    return failure(format!("takes a whole number from {} to {} for `{}`, but is given {}", exact(<$type>::MIN as f64), exact(<$type>::MAX as f64), variable.name, exact(odd)));
                }
                let typed: smallvec::SmallVec<[$type; 4]> = values.iter().map(|own| value(own) as $type).collect();
                match self.is_two() {
                    true => call!(self, $set, &variable.reference => &u32, 1 => usize, typed.as_ptr() => *const $type),
                    false => call!(self, $set, &variable.reference => &u32, 1 => usize, typed.as_ptr() => *const $type, typed.len() => usize),
                }
            }};
        }
        by_type!(variable, set)
    }

    #[allow(clippy::unnecessary_cast)]
    pub fn get(&mut self, variable: &FmuVariable, values: &mut [f64]) -> FmuResult {
        assert_eq!(values.len(), variable.len);
        macro_rules! get {
            ($type:ty, $get:expr, $set:expr, $greatest:expr) => {{
                let mut typed: smallvec::SmallVec<[$type; 4]> = smallvec::smallvec![0 as $type; values.len()];
                match self.is_two() {
                    true => call!(self, $get, &variable.reference => &u32, 1 => usize, typed.as_mut_ptr() => *mut $type),
                    false => call!(self, $get, &variable.reference => &u32, 1 => usize, typed.as_mut_ptr() => *mut $type, values.len() => usize),
                }?;
                values.iter_mut().zip(typed).for_each(|(value, own)| *value = own as f64);
                $greatest
            }};
        }
        match by_type!(variable, get) {
            Some(1.0) => values.iter_mut().for_each(|value| *value = f64::from(*value != 0.0)),
            Some(greatest) if values.iter().any(|value| value.abs() >= greatest) => {
                return failure(format!(
                    "gives `{}` an integer that a float cannot hold",
                    variable.name
                ));
            }
            _ => {}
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
        let [mut needs_event, mut terminates, mut is_early] = [0u8; 3];
        if !self.is_two() {
            call!(self, "DoStep", time => f64, step => f64, true => bool, &mut needs_event => &mut u8,
                &mut terminates => &mut u8, &mut is_early => &mut u8, &mut reached => &mut f64)?;
            return Ok((terminates != 0).then_some(reached - self.start_time));
        }
        match call!(self, "DoStep", time => f64, step => f64, 1 => c_int) {
            Err(refusal) if refusal.is_discard => {
                let mut has_ended = 0;
                if call!(self, "GetBooleanStatus", TERMINATED => c_int, &mut has_ended => &mut c_int).is_err() || has_ended == 0 {
                    return Err(refusal);
                }
                call!(self, "GetRealStatus", LAST_SUCCESSFUL_TIME => c_int, &mut reached => &mut f64)?;
                Ok(Some(reached - self.start_time))
            }
            outcome => outcome.map(|()| None),
        }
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
            call!(self, "UpdateDiscreteStates", a => &mut u8, b => &mut u8, c => &mut u8, d => &mut u8, e => &mut u8, &mut info.next_time => &mut f64)?;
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
            next_time: has_next_time.then_some(info.next_time - self.start_time),
        })
    }

    /// Returns whether the FMU asks for an event, and whether it ends the simulation.
    pub fn complete_step(&mut self) -> FmuResult<[bool; 2]> {
        // FMI 3 writes only one byte of each, so any bit counts.
        let [mut event, mut terminates] = [0 as c_int; 2];
        call!(self, "CompletedIntegratorStep", 1 => c_int, &mut event => &mut c_int, &mut terminates => &mut c_int)?;
        Ok([event != 0, terminates != 0])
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
