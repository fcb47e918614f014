/* The functions of FMI 3, with the standard's types written out. */

typedef void (*Logger)(void *, int, const char *, const char *);

static int refuse(const Instance *c, const char *message)
{
    if (c->logger) ((Logger)c->logger)(c->environment, STATUS_ERROR, "logStatusError", message);
    return STATUS_ERROR;
}

FMU_API const char *FMU_NAME(fmi3GetVersion)(void) { return "3.0"; }
FMU_API Instance *FMU_NAME(fmi3InstantiateScheduledExecution)(void) { return NULL; }

FMU_API Instance *FMU_NAME(fmi3InstantiateModelExchange)(const char *name, const char *token, const char *resources, bool is_visible,
                                               bool is_logging, void *environment, Logger logger)
{
    (void)resources, (void)is_visible, (void)is_logging;
    return new_instance(name, token, true, environment, (void (*)(void))logger);
}

FMU_API Instance *FMU_NAME(fmi3InstantiateCoSimulation)(const char *name, const char *token, const char *resources, bool is_visible,
                                              bool is_logging, bool uses_events, bool may_return_early, const unsigned *watched,
                                              size_t count, void *environment, Logger logger, void (*on_update)(void))
{
    (void)resources, (void)is_visible, (void)is_logging, (void)may_return_early, (void)watched, (void)count, (void)on_update;
    return uses_events ? NULL : new_instance(name, token, false, environment, (void (*)(void))logger);
}

FMU_API int FMU_NAME(fmi3EnterInitializationMode)(Instance *c, bool has_tolerance, double tolerance, double start, bool has_stop, double stop)
{
    (void)has_tolerance, (void)tolerance, (void)has_stop, (void)stop;
    return check_start_time(c, start);
}

FMU_API int FMU_NAME(fmi3DoStep)(Instance *c, double time, double step, bool is_final, bool *needs_event, bool *terminates,
                       bool *is_early, double *reached)
{
    (void)is_final;
    *needs_event = *terminates = *is_early = false;
    *reached = time + step;
    return step_to(c, time, step);
}

FMU_API int FMU_NAME(fmi3UpdateDiscreteStates)(Instance *c, bool *needs_another_round, bool *terminates, bool *have_nominals_changed,
                                     bool *have_states_changed, bool *has_next_time, double *next_time)
{
    *needs_another_round = *terminates = *have_nominals_changed = false;
    *have_states_changed = *has_next_time = FMU_HAS_ROWS;
    return handle_event(c, next_time);
}

FMU_API int FMU_NAME(fmi3CompletedIntegratorStep)(Instance *c, bool is_final, bool *needs_event, bool *terminates)
{
    (void)c, (void)is_final;
    *needs_event = *terminates = false;
    return STATUS_OK;
}

FMU_API int FMU_NAME(fmi3GetFloat64)(Instance *c, const unsigned *references, size_t count, double *values, size_t size)
{
    return size == count ? get_values(c, references, count, values) : refuse(c, "each variable is one float");
}

FMU_API int FMU_NAME(fmi3SetFloat64)(Instance *c, const unsigned *references, size_t count, const double *values, size_t size)
{
    return size == count ? set_values(c, references, count, values) : refuse(c, "each variable is one float");
}

FMU_API void FMU_NAME(fmi3FreeInstance)(Instance *c) { free_instance(c); }
FMU_API int FMU_NAME(fmi3ExitInitializationMode)(Instance *c) { return finish_starting(c); }
FMU_API int FMU_NAME(fmi3Reset)(Instance *c) { return reset_instance(c); }
FMU_API int FMU_NAME(fmi3GetFMUState)(Instance *c, void **state) { return save_state(c, state); }
FMU_API int FMU_NAME(fmi3SetFMUState)(Instance *c, void *state) { return restore_state(c, state); }
FMU_API int FMU_NAME(fmi3FreeFMUState)(Instance *c, void **state) { return (void)c, free_state(state); }
FMU_API int FMU_NAME(fmi3SerializedFMUStateSize)(Instance *c, void *state, size_t *size) { return (void)c, (void)state, *size = sizeof c->run, STATUS_OK; }
FMU_API int FMU_NAME(fmi3SerializeFMUState)(Instance *c, void *state, unsigned char *bytes, size_t size) { return serialize_state(c, state, bytes, size); }
FMU_API int FMU_NAME(fmi3DeserializeFMUState)(Instance *c, const unsigned char *bytes, size_t size, void **state) { return deserialize_state(c, bytes, size, state); }
FMU_API int FMU_NAME(fmi3SetTime)(Instance *c, double time) { return c->run.time = time, STATUS_OK; }
FMU_API int FMU_NAME(fmi3SetContinuousStates)(Instance *c, const double *x, size_t count) { return set_states(c, x, count); }
FMU_API int FMU_NAME(fmi3GetContinuousStates)(Instance *c, double *x, size_t count) { return get_vector(c, OF_STATES, x, count); }
FMU_API int FMU_NAME(fmi3GetContinuousStateDerivatives)(Instance *c, double *rates, size_t count) { return get_vector(c, OF_RATES, rates, count); }
FMU_API int FMU_NAME(fmi3GetEventIndicators)(Instance *c, double *out, size_t count) { return get_indicators(c, out, count); }
FMU_API int FMU_NAME(fmi3GetNominalsOfContinuousStates)(Instance *c, double *sizes, size_t count) { return get_vector(c, OF_NOMINALS, sizes, count); }
FMU_API int FMU_NAME(fmi3GetNumberOfContinuousStates)(Instance *c, size_t *count) { return (void)c, *count = FMU_STATES, STATUS_OK; }
FMU_API int FMU_NAME(fmi3GetNumberOfEventIndicators)(Instance *c, size_t *count) { return (void)c, *count = FMU_SWITCHES, STATUS_OK; }

FMU_ACCEPTS(fmi3SetDebugLogging)
FMU_ACCEPTS(fmi3Terminate)
FMU_ACCEPTS(fmi3EnterEventMode)
FMU_ACCEPTS(fmi3EnterContinuousTimeMode)
FMU_ACCEPTS(fmi3EnterStepMode)
FMU_ACCEPTS(fmi3EvaluateDiscreteStates)
FMU_HAS_NONE(fmi3GetFloat32)
FMU_HAS_NONE(fmi3GetInt8)
FMU_HAS_NONE(fmi3GetUInt8)
FMU_HAS_NONE(fmi3GetInt16)
FMU_HAS_NONE(fmi3GetUInt16)
FMU_HAS_NONE(fmi3GetInt32)
FMU_HAS_NONE(fmi3GetUInt32)
FMU_HAS_NONE(fmi3GetInt64)
FMU_HAS_NONE(fmi3GetUInt64)
FMU_HAS_NONE(fmi3GetBoolean)
FMU_HAS_NONE(fmi3GetString)
FMU_HAS_NONE(fmi3GetBinary)
FMU_HAS_NONE(fmi3GetClock)
FMU_HAS_NONE(fmi3SetFloat32)
FMU_HAS_NONE(fmi3SetInt8)
FMU_HAS_NONE(fmi3SetUInt8)
FMU_HAS_NONE(fmi3SetInt16)
FMU_HAS_NONE(fmi3SetUInt16)
FMU_HAS_NONE(fmi3SetInt32)
FMU_HAS_NONE(fmi3SetUInt32)
FMU_HAS_NONE(fmi3SetInt64)
FMU_HAS_NONE(fmi3SetUInt64)
FMU_HAS_NONE(fmi3SetBoolean)
FMU_HAS_NONE(fmi3SetString)
FMU_HAS_NONE(fmi3SetBinary)
FMU_HAS_NONE(fmi3SetClock)
FMU_LACKS(fmi3GetNumberOfVariableDependencies)
FMU_LACKS(fmi3GetVariableDependencies)
FMU_LACKS(fmi3GetDirectionalDerivative)
FMU_LACKS(fmi3GetAdjointDerivative)
FMU_LACKS(fmi3EnterConfigurationMode)
FMU_LACKS(fmi3ExitConfigurationMode)
FMU_LACKS(fmi3GetIntervalDecimal)
FMU_LACKS(fmi3GetIntervalFraction)
FMU_LACKS(fmi3GetShiftDecimal)
FMU_LACKS(fmi3GetShiftFraction)
FMU_LACKS(fmi3SetIntervalDecimal)
FMU_LACKS(fmi3SetIntervalFraction)
FMU_LACKS(fmi3SetShiftDecimal)
FMU_LACKS(fmi3SetShiftFraction)
FMU_LACKS(fmi3GetOutputDerivatives)
FMU_LACKS(fmi3ActivateModelPartition)
