//! The run time of the CPU form.
