"""Compiles CUDA source for an H100 with NVRTC, as the driver does, and with no device."""

import ctypes
import re
from dataclasses import dataclass
from pathlib import Path


class CompileError(Exception):
    """Holds the compiler's log."""


@dataclass
class Compiled:
    """What one kernel became."""

    ptx: str
    registers: int
    spilled_bytes: int


class Compiler:
    """NVRTC from a directory with `lib`. Threads may share it."""

    def __init__(self, toolkit: Path) -> None:
        # NVRTC looks for its built-ins by name, and finds them only if they are loaded.
        ctypes.CDLL(str(toolkit / "lib/libnvrtc-builtins.so.13.0"), ctypes.RTLD_GLOBAL)
        self.library = ctypes.CDLL(str(toolkit / "lib/libnvrtc.so.13"))
        self.options = ["--gpu-architecture=sm_90", "--fmad=false", "--ptxas-options=--verbose"]

    def compile(self, source: str) -> Compiled:
        """Compiles all the way to a cubin."""
        program = ctypes.c_void_p()
        self.library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), None, 0, None, None)
        try:
            options = (ctypes.c_char_p * len(self.options))(*(it.encode() for it in self.options))
            status = self.library.nvrtcCompileProgram(program, len(options), options)
            log = self._output(program, "ProgramLog").decode()
            if status != 0 or not self._output(program, "CUBIN").startswith(b"\x7fELF"):
                raise CompileError(log)
            registers = re.search(r"Used (\d+) registers", log)
            spills = re.search(r"(\d+) bytes spill stores", log)
            if not registers or not spills:
                raise CompileError(f"the assembler's log says too little: {log}")
            ptx = self._output(program, "PTX").decode()
            return Compiled(ptx, int(registers[1]), int(spills[1]))
        finally:
            self.library.nvrtcDestroyProgram(ctypes.byref(program))

    def _output(self, program: ctypes.c_void_p, name: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(self.library, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(self.library, f"nvrtcGet{name}")(program, text)
        return text.raw.rstrip(b"\0")
