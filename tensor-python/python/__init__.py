"""The Python half of tensor-python. `src/source.rs` loads these files from inside each module."""
