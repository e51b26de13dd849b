"""The only code that starts or polls what is measured. Only the command line calls it."""
