"""Follows a tree of processes through the debug API, to see what they load and where they fault.

Only the thread that started the first process can do so.
"""

from __future__ import annotations

import ctypes
import ntpath
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

from ortdoctor.facts.catalog.windows_dlls import WINDOWS_DLLS
from ortdoctor.facts.catalog.windows_errors import (
    DELAY_LOAD_FAILURE,
    FAULTS,
    is_crash_code,
    status_name,
)
from ortdoctor.facts.snapshot.process import Crash, FailedSearch, Frame, LoaderTrace
from ortdoctor.system.windows.process import api
from ortdoctor.system.windows.process.modules import Module, Modules
from ortdoctor.system.windows.process.wine import mend_exception_dispatch

if sys.platform != "win32":
    raise ImportError("for Windows only")

_EXCEPTION, _NEW_THREAD, _NEW_PROCESS, _THREAD_EXIT, _PROCESS_EXIT, _LOAD, _UNLOAD = range(1, 8)
_HANDLED, _NOT_HANDLED = 0x10002, 0x80010001
_BREAKPOINTS = (0x80000003, 0x4000001F)  # the second is WOW64's
_SINGLE_STEPS = (0x80000004, 0x4000001E)
_ACCESS_VIOLATION, _INVALID_HANDLE, _DLL_INIT_FAILED = 0xC0000005, 0xC0000008, 0xC0000142
_MOST_FIRST_CHANCE_STACKS = 3  # Java and .NET fault all the time, on purpose
# They raise and abort on behalf of their caller.
_RAISERS = ("ntdll.dll", "kernelbase.dll", "ucrtbase.dll", "msvcrt.dll", "vcruntime140.dll")


class Observer(Protocol):
    """Told of one process's events, while that process is stopped."""

    def module_loaded(self, module: Module) -> None: ...

    def module_unloaded(self, base: int) -> None: ...

    def thread_ended(self, thread: int) -> None: ...

    def breakpoint(self, thread: int, address: int) -> bool:
        """Whether it is one of the observer's own."""

    def stepped(self, thread: int) -> bool:
        """Whether it was the observer that had the thread stop after one instruction."""

    def faulted(self, thread: int, crash: Crash, is_fatal: bool) -> Crash:
        """The crash as it would be without the observer."""

    def detach(self) -> None:
        """The process is to go on without a debugger."""


@dataclass
class Debuggee:
    modules: Modules
    threads: dict[int, int]  # handles by id, the main thread first
    environment: dict[str, str] | None = None
    exit_code: int | None = None
    crash: Crash | None = None
    last_fault: Crash | None = None  # first-chance: it may have been handled
    failed_delay_loads: set[str] = field(default_factory=set)
    breakpoints_seen: set[int] = field(default_factory=set)
    fault_count: int = 0
    observer: Observer | None = None

    @property
    def trace(self) -> LoaderTrace:
        failed = (FailedSearch(name, late=True) for name in sorted(self.failed_delay_loads) if name)
        return LoaderTrace(loaded=self.modules.loaded(), failed=tuple(failed))

    @property
    def fatal_fault(self) -> Crash | None:
        """A handler of the program's own may end it with the code of the fault that it caught."""
        fault, code = self.last_fault, self.exit_code
        if self.crash or fault is None or code not in (fault.code, _DLL_INIT_FAILED):
            return self.crash
        return replace(fault, signal=status_name(code or 0), code=code)

    def main_stack(self) -> tuple[Frame, ...]:
        """Leaves the thread suspended."""
        thread = next(iter(self.threads.values()), None)
        if thread is None or self.exit_code is not None:
            return ()
        api.suspend_thread(thread)
        return self.stack(thread)

    def stack(self, thread: int) -> tuple[Frame, ...]:
        from ortdoctor.system.windows.process.stack import stack_of

        return stack_of(self.modules, thread)


class Debugger:
    def __init__(
        self,
        with_environments: bool = False,
        observe: Callable[[int, Debuggee], Observer] | None = None,
    ) -> None:
        self._with_environments, self._observe = with_environments, observe
        self.processes: dict[int, Debuggee] = {}

    def pump(self, seconds: float) -> bool:
        """Deals with one event, if one comes in time."""
        event = api.DebugEvent()
        if not api.wait_for_debug_event(ctypes.byref(event), int(seconds * 1000)):
            return False
        verdict = _NOT_HANDLED if event.kind == _EXCEPTION else _HANDLED
        try:
            if self._take(event):
                verdict = _HANDLED
        finally:
            api.continue_debug_event(event.pid, event.tid, verdict)
        return True

    def end_observing(self) -> None:
        """After this, no process stops at a breakpoint of ours that it has not already reached."""
        for process in self.processes.values():
            if process.observer and process.exit_code is None:
                process.observer.detach()

    def detach(self) -> None:
        """Whatever still runs goes on by itself."""
        api.kill_debuggees_on_exit(False)  # for one so new that we have not heard of it
        for pid, process in self.processes.items():
            if process.exit_code is None:
                api.stop_debugging(pid)

    def crash_behind(self, exit_code: int) -> Crash | None:
        """A launcher exits with the code of its child, so any process may have been the one."""
        same = [p for p in reversed(self.processes.values()) if p.exit_code == exit_code]
        return next(filter(None, (p.fatal_fault for p in same)), crash_from_code(exit_code))

    def _take(self, event: api.DebugEvent) -> bool:
        """Whether it was an exception that only exists because we are watching."""
        if event.kind == _NEW_PROCESS:
            self._add_process(event)
        process = self.processes.get(event.pid)
        if process is None:
            return False
        if event.kind == _EXCEPTION:
            return _take_exception(process, event.exception, event.tid)
        if event.kind == _NEW_THREAD:
            process.threads[event.tid] = event.new_thread
        elif event.kind == _THREAD_EXIT:
            process.threads.pop(event.tid, None)
            if process.observer:
                process.observer.thread_ended(event.tid)
        elif event.kind == _PROCESS_EXIT:
            process.exit_code = event.exit_code
        elif event.kind == _LOAD:
            name_pointer = event.dll.name_pointer if event.dll.is_unicode else 0
            module = process.modules.add(event.dll.file, event.dll.base, name_pointer)
            if module and process.observer:
                process.observer.module_loaded(module)
        elif event.kind == _UNLOAD:
            process.modules.remove(event.unloaded_base)
            if process.observer:
                process.observer.module_unloaded(event.unloaded_base)
        return False

    def _add_process(self, event: api.DebugEvent) -> None:
        new = event.new_process
        variables = api.read_environment(new.process) if self._with_environments else None
        process = Debuggee(Modules(new.process), {event.tid: new.thread}, variables)
        self.processes[event.pid] = process
        program = process.modules.add(new.file, new.base, api.image_name_pointer(new.process))
        mend_exception_dispatch(new.process)
        if self._observe:
            process.observer = self._observe(event.pid, process)
            if program:
                process.observer.module_loaded(program)


def crash_from_code(exit_code: int) -> Crash | None:
    return Crash(status_name(exit_code), code=exit_code) if is_crash_code(exit_code) else None


def _take_exception(process: Debuggee, exception: api.ExceptionInfo, tid: int) -> bool:
    code = exception.code
    observer = process.observer
    if code in _BREAKPOINTS and observer and observer.breakpoint(tid, exception.address):
        return True
    if code in _SINGLE_STEPS and observer and observer.stepped(tid):
        return True
    if code == DELAY_LOAD_FAILURE:
        process.failed_delay_loads.add(_delay_loaded_name(process, exception))
    if not exception.first_chance:
        process.crash = process.crash or _describe(process, exception, tid, with_stack=True)
        api.terminate_process(process.modules.process, code)  # before any crash reporter starts
    elif code in _BREAKPOINTS and code not in process.breakpoints_seen:
        process.breakpoints_seen.add(code)  # the loader greets a debugger with one
        return True
    elif code == _INVALID_HANDLE:
        return True
    elif code in FAULTS:
        process.fault_count += 1
        with_stack = process.fault_count <= _MOST_FIRST_CHANCE_STACKS
        process.last_fault = _describe(process, exception, tid, with_stack)
    return False


def _describe(process: Debuggee, exception: api.ExceptionInfo, tid: int, with_stack: bool) -> Crash:
    frames = process.stack(process.threads[tid]) if with_stack and tid in process.threads else ()
    frames = frames or (process.modules.frame_at(exception.address),)
    modules = [frame.module for frame in frames if frame.module]
    raisers = _RAISERS if exception.code in FAULTS else (*_RAISERS, *WINDOWS_DLLS)
    callers = [module for module in modules if ntpath.basename(module).lower() not in raisers]
    has_address = exception.code == _ACCESS_VIOLATION and exception.parameter_count >= 2
    crash = Crash(
        signal=status_name(exception.code),
        module=next(iter(callers + modules), None),
        frames=frames,
        code=exception.code,
        fault_address=exception.parameters[1] if has_address else None,
        stack_source="debug API",
    )
    if process.observer:
        return process.observer.faulted(tid, crash, is_fatal=not exception.first_chance)
    return crash


def _delay_loaded_name(process: Debuggee, exception: api.ExceptionInfo) -> str:
    """The exception's one parameter is a DelayLoadInfo, whose fourth word is the DLL's name."""
    handle, word = process.modules.process, process.modules.bits // 8
    address = api.read_number(handle, exception.parameters[0] + 3 * word, word)
    return api.read_memory(handle, address, 260).partition(b"\0")[0].decode("latin-1")
