static int fail(Model *m, int fault, double value)
{
    m->fault_value = value;
    return fault;
}
