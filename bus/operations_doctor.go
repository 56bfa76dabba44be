package bus

// OpDoctor checks providers, profiles and the master's address. Only an admin may ask for it.
const OpDoctor = "doctor"
