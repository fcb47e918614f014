/* The functions of FMI 2, with the standard's types written out. */

typedef void (*Logger)(void *, const char *, int, const char *, const char *, ...);
typedef struct {
    Logger logger;
    void (*others[3])(void);
    void *environment;
} Callbacks;
typedef struct {
    int needs_another_round, terminates, have_nominals_changed, have_states_changed, has_next_time;
    double next_time;
} EventInfo;

static int refuse(const Instance *c, const char *message)
{
    if (c->logger) ((Logger)c->logger)(c->environment, c->name ? c->name : "", STATUS_ERROR, "logStatusError", "%s", message);
    return STATUS_ERROR;
}

FMU_API const char *FMU_NAME(fmi2GetTypesPlatform)(void) { return "default"; }
FMU_API const char *FMU_NAME(fmi2GetVersion)(void) { return "2.0"; }

FMU_API Instance *FMU_NAME(fmi2Instantiate)(const char *name, int kind, const char *token, const char *resources,
                                  const Callbacks *callbacks, int is_visible, int is_logging)
{
    (void)resources, (void)is_visible, (void)is_logging;
    return callbacks ? new_instance(name, token, kind == 0, callbacks->environment, (void (*)(void))callbacks->logger) : NULL;
}

FMU_API int FMU_NAME(fmi2SetupExperiment)(Instance *c, int has_tolerance, double tolerance, double start, int has_stop, double stop)
{
    (void)has_tolerance, (void)tolerance, (void)has_stop, (void)stop;
    return check_start_time(c, start);
}

FMU_API int FMU_NAME(fmi2DoStep)(Instance *c, double time, double step, int is_final)
{
    (void)is_final;
    return step_to(c, time, step);
}

FMU_API int FMU_NAME(fmi2NewDiscreteStates)(Instance *c, EventInfo *info)
{
    info->needs_another_round = info->terminates = info->have_nominals_changed = 0;
    info->have_states_changed = info->has_next_time = FMU_HAS_ROWS;
    return handle_event(c, &info->next_time);
}

FMU_API int FMU_NAME(fmi2CompletedIntegratorStep)(Instance *c, int is_final, int *needs_event, int *terminates)
{
    (void)c, (void)is_final;
    *needs_event = *terminates = 0;
    return STATUS_OK;
}

FMU_API void FMU_NAME(fmi2FreeInstance)(Instance *c) { free_instance(c); }
FMU_API int FMU_NAME(fmi2ExitInitializationMode)(Instance *c) { return finish_starting(c); }
FMU_API int FMU_NAME(fmi2Reset)(Instance *c) { return reset_instance(c); }
FMU_API int FMU_NAME(fmi2GetReal)(Instance *c, const unsigned *references, size_t count, double *values) { return get_values(c, references, count, values); }
FMU_API int FMU_NAME(fmi2SetReal)(Instance *c, const unsigned *references, size_t count, const double *values) { return set_values(c, references, count, values); }
FMU_API int FMU_NAME(fmi2GetFMUstate)(Instance *c, void **state) { return save_state(c, state); }
FMU_API int FMU_NAME(fmi2SetFMUstate)(Instance *c, void *state) { return restore_state(c, state); }
FMU_API int FMU_NAME(fmi2FreeFMUstate)(Instance *c, void **state) { return (void)c, free_state(state); }
FMU_API int FMU_NAME(fmi2SerializedFMUstateSize)(Instance *c, void *state, size_t *size) { return (void)c, (void)state, *size = sizeof c->run, STATUS_OK; }
FMU_API int FMU_NAME(fmi2SerializeFMUstate)(Instance *c, void *state, char *bytes, size_t size) { return serialize_state(c, state, bytes, size); }
FMU_API int FMU_NAME(fmi2DeSerializeFMUstate)(Instance *c, const char *bytes, size_t size, void **state) { return deserialize_state(c, bytes, size, state); }
FMU_API int FMU_NAME(fmi2SetTime)(Instance *c, double time) { return c->run.time = time, STATUS_OK; }
FMU_API int FMU_NAME(fmi2SetContinuousStates)(Instance *c, const double *x, size_t count) { return set_states(c, x, count); }
FMU_API int FMU_NAME(fmi2GetContinuousStates)(Instance *c, double *x, size_t count) { return get_vector(c, OF_STATES, x, count); }
FMU_API int FMU_NAME(fmi2GetDerivatives)(Instance *c, double *rates, size_t count) { return get_vector(c, OF_RATES, rates, count); }
FMU_API int FMU_NAME(fmi2GetEventIndicators)(Instance *c, double *out, size_t count) { return get_indicators(c, out, count); }
FMU_API int FMU_NAME(fmi2GetNominalsOfContinuousStates)(Instance *c, double *sizes, size_t count) { return get_vector(c, OF_NOMINALS, sizes, count); }

FMU_ACCEPTS(fmi2SetDebugLogging)
FMU_ACCEPTS(fmi2EnterInitializationMode)
FMU_ACCEPTS(fmi2Terminate)
FMU_ACCEPTS(fmi2EnterEventMode)
FMU_ACCEPTS(fmi2EnterContinuousTimeMode)
FMU_HAS_NONE(fmi2GetInteger)
FMU_HAS_NONE(fmi2GetBoolean)
FMU_HAS_NONE(fmi2GetString)
FMU_HAS_NONE(fmi2SetInteger)
FMU_HAS_NONE(fmi2SetBoolean)
FMU_HAS_NONE(fmi2SetString)
FMU_LACKS(fmi2GetDirectionalDerivative)
FMU_LACKS(fmi2SetRealInputDerivatives)
FMU_LACKS(fmi2GetRealOutputDerivatives)
FMU_LACKS(fmi2CancelStep)

/* A status that is not there is discarded, which leaves the instance usable. */
FMU_API int FMU_NAME(fmi2GetStatus)(Instance *c) { return (void)c, 2; }
FMU_API int FMU_NAME(fmi2GetRealStatus)(Instance *c) { return (void)c, 2; }
FMU_API int FMU_NAME(fmi2GetIntegerStatus)(Instance *c) { return (void)c, 2; }
FMU_API int FMU_NAME(fmi2GetBooleanStatus)(Instance *c) { return (void)c, 2; }
FMU_API int FMU_NAME(fmi2GetStringStatus)(Instance *c) { return (void)c, 2; }
